"""The picture of a map: the whole window, close-ups of what is marked on it, and a legend."""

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
from sdn_exact.views.content import MapContent
from sdn_exact.views.graphs import draw_graph
from sdn_exact.views.images import Captioned, ImageLayout
from sdn_exact.views.marks import Mark
from sdn_exact.views.painting import Legend, Painter, badge_style
from sdn_exact.views.picture import PLAIN, Picture, printable
from sdn_exact.views.samples import Samples, read_samples
from sdn_exact.views.scene import MAP_SECONDS, Scene
from sdn_exact.views.style import INK, MUTED, deep_color

CloseUp = tuple[Mark, Scene, bool]  # and whether it lies in another slice than the map

_LEFT, _SIDE, _STRIP, _SMALL, _GAP, _CAPTION = 0.85, 5.0, 1.3, 1.88, 0.35, 0.42  # inches
_MOST_CLOSE_UPS, _MOST_RUNS = 12, 5
_WORTH_A_CLOSE_UP = 0.6  # of the map's side


class _Overlays(NamedTuple):
    """What lies on top of a map."""

    marks: Sequence[Mark]
    samples: Samples | None
    graph: bool


def draw_map(
    content: MapContent,
    *,
    domain: Domain | None = None,
    inputs: Any = None,
    through: Any = None,
    data: Any = None,
    labels: Any = None,
    graph: bool = False,
    close_ups: int = 4,
    image: Any = None,
    title: str | None = None,
    timeout: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    if not isinstance(close_ups, int) or not 0 <= close_ups <= _MOST_CLOSE_UPS:
        raise OptionError(f"close_ups is {close_ups!r}. Give a whole number from 0 to {_MOST_CLOSE_UPS}.")
    is_whole = inputs is None and through is None and domain is None
    if (
        graph
        and is_whole
        and content.atlas is not None
        and content.choices is None
        and len(content.atlas.domain.free) > 2
    ):
        return draw_graph(content.atlas, title, timeout, ax)
    box = content.box(domain)
    layout = ImageLayout.of(content.network, box, image)
    focus, marks = content.focused(box, through)
    scene, data = content.scene(box, focus, inputs, timeout), content.data if data is None else data
    overlays = _Overlays(marks, None if data is None else read_samples(data, labels, scene), graph)
    sliced = len(scene.inputs) < len(box.free)
    if ax is not None:
        _paint(ax, scene, overlays)
        if title is None:
            title = f"{content.title} (a slice)" if sliced else content.title
        if not scene.region_complex:
            title += " (sampled)"
        ax.set_title(printable(title, 100), size=10, **PLAIN)
        return ax.figure  # type: ignore[return-value]
    caption = content.caption(scene, box, focus)
    if sliced and data is not None:
        caption += " The data is projected onto it."
    sets = [mark for mark in marks if mark.marked is not None and box.contains(mark.point)]
    near = _close_ups(content, box, scene, sets, close_ups, inputs, timeout or MAP_SECONDS / 4)
    heading = [content.title, content.note, caption] if title is None else [title, caption]
    picture, legend = _compose(heading, scene, overlays, near)
    if layout:
        for caption, shown in _image_rows(marks, close_ups):
            picture.add_images(caption, layout.pictures(shown))
    if legend:
        picture.add_legend([(legend[entry], entry[-1]) for entry in sorted(legend)])
    return picture


def _image_rows(marks: Sequence[Mark], most: int) -> list[tuple[str, Sequence[Captioned]]]:
    """Return a row for the runs of a counterexample, and one for each of the first findings."""
    runs = [(mark.caption, mark.point) for mark in marks if mark.kind == "input" and mark.badge]
    findings = [(" ".join([mark.badge, *mark.caption.splitlines()[:1]]), mark.inputs) for mark in marks if mark.inputs]
    return [("The counterexample", runs[:_MOST_RUNS])] if runs else [*findings[:most]]


def _close_ups(
    content: MapContent, box: Domain, scene: Scene, marks: Sequence[Mark], most: int, inputs: Any, seconds: float
) -> list[CloseUp]:
    """A mark that is off the map gets a slice of its own. One that is large on the map needs no close-up."""
    near: list[CloseUp] = []
    for mark in marks[: 2 * most]:
        if len(near) < most:
            own = scene if mark.is_on(scene) else content.scene(box, mark, inputs, seconds)
            window = mark.close_up(own)
            share = min(close / whole for close, whole in zip(window.half_widths, own.window.half_widths))
            if share < _WORTH_A_CLOSE_UP or own is not scene:
                near.append((mark, content.scene(window, None, own.inputs, seconds), own is not scene))
    return near


def _compose(heading: list[str], scene: Scene, overlays: _Overlays, near: list[CloseUp]) -> tuple[Picture, Legend]:
    columns, height = math.ceil(len(near) / 2), _SIDE if len(scene.inputs) == 2 else _STRIP
    width = _LEFT + _SIDE + columns * (_SMALL + _GAP) + (0.25 if near else 0.5)
    picture = Picture(width, _SIDE + 0.55, heading[0], heading[1:])
    legend = _paint(picture.panel(_LEFT, _SIDE - height, _SIDE, height), scene, overlays)
    if len(scene.inputs) == 1:
        _paint_outputs(picture.panel(_LEFT, 0, _SIDE, _SIDE - height - 0.12), scene, overlays.marks)
    for place, (mark, close, elsewhere) in enumerate(near):
        row, column = divmod(place, columns)
        left, top = _LEFT + _SIDE + _GAP + column * (_SMALL + _GAP), row * (_SIDE - _SMALL - _CAPTION)
        painter = Painter(picture.panel(left, top + _CAPTION, _SMALL, _SMALL), close, units=False)
        painter.regions()
        if overlays.samples and not elsewhere:
            painter.samples(overlays.samples)
        painter.marks(overlays.marks if mark.kind == "region" and len(overlays.marks) <= 3 else [mark], badges=False)
        legend |= painter.legend
        _caption(picture, left, top, mark)
        picture.write(left, top + _CAPTION + _SMALL + 0.05, _window_text(close, elsewhere), size=7.5, color=MUTED)
    return picture, legend


def _paint(axes: Axes, scene: Scene, overlays: _Overlays) -> Legend:
    painter = Painter(axes, scene)
    painter.regions()
    if overlays.samples:
        painter.samples(overlays.samples)
    if overlays.graph and scene.region_complex:
        painter.graph(scene.region_complex.edges())
    painter.marks(overlays.marks)
    if not overlays.graph:
        painter.class_names()
    return painter.legend


def _caption(picture: Picture, left: float, top: float, mark: Mark) -> None:
    first, _, second = mark.caption.rpartition("\n")
    if mark.badge:
        picture.write(left + 0.1, top + 0.09, mark.badge, ha="center", **badge_style(mark))
    indent = left + 0.3 if mark.badge else left
    for text, drop, color in ((printable(first, 36), 0.02, INK), (printable(second, 36), 0.19, MUTED)):
        picture.write(indent, top + drop, text, size=8 * 28 / max(len(text), 28), color=color)


def _window_text(scene: Scene, elsewhere: bool) -> str:
    size = " × ".join(f"{to_float(2 * axis.half_width):.2g}" for axis in scene.axes)
    text = f"window {size} wide" if len(scene.axes) == 1 else f"window {size}"
    if elsewhere:
        text += f"\nof its own slice, {' × '.join(printable(axis.name, 12) for axis in scene.axes)}"
    return text if scene.region_complex else f"{text}, sampled"


def _paint_outputs(axes: Axes, scene: Scene, marks: Sequence[Mark]) -> None:
    """With one free input, there is room for the outputs themselves. Each is straight on a cell, and may jump."""
    network, ends = scene.network, scene.polygons.points[:, 0].reshape(-1, 4)[:, :2]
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
    axes.set_ylabel("outputs" if network.outputs > 1 else "output", color=INK, size=10)
