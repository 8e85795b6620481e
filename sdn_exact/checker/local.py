"""Claims about one region, or two."""

from __future__ import annotations

from sdn_exact.checker.cases import Cases, literal
from sdn_exact.checker.kernel import need
from sdn_exact.checker.stream import Evidence, Record, rationals
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.wording import point_text
from sdn_solvers.matrix import Matrix, Vector

LOCAL_KEYS = {
    "empty": (),
    "nonempty": (),
    "adjacent": ("other",),
    "not_adjacent": ("other",),
    "bounding_box": ("lower", "upper"),
    "inner_ball": ("center", "radius"),
}
"""For each kind of claim, the keys that are checked beside `kind` and `region`."""


def check_local(cases: Cases, claim: Record, evidence: Evidence) -> str:
    kind, key, box = claim["kind"], _region(cases, claim["region"]), cases.forms.box
    name = _name(cases, key)
    if kind in ("empty", "nonempty"):
        need((evidence.decide(cases.inside(key)) is None) == (kind == "empty"), "the evidence shows the opposite")
        return f"{name} is {'empty' if kind == 'empty' else 'not empty'}"
    if kind == "bounding_box":
        lower, upper = _cube_point(box, claim["lower"]), _cube_point(box, claim["upper"])
        bounds = [bound for low, high in zip(lower, upper) for bound in (high, -low)]
        need(evidence.decide(cases.outside(cases.inside(key), bounds)) is None, "the region leaves the box")
        return f"{name} lies between {point_text(box.from_cube(lower))} and {point_text(box.from_cube(upper))}"
    if kind == "inner_ball":
        return f"{name} holds {_check_ball(cases, key, claim)}"
    other = _region(cases, claim["other"])
    need(len(key) == len(other) and key != other, "the two regions are the same, or of different kinds")
    walls = cases.forms.walls(key, other)
    if kind == "adjacent":
        wall = literal(evidence.take("wall"))
        need(wall[:2] in [one[:2] for one in walls], "the wall is not one between these regions")
        need(evidence.decide(cases.across(key, other, wall)), "the evidence shows the opposite")
    else:
        need(all(evidence.decide(cases.across(key, other, wall)) is None for wall in walls), "the regions touch")
    return f"{name} and {_name(cases, other)} {'share a' if kind == 'adjacent' else 'have no common'} boundary"


def _check_ball(cases: Cases, key: Key, claim: Record) -> str:
    box, case = cases.forms.box, cases.inside(key)
    center, [radius] = _cube_point(box, claim["center"]), rationals(claim["radius"], 1)
    reach = [radius / half_width for half_width in box.half_widths]
    need(radius > 0 and all(abs(u) + r <= 1 for u, r in zip(center, reach)), "the ball leaves the domain")

    def holds_throughout(code: int) -> bool:
        form = case.forms[code >> 1][0]
        return literal(code).sign * Matrix.of([form]).at(center)[0] >= sum(abs(a) * r for a, r in zip(form, reach))

    need(all(map(holds_throughout, case.rows)), "the ball breaks an explicit rule")
    need(all(any(map(holds_throughout, clause)) for clause in case.clauses), "the ball breaks a clause")
    inputs = "" if len(box.free) == len(box) else ", in the inputs that are not fixed"
    return f"the open ball of radius {exact_text(radius)} about {point_text(box.from_cube(center))}{inputs}"


def _cube_point(box: Domain, words: list[int | str]) -> Vector:
    point = tuple(rationals(words, len(box)))
    need(box.from_cube(box.to_cube(point)) == point, "a point differs from the domain in a fixed input")
    return box.to_cube(point)


def _region(cases: Cases, entries: list[int]) -> Key:
    need(type(entries) is list and len(entries) in cases.forms.network.first_units[-2:], "a pattern is malformed")
    return cases.key(entries)


def _name(cases: Cases, key: Key) -> str:
    network = cases.forms.network
    pattern = network.key_text(key[: network.first_units[-2]])
    label = f"class {network.class_text(key[-1])}" if len(key) == network.first_units[-1] else ""
    return f"the region {', '.join(filter(None, [pattern, label]))}"
