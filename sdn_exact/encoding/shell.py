"""Queries about where a class is: in the shell between two boxes, or not everywhere."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

from sdn_exact.encoding.circuit import TRUE, Circuit, negated
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms


def class_in_shell(forms: Forms, label: int, inner: Sequence[Fraction], outer: Sequence[Fraction]) -> Query:
    """Ask for an input of a class that is within the `outer` bounds, and beyond one of the `inner` ones.

    Bound 2j is on the cube coordinate u_j, and bound 2j + 1 on -u_j. The outer ones are at most 1.
    """
    box = forms.box
    circuit = Circuit(Domain(box.from_cube([-bound for bound in outer[1::2]]), box.from_cube(outer[::2])))
    run = Run(circuit, forms.network, circuit.variables)
    lower, upper = box.from_cube([-bound for bound in inner[1::2]]), box.from_cube(inner[::2])
    excesses = [one for i in box.free for one in (circuit.variables[i] - upper[i], -circuit.variables[i] + lower[i])]
    beyond = circuit.some(circuit.above(excess) for excess, bound in zip(excesses, inner) if bound < 1)
    return Query(circuit, TRUE, circuit.every([run.has_class(label), beyond]), (circuit.variables,))


def other_class(forms: Forms, label: int) -> Query:
    """Ask for an input of the box that does not have this class."""
    circuit = Circuit(Domain(forms.box.lower, forms.box.upper))
    run = Run(circuit, forms.network, circuit.variables)
    return Query(circuit, TRUE, negated(run.has_class(label)), (circuit.variables,))
