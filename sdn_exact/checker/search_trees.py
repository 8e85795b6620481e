"""Evidence by search trees: the list of regions, the edges, and the region components."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any

import numpy as np

from sdn_exact.checker.float_answers import FloatAnswers, Walls
from sdn_exact.checker.forests import Forest, parse
from sdn_exact.checker.kernel import check_answer
from sdn_exact.checker.keys import ListedKeys, as_key, names, nodes_by_depth, read_prefixes
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import integers, literal_of
from sdn_exact.obligations.packing import columns
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import RegionsByTrees
from sdn_exact.obligations.rejection import Rejected, need
from sdn_exact.obligations.systems import ClauseSystem
from sdn_exact.obligations.trees import DEFERRED, EXACT_WITNESS, FLIP, REFUTED, SKIPPED, WITNESS
from sdn_solvers.arrays import connected, distinct, distinct_pairs
from sdn_solvers.matrix import Array

Sought = Callable[[Array, Array, Array], Array]
"""Whether a contact is in question between each anchor and any region of a range, given by its start and stop."""


class CheckedTrees:
    """A `RegionGraph` from search trees. It has `edges` and `labels` only if the question asks for them."""

    def __init__(self, question: RegionsByTrees, reader: RecordReader) -> None:
        self.listed = keys = ListedKeys(question.systems, question.key_length, reader)
        answers = Answers(question.systems, reader.floats)
        links = _joined([*reader.tables("links", partial(_check_links, answers, keys))], 2)
        # A region with a common boundary is not empty, so the ends of links need no second witness.
        found = witnessed_prefixes(answers, reader, "trees", question.key_length, keys.names[distinct(links.ravel())])
        is_listed = np.array_equal(distinct(names(found)), keys.names)
        need(is_listed, "the list of regions is not the list of patterns with witnesses")
        if question.with_edges:
            self.edges = distinct_pairs(_Crossings(answers, keys, _is_later).contacts(reader, np.arange(len(keys))))
            self.labels = region_components(keys, self.edges)
        elif question.with_region_components:
            self.labels = _check_region_components(answers, reader, keys, links)

    @property
    def keys(self) -> list[Key]:
        return self.listed.tuples

    def count(self, name: str) -> int:
        if name == "region_components":
            return len(set(self.labels))
        return len(self.edges if name == "edges" else self.listed)


def region_components(keys: ListedKeys, edges: Array) -> list[int]:
    """Label the regions by the connected components that the edges within each class make."""
    return connected(len(keys), edges[keys.classes[edges[:, 0]] == keys.classes[edges[:, 1]]]).tolist()


def _joined(tables: list[Array], width: int) -> Array:
    return np.concatenate([np.empty((0, width), np.int64), *tables])


def _is_later(anchors: Array, starts: Array, stops: Array) -> Array:
    return stops > np.maximum(starts, anchors + 1)


class Answers:
    """Checks leaves' answers: together in floats, if it may, and one by one exactly where those show nothing."""

    def __init__(self, systems: PatternSystems, floats: bool) -> None:
        self.systems, self.floats = systems, FloatAnswers(systems.forms) if floats else None
        self._system = lru_cache(4096)(self._exact_system)

    def check(self, forest: Forest, chosen: Array, prefixes: Array, walls: Walls | None = None) -> None:
        """`prefixes` and `walls` have an entry for every leaf, and `chosen` says whether it is to be checked."""
        leaves = np.flatnonzero(chosen)
        if self.floats:
            near = walls and Walls(walls.keys[leaves], walls.codes[leaves])
            leaves = leaves[~self.floats.shown(forest, leaves, prefixes[leaves], near)]
        ends = np.append(forest.places[1:], len(forest.words))
        for leaf in leaves.tolist():
            wall = walls and (as_key(walls.keys[leaf]), int(walls.codes[leaf]))
            words = iter(forest.words[forest.places[leaf] : ends[leaf]].tolist())
            check_answer(self._system(as_key(prefixes[leaf]), wall), next(words), words)

    def _exact_system(self, prefix: Key, wall: tuple[Key, int] | None) -> ClauseSystem:
        """Add a stage at a time, since neighbouring leaves share their earlier ones."""
        forms = self.systems.forms
        first = forms.network.first_units[forms.stage_of_unit[max(len(prefix) - 1, 0)]]
        if wall is None:
            earlier = self._system(prefix[:first], None) if first else self.systems.everything
            return self.systems.extended(earlier, prefix, range(first, len(prefix)))
        key, literal = wall[0], literal_of(wall[1])
        if forms.first_hyperplanes[forms.stage_of_unit[first]] <= literal.hyperplane:
            return self.systems.across(key, prefix, literal)
        return self.systems.extended(self._system(prefix[:first], wall), prefix, range(first, len(prefix)), literal)


