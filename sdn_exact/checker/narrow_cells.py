"""Evidence that only some cells can be in an island: every other point is joined to guards that are 2R apart.

A *guard* is a point of a region, in the closed cube. It *sees* each point with which it shares a true literal of every
clause, for the segment between them then lies in the region. docs/cell-proofs.md has the whole argument.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from sdn_exact.checker.batches import batched
from sdn_exact.checker.region_rules import RegionRules
from sdn_exact.checker.search_trees import Answers, witnessed_prefixes
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import ProofRecord, index, literal_of
from sdn_exact.obligations.guard_trees import (
    CELL,
    CONFLICT,
    FIRST_GUARD,
    FIRST_SUM,
    MOST_WORDS,
    POSTPONED,
    code_set,
    codes_in,
    leaves,
)
from sdn_exact.obligations.packing import unpacked
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import NarrowCells
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.trees import POINT_BITS
from sdn_exact.obligations.windows import forms_within
from sdn_solvers.matrix import Array

Part = tuple[Key, int]
"""The points of a region that meet a set of codes."""

_LEAVES_AT_ONCE = 2048


def check_narrow_cells(question: NarrowCells, reader: RecordReader) -> list[Subregion]:
    """Check that every region in question is covered, and return the cells that are not shown to be in a wide piece."""
    systems, thresholds = question.systems, question.thresholds
    unproved = {(key, 0) for key in _regions(question, reader) if question.label in (None, key[-1])}
    # In units of 2^-POINT_BITS. The cube is 2 wide, so 3 is as far out of reach as any greater width.
    widths = [
        math.ceil(min(2 * thresholds.radius / scale, 3) * 2**POINT_BITS)
        for scale in thresholds.scales(systems.forms.box)
    ]
    cells = []
    for part, postponed, narrow in reader.checked("covers", partial(_check_cover, systems, widths, reader.floats)):
        need(part in unproved, "a cover is for a part of a region that needs none")
        unproved.remove(part)
        unproved.update(postponed)
        cells += narrow
    need(not unproved, "some part of a region has no cover")
    need(reader.take("narrow_cells") == len(cells), "the count of narrow cells is wrong")
    return cells


def _regions(question: NarrowCells, reader: RecordReader) -> list[Key]:
    """Return the keys of all the regions that meet the window."""
    systems, forms = question.systems, question.systems.forms
    if question.window is not None:
        systems = PatternSystems(forms_within(forms, question.window))
    keys = witnessed_prefixes(Answers(systems, reader.floats), reader, "key_trees", len(forms.units), None)
    need((keys >= 0).all(), "a tree ends at a prefix that has regions")
    return [*map(tuple, keys.tolist())]


def _check_cover(
    systems: PatternSystems, widths: Sequence[int], floats: bool, entry: ProofRecord
) -> tuple[Part, list[Part], list[Subregion]]:
    """Return the part that an entry covers, the parts that it postpones, and its narrow cells."""
    key, tree = systems.key(entry["key"], len(systems.forms.units)), unpacked(entry["tree"])
    region, sizes = RegionRules(systems, key, floats), unpacked(entry["sizes"])
    need(max(len(tree), len(sizes)) <= MOST_WORDS, "a cover is too large")
    need({-1 - word for word in set(tree) if word < 0} <= region.splittable, "a split is on no hyperplane of a clause")
    assumed = code_set(index(code, region.code_count) for code in entry["codes"])
    truths, cells = _check_guards(region, widths, entry)
    nogoods, postponed = region.refuted_by(sizes, unpacked(entry["terms"]), unpacked(entry["weights"])), []
    for batch in batched(leaves(tree, assumed), _LEAVES_AT_ONCE):
        words, sets = zip(*batch)
        _check_leaves(region, np.array(words, np.int64), region.assuming(sets), truths, nogoods)
        cells += [codes_in(codes) for word, codes in batch if word == CELL]
        postponed += [(key, codes) for word, codes in batch if word == POSTPONED]
    return (key, assumed), postponed, [Subregion(key, tuple(map(literal_of, codes))) for codes in cells]


def _read_guards(entry: ProofRecord, dimension: int) -> tuple[Array, Array]:
    """Return the guards, in units of 2^-POINT_BITS, and the number of the guard that each is linked to."""
    bits, numerators, links = (np.array(unpacked(entry[name]), np.int64) for name in ("bits", "points", "links"))
    need(len(bits) == len(links) <= MOST_WORDS, "the guards and their links do not match, or are too many")
    bits, numerators = bits[:, None], numerators.reshape(len(links), dimension)
    need(((bits >= 0) & (bits <= POINT_BITS)).all(), "a guard is on too fine a grid")
    need(((numerators >= -(1 << bits)) & (numerators <= 1 << bits)).all(), "a guard is outside the domain")
    need(((links >= 0) & (links < len(links))).all(), "a guard is linked to no guard")
    return numerators << (POINT_BITS - bits), links


def _check_guards(region: RegionRules, widths: Sequence[int], entry: ProofRecord) -> tuple[Array, list[list[int]]]:
    """Check that each guard is joined to a wide set or a narrow cell. Return the codes true at each, and the cells."""
    points, links = _read_guards(entry, len(widths))
    truths = region.true_at(points)
    need(truths[:, region.rows].all(), "a guard breaks an explicit rule")
    need(region.meets(truths & truths[links]).all(), "a guard does not see the one that it is linked to")

    roots = links  # However far the links are followed, they lead to a guard of the same piece.
    for _ in range(len(links).bit_length()):
        roots = roots[roots]
    least, greatest = points.copy(), points.copy()
    np.minimum.at(least, roots, points)
    np.maximum.at(greatest, roots, points)
    is_settled: Array = np.any(greatest - least >= widths, axis=1)
    cells = []
    for guard, *codes in entry["narrow"]:
        cells.append(sorted({index(code, region.code_count) for code in codes}))
        need(truths[index(guard, len(links)), cells[-1]].all(), "a narrow cell does not hold its guard")
        is_settled[roots[guard]] = True
    need(region.meets(region.assuming([*map(code_set, cells)])).all(), "a narrow cell is not convex")
    need(is_settled[roots].all(), "some guards are neither 2R apart nor in a narrow cell")
    return truths, cells


def _check_leaves(region: RegionRules, words: Array, assumed: Array, truths: Array, nogoods: Array) -> None:
    possible = ~assumed[:, np.arange(region.code_count) ^ 1]
    is_broken = ~region.meets(possible[words == CONFLICT]).all(1)
    need(is_broken.all(), "a branch is closed although no rule is contradicted")
    need(region.meets(assumed[words == CELL]).all(), "a narrow cell is not convex")

    at = (words >= FIRST_SUM) & (words % 2 == FIRST_SUM % 2)
    need(not (nogoods[(words[at] - FIRST_SUM) // 2] & ~assumed[at]).any(), "a sum uses a rule that is not assumed")

    at = (words >= FIRST_GUARD) & (words % 2 == FIRST_GUARD % 2)
    seen = truths[(words[at] - FIRST_GUARD) // 2]
    sees_all = region.meets(assumed[at] & seen) | ~region.meets(possible[at] & ~seen)
    need(sees_all.all(), "a guard does not see all of its part")
