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
from sdn_exact.model.box import Box
from sdn_exact.model.names import folded
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, short_text
from sdn_exact.views.marks import Mark, component_mark, finding_marks, region_mark
from sdn_exact.views.scene import MAP_SECONDS, Scene, chosen_inputs, scene_of
from sdn_exact.views.wording import headline, stage_counts

MOST_MARKS = 200
_RETRY_SECONDS = 2.0


@dataclass(frozen=True)
class Subject:
    """A slice passes through the first of the `marks`. `inputs` and `data` are drawn unless the user gives others."""

    network: Network
    domain: Box | None
    title: str
    note: str = ""
    marks: Sequence[Mark] = ()
    atlas: Atlas | None = None
    inputs: tuple[int, ...] | None = None
    data: Any = None

    def scene(self, domain: Box, through: Mark | None, inputs: Any = None, seconds: float | None = None) -> Scene:
        """Map a domain; or, if that has more free inputs than are drawn, its slice through a mark or its centre."""
        forms_on(self.network, domain)
        point = through.point if through else domain.center
        axes = chosen_inputs(self.network, domain, point, self.inputs if inputs is None else inputs)
        window = domain if len(axes) == len(domain.free) else domain.through(point, axes)
        if seconds is None:  # A search that was cut short is not worth a long second try.
            gave_up = self.atlas is not None and not self.atlas.complete and self.atlas.domain == window
            seconds = _RETRY_SECONDS if gave_up else MAP_SECONDS
        return scene_of(self.network, window, axes, seconds, self.atlas)

    def mark_for(self, through: Any) -> Mark:
        """Return the mark of a finding, a component, a region or an input, with its badge if it has one here."""
        if isinstance(through, Component):
            return next((mark for mark in self.marks if mark.subject is through.part), None) or component_mark(through)
        if isinstance(through, Region):
            return region_mark(through)
        if hasattr(through, "keys"):
            values = {folded(str(name)): through[name] for name in through.keys()}  # noqa: SIM118
            names = [*map(folded, self.network.box(self.domain or Box(0, 1)).input_names)]
            through = [*map(values.get, names)] if set(names) <= set(values) else [*values.values()]
        point = self.network.point(through)
        return Mark("", "input", f"the input {short_text(point)}", point)


def mark_name(mark: Mark | None) -> str:
    """Say what a slice passes through."""
    if mark is None:
        return "the domain's centre"
    if mark.subject is None:
        return mark.caption
    return f"the witness of finding {mark.badge}" if mark.badge.isdigit() else f"the {mark.kind}'s witness"


def report_subject(report: Report) -> Subject:
    atlas, known = report.atlas, [counted(count, noun[:-1]) for noun, count in stage_counts(report)]
    note = f"{atlas.network.name}: {', '.join(known) or 'the search for regions did not finish'}."
    note += f" The first {MOST_MARKS} findings are marked." * (len(report.findings) > MOST_MARKS)
    marks = finding_marks(report.findings[:MOST_MARKS])
    return Subject(atlas.network, atlas.domain, headline(report), note, marks, atlas)
