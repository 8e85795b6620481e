"""The exact counterparts of the compiled searches, which settle whatever floats leave inconclusive."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from sdn_exact.geometry.problems import contact_problem
from sdn_exact.model.activations import walls
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.obligations.trees import BRANCH, EXACT_WITNESS, REFUTED, SKIPPED
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.elimination import null_vector
from sdn_solvers.evidence import Conflict, Farkas, Point, Refutation, Split
from sdn_solvers.exact_lp import ExactLP
from sdn_solvers.literals import Literal, code_of, sign_of
from sdn_solvers.matrix import Matrix, Vector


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


class DeferredCertificates:
    """Exact multipliers for rows that the compiled search saw cancel. The same few rows recur under many keys."""

    def __init__(self, forms: Forms) -> None:
        self.forms = forms
        self._weights = lru_cache(1 << 16)(self._solve)

    def leaf(self, here: Key, there: Key, codes: list[int], plane: int | None) -> list[int] | None:
        """Return a refutation of the rows, numbered as in `contact_problem`, or None if they can all hold."""
        named = sorted(codes) if plane is None else [*sorted(codes), 2 * plane]
        rows = []
        for code in named:
            side, hyperplane = divmod(code >> 1, self.forms.hyperplane_count)
            stage = self.forms.stage_of_hyperplane(hyperplane)
            key = there if side else here
            rows.append((key[: self.forms.network.first_units[stage]], hyperplane, sign_of(code)))
        weights = self._weights(tuple(rows), plane is not None)
        if not weights:
            return None
        return [len(weights), *(word for row, weight in weights for word in (named[row] >> 1, weight))]

    def _solve(self, rows: tuple[tuple[Key, int, int], ...], on_plane: bool) -> list[tuple[int, int]] | None:
        """Return (row, weight) pairs that refute the rows, of which the last is an equation if `on_plane`."""
        forms = Matrix.join(self.forms.hyperplane(prefix, hyperplane) for prefix, hyperplane, _ in rows).reduced()
        literals = [Literal(row, sign) for row, (_, _, sign) in enumerate(rows[:-1] if on_plane else rows)]
        weights = null_vector(forms.numerators.T)
        if any(weights[: len(literals)]):
            for sign in (1, -1):
                if all(sign * weights[row] * side >= 0 for row, side, _ in literals):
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
        answer = ClauseSearch(contact_problem(forms, here, there, wall, extra), compiled=compiled).decide()
        if isinstance(answer, Point):
            return Contact(wall, answer.coordinates)
        refutations.append((wall, answer))
    return refutations


def regions_beyond(
    forms: Forms, source: Key, unit: int, wall: Literal, is_sought: Callable[[Key], bool]
) -> tuple[dict[Key, Point], list[int]]:
    """Return the sought regions that first differ from the source in `unit` and touch it on `wall`, and the tree."""
    phases = forms.units[unit]

    def is_across(prefix: Key) -> bool:
        return wall[:2] in (one[:2] for one in walls(phases[source[unit]], phases[prefix[unit]]))

    found, tree = {}, []
    stack: list[Key | None] = [source[:unit]]
    while stack:
        prefix = stack.pop()
        if prefix is None:
            tree.append(SKIPPED)
            continue
        whole = len(prefix) == len(source)
        children = [] if whole else [(*prefix, phase) for phase in range(len(forms.units[len(prefix)]))]
        sought = [
            child if is_sought(child) and (len(prefix) > unit or is_across(child)) else None for child in children
        ]
        # With one way onward, the same problem is better decided there.
        if len(sought) - sought.count(None) != 1 or len(prefix) == unit:
            answer = ClauseSearch(contact_problem(forms, source, prefix, wall)).decide()
            if isinstance(answer, Point) and whole:
                found[prefix] = answer
            if whole or not isinstance(answer, Point):
                tree += tree_of(answer)
                continue
        tree.append(BRANCH)
        stack += reversed(sought)
    return found, tree
