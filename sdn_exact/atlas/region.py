"""One region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import exact_box, is_interior
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Network, Pattern
from sdn_exact.model.numbers import short_text
from sdn_exact.rules.conjunction import Conjunction
from sdn_exact.runtime.display import Drawable
from sdn_exact.runtime.work import Work
from sdn_solvers.feasibility import Rules
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof


@dataclass(frozen=True)
class OnBoundary:
    """An input that lies in no region, with its own pattern and class."""

    point: Vector
    pattern: Pattern
    label: int

    def __repr__(self) -> str:
        own = f"{pattern_text(self.pattern)}, class {self.label}"
        return f"<{short_text(self.point)} is on a boundary; its own pattern is {own}>"


@dataclass(frozen=True)
class InnerBall:
    """An L∞ ball, in the inputs' units, that lies inside a region but for its surface."""

    center: Vector
    radius: Fraction


def pattern_text(pattern: Pattern) -> str:
    return " ".join(layer if isinstance(layer, str) else str(list(layer)) for layer in pattern) or "(none)"


@dataclass(frozen=True, eq=False)
class Region(Drawable):
    """The interior of the inputs with one pattern a layer and one class. It may be non-convex and disconnected."""

    forms: Forms
    key: Key
    region_complex: RegionComplex | None = field(default=None)

    @property
    def network(self) -> Network:
        return self.forms.network

    @property
    def domain(self) -> Domain:
        return self.forms.box

    @property
    def pattern(self) -> Pattern:
        return self.network.pattern(self.key)

    @property
    def label(self) -> int | None:
        """The class, or None in an atlas without classes."""
        return self.key[-1] if len(self.key) == self.network.first_units[-1] else None

    @property
    def index(self) -> int | None:
        """The region's place in its atlas, if that lists it."""
        rows = span(self.region_complex.keys, self.key) if self.region_complex else ()
        return rows[0] if rows else None

    @cached_property
    def witness(self) -> Vector:
        """An exact input deep inside, with few decimals."""
        from sdn_exact.geometry.witnesses import inner_ball

        return inner_ball(self.forms.inside(self.key), self.domain, self.domain.half_widths).center

    def contains(self, point: Any) -> bool:
        return self.domain.contains(self.network.point(point)) and locate(self.forms, point, len(self.key)) == self

    def rules(self) -> Conjunction:
        """Return the explicit and implicit rules on the inputs: as formulas, and as exact matrices."""
        return Conjunction.of(self.forms, self.key)

    def cells(self) -> Iterator[Conjunction]:
        """Yield, one at a time, disjoint convex cells whose closures cover the region."""
        from sdn_solvers.clause_search import ClauseSearch

        for cell in ClauseSearch(self.forms.inside(self.key)).cells():
            yield Conjunction.of(self.forms, self.key, Rules(cell.rows))

    def bounding_box(self) -> Domain:
        """Return the smallest closed box that holds the region, exactly."""
        return exact_box(self.forms, self.key)

    def chebyshev_ball(self) -> InnerBall:
        """Return the largest L∞ ball in one convex part of the region: in all of it, if it has no implicit rules."""
        from sdn_exact.geometry.witnesses import inner_ball

        return InnerBall(
            *inner_ball(self.forms.inside(self.key), self.domain, self.domain.half_widths, largest=True)[:2]
        )

    def neighbours(self) -> list[Region]:
        """Return every region that shares a boundary with this one. No other region need have been listed."""
        region_complex, index = self.region_complex, self.index
        if (
            region_complex
            and index is not None
            and not region_complex.known.pending
            and (region_complex.by_vertices or region_complex.known.edges is not None)
        ):
            edges = region_complex.edges()
            others = np.sort(edges[:, ::-1][edges == index])
            return [Region(self.forms, key_at(region_complex.keys, other), region_complex) for other in others]
        from sdn_exact.geometry.lp.driver import kernels_for

        walk = kernels_for(self.forms, len(self.key)).walk(np.array([self.key], np.int16), np.zeros(1, np.int64), None)
        return [Region(self.forms, key, region_complex) for key in sorted(set(map(tuple, walk.keys.tolist())))]

    def region_component(self, **running: Any) -> list[Region]:
        """Return the regions of this class that are joined to this one by common boundaries, by walking outwards."""
        from sdn_exact.geometry.lp.stages import reachable

        with Work(**running).timed() as work:
            return [Region(self.forms, key, self.region_complex) for key in reachable(self.forms, self.key, work)]

    def proof(self, of: str = "interior") -> Proof:
        """Prove the region's `interior` (that it is not empty), its `bounding_box` or its `chebyshev_ball`."""
        from sdn_exact.proofs.local import region_proof

        return region_proof(self.forms, self.key, of)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self.key == other.key and same_setting(self.forms, other.forms)

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<Region {self.network.key_text(self.key)}>"


def same_setting(first: Forms, second: Forms) -> bool:
    def setting(forms: Forms) -> tuple[Any, ...]:
        return forms.network.hash, forms.network.argmin, forms.box.lower, forms.box.upper

    return first is second or setting(first) == setting(second)


def locate(forms: Forms, point: Any, length: int, region_complex: RegionComplex | None = None) -> Region | OnBoundary:
    exact = forms.network.point(point)
    if not forms.box.contains(exact):
        raise DomainError(
            f"The point {short_text(exact)} is outside the domain {forms.box}. Give one inside, or widen the domain."
        )
    key = forms.network.key_exact(exact)
    if is_interior(forms, key[:length], forms.box.to_cube(exact)):
        return Region(forms, key[:length], region_complex)
    return OnBoundary(exact, forms.network.pattern(key), key[-1])
