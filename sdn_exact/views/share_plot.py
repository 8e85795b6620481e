"""The picture of a share: its bounds against time and, for one or two inputs, the set itself."""

from __future__ import annotations

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from sdn_exact.errors import OptionError
from sdn_exact.shares.result import Share
from sdn_exact.views.picture import PLAIN, Picture, printable
from sdn_exact.views.share_set import SET_NOTE, drawn_inputs, paint_set
from sdn_exact.views.style import INK, MUTED, class_color, deep_color
from sdn_exact.views.wording import headline
from sdn_solvers.matrix import Array

_LEFT, _SIDE, _WIDE, _GAP_HEIGHT = 0.85, 3.9, 5.6, 1.25  # inches


def draw_share(share: Share, *, show: str | None = None, title: str | None = None, ax: Axes | None = None) -> Figure:
    """`show` is "set", "bounds" or "both". The default is both where the set can be drawn; on one `ax`, the set."""
    inputs = drawn_inputs(share)
    if show is None:
        show = "bounds" if not inputs else "both" if ax is None else "set"
    if show not in ("set", "bounds", "both") or (show == "both" and ax is not None):
        raise OptionError(f"show is {show!r:.40}. Give 'set' or 'bounds'; or 'both', without ax.")
    if show != "bounds" and not inputs:
        raise OptionError(
            "The set is drawn for one or two free inputs that are not one-hot. Fix the others, as in "
            "domain.fix(age=40), and take the share of that slice."
        )
    title = headline(share) if title is None else title
    if ax is None:
        return _compose(share, inputs if show != "bounds" else [], show != "set", title)
    if show == "set":
        paint_set(ax, share, inputs)
    else:
        _paint_bounds(ax, share)
        ax.set_xlabel("seconds", color=INK)
    ax.set_title(printable(title, 100), size=10, **PLAIN)
    return ax.figure  # type: ignore[return-value]


def _compose(share: Share, inputs: list[int], has_bounds: bool, title: str) -> Picture:
    left, width = (2 * _LEFT + _SIDE + 0.1, _SIDE - 0.5) if inputs else (_LEFT, _WIDE)
    notes = [f"{share.network.name}: {share.event}."] if title else []
    right = left + width if has_bounds else _LEFT + _SIDE
    picture = Picture(right + 0.3, _SIDE + 0.55, title, [*notes, SET_NOTE] if inputs else notes)
    legend: list[tuple[Artist, str]] = []
    if inputs:
        legend += paint_set(picture.panel(_LEFT, 0, _SIDE, _SIDE), share, inputs)
    if has_bounds:
        bounds = picture.panel(left, 0, width, _SIDE - _GAP_HEIGHT - 0.15)
        legend += _paint_bounds(bounds, share)
        bounds.tick_params(labelbottom=False)
        gap = picture.panel(left, _SIDE - _GAP_HEIGHT, width, _GAP_HEIGHT)
        _paint_gap(gap, share)
        gap.set_xlim(bounds.get_xlim())
    picture.add_legend(legend)
    return picture


def _course(share: Share) -> Array:
    """Return the seconds and both bounds, from just before the first round until just after the last."""
    first, last = (share.history[0].seconds, share.history[-1].seconds) if share.history else (0, 0)
    margin = (last - first or last or 1) / 12
    start, end = (max(first - margin, 0), 0, 1), (last + margin, float(share.lower), float(share.upper))
    return np.array([start, *(moment[:3] for moment in share.history), end]).T


def _paint_bounds(axes: Axes, share: Share) -> list[tuple[Line2D, str]]:
    seconds, lower, upper = _course(share)
    axes.fill_between(seconds, lower, upper, step="post", color=class_color(0), alpha=0.5, linewidth=0)
    for bound in (lower, upper):
        [line] = axes.step(seconds, bound, where="post", color=deep_color(0), linewidth=1.4)
    legend = [(line, "proved bounds")]
    if share.estimate and share.estimate.samples:
        legend.append((axes.axhline(share.estimate.value, color=INK, linewidth=0.9, linestyle="--"), "estimate"))
    # The first bounds are far apart, and would flatten the later ones.
    margin = max(6 * (upper[-1] - lower[-1]), min(upper[-1], 1 - lower[-1]) / 2) or 1
    low, high = max(lower[-1] - margin, 0), min(upper[-1] + margin, 1)
    axes.set(xlim=(seconds[0], seconds[-1]), ylim=(low - 0.03 * (high - low), high + 0.03 * (high - low)))
    _in_percent(axes, "share")
    return legend


def _paint_gap(axes: Axes, share: Share) -> None:
    seconds, lower, upper = _course(share)
    gaps = upper - lower
    least = min([*gaps[gaps > 0], float(share.precision) or 1, 0.1]) / 3
    axes.set(yscale="log", ylim=(least, 2))
    axes.step(seconds, np.maximum(gaps, least / 10), where="post", color=deep_color(0), linewidth=1.4)
    if share.precision:
        axes.axhline(float(share.precision), color=MUTED, linewidth=0.9, linestyle=":")
        place = seconds[0], float(share.precision)
        axes.annotate("precision", place, (3, 2), textcoords="offset points", size=8, color=MUTED)
    axes.minorticks_off()
    axes.set_xlabel("seconds", color=INK, size=10)
    _in_percent(axes, "gap")


def _in_percent(axes: Axes, label: str) -> None:
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:.6g}%"))
    axes.set_ylabel(label, color=INK, size=10)
    axes.locator_params(axis="x", nbins=5)
    axes.grid(alpha=0.3)
