"""The short texts that pictures, tables and the page share."""

from __future__ import annotations

from typing import Any

from sdn_exact.analysis.findings import Finding
from sdn_exact.analysis.report import Report
from sdn_exact.atlas.region import pattern_text
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.arrays import distinct_rows
from sdn_solvers.matrix import Array


def headline(result: Any) -> str:
    """Return the first line of a result's summary."""
    return repr(result).partition("\n")[0]


def stage_counts(report: Report) -> list[tuple[str, int]]:
    """Return the counts of the stages that finished, with their plural nouns."""
    names = ("regions", "region_components", "pieces", "components")
    return [(name.replace("_", " "), count) for name in names if (count := report.counts[name]) is not None]


def class_title(network: Network, label: int) -> str:
    return network.class_name(label) if network.class_names else f"class {label}"


def pattern_texts(network: Network, keys: Array) -> list[str]:
    """Write the patterns of many regions. Each layer's part is written once, however many regions share it."""
    columns = []
    for layer, first, last in zip(network.layers, network.first_units, network.first_units[1:]):
        rows, places = distinct_rows(keys[:, first:last])
        texts = [pattern_text((layer.activation.pattern(row, layer.affine.width),)) for row in rows.tolist()]
        columns.append([texts[place] for place in places.tolist()])
    return [" ".join(parts) for parts in zip(*columns)] if columns else [pattern_text(())] * len(keys)


def finding_kind(finding: Finding) -> str:
    return finding.kind if finding.evidence == "proved" else f"estimated {finding.kind}"


def finding_title(finding: Finding) -> str:
    return f"{finding_kind(finding)} of class {finding.network.class_name(finding.label)}"


def finding_radius(finding: Finding) -> str:
    ball, text = finding.ball.at_hand, finding.thresholds.length_text
    if ball.size is None:
        return f"≤ {text(ball.size_bounds[1])}"
    return f"≈ {text(ball.size)}" if ball.basis == "estimated" else text(ball.size)


def finding_share(finding: Finding) -> str:
    """A share is given as its proved bounds, unless they look the same; an estimate as its confidence interval."""
    if finding.share_bounds is None:
        return ""
    low, high = map(to_float, finding.share_bounds)
    if finding.evidence != "proved":
        return f"≈ {round(low, 6):.2g} to {high:.2g}"
    return " to ".join(dict.fromkeys([f"{low:.2g}", f"{high:.2g}"]))


def finding_size(finding: Finding) -> str:
    radius = f"radius {finding_radius(finding)}"
    return radius if finding.share is None else f"{radius}, share {finding_share(finding)}"


def finding_remarks(finding: Finding) -> list[str]:
    remarks = [finding.records.text(finding.thresholds)] if finding.records else []
    if finding.categories:
        remarks.append(f"for {finding.categories_text}")
    if finding.touches_domain_edge:
        remarks.append("at the domain's edge")
    if finding.rounding_changes_class:
        remarks.append(f"{finding.network.dtype} rounding changes a class")
    return remarks


def finding_summary(finding: Finding) -> str:
    return ", ".join([finding_size(finding), *finding_remarks(finding)])
