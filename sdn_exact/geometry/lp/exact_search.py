"""The exact counterparts of the compiled searches, which settle whatever floats leave in doubt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sdn_exact.model.activations import walls
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.trees import BRANCH, EXACT_WITNESS, REFUTED, SKIPPED
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Conflict, Farkas, Point, Refutation, Split
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.feasibility import Literal, code_of
from sdn_solvers.matrix import Matrix, Vector, null_vector


class Contact(NamedTuple):
    """A point of a common boundary, in cube coordinates, and the wall that it lies on."""

    wall: Literal
    point: Vector


def tree_of(answer: Point | Refutation) -> list[int]:
    """Write an answer as a leaf of a search tree."""
    if isinstance(answer, Point):
        point = Matrix.of(answer.coordinates)
        return [EXACT_WITNESS, point.denominator, *point.numerators]
    return [REFUTED, *_words(answer)]


def _words(refutation: Refutation) -> list[int]:
    if isinstance(refutation, Conflict):
        return [0]
    if isinstance(refutation, Split):
        return [-1 - code_of(refutation.literal), *_words(refutation.holds), *_words(refutation.fails)]
    terms = _terms(refutation)
    return [len(terms), *(word for term in terms for word in term)]


def _terms(farkas: Farkas) -> list[tuple[int, int]]:
    weights: Counter[int] = Counter()
    for row, weight in zip(farkas.rows, farkas.weights):
        weights[row.hyperplane] += row.sign * weight
    return [(hyperplane, weight) for hyperplane, weight in weights.items() if weight]


class Cancellations:
    """Exact multipliers for rows that the compiled search saw cancel. The same few rows recur across patterns."""

    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self._weights = lru_cache(1 << 16)(self._solve)

    def leaf(self, here: Key, there: Key, codes: list[int], plane: int | None) -> list[int] | None:
        """Return a refutation of the rows, numbered as in `Forms.across`, or None if they can all hold."""
        named = [*sorted(codes), *([] if plane is None else [2 * plane])]
        rows = []
        for code in named:
            side, hyperplane = divmod(code >> 1, self.forms.hyperplane_count)
            stage = self.forms.stage_of_hyperplane(hyperplane)
            rows.append(
                ((there if side else here)[: self.forms.network.first_units[stage]], hyperplane, 1 - 2 * (code & 1))
            )
        weights = self._weights(tuple(rows), plane is not None)
        return weights and [len(weights), *(word for row, weight in weights for word in (named[row] >> 1, weight))]

    def _solve(self, rows: tuple[tuple[Key, int, int], ...], on_plane: bool) -> Any:
        forms = Matrix.join(self.forms.hyperplane(prefix, hyperplane) for prefix, hyperplane, _ in rows).reduced()
        literals = [Literal(row, sign) for row, (_, _, sign) in enumerate(rows[: len(rows) - on_plane])]
        weights = null_vector(forms.numerators.T)
        for sign in (1, -1) if weights and literals else ():
            if min(sign * weights[row] * side for row, side, _ in literals) >= 0 and any(weights[: len(literals)]):
                return [(row, sign * weight) for row, weight in enumerate(weights) if weight]
        answer = ExactLP(forms, len(literals) if on_plane else None).point(literals)
        return _terms(answer) if isinstance(answer, Farkas) else None


def meet(
    forms: Forms, here: Key, there: Key, extra: tuple[Sequence[Literal], ...] = ((), ()), compiled: bool = False
) -> Contact | list[tuple[Literal, Refutation]]:
    """Return a point where two regions, or two cells given by `extra` rows, touch; or refute each possible wall."""
    # Two cells of one region were parted by the first row in which they differ.
    candidates = forms.walls(here, there) if here != there else [next(a for a, b in zip(*extra) if a != b)]
    refutations = []
    for wall in candidates:
        answer = ClauseSearch(forms.across(here, there, wall, extra), compiled=compiled).decide()
        if isinstance(answer, Point):
            return Contact(wall, answer.coordinates)
        refutations.append((wall, answer))
    return refutations


def beyond(
    forms: Forms, anchor: Key, unit: int, wall: Literal, is_sought: Callable[[Key], bool]
) -> tuple[dict[Key, Point], list[int]]:
    """Return the sought regions that first differ from the anchor in `unit` and touch it on `wall`, and the tree."""
    phases = forms.units[unit]
    found, tree = {}, []
    stack: list[Key | None] = [anchor[:unit]]
    while stack:
        prefix = stack.pop()
        if prefix is None:
            tree.append(SKIPPED)
            continue
        whole = len(prefix) == len(anchor)
        children = [] if whole else [(*prefix, phase) for phase in range(len(forms.units[len(prefix)]))]
        sought = [
            child
            if is_sought(child)
            and (len(prefix) > unit or wall[:2] in (one[:2] for one in walls(phases[anchor[unit]], phases[child[-1]])))
            else None
            for child in children
        ]
        # With one way onward, the same question is asked better there.
        if len(sought) - sought.count(None) != 1 or len(prefix) == unit:
            answer = ClauseSearch(forms.across(anchor, prefix, wall)).decide()
            if isinstance(answer, Point) and whole:
                found[prefix] = answer
            if whole or not isinstance(answer, Point):
                tree += tree_of(answer)
                continue
        tree.append(BRANCH)
        stack += reversed(sought)
    return found, tree
