"""Results as pandas DataFrames. A table is first made as plain columns, so pandas is needed only at the end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sdn_exact.analysis.exact_findings import measured_components
from sdn_exact.analysis.findings import Component
from sdn_exact.analysis.report import Report
from sdn_exact.assessment.result import Assessment
from sdn_exact.atlas.atlas import Atlas
from sdn_exact.crosscheck.audit import Audit
from sdn_exact.crosscheck.comparison import CrossCheck
from sdn_exact.crosscheck.estimate import Estimate
from sdn_exact.crosscheck.items import LISTED
from sdn_exact.errors import OptionError, require
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import outward
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_exact.specs.nearest.results import Distances
from sdn_exact.training.results import Training
from sdn_exact.views.answer_frames import ANSWER_TABLES
from sdn_exact.views.columns import Columns, class_column, float_column, point_columns
from sdn_exact.views.wording import pattern_texts
from sdn_solvers.matrix import Array


def to_dataframe(result: Any, table: str | None = None) -> Any:
    """Return one of a result's tables; by default, its first in `_TABLES`. Exact numbers are rounded to floats."""
    tables = next(tables for kind, tables in _TABLES.items() if isinstance(result, kind))
    if table is not None and table not in tables:
        raise OptionError(f"{type(result).__name__} has no table {table!r:.40}. Choose from {', '.join(tables)}.")
    return require("pandas", "pandas").DataFrame(tables[table or next(iter(tables))](result))


def _keys(network: Network, keys: Array) -> Columns:
    has_classes = keys.shape[1] == network.first_units[-1]
    return {"pattern": pattern_texts(network, keys)} | (
        {"class": class_column(network, keys[:, -1])} if has_classes else {}
    )


def _balls(box: Domain, sets: Sequence[Component]) -> Columns:
    balls = [one.ball.at_hand for one in sets]
    return {
        "volume": float_column([ball.volume for ball in balls]),
        "radius": float_column([ball.radius for ball in balls]),
        "radius_lower": float_column([ball.radius_bounds[0] for ball in balls]),
        "radius_upper": float_column([ball.radius_bounds[1] for ball in balls]),
    } | point_columns("center", box, [ball.center for ball in balls])


def _regions(atlas: Atlas) -> Columns:
    return _keys(atlas.network, atlas.keys)


def _region_balls(atlas: Atlas) -> Columns:
    region_complex, work = atlas.region_complex, Work()
    if not region_complex.measurable:
        raise OptionError("The regions' balls need at most four free inputs. Take a slice, or use bounding_box().")
    regions = measured_components(
        region_complex, region_complex.decomposition(work).owners, Thresholds.read(0, 0), work
    )
    return _regions(atlas) | _balls(atlas.domain, regions)


def _edges(network: Network, keys: Array, edges: Array) -> Columns:
    ends = {"source": edges[:, 0], "target": edges[:, 1]}
    if keys.shape[1] < network.first_units[-1]:
        return ends
    return ends | {f"{end}_class": class_column(network, keys[regions, -1]) for end, regions in ends.items()}


def _atlas_edges(atlas: Atlas) -> Columns:
    edges = atlas.edges()  # first, since it finishes the list of regions
    return _edges(atlas.network, atlas.keys, edges)


def _findings(report: Report) -> Columns:
    findings, box = report.findings, report.domain
    return {
        "kind": [one.kind for one in findings],
        "class": class_column(report.atlas.network, [one.label for one in findings]),
        **_categories(report, [one.categories for one in findings]),
        "evidence": [one.evidence for one in findings],
        **point_columns("witness", box, [one.witness for one in findings]),
        "share": float_column([one.share for one in findings]),
        "touches_domain_edge": np.array([one.touches_domain_edge for one in findings], bool),
        "regions": np.array([len(one.region_set.regions) for one in findings], int),
        **_balls(box, findings),
        **_near_records(report),
    }


def _near_records(report: Report) -> Columns:
    if report.rows is None:
        return {}
    near = [finding.records for finding in report.findings]
    return {
        "records_inside": [one and len(one.inside) for one in near],
        "rows_inside": [one and [*one.inside] for one in near],
        "nearest_row": [one and one.nearest for one in near],
        "nearest_lower": float_column([one and outward(one.lower, -np.inf) for one in near]),
        "nearest_upper": float_column([one and outward(one.upper, np.inf) for one in near]),
    }


def _components(report: Report) -> Columns:
    if (components := report.components) is None:
        raise OptionError(
            "This run did not list its components. Use method='regions', and let it run through the stage 'pieces'."
        )
    labels, sizes = [one.label for one in components], [len(one.region_set.regions) for one in components]
    return {
        "class": class_column(report.atlas.network, labels),
        **_categories(report, [*map(report.categories_of, components)]),
        "regions": sizes,
        **_balls(report.domain, components),
    }