def witnessed_prefixes(answers: Answers, reader: RecordReader, name: str, length: int, known: Array | None) -> Array:
    """Check that trees cover every pattern, and return the prefixes with points. Those `known`, by name, need none."""
    found, unproved = [], {()}
    for roots, deferred, witnessed in reader.tables(name, partial(_check_trees, answers, length, known)):
        for root, below in zip(roots, deferred):
            need(root in unproved, "a tree is for a prefix that no other tree defers")
            unproved.remove(root)
            unproved.update(below)
        found.append(witnessed)
    need(not unproved, "the trees do not cover every pattern")
    return np.concatenate(found)


def _check_trees(answers: Answers, length: int, known: Array | None, table: Any) -> tuple[Any, Any, Array]:
    """Return the trees' prefixes, those that each defers, and those that have a point."""
    stated, trees = columns(table, list, list)
    roots = read_prefixes(answers.systems, stated, length)
    forest = parse(answers.systems, trees, roots)
    kinds, prefixes, deferred = forest.kinds, forest.prefixes, [list[Key]() for _ in roots]
    need((kinds != SKIPPED).all(), "a word starts neither a witness nor a refutation")
    is_open = kinds != DEFERRED
    if known is not None and len(known):
        own = names(prefixes)
        is_open &= (kinds != WITNESS) | (known.take(known.searchsorted(own), mode="clip") != own)
    answers.check(forest, is_open, prefixes)
    for leaf in np.flatnonzero(kinds == DEFERRED):
        deferred[forest.trees[leaf]].append(as_key(prefixes[leaf]))
    return [*map(as_key, roots)], deferred, prefixes[_has_point(forest)]


def _has_point(forest: Forest) -> Array:
    return (forest.kinds == WITNESS) | (forest.kinds == EXACT_WITNESS)


def _check_links(answers: Answers, keys: ListedKeys, table: Any) -> Array:
    """Return pairs of regions of one class with a common boundary."""
    (first, second, codes, points), forms = columns(table, int, int, int, list), answers.systems.forms
    need((np.minimum(first, second) >= 0).all(), "a link has a negative index")
    need((keys.classes[first] == keys.classes[second]).all(), "a link joins two classes")
    stages = np.searchsorted(forms.first_hyperplanes, codes >> 1, "right") - 1
    shared, length = np.array(forms.network.first_units)[stages], keys.rows.shape[1]
    need(((codes >= 0) & (shared < length)).all(), "a link is on no wall")
    differs = (keys.rows[first] != keys.rows[second]) & (np.arange(length) < shared[:, None])
    need(not differs.any(), "two patterns differ before the wall between them")
    forest = parse(answers.systems, points, keys.rows[second])
    need(_has_point(forest).all(), "a link is refuted")
    answers.check(forest, _has_point(forest), forest.prefixes, Walls(keys.rows[first], codes))
    return np.column_stack([first, second])


def _check_region_components(answers: Answers, reader: RecordReader, keys: ListedKeys, links: Array) -> list[int]:
    """Join regions along the links. Then nothing else of its class may touch a linked set; one a class is spared."""
    labels, classes, count = connected(len(keys), links), keys.classes, len(keys)
    spared = {classes[region]: labels[region] for region in integers(reader.take("spared"))}
    by_class = np.argsort(classes, kind="stable")
    ranks, ordered = classes[by_class] * count + by_class, labels[by_class]
    changes = np.diff(ordered, prepend=-1).astype(bool).cumsum()

    def apart(anchors: Array, starts: Array, stops: Array) -> Array:
        first, stop = (ranks.searchsorted(classes[anchors] * count + end) for end in (starts, stops))
        has_several = changes.take(first, mode="clip") != changes[stop - 1]
        return (first < stop) & (has_several | (ordered[stop - 1] != labels[anchors]))

    anchors = np.flatnonzero(~np.isin(labels, list(spared.values())))
    need(not len(_Crossings(answers, keys, apart).contacts(reader, anchors)), "two region components touch")
    return labels.tolist()


