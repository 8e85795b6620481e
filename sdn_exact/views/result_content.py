"""What the map of each kind of result shows."""

from __future__ import annotations

from functools import singledispatch
from typing import Any

from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.region import Region
from sdn_exact.encoding.comparisons import Comparison
from sdn_exact.errors import OptionError
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.proofs.local import Adjacency, emptiness_proof
from sdn_exact.specs.verdicts import Violated
from sdn_exact.training.results import Training
from sdn_exact.views.content import MapContent, report_content
from sdn_exact.views.marks import Mark, component_mark, region_mark
from sdn_exact.views.wording import headline


@singledispatch
def content_of(result: Any) -> MapContent:
    raise OptionError(f"A {type(result).__name__} has no map. Draw a network, an atlas, a region or a report.")


content_of.register(report_content)


@content_of.register
def _network(network: Network) -> MapContent:
    return MapContent(network, network.domain, network.name)


@content_of.register
def _atlas(atlas: Atlas) -> MapContent:
    return MapContent(atlas.network, atlas.domain, f"{atlas.network.name}: {headline(atlas)}", atlas=atlas)


@content_of.register
def _region(region: Region) -> MapContent:
    mark, atlas = region_mark(region), Atlas(region.region_complex) if region.region_complex else None
    return MapContent(region.network, region.domain, _title(mark), region.network.name, [mark], atlas)


@content_of.register
def _component(component: Component) -> MapContent:
    mark, atlas = component_mark(component), Atlas(component.region_set.region_complex)
    note = f"{atlas.network.name}, at {component.thresholds}" if isinstance(component, Finding) else atlas.network.name
    return MapContent(atlas.network, atlas.domain, _title(mark), note, [mark], atlas)


@content_of.register
def _adjacency(proof: Adjacency) -> MapContent:
    forms = Forms(proof.network, proof.box)
    keys = {"A": tuple(proof.claim["region"]), "B": tuple(proof.claim["other"])}
    marks = [region_mark(Region(forms, key), badge) for badge, key in keys.items() if not emptiness_proof(forms, key)]
    if proof.point is None:
        return MapContent(proof.network, proof.box, "A and B are not adjacent", proof.network.name, marks)
    contact = Mark("", "input", "a point of the common boundary", proof.point)
    note = f"{proof.network.name}. The black dot is {contact.caption}."
    return MapContent(proof.network, proof.box, "A and B are adjacent", note, [contact, *marks])


@content_of.register
def _violated(verdict: Violated) -> MapContent:
    """Where the runs differ in one input or two, those are the axes, so that the map holds every run."""
    runs, box = verdict.counterexample, verdict.claim.box
    marks = [Mark(str(number), "input", f"run {number}", point) for number, point in enumerate(runs, 1)]
    differing = tuple(i for i in box.free if len({point[i] for point in runs}) > 1)
    inputs = differing if 1 <= len(differing) <= 2 < len(box.free) else None
    note = f"{verdict.claim.network.name}. The numbered dots are the counterexample's runs."
    if isinstance(verdict.claim, Comparison):
        note = f"The classes of the first network, {verdict.claim.network.name}. The dot is the counterexample."
    return MapContent(verdict.claim.network, box, headline(verdict), note, marks, inputs=inputs)


@content_of.register
def _training(training: Training) -> MapContent:
    network = training.network
    title = f"{network.name}: accuracy {training.accuracy:.1%}"
    return MapContent(network, network.domain, title, data=training.data)


def _title(mark: Mark) -> str:
    return mark.caption[0].upper() + mark.caption[1:].replace("\n", ": ")
