"""Limits that keep a short formula from asking for endless work. The prover and the checker share them.

They can only refuse a claim, and so lie outside the trusted base.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property

from sdn_exact.encoding.form import Form
from sdn_exact.errors import OptionError
from sdn_exact.model.network import Network
from sdn_exact.model.sparse import Entries

MAX_NODES, MAX_MARGIN_NODES = 20_000, 4096
NUMBER_BITS, BITS_AN_INPUT = 2**15, 128
FREE_ENTRIES, ENTRIES_A_TERM = 2**21, 64


class TooLarge(OptionError):
    """The message holds no text from a file, so the checker may repeat it."""


class Allowance:
    """Counts the entries that a formula expands to, against the number of terms that it is written with."""

    def __init__(self, terms: int) -> None:
        self._left = FREE_ENTRIES + ENTRIES_A_TERM * terms

    def spend(self, entries: int) -> None:
        self._left -= entries
        if self._left < 0:
            raise TooLarge("The formula expands to far more than its own size. Split it into several claims.")


class NumberLimit:
    """How long numbers may grow: by a fixed amount, and by what the network itself can add."""

    def __init__(self, network: Network) -> None:
        self._network = network

    @cached_property
    def _most_bits(self) -> int:
        return NUMBER_BITS + BITS_AN_INPUT * self._network.inputs + 4 * added_bits(self._network)

    def require(self, bits: int) -> None:
        if bits > NUMBER_BITS and bits > self._most_bits:
            raise TooLarge(f"The formula makes numbers of over {self._most_bits:,} bits. Use shorter constants.")

    def require_short(self, values: Iterable[Fraction | Form]) -> None:
        """Refuse values that are too long, or whose common denominator is, before anything adds them up."""
        common = 1
        for value in values:
            common = math.lcm(common, value.denominator)
            numerators = value.terms.values() if isinstance(value, Form) else [value.numerator]
            self.require(max(map(int.bit_length, [common, *numerators])))


def added_bits(network: Network) -> int:
    """Return about how many bits one run can add to the length of a number."""
    numbers = []
    for stage in network.stages:
        matrix, settings = stage.affine.matrix, vars(stage.activation).values()
        numbers += [matrix.denominator, abs(Entries.of(matrix).values).max(initial=0) * matrix.shape[1]]
        numbers += [part for setting in settings for part in setting.as_integer_ratio()]
    return sum(map(int.bit_length, numbers))
