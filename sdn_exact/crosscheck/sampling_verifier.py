"""The paper's sampling verifier: boxes by interval reasoning, then rejection sampling for everything else.

It is given every advantage that keeps it a sampler. A sample counts for whichever region it lands in, and a region
that turns up beside a boundary has its own boundaries sampled in the next round.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from sdn_exact.analysis.bounded_findings import wilson_interval
from sdn_exact.atlas.building import forms_on
from sdn_exact.crosscheck.candidates import Candidates, candidates
from sdn_exact.crosscheck.estimate import Estimate, EstimatedFinding, Shapes
from sdn_exact.crosscheck.explicit_rules import ExplicitRules, row_ranges, whole_cubes
from sdn_exact.crosscheck.sample_counts import SampleCounts, uniform
from sdn_exact.model.categories import only_slice
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.settings import number, whole
from sdn_exact.runtime.work import Work
from sdn_solvers.arrays import connected, distinct_pairs, distinct_rows, members
from sdn_solvers.matrix import Array, Matrix

SAMPLES, FEWEST_SAMPLES, MOST_SAMPLES = 1_000_000, 100, 10**10
NEIGHBOURHOOD = 1e-9
# Shares of the budget. What the boundaries and the balls do not need goes to the regions' own boxes.
_FOR_DOMAIN, _FOR_CANDIDATES, _FOR_BOUNDARIES, _FOR_BALLS = 0.1, 0.2, 0.4, 0.1
_BOUNDARY_ROUNDS, _TIGHTENING_ROUNDS = 4, 20
# A box costs as much as dozens of samples, and is of no use with fewer.
_SAMPLES_A_BOX, _BOXES_AT_LEAST = 100, 2000


def sample_verify(
    network: Network,
    domain: Domain | None = None,
    radius: Number = "4%",
    ratio: Number = "0.2",
    *,
    samples: int = SAMPLES,
    seed: int = 0,
    neighbourhood: float = NEIGHBOURHOOD,
    progress: bool = True,
) -> Estimate:
    """Estimate the regions, their graph, and the paper's islands and protrusions with at most `samples` forward passes.

    Parameters
    ----------
    network : Network
    domain : Domain, optional
        Default: the one stored in the network.
    radius, ratio : number or str
        The thresholds of islands and protrusions, as for `verify`.
    samples : int
        The budget of forward passes.
    seed : int
    neighbourhood : float
        An edge is two samples on either side of a boundary point, within this share of each axis.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Estimate
        Nothing in it is proved.

    Examples
    --------
    >>> absolute = sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [-1]], [sx.Relu()], domain=sx.Box(-2, 2))
    >>> sx.sample_verify(absolute, samples=1000).verdict
    'estimated_robust'
    """
    forms = forms_on(network, only_slice(forms_on(network, domain).box, "The sampling verifier"))
    sampler = Sampler(forms, Thresholds.read(radius, ratio), seed, neighbourhood, Work(progress=progress))
    return sampler.run(samples)


class Sampler:
    """Runs at several budgets share their candidates, and nothing else."""

    def __init__(self, forms: Forms, thresholds: Thresholds, seed: int, neighbourhood: float, work: Work) -> None:
        self.rules, self.thresholds, self.work = ExplicitRules(forms), thresholds, work
        self.seed, self.reach = whole("seed", seed, 0), 2 * number("neighbourhood", neighbourhood, 1e-15, 0.1)

    @cached_property
    def candidates(self) -> Candidates:
        return candidates(self.rules, np.random.default_rng(self.seed), self.work)

    def run(self, samples: int) -> Estimate:
        samples = whole("samples", samples, FEWEST_SAMPLES, MOST_SAMPLES)
        with np.errstate(all="ignore"), self.work.bar("sampling", "samples", samples) as advance:
            return _SamplingRun(self, SampleCounts(self.rules.forms, advance), samples).estimate()


class _SamplingRun:
    def __init__(self, sampler: Sampler, seen: SampleCounts, samples: int) -> None:
        self.sampler, self.rules, self.seen, self.samples = sampler, sampler.rules, seen, samples
        self.forms, self.thresholds = sampler.rules.forms, sampler.thresholds
        self.random = np.random.default_rng([sampler.seed, samples])
        self.most_boxes = max(_BOXES_AT_LEAST, samples // _SAMPLES_A_BOX)
        self._boxes = whole_cubes(0, self.forms.dimension)
        self._totals = np.zeros((0, self.forms.dimension + 1))  # the accepted samples' sum, and their count

    def estimate(self) -> Estimate:
        seen, found, everywhere = self.seen, self.sampler.candidates, int(_FOR_DOMAIN * self.samples)
        for _, points in self._draws(whole_cubes(1, self.forms.dimension), everywhere):
            self._accept(seen.see(points), points)
        for _, points in self._draws(found.boxes, int(_FOR_CANDIDATES * self.samples)):
            seen.see(points)
        pairs = self._boundaries(int(_FOR_BOUNDARIES * self.samples))
        explored = len(self._boxes)
        for_balls = int(_FOR_BALLS * self.samples) if self.thresholds.ratio else 0
        shapes = self._measure(self.samples - seen.spent - for_balls, everywhere)
        keys, places = distinct_rows(seen.keys)
        order, edges = np.argsort(places), distinct_pairs(places[pairs])
        shapes = Shapes(*(column[order] for column in shapes))
        labels = connected(len(keys), edges[keys[edges[:, 0], -1] == keys[edges[:, 1], -1]])
        findings = self._findings(keys, labels, shapes, seen.witnesses[order], order < explored, for_balls)
        run = self.samples, self.sampler.seed, seen.spent
        return Estimate(self.forms, self.thresholds, *run, keys, edges, labels, shapes, findings, self._notes())

    def _notes(self) -> tuple[str, ...]:
        notes, found = [], self.sampler.candidates
        if found.thinned:
            notes.append(f"There were too many candidate boxes: {len(found.keys):,} were drawn at random.")
        if len(self.seen) > self.most_boxes:
            notes.append(f"The budget allows boxes and boundaries for only the first {self.most_boxes:,} regions seen.")
        return tuple(notes)

    def _draws(self, boxes: Array, samples: int) -> Iterator[tuple[Array, Array]]:
        for owners in self.seen.shares(samples, len(boxes), self.random):
            yield owners, uniform(boxes[owners], self.random)

    def _accept(self, regions: Array, points: Array) -> None:
        self._totals = np.pad(self._totals, ((0, len(self.seen) - len(self._totals)), (0, 0)))
        np.add.at(self._totals, regions, np.column_stack([points, np.ones(len(points))]))

    def _region_boxes(self) -> Array:
        """Return a box for each region seen so far, up to a limit. It holds their samples, whatever rounding did."""
        new = self.rules.boxes(self.seen.keys[len(self._boxes) : self.most_boxes], _TIGHTENING_ROUNDS)
        self._boxes, hulls = np.concatenate([self._boxes, new]), self.seen.hulls[: self.most_boxes]
        return np.stack([np.fmin(self._boxes[:, 0], hulls[:, 0]), np.fmax(self._boxes[:, 1], hulls[:, 1])], axis=1)

    def _boundaries(self, samples: int) -> Array:
        """Return the pairs of regions found on either side of points on the explicit boundaries."""
        pairs, end = [np.zeros((0, 2), np.int64)], self.seen.spent + samples
        for rounds_left in range(_BOUNDARY_ROUNDS, 0, -1):
            boxes, draws = self._region_boxes(), (end - self.seen.spent) // (2 * rounds_left)
            for owners in self.seen.shares(draws, len(boxes), self.random):
                points = self._on_boundaries(owners, boxes)
                steps = self.random.uniform(-self.sampler.reach, self.sampler.reach, points.shape)
                sides = np.stack([points + steps, points - steps], axis=1)
                sides = sides[(abs(sides) < 1).all((1, 2))].reshape(-1, self.forms.dimension)
                pairs.append(distinct_pairs(self.seen.see(sides).reshape(-1, 2)))
        return np.concatenate(pairs)

    def _on_boundaries(self, owners: Array, boxes: Array) -> Array:
        """Draw from each owner's box, then move along one axis onto a random explicit boundary that meets the box."""
        regions, places = np.unique(owners, return_inverse=True)
        rows = np.concatenate(
            [self.rules.rows(self.seen.keys[regions[batch]]) for batch in self.rules.batches(len(regions))]
        )
        meets = (row_ranges(rows, boxes[regions])[0] < self.sampler.reach) & rows[:, :, :-1].any(2)
        nth = (self.random.random(len(owners)) * meets.sum(1)[places]).astype(int)
        planes, own = rows[places, np.argsort(~meets, axis=1, kind="stable")[places, nth]], boxes[owners]
        points, each = uniform(own, self.random), np.arange(len(owners))
        axis = (abs(planes[:, :-1]) * (own[:, 1] - own[:, 0])).argmax(1)
        points[each, axis] -= ((planes[:, :-1] * points).sum(1) + planes[:, -1]) / planes[each, axis]
        return points[abs(points - own.mean(1))[each, axis] <= np.ptp(own, axis=1)[each, axis] / 2 + self.sampler.reach]

    def _measure(self, samples: int, everywhere: int) -> Shapes:
        """Rejection-sample each region's box. Samples of the whole domain are uniform there too, so they are pooled."""
        boxes = self._region_boxes()
        drawn = np.zeros(len(boxes))
        for owners, points in self._draws(boxes, samples):
            accepted = self.seen.see(points) == owners
            self._accept(owners[accepted], points[accepted])
            drawn += np.bincount(owners, minlength=len(boxes))
        self._accept(np.zeros(0, np.int64), boxes[:0, 0])
        densities = np.full(len(self.seen), float(everywhere))
        densities[: len(boxes)] += np.nan_to_num(drawn / (np.ptp(boxes, axis=1) / 2).prod(1))
        sums, hits, hulls = self._totals[:, :-1], self._totals[:, -1:], self.seen.hulls
        return Shapes(hits[:, 0] / densities, np.where(hits > 0, sums / hits, hulls.mean(1)), hulls[:, 0], hulls[:, 1])

    def _findings(
        self, keys: Array, labels: Array, shapes: Shapes, witnesses: Array, explored: Array, samples: int
    ) -> list[EstimatedFinding]:
        """Only `explored` regions, whose boundaries were sampled, can be findings: any other would look isolated."""
        network, box, scales = self.forms.network, self.forms.box, self.thresholds.scales(self.forms.box)

        def finding(kind: str, regions: list[int], center: Array, size: float, *share: object) -> EstimatedFinding:
            witness, middle = map(tuple, box.from_cube_floats(np.array([witnesses[regions[0]], center])).tolist())
            patterns, label = [*map(network.pattern, keys[regions].tolist())], int(keys[regions[0], -1])
            return EstimatedFinding(kind, label, tuple(regions), patterns, witness, middle, float(size), *share)  # type: ignore[arg-type]

        components, (order, starts) = shapes.merged(labels), members(labels, labels.max() + 1)
        sizes, radii = components.radii(scales), shapes.radii(scales)
        small = (sizes < to_float(self.thresholds.radius)) & (keys[:, -1] != keys[0, -1]).any()
        islands = [
            finding("island", order[starts[n] : starts[n + 1]].tolist(), components.centers[n], sizes[n])
            for n in np.flatnonzero(small & (np.bincount(labels, explored) > 0))
        ]
        others = np.flatnonzero(~small[labels] & explored)
        reaches = radii[others, None] / Matrix.of(scales).floats
        hits, trials = self._ball_hits(shapes.centers[others], reaches, keys[others, -1], samples)
        protrusions = [
            finding("protrusion", [n], shapes.centers[n], radii[n], hit / trial, wilson_interval(hit, trial))
            for n, hit, trial in zip(others.tolist(), hits, trials)
            if hit < to_float(self.thresholds.ratio) * trial
        ]
        return sorted(islands, key=lambda one: one.size) + sorted(protrusions, key=lambda one: one.share or 0)

    def _ball_hits(self, centers: Array, reaches: Array, classes: Array, samples: int) -> list[list[int]]:
        """Return how many samples of each ball had its class, and how many it got."""
        counts = np.zeros((2, len(centers)), np.int64)
        for owners, points in self._draws(np.stack([centers - reaches, centers + reaches], axis=1), samples):
            counts[0] += np.bincount(owners[self.seen.classify(points) == classes[owners]], minlength=len(centers))
            counts[1] += np.bincount(owners, minlength=len(centers))
        return counts.tolist()
