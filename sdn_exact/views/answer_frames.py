"""The tables of verdicts, ranges, shares and differences. A bound is rounded outwards, so that it stays one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import outward, to_float
from sdn_exact.shares.result import Share
from sdn_exact.specs.difference import Difference
from sdn_exact.specs.maximize import Extended
from sdn_exact.specs.output_ranges import Ranges
from sdn_exact.specs.rows.result import RowVerdicts
from sdn_exact.specs.runs import ComparedRuns, Runs
from sdn_exact.specs.verdicts import Verdict, Violated
from sdn_exact.views.columns import Columns, class_column, float_column, point_columns


def _bounds(results: Sequence[Any]) -> Columns:
    def rounded(bounds: list[Extended], towards: float) -> list[float]:
        return [outward(bound, towards) for bound in bounds]

    return {
        "lower": rounded([one.lower for one in results], -math.inf),
        "upper": rounded([one.upper for one in results], math.inf),
        "complete": [one.complete for one in results],
    }


def _ranges(ranges: Ranges) -> Columns:
    columns = {"name": [found.name for found in ranges]} | _bounds(ranges.outputs)
    ends = {side: [found.ends[side] for found in ranges] for side in ("lower", "upper")}
    for side, these in ends.items():
        columns[f"{side}_status"] = [end.status for end in these]
        columns[f"{side}_reached"] = float_column([end.value for end in these])
    for side, these in ends.items():
        columns |= point_columns(f"{side}_input", ranges.domain, [end.input for end in these])
    return columns


def _share(share: Share) -> Columns:
    guess = share.estimate[:3] if share.estimate else (None,) * 3
    estimate = zip(("estimate", "estimate_low", "estimate_high"), guess)
    return {"of": [str(share.event)]} | _bounds([share]) | {name: float_column([value]) for name, value in estimate}


def _history(share: Share) -> Columns:
    return {name: [getattr(one, name) for one in share.history] for name in ("seconds", "lower", "upper", "boxes")}


def _boxes(share: Share) -> Columns:
    boxes, names = share.boxes(), share.domain.input_names
    sides = {"lower": boxes.lower, "upper": boxes.upper}
    corners = {f"{side}_{name}": corner[:, i] for i, name in enumerate(names) for side, corner in sides.items()}
    return {"outcome": boxes.outcome} | corners


def _difference(difference: Difference) -> Columns:
    point = point_columns("input", difference.claim.box, [difference.input])
    return {"of": [difference.claim.subject]} | _bounds([difference]) | {"attained": [difference.attained]} | point


def _runs(runs: Runs | None, box: Domain) -> Columns:
    if runs is None:
        return point_columns("input", box, [])
    widest = max(map(len, runs.outputs))
    # Beside two outputs, a lone one is the score of class 1.
    outputs = zip(*([None] * (widest - len(values)) + list(values) for values in runs.outputs))
    return (
        ({"network": ["first", "second"]} if isinstance(runs, ComparedRuns) else {})
        | point_columns("input", box, runs.inputs)
        | {f"output_{n}": float_column(values) for n, values in enumerate(outputs)}
        | {"class": class_column(runs.network, runs.classes)}
    )


def _fields(verdict: Violated) -> Columns:
    """A row for each run, in the columns of the raw table."""
    return {one.name: [x if isinstance(x, str) else to_float(x) for x in one.values] for one in verdict.fields}


def _verdict(verdict: Verdict) -> Columns:
    return {"verdict": [verdict.verdict], "claim": [str(verdict.claim)]}


ANSWER_TABLES: dict[type, dict[str, Callable[[Any], Any]]] = {
    Violated: {"runs": lambda verdict: _runs(verdict.runs, verdict.claim.box), "fields": _fields, "verdict": _verdict},
    Verdict: {"verdict": _verdict},
    RowVerdicts: {"rows": RowVerdicts.columns},
    Ranges: {"ranges": _ranges},
    Share: {"share": _share, "history": _history, "boxes": _boxes},
    Difference: {"difference": _difference, "runs": lambda one: _runs(one.runs, one.claim.box)},
}
