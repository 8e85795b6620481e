"""One region."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.problems import region_problem
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import exact_box, is_interior
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Network, Pattern
from sdn_exact.model.numbers import Numbers, short_text
from sdn_exact.rules.conjunction import Conjunction
from sdn_exact.runtime.display import Drawable
from sdn_exact.runtime.solvers import chosen_solver
from sdn_exact.runtime.work import Running, Work
from sdn_solvers.literals import Rules
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof


@dataclass(frozen=True)
class OnBoundary:
    """An input that lies in no region.

    Attributes
    ----------
    point : tuple of Fraction
    pattern : tuple
        The activation pattern of the point itself.
    label : int
        Its class.
    """

    point: Vector
    pattern: Pattern
    label: int

    def __repr__(self) -> str:
        own = f"{pattern_text(self.pattern)}, class {self.label}"
        return f"<{short_text(self.point)} is on a boundary; its own pattern is {own}>"


@dataclass(frozen=True)
class InnerBall:
    """An L∞ ball, in the inputs' units, that lies inside a region but for its surface.

    Attributes
    ----------
    center : tuple of Fraction
    radius : Fraction
    """

    center: Vector
    radius: Fraction


def pattern_text(pattern: Pattern) -> str:
    return " ".join(layer if isinstance(layer, str) else str(list(layer)) for layer in pattern) or "(none)"


@dataclass(frozen=True, eq=False)
class Region(Drawable):
    """The interior of the inputs with one activation pattern and one class.

    With doors it may be non-convex and disconnected. Take one from an `Atlas`, or from `region_at`.

    Attributes
    ----------
    forms : Forms
        The network on its domain.
    key : tuple of int
        The phase of every unit, then the class.
    region_complex : RegionComplex or None
        That of its atlas, if it came from one.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> region = sx.region_at(net, [0.75])
    >>> print(region.label, region.bounding_box(), region.neighbours())
    1 [0.5, 1] [<Region class 0>]
    """

    forms: Forms
    key: Key
    region_complex: RegionComplex | None = None

    @property
    def network(self) -> Network:
        """The network whose region this is."""
        return self.forms.network

    @property
    def domain(self) -> Domain:
        """The box that the region is cut to."""
        return self.forms.box

    @property
    def pattern(self) -> Pattern:
        """Each layer's activation pattern."""
        return self.network.pattern(self.key)

    @property
    def label(self) -> int | None:
        """The class, or None in an atlas without classes."""
        return self.key[-1] if len(self.key) == self.network.key_length(with_class=True) else None

    @property
    def index(self) -> int | None:
        """The region's place in its atlas, if that lists it."""
        rows = span(self.region_complex.keys, self.key) if self.region_complex else ()
        return rows[0] if rows else None

    @cached_property
    def witness(self) -> Vector:
        """An exact input deep inside, with few decimals."""
        from sdn_exact.geometry.witnesses import inner_ball

        return inner_ball(region_problem(self.forms, self.key), self.domain, self.domain.half_widths).center

    def contains(self, point: Numbers) -> bool:
        """Decide exactly whether an input lies in the region, and so not on its boundary with another.

        Parameters
        ----------
        point : array
        """
        return self.domain.contains(self.network.point(point)) and locate(self.forms, point, len(self.key)) == self

    def rules(self) -> Conjunction:
        """Return the explicit and implicit rules on the inputs: as formulas, and as exact matrices."""
        return Conjunction.of(self.forms, self.key)

    def cells(self) -> Iterator[Conjunction]:
        """Yield, one at a time, disjoint convex cells whose closures cover the region."""
        from sdn_solvers.clause_search import ClauseSearch

        for cell in ClauseSearch(region_problem(self.forms, self.key)).cells():
            yield Conjunction.of(self.forms, self.key, Rules(cell.rows))

    def bounding_box(self) -> Domain:
        """Return the smallest closed box that holds the region, exactly."""
        return exact_box(self.forms, self.key)

    def chebyshev_ball(self) -> InnerBall:
        """Return the largest L∞ ball in one convex cell of the region: in all of it, if it has no implicit rules."""
        from sdn_exact.geometry.witnesses import inner_ball

        ball = inner_ball(region_problem(self.forms, self.key), self.domain, self.domain.half_widths, largest=True)
        return InnerBall(ball.center, ball.radius)

    def neighbours(self, *, solver: str | None = None) -> list[Region]:
        """Return every region that shares a boundary with this one. No other region need have been listed.

        Parameters
        ----------
        solver : {"auto", "highs"}, optional
            As for `regions`. Default: that of the region's atlas.
        """
        solver = self._solver(solver)
        region_complex, index = self.region_complex, self.index
        if region_complex and index is not None and _has_cheap_edges(region_complex):
            edges = region_complex.edges()
            others = np.sort(edges[:, ::-1][edges == index])
            return [Region(self.forms, key_at(region_complex.keys, other), region_complex) for other in others]
        from sdn_exact.geometry.lp.searches import search_for

        walk = search_for(solver, self.forms, len(self.key)).walk(
            np.array([self.key], np.int16), np.zeros(1, np.int64), None
        )
        return [Region(self.forms, key, region_complex) for key in sorted(set(map(tuple, walk.keys.tolist())))]

    def region_component(self, **running: Unpack[Running]) -> list[Region]:
        """Return the regions of this class that are joined to this one by common boundaries, by walking outwards.

        Parameters
        ----------
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.
        """
        from sdn_exact.geometry.lp.tasks import reachable

        with Work(**running | {"solver": self._solver(running.get("solver"))}).timed() as work:
            return [Region(self.forms, key, self.region_complex) for key in reachable(self.forms, self.key, work)]

    def _solver(self, asked: str | None) -> str:
        return chosen_solver(self.region_complex.solver if self.region_complex and asked is None else asked)

    def proof(self, of: str = "interior") -> Proof:
        """Return a proof that the region is not empty, or of its bounding box or inner ball.

        Parameters
        ----------
        of : {"interior", "bounding_box", "chebyshev_ball"}

        Returns
        -------
        Proof
        """
        from sdn_exact.proofs.local import region_proof

        return region_proof(self.forms, self.key, of)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Region) and self.key == other.key and same_setting(self.forms, other.forms)

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"<Region {self.network.key_text(self.key)}>"


def _has_cheap_edges(region_complex: RegionComplex) -> bool:
    """Whether all the edges are known, or can be read off the vertex geometry's cells."""
    known = region_complex.known
    return not known.pending and (region_complex.by_vertices or known.edges is not None)


def same_setting(first: Forms, second: Forms) -> bool:
    """Whether two regions' forms are of the same network, decision rule and bounds."""

    def setting(forms: Forms) -> tuple[Any, ...]:
        return forms.network.hash, forms.network.argmin, forms.box.lower, forms.box.upper

    return first is second or setting(first) == setting(second)


def locate(
    forms: Forms, point: Numbers, length: int, region_complex: RegionComplex | None = None
) -> Region | OnBoundary:
    """Return the region that holds an input. `length` is that of its key, with or without the class."""
    exact = forms.network.point(point)
    if not forms.box.contains(exact):
        raise DomainError(
            f"The point {short_text(exact)} is outside the domain {forms.box}. Give one inside, or widen the domain."
        )
    key = forms.network.key_exact(exact)
    if is_interior(forms, key[:length], forms.box.to_cube(exact)):
        return Region(forms, key[:length], region_complex)
    return OnBoundary(exact, forms.network.pattern(key), key[-1])
