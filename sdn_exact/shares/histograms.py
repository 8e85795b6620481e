"""Reading the histograms that users give."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction
from itertools import pairwise
from typing import Any

from sdn_exact.encoding.measure import Bin, Histograms
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import exact, exact_vector


def read_histograms(stated: Mapping[Any, Any] | None, domain: Domain) -> Histograms:
    """Return the bins of each input that has any. `share` describes the forms that they may take."""
    if stated is not None and not isinstance(stated, Mapping):
        raise OptionError("histograms is not a dict. Give one, such as {'age': numpy.histogram(ages)}.")
    histograms = {}
    for inputs, histogram in (stated or {}).items():
        for column in domain.indices(inputs):
            if column in histograms:
                raise OptionError(f"{domain.input_names[column]} has two histograms. Give it one.")
            histograms[column] = tuple(_bins(histogram, domain, column))
    return dict(sorted(histograms.items()))


def _bins(histogram: Any, domain: Domain, column: int) -> list[Bin]:
    name, is_integer = domain.input_names[column], column in domain.integer
    weight = f"A weight of {name}"
    if any(column in group for group in domain.one_hot):
        return [Bin(Fraction(1), Fraction(1), exact(histogram, f"The weight of the category {name}"))]
    if hasattr(histogram, "items"):  # A dict, or the result of pandas' `value_counts`.
        if not is_integer:
            raise OptionError(f"{name} is real, so single values have no weight. Give (weights, edges) for it.")
        pairs = sorted((exact(value, f"A value of {name}"), exact(one, weight)) for value, one in histogram.items())
        return [Bin(value, value, one) for value, one in pairs]
    if not (isinstance(histogram, tuple | list) and len(histogram) == 2):
        raise OptionError(f"The histogram of {name} is not a pair. Give (weights, edges), as numpy.histogram does.")
    weights, edges = exact_vector(histogram[0], weight), exact_vector(histogram[1], f"An edge of {name}")
    if len(edges) != len(weights) + 1 or any(low >= high for low, high in pairwise(edges)):
        raise OptionError(
            f"The histogram of {name} has {len(weights)} weights and {len(edges)} edges. Give (weights, edges), with "
            "rising edges, and one more of them than of weights."
        )
    if not is_integer:
        return [Bin(low, high, one) for (low, high), one in zip(pairwise(edges), weights)]
    firsts = [*map(math.ceil, edges[:-1]), math.floor(edges[-1]) + 1]  # Only the last bin holds its upper edge.
    bins = [Bin(Fraction(first), Fraction(stop - 1), one) for (first, stop), one in zip(pairwise(firsts), weights)]
    if any(one.weight and one.low > one.high for one in bins):
        raise OptionError(f"{name} is an integer, but a bin with weight holds no whole value. Use wider bins.")
    return [one for one in bins if one.low <= one.high]
