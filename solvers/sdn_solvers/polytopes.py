"""Whole arrays of convex polytopes, held by their vertices and cut with filtered exact sign tests.

Every polytope is kept *simple*: a vertex lies on d facets and has d neighbours. A plane that cuts through a vertex
is treated as if it had been moved towards its positive side by less than any visible amount, and by far more than
any earlier plane. That leaves coincident vertices and facets without area, but never changes a volume or a sign.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from sdn_solvers.arrays import distinct, hulls, members, ranges, scrambled, with_room
from sdn_solvers.literals import sign_of
from sdn_solvers.matrix import Array, Matrix
from sdn_solvers.planes import Planes
from sdn_solvers.rounding import BOUND_GROWTH, ROUNDING
from sdn_solvers.stopping import poll

_SPLIT_ENTRIES = 3_000_000  # vertices × dimension²: this bounds the time and the scratch memory of one step


@dataclass
class Polytopes:
    """The first `size` rows of the vertex arrays are in use, and the first `count` entries of `touched`."""

    planes: Planes
    points: Array  # (vertices, d), within `radii` of the exact vertices in the L∞ norm
    radii: Array
    halves: Array  # the d half-spaces whose planes meet at each vertex
    neighbours: Array  # the vertex reached by leaving each of them; the vertex itself where a face may not be left
    owners: Array
    touched: Array  # for each polytope: whether some plane that it was tested against held one of its vertices

    def __post_init__(self) -> None:
        self.size, self.count = len(self.owners), len(self.touched)
        self._grouping: tuple[Array, Array, Array] | None = None

    @staticmethod
    def cube(planes: Planes) -> Polytopes:
        corners, axes = np.arange(2**planes.dimension)[:, None], np.arange(planes.dimension)
        high = corners >> axes & 1
        zeros = np.zeros(len(corners), np.int64)
        return Polytopes(
            planes,
            2.0 * high - 1,
            np.zeros(len(corners)),
            2 * (2 * axes + high),
            corners ^ 1 << axes,
            zeros,
            np.zeros(1, bool),
        )

    def bounds(self) -> tuple[Array, Array]:
        """Return boxes that surely hold the polytopes."""
        points, radii = self.points[: self.size], self.radii[: self.size, None] + ROUNDING
        return hulls(self.owners[: self.size], self.count, points - radii, points + radii)

    def exact_point(self, vertex: int) -> Matrix:
        """Return a vertex exactly, with a last coordinate of 1."""
        return self.planes.meeting(self.halves[vertex].tolist())

    def facets(self) -> tuple[Array, Array]:
        """Return (polytope, half-space) for each facet that is not a side of the cube, sorted."""
        halves, neighbours = self.halves[: self.size], self.neighbours[: self.size]
        # A facet's lowest vertex has no lower neighbour within it, which leaves few duplicates to sort.
        lower = neighbours < np.arange(self.size)[:, None]
        vertex, facet = ((lower.sum(1, keepdims=True) == lower) & (halves >= 2 * self.planes.sides)).nonzero()
        codes = distinct(self.owners[vertex] * (2 * self.planes.count) + halves[vertex, facet])
        return np.divmod(codes, 2 * self.planes.count)

    def take(self, chosen: Array, faces: Array | None = None) -> Polytopes:
        """Copy some polytopes, with repeats; or, given a half-space for each, just their facets on those."""
        if self._grouping is None:
            order, starts = members(self.owners[: self.size], self.count)
            self._grouping = order, starts, np.empty_like(order)
            self._grouping[2][order] = np.arange(self.size)
        order, starts, rank = self._grouping
        counts = starts[chosen + 1] - starts[chosen]
        source = order[ranges(starts[chosen], counts)]
        owners = np.repeat(np.arange(len(chosen)), counts)
        neighbours = rank[self.neighbours.take(source, 0)] + (np.arange(len(source)) - rank[source])[:, None]
        if faces is not None:
            kept, facet = (self.halves.take(source, 0) == faces[owners, None]).nonzero()
            renumbered = np.zeros(len(source), np.int64)
            renumbered[kept] = np.arange(len(kept))
            source, owners, neighbours = source[kept], owners[kept], renumbered[neighbours[kept]]
            neighbours[np.arange(len(kept)), facet] = np.arange(len(kept))
        points, halves = self.points.take(source, 0), self.halves.take(source, 0)
        return Polytopes(self.planes, points, self.radii[source], halves, neighbours, owners, self.touched[chosen])

    def split(self, chosen: Array, halves: Array, keep_both: bool = True) -> tuple[Array, Array]:
        """Test each chosen polytope against its half-space, and cut it if it has vertices strictly on both sides.

        Returns each one's side (1 inside, -1 outside, 0 within the plane) and the positions of those that were cut.
        A cut polytope keeps its inside; the outsides are appended in order. Without `keep_both` they are not built,
        and their vertices are given to a last polytope, which is only good for leaving out of `take`.
        """
        poll()
        expected = len(chosen) * self.size // max(self.count, 1) * self.planes.dimension**2
        if expected > _SPLIT_ENTRIES and len(chosen) > 1:
            middle = len(chosen) // 2
            sides, cut = self.split(chosen[:middle], halves[:middle], keep_both)
            later_sides, later_cut = self.split(chosen[middle:], halves[middle:], keep_both)
            return np.concatenate([sides, later_sides]), np.concatenate([cut, later_cut + middle])
        position = np.full(self.count, -1)
        position[chosen] = np.arange(len(chosen))
        position = position.take(self.owners[: self.size])
        vertices = (position >= 0).nonzero()[0]
        position = position.take(vertices)
        values, signs = self._signs(vertices, halves.take(position))
        seen = np.zeros((len(chosen), 3), bool)
        seen[position, signs] = True
        has_on_plane, has_inside, has_outside = seen.T  # The sign -1 indexes the last column.
        self.touched[chosen[has_on_plane]] = True
        is_cut = has_inside & has_outside
        cut = is_cut.nonzero()[0]
        if len(cut):
            kept = is_cut.take(position).nonzero()[0]
            numbers = (np.cumsum(is_cut) - 1).take(position.take(kept))
            self._cut(
                vertices.take(kept),
                values.take(kept),
                signs.take(kept) > 0,
                numbers,
                chosen[cut],
                halves[cut],
                keep_both,
            )
        return np.where(has_inside, 1, np.where(has_outside, -1, 0)), cut

    def clipped(self, starts: Array, counts: Array, halves: Array) -> tuple[Polytopes, Array]:
        """Cut polytope i, in place, down to `halves[starts[i] : starts[i] + counts[i]]`.

        Returns those that keep a vertex strictly inside each half-space, with their former numbers.
        """
        alive = np.ones(self.count, bool)
        for step in range(counts.max(initial=0)):
            chosen = (alive & (counts > step)).nonzero()[0]
            alive[chosen] = self.split(chosen, halves[starts[chosen] + step], keep_both=False)[0] > 0
        return self.take(alive.nonzero()[0]), alive.nonzero()[0]

    def _signs(self, vertices: Array, halves: Array) -> tuple[Array, Array]:
        planes = halves >> 1
        forms = self.planes.forms.take(planes, 0)
        with np.errstate(all="ignore"):
            values = np.einsum("nj,nj->n", forms[:, :-1], self.points.take(vertices, 0)) + forms[:, -1]
            values *= sign_of(halves)
            drift = BOUND_GROWTH * self.radii.take(vertices) * np.einsum("nj->n", abs(forms))
            errors = self.planes.errors.take(planes) + drift
            signs = 2 * (values > 0).view(np.int8) - 1  # 1 or -1; `np.where` takes several times as long
            inconclusive = (~(abs(values) > errors)).nonzero()[0]
        if len(inconclusive):
            signs[inconclusive] = 0
            named = (self.halves[vertices[inconclusive]] >> 1 == planes[inconclusive, None]).any(1)
            for i in inconclusive[~named].tolist():
                form = self.planes.exact(int(planes[i]))
                value = form @ self.exact_point(vertices[i]).numerators if any(form) else 0
                signs[i] = 0 if value == 0 else sign_of(halves[i]) * (1 if value > 0 else -1)
        return values, signs

    def _cut(
        self, vertices: Array, values: Array, inside: Array, numbers: Array, cut: Array, halves: Array, keep_both: bool
    ) -> None:
        place, self._grouping = np.empty(self.size, np.int64), None
        place[vertices] = np.arange(len(vertices))
        ends = place.take(self.neighbours.take(vertices, 0))
        start, facet = (inside[:, None] & ~inside.take(ends)).nonzero()
        end, number, each = ends[start, facet], numbers.take(start), np.arange(len(start))
        near, far = vertices.take(start), vertices.take(end)

        new_halves = self.halves.take(near, 0)
        links = _links(new_halves, facet, number, self.neighbours.take(near, 0) != near[:, None])
        new_halves[each, facet] = halves.take(number)
        with np.errstate(all="ignore"):
            share = np.fmin(np.fmax(values.take(start) / (values.take(start) - values.take(end)), 0), 1)[:, None]
        origin = self.points.take(near, 0)
        points, radii = self.planes.locate(new_halves, origin + share * (self.points.take(far, 0) - origin))

        outsides = self.count + (np.arange(len(cut)) if keep_both else np.zeros(len(cut), np.int64))
        self.count = int(outsides[-1]) + 1
        self.touched = with_room(self.touched, self.count)
        self.touched[outsides] = self.touched[cut]
        self.owners[vertices[~inside]] = outsides.take(numbers[~inside])
        self.neighbours[near, facet] = self._append(points, radii, new_halves, links, facet, near, cut.take(number))
        if keep_both:
            new_halves[each, facet] ^= 1
            back = (self.neighbours.take(far, 0) == near[:, None]).argmax(1)
            self.neighbours[far, back] = self._append(
                points, radii, new_halves, links, facet, far, outsides.take(number)
            )

    def _append(
        self, points: Array, radii: Array, halves: Array, links: Array, facet: Array, ends: Array, owners: Array
    ) -> Array:
        first, self.size = self.size, self.size + len(points)
        added = np.arange(first, self.size)
        columns = {"points": points, "radii": radii, "halves": halves, "neighbours": links + first, "owners": owners}
        for name, values in columns.items():
            array = with_room(getattr(self, name), self.size)
            array[first : self.size] = values
            setattr(self, name, array)
        self.neighbours[added, facet] = ends
        return added


def _links(halves: Array, facet: Array, number: Array, free: Array) -> Array:
    """Pair up the new vertices: two are neighbours iff their edges lay in one 2-face of the polytope that was cut."""
    each = np.arange(len(halves))
    links = np.repeat(each[:, None], halves.shape[1], axis=1)
    free[each, facet] = False
    vertex, left = free.nonzero()
    mixed = scrambled(halves)
    faces = (np.einsum("nj->n", mixed) - mixed[each, facet] + scrambled(~number)).take(vertex) - mixed[vertex, left]
    order = faces.argsort()
    if (faces.take(order[1:-1:2]) == faces.take(order[2::2])).any():  # Two faces have one hash, so compare in full.
        names = halves[vertex]
        names[np.arange(len(vertex)), left] = names[np.arange(len(vertex)), facet[vertex]] = -1
        order = np.lexsort([*np.sort(names, axis=1).T, number[vertex]])
    links[vertex.take(order), left.take(order)] = vertex.take(order.reshape(-1, 2)[:, ::-1].ravel())
    return links