def _categories(report: Report, names: Sequence[Sequence[str]]) -> Columns:
    return {} if report.choices is None else {"categories": [*map(", ".join, names)]}


def _of_each_slice(table: Callable[[Atlas], Columns], report: Report) -> Columns:
    """Stack the tables of a report's atlases. An index of a region counts within its own slice."""
    if report.choices is None:
        return table(report.atlas)
    if len(report.slices) < report.choices.count:
        raise OptionError("This run kept the regions of only some slices. Fix the categories, and verify that slice.")
    tables = []
    for choice, one in report.slices.items():
        columns = table(one.atlas)
        rows = len(next(iter(columns.values())))
        tables.append(_categories(report, [report.choices.names(choice)] * rows) | columns)
    return {name: [value for columns in tables for value in columns[name]] for name in tables[0]}


def _estimated_findings(estimate: Estimate) -> Columns:
    findings, forms = estimate.findings, estimate.forms
    return {
        "kind": [one.kind for one in findings],
        "class": class_column(forms.network, [one.label for one in findings]),
        "evidence": [one.evidence for one in findings],
        **point_columns("witness", forms.box, [one.witness for one in findings]),
        "share": float_column([one.share for one in findings]),
        "size": float_column([one.size for one in findings]),
    }


def _estimated_sets(estimate: Estimate, sets: list[dict[str, Any]]) -> Columns:
    return {
        "class": class_column(estimate.forms.network, [one["class"] for one in sets]),
        "evidence": ["estimated"] * len(sets),
        **{name: [float(one[name]) for one in sets] for name in ("volume", "radius")},
        **point_columns("center", estimate.forms.box, [one["center"] for one in sets]),
    }


def counts(check: CrossCheck) -> Columns:
    def found(how: str) -> list[int | None]:
        lists = (check.differences.get(f"{how}_{name.removeprefix('region_')}") for name in exact)
        return [None if items is None else len(items) for items in lists]

    exact = check.exact_counts
    sampled = [check.estimate.counts[name] for name in exact]
    return {
        "of": [*exact],
        "exact": [*exact.values()],
        "sampled": sampled,
        "missed": found("missed"),
        "false": found("false"),
    }


def _differences(check: CrossCheck) -> Columns:
    """The first of each kind, since each witness costs an exact LP."""
    rows = [(kind, item) for kind, items in check.differences.items() for item in items[:LISTED]]
    forms = check.estimate.forms
    return {
        "kind": [kind for kind, _ in rows],
        "regions": [" | ".join(map(forms.network.key_text, item.keys)) for _, item in rows],
        **point_columns("witness", forms.box, [item.witness for _, item in rows]),
        "remark": [item.remark for _, item in rows],
    }


def _errors(check: CrossCheck) -> list[Columns]:
    return [
        {"of": sets, "quantity": name, "compared": one.compared, "median": one.median, "largest": one.largest}
        for sets, errors in check.errors.items()
        for name, one in errors.items()
    ]


def _claims(audit: Audit) -> Columns:
    rows = [(one.claim.where, one.claim.kind, one.outcome, one.reason) for one in audit.judgements]
    return {name: [row[n] for row in rows] for n, name in enumerate(("where", "kind", "outcome", "reason"))}


def _outcomes(assessment: Assessment) -> Columns:
    names = ("name", "verdict", "headline", "statement", "seconds")
    return {name: [getattr(outcome, name) for outcome in assessment.outcomes] for name in names}


_TABLES: dict[type, dict[str, Callable[[Any], Any]]] = {
    Atlas: {"regions": _regions, "edges": _atlas_edges, "balls": _region_balls},
    Report: {
        "findings": _findings,
        "components": _components,
        "regions": partial(_of_each_slice, _regions),
        "edges": partial(_of_each_slice, _atlas_edges),
    },
    Estimate: {
        "findings": _estimated_findings,
        "regions": lambda one: _keys(one.forms.network, one.keys) | _estimated_sets(one, one.regions),
        "components": lambda one: _estimated_sets(one, one.components),
        "edges": lambda one: _edges(one.forms.network, one.keys, one.edges),
    },
    CrossCheck: {"counts": counts, "differences": _differences, "errors": _errors, "recall": lambda one: one.recall},
    Audit: {"claims": _claims},
    Training: {"history": lambda training: training.history},
    Assessment: {"claims": _outcomes},
    Distances: {"rows": Distances.table},
    **ANSWER_TABLES,
}
