"""Claims about one region, or two."""

from __future__ import annotations

from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.wording import point_text
from sdn_exact.obligations.grammar import ProofRecord, literal_of, rationals, sign_of
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Argument, Conclusion, HasPoint, Hint
from sdn_exact.obligations.regions import AboutRegions
from sdn_exact.obligations.rejection import need
from sdn_solvers.matrix import Matrix, Vector


class CommonWall(Hint):
    """On which wall do the two regions meet? Its code."""

    record = "wall"


@AboutRegions
def emptiness(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    key, is_empty = _region(systems, claim["region"]), claim["kind"] == "empty"
    has_point = yield HasPoint(systems.inside(key))
    need(has_point != is_empty, "the evidence shows the opposite")
    return _conclusion(f"{_name(systems, key)} is {'empty' if is_empty else 'not empty'}", claim)


@AboutRegions
def adjacency(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    key, other = _region(systems, claim["region"]), _region(systems, claim["other"])
    need(len(key) == len(other) and key != other, "the two regions are the same, or of different kinds")
    walls, names = systems.forms.walls(key, other), f"{_name(systems, key)} and {_name(systems, other)}"
    if claim["kind"] == "adjacent":
        wall = literal_of((yield CommonWall()))
        need(wall[:2] in [one[:2] for one in walls], "the wall is not one between these regions")
        need((yield HasPoint(systems.across(key, other, wall))), "the evidence shows the opposite")
        return _conclusion(f"{names} share a boundary", claim, "other")
    for wall in walls:
        need(not (yield HasPoint(systems.across(key, other, wall))), "the regions touch")
    return _conclusion(f"{names} have no common boundary", claim, "other")


@AboutRegions
def bounding_box(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    key, box = _region(systems, claim["region"]), systems.forms.box
    lower, upper = _cube_point(box, claim["lower"]), _cube_point(box, claim["upper"])
    bounds = [bound for low, high in zip(lower, upper) for bound in (high, -low)]
    need(not (yield HasPoint(systems.outside(systems.inside(key), bounds))), "the region leaves the box")
    corners = f"{point_text(box.from_cube(lower))} and {point_text(box.from_cube(upper))}"
    return _conclusion(f"{_name(systems, key)} lies between {corners}", claim, "lower", "upper")


@AboutRegions
def inner_ball(systems: PatternSystems, claim: ProofRecord) -> Argument[Conclusion]:
    yield from ()  # The claim is its own evidence, so it raises no question.
    key, box = _region(systems, claim["region"]), systems.forms.box
    center, [radius] = _cube_point(box, claim["center"]), rationals(claim["radius"], 1)
    region, reach = systems.inside(key), [radius / half_width for half_width in box.half_widths]
    need(radius > 0 and all(abs(u) + r <= 1 for u, r in zip(center, reach)), "the ball leaves the domain")

    def holds_throughout(code: int) -> bool:
        form = region.forms[code >> 1][0]
        return sign_of(code) * Matrix.of([form]).at(center)[0] >= sum(abs(a) * r for a, r in zip(form, reach))

    need(all(map(holds_throughout, region.rows)), "the ball breaks an explicit rule")
    need(all(any(map(holds_throughout, clause)) for clause in region.clauses), "the ball breaks a clause")
    ball = f"the open ball of radius {exact_text(radius)} about {point_text(box.from_cube(center))}"
    if len(box.free) < len(box):
        ball += ", in the inputs that are not fixed"
    return _conclusion(f"{_name(systems, key)} holds {ball}", claim, "center", "radius")


def _conclusion(text: str, claim: ProofRecord, *also_checked: str) -> Conclusion:
    return Conclusion(text, {name: claim[name] for name in ("kind", "region", *also_checked)})


def _cube_point(box: Domain, words: list[int | str]) -> Vector:
    point = tuple(rationals(words, len(box)))
    need(box.from_cube(box.to_cube(point)) == point, "a point differs from the domain in a fixed input")
    return box.to_cube(point)


def _region(systems: PatternSystems, entries: list[int]) -> Key:
    need(type(entries) is list and len(entries) in systems.forms.network.first_units[-2:], "a pattern is malformed")
    return systems.key(entries)


def _name(systems: PatternSystems, key: Key) -> str:
    network = systems.forms.network
    pattern = network.key_text(key[: network.first_units[-2]])
    label = f"class {network.class_text(key[-1])}" if len(key) == network.first_units[-1] else ""
    return f"the region {', '.join(filter(None, [pattern, label]))}"
