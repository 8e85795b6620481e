"""The picture of a map: the whole window, close-ups of what is marked on it, and a key."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import to_float
from sdn_exact.views.graphs import draw_graph
from sdn_exact.views.marks import Mark
from sdn_exact.views.painting import Key, Painter, badge_style
from sdn_exact.views.picture import PLAIN, Picture, printable
from sdn_exact.views.samples import Samples, read_samples
from sdn_exact.views.scene import MAP_SECONDS, Scene
from sdn_exact.views.style import INK, MUTED, deep_color
from sdn_exact.views.subjects import Subject, mark_name

CloseUp = tuple[Mark, Scene, bool]  # and whether it lies in another slice than the map

_LEFT, _SIDE, _STRIP, _SMALL, _GAP, _CAPTION = 0.85, 5.0, 1.3, 1.88, 0.35, 0.42  # inches
_MOST_CLOSE_UPS = 12
_WORTH_A_CLOSE_UP = 0.6  # of the map's side


class _Layers(NamedTuple):
    """What lies on top of a map."""

    marks: Sequence[Mark]
    samples: Samples | None
    graph: bool


def draw_map(
    subject: Subject,
    *,
    domain: Domain | None = None,
    inputs: Any = None,
    through: Any = None,
    data: Any = None,
    labels: Any = None,
    graph: bool = False,
    close_ups: int = 4,
    title: str | None = None,
    timeout: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    if not isinstance(close_ups, int) or not 0 <= close_ups <= _MOST_CLOSE_UPS:
        raise OptionError(f"close_ups is {close_ups!r}. Give a whole number from 0 to {_MOST_CLOSE_UPS}.")
    if (
        graph
        and subject.atlas is not None
        and len(subject.atlas.domain.free) > 2
        and inputs is through is domain is None
    ):
        return draw_graph(subject.atlas, title, timeout, ax)
    box = subject.box(domain)
    focus, marks = subject.focused(box, through)
    scene, data = subject.scene(box, focus, inputs, timeout), subject.data if data is None else data
    layers = _Layers(marks, None if data is None else read_samples(data, labels, scene), graph)
    sliced = len(scene.inputs) < len(box.free)
    if ax is not None:
        _paint(ax, scene, layers)
        title = (subject.title + " (a slice)" * sliced if title is None else title) + " (sampled)" * (
            not scene.region_complex
        )
        ax.set_title(printable(title, 100), size=10, **PLAIN)
        return ax.figure  # type: ignore[return-value]
    caption = scene.caption(box, mark_name(focus)) + " The data is projected onto it." * (sliced and data is not None)
    sets = [mark for mark in marks if mark.subject is not None and box.contains(mark.point)]
    near = _close_ups(subject, box, scene, sets, close_ups, inputs, timeout or MAP_SECONDS / 4)
    heading = [subject.title, subject.note, caption] if title is None else [title, caption]
    return _compose(heading, scene, layers, near)


def _close_ups(
    subject: Subject, box: Domain, scene: Scene, marks: Sequence[Mark], most: int, inputs: Any, seconds: float
) -> list[CloseUp]:
    """A mark that is off the map gets a slice of its own. One that is large on the map needs no close-up."""
    near: list[CloseUp] = []
    for mark in marks[: 2 * most]:
        if len(near) < most:
            own = scene if mark.is_on(scene) else subject.scene(box, mark, inputs, seconds)
            window = mark.close_up(own)
            share = min(close / whole for close, whole in zip(window.half_widths, own.window.half_widths))
            if share < _WORTH_A_CLOSE_UP or own is not scene:
                near.append((mark, subject.scene(window, None, own.inputs, seconds), own is not scene))
    return near


def _compose(heading: list[str], scene: Scene, layers: _Layers, near: list[CloseUp]) -> Picture:
    columns, height = math.ceil(len(near) / 2), _SIDE if len(scene.inputs) == 2 else _STRIP
    width = _LEFT + _SIDE + columns * (_SMALL + _GAP) + (0.25 if near else 0.5)
    picture = Picture(width, _SIDE + 0.55, heading[0], heading[1:])
    key = _paint(picture.panel(_LEFT, _SIDE - height, _SIDE, height), scene, layers)
    if len(scene.inputs) == 1:
        _paint_outputs(picture.panel(_LEFT, 0, _SIDE, _SIDE - height - 0.12), scene, layers.marks)
    for place, (mark, close, elsewhere) in enumerate(near):
        row, column = divmod(place, columns)
        left, top = _LEFT + _SIDE + _GAP + column * (_SMALL + _GAP), row * (_SIDE - _SMALL - _CAPTION)
        painter = Painter(picture.panel(left, top + _CAPTION, _SMALL, _SMALL), close, units=False)
        painter.ground()
        if layers.samples and not elsewhere:
            painter.samples(layers.samples)
        painter.marks(layers.marks if mark.kind == "region" and len(layers.marks) <= 3 else [mark], badges=False)
        key |= painter.key
        _caption(picture, left, top, mark)
        picture.write(left, top + _CAPTION + _SMALL + 0.05, _window_text(close, elsewhere), size=7.5, color=MUTED)
    if key:
        picture.key([(key[entry], entry[-1]) for entry in sorted(key)])
    return picture


def _paint(axes: Axes, scene: Scene, layers: _Layers) -> Key:
    painter = Painter(axes, scene)
    painter.ground()
    if layers.samples:
        painter.samples(layers.samples)
    if layers.graph and scene.region_complex:
        painter.graph(scene.region_complex.edges())
    painter.marks(layers.marks)
    if not layers.graph:
        painter.class_names()
    return painter.key


def _caption(picture: Picture, left: float, top: float, mark: Mark) -> None:
    first, _, second = mark.caption.rpartition("\n")
    if mark.badge:
        picture.write(left + 0.1, top + 0.09, mark.badge, ha="center", **badge_style(mark))
    indent = left + 0.3 * bool(mark.badge)
    for text, drop, color in ((printable(first, 36), 0.02, INK), (printable(second, 36), 0.19, MUTED)):
        picture.write(indent, top + drop, text, size=8 * 28 / max(len(text), 28), color=color)


def _window_text(scene: Scene, elsewhere: bool) -> str:
    size = " × ".join(f"{to_float(2 * axis.half_width):.2g}" for axis in scene.axes) + " wide" * (len(scene.axes) == 1)
    names = " × ".join(printable(axis.name, 12) for axis in scene.axes)
    return f"window {size}" + f"\nof its own slice, {names}" * elsewhere + ("" if scene.region_complex else ", sampled")


def _paint_outputs(axes: Axes, scene: Scene, marks: Sequence[Mark]) -> None:
    """With one free input, there is room for the outputs themselves. Each is straight on a cell, and may jump."""
    network, ends = scene.network, scene.mosaic.points[:, 0].reshape(-1, 4)[:, :2]
    thirds = ends @ np.array([[2, 1], [1, 2]]) / 3
    near, far = (network.evaluate(scene.window.from_cube_floats(column[:, None])) for column in thirds.T)
    axes.set_xlim(scene.axes[0].ends)
    across = np.interp(np.column_stack([ends, ends[:, 1]]).ravel(), (-1, 1), scene.axes[0].ends)
    values = np.stack([2 * near - far, 2 * far - near, np.full_like(near, np.nan)], axis=1).reshape(len(across), -1)
    for output, curve in enumerate(values.T):
        color = INK if network.outputs == 1 else deep_color(output)
        axes.add_line(Line2D(across, curve, color=color, linewidth=1.8, solid_capstyle="round"))
    for mark in marks:
        if mark.kind == "input" and mark.is_on(scene):
            place = np.interp(scene.place(mark.point)[0], (-1, 1), scene.axes[0].ends)
            outputs = [*map(to_float, network.evaluate_exact(mark.point))]
            axes.add_line(Line2D([place] * len(outputs), outputs, color=INK, marker="o", markersize=5, linestyle=":"))
    if network.outputs == 1:
        axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.autoscale(axis="y")
    axes.tick_params(labelbottom=False)
    axes.set_ylabel("output" + "s" * (network.outputs > 1), color=INK, size=10)
