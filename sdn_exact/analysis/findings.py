"""Components, and the islands and protrusions among them and their pieces."""

from __future__ import annotations

from dataclasses import dataclass, field
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.analysis.balls import LimitingBall, Real
from sdn_exact.atlas.region import Region
from sdn_exact.errors import OptionError
from sdn_exact.geometry.hit_and_run import hit_and_run
from sdn_exact.geometry.keys import key_at
from sdn_exact.geometry.region_sets import RegionSet
from sdn_exact.model.network import Network, Pattern
from sdn_exact.model.numbers import exact_text, json_number, short_text, to_float
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Drawable
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Array, Vector
from sdn_solvers.rounding import TINY

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

_SAMPLED_CELLS = 64


@dataclass(frozen=True, eq=False)
class Component(Drawable):
    """A connected set of one class: a component, or a piece."""

    region_set: RegionSet = field(repr=False)
    ball: LimitingBall

    @property
    def label(self) -> int:
        return self.region_set.label

    @property
    def network(self) -> Network:
        return self.region_set.region_complex.forms.network

    @property
    def regions(self) -> list[Region]:
        region_complex = self.region_set.region_complex
        return [
            Region(
                region_complex.forms,
                key_at(region_complex.keys, region),
                None if region_complex.partial else region_complex,
            )
            for region in self.region_set.regions
        ]

    @property
    def patterns(self) -> list[Pattern]:
        return [
            self.network.pattern(key) for key in self.region_set.region_complex.keys[self.region_set.regions].tolist()
        ]

    def contains(self, point: Any) -> bool:
        """Decide exactly whether an input lies in this set, taking its own pattern and class on a boundary."""
        return self.region_set.contains(self.network.point(point))

    def exact_ball(self) -> LimitingBall:
        """Return the limiting ball in Fractions. It needs at most four free inputs, and is slow for a large set."""
        region_complex = self.region_set.region_complex
        if self.region_set.cells is None or not region_complex.measurable:
            raise OptionError("An exact ball needs the pieces, and at most four free inputs. Use ball.radius_bounds.")
        return LimitingBall.exact(
            region_complex.measures.solid(self.region_set.cells),
            region_complex.forms.box,
            region_complex.forms.box.half_widths,
        )

    def sample(self, count: int, seed: int = 0) -> Array:
        """Return `count` float inputs, each proved to lie in this set. They are spread out, but not exactly uniform."""
        from sdn_exact.geometry.witnesses import found_point

        random, box = np.random.default_rng(seed), self.region_set.region_complex.forms.box
        members = self.region_set.regions if self.region_set.cells is None else self.region_set.cells
        measured = self.region_set.cells is not None and self.region_set.region_complex.measurable
        weights = (
            self.region_set.region_complex.measures.moments.volumes[members] + TINY
            if measured
            else np.ones(len(members))
        )
        chosen, draws = np.unique(random.choice(members, _SAMPLED_CELLS, p=weights / weights.sum()), return_counts=True)
        some = (
            RegionSet(self.region_set.region_complex, chosen)
            if self.region_set.cells is None
            else RegionSet(self.region_set.region_complex, self.region_set.regions, chosen)
        )
        ends = [
            hit_and_run(
                problem, found_point(problem), 2 * count * share // _SAMPLED_CELLS + 2, 20 + 8 * len(box.free), random
            )[-1]
            for problem, share in zip(some.problems(), draws.tolist())
        ]
        inside = filter(self.contains, box.from_cube_floats(random.permutation(np.vstack(ends))))
        points = [point for _, point in zip(range(count), inside)]
        if len(points) < count:
            raise OptionError(
                "Too few float64 inputs lie in this set: it is thinner than their spacing. Use its witness."
            )
        return np.array(points).reshape(count, len(box))

    def to_json(self) -> dict[str, Any]:
        return {"class": self.label, "regions": len(self.region_set.regions), **self.ball.to_json()}


@dataclass(frozen=True)
class Pair:
    """Two close inputs with different exact classes. `replayed` are their classes in the model's own float type."""

    inside: Vector
    outside: Vector
    labels: tuple[int, int]
    replayed: tuple[int, int]

    @property
    def distance(self) -> Fraction:
        return max(abs(a - b) for a, b in zip(self.inside, self.outside))


