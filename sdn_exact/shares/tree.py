"""The tree of boxes that a search has grown, with the weights that its leaves show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from sdn_exact.checker.polytope import total
from sdn_exact.checker.shares.boxes import START, STOP, whole_domain
from sdn_exact.checker.shares.tree import EXACT, UNMEASURED, Sums, leaves_by_level, masses
from sdn_exact.encoding.measure import Axis
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.proofs.packing import packed
from sdn_solvers.matrix import Array

HOLDS, FAILS, EXCLUDED, MIXED = range(4)
GAP = np.array([-1.0, -1.0, 1.0])
"""Multiplying the `weights` of boxes by this gives what each leaves undecided."""

ExactWeights = tuple[tuple[int, int], ...]
"""The weight of each outcome, as a numerator and a denominator."""


class Leaves(NamedTuple):
    """Boxes that have been weighed."""

    spans: Array
    weights: Array  # (boxes, 3): lower bounds where the event holds and fails, and an upper bound on the two together
    cuts: Array  # the axis to cut next, or -1 if the box is done with
    trims: Array  # the level at which to trim its halves
    codes: Array  # as a proof states them
    outcomes: Array  # the one that fills each box, or MIXED
    exact: dict[int, ExactWeights]


def exact_leaf(axes: Sequence[Axis], spans: Array, weights: Sequence[Any]) -> tuple[ExactWeights, list[float], int]:
    """Return what `Leaves` holds of a box with these exact weights: themselves, the floats, and its outcome."""
    mass = masses(axes)(spans.tolist())
    ratios = [(int(one.p), int(one.q)) for one in (*weights, mass - weights[EXCLUDED])]
    floats = [p / q for p, q in (ratios[HOLDS], ratios[FAILS], ratios[-1])]
    return tuple(ratios[:-1]), floats, next((i for i, weight in enumerate(weights) if weight == mass), MIXED)


def unmeasured_root(axes: Sequence[Axis]) -> Leaves:
    cut, trim, code, outcome = np.array([[-1], [0], [UNMEASURED], [MIXED]], np.int16)
    return Leaves(whole_domain(axes), np.array([[0.0, 0.0, 1.0]]), cut, trim, code, outcome, {})


def float_masses(axes: Sequence[Axis], spans: Array) -> Array:
    """Return the weight of each box, but for a few roundings for each axis."""
    shares = (spans[..., STOP] - spans[..., START]) / np.array([axis.size for axis in axes], float)
    for number, axis in enumerate(axes):
        if axis.bins:
            distinct, places = distinct_spans(spans[:, number])
            shares[:, number] = np.array([float(axis.mass(*span)) for span in distinct])[places]
    return shares.prod(axis=1)


def distinct_spans(spans: Array) -> tuple[list[tuple[int, int]], Array]:
    """Return the different spans of one axis, and the place of each box's among them."""
    distinct, places = np.unique(spans[:, START] + 1j * spans[:, STOP], return_inverse=True)  # Sorts faster than rows.
    return [(int(span.real), int(span.imag)) for span in distinct.tolist()], places


class Level(NamedTuple):
    codes: Array
    outcomes: Array


class Tree(NamedTuple):
    """A finished tree, level by level, as a proof states it."""

    axes: Sequence[Axis]
    levels: list[Level]

    def records(self) -> Iterator[ProofRecord]:
        """Yield the answer to `ShareBounds`."""
        return ({"boxes": packed(level.codes.astype(np.int64))} for level in self.levels)

    def leaves(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield the spans, codes and outcomes of each level's leaves."""
        codes = (level.codes for level in self.levels)
        for (spans, leaf_codes), level in zip(leaves_by_level(self.axes, codes.__next__), self.levels):
            yield spans, leaf_codes, level.outcomes[level.codes < 0]

    def exact_sums(self, exact: Sequence[ExactWeights]) -> Sums:
        """Add the weights of the boxes that one outcome fills to those that were cut exactly."""
        mass, terms = masses(self.axes), [[fmpq(*one[outcome]) for one in exact] for outcome in range(MIXED)]
        for spans, codes, outcomes in self.leaves():
            for outcome in range(MIXED):
                terms[outcome].append(total([*map(mass, spans[(outcomes == outcome) & (codes != EXACT)].tolist())]))
        return total(terms[HOLDS]), total(terms[FAILS]), total(terms[EXCLUDED])


class Frontier(NamedTuple):
    """The *open* boxes, which are to be cut further. Boxes are numbered as they are made."""

    numbers: Array
    spans: Array
    weights: Array
    cuts: Array
    trims: Array


class Step(NamedTuple):
    """The numbers of some boxes, the axes on which they were cut, and what their halves are as leaves."""

    parents: Array
    cuts: Array
    codes: Array
    outcomes: Array


class Growth(NamedTuple):
    """A tree that is growing. It is replaced whole at each step, so a stop leaves it true."""

    open: Frontier
    closed: Array  # the sum of the other leaves' weights
    exact: tuple[ExactWeights, ...]
    boxes: int
    steps: tuple[Step, ...]

    @staticmethod
    def of_root(root: Leaves) -> Growth:
        none = np.zeros(0, np.int64)
        empty = Frontier(none, root.spans[:0], root.weights[:0], none, none)
        return Growth(empty, np.zeros(3), (), 0, ()).grown(none, [root])

    def grown(self, rows: Array, halves: Sequence[Leaves]) -> Growth:
        """Replace some open boxes by their halves, which come in the same order."""
        spans, weights, cuts, trims, codes, outcomes = map(np.concatenate, zip(*(one[:-1] for one in halves)))
        is_kept, is_open = np.ones(len(self.open.cuts), bool), cuts >= 0
        is_kept[rows] = False
        new = Frontier(self.boxes + np.arange(len(cuts)), spans, weights, cuts, trims)
        return Growth(
            Frontier(
                *(np.concatenate([a.compress(is_kept, 0), b.compress(is_open, 0)]) for a, b in zip(self.open, new))
            ),
            self.closed + np.ascontiguousarray(weights[~is_open].T).sum(axis=1),
            (*self.exact, *(exact for one in halves for exact in one.exact.values())),
            self.boxes + len(cuts),
            (*self.steps, Step(self.open.numbers[rows], self.open.cuts[rows], codes, outcomes)),
        )

    def tree(self, axes: Sequence[Axis]) -> Tree:
        parents, cuts, codes, outcomes = map(np.concatenate, zip(*self.steps))
        first_halves = np.zeros(self.boxes, np.int64)
        codes[parents], first_halves[parents] = cuts, 1 + 2 * np.arange(len(parents))
        levels, numbers = [], np.zeros(1, np.int64)
        while len(numbers):
            levels.append(Level(codes[numbers], outcomes[numbers]))
            numbers = (first_halves[numbers[codes[numbers] >= 0], None] + np.arange(2)).ravel()
        return Tree(axes, levels)