class _Crossings:
    """The searches beyond the walls of regions. Two regions can only meet on a wall of their first difference."""

    def __init__(self, answers: Answers, keys: ListedKeys, sought: Sought) -> None:
        self.answers, self.systems, self.keys, self.sought = answers, answers.systems, keys, sought
        self.code_count, self.base = 2 * self.systems.forms.hyperplane_count, max(self.systems.phase_counts)

    def contacts(self, reader: RecordReader, anchors: Array) -> Array:
        """Return every sought contact of the anchors."""
        results, rows = [*reader.tables("crossings", self._check)], self.keys.rows
        crossed = np.sort(np.concatenate([[-1], *(numbers for numbers, _ in results)]))
        for unit, nodes in enumerate(nodes_by_depth(rows)):
            children = nodes * self.base + rows[:, unit]
            for here in distinct(rows[anchors, unit]).tolist():
                own = anchors[rows[anchors, unit] == here]
                for phase, codes in filter(itemgetter(1), enumerate(self.systems.walls(unit, here))):
                    beyond = (children.searchsorted(children[own] - here + phase, end) for end in ("left", "right"))
                    needed = own[self.sought(own, *beyond)]
                    numbers = self._number(unit, np.array([*codes])[:, None], needed)
                    for anchor in needed[(crossed[crossed.searchsorted(numbers, "right") - 1] != numbers).any(0)]:
                        raise Rejected(f"a wall of region {anchor} is not searched")
        return _joined([contacts for _, contacts in results], 2)

    def _number(self, units: Array | int, codes: Array, anchors: Array) -> Array:
        return (units * self.code_count + codes) * len(self.keys) + anchors

    def _check(self, table: Any) -> tuple[Array, Array]:
        """Return a number for each crossing, and the sought contacts that they find."""
        anchors, units, codes, trees = columns(table, int, int, int, list)
        need((np.minimum(anchors, units) >= 0).all(), "a crossing has a negative index")
        keys, each = self.keys.rows[anchors], np.arange(len(anchors))
        beyond = self._beyond(units, keys[each, units], codes)
        roots = np.where(np.arange(keys.shape[1]) < units[:, None], keys, -1)
        flips = trees.words[trees.starts[:-1]] == FLIP
        self._check_flips(Walls(keys[flips], codes[flips]), units[flips], beyond[flips])
        tops = np.where(flips[:, None], keys, roots)
        tops[flips, units[flips]] = beyond[flips].argmax(1)
        forest = parse(self.systems, trees, tops, trees.starts[:-1] + flips)
        tree, kinds, prefixes = forest.trees, forest.kinds, forest.prefixes
        need((kinds != DEFERRED).all(), "a word starts neither a witness nor a refutation")

        starts, stops = self.keys.below(prefixes)
        is_sought, phases = self.sought(anchors[tree], starts, stops), prefixes[np.arange(len(tree)), units[tree]]
        is_blocked = (phases >= 0) & ~beyond[tree, phases]
        need(not (is_sought & ~is_blocked)[kinds == SKIPPED].any(), "a crossing skips a region in question")
        is_met = _has_point(forest) & is_sought
        need((prefixes[is_met, -1] >= 0).all(), "a witness stands for less than a whole pattern")
        # After a flip both sides' rules agree on the wall, so the anchor's stand for its neighbour's.
        far = np.where(flips[tree, None], roots[tree], prefixes)
        self.answers.check(forest, is_met | (kinds == REFUTED), far, Walls(keys[tree], codes[tree]))
        return self._number(units, codes, anchors), np.column_stack([anchors[tree], starts])[is_met]

    def _beyond(self, units: Array, phases: Array, codes: Array) -> Array:
        """Return (crossings, phases): whether the wall leads from the anchor's phase to that one."""
        need(((codes >= 0) & (codes < self.code_count)).all(), "a crossing is not on a wall of its unit")
        numbers = (units * self.base + phases) * self.code_count + codes
        _, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
        beyond = np.zeros((len(firsts), self.base), bool)
        for row, unit, phase, code in zip(beyond, *(column[firsts].tolist() for column in (units, phases, codes))):
            row[: self.systems.phase_counts[unit]] = [code in walls for walls in self.systems.walls(unit, phase)]
        need(beyond.any(1).all(), "a crossing is not on a wall of its unit")
        return beyond[places]

    def _check_flips(self, walls: Walls, units: Array, beyond: Array) -> None:
        """If the network is continuous across the wall, every rule that does not vanish there holds on both sides."""
        forms, failure = self.systems.forms, "a wall is wrongly said to change one unit alone"
        stages = np.array(forms.stage_of_unit)[units]
        is_continuous = np.array([stage.activation.continuous for stage in forms.network.stages])
        need((is_continuous[stages] & (beyond.sum(1) == 1)).all(), failure)
        floats = self.answers.floats
        for n in np.flatnonzero(~floats.are_plain(walls)) if floats else range(len(units)):
            key, wall = as_key(walls.keys[n]), literal_of(int(walls.codes[n]))
            system, rules = self.systems.on_wall(key, wall), forms.rules(key)
            named = {one.hyperplane for clause in (rules.rows, *rules.clauses) for one in clause} - {wall.hyperplane}
            for hyperplane in named & system.multiples.keys():
                is_steady = hyperplane < forms.first_hyperplanes[stages[n] + 1] or forms.is_always_zero(hyperplane)
                need(system.multiples[hyperplane] == 0 and is_steady, failure)
