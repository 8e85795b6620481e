"""Evidence by search trees: the list of regions, the edges, and the region components."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sdn_exact.checker.kernel import check_answer, read_point
from sdn_exact.checker.stream import RecordReader
from sdn_exact.model.network import Key
from sdn_exact.obligations.grammar import integers, literal_of
from sdn_exact.obligations.partition import Partition
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import RegionsByTrees
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.trees import BRANCH, DEFERRED, FLIP, REFUTED, SKIPPED, WITNESS
from sdn_solvers.literals import Literal, code_of

Sought = Callable[[int, int], bool]
"""Whether a contact between two regions, by index, is in question."""


class CheckedTrees:
    """A `RegionGraph` from search trees. It has `edges` and `labels` only if the question asks for them."""

    def __init__(self, question: RegionsByTrees, keys: list[Key], reader: RecordReader) -> None:
        systems, self.keys = question.systems, keys
        links = [*reader.checked("links", partial(_check_link, systems, keys))]
        _check_regions(systems, reader, keys, links)
        if question.with_edges:
            self.edges = set(_check_crossings(systems, reader, keys, range(len(keys)), _is_later))
            self.labels = region_components(keys, self.edges)
        elif question.with_region_components:
            self.labels = _check_region_components(systems, reader, keys, links)

    def count(self, name: str) -> int:
        if name == "region_components":
            return len(set(self.labels))
        return len(self.edges if name == "edges" else self.keys)


def region_components(keys: list[Key], edges: set[tuple[int, int]]) -> list[int]:
    """Label the regions by the connected components that the edges within each class make."""
    return Partition(len(keys), ((a, b) for a, b in edges if keys[a][-1:] == keys[b][-1:])).labels()


def _is_later(anchor: int, other: int) -> bool:
    return other > anchor


def _check_regions(
    systems: PatternSystems, reader: RecordReader, keys: list[Key], links: list[tuple[int, int]]
) -> None:
    """Check that the trees cover every pattern, and find a witness for exactly the listed ones.

    A region with a common boundary is not empty, so the ends of checked `links` need no second witness.
    """
    linked = {keys[region] for link in links for region in link}
    found: set[Key] = set()
    unproved: set[Key] = {()}
    for root, deferred, witnessed in reader.checked("trees", partial(check_tree, systems, len(keys[0]), linked)):
        need(root in unproved, "a tree is for a prefix that no other tree defers")
        unproved.remove(root)
        unproved.update(deferred)
        found.update(witnessed)
    need(not unproved, "the trees do not cover every pattern")
    need(found == set(keys), "the list of regions is not the list of patterns with witnesses")


def check_tree(
    systems: PatternSystems, length: int, linked: set[Key], entry: list[Any]
) -> tuple[Key, list[Key], list[Key]]:
    """Return a tree's prefix, the prefixes that it defers, and those for which it has a witness."""
    entries, tree = entry
    root, words = systems.key(entries), iter(integers(tree))
    stack, deferred, witnessed = [(root, systems.inside(root[:-1]))], [], []
    while stack:
        (prefix, parent), word = stack.pop(), next(words)
        if word == DEFERRED:
            deferred.append(prefix)
            continue
        if word == WITNESS and prefix in linked:
            read_point(word, words, parent.dimension)
            witnessed.append(prefix)
            continue
        system = systems.extended(parent, prefix, range(len(prefix))[-1:])
        if word == BRANCH:
            need(len(prefix) < length, "a tree branches below a whole pattern")
            stack += [(child, system) for child in _children(systems, prefix)]
        elif check_answer(system, word, words):
            witnessed.append(prefix)
    need(next(words, None) is None, "a tree has words left over")
    return root, deferred, witnessed


def _check_region_components(
    systems: PatternSystems, reader: RecordReader, keys: list[Key], links: list[tuple[int, int]]
) -> list[int]:
    """Join regions along the links. Then nothing else of its class may touch a linked set; one a class is spared."""
    labels = Partition(len(keys), links).labels()
    spared = {keys[region][-1]: labels[region] for region in integers(reader.take("spared"))}
    anchors = [region for region, key in enumerate(keys) if labels[region] != spared.get(key[-1])]

    def apart(anchor: int, other: int) -> bool:
        return keys[anchor][-1] == keys[other][-1] and labels[anchor] != labels[other]

    need(not list(_check_crossings(systems, reader, keys, anchors, apart)), "two region components touch")
    return labels


def _check_link(systems: PatternSystems, keys: list[Key], entry: list[Any]) -> tuple[int, int]:
    """Return two regions of one class with a common boundary."""
    first, second, code, answer = entry
    need(min(first, second) >= 0 and keys[first][-1] == keys[second][-1], "a link joins two classes")
    system, words = systems.across(keys[first], keys[second], literal_of(code)), iter(integers(answer))
    need(check_answer(system, next(words), words), "a link is refuted")
    return first, second


