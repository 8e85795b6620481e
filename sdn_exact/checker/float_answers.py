"""Many answers at once, in floats. What they do not show is left to `kernel`, so nothing here rejects a proof.

A system has one *side*, or two that meet on a wall. A side is a prefix's rules, and its forms are never derived.

- A point stands if it makes every rule hold by more than the error, but for the wall, which holds by its side.
- The rules, and the codes that are split on, are all >= 0 where a branch is not empty, even if a form is zero
  throughout. So a weighted sum of them that is below 0 on the cube closes the branch.
- A clause, or a sum that reaches 0, needs forms that are seen not to be zero at some point of the wall or the cube.

The last axis of every array runs over the batch.
"""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from sdn_exact.checker.forests import Forest, Refutations
from sdn_exact.checker.passes import FloatNetwork, Passes
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.sparse import Entries
from sdn_exact.obligations.trees import POINT_BITS, REFUTED, WITNESS
from sdn_solvers.arrays import ranges
from sdn_solvers.literals import code_of
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.rounding import BOUND_GROWTH, TINY

_ENTRIES_AT_ONCE = 2**17
_MOST_DENSE_MEMBERS = 2**18  # Clauses and codes both grow with the square of the classes.
_LARGEST_WORD = 2**62
_MOST_ASSUMPTIONS = 1000

_Term = tuple[Key, int, int]
"""The prefix that gives a hyperplane its form, the hyperplane, and its weight."""


class Walls(NamedTuple):
    """The near side of each system: a key, and the code of the wall as it holds there."""

    keys: Array
    codes: Array


class _Clauses:
    """Every rule of every phase, as a clause. Neurons that are always zero are settled by their strictness."""

    def __init__(self, forms: Forms, is_zero: Array) -> None:
        phases_of: dict[tuple[int, frozenset[int]], list[int]] = {}
        for number, unit in enumerate(forms.units):
            for phase, (rows, clauses, _) in enumerate(unit):
                for rule in (*zip(rows), *clauses):
                    if not any(is_zero[one.hyperplane] and one.holds(0) for one in rule):
                        codes = frozenset(code_of(one) for one in rule if not is_zero[one.hyperplane])
                        phases_of.setdefault((number, codes), []).append(phase)
        self._units = np.array([unit for unit, _ in phases_of], np.intp)
        self._applies = np.zeros((len(phases_of), 1 + max(map(len, forms.units))), bool)
        self._starts = 1 + self._applies.shape[1] * np.arange(len(phases_of))[:, None]
        for clause, phases in enumerate(phases_of.values()):
            self._applies[clause, np.add(phases, 1)] = True
        shape, places = (len(phases_of), 2 * forms.hyperplane_count), [sorted(codes) for _, codes in phases_of]
        owners = np.arange(len(places)).repeat([*map(len, places)])
        # Sums of zeros and ones are exact in these floats.
        members = Entries(shape, owners, np.fromiter(chain(*places), np.intp), np.ones(len(owners), np.float32))
        self.members: Array | Entries = members.dense() if math.prod(shape) <= _MOST_DENSE_MEMBERS else members
        self.lengths = self.count(np.ones((shape[1], 1)))

    def of(self, keys: Array, facing: Array | None) -> tuple[Array, Array]:
        """Return which clauses each key has, and how many literals are left in them, where a wall's code holds."""
        applies = self._applies.take(keys[self._units] + self._starts)
        if facing is None:
            return applies, np.broadcast_to(self.lengths, applies.shape)
        return applies & (self._having(facing) == 0), self.lengths - self._having(facing ^ 1)

    def count(self, codes: Array) -> Array:
        """Count the literals of each clause that are in each set of codes."""
        return self.members @ codes.astype(np.float32)

    def _having(self, codes: Array) -> Array:
        if isinstance(self.members, Entries):
            return self.count(np.arange(self.members.shape[1])[:, None] == codes)
        return self.members.take(codes, 1)


