"""How each kind of result shows itself in a notebook: a heading, short tables and, where it helps, a picture."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from sdn_exact.analysis.description import Description
from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.analysis.places import point_in_words
from sdn_exact.analysis.report import Report
from sdn_exact.assessment.result import Assessment
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.atlas.region import Region
from sdn_exact.crosscheck.comparison import CrossCheck
from sdn_exact.errors import DomainError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted, short_text, to_float
from sdn_exact.model.provenance import footer
from sdn_exact.proofs.local import Adjacency
from sdn_exact.shares.result import Share
from sdn_exact.specs.constant_bounds import Constant, outward_text
from sdn_exact.specs.difference import Difference
from sdn_exact.specs.nearest.results import Distances
from sdn_exact.specs.output_ranges import Ranges
from sdn_exact.specs.rows.result import RowVerdicts
from sdn_exact.specs.runs import Runs
from sdn_exact.specs.verdicts import Verdict, Violated
from sdn_exact.training.results import Training, summary_lines
from sdn_exact.views import frames, wording
from sdn_exact.views.markup import MOST_ROWS, block, card, heading, image, paragraph, table
from sdn_exact.views.plots import plot

_PICTURE_SECONDS = 2.0
_MOST_RUN_ROWS = 30
_MOST_SHOWN_INPUTS = 64


def bundle(result: Any) -> dict[str, Any]:
    return {"text/plain": repr(result), "text/html": card(_pieces(result))}


def evidence(result: Any) -> str:
    """Return the HTML of a result's display, less its heading."""
    return "".join([*_pieces(result)][1:])


@singledispatch
def _pieces(result: Any) -> Iterator[str]:
    first, _, rest = repr(result).partition("\n")
    yield heading(first)
    yield block(rest)


@_pieces.register
def _network(network: Network) -> Iterator[str]:
    box = network.domain
    names = network.input_names or (box.names if box else None)
    rows = [("inputs", network.inputs, _listed(names))]
    rows += [(f"layer {n}", layer.affine.width, str(layer.activation)) for n, layer in enumerate(network.layers)]
    yield heading(f"Network {network.name} ({network.dtype})")
    yield table(("", "width", ""), [*rows, ("outputs", network.outputs, _listed(network.class_names, "classes "))])
    if box is None:
        yield paragraph(["No stored domain.", f"Decision rule: {network.decision_rule}.", *network.caveats], faint=True)
        return
    if 1 <= len(box.free) <= 2:
        yield _map(network)
    yield paragraph(footer(network, box), faint=True)


@_pieces.register
def _description(description: Description) -> Iterator[str]:
    yield table((), description.rows)


@_pieces.register
def _atlas(atlas: Atlas) -> Iterator[str]:
    yield heading(wording.headline(atlas))
    if atlas.region_complex.has_classes:
        labels, counts = (column.tolist() for column in np.unique(atlas.keys[:, -1], return_counts=True))
        rows = [*zip(map(atlas.network.class_name, labels), counts)]
        yield table(("class", "regions"), rows[: 2 * MOST_ROWS], len(rows))
    yield paragraph(atlas.notes)
    yield _map(atlas)
    yield paragraph(atlas.footer, faint=True)


@_pieces.register
def _region(region: Region) -> Iterator[str]:
    yield heading(repr(region)[1:-1])
    index = [] if region.index is None else [("index", str(region.index))]
    yield table((), [*index, ("witness", short_text(region.witness))])
    yield block(repr(region.rules()), 16) if len(region.domain.free) <= _MOST_SHOWN_INPUTS else ""
    yield _map(region)
    yield _regions_footer(region.network, region.domain)


@_pieces.register
def _component(component: Component) -> Iterator[str]:
    yield heading(f"Component of class {component.network.class_name(component.label)}")
    yield table((), _ball_rows(component))
    yield _map(component)
    yield _regions_footer(component.network, component.region_set.region_complex.forms.box)


