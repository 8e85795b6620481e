"""Deciding chosen pieces by bounds on shares, with any number of inputs and a limited effort.

Samples choose the pieces, and the bounds that are worth seeking. They decide nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice

import numpy as np

from sdn_exact.analysis.balls import LimitingBall
from sdn_exact.analysis.bounded_protrusions import BoundedProtrusion
from sdn_exact.analysis.class_shares import ClassShares, rounded_up
from sdn_exact.analysis.findings import Finding
from sdn_exact.analysis.piece_evidence import PieceEvidence, ShareEvidence
from sdn_exact.analysis.piece_outlines import Outline, Outliner
from sdn_exact.analysis.run import Collector
from sdn_exact.analysis.walked_findings import cell_set, measured_ball
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_sets import Extent, RegionSet
from sdn_exact.geometry.witnesses import found_point, inner_ball
from sdn_exact.model.network import Key
from sdn_exact.obligations.ball_bounds import BallBounds, Interval, sides, whole_cube
from sdn_exact.obligations.closure import Bounds
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.systems import coordinates
from sdn_exact.proofs.records import rational_words
from sdn_solvers.matrix import Array, Matrix

_DOMAIN_SAMPLES, _BOX_SAMPLES, _PIECES_A_CLASS = 8192, 1024, 3
_MEASURING_MICROSECONDS, _WALKING_MICROSECONDS = 100_000, 20_000
_CHERNOFF_LOSS = 4  # Its bound is at least this many times too high, as a rule.
_GRID_BITS = 16


class ProtrusionSearch:
    """Adds proved protrusions to one slice's report, at most one in a region.

    `pause` is called between steps. `decided` has the regions of those, and of the pieces shown to be none.
    """

    def __init__(self, collector: Collector, pause: Callable[[], None] | None = None) -> None:
        self.collector, self.run, self.thresholds = collector, collector.run, collector.run.thresholds
        atlas, self._pause = collector.report.atlas, pause
        self.forms, self._estimates = atlas.region_complex.forms, atlas.region_complex.limits.estimates
        self.listing = atlas.region_complex if atlas.complete else None
        self.systems, self.scales = PatternSystems(self.forms), self.thresholds.scales(self.forms.box)
        self.decided: set[Key] = set()
        self._tried: set[Key] = set()
        self._shares = ClassShares(self.systems, self.listing, self.run.work, self._affords)
        self._random = np.random.default_rng(0)
        self._rivals: dict[int, Array] = {}  # a sampled point of each class

    def decide_all(self, keys: list[Key]) -> list[PieceEvidence] | None:
        """Decide convex regions. If all are decided, return the evidence for those that are no protrusions."""
        others, is_complete = [], True
        for key in keys:
            other = self._try(key, None, either_way=is_complete)
            others += [other] if other else []
            is_complete &= key in self.decided
        return others if is_complete else None

    def try_rare_classes(self) -> None:
        """Try a few pieces of each class, the rarest first: those at sampled points, or else some that are listed."""
        if (sampled := self._sample(whole_cube(self.forms.dimension), _DOMAIN_SAMPLES)) is None:
            return
        points, labels = sampled
        counts = np.bincount(labels, minlength=self.forms.network.classes)
        for label in np.argsort(counts, kind="stable").tolist():
            if counts[label] < len(labels) or self.listing is not None:
                for key, point in islice(self._places(label, points[labels == label]), _PIECES_A_CLASS):
                    self._try(key, point)

    def try_estimate(self, estimated: Finding) -> bool:
        """Try the piece of an estimated protrusion. Return whether its region is decided."""
        key = self.forms.network.key_exact(estimated.witness)
        self._try(key, Matrix.of(self.forms.box.to_cube(estimated.witness)).floats)
        return key in self.decided

    def _places(self, label: int, points: Array) -> Iterator[tuple[Key, Array | None]]:
        some, keys = points[: 8 * _PIECES_A_CLASS], list[list[int]]()
        if len(some):
            keys = self.forms.network.keys(self.forms.box.from_cube_floats(some)).tolist()
        yield from ((tuple(key), point) for key, point in zip(keys, some) if tuple(key) not in self._tried)
        if self.listing is not None:
            regions = np.flatnonzero(self.listing.keys[:, -1] == label)
            spread = regions[:: 1 + len(regions) // _PIECES_A_CLASS]
            for region in spread:
                yield key_at(self.listing.keys, region), None
                # Trying that one may have ranked them. A large piece has a large ball, and so a small share.
                yield from ((key, None) for key in self._shares.largest_first.get(label, ()) if key not in self._tried)

    def _affords(self, microseconds: float) -> bool:
        self.run.work.check()
        if self._pause:
            self._pause()
        return self.run.effort.takes(microseconds, self._estimates)

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self.systems, self.thresholds)

    def _try(self, key: Key, point: Array | None, either_way: bool = False) -> PieceEvidence | None:
        """Report the piece at a point if it is proved a protrusion. `either_way`, also return evidence against."""
        size, rules = self.forms.dimension, self.forms.hyperplane_count
        if key in self._tried or not self._affords(
            3000 + (size + 10) * size * (rules + size) / 4 + size * rules**2 / 8
        ):
            return None
        self._tried.add(key)
        if point is None:
            point = Matrix.of(found_point(region_problem(self.forms, key))).floats
        for outline in self._outlines(key, point):
            ball = outline.bounds.ball(self.scales)
            for evidence in self._bounds_on_shares(key[-1], ball, either_way):
                share = ball.share(evidence.box, evidence.share)
                if share[1] < self.thresholds.ratio:
                    self._report(outline, evidence, share)
                    return None
                if share[0] >= self.thresholds.ratio:
                    return self._other_piece(outline, evidence)
        return None

    def _outlines(self, key: Key, point: Array) -> Iterator[Outline]:
        outline, size = self._outliner.propose(key, point), self.forms.dimension
        is_listed = outline is None and self.listing is not None and (self.listing.keys == key).all(1).any()
        if is_listed and self._affords(10 * size**2 * (self.forms.hyperplane_count + size)):
            outline = self._outliner.propose_exactly(key)
        if outline:
            yield outline
            is_cheap = outline.has_few_vertices and self._affords(_MEASURING_MICROSECONDS)
            if is_cheap and (measured := self._outliner.measured(outline)):
                yield measured

    def _bounds_on_shares(self, label: int, ball: BallBounds, either_way: bool) -> Iterator[ShareEvidence]:
        """Yield ever dearer bounds, of the kinds that would decide the piece if they were as good as the samples."""
        for box in dict.fromkeys(map(_on_grid, (ball.outer, ball.inner) if either_way else (ball.outer,))):
            if not all(sides(box)) or (guess := self._guess(label, box)) is None:
                continue
            low, high = ball.share(box, (guess, guess))
            if high < self.thresholds.ratio:
                by_boxes = self._shares.by_boxes(label, box)
                yield from chain(islice(by_boxes, 1), self._by_regions(label, ball), by_boxes)
            elif either_way and low >= self.thresholds.ratio:
                yield from self._shares.by_boxes(label, box)

    def _by_regions(self, label: int, ball: BallBounds) -> Iterator[ShareEvidence]:
        cube = whole_cube(self.forms.dimension)
        if self.listing is not None and (guess := self._guess(label, cube)) is not None:
            _, hoped = ball.share(cube, (Fraction(0), min(Fraction(1), _CHERNOFF_LOSS * guess)))
            if hoped < self.thresholds.ratio and (evidence := self._shares.by_regions(label)):
                yield evidence

    def _guess(self, label: int, box: Bounds) -> Fraction | None:
        sampled = self._sample(box, _BOX_SAMPLES)
        return None if sampled is None else Fraction(int((sampled[1] == label).sum()), _BOX_SAMPLES)

    def _sample(self, box: Bounds, count: int) -> tuple[Array, Array] | None:
        """Return uniform points of a box, and their classes; or None if no effort is left."""
        width = self.forms.network.first_signals[-1]
        if not self._affords(count * (width / 50 + width**2 / 20_000)):
            return None
        ends = Matrix.of(box).floats
        points = self._random.uniform(size=(count, len(ends) // 2)) * (ends[::2] + ends[1::2]) - ends[1::2]
        labels = self.forms.network.classify(self.forms.box.from_cube_floats(points))
        self._rivals |= {int(label): points[first] for label, first in zip(*np.unique(labels, return_index=True))}
        return points, labels

    def _other_piece(self, outline: Outline, share: ShareEvidence) -> PieceEvidence | None:
        if (confirmed := self._outliner.confirm(outline)) is None:
            return None
        self.decided.add(outline.cell.key)
        witness = self.forms.box.from_cube(coordinates(outline.points[0]))
        return PieceEvidence(outline.cell.key, {"witness": rational_words(witness)} | confirmed[0], confirmed[1], share)

    def _report(self, outline: Outline, evidence: ShareEvidence, share: Interval) -> None:
        """Add a piece whose share is too small, if its outline is true and it is in no island."""
        self.run.effort.spent += _WALKING_MICROSECONDS
        if (confirmed := self._outliner.confirm(outline)) is None or (region_set := self._set_of(outline)) is None:
            return
        if (way_out := self._outliner.way_out(outline)) is None:
            return
        box, extent = self.forms.box, Extent(*outline.bounds[:2])
        if outline.measure:
            ball = measured_ball(outline.measure, box, self.scales)
        else:
            ball = LimitingBall.bounded(extent, outline.is_convex, box, self.scales)
        touches = region_set.touches_edge(extent) if outline.is_convex else max(extent.bounds) == 1
        deep = inner_ball(next(region_set.problems()), box, self.scales)
        found = Finding.with_witnesses(
            region_set, ball, self.thresholds, "protrusion", "proved", touches, self._short(share), deep
        )
        stated = {"witness": rational_words(found.witness)} | confirmed[0]
        piece = PieceEvidence(outline.cell.key, stated, confirmed[1] + way_out, evidence)
        self.decided.add(outline.cell.key)
        attributes = {one.name: getattr(found, one.name) for one in fields(found)}
        self.collector.add([BoundedProtrusion(**attributes, piece=piece)])

    def _short(self, share: Interval) -> Interval:
        """Round outwards, but not up to the ratio."""
        high = rounded_up(share[1])
        return -rounded_up(-share[0]), high if high < self.thresholds.ratio else share[1]

    def _set_of(self, outline: Outline) -> RegionSet | None:
        """Return the piece, or one cell of it, in a region complex that also has a region of another class."""
        key, network = outline.cell.key, self.forms.network
        if self.listing is not None and outline.is_convex:
            return RegionSet(self.listing, np.flatnonzero((self.listing.keys == key).all(1)))
        if self.listing is not None:
            rivals: Iterator[Key] = (tuple(one.tolist()) for one in self.listing.keys)
        else:
            inputs = (self.forms.box.from_cube([*map(Fraction, point.tolist())]) for point in self._rivals.values())
            rivals = map(network.key_exact, inputs)
        rival = next((one for one in rivals if one[-1] != key[-1]), None)
        return None if rival is None else cell_set(self.systems, [outline.cell], outline.cell, rival)


def _on_grid(box: Bounds) -> Bounds:
    """Round a box outwards to short numbers. Any box gives true bounds, and equal ones can share a search."""
    steps = [
        Fraction(2) ** (side.numerator.bit_length() - side.denominator.bit_length() - _GRID_BITS) for side in sides(box)
    ]
    return tuple(min(Fraction(1), math.ceil(bound / steps[n >> 1]) * steps[n >> 1]) for n, bound in enumerate(box))