class _Side(NamedTuple):
    keys: Array
    sizes: Array
    applies: Array
    lengths: Array
    true: Array  # the codes that surely hold at the system's point

    @property
    def is_nonzero(self) -> Array:
        return self.true[::2] | self.true[1::2]


class FloatAnswers:
    def __init__(self, forms: Forms) -> None:
        self.forms, self.network = forms, FloatNetwork(forms.network, forms.box)
        self.is_zero = np.array([*map(forms.is_always_zero, range(forms.hyperplane_count))], bool)
        self.clauses = _Clauses(forms, self.is_zero)
        stages = np.diff(forms.first_hyperplanes)
        self.stage_ends = np.repeat(forms.first_hyperplanes[1:], stages)
        self.batch = 1 + _ENTRIES_AT_ONCE // (forms.hyperplane_count + forms.dimension)
        # Any point will do. Hand-made networks are least likely to vanish at one that has no pattern.
        self.anywhere = np.cos(np.arange(1, forms.dimension + 1) ** 2)[:, None] / 2
        self._is_never_positive = lru_cache(2**16)(self._exact_sum_is_never_positive)

    def shown(self, forest: Forest, leaves: Array, prefixes: Array, walls: Walls | None = None) -> Array:
        """Return whether each leaf's answer surely stands: inside its prefix, or across a wall to it."""
        shown = np.zeros(len(leaves), bool)
        for kind, test in ((WITNESS, self._are_points), (REFUTED, self._are_refuted)):
            chosen = np.flatnonzero(forest.kinds[leaves] == kind)
            for first in range(0, len(chosen), self.batch):
                some = chosen[first : first + self.batch]
                with np.errstate(all="ignore"):
                    shown[some] = test(forest, leaves[some], prefixes[some], walls and Walls(*(a[some] for a in walls)))
        return shown

    def are_plain(self, walls: Walls) -> Array:
        """Return True only where no form of the key is zero on the whole wall, but the wall's and the zero neurons."""
        plain = np.zeros(len(walls.codes), bool)
        for first in range(0, len(plain), self.batch):
            keys, codes = (column[first : first + self.batch] for column in walls)
            with np.errstate(all="ignore"):
                [side], _ = self._sides([keys], codes, self.anywhere.repeat(len(codes), 1))
            is_nonzero = side.is_nonzero | self.is_zero[:, None]
            plain[first : first + self.batch] = (~is_nonzero).sum(0) == 1
        return plain & ~self.is_zero[walls.codes >> 1]

    def _sides(self, prefixes: list[Array], wall: Array | None, points: Array) -> tuple[list[_Side], Array]:
        """Return the near side and any far one, at points moved onto the wall; and which of these are in the cube."""
        keys = [np.full((len(self.forms.units), len(one)), -1, one.dtype) for one in prefixes]
        for whole, one in zip(keys, prefixes):
            whole[: one.shape[1]] = one.T
        passes = [Passes(self.network, one) for one in keys]
        sizes = [one.sizes()[0] for one in passes]
        points, drift = np.vstack([points, np.ones(points.shape[1])]), np.zeros(1)
        if wall is not None:
            drift = self._move(passes[0], sizes[0], wall >> 1, points)
        # No slope exceeds the size, which so bounds what the drift changes.
        error, sides = self.network.error * abs(points).max(0) + drift, []
        for number, (key, own, size) in enumerate(zip(keys, passes, sizes)):
            values, margins = own.values(points), size * error
            true = np.empty((2 * len(values), own.count), bool)
            true[::2], true[1::2] = values > margins, values < -margins
            sides.append(_Side(key, size, *self.clauses.of(key, None if wall is None else wall ^ number), true))
        return sides, BOUND_GROWTH * drift < 1 - abs(points[:-1]).max(0)

    def _move(self, passes: Passes, sizes: Array, planes: Array, points: Array) -> Array:
        """Move each point towards its plane along one axis. Return a bound on how much further the plane is."""
        each, weights = np.arange(len(planes)), np.zeros(sizes.shape)
        weights[planes, each] = 1
        forms, errors = passes.sums(weights), self.network.error * sizes[planes, each] + TINY
        axes = abs(forms[:-1]).argmax(0)
        points[axes, each] -= (forms * points).sum(0) / forms[axes, each]
        # One error is the form's, and the other that of evaluating it.
        residuals = abs((forms * points).sum(0)) + 2 * errors * abs(points).max(0)
        drift = BOUND_GROWTH * residuals / (abs(forms[axes, each]) - errors)
        return np.where((drift > 0) & (abs(points).max(0) < 1 / TINY), drift, np.inf)

    def _systems(self, prefixes: Array, walls: Walls | None, points: Array) -> tuple[list[_Side], Array]:
        if walls is None:
            return self._sides([prefixes], None, points)
        return self._sides([walls.keys, prefixes], walls.codes, points)

    def _are_points(self, forest: Forest, leaves: Array, prefixes: Array, walls: Walls | None) -> Array:
        numerators = forest.words[forest.places[leaves] + 1 + np.arange(self.forms.dimension)[:, None]]
        sides, holds = self._systems(prefixes, walls, _shortened(numerators) / 2.0**POINT_BITS)
        for side in sides:
            holds &= ~(side.applies & (self.clauses.count(side.true) == 0)).any(0)
        return holds

    def _are_refuted(self, forest: Forest, leaves: Array, prefixes: Array, walls: Walls | None) -> Array:
        sides, _ = self._systems(prefixes, walls, self.anywhere.repeat(len(leaves), 1))
        rows = [self.clauses.members.T @ (one.applies & (one.lengths == 1)).astype(np.float32) > 0 for one in sides]
        places, refuted = forest.refutations.places, np.ones(len(leaves), bool)
        firsts, stops = (places.searchsorted(np.append(forest.places, len(forest.words))[leaves + n]) for n in (0, 1))
        branches, systems = ranges(firsts, stops - firsts), np.arange(len(leaves)).repeat(stops - firsts)
        for is_sum in (True, False):
            counts = forest.words[places[branches]]
            chosen = np.flatnonzero(counts > 0 if is_sum else counts == 0)
            for first in range(0, len(chosen), self.batch):
                some, own = (column[chosen[first : first + self.batch]] for column in (branches, systems))
                assumed = _assumed(forest.refutations, some, np.stack([one.take(own, 1) for one in rows]))
                if walls:
                    self._share(assumed, walls.codes[own])
                if is_sum:
                    closed = self._cancel(forest.words, places[some], sides, own, assumed)
                else:
                    closed = self._are_conflicts(sides, own, assumed)
                refuted[own[~closed]] = False
        return refuted

    def _share(self, assumed: Array, walls: Array) -> None:
        """The two sides have the same forms up to the wall's stage, and the wall's own is 0."""
        assumed |= assumed[::-1] & (np.arange(assumed.shape[1])[:, None] < 2 * self.stage_ends[walls >> 1])
        assumed[:, walls, np.arange(len(walls))] = assumed[:, walls ^ 1, np.arange(len(walls))] = True

    def _are_conflicts(self, sides: list[_Side], own: Array, assumed: Array) -> Array:
        closed, opposites = np.zeros(len(own), bool), np.arange(assumed.shape[1]) ^ 1
        for side, codes in zip(sides, assumed):
            false = codes[opposites] & side.is_nonzero.take(own, 1).repeat(2, 0)
            closed |= (side.applies.take(own, 1) & (self.clauses.count(false) == side.lengths.take(own, 1))).any(0)
        return closed

    def _cancel(self, words: Array, places: Array, sides: list[_Side], own: Array, assumed: Array) -> Array:
        """Return True only for the weighted sums, at these places, that are of assumed codes and close their branch."""
        counts, codes = words[places].astype(np.int64), assumed.reshape(-1, len(places))
        sums = np.arange(len(places)).repeat(counts)
        at = (places + 1 - 2 * (counts.cumsum() - counts)).repeat(counts) + 2 * np.arange(len(sums))
        hyperplanes, stated = _shortened(words[at]).clip(0, len(codes) // 2 - 1), _shortened(words[at + 1])
        is_wrong = (hyperplanes != words[at]) | (stated == 0) | ~codes[2 * hyperplanes + (stated < 0), sums]
        is_allowed, weights = np.bincount(sums, is_wrong) == 0, np.zeros((len(codes) // 2, len(places)))
        weights[hyperplanes, sums] = stated
        closed = self._are_negative(weights, sides, own)
        if (is_allowed & ~closed).any():
            is_strict = np.bincount(sums, np.vstack([side.is_nonzero for side in sides])[hyperplanes, own[sums]]) > 0
            for n in np.flatnonzero(is_allowed & is_strict & ~closed).tolist():
                terms = words[places[n] + 1 : places[n] + 1 + 2 * counts[n]].tolist()
                closed[n] = self._is_never_positive(
                    self._named(terms, [side.keys[:, own[n]].tolist() for side in sides])
                )
        return is_allowed & closed

    def _are_negative(self, weights: Array, sides: list[_Side], own: Array) -> Array:
        totals, sizes = np.zeros((self.forms.dimension + 1, len(own))), np.zeros(len(own))
        for side, part in zip(sides, weights.reshape(len(sides), -1, len(own))):
            totals += Passes(self.network, side.keys.take(own, 1)).sums(part)
            sizes += np.einsum("hn,hn->n", abs(part), side.sizes.take(own, 1))
        # The second error is that of adding up the coefficients.
        greatest = totals[-1] + abs(totals[:-1]).sum(0)
        return np.isfinite(greatest) & (greatest < -2 * self.network.error * sizes - TINY)

    def _named(self, terms: list[int], keys: list[list[int]]) -> tuple[_Term, ...]:
        named, forms = [], self.forms
        for number, weight in zip(terms[::2], terms[1::2]):
            side, hyperplane = divmod(number, forms.hyperplane_count)
            length = forms.network.first_units[forms.stage_of_hyperplane(hyperplane)]
            named.append((tuple(keys[side][:length]), hyperplane, weight))
        return tuple(named)

    def _exact_sum_is_never_positive(self, terms: tuple[_Term, ...]) -> bool:
        """Rows that cancel exactly are beyond floats. The same few recur under many keys."""
        if any(-1 in prefix for prefix, _, _ in terms):
            return False
        forms = Matrix.join(self.forms.hyperplane(prefix, hyperplane) for prefix, hyperplane, _ in terms)
        *slopes, constant = np.array([weight for *_, weight in terms], object) @ forms.numerators
        return constant + sum(map(abs, slopes)) <= 0


def _assumed(refutations: Refutations, branches: Array, rows: Array) -> Array:
    """Add each branch's splits to its rows (sides, codes, branches). Leaving one out is sound."""
    each, steps, flat = np.arange(len(branches)), branches, rows.reshape(-1, len(branches))
    for _ in range(_MOST_ASSUMPTIONS):
        codes, steps = refutations.codes[steps], refutations.parents[steps]
        each, codes, steps = (column[steps >= 0] for column in (each, codes, steps))
        if not len(each):
            break
        flat[codes[codes < len(flat)], each[codes < len(flat)]] = True
    return flat.reshape(rows.shape)


def _shortened(words: Array) -> Array:
    """Any weights of the same signs may refute, and no point or hyperplane is as large as the limit."""
    return words.clip(-_LARGEST_WORD, _LARGEST_WORD).astype(np.int64, copy=False)