@_pieces.register
def _finding(finding: Finding) -> Iterator[str]:
    pair, title = finding.pair, wording.finding_title(finding)
    points = (
        f"{short_text(x)} is {finding.network.class_name(c)}" for x, c in zip((pair.inside, pair.outside), pair.labels)
    )
    rows = [
        ("witness", point_in_words(finding.domain, finding.witness)),
        ("pair", f"{', '.join(points)}: {to_float(pair.distance):.2g} apart"),
    ]
    yield heading(f"{title[0].upper()}{title[1:]}: {wording.finding_summary(finding)}")
    yield table((), [*rows, *_ball_rows(finding)])
    yield _map(finding)
    yield _regions_footer(finding.network, finding.region_set.region_complex.forms.box)


@_pieces.register
def _report(report: Report) -> Iterator[str]:
    most = _MOST_RUN_ROWS if report.atlas.domain.names else 4
    rows = [
        (
            number,
            wording.finding_kind(finding),
            finding.network.class_name(finding.label),
            wording.finding_radius(finding),
            wording.finding_share(finding),
            "; ".join([point_in_words(finding.domain, finding.witness, most), *wording.finding_remarks(finding)]),
        )
        for number, finding in enumerate(report.findings[:MOST_ROWS], 1)
    ]
    yield heading(wording.headline(report))
    yield table(("", "kind", "class", "radius", "share", "witness"), rows, len(report.findings))
    yield paragraph([*report.about_rows, *report.progress, *report.notes])
    yield _map(report)
    counts = ", ".join(counted(count, name[:-1]) for name, count in wording.stage_counts(report))
    yield paragraph([counts and f"{counts}.", *report.footer], faint=True)


@_pieces.register
def _adjacency(proof: Adjacency) -> Iterator[str]:
    yield from _pieces.dispatch(object)(proof)
    yield _map(proof)
    yield _regions_footer(proof.network, proof.box)


@_pieces.register
def _training(training: Training) -> Iterator[str]:
    title, run, *details = summary_lines(training)
    rows = [
        (part, one.samples, f"{one.accuracy:.2%}", None if one.sat_rate is None else f"{one.sat_rate:.2%}")
        for part, one in training.scores.items()
    ]
    yield heading(title)
    yield paragraph([run])
    yield table(("", "samples", "accuracy", "sat-rate"), rows)
    yield _map(training) if len(training.network.box().free) == 2 else ""
    yield paragraph([*details, *footer(training.network, training.network.box())], faint=True)


@_pieces.register
def _cross_check(check: CrossCheck) -> Iterator[str]:
    counts, lines = frames.counts(check), repr(check).splitlines()
    rows = [(name.replace("_", " "), *row) for name, *row in zip(*counts.values())]
    settings = check.reference.atlas.footer
    yield heading(lines[0])
    yield table(("", *[*counts][1:]), rows)
    yield paragraph(line.strip() for line in lines[len(rows) + 2 : -len(settings)])
    yield paragraph(settings, faint=True)


@_pieces.register
def _verdict(verdict: Verdict) -> Iterator[str]:
    return _around_runs(str(verdict), verdict.runs if isinstance(verdict, Violated) else None)


@_pieces.register
def _row_verdicts(verdicts: RowVerdicts) -> Iterator[str]:
    yield heading(f"{verdicts.verdict.upper()}. {verdicts.headline}")
    if verdicts.first is not None and verdicts.first.violation is not None:
        header, *rows = verdicts.listing()
        yield table(header, rows, verdicts.counts.violated)
        yield paragraph([f"The first is {verdicts.first.where}. {verdicts.first.headline}"])
        yield _runs(verdicts.first.violation.runs)
    yield paragraph(verdicts.remarks(), faint=True)


@_pieces.register(Constant)
@_pieces.register(Difference)
def _constant(constant: Constant | Difference) -> Iterator[str]:
    return _around_runs(str(constant), constant.runs)


