"""The exact L∞ distance from one input to another class.

Unlike the atlas, this counts every input, boundaries and ties too, and only those that the domain's marks allow.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from sdn_exact.encoding.circuit import TRUE, Circuit, negated
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, short_text, shown, to_float
from sdn_exact.runtime.work import Work
from sdn_exact.specs.branch_and_bound.search import BranchAndBound
from sdn_exact.specs.maximize import maximize
from sdn_solvers.matrix import Matrix, Vector

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_HALVINGS = 12  # The first ball is at least 2 to the minus this of the domain's longest side.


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
    if not isinstance(network, Network):
        raise OptionError(f"Expected a Network, not a {type(network).__name__}. Make one with load or from_torch.")
    box, center = network.box(domain), network.point(point)
    if not box.contains(center):
        raise DomainError(
            f"The point {short_text(center)} is outside the domain {box}. Give one inside, or widen the domain."
        )
    label, longest = network.classify_exact(center), 2 * max(box.half_widths, default=0)
    with Work(timeout=timeout, progress=False).timed() as work:
        if not longest:
            return Distance(math.inf)
        # Small balls have few unstable neurons, so the search goes outwards in balls of doubling radius.
        for halvings in range(_first_halvings(network, box, center), -1, -1):
            if found := _nearest(network, box, center, label, Fraction(longest) / 2**halvings, work):
                return found
    return Distance(math.inf)


def _first_halvings(network: Network, box: Domain, center: Vector) -> int:
    """Guess the distance from the slopes of the class's leads at the centre. This affects only the speed."""
    longest = 2 * to_float(max(box.half_widths))
    step = longest / 2**_HALVINGS
    with np.errstate(all="ignore"):
        outputs = network.evaluate(Matrix.of(center).floats + step * np.eye(len(box) + 1, len(box))[[-1, *box.free]])
        if network.outputs == 1:
            scores = np.hstack([np.zeros_like(outputs), outputs])
        else:
            scores = -outputs if network.argmin else outputs
        leads = np.delete(scores[:, [scores[0].argmax()]] - scores, scores[0].argmax(), axis=1)
        steps = (leads[0] / abs(leads[1:] - leads[0]).sum(0)).min()
        return int(np.clip(np.nan_to_num(_HALVINGS - np.log2(steps)), 2, _HALVINGS))


def _nearest(
    network: Network, box: Domain, center: Vector, label: int, radius: Fraction, work: Work
) -> Distance | None:
    """Search one ball. The last variable is at least the distance, and its negative is maximized."""
    ball = _ball(box, center, radius)
    if ball is None:
        return None
    circuit = Circuit(ball.times(Domain(0, radius)))
    *inputs, reach = circuit.variables
    within = circuit.every(circuit.at_least(reach + (x - c) * sign) for x, c in zip(inputs, center) for sign in (1, -1))
    is_other = negated(Run(circuit, network, inputs).has_class(label))
    maximum = maximize(-reach, Query(circuit, within, is_other, (inputs,)), work)
    if maximum.stop:
        raise maximum.stop
    if maximum.best is None or maximum.limit is None:
        return None
    distance, [beyond], [limit] = -Fraction(maximum.lower), maximum.best, maximum.limit
    is_reached = max(abs(x - c) for x, c in zip(beyond, center)) == distance
    reaching = beyond if is_reached else _other_class(network, _ball(box, center, distance), label, work)
    other = network.classify_exact(reaching or beyond)
    return Distance(distance, bool(reaching), reaching or limit, reaching or beyond, other, network.class_name(other))


def _other_class(network: Network, ball: Domain | None, label: int, work: Work) -> Vector | None:
    if ball is None:
        return None
    circuit = Circuit(ball)
    is_other = negated(Run(circuit, network, circuit.variables).has_class(label))
    found = BranchAndBound([Query(circuit, TRUE, is_other, (circuit.variables,))], work).first_point()
    return found and found[0].vectors(found[1])[0]


def _ball(box: Domain, center: Vector, radius: Fraction) -> Domain | None:
    """Return the part of the domain within a distance, or None if no input there suits its marks."""
    try:
        return Domain.around(center, radius, box)
    except DomainError:
        return None
