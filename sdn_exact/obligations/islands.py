"""Islands with any number of inputs, by bounds on their radii."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import cube_point, literal_of, rationals
from sdn_exact.obligations.partition import groups
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.pieces import Subregion
from sdn_exact.obligations.questions import Argument, HasPoint, Hint, Satisfies, StatedFinding
from sdn_exact.obligations.rejection import need
from sdn_exact.obligations.systems import ClauseSystem, FormTable, dot, scaled
from sdn_solvers.matrix import Vector


@dataclass
class NarrowBox(Hint):
    """Which box holds these, and shows that their radius is below R? Its bounds, as in `PatternSystems.outside`."""

    record = "box"
    members: Sequence[Subregion]
    thresholds: Thresholds


@dataclass
class DistantPoints(Hint):
    """Which two points of their closures are at least 2R apart? Each is a member's index and cube coordinates."""

    record = "span"
    members: Sequence[Subregion]
    thresholds: Thresholds


def islands(
    systems: PatternSystems,
    subregions: Sequence[Subregion],
    labels: Sequence[int],
    thresholds: Thresholds,
    findings: list[StatedFinding],
    complete: bool,
) -> Argument[None]:
    """Each finding must lie in a narrow set of its own; and if they are `complete`, every other set must be wide.

    The subregions with one label make a set. It is a union of components, and if `complete` it is one component.
    """
    others = {labels[group[0]]: [subregions[n] for n in group] for group in groups(labels)}
    # A lone class is one component, which fills the domain and so is no island.
    has_boundaries = len({one.key[-1] for one in subregions}) > 1
    for kind, witness in findings:
        need(kind == "island" and has_boundaries, f"this evidence cannot show that {kind}")
        label = labels[(yield from _holding(systems, subregions, witness))]
        need(label in others, "two findings are the same")
        radius = yield from _radius_at_most(systems, others.pop(label), thresholds)
        need(radius < thresholds.radius, "a finding's box is too wide for an island")
    if complete and has_boundaries:
        for members in others.values():
            radius = yield from _radius_at_least(systems, members, thresholds)
            need(radius >= thresholds.radius, "a component may be an island")


def _holding(systems: PatternSystems, subregions: Sequence[Subregion], witness: Vector) -> Argument[int]:
    """Return the first subregion whose closure holds an input."""
    forms = systems.forms
    key, point = forms.network.key_exact(witness), forms.box.to_cube(witness)
    # A key can also be met on a set without interior, far from its region. Nothing is proved about such a set.
    yield Satisfies(systems.inside(key), scaled(point))
    values = forms.hyperplanes(key).at(point)
    holding = [
        n
        for n, one in enumerate(subregions)
        if one.key == key and all(row.sign * values[row.hyperplane] >= 0 for row in one.rows)
    ]
    need(holding, "a finding's witness lies in no region")
    return holding[0]


def _radius_at_most(systems: PatternSystems, members: list[Subregion], thresholds: Thresholds) -> Argument[Fraction]:
    """Bound the radius of the members' union from above, and that of any component within it."""
    scales = thresholds.scales(systems.forms.box)
    bounds = rationals((yield NarrowBox(members, thresholds)), 2 * len(scales))
    for member in members:
        need(not (yield HasPoint(systems.outside(member.system(systems), bounds))), "an island leaves its box")
    width = max((a + b) * scale for a, b, scale in zip(bounds[::2], bounds[1::2], scales))
    is_convex = len(members) == 1 and systems.forms.network.continuous
    return width * len(scales) / (len(scales) + 1) if is_convex else width


def _radius_at_least(systems: PatternSystems, members: list[Subregion], thresholds: Thresholds) -> Argument[Fraction]:
    """Bound the radius of the members' union from below, by two points of its closure."""
    scales, ends = thresholds.scales(systems.forms.box), []
    for index, coordinates in (yield DistantPoints(members, thresholds)):
        system, point = members[index].system(systems), cube_point(coordinates, len(scales))
        # A point is in the closure if some literal of each rule is >= 0 there, and they can all hold at once.
        kept = [
            [one for one in map(literal_of, rule) if one.sign * dot(system.forms[one.hyperplane][0], point) >= 0]
            for rule in (*zip(system.rows), *system.clauses)
        ]
        nearby = ClauseSystem(system.dimension).with_hyperplanes(FormTable.of(system.forms)).with_clauses(kept)
        need((yield HasPoint(nearby)), "a point is not in its component")
        ends.append(rationals(point, len(scales)))
    return max(abs(a - b) * scale for a, b, scale in zip(ends[0], ends[1], scales)) / 2
