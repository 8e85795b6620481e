"""What a report means, for a reader who has never heard of an island."""

from __future__ import annotations

from sdn_exact.analysis.report import Report
from sdn_exact.model.numbers import shown
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.views.wording import finding_title


def explanation(report: Report) -> list[tuple[str, str]]:
    """Return paragraphs, each as its lead and the rest: what was sought, why it matters, and what came out."""
    thresholds = report.thresholds
    island = f"is a speck of one class, cut off from the rest of that class, with a radius under {_radius(thresholds)}."
    protrusion = (
        f"is a thin part of a class: in the box around it, that class fills under {shown(100 * thresholds.ratio)}% (r)."
    )
    paragraphs = [("An island", island), ("A protrusion", protrusion)] if thresholds.ratio else [("An island", island)]
    matters = "there a small change to an input changes the decision, as in an adversarial example."
    return [*paragraphs, ("Why it matters:", matters), _outcome(report)]


def _radius(thresholds: Thresholds) -> str:
    if thresholds.relative:
        return f"{shown(100 * thresholds.radius)}% of each input's range (R)"
    return f"{shown(thresholds.radius)} in the inputs' own units (R)"


def _outcome(report: Report) -> tuple[str, str]:
    if report.verdict == "robust":
        return "Proved:", "the domain holds none. Close inputs on either side of a larger class's border still differ."
    if report.verdict == "undecided":
        return "Undecided:", "none is proved, but they are not ruled out."
    worst = report.findings[0]
    others = "" if report.complete else " There may be more that this run did not find."
    return "The worst", f"is finding 1, the {finding_title(worst)}. {_ranking(report)}{others}"


def _ranking(report: Report) -> str:
    if report.findings[0].records:
        return "Those that hold your records, or lie nearest to them, rank first."
    return "Islands rank before protrusions, inner ones before those at the edge, and small before large."
