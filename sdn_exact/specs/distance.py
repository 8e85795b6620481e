"""The exact L∞ distance to another class, from one input or from each record of a table.

Unlike the atlas, this counts every input, boundaries and ties too, and only those that the domain's marks allow.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.checker.passes import FloatNetwork, evaluate
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.formats.records import Records, Rows, read_records
from sdn_exact.model.domain import Domain
from sdn_exact.model.metric import Metric
from sdn_exact.model.names import Selection
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, short_text, shown
from sdn_exact.model.row_names import row_name
from sdn_exact.runtime.work import STOPS, Work, stop_reason
from sdn_exact.specs.nearest.deciding import decide, side_by_side
from sdn_exact.specs.nearest.passes import settle
from sdn_exact.specs.nearest.question import DistanceQuestion, Known, Reached
from sdn_exact.specs.nearest.record_distance import RecordDistance
from sdn_exact.specs.nearest.results import Distances
from sdn_exact.specs.nearest.search import ball_query
from sdn_exact.specs.nearest.settings import none_inside, read_labels, read_metric, read_up_to, why_outside
from sdn_exact.specs.nearest.witnesses import approaching
from sdn_solvers.matrix import Vector
from sdn_solvers.stopping import polling

if TYPE_CHECKING:
    from distributed import Client
    from numpy.typing import ArrayLike

__all__ = ["Distance", "Distances", "RecordDistance", "distance_to_other_class", "distances"]

_ROWS_AT_ONCE = 2048


def distances(
    network: Network,
    rows: Rows,
    domain: Domain | None = None,
    *,
    free: Selection | None = None,
    relative: bool = False,
    up_to: Number | None = None,
    category_cost: Number = 1,
    label: str | int | Sequence[Any] | None = None,
    proof: bool = False,
    workers: int | None = None,
    timeout: float | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
) -> Distances:
    """Return each record's exact L∞ distance to another class, with the nearest valid record that has one.

    That is the record's certified radius, and its smallest counterfactual.

    Parameters
    ----------
    network : Network
    rows : str, path, DataFrame, array or list of dicts
        The records. Columns are matched by name, and categories are read as text.
    domain : Box, optional
        The valid records: its bounds, integers, categories and constraints are honoured. A row outside it is reported
        as such, and has no distance. Default: the one stored in the network.
    free : int, str, slice or list, optional
        The inputs or columns that may change. Default: every number, and no category unless there are only those.
    relative : bool, default False
        Measure each change as a share of the input's range in the domain.
    up_to : number or str, optional
        Seek no larger distance. With `relative`, it may be a percentage.
    category_cost : number or str, default 1
        The distance that changing a free category counts as.
    label : str, int or sequence, optional
        The column of true classes, or those classes, for the certified accuracy. Default: the one column that is no
        input and holds only the classes' names, if there is one.
    proof : bool, default False
        Keep the search's steps, so that `Distances.proof` need not search again.
    workers : int, optional
        How many cores to use. Default: all.
    timeout : float, optional
        Seconds. When they run out, every record still has true bounds.
    scheduler : str or distributed.Client, optional
        A Dask cluster to run on.
    progress : bool, default True
        Whether long work shows progress on standard error.

    Returns
    -------
    Distances

    Examples
    --------
    >>> box = sx.Box(0, [100, 10], ["age", "pay"], integer=["age"])
    >>> net = sx.Network.chain([[[1, 10]]], [[-75]], [], domain=box, class_names=["no", "yes"])
    >>> sx.distances(net, [{"age": 30, "pay": 2}], free="age")[0]
    row 0: class no, distance 26; class yes after changing age from 30 to 56
    """
    work, box = Work(workers, timeout, scheduler, progress), _box(network, domain)
    if isinstance(rows, Domain):
        raise OptionError("The second argument is the table of records. Give the domain after it.")
    metric = read_metric(box, free, relative, category_cost)
    question = DistanceQuestion(network, box, metric, read_up_to(up_to, relative), proof)
    records = read_records(rows, network, box)
    labels, table, reason = read_labels(network, records, label), _Table(question, records), None
    try:
        with work.timed():
            table.read()
            settle(question, table.known, work)
    except STOPS as stop:
        reason = stop_reason(stop)
    return Distances(
        question, tuple(table.result(row, relative) for row in range(len(records))), relative, labels, reason
    )


class _Table:
    """The rows that have been read: each is `known`, or has a reason why it is `outside` the domain."""

    def __init__(self, question: DistanceQuestion, records: Records) -> None:
        self._question, self._records = question, records
        self._classes = np.full(len(records), -1)
        self.known: dict[int, Known] = {}
        self.outside: dict[int, str] = {}

    def read(self) -> None:
        network, box, records = self._question.network, self._question.box, self._records
        in_floats = FloatNetwork(network)
        for first in range(0, len(records), _ROWS_AT_ONCE):  # It is about as quick as reading them, so has no stop.
            found = evaluate(in_floats, records.floats[first : first + _ROWS_AT_ONCE])
            self._classes[first : first + _ROWS_AT_ONCE] = np.where(found.is_sure, found.keys[:, -1], -1)
        for row, label in enumerate(polling(self._classes.tolist())):
            if not box.admits(point := records.point(row)):
                self.outside[row] = why_outside(box, point)
            else:
                self.known[row] = Known(point, network.classify_exact(point) if label < 0 else label)
        if not self.known:
            raise none_inside(box, records)

    def result(self, row: int, relative: bool) -> RecordDistance:
        known, outside, label = self.known.get(row), self.outside.get(row), int(self._classes[row])
        if known is None:
            status = "bounds" if outside is None else "outside"
        else:
            label = known.label
            status = (
                "exact" if known.lower == known.upper else "beyond" if known.is_settled(self._question) else "bounds"
            )
        shown_label, line = None if outside or label < 0 else label, self._records.lines[row]
        line = line.item() if isinstance(line, np.generic) else line
        return RecordDistance(
            row, line, row_name(self._records, row), shown_label, status, outside, self._question, known, relative
        )


@dataclass(frozen=True, repr=False)
class Distance:
    """How far an input is from another class.

    Attributes
    ----------
    distance : Fraction or float
        The infimum; infinite if the domain holds no other class, and the inputs below are then None.
    attained : bool
        Whether some input of another class is at exactly that distance.
    nearest : tuple of Fraction
        The input at which the distance is reached or approached.
    witness : tuple of Fraction
        An input of another class: `nearest` if the distance is attained, and otherwise just beyond it.
    label, class_name : int, str
        The class of the witness.
    """

    distance: Fraction | float
    attained: bool = False
    nearest: Vector | None = None
    witness: Vector | None = None
    label: int | None = None
    class_name: str | None = None

    def __repr__(self) -> str:
        if self.witness is None:
            return "No input in the domain has another class."
        how = "attained at" if self.attained else "not attained; it is approached by"
        distance = shown(Fraction(self.distance))
        return f"Class {self.class_name} is at distance {distance}, {how} {short_text(self.witness)}."


def distance_to_other_class(
    network: Network, point: ArrayLike | Sequence[Number], domain: Domain | None = None, timeout: float | None = None
) -> Distance:
    """Return the exact L∞ distance from an input to the nearest input of another class.

    Parameters
    ----------
    network : Network
    point : array_like
        One input, inside the domain.
    domain : Box, optional
        Where the other input may lie; its integer and one-hot marks are honoured. Default: the stored one.
    timeout : float, optional
        Seconds, after which `Stopped` is raised.

    Returns
    -------
    Distance

    Examples
    --------
    >>> above_half = sx.Network.chain([[[2]]], [[-1]], [])
    >>> sx.distance_to_other_class(above_half, [2], sx.Box(0, 3)).distance
    Fraction(3, 2)
    >>> sx.distance_to_other_class(above_half, [2], sx.Box(0, 3, integer=[0])).distance
    Fraction(2, 1)
    """
    box, center = _box(network, domain), network.point(point)
    if not box.contains(center):
        raise DomainError(
            f"The point {short_text(center)} is outside the domain {box}. Give one inside, or widen the domain."
        )
    question = DistanceQuestion(network, box, Metric(tuple(Fraction(i in box.free) for i in range(len(box)))))
    records = {0: Known(center, network.classify_exact(center))}
    with Work(timeout=timeout, progress=False).timed() as work:
        settle(question, records, work)
        if (reached := records[0].reached) is None:
            return Distance(math.inf)
        attaining = _attaining(question, records[0], reached, work)
    witness = attaining or approaching(question, records[0], reached)
    other = network.classify_exact(witness)
    nearest = attaining or reached.limit
    return Distance(reached.distance, bool(attaining), nearest, witness, other, network.class_name(other))


def _attaining(question: DistanceQuestion, known: Known, reached: Reached, work: Work) -> Vector | None:
    """Return an input of another class at exactly the distance. Another cell than the limit's may have one."""
    if question.network.classify_exact(reached.limit) != known.label:
        return reached.limit
    query = ball_query(question, known, reached.distance)
    answer = query and decide(partial(side_by_side, work), query, reached.limit)
    return answer if isinstance(answer, tuple) else None


def _box(network: Network, domain: Domain | None) -> Domain:
    if not isinstance(network, Network):
        raise OptionError(f"Expected a Network, not a {type(network).__name__}. Make one with load or from_torch.")
    return network.box(domain)
