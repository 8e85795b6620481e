"""The picture of a table's distances: the certified accuracy, or share, against the radius."""

from __future__ import annotations

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from sdn_exact.model.numbers import to_float
from sdn_exact.specs.nearest.results import Distances
from sdn_exact.views.picture import PLAIN, Picture, printable
from sdn_exact.views.style import INK, class_color, deep_color

_SHOWN_QUANTILE, _MARGIN = 0.99, 1.05


def draw_distances(found: Distances, *, title: str | None = None, ax: Axes | None = None) -> Figure:
    """The line is proved. After a stop, a band shows how much higher the true curve may lie."""
    if title is None:
        title = f"{found.measure.capitalize()} of {found.network.name} on {len(found):,} records"
    if ax is None:
        notes = [_meaning(found), found.metric_text()] if title else []
        ax = Picture(6.8, 4.0, title, notes).panel(0.85, 0.05, 5.6, 3.35)
    else:
        ax.set_title(printable(title, 100), size=10, **PLAIN)
    records = found.counted_rows()
    lower, upper = (np.sort([to_float(getattr(one, side)) for one in records]) for side in ("lower", "upper"))
    right = _right_end(found, np.concatenate([lower, upper]))
    radii = np.unique(np.concatenate([[0, right], lower, upper]).clip(max=right))
    proved, possible = ((len(records) - np.searchsorted(ends, radii)) / len(found) for ends in (lower, upper))
    if not found.complete:
        ax.fill_between(radii, proved, possible, step="pre", color=class_color(0), linewidth=0, label="undecided")
    ax.step(radii, proved, where="pre", color=deep_color(0), label="proved")
    ax.set(xlim=(0, right), ylim=(0, 1.02))
    ax.set_xlabel("radius, as a share of each range" if found.relative else "radius, in the inputs' units", color=INK)
    ax.set_ylabel(found.measure, color=INK)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    if found.relative:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    if not found.complete:
        ax.legend(frameon=False, fontsize=9)
    ax.grid(alpha=0.3)
    return ax.figure  # type: ignore[return-value]


def _meaning(found: Distances) -> str:
    if found.labels is None:
        return "The share of records whose class no smaller change can alter. No labels were given."
    source = "their labels say" if found.labels.column is None else f"the column {found.labels.column} says"
    return f"The share of records that are classified as {source}, and stay so under every smaller change."


def _right_end(found: Distances, bounds: np.ndarray) -> float:
    """A few far records would squeeze the rest against the axis."""
    finite = bounds[(bounds > 0) & (bounds < math.inf)]
    end = _MARGIN * float(np.quantile(finite, _SHOWN_QUANTILE, method="higher")) if len(finite) else 1.0
    return end if found.up_to is None else to_float(found.up_to)