@dataclass(frozen=True, eq=False, repr=False)
class Finding(Component):
    """An island or a protrusion. The L∞ ball of radius `depth` about `witness` lies inside it.

    `share_bounds` are proved if `evidence` is "proved", and a 95% confidence interval if it is "estimated".
    Before the pieces are known, an island finding is a region component that is made of one island or more.
    """

    kind: str
    evidence: str
    thresholds: Thresholds
    witness: Vector
    depth: Fraction
    witness_replayed: int
    pair: Pair
    touches_domain_edge: bool
    share_bounds: tuple[Real, Real] | None = None

    @staticmethod
    def shown(region_set: RegionSet, ball: LimitingBall, thresholds: Thresholds, **details: Any) -> Finding:
        """Complete a finding with the inputs that show it. The witness lies in the part's first cell or region."""
        from sdn_exact.geometry.witnesses import adversarial_pair, inner_ball

        forms, problem = region_set.region_complex.forms, next(region_set.problems())
        scales = thresholds.scales(forms.box)
        deep = inner_ball(problem, forms.box, scales)
        inside, outside = adversarial_pair(region_set, problem.forms, deep, scales)
        floats = [[*map(to_float, point)] for point in (deep.center, inside, outside)]
        replayed = forms.network.classify(floats, forms.network.dtype).tolist()
        pair = Pair(
            inside, outside, (region_set.label, forms.network.classify_exact(outside)), (replayed[1], replayed[2])
        )
        return Finding(
            region_set,
            ball,
            thresholds=thresholds,
            witness=deep.center,
            depth=deep.radius,
            witness_replayed=replayed[0],
            pair=pair,
            **details,
        )

    @property
    def share(self) -> Real | None:
        """The middle of `share_bounds`."""
        return self.share_bounds and sum(self.share_bounds) / 2

    @property
    def rounding_changes_class(self) -> bool:
        return (self.witness_replayed, *self.pair.replayed) != (self.label, *self.pair.labels)

    @property
    def rank(self) -> tuple[Any, ...]:
        """Proved before estimated, islands first, enclosed before cut by the domain, then the smallest."""
        measure = self.share if self.kind == "protrusion" else self.ball.size or self.ball.size_bounds[1]
        order = self.evidence != "proved", self.kind != "island", self.touches_domain_edge
        return *order, float(f"{to_float(measure or 0):.5g}"), int(self.region_set.regions.min()), self.witness

    def proof(self) -> Proof:
        """Return a proof that this is an island or a protrusion."""
        from sdn_exact.proofs.surveys import Verdict, survey_proof

        if self.evidence != "proved":
            raise OptionError(
                "An estimate has no proof. Verify a slice with at most four free inputs through its witness."
            )
        if self.region_set.region_complex.partial:
            raise OptionError("This island was found before the search ended. Let verify finish the region components.")
        stage = "region_components" if self.region_set.cells is None and not self.network.continuous else "components"
        verdict = Verdict(self.thresholds, [(self.kind, self.witness)], complete=False)
        return survey_proof(self.region_set.region_complex, stage, Work(), verdict, f"At {self.thresholds}: {self!r}.")

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "evidence": self.evidence,
            **super().to_json(),
            "patterns": self.patterns,
            "witness": [*map(exact_text, self.witness)],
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
        size = self.thresholds.length_text(self.ball.size_bounds[1] if self.ball.size is None else self.ball.size)
        facts = [f"radius {'<= ' * (self.ball.size is None)}{size}"]
        facts += [] if self.share is None else [self._share_text()]
        facts += ["at the domain's edge"] * self.touches_domain_edge
        facts += [f"{self.network.dtype} rounding changes a class"] * self.rounding_changes_class
        kind = self.kind if self.evidence == "proved" else f"estimated {self.kind}"
        return (
            f"{kind} of class {self.network.class_name(self.label)} at {short_text(self.witness)}: {', '.join(facts)}"
        )
