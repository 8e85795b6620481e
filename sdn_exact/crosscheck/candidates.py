"""Candidate regions: the keys that interval reasoning on their explicit rules cannot rule out, each with its box."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.crosscheck.explicit_rules import ExplicitRules, is_open, row_ranges, rows_of, tightened, whole_cubes
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array

MOST_CANDIDATES = 50_000
_HELD_ENTRIES, _TOUCHED_ENTRIES = 10_000_000, 100_000_000
_ROUNDS = 6


class Candidates(NamedTuple):
    """`thinned` says that there were too many, and that these are a random sample of them."""

    keys: Array
    boxes: Array
    thinned: bool = False


def candidates(rules: ExplicitRules, random: np.random.Generator, work: Work) -> Candidates:
    """Extend the keys unit by unit. Dropping a refuted prefix drops just the keys that would be refuted one by one."""
    forms, size = rules.forms, rules.forms.dimension + 1
    affordable = _HELD_ENTRIES // forms.hyperplane_count, _TOUCHED_ENTRIES // (len(forms.units) * rules.row_count)
    limit = min(MOST_CANDIDATES, max(1, min(affordable) // size))
    found = Candidates(np.zeros((1, 0), np.int16), whole_cubes(1, forms.dimension))
    for index, stage in enumerate(forms.network.stages):
        if not len(found.keys):
            return Candidates(np.zeros((0, len(forms.units)), np.int16), found.boxes, found.thinned)
        hyperplanes = np.concatenate(
            [rules.hyperplanes(found.keys[batch], index) for batch in rules.batches(len(found.keys))]
        )
        owners = np.arange(len(hyperplanes))
        for _ in range(stage.unit_count):
            work.check()
            found, owners = _extended(rules, found, hyperplanes, owners, limit, random)
    return found


def _extended(
    rules: ExplicitRules, found: Candidates, hyperplanes: Array, owners: Array, limit: int, random: np.random.Generator
) -> tuple[Candidates, Array]:
    """Add one unit, trying the children in random order, up to `limit`. Candidate i has `hyperplanes[owners[i]]`."""
    unit = found.keys.shape[1]
    phases = len(rules.forms.units[unit])
    order = random.permutation(len(owners) * phases)
    kept = [(np.zeros((0, unit + 1), np.int16), found.boxes[:0], owners[:0])]
    for batch in rules.batches(len(order)):
        parents, choices = np.divmod(order[batch], phases)
        keys = np.column_stack([found.keys[parents], choices.astype(np.int16)])
        alive, boxes = _narrowed(rules, keys, found.boxes[parents], hyperplanes, owners[parents])
        kept.append((keys[alive], boxes[alive], owners[parents[alive]]))
        if sum(len(survivors) for survivors, _, _ in kept) > limit:
            break
    keys, boxes, owners = map(np.concatenate, zip(*kept))
    return Candidates(keys[:limit], boxes[:limit], found.thinned or len(keys) > limit), owners[:limit]


def _narrowed(
    rules: ExplicitRules, keys: Array, boxes: Array, hyperplanes: Array, owners: Array
) -> tuple[Array, Array]:
    """Return which keys survive their last unit's rows, and the boxes. Only a box that they cut needs all the rows."""
    latest = rules.literals(keys, keys.shape[1] - 1)
    least, most = row_ranges(rows_of(hyperplanes, owners, latest), boxes)
    alive = most.min(1) > 0
    cut = np.flatnonzero(alive & (least < 0).any(1))
    literals, new = rules.literals(keys[cut]), latest[cut, :1]
    boxes[cut] = tightened(rows_of(hyperplanes, owners[cut], literals), boxes[cut], _ROUNDS)
    # Intervals cannot see that one group is not both doors.
    opposed = (literals[:, :, 0] == new[:, :, 0]) & (literals[:, :, 1] * new[:, :, 1] < 0)
    alive[cut] = is_open(boxes[cut]) & ~opposed.any(1)
    return alive, boxes
