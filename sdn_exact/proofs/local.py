"""Proofs about one region, or two, with explanations for a person.

For emptiness and adjacency the search decides what the claim is, and so has the answers before the questions.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from sdn_exact.errors import OptionError
from sdn_exact.geometry.lp.exact_search import Contact, meet, tree_of
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_sets import exact_box
from sdn_exact.geometry.witnesses import inner_ball
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import counted, short_text
from sdn_exact.obligations import local
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import HasPoint, Question
from sdn_exact.proofs.answers import Answering, answer_all, gathered, has_point
from sdn_exact.proofs.proof import Proof
from sdn_exact.proofs.records import rational_words, words
from sdn_exact.rules.text import on_inputs, origin_text, row_text
from sdn_exact.runtime.display import Drawable
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Farkas, Point, Refutation, Split
from sdn_solvers.literals import Literal, code_of
from sdn_solvers.matrix import Vector

_SHOWN_RULES = 8


@dataclass(frozen=True, repr=False, eq=False)
class Emptiness(Proof):
    """A proof that a region is empty, or that it is not. It is true iff the region is empty.

    Attributes
    ----------
    point : tuple of Fraction, or None
        An input inside the region, if there is one.
    """

    point: Vector | None

    @property
    def empty(self) -> bool:
        """Whether the region has no interior."""
        return self.point is None

    def __bool__(self) -> bool:
        return self.empty


@dataclass(frozen=True, repr=False, eq=False)
class Adjacency(Proof, Drawable):
    """A proof that two regions are adjacent, or that they are not. It is true iff they are.

    Attributes
    ----------
    point : tuple of Fraction, or None
        An input on the common boundary, if there is one.
    hyperplane : tuple of Fraction, or None
        A coefficient for each input, and a constant. That form is zero on the boundary, and positive on the first
        region's side.
    """

    point: Vector | None
    hyperplane: Vector | None

    @property
    def adjacent(self) -> bool:
        """Whether the regions have a common boundary."""
        return self.point is not None

    def __bool__(self) -> bool:
        return self.adjacent


def emptiness_proof(forms: Forms, key: Key) -> Emptiness:
    answer, name = ClauseSearch(region_problem(forms, key)).decide(), f"The region {forms.network.key_text(key)}"
    point = forms.box.from_cube(answer.coordinates) if isinstance(answer, Point) else None
    if isinstance(answer, Point):
        text = f"{name} is not empty: an input near {short_text(point or ())} meets all its rules strictly."
    else:
        text = "\n".join([f"{name} is empty.", *_Reasons(forms, key, key).refuted(answer)])
    claim = {"kind": "nonempty" if point else "empty", "region": list(key)}
    records = [{"answer": words(tree_of(answer))}]
    return Emptiness(forms.network, forms.box, claim, records.copy, text, point)


def adjacency_proof(forms: Forms, here: Key, there: Key) -> Adjacency:
    outcome, reasons = meet(forms, here, there), _Reasons(forms, here, there)
    names = f"{forms.network.key_text(here)} and {forms.network.key_text(there)}"
    claim: ProofRecord = {
        "kind": "adjacent" if isinstance(outcome, Contact) else "not_adjacent",
        "region": list(here),
        "other": list(there),
    }
    records: list[ProofRecord]
    if isinstance(outcome, Contact):
        point, plane = forms.box.from_cube(outcome.point), reasons.form(outcome.wall)
        records = [{"wall": code_of(outcome.wall)}, {"answer": words(tree_of(Point(outcome.point)))}]
        text = f"Adjacent: {names}.\n  They meet on {reasons.plane(outcome.wall)}\n"
        text += f"  near {short_text(point)}, where all their other rules hold strictly."
        return Adjacency(forms.network, forms.box, claim, records.copy, text, point, plane)
    lines = [f"Not adjacent: {names}. They could meet on {counted(len(outcome), 'hyperplane')}."]
    for wall, refutation in outcome:
        lines += [f"Not on {reasons.plane(wall)}.", *reasons.refuted(refutation, wall.hyperplane)]
    records = [{"answer": words(tree_of(refutation))} for _, refutation in outcome]
    return Adjacency(forms.network, forms.box, claim, records.copy, "\n".join(lines), None, None)


def region_proof(forms: Forms, key: Key, of: str) -> Proof:
    claim: ProofRecord
    if of == "interior":
        return emptiness_proof(forms, key)
    if of == "bounding_box":
        box = exact_box(forms, key)
        argue = local.bounding_box.argue
        claim = {"kind": of, "lower": rational_words(box.lower), "upper": rational_words(box.upper)}
    elif of == "chebyshev_ball":
        ball = inner_ball(region_problem(forms, key), forms.box, forms.box.half_widths, largest=True)
        argue = local.inner_ball.argue
        claim = {"kind": "inner_ball", "center": rational_words(ball.center), "radius": rational_words([ball.radius])}
    else:
        raise OptionError(f"A region has no proof of {of!r}. Choose interior, bounding_box or chebyshev_ball.")
    claim["region"] = list(key)
    records, (text, _) = gathered(answer_all(argue(PatternSystems(forms), claim), _answer))
    return Proof(forms.network, forms.box, claim, records.copy, f"{text[0].upper()}{text[1:]}.")


def _answer(question: Question) -> Answering[bool]:
    if not isinstance(question, HasPoint):
        raise NotImplementedError(type(question).__name__)
    return has_point(question.system)


@dataclass(frozen=True)
class _Reasons:
    """Puts rules, numbered as in `contact_problem`, into words."""

    forms: Forms
    here: Key
    there: Key

    def form(self, literal: Literal) -> Vector:
        side, hyperplane = divmod(literal.hyperplane, self.forms.hyperplane_count)
        return on_inputs(
            self.forms.hyperplane(self.there if side else self.here, hyperplane) * literal.sign, self.forms.box
        )[0]

    def plane(self, wall: Literal) -> str:
        return f"{row_text(self.form(wall), self.forms.box, '=')} ({origin_text(self.forms, wall.hyperplane)})"

    def refuted(self, refutation: Refutation, plane: int | None = None) -> list[str]:
        leaves = list(_leaves(refutation))
        sums = [leaf for leaf in leaves if isinstance(leaf, Farkas)]
        rows = [row for row in dict.fromkeys(row for leaf in sums for row in leaf.rows) if row.hyperplane != plane]
        if not rows:
            return ["  It misses the inside of the domain." if sums else "  The rules ask for both signs of one value."]
        cases = f" in any of the {len(leaves)} cases of the implicit rules" if len(leaves) > 1 else ""
        lines = [f"  No input in the domain meets these rules together{cases}:"]
        for row in rows[:_SHOWN_RULES]:
            side, hyperplane = divmod(row.hyperplane, self.forms.hyperplane_count)
            origin = origin_text(self.forms, hyperplane) + (", second region" if side else "")
            lines.append(f"    {row_text(self.form(row), self.forms.box, '>')} ({origin})")
        if len(rows) > _SHOWN_RULES:
            lines.append(f"    … and {len(rows) - _SHOWN_RULES} more")
        return lines


def _leaves(refutation: Refutation) -> Iterator[Refutation]:
    if isinstance(refutation, Split):
        yield from _leaves(refutation.holds)
        yield from _leaves(refutation.fails)
    else:
        yield refutation
