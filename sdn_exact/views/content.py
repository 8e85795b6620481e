"""What there is to show of a result, and the map that shows it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sdn_exact.analysis.findings import Component
from sdn_exact.analysis.report import Report
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.building import forms_on
from sdn_exact.atlas.region import Region
from sdn_exact.errors import DomainError
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, short_text, to_float
from sdn_exact.views.marks import Mark, component_mark, finding_marks, region_mark
from sdn_exact.views.scene import MAP_SECONDS, Scene, chosen_inputs, scene_of
from sdn_exact.views.wording import headline, stage_counts

MOST_MARKS = 200
_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class MapContent:
    """A slice passes through the first of the `marks`. `inputs` and `data` are drawn unless the user gives others.

    With `choices`, one-hot inputs are no axes: each map keeps to one choice of categories.
    """

    network: Network
    domain: Domain | None
    title: str
    note: str = ""
    marks: Sequence[Mark] = ()
    atlas: Atlas | None = None
    inputs: tuple[int, ...] | None = None
    data: Any = None
    choices: Choices | None = None

    def scene(self, domain: Domain, through: Mark | None, inputs: Any = None, seconds: float | None = None) -> Scene:
        """Map a domain; or, if that has more free inputs than are drawn, its slice through a mark or its centre."""
        domain = forms_on(self.network, self.slice_of(domain, through)).box
        point = through.point if through else domain.center
        axes = chosen_inputs(self.network, domain, point, self.inputs if inputs is None else inputs)
        window = domain.relaxed().through(point, axes)  # A witness or a close-up may lie between two integers.
        if seconds is None:  # A search that was cut short is not worth a long second try.
            gave_up = self.atlas is not None and not self.atlas.complete and self.atlas.domain.relaxed() == window
            seconds = _RETRY_SECONDS if gave_up else MAP_SECONDS
        return scene_of(self.network, window, axes, seconds, self.atlas)

    def slice_of(self, domain: Domain, through: Mark | None) -> Domain:
        """Return the domain with the categories of a mark, or else with the first that it allows."""
        if self.choices is None:
            return domain
        choices = Choices(domain.with_marks(domain.integer, self.choices.domain.one_hot))
        return choices.slice(choices.of_record(through.point) if through else next(iter(choices)))

    def caption(self, scene: Scene, domain: Domain, through: Mark | None) -> str:
        """Say what a map of a domain is: its categories, and where it cuts the other inputs."""
        text = scene.caption(self.slice_of(domain, through), mark_name(through), self.choices)
        if self.choices is None:
            return text
        return f"Categories: {self.choices.text(self.choices.nearest(scene.window.lower))}. {text}".rstrip()

    def box(self, domain: Domain | None) -> Domain:
        """Return the domain to draw. What is marked means nothing beyond the domain that it was found in."""
        box, own = self.network.box(self.domain if domain is None else domain), self.domain
        if box.constraints or (self.marks and own and own.constraints):
            raise DomainError(
                "A map shows a box, and this domain has linear constraints. "
                "Draw the network on a box instead, as in network.plot(domain=Box(0, 1))."
            )
        if self.marks and own and not (own.contains(box.lower) and own.contains(box.upper)):
            raise DomainError(
                f"{box} reaches outside this result's domain, {own}. Give a part of it, or draw the network."
            )
        return box

    def focused(self, box: Domain, through: Any) -> tuple[Mark | None, list[Mark]]:
        """Return the mark that a slice passes through, and all the marks, with that one first."""
        if through is None:
            return next((mark for mark in self.marks if box.contains(mark.point)), None), [*self.marks]
        focus = self._mark_for(through, box)
        if not box.contains(focus.point):
            raise DomainError(f"{short_text(focus.point)} is outside the domain {box}. Give an input inside it.")
        return focus, [focus, *(mark for mark in self.marks if mark is not focus)]

    def _mark_for(self, through: Any, box: Domain) -> Mark:
        if isinstance(through, Component):
            return next((mark for mark in self.marks if mark.marked is through.region_set), None) or component_mark(
                through
            )
        if isinstance(through, Region):
            return region_mark(through)
        if hasattr(through, "items"):
            values, names = {folded(str(name)): x for name, x in through.items()}, [*map(folded, box.input_names)]
            through = [*map(values.get, names)] if set(names) <= set(values) else [*values.values()]
        # The float 0.1 is not the decimal 0.1, but where that is a bound, it is what the user means.
        point = tuple(
            next((end for end in ends if not ends[0] <= x <= ends[1] and to_float(end) == x), x)
            for x, *ends in zip(self.network.point(through), box.lower, box.upper)
        )
        return Mark("", "input", f"the input {short_text(point)} (black dot)", point)


def mark_name(mark: Mark | None) -> str:
    """Say what a slice passes through."""
    if mark is None:
        return "the domain's centre"
    if mark.marked is None:
        return mark.caption
    return f"the witness of finding {mark.badge}" if mark.badge.isdigit() else f"the {mark.kind}'s witness"


def report_content(report: Report) -> MapContent:
    atlas, known = report.atlas, [counted(count, noun[:-1]) for noun, count in stage_counts(report)]
    unlisted = "the regions were not counted" if report.method == "islands" else "the search for regions did not finish"
    note = f"{atlas.network.name}: {', '.join(known) or unlisted}."
    if len(report.findings) > MOST_MARKS:
        note += f" The first {MOST_MARKS} findings are marked."
    marks = finding_marks(report.findings[:MOST_MARKS])
    # Where every slice is one point, only the space between them can be drawn.
    choices = report.choices if report.choices and report.choices.free else None
    return MapContent(atlas.network, report.domain, headline(report), note, marks, atlas, choices=choices)
