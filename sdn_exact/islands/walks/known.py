"""The components that have been settled so far, and the paths that lead to them."""

from __future__ import annotations

from typing import NamedTuple

from sdn_exact.checker.paths import check_path, sides_at, spans_of
from sdn_exact.islands.walks.exact_walk import Member, Walked
from sdn_exact.islands.walks.island import Island
from sdn_exact.islands.walks.points import Path, Site
from sdn_exact.islands.walks.shells import OnlyClass, Shell
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.components import is_within
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.obligations.systems import PointName, coordinates
from sdn_solvers.literals import code_of


class Place(NamedTuple):
    """A narrow component, with one of its cells; or an island with a shell, which has no list of cells."""

    component: Island | Walked
    member: Member | None


class KnownComponents:
    """What is proved about one network and domain. It only grows, and each step leaves it true."""

    def __init__(self, forms: Forms, thresholds: Thresholds) -> None:
        self.systems, self.thresholds = PatternSystems(forms), thresholds
        self.scales, self.spans = thresholds.scales(forms.box), spans_of(forms, thresholds)
        self.islands: list[Island] = []
        self.bulky: list[Walked] = []  # narrower than 2R, but with a radius of R or more
        self.lone: Walked | OnlyClass | None = None  # the whole domain, if it has one class and is narrower than 2R
        self.paths: list[tuple[Path, bool]] = []  # each with whether it is wide
        self._places: dict[Key, list[Place]] = {}

    def add_path(self, path: Path, through: list[PointName], must_be_wide: bool = False) -> bool:
        """Keep a path, if exact arithmetic confirms it with these junctions."""
        try:
            junctions, is_wide = check_path(self.systems, self.spans, path.keys, [*map(list, path.points)])
        except Rejected:
            return False
        is_confirmed = set(through) <= set(junctions) and (is_wide or not must_be_wide)
        if is_confirmed:
            self.paths.append((path, is_wide))
        return is_confirmed

    def add_cells(self, component: Island | Walked, walked: Walked) -> None:
        for member in walked.members:
            self._places.setdefault(member.cell.key, []).append(Place(component, member))

    def place_of(self, site: Site) -> Place | None:
        """Return the listed component that holds a site; or else an island of its class whose shell is around it."""
        if site.key in self._places:
            sides = sides_at(self.systems.inside(site.key), site.point)
            for place in self._places[site.key]:
                if place.member and sides.isdisjoint(code_of(row) ^ 1 for row in place.member.cell.rows):
                    return place
        enclosed = (one for one in self.islands if isinstance(one.outline, Shell) and one.label == site.key[-1])
        return next((Place(one, None) for one in enclosed if is_within(coordinates(site.point), one.outline.box)), None)
