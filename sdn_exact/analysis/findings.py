"""Components, and the islands and protrusions among them and their pieces."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sdn_exact.analysis.balls import LimitingBall, Real
from sdn_exact.analysis.near_records import NearRecords
from sdn_exact.analysis.places import categories_in_words, point_in_words
from sdn_exact.atlas.region import Region
from sdn_exact.errors import OptionError
from sdn_exact.geometry.hit_and_run import hit_and_run
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.region_sets import RegionSet
from sdn_exact.model.domain import Domain
from sdn_exact.model.fields import record_json
from sdn_exact.model.network import Key, Network, Pattern
from sdn_exact.model.numbers import Numbers, exact_text, json_number, to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Drawable
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.rounding import TINY

if TYPE_CHECKING:
    from sdn_exact.geometry.witnesses import Ball
    from sdn_exact.proofs.proof import Proof

Kind = Literal["island", "protrusion"]

_SAMPLED_CELLS = 64


@dataclass(frozen=True, eq=False)
class Component(Drawable):
    """A set of inputs of one class, connected through (d-1)-dimensional contacts.

    `Report.components` and `component_at` give these.

    Attributes
    ----------
    region_set : RegionSet
        The regions, and if they are known the convex cells, that it is made of.
    ball : LimitingBall
        Its limiting ball, volume and bounding box.

    Examples
    --------
    >>> components = sx.verify(sx.example()).components
    >>> len(components), sum(component.ball.volume for component in components)
    (5, Fraction(1, 1))
    """

    region_set: RegionSet = field(repr=False)
    ball: LimitingBall

    @property
    def label(self) -> int:
        """The class."""
        return self.region_set.label

    @property
    def network(self) -> Network:
        """The network that it belongs to."""
        return self.region_set.region_complex.forms.network

    @property
    def regions(self) -> list[Region]:
        """The regions that it lies in."""
        region_complex = self.region_set.region_complex
        whole = None if region_complex.partial else region_complex
        return [Region(region_complex.forms, key_at(region_complex.keys, i), whole) for i in self.region_set.regions]

    @property
    def region_count(self) -> int | None:
        """How many regions it lies in; or None if they were not listed, so that `regions` has only some."""
        return len(self.region_set.regions)

    @property
    def patterns(self) -> list[Pattern]:
        """The activation pattern of each of its regions."""
        keys = self.region_set.region_complex.keys[self.region_set.regions]
        return [*map(self.network.pattern, keys.tolist())]

    def contains(self, point: Numbers) -> bool:
        """Decide exactly whether an input lies in this set, taking its own pattern and class on a boundary.

        Parameters
        ----------
        point : array
        """
        return self.region_set.contains(self.network.point(point))

    def exact_ball(self) -> LimitingBall:
        """Return the limiting ball in Fractions. It needs at most four free inputs, and is slow for a large set."""
        region_complex = self.region_set.region_complex
        if self.region_set.cells is None or not region_complex.measurable:
            raise OptionError("An exact ball needs the pieces, and at most four free inputs. Use ball.radius_bounds.")
        box = region_complex.forms.box
        return LimitingBall.exact(region_complex.measures.solid(self.region_set.cells), box, box.half_widths)

    def sample(self, count: int, seed: int = 0) -> Array:
        """Return float inputs, each proved to lie in this set. They are spread out, but not exactly uniform.

        Parameters
        ----------
        count : int
        seed : int, default 0

        Returns
        -------
        ndarray (count, inputs)

        Raises
        ------
        OptionError
            If the set is thinner than the spacing of floats.
        """
        from sdn_exact.geometry.witnesses import found_point

        random, box = np.random.default_rng(seed), self.region_set.region_complex.forms.box
        some, draws = _draw_by_volume(self.region_set, random)
        steps = 20 + 8 * len(box.free)
        ends = [
            hit_and_run(problem, found_point(problem), 2 * count * drawn // _SAMPLED_CELLS + 2, steps, random)[-1]
            for problem, drawn in zip(some.problems(), draws)
        ]
        inside = filter(self.contains, box.from_cube_floats(random.permutation(np.vstack(ends))))
        points = [point for _, point in zip(range(count), inside)]
        if len(points) < count:
            raise OptionError(
                "Too few float64 inputs lie in this set: it is thinner than their spacing. Use its witness."
            )
        return np.array(points).reshape(count, len(box))

    def to_json(self) -> dict[str, Any]:
        """Return this set as the JSON of `verify` lists it."""
        return {"class": self.label, "regions": self.region_count, **self.ball.to_json()}


def _draw_by_volume(region_set: RegionSet, random: np.random.Generator) -> tuple[RegionSet, list[int]]:
    """Draw some of a set's cells, or else its regions, and say how often each came up. Unknown volumes count alike."""
    region_complex, regions, cells = region_set.region_complex, region_set.regions, region_set.cells
    members = regions if cells is None else cells
    is_measured = cells is not None and region_complex.measurable
    weights = region_complex.measures.moments.volumes[members] + TINY if is_measured else np.ones(len(members))
    chosen, draws = np.unique(random.choice(members, _SAMPLED_CELLS, p=weights / weights.sum()), return_counts=True)
    drawn = RegionSet(region_complex, chosen) if cells is None else RegionSet(region_complex, regions, chosen)
    return drawn, draws.tolist()


