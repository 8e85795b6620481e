"""What a map points out: a finding, a component, a region or one input; and the window that shows it closely."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from statistics import mean

import numpy as np

from sdn_exact.analysis.findings import Component, Finding
from sdn_exact.atlas.region import Region, pattern_text
from sdn_exact.geometry.keys import span
from sdn_exact.geometry.region_sets import RegionSet
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import counted
from sdn_exact.views.scene import Scene, magnitude
from sdn_exact.views.wording import class_title, finding_size, finding_title
from sdn_solvers.matrix import Array, Vector

_FLOATS_SUFFICE = 1e-3  # of the square's side; the vertices are within 1e-6
_MARGIN = Fraction(5, 4)
_MOST_STRETCH = 50
_LONG, _THIN = Fraction(1, 4), Fraction(1, 250)
_NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Mark:
    """`kind` is "island", "protrusion", "region" or "input". `ball` holds the two corners of a limiting ball.

    `inputs` are those to show as images, if the network reads images.
    """

    badge: str
    kind: str
    caption: str
    point: Vector
    marked: RegionSet | Region | None = None
    ball: tuple[Vector, Vector] | None = None
    inputs: Sequence[tuple[str, Vector]] = ()

    def cells(self, scene: Scene) -> Array:
        """Return the cells of a map that belong to the marked set."""
        region_complex, marked = scene.region_complex, self.marked
        if region_complex is None or marked is None:
            return _NONE
        if isinstance(marked, RegionSet) and marked.region_complex is region_complex and marked.cells is not None:
            return marked.cells
        box = marked.domain if isinstance(marked, Region) else marked.region_complex.forms.box
        if any(box.lower[i] != scene.window.lower[i] for i in range(len(box)) if box.lower[i] == box.upper[i]):
            return _NONE  # Another choice of categories may have regions with the same patterns.
        keys = [marked.key] if isinstance(marked, Region) else marked.region_complex.keys[marked.regions].tolist()
        cells = np.flatnonzero(np.isin(scene.owners, [row for key in keys for row in span(region_complex.keys, key)]))
        if isinstance(marked, Region) or not len(cells) or marked.whole:
            return cells
        # A cell is convex and lies in one region, so one inner point tells which piece it belongs to.
        inner = (tuple(map(mean, zip(*scene.exact_corners(cell)))) for cell in cells[:, None])
        return cells[[*map(marked.contains, inner)]]

    def is_on(self, scene: Scene) -> bool:
        """Whether the marked input lies in a map's window, and not merely above or below a slice."""
        return scene.window.contains(self.point)

    def spot(self, scene: Scene, cells: Array) -> Array:
        """Return where to point at the mark, given its cells: at its input, or else at its largest cell."""
        if self.is_on(scene):
            return scene.place(self.point)
        return scene.polygons.centers[cells[scene.polygons.areas[cells].argmax()]]

    def ball_on(self, scene: Scene) -> Array:
        """Return the ball's two corners in a map's square, cut off well outside it."""
        corners = np.array([*map(scene.place, self.ball or ())])
        corners[:, len(scene.axes) :] = [[-2], [2]]
        return corners.clip(-2, 2)

    def extent(self, scene: Scene) -> list[tuple[Fraction, Fraction]]:
        """Return, for each axis, the range that the set takes up on a map that holds its point."""
        cells, corners = self.cells(scene), [self.point]
        if len(cells):
            points = scene.polygons.points[scene.polygons.corners(cells)]
            if np.ptp(points, axis=0).min() < _FLOATS_SUFFICE:
                corners += scene.exact_corners(cells)
            else:
                order = np.argsort(scene.inputs)
                corners += [
                    scene.window.from_cube([*map(Fraction, end[order])]) for end in (points.min(0), points.max(0))
                ]
        return [(min(corner[i] for corner in corners), max(corner[i] for corner in corners)) for i in scene.inputs]

    def close_up(self, scene: Scene) -> Domain:
        """Return a window about the marked set. It has the map's proportions, unless those would hide a sliver.

        A sliver along an axis is stretched. Of a long slanting one, only the part about the mark's point is shown.
        """
        extent = self.extent(scene)
        shares = _shares(extent, scene)
        if 0 < _MOST_STRETCH * min(shares) < max(shares):
            shares = [share * (4 if share < max(shares) else 1) for share in shares]
        elif len(shares) == 2 and max(shares) > _LONG and (width := self._sliver_width(scene, max(shares))):
            extent, shares = [(self.point[i], self.point[i]) for i in scene.inputs], [8 * width] * 2
        else:
            if self.ball:  # On a slice, the set may be far smaller than its ball.
                whole = [(self.ball[0][i], self.ball[1][i]) for i in scene.inputs]
                extent = whole if max(_shares(whole, scene)) <= 3 * max(shares) or not any(shares) else extent
            share = max(_shares(extent, scene)) or Fraction(1, 20)
            shares = [share, share] if len(shares) == 2 else [2 * share]
        ranges = {
            i: _range((low + high) / 2, _MARGIN * share * axis.half_width, scene.window.lower[i], scene.window.upper[i])
            for i, (low, high), share, axis in zip(scene.inputs, extent, shares, scene.axes)
        }
        return scene.window.narrow(ranges)

    def _sliver_width(self, scene: Scene, length: Fraction) -> Fraction | None:
        """Return the set's mean width, if that is too small to see. Both lengths are shares of the map's side."""
        cells = self.cells(scene)
        if scene.region_complex is None or scene.polygons.areas[cells].sum() / 4 > length**2 * _THIN:
            return None
        return scene.region_complex.measures.solid(cells).volume / 4 / length


