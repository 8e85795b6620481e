"""Paint a scene, and what lies on it, onto matplotlib axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Affine2D

from sdn_exact.views.marks import Mark
from sdn_exact.views.picture import PLAIN, printable
from sdn_exact.views.samples import Samples
from sdn_exact.views.scene import NO_CLASS, Scene
from sdn_exact.views.style import INK, MARKS, MUTED, PAPER, class_color, deep_color
from sdn_exact.views.wording import class_title
from sdn_solvers.matrix import Array

Legend = dict[tuple[int, int, str], Artist]  # a legend's entries, by group, class and text

MOST_BADGES = 12
_SHAPES = "o^sDvP<X>p"
_HALO = [withStroke(linewidth=2.5, foreground=PAPER)]
_HATCHES = {"island": "...", "protrusion": "////", "region": "////"}
_RINGED_BELOW = 0.06  # Like the next, in the square [-1, 1]².
_BADGE_DISTANCE = 0.13
_NAMED_AREA = 0.06
_HALF_LETTER = 0.012
_MOST_LEGEND_CLASSES = 12


class Painter:
    """Paints in the square [-1, 1]². With `units`, the axes count in the inputs' own units, so users can add to them.

    `legend` collects an entry for each kind of thing that was painted.
    """

    def __init__(self, axes: Axes, scene: Scene, units: bool = True) -> None:
        self.axes, self.scene, self.polygons = axes, scene, scene.polygons
        self.legend: Legend = {}
        self._taken = [np.empty((0, 2))]
        ends = [scene.axes[n].ends if units and n < len(scene.axes) else (-1, 1) for n in range(2)]
        scale = Affine2D().scale(*(high / 2 - low / 2 for low, high in ends))
        self.square = scale.translate(*(high / 2 + low / 2 for low, high in ends)) + axes.transData
        axes.set(xlim=ends[0], ylim=ends[1])
        for index, side in enumerate((axes.xaxis, axes.yaxis)):
            if units and index < len(scene.axes):
                side.set_label_text(printable(scene.axes[index].title), color=INK, size=10, **PLAIN)
                side.set_major_formatter(lambda value, _: f"{value:.9g}".replace("-", "−"))
            else:
                side.set_ticks([])

    def regions(self) -> None:
        """Fill the classes, and draw the borders of regions and of classes."""
        labels, present = self.scene.labels, np.unique(self.scene.labels).tolist()
        for label in present:
            self._fill(np.flatnonzero(labels == label), facecolor=class_color(label))
            if label != NO_CLASS and len(present) <= _MOST_LEGEND_CLASSES:
                self.legend[0, label, class_title(self.scene.network, label)] = Patch(
                    facecolor=class_color(label), edgecolor=MUTED, linewidth=0.5
                )
        crowding = max(1.0, len(self.polygons) / 400) ** -0.25
        self._stroke(
            self.polygons.borders(self.scene.owners),
            edgecolor=INK,
            alpha=0.3,
            capstyle="butt",
            linewidth=0.6 * crowding,
        )
        self._stroke(self.polygons.borders(labels), edgecolor=INK, linewidth=1.1)

    def class_names(self) -> None:
        """Name each large class in place, away from what is already there."""
        polygons, labels = self.polygons, self.scene.labels
        along = self._along(polygons.borders(labels))
        for label in np.unique(labels[labels != NO_CLASS]).tolist():
            cells = np.flatnonzero(labels == label)
            if (area := polygons.areas[cells]).sum() > _NAMED_AREA:
                spots = polygons.centers[cells[np.searchsorted(area.cumsum(), np.linspace(0, 0.999, 200) * area.sum())]]
                others = polygons.centers[labels != label]
                obstacles = np.vstack([*self._taken, along, others[:: 1 + len(others) // 2000]])
                room = np.minimum(_clearance(spots, obstacles), 1 - abs(spots).max(1))
                text = printable(class_title(self.scene.network, label), 20)
                if room.max() > _HALF_LETTER * len(text):
                    self._write(spots[room.argmax()], text, path_effects=_HALO, size=10, style="italic", color=INK)

    def samples(self, samples: Samples) -> None:
        places, labels = samples.on(self.scene)
        size = float(np.clip(12000 / (len(places) + 1), 5, 28))
        for label in np.unique(labels).tolist():
            dots = class_dot(label, size**0.5)
            dots.set(data=places[labels == label].T, transform=self.square, zorder=2.5)
            self.axes.add_artist(dots)
            if labels.max() < _MOST_LEGEND_CLASSES:
                name = "data" if label == NO_CLASS else f"data: {class_title(self.scene.network, label)}"
                self.legend[1, label, name] = class_dot(label)

    def graph(self, edges: Array) -> None:
        """Draw each region as a node in its largest cell, and the edges between them."""
        cells = self.polygons.largest(self.scene.owners)
        self.legend |= paint_graph(
            self.axes, self.polygons.centers[cells], self.scene.labels[cells], edges, self.square
        )

    def marks(self, marks: Sequence[Mark], badges: bool = True) -> None:
        """Outline the marks that meet the map. The first few also get their ball, their witness and a badge."""
        shown = [(mark, cells) for mark in marks if len(cells := mark.cells(self.scene)) or mark.is_on(self.scene)]
        spots = [mark.spot(self.scene, cells) for mark, cells in shown]
        self._taken += [np.array(spots).reshape(-1, 2)]
        self._taken += [self._along(self.polygons.outline(cells)) for _, cells in shown[:MOST_BADGES]]
        for rank, ((mark, cells), spot) in enumerate(zip(shown, spots)):
            color, prominent = MARKS[mark.kind], rank < MOST_BADGES
            points = self.polygons.points[self.polygons.corners(cells)]
            tiny = not len(cells) or np.ptp(points, axis=0)[: len(self.scene.axes)].max() < _RINGED_BELOW
            self._outline(mark, cells, prominent)
            if tiny and mark.kind != "input":
                ring = {"markersize": 15 if prominent else 7, "mfc": "none", "mec": color, "mew": 1.5}
                self._dots(spot[None], marker="o", zorder=4, clip_on=False, **ring)
            if prominent and mark.ball and not tiny and mark.is_on(self.scene):
                self._ball(mark)
            if prominent and mark.is_on(self.scene):
                self._witness(mark, spot, tiny)
            if prominent and badges and mark.badge:
                self._badge(mark, spot)

    def _outline(self, mark: Mark, cells: Array, prominent: bool) -> None:
        color = MARKS[mark.kind]
        if len(cells):
            self._fill(cells, facecolor="none", edgecolor=(color, 0.35), hatch=_HATCHES[mark.kind], zorder=2)
            self._stroke(self.polygons.outline(cells), edgecolor=color, linewidth=1.8 if prominent else 0.9, zorder=3)
        if mark.kind in ("island", "protrusion"):
            self.legend[2, 0, mark.kind] = Patch(
                facecolor="none", edgecolor=color, hatch=_HATCHES[mark.kind], linewidth=1.4
            )

    def _ball(self, mark: Mark) -> None:
        style: dict[str, Any] = {"linestyle": (0, (4, 2.5)), "linewidth": 1.0}
        low, high = mark.ball_on(self.scene)
        outline = Rectangle(tuple(low), *high - low, transform=self.square, fill=False, zorder=3, **style)
        self.axes.add_artist(outline).set(edgecolor=MARKS[mark.kind])
        self.legend[3, 0, "limiting ball"] = Line2D([], [], color=INK, **style)

    def _witness(self, mark: Mark, spot: Array, tiny: bool) -> None:
        style: dict[str, Any] = {"marker": "o", "mfc": MARKS[mark.kind], "mec": PAPER, "mew": 0.9}
        is_input = mark.kind == "input"
        self._dots(spot[None], markersize=8 if is_input else 4 if tiny else 5.5, zorder=5, clip_on=False, **style)
        if not is_input:
            self.legend[4, 0, "witness"] = Line2D([], [], linestyle="", markersize=6, **style)

    def _badge(self, mark: Mark, spot: Array) -> None:
        turns = math.pi / 4 + np.arange(12) * math.pi / 6
        ring = np.column_stack([np.cos(turns), np.sin(turns)])
        shape = np.array([1, self.axes.bbox.height / self.axes.bbox.width])
        places = spot + _BADGE_DISTANCE * np.vstack([ring, 1.8 * ring]) / shape
        room = np.minimum(_clearance(places * shape, np.vstack(self._taken) * shape), 0.7 * _BADGE_DISTANCE)
        place = places[np.where(abs(places).max(1) < 0.94, room, -1).argmax()]
        self._taken.append(place[None])
        color = MARKS[mark.kind]
        self.axes.add_line(Line2D(*np.transpose([spot, place]), transform=self.square, color=color, lw=0.9, zorder=4))
        self._write(place, mark.badge, **badge_style(mark))

    def _along(self, chosen: Array) -> Array:
        """Return points along some segments, for labels to keep away from."""
        ends = self.polygons.points[self.polygons.segments[chosen]]
        points = np.linspace(ends[:, 0], ends[:, 1], 17, axis=1).reshape(-1, 2)
        return points[:: 1 + len(points) // 2000]

    def _fill(self, cells: Array, **style: Any) -> None:
        # As one path, so that no seam shows between the cells.
        corners = self.polygons.corners(cells)
        first = corners == self.polygons.starts[self.polygons.owners[corners]]
        ends = np.append(np.flatnonzero(first)[1:], len(corners))
        codes = np.insert(np.where(first, Path.MOVETO, Path.LINETO), ends, Path.CLOSEPOLY)
        points = np.insert(self.polygons.points[corners], ends, self.polygons.points[corners[first]], axis=0)
        self.axes.add_artist(PathPatch(Path(points, codes), transform=self.square, linewidth=0, snap=False, **style))

    def _stroke(self, chosen: Array, **style: Any) -> None:
        self.axes.add_artist(_lines(self.polygons.points[self.polygons.segments[chosen]], self.square, **style))

    def _dots(self, places: Array, **style: Any) -> None:
        self.axes.add_artist(Line2D(*places.T, transform=self.square, linestyle="", **style))

    def _write(self, place: Array, text: str, **style: Any) -> None:
        x, y = place
        self.axes.text(x, y, text, transform=self.square, ha="center", va="center", zorder=6, **PLAIN, **style)


def badge_style(mark: Mark) -> dict[str, Any]:
    """Islands' badges are round, and the others square."""
    shape = "circle,pad=0.25" if mark.kind == "island" else "round,pad=0.3,rounding_size=0.15"
    box = {"boxstyle": shape, "facecolor": MARKS[mark.kind], "edgecolor": PAPER, "linewidth": 0.8}
    return {"size": 8.5, "weight": "bold", "color": PAPER, "bbox": box}


