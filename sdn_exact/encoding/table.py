"""A table of exact records, which keeps each input's distinct values once."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from operator import getitem, gt, lt

import numpy as np

from sdn_exact.encoding.at_record import require_valid
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text, to_float
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.rounding import TINY, sum_error
from sdn_solvers.stopping import polling

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class ExactTable:
    """Input i of a row is `values[i][codes[row, i]]`."""

    values: Sequence[Sequence[Fraction]]
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)

    def point(self, row: int) -> Vector:
        return tuple(map(getitem, self.values, self.codes[row].tolist()))

    def mapped(self, index: int, function: Callable[[Fraction], object], kind: type = bool) -> Array:
        """Return a function of one input, for each row."""
        return np.array([*map(function, self.values[index])], kind)[self.codes[:, index]]

    @cached_property
    def floats(self) -> Array:
        """The nearest float to each value."""
        return np.column_stack([self.mapped(index, to_float, float) for index in polling(range(len(self.values)))])

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the rows, each a line of its exact inputs with commas between."""
        digest = hashlib.sha256()
        texts = [np.array([*map(exact_text, values)], object) for values in polling(self.values)]
        for first in polling(range(0, len(self), _ROWS_AT_ONCE)):
            columns = map(getitem, texts, self.codes[first : first + _ROWS_AT_ONCE].T)
            digest.update("".join(",".join(row) + "\n" for row in zip(*columns)).encode())
        return digest.hexdigest()

    def hull(self, box: Domain) -> Domain:
        """Return a box with the marks of a domain, and no constraints, that holds both it and every row."""
        lower, upper = map(min, box.lower, map(min, self.values)), map(max, box.upper, map(max, self.values))
        return Domain([*lower], [*upper], box.names, box.integer, box.one_hot)

    def outside(self, network: Network, box: Domain, title: Callable[[int], str]) -> Array:
        """Return whether each row lies outside a domain. Refuse one that no widening would admit, by its `title`."""
        is_outside, is_suspect = np.zeros((2, len(self)), bool)
        for index, (low, high) in enumerate(polling(zip(box.lower, box.upper))):
            is_outside |= self.mapped(index, partial(gt, low)) | self.mapped(index, partial(lt, high))
        for index in box.integer:
            is_suspect |= self.mapped(index, lambda x: x.denominator != 1)
        for group in box.one_hot:
            is_suspect |= sum(self.mapped(index, lambda x: x if x in (0, 1) else 2, int) for index in group) != 1
        for row in polling(np.flatnonzero(is_suspect | is_outside if network.input_limits else is_suspect).tolist()):
            require_valid(network, box, self.point(row), title(row))
        for constraint in box.constraints:
            weights = np.array([*map(to_float, (*constraint.coefficients, -constraint.at_most))])
            with np.errstate(all="ignore"):
                excess = self.floats @ weights[:-1] + weights[-1]
                size = (abs(self.floats) + TINY) @ (abs(weights[:-1]) + TINY) + abs(weights[-1]) + TINY
                is_inside = excess < -sum_error(len(weights) + 1) * size
            for row in polling(np.flatnonzero(~is_inside & ~is_outside).tolist()):
                is_outside[row] = not constraint.holds(self.point(row))
        return is_outside