def _shares(extent: Sequence[tuple[Fraction, Fraction]], scene: Scene) -> list[Fraction]:
    return [(high - low) / (2 * axis.half_width) for (low, high), axis in zip(extent, scene.axes)]


def _range(center: Fraction, reach: Fraction, lower: Fraction, upper: Fraction) -> tuple[Fraction, Fraction]:
    """Return a range with few binary digits, which are quicker to cut, moved to lie between two bounds."""
    step = Fraction(2) ** (magnitude(reach) - 6)
    width = min(2 * round(reach / step) * step, upper - lower)
    low = max(lower, min(round(center / step) * step - width / 2, upper - width))
    return low, low + width


def finding_marks(findings: Sequence[Finding]) -> list[Mark]:
    """Number findings from 1, as the summary does."""
    return [component_mark(finding, str(number)) for number, finding in enumerate(findings, 1)]


def component_mark(component: Component, badge: str = "") -> Mark:
    region_set, ball = component.region_set, component.ball.at_hand
    name = component.network.class_name(component.label)
    box = region_set.region_complex.forms.box
    kind: str
    inputs = _inputs_of(component) if isinstance(component, Finding) else []
    if isinstance(component, Finding):
        kind, point, scales, size = component.kind, component.witness, component.thresholds.scales(box), ball.size
        caption = f"{finding_title(component)}\n{finding_size(component)}"
    else:
        from sdn_exact.geometry.witnesses import inner_ball

        kind, scales, size, caption = (
            "region",
            box.half_widths,
            ball.radius,
            f"component of class {name}\n{counted(len(region_set.regions), 'region')}",
        )
        point = inner_ball(next(region_set.problems()), box, scales).center
    if ball.center is None or size is None:
        return Mark(badge, kind, caption, point, region_set, None, inputs)
    center = box.to_cube([Fraction(x) for x in ball.center])
    low, high = (
        box.from_cube([c + sign * Fraction(size) / scale for c, scale in zip(center, scales)]) for sign in (-1, 1)
    )
    return Mark(badge, kind, caption, point, region_set, (low, high), inputs)


def _inputs_of(finding: Finding) -> list[tuple[str, Vector]]:
    inside, outside = (class_title(finding.network, label) for label in finding.pair.labels)
    pair = [(f"inside: {inside}", finding.pair.inside), (f"outside: {outside}", finding.pair.outside)]
    nearest = [(f"record: {finding.records.names[0]}", finding.records.nearest_input)] if finding.records else []
    return [*pair, (f"witness: {inside}", finding.witness), *nearest]


def region_mark(region: Region, badge: str = "") -> Mark:
    title = "region" if region.label is None else f"region of class {region.network.class_name(region.label)}"
    return Mark(badge, "region", f"{title}\n{pattern_text(region.pattern)}", region.witness, region)