def class_dot(label: int, size: float = 6) -> Line2D:
    """Return a marker without data. Each class has its own shape as well as its colour."""
    shape, color = ("o", MUTED) if label == NO_CLASS else (_SHAPES[label % len(_SHAPES)], deep_color(label))
    return Line2D(
        [],
        [],
        linestyle="",
        marker=shape,
        markersize=size * (1 if shape in "os" else 1.2),
        mfc=color,
        mec=PAPER,
        mew=0.08 * size,
    )


def paint_graph(axes: Axes, nodes: Array, labels: Array, edges: Array, transform: Any) -> Legend:
    """Draw a classification graph, and return the entries of its legend."""
    scale, within = max(1.0, len(nodes) / 150) ** -0.4, labels[edges[:, 0]] == labels[edges[:, 1]]
    kinds: dict[str, Any] = {
        "edge within a class": (within, INK, "-"),
        "edge between classes": (~within, MARKS["island"], (0, (2, 1.5))),
    }
    legend: Legend = {}
    for name, (chosen, color, dashes) in kinds.items():
        if chosen.any():
            style = {
                "edgecolor": color,
                "linestyle": dashes,
                "alpha": 0.75 * scale**0.5,
                "capstyle": "butt",
                "zorder": 3,
            }
            axes.add_artist(_lines(nodes[edges[chosen]], transform, linewidth=0.8 * scale, **style))
            legend[5, 0, name] = Line2D([], [], color=color, linestyle=dashes, linewidth=1)
    for label in np.unique(labels).tolist():
        dots = class_dot(label, 6 * scale)
        dots.set(data=nodes[labels == label].T, transform=transform, zorder=4)
        axes.add_artist(dots)
    return legend


def _lines(segments: Array, transform: Any, **style: Any) -> PathPatch:
    path = Path(segments.reshape(-1, 2), np.tile([Path.MOVETO, Path.LINETO], len(segments)))
    return PathPatch(path, transform=transform, fill=False, snap=False, **{"capstyle": "round"} | style)


def _clearance(places: Array, obstacles: Array) -> Array:
    return np.linalg.norm(places[:, None] - obstacles, axis=2).min(1, initial=2)
