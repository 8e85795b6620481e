"""The connected components of a graph, by union-find."""

from collections.abc import Iterable, Sequence


class Partition:
    def __init__(self, count: int, pairs: Iterable[tuple[int, int]] = ()) -> None:
        self._parents = list(range(count))
        for pair in pairs:
            self.join(*pair)

    def add(self) -> int:
        """Return a new item, which is joined to no other."""
        self._parents.append(len(self._parents))
        return self._parents[-1]

    def find(self, item: int) -> int:
        parents = self._parents
        while parents[item] != item:
            parents[item] = parents[parents[item]]
            item = parents[item]
        return item

    def join(self, first: int, second: int) -> None:
        low, high = sorted((self.find(first), self.find(second)))
        self._parents[high] = low

    def labels(self) -> list[int]:
        """Name each item's component by its lowest item."""
        return [self.find(item) for item in range(len(self._parents))]


def groups(labels: Sequence[int]) -> list[list[int]]:
    """Return the items with each label, in the order of their first items."""
    found: dict[int, list[int]] = {}
    for item, label in enumerate(labels):
        found.setdefault(label, []).append(item)
    return list(found.values())