@_pieces.register
def _ranges(ranges: Ranges) -> Iterator[str]:
    rows = [
        (
            found.name,
            outward_text(found.lower, -1),
            outward_text(found.upper, 1),
            found.minimum.evidence(),
            found.maximum.evidence(),
        )
        for found in ranges.outputs[:_MOST_RUN_ROWS]
    ]
    yield heading("Exact ranges" if ranges.complete else "Proved bounds so far")
    yield table(("", "lower", "upper", "the lower end is", "the upper end is"), rows, len(ranges))
    yield paragraph(ranges.remarks(), faint=True)


@_pieces.register
def _share(share: Share) -> Iterator[str]:
    (first, *rest), settings = str(share).splitlines(), footer(share.network, share.domain)
    picture: Any = plot(share, title="")
    yield heading(first)
    yield paragraph(rest[: -len(settings)])
    yield image(picture._repr_png_(), "The bounds on the share against time, and the set if it has one or two inputs")
    yield paragraph(settings, faint=True)


@_pieces.register
def _distances(found: Distances) -> Iterator[str]:
    def name(label: int | None) -> str | None:
        return None if label is None else found.network.class_name(label)

    rows = [
        (one.where, name(one.label), one.bounds_text(), name(one.other_label), one.changes_text())
        for one in found.closest(MOST_ROWS)
    ]
    picture: Any = plot(found, title="")
    yield heading(found.headline())
    yield paragraph([found.metric_text()])
    yield table(("closest first", "class", "distance", "becomes", "after changing"), rows, len(found))
    yield paragraph(found.remarks())
    yield image(picture._repr_png_(), f"The {found.measure} against the radius")
    yield paragraph(footer(found.network, found.domain), faint=True)


@_pieces.register
def _assessment(assessment: Assessment) -> Iterator[str]:
    yield heading(f"{assessment.verdict.upper()}: {assessment.headline}")
    yield table(("", "claim", "result"), [(one.verdict.upper(), one.name, one.headline) for one in assessment.outcomes])
    yield paragraph(footer(assessment.network, assessment.box) if assessment.box else [], faint=True)


def _around_runs(summary: str, runs: Runs | None) -> Iterator[str]:
    """Show a summary, with its runs as a table."""
    first, _, rest = summary.partition("\n")
    before, _, after = rest.partition(str(runs)) if runs else ("", "", rest)
    yield heading(first)
    yield paragraph(before.splitlines())
    yield _runs(runs) if runs else ""
    yield paragraph(after.splitlines(), faint=True)


def _runs(runs: Runs) -> str:
    header, *rows = runs.rows()
    return table(header, rows)


def _ball_rows(component: Component) -> list[tuple[str, str]]:
    ball = component.ball.at_hand
    about = " (estimated)" if ball.basis == "estimated" else ""
    low, high = map(to_float, ball.radius_bounds)
    radius = f"from {low:.4g} to {high:.4g}" if ball.radius is None else f"{to_float(ball.radius):.4g}"
    center = "" if ball.center is None else f" about {short_text(ball.center)}"
    volume = [] if ball.volume is None else [("volume", f"{to_float(ball.volume):.4g}")]
    return [
        ("limiting ball", f"radius {radius}{center}{about}"),
        *volume,
        ("regions", f"{len(component.region_set.regions):,}"),
    ]


def _regions_footer(network: Network, domain: Domain) -> str:
    return paragraph(footer(network, domain, of_regions=True), faint=True)


def _map(result: Any) -> str:
    """A display leaves out the map of a domain that cannot be drawn, such as one with linear constraints."""
    try:
        picture: Any = plot(result, title="", timeout=_PICTURE_SECONDS)
    except DomainError:
        return ""
    return image(picture._repr_png_(), "A map of the regions and classes")


def _listed(names: Sequence[str] | None, start: str = "") -> str:
    if not names:
        return ""
    return start + ", ".join([*names[:12], "…"] if len(names) > 12 else names)
