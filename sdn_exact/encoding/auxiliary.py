"""The auxiliary nodes of a circuit. FROZEN: this module is part of the proof format, version 1.

These nodes and their *links* add nothing to what a claim means, since they exclude no point; they only make
relaxations tighter. But saved proofs cite them by number, and the checker assumes the links. So nothing here is a
setting: to make other nodes, or the same in another order, is to define a new version of the format. A search that
wants other help keeps it to itself, and writes what it finds as steps about this circuit.

docs/specification-proofs.md defines the construction, and tests/encoding/test_frozen_circuits.py pins it.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from sdn_exact.encoding.circuit import Slope
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run


class Rewriting(dict[int, Form]):
    """A form for some nodes' values. Any other stands for itself."""

    def __missing__(self, index: int) -> Form:
        return Form.variable(index)


def tie(earlier: Run, later: Run) -> list[Form]:
    """Add a *difference neuron* for each hinge of two runs, and return the outputs' differences in terms of those.

    A hinge's difference lies between its pre-activation's difference and `slope` times that. It is the first where
    both runs have the hinge on, and the second where both have it off. So each link holds at every point of the
    circuit, and a relaxation that knows it stays tight however close the runs are.
    """
    circuit, equations, rewritten = later.circuit, [], Rewriting()
    for old, new in zip(earlier.hinges, later.hinges, strict=True):
        own = new.value.variables
        if len(own) != 1 or own[0] < later.first_node or rewritten[own[0]].variables != own or new.slope == 1:
            continue
        both_on = circuit.every([circuit.at_least(old.preactivation), circuit.at_least(new.preactivation)])
        both_off = circuit.every([circuit.at_least(-old.preactivation), circuit.at_least(-new.preactivation)])
        between = Slope(Fraction(1), both_on, new.slope, both_off)
        difference = circuit.unit(new.preactivation.substituted(rewritten) - old.preactivation, between, between)
        rewritten[own[0]] = (old.value + difference) * (1 / new.value[own[0]])
        equations.append(new.value - old.value - difference)
    circuit.links += [circuit.zero(equation) for equation in equations]
    return [new.substituted(rewritten) - old for old, new in zip(earlier.outputs, later.outputs)]


def tie_in_turn(runs: Sequence[Run]) -> None:
    """Tie each run to the one before."""
    for earlier, later in pairwise(runs):
        tie(earlier, later)


def restate_goal(query: Query, excess: Form) -> None:
    """Add the link `excess` > 0, where that is the query's goal written in difference neurons.

    It follows from the goal and the other links, and back-substitution bounds it far more tightly than the goal.
    """
    query.circuit.links.append(query.circuit.above(excess))