@dataclass(frozen=True)
class AdversarialPair:
    """Two close inputs of different classes.

    Attributes
    ----------
    inside, outside : tuple of Fraction
        The first lies in the finding.
    labels : pair of int
        Their classes, in exact arithmetic.
    replayed : pair of int
        Their classes in the model's own float type.
    """

    inside: Vector
    outside: Vector
    labels: tuple[int, int]
    replayed: tuple[int, int]

    @property
    def distance(self) -> Fraction:
        """The L∞ distance between the two."""
        return max(abs(a - b) for a, b in zip(self.inside, self.outside))


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Component):
    """An island or a protrusion: a small or thin set of one class, where adversarial examples live.

    Before the pieces are known, an island finding is a region component that is made of one island or more.

    Attributes
    ----------
    region_set, ball
        As for `Component`.
    kind : {"island", "protrusion"}
    evidence : {"proved", "estimated"}
        An estimate never decides a verdict.
    thresholds : Thresholds
        Those of the run that found it.
    witness : tuple of Fraction
        An input deep inside.
    depth : Fraction
        The radius of an L∞ ball about the witness that lies inside.
    witness_replayed : int
        The witness's class in the model's own float type.
    pair : AdversarialPair
        Two inputs of different classes, the first inside.
    touches_domain_edge : bool
        If so, the domain may have cut it from something larger.
    share_bounds : pair of numbers or None
        For a protrusion, its class's share of its limiting ball: proved bounds, or an estimate's 95% interval.
    categories : tuple of str
        The names of the one-hot inputs that are 1 in its slice, for each group that the domain leaves open.
    records : NearRecords or None
        If `verify` was given `rows`: those that lie in it, and the nearest.

    Examples
    --------
    >>> net = sx.example()
    >>> island = sx.verify(net).findings[0]
    >>> island.kind, island.contains(island.witness)
    ('island', True)
    >>> net.classify_exact(island.pair.inside), net.classify_exact(island.pair.outside)
    (0, 1)
    """

    kind: Kind
    evidence: Literal["proved", "estimated"]
    thresholds: Thresholds
    witness: Vector
    depth: Fraction
    witness_replayed: int
    pair: AdversarialPair
    touches_domain_edge: bool
    share_bounds: tuple[Real, Real] | None = None
    categories: tuple[str, ...] = ()
    records: NearRecords | None = None
    _marked: Domain | None = None  # The search for islands works on a box without marks.

    @staticmethod
    def with_witnesses(
        region_set: RegionSet,
        ball: LimitingBall,
        thresholds: Thresholds,
        kind: Kind,
        evidence: Literal["proved", "estimated"],
        touches_domain_edge: bool,
        share_bounds: tuple[Real, Real] | None = None,
        deep: Ball | None = None,
    ) -> Finding:
        """Make a finding, with a witness in the set's first cell or region and an adversarial pair.

        Parameters
        ----------
        region_set, ball, thresholds, kind, evidence, touches_domain_edge, share_bounds
            The attributes that are already known.
        deep : Ball, optional
            The witness and its depth, if they are known too.
        """
        from sdn_exact.geometry.witnesses import adversarial_pair, inner_ball

        forms, problem = region_set.region_complex.forms, next(region_set.problems())
        scales = thresholds.scales(forms.box)
        deep = deep or inner_ball(problem, forms.box, scales)
        inside, outside = adversarial_pair(region_set, problem.forms, deep, scales)
        floats = [[*map(to_float, point)] for point in (deep.center, inside, outside)]
        replayed = forms.network.classify(floats, forms.network.dtype).tolist()
        labels = region_set.label, forms.network.classify_exact(outside)
        pair = AdversarialPair(inside, outside, labels, (replayed[1], replayed[2]))
        return Finding(
            region_set,
            ball,
            kind,
            evidence,
            thresholds,
            witness=deep.center,
            depth=deep.radius,
            witness_replayed=replayed[0],
            pair=pair,
            touches_domain_edge=touches_domain_edge,
            share_bounds=share_bounds,
        )

    @property
    def share(self) -> Real | None:
        """The middle of `share_bounds`."""
        return self.share_bounds and sum(self.share_bounds) / 2

    @property
    def domain(self) -> Domain:
        """The domain, or the slice of it, that it lies in."""
        return self._marked or self.region_set.region_complex.forms.box

    @property
    def record(self) -> dict[str, Fraction | str]:
        """The witness as a raw record: a number or a category for each column."""
        return self.domain.record(self.witness)

    @property
    def categories_text(self) -> str:
        """Its `categories` in words, such as "occupation = Sales"."""
        return categories_in_words(self.domain, self.categories)

    @property
    def rounding_changes_class(self) -> bool:
        """Whether the witness or the pair gets another class in the model's own float type."""
        return (self.witness_replayed, *self.pair.replayed) != (self.label, *self.pair.labels)

    @property
    def rank(self) -> tuple[bool, float, int, bool, bool, float, Key, Vector]:
        """The sort key: proved first; then nearest to the records, islands, clear of the edge, and smallest."""
        measure = self.share if self.kind == "protrusion" else self._ranked_size
        nearness = (to_float(self.records.upper), -len(self.records.inside)) if self.records else (math.inf, 0)
        order = self.evidence != "proved", *nearness, self.kind != "island", self.touches_domain_edge
        first_key = key_at(self.region_set.region_complex.keys, int(self.region_set.regions.min()))
        return *order, float(f"{to_float(measure or 0):.5g}"), first_key, self.witness

    @property
    def _ranked_size(self) -> Real:
        """With many inputs only some methods find an island's radius, but all find the longest side of its box."""
        region_complex = self.region_set.region_complex
        if region_complex.measurable:
            return self.ball.at_hand.size or self.ball.at_hand.size_bounds[1]
        box, (lower, upper) = region_complex.forms.box, self.ball.box
        axes = zip(box.free, self.thresholds.scales(box), box.half_widths)
        return float(f"{max(to_float((upper[i] - lower[i]) * scale / half) for i, scale, half in axes):.3g}")

    def proof(self) -> Proof:
        """Return a proof that this is an island or a protrusion."""
        from sdn_exact.proofs.whole_domain import StatedVerdict, whole_domain_proof

        if self.evidence != "proved":
            raise OptionError(
                "An estimate has no proof. Raise limits.estimates, or verify a slice with at most four free inputs "
                "through its witness."
            )
        stage = "region_components" if self.region_set.cells is None and not self.network.continuous else "components"
        verdict = StatedVerdict(self.thresholds, [(self.kind, self.witness)], complete=False)
        return whole_domain_proof(
            self.region_set.region_complex, stage, Work(), verdict, f"At {self.thresholds}: {self!r}."
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "evidence": self.evidence,
            **super().to_json(),
            "categories": [*self.categories],
            "patterns": self.patterns,
            "witness": [*map(exact_text, self.witness)],
            "record": record_json(self.domain, self.witness),
            "records": self.records and self.records.to_json(),
            "depth": json_number(self.depth),
            "touches_domain_edge": self.touches_domain_edge,
            "share": None if self.share is None else json_number(self.share),
            "share_bounds": self.share_bounds and [*map(json_number, self.share_bounds)],
            "pair": {
                "inputs": [[*map(exact_text, point)] for point in (self.pair.inside, self.pair.outside)],
                "classes": self.pair.labels,
                "distance": json_number(self.pair.distance),
            },
            "replay": {
                "dtype": self.network.dtype,
                "classes": [self.witness_replayed, *self.pair.replayed],
                "rounding_changes_class": self.rounding_changes_class,
            },
        }

    def _share_text(self) -> str:
        low, high = (f"{to_float(bound):.2g}" for bound in self.share_bounds or ())
        return f"share {low}" if low == high else f"share {low} to {high}"

    def __repr__(self) -> str:
        ball = self.ball.at_hand
        size = self.thresholds.length_text(ball.size_bounds[1] if ball.size is None else ball.size)
        facts = [f"radius <= {size}" if ball.size is None else f"radius {size}"]
        if self.share is not None:
            facts.append(self._share_text())
        if self.touches_domain_edge:
            facts.append("at the domain's edge")
        if self.region_count is None:
            facts.append("regions not listed")
        if self.rounding_changes_class:
            facts.append(f"{self.network.dtype} rounding changes a class")
        if self.records is not None:
            facts.append(self.records.text(self.thresholds))
        kind = self.kind if self.evidence == "proved" else f"estimated {self.kind}"
        place = point_in_words(self.domain, self.witness)
        if self.categories:
            place += f" for {self.categories_text}"
        return f"{kind} of class {self.network.class_name(self.label)} at {place}: {', '.join(facts)}"