def _check_crossings(
    systems: PatternSystems, reader: RecordReader, keys: list[Key], anchors: range | list[int], sought: Sought
) -> Iterator[tuple[int, int]]:
    """Yield every sought contact of the anchors. Two regions can only meet on a wall of their first difference."""

    def check(entry: list[Any]) -> tuple[tuple[int, ...], list[tuple[int, int]]]:
        anchor, unit, code, tree = entry
        need(min(anchor, unit) >= 0, "a crossing has a negative index")
        crossing = _Crossing(systems, keys, anchor, unit, literal_of(code), sought)
        return (anchor, unit, code), [*crossing.check(iter(integers(tree)))]

    crossed = set()
    for crossing, contacts in reader.checked("crossings", check):
        crossed.add(crossing)
        yield from contacts
    for anchor in anchors:
        key = keys[anchor]
        for unit, here in enumerate(key):
            for phase, codes in enumerate(systems.walls(unit, here)):
                missing = any((anchor, unit, code) not in crossed for code in codes)
                needed = missing and any(sought(anchor, other) for other in _below(keys, (*key[:unit], phase)))
                need(not needed, f"a wall of region {anchor} is not searched")


class _Crossing:
    """The search beyond one wall of one region."""

    def __init__(
        self, systems: PatternSystems, keys: list[Key], anchor: int, unit: int, wall: Literal, sought: Sought
    ) -> None:
        self.systems, self.keys, self.anchor, self.unit, self.wall, self.sought = (
            systems,
            keys,
            anchor,
            unit,
            wall,
            sought,
        )
        self.key, code = keys[anchor], code_of(wall)
        self.beyond = [phase for phase, codes in enumerate(systems.walls(unit, self.key[unit])) if code in codes]
        need(self.beyond, "a crossing is not on a wall of its unit")

    def check(self, words: Iterator[int]) -> Iterator[tuple[int, int]]:
        root = self.key[: self.unit]
        stack = [(root, self.systems.across(self.key, root, self.wall), self.unit)]
        while stack:
            (prefix, parent, done), word = stack.pop(), next(words)
            if word == SKIPPED:
                blocked = len(prefix) > self.unit and prefix[self.unit] not in self.beyond
                need(blocked or not self._sought(prefix), "a crossing skips a region in question")
            elif word == FLIP:
                need(prefix == root and self._changes_one_unit(), "a wall is wrongly said to change one unit alone")
                # Both sides' rules agree on the wall, so the anchor's stand for its neighbour's.
                stack.append(((*root, *self.beyond, *self.key[self.unit + 1 :]), parent, len(self.key)))
            elif word not in (BRANCH, REFUTED) and not self._sought(prefix):
                read_point(word, words, parent.dimension)
            else:
                system = self.systems.extended(parent, prefix, range(done, len(prefix)), self.wall)
                if word == BRANCH:
                    need(len(prefix) < len(self.key), "a tree branches below a whole pattern")
                    stack += [(child, system, len(prefix)) for child in _children(self.systems, prefix)]
                elif check_answer(system, word, words):
                    need(len(prefix) == len(self.key), "a witness stands for less than a whole pattern")
                    yield self.anchor, _below(self.keys, prefix)[0]
        need(next(words, None) is None, "a tree has words left over")

    def _sought(self, prefix: Key) -> bool:
        return any(self.sought(self.anchor, other) for other in _below(self.keys, prefix))

    def _changes_one_unit(self) -> bool:
        """If the network is continuous across the wall, every rule that does not vanish there holds on both sides."""
        forms, system = self.systems.forms, self.systems.on_wall(self.key, self.wall)
        stage, rules = forms.stage_of_unit[self.unit], forms.rules(self.key)
        hyperplanes = {one.hyperplane for clause in (rules.rows, *rules.clauses) for one in clause} - {
            self.wall.hyperplane
        }
        steady = all(
            system.multiples[hyperplane] == 0
            and (hyperplane < forms.first_hyperplanes[stage + 1] or forms.is_always_zero(hyperplane))
            for hyperplane in hyperplanes & system.multiples.keys()
        )
        return steady and forms.network.stages[stage].activation.continuous and len(self.beyond) == 1


def _children(systems: PatternSystems, prefix: Key) -> list[Key]:
    """Last first, for a stack."""
    return [(*prefix, phase) for phase in reversed(range(len(systems.forms.units[len(prefix)])))]


def _below(keys: list[Key], prefix: Key) -> range:
    """Return the regions whose keys start with a prefix."""
    return range(bisect_left(keys, prefix), bisect_left(keys, (*prefix, 1 << 30)))
