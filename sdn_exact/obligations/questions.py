"""The questions that claims raise.

A claim's *argument* is a generator. It yields one question at a time, is sent what the answer establishes, and returns
the claim as proved; or it raises `Rejected`. A prover runs it and writes records for each question. The checker runs
it too, and reads those records. So the order of the questions is the order of a proof.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, TypeVar

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.grammar import ProofRecord
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.systems import ClauseSystem, PointName, ScaledPoint
from sdn_solvers.matrix import Array, Vector

if TYPE_CHECKING:
    from sdn_exact.encoding.events import Event
    from sdn_exact.encoding.query import Claim, Query


class Question:
    """Something that a proof must answer. Each kind says what the argument is sent in reply."""


Result = TypeVar("Result")
Argument = Generator[Question, Any, Result]


class Conclusion(NamedTuple):
    """A proved claim: in words, and as a record that holds only the keys that were checked."""

    text: str
    claim: ProofRecord


class Obligations(NamedTuple):
    """The argument for a claim, and what the checker compares with the domain and the query that a user insists on."""

    argument: Argument[Conclusion]
    domain: Domain
    ignores_marks: bool = False
    specification: Claim | None = None


class Hint(Question):
    """Asks for a choice that the argument then tests. Reply: the value of the next record, *unchecked*."""

    record: ClassVar[str]


@dataclass
class HasPoint(Question):
    """Does the system have a point? Reply: True or False."""

    system: ClauseSystem


@dataclass
class FindPoint(Question):
    """Which point does the system have? Reply: a `ScaledPoint`, or None if it has none."""

    system: ClauseSystem


@dataclass
class Satisfies(Question):
    """This point must satisfy the system, which takes no record. No reply."""

    system: ClauseSystem
    point: ScaledPoint


@dataclass
class Cases(Question):
    """Which queries must have no point, for the claim to hold? Reply: the route's, or those that its records leave."""

    claim: Claim
    route: str


@dataclass
class Unsatisfiable(Question):
    """The query, which is a specification's case of this number, must have no point. No reply."""

    query: Query
    number: int


@dataclass
class VerdictsAtRows(Question):
    """At which records is the claim asked, and what is its verdict at each?

    Reply: `Counts`, the `ExactTable`, and whether some verdicts rest on the claim's holding on the whole domain.
    """

    claim: Claim


@dataclass
class ShareBounds(Question):
    """Between which bounds does the event's share lie? Reply: a lower and an upper `Fraction`.

    For the share of a class in a box of real inputs, the event is `Event(network, box, label)`. The records are those
    of `shares.search.ShareSearch`, whose own bounds are never tighter than the reply.
    """

    event: Event


class RegionGraph(Protocol):
    """All the regions of a domain, and as much about their contacts as was asked for. Regions go by index."""

    @property
    def keys(self) -> Sequence[Key]:
        """In increasing order."""

    @property
    def edges(self) -> Array:
        """The pairs with a common boundary, as rows in increasing order, the smaller index first."""

    @property
    def labels(self) -> Sequence[int]:
        """For each region, a number that it shares with just the others of its region component. Not by cells."""

    def count(self, name: str) -> int:
        """Count the `regions`, `edges` or `region_components`; given cells, also the `pieces` or `components`."""


@dataclass
class RegionsByTrees(Question):
    """Which are the regions with keys of this length, by search trees? Edges also give the region components.

    Reply: a `RegionGraph`.
    """

    systems: PatternSystems
    key_length: int
    with_edges: bool
    with_region_components: bool


@dataclass
class RegionsByCells(Question):
    """Which are the regions with keys of this length, by convex cells that tile the domain? Reply: a `RegionGraph`."""

    systems: PatternSystems
    key_length: int


@dataclass
class EdgeList(Question):
    """The proof must list exactly the graph's edges. No reply."""

    graph: RegionGraph


class StatedFinding(NamedTuple):
    """An island or a protrusion, by an input that lies in it."""

    kind: str
    witness: Vector


@dataclass
class FindingList(Question):
    """Which findings does the proof state? Reply: a list of `StatedFinding`, *unchecked*."""

    inputs: int


@dataclass
class FindingsInCells(Question):
    """These must be distinct findings of their kinds, and all there are if `complete`. No record, and no reply.

    `graph` is the reply to `RegionsByCells`.
    """

    graph: RegionGraph
    thresholds: Thresholds
    findings: list[StatedFinding]
    complete: bool


class Window(NamedTuple):
    """A box in cube coordinates, within the cube, with lower < upper along every axis."""

    lower: Vector
    upper: Vector


class PeakSites(NamedTuple):
    """Every island of a class holds one of the points or regions, or meets the interior of one of the windows.

    The points are in cube coordinates, and at each the class leads every other strictly. The regions are convex, and
    may be empty: each is to be settled as the cell `Subregion(key)`.
    """

    points: list[Vector]
    windows: list[Window]
    regions: list[Key]


@dataclass
class LowPeaks(Question):
    """Where can the islands of this class of a continuous network be? Reply: `PeakSites`."""

    forms: Forms
    thresholds: Thresholds
    label: int


@dataclass
class NarrowCells(Question):
    """Which cells can be in an island? Reply: a list of convex `Subregion`, not clipped to the window, perhaps empty.

    Every island that has the class `label` and meets the interior of the window holds one of them, with an interior.
    None stands for every class, or for the whole cube.
    """

    systems: PatternSystems
    thresholds: Thresholds
    label: int | None = None
    window: Window | None = None


class CheckedPath(NamedTuple):
    """What a path within one class shows: that its junctions lie in one component, and whether that is 2R wide.

    A *junction* is a point whose neighbourhood lies in one component, but for a set without interior.
    """

    junctions: list[PointName]
    is_wide: bool


@dataclass
class Paths(Question):
    """Which paths does the proof give? Reply: an iterable of `CheckedPath`."""

    systems: PatternSystems
    thresholds: Thresholds


@dataclass
class RadiusBelow(Question):
    """Is the limiting radius of a union of disjoint convex cells below `radius`? No record. Reply: True or False.

    Each cell is a system with an interior, whose rows imply its clauses, and an unchecked list of rows to start from.
    """

    cells: Sequence[tuple[ClauseSystem, Sequence[int]]]
    scales: Vector
    radius: Fraction


@dataclass
class CellShape(Question):
    """Where are the box and the centre of a cell, given as in `RadiusBelow`? No record. Reply: `PieceBounds`."""

    system: ClauseSystem
    first_rows: Sequence[int]


@dataclass
class RegionsShare(Question):
    """Between which bounds is the share of the cube that these regions fill? Reply: a lower and an upper `Fraction`."""

    systems: PatternSystems
    keys: Sequence[Key]
