"""What is known about a network's regions, in compact arrays, and how each geometry adds to it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sdn_exact.errors import FileError, OptionError
from sdn_exact.geometry.atlas_file import save_state
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.geometry.state import Limits, SearchState, region_limit
from sdn_exact.geometry.vertices.edge_subdivision import region_graph
from sdn_exact.geometry.vertices.measures import Measures
from sdn_exact.geometry.vertices.subdivision import Subdivision, TooManyVertices, allowed_bytes, rebuilt
from sdn_exact.model.forms import Forms
from sdn_exact.runtime.files import PathLike
from sdn_exact.runtime.solvers import chosen_solver
from sdn_exact.runtime.work import STOPS, Work
from sdn_solvers.arrays import connected, distinct_pairs
from sdn_solvers.matrix import Array
from sdn_solvers.messages import say
from sdn_solvers.polytopes import Polytopes

METHODS = ("auto", "lp", "vertices")
MEASURED_INPUTS = 4
MOST_VERTEX_INPUTS = 12
_SMALL_JOB_VERTICES = 150_000  # About what the vertex geometry does while numba loads.
_CLIPPING_COST = 8  # Across a jump, contacts take this many times as long for each vertex, from four inputs on.
_MOST_SMALL_JOB_INPUTS = 8
_MOST_GRAPH_INPUTS = 6
# Edge subdivision shows nothing until it ends. So where LPs are the other choice, it gets a second or so at most.
_GRAPH_VERTICES, _GRAPH_VERTICES_A_SECOND = 600_000, 200_000


@dataclass
class RegionComplex:
    """Each method finishes one step if it is not yet known, or raises `Stopped` and keeps what it proved."""

    forms: Forms
    known: SearchState
    method: str = "auto"
    limits: Limits = field(default_factory=Limits)
    checkpoint: Path | None = None
    solver: str = field(default_factory=chosen_solver, kw_only=True)
    partial: bool = False  # whether the keys are only a few regions, and not an atlas
    unsaved: FileError | None = None  # why the checkpoint is out of date, if it is
    _subdivision: Subdivision | None = None
    _too_few_vertices: int = -1

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise OptionError(f"There is no method {self.method!r}. Choose from {', '.join(METHODS)}.")
        if self.method == "vertices" and self.forms.dimension > MOST_VERTEX_INPUTS:
            raise OptionError(
                f"The vertex geometry takes up to {MOST_VERTEX_INPUTS} free inputs, not {self.forms.dimension}. "
                "Use --method lp, or fix some inputs."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the vertices and the evidence, which are large, and are made again when they are needed."""
        kept = {name: getattr(self, name) for name in ("forms", "method", "limits", "checkpoint", "solver", "partial")}
        return kept | {"known": replace(self.known, log=None)}

    @property
    def keys(self) -> Array:
        return self.known.keys

    @property
    def has_classes(self) -> bool:
        return self.keys.shape[1] == self.forms.network.first_units[-1]

    @property
    def measurable(self) -> bool:
        return self.forms.dimension <= MEASURED_INPUTS

    @property
    def by_vertices(self) -> bool:
        """Whether the cells are known, or are to be found, by their vertices."""
        return self.known.by_vertices

    @property
    def geometry(self) -> Literal["vertices", "lp"]:
        """Which of them listed the regions."""
        return "vertices" if self.by_vertices or self.known.by_edge_subdivision else "lp"

    def save(self, path: PathLike, work: Work | None = None) -> None:
        if self.by_vertices:
            with suppress(*STOPS) if work else suppress(TooManyVertices):
                self.decomposition(work)  # so that the file can answer every question without cutting the domain again
        save_state(self.forms, self.known, path)

    def keep(self, work: Work) -> None:
        """Bring the checkpoint up to date. Failing to must not end the search, so that only warns."""
        if not self.checkpoint:
            return
        try:
            self.save(self.checkpoint, work)
            self.unsaved = None
        except FileError as error:
            if self.unsaved is None:
                say(f"The checkpoint is not up to date. {error}")
            self.unsaved = error

    def list_regions(self, work: Work, measuring: bool = False, found: Callable[[Array], None] | None = None) -> None:
        if not self.known.pending:
            return
        if not self.keys.shape[1]:
            self.known.keys, self.known.pending = np.zeros((1, 0), np.int16), set()
            self.known.edges = np.empty((0, 2), np.int64)
            return
        budget = self._vertex_budget(measuring)
        needs_more = measuring or found or self.checkpoint or self.known.log  # than the regions and edges at the end
        if budget and not needs_more and self._subdivide_edges(work, budget):
            return
        if budget:
            try:
                return self._subdivide(work, budget)
            except TooManyVertices:
                if self.method == "vertices":
                    raise
        from sdn_exact.geometry.lp import tasks

        tasks.list_regions(
            self.forms,
            self.known,
            work,
            region_limit(self.limits, self.keys.shape[1]),
            tasks.Watchers((lambda: self.keep(work)) if self.checkpoint else None, found),
        )

    def _subdivide_edges(self, work: Work, budget: int) -> bool:
        """Try the quickest way to the regions and edges. The cells get their vertices later, within the `budget`."""
        if self.forms.dimension > _MOST_GRAPH_INPUTS:
            return False
        most = self.limits.vertices
        if budget < most:
            in_time = int(_GRAPH_VERTICES_A_SECOND * min(work.remaining or math.inf, 60))
            most = min(most, _GRAPH_VERTICES, in_time)
        graph = region_graph(self.forms, self.has_classes, work, most, allowed_bytes(self.limits.vertices))
        if graph is None:
            return False
        known, fits = self.known, graph.cell_vertices <= budget
        if not fits and (self.method == "vertices" or len(graph.keys) > region_limit(self.limits, self.keys.shape[1])):
            return False  # The other methods report the limit.
        known.by_vertices, known.by_edge_subdivision = fits, True
        known.keys, known.edges, known.pending = graph.keys, graph.edges, set()
        return True

    def _vertex_budget(self, measuring: bool) -> int:
        """Return how many vertices to allow before turning to LPs. docs/performance.md has the measurements."""
        size, network = self.forms.dimension, self.forms.network
        if self.method != "auto":
            return self.limits.vertices if self.method == "vertices" else 0
        if len(self.keys) or (self.known.log and not self.measurable):
            return 0
        if size <= 2 or (size <= 3 and network.continuous) or (measuring and self.measurable):
            return self.limits.vertices
        if size > _MOST_SMALL_JOB_INPUTS:
            return 0
        cost = 2 ** max(0, size - 4) * (1 if network.continuous or size < 4 else _CLIPPING_COST)
        return min(self.limits.vertices, _SMALL_JOB_VERTICES // cost)

    def edges(self, work: Work | None = None) -> Array:
        """Return every pair of regions with a common boundary, sorted."""
        work = work or Work(solver=self.solver)
        self.list_regions(work)
        if self.known.edges is None and self.by_vertices:
            decomposition = self.decomposition(work)
            self.known.edges = distinct_pairs(decomposition.owners[decomposition.contacts])
        elif self.known.edges is None:
            from sdn_exact.geometry.lp import tasks

            self.known.edges = tasks.edges(self.forms, self.keys, work, self.known.log)
        return self.known.edges

    def region_components(self, work: Work) -> Iterator[Array]:
        """Fill `known.roots`, and yield now and then the regions, if any, whose region components are newly known."""
        self.list_regions(work)
        known = self.known
        if known.roots is None:
            known.roots = np.full(len(self.keys), -1)
        if known.roots.min() < 0 and (self.by_vertices or (known.edges is not None and not known.log)):
            labels = connected(len(self.keys), self.within_classes(self.edges(work)))
            known.roots = np.unique(labels, return_index=True)[1][labels]
        if known.roots.max() >= 0:
            yield np.flatnonzero(known.roots >= 0)
        if known.roots.min() < 0:
            from sdn_exact.geometry.lp import tasks

            for regions in tasks.join_classes(self.forms, known, work):
                if len(regions):
                    self.keep(work)
                yield regions

    def region_labels(self, work: Work) -> Array:
        """Number the region components in the order of their first regions."""
        for _ in self.region_components(work):
            pass
        return np.unique(np.asarray(self.known.roots), return_inverse=True)[1]

    def within_classes(self, edges: Array) -> Array:
        return edges[self.keys[edges[:, 0], -1] == self.keys[edges[:, 1], -1]]

    def decomposition(self, work: Work | None = None) -> CellDecomposition:
        work = work or Work(solver=self.solver)
        self.list_regions(work, measuring=True)
        if self.known.decomposition is None:
            work.check()
            self.known.decomposition = self._decomposition_by_vertices(work) or self._decomposition_by_lp(work)
        return self.known.decomposition

    def _decomposition_by_vertices(self, work: Work) -> CellDecomposition | None:
        if not self._subdivision and (self.by_vertices or (self.method == "auto" and self.measurable)):
            self._subdivide(work, self.limits.vertices)
        return self._subdivision.decomposition(work) if self._subdivision else None

    def _subdivide(self, work: Work, budget: int) -> None:
        stages = len(self.forms.network.stages if self.has_classes else self.forms.network.layers)
        if budget <= self._too_few_vertices:
            raise TooManyVertices(budget)
        try:
            self._subdivision = Subdivision(self.forms, stages, work, budget)
        except TooManyVertices as error:
            self._too_few_vertices = budget
            raise error.with_traceback(None) from None  # The traceback holds all the vertices.
        self.known.keys, self.known.by_vertices, self.known.pending = self._subdivision.keys, True, set()

    def _decomposition_by_lp(self, work: Work) -> CellDecomposition:
        from sdn_exact.geometry.lp.decomposition import CellSearch

        search = CellSearch(self.forms, self.keys, work, self.limits.piece_solves)
        search.cut_regions()
        if search.has_whole_regions:  # Linking each region to the first of its component spares listing the edges.
            labels = self.region_labels(work)
            firsts = np.unique(labels, return_index=True)[1]
            search.join_regions(np.column_stack([np.arange(len(labels)), firsts[labels]]))
        else:
            search.join_regions(self.within_classes(self.edges(work)))
        return search.decomposition()

    def pieces(self, work: Work) -> tuple[Array, Array]:
        """Return the piece and the component of each cell of the cell decomposition."""
        decomposition = self.decomposition(work)
        here, there = decomposition.owners[decomposition.contacts].T
        count, same_class = len(decomposition.owners), self.keys[here, -1] == self.keys[there, -1]
        contacts = decomposition.contacts
        return connected(count, contacts[here == there]), connected(count, contacts[same_class])

    @cached_property
    def polytopes(self) -> Polytopes:
        """The cells of the cell decomposition, with their vertices."""
        if not self._subdivision:
            self.decomposition()  # This may cut the domain.
        if self._subdivision:
            return self._subdivision.polytopes
        return rebuilt(self.forms, self.keys, self.decomposition())

    @cached_property
    def measures(self) -> Measures:
        return Measures(self.polytopes, self.keys[self.decomposition().owners, -1])
