"""`maximize` against brute force, run to its end and stopped at many moments."""

import math
from fractions import Fraction
from itertools import count

import pytest

import sdn_exact as sx
from sdn_exact.encoding.circuit import FALSE, TRUE, Circuit, negated
from sdn_exact.encoding.form import Form
from sdn_exact.encoding.query import Query
from sdn_exact.encoding.runs import Run
from sdn_exact.errors import Stopped
from sdn_exact.runtime.work import Work
from sdn_exact.specs.maximize import exceeding, maximize, maximize_excess, run_maximizer
from sdn_exact.specs.spectral_norm import SpectralSearch
from sdn_solvers.stopping import watching
from specs.brute_force import TINY, Table, critical_points, random_network, records

WHOLE = sx.Box([-2, 0, 0, 0], [2, 3, 1, 1], integer=[0, 1], one_hot=[[2, 3]])


def alone():
    return Work(workers=1, progress=False)


def output_within_class(network, box, label, shift=0):
    """The objective "output 0 plus a shift", and the formula that the input has a class."""
    circuit = Circuit(box)
    run = Run(circuit, network, circuit.variables)
    return run.outputs[0] + shift, Query(circuit, TRUE, run.has_class(label), (circuit.variables,))


def greatest(table, label):
    return max((table.outputs[x][0] for x in table.points if table.classes[x] == label), default=-math.inf)


def stopped_runs(search, stop, moments=40):
    """Yield the results of a search that is stopped at polls spread over its whole course."""

    def run(moment):
        polls = count()

        def check():
            if next(polls) == moment:
                raise stop

        with watching(check):
            return search(), next(polls)

    total = run(-1)[1]
    return (run(moment)[0] for moment in range(0, total, 1 + total // moments))


@pytest.mark.parametrize("seed", [0, 1, 4, 8, 16])
@pytest.mark.parametrize("shift", [0, -1000])
def test_the_maximum_over_records(seed, shift, engine):
    network = random_network(seed, 4, width=2 if engine == "exact" else 4)
    table = Table(network, records(WHOLE))
    for label in range(network.classes):
        found = maximize(*output_within_class(network, WHOLE, label, shift), alone())
        assert found.lower == found.upper == greatest(table, label) + shift and found.stop is None
        if found.lower == -math.inf:
            assert found.best is found.limit is None
        else:
            [best] = found.best
            assert (table.classes[best], table.outputs[best][0] + shift) == (label, found.lower)


@pytest.mark.parametrize("seed", range(12))
def test_the_supremum_over_one_real_input(seed):
    network = random_network(seed, 1)
    table = Table(network, critical_points(network, -2, 2))
    for label in set(table.classes.values()):
        found = maximize(*output_within_class(network, sx.Box([-2], [2]), label), alone())
        assert found.lower == found.upper and 0 <= found.lower - greatest(table, label) < 1000 * TINY
        assert network.classify_exact(found.best[0]) == label
        assert 0 <= found.lower - network.evaluate_exact(found.best[0])[0] < 1e-6


def test_constant_objectives_and_formulas():
    circuit = Circuit(sx.Box([0], [1]))
    [x] = circuit.variables
    for objective, formula, supremum in [
        (Form.number(0), TRUE, 0),
        (Form.number(-7), circuit.above(x * 2 - 1), -7),
        (x, FALSE, -math.inf),
        (-x, circuit.zero(x * 3 - 1), Fraction(-1, 3)),
        (x, negated(circuit.at_least(x * 3 - 1)), Fraction(1, 3)),
    ]:
        for given, goal in ((TRUE, formula), (formula, TRUE)):
            found = maximize(objective, Query(circuit, given, goal, ([x],)), alone())
            assert found.lower == found.upper == supremum


def test_the_largest_of_several_objectives():
    network, circuit = random_network(0, 4, outputs=3), Circuit(WHOLE)
    outputs, everywhere = Run(circuit, network, circuit.variables).outputs, Query(circuit, TRUE, TRUE, ())
    found = maximize_excess([exceeding(y * sign, everywhere) for y in outputs for sign in (1, -1)], alone())
    assert (
        found.lower == found.upper == max(abs(y) for ys in Table(network, records(WHOLE)).outputs.values() for y in ys)
    )


@pytest.mark.parametrize("stop", [Stopped("Out of time."), KeyboardInterrupt()])
@pytest.mark.parametrize("seed", [0, 1, 13])
def test_the_bounds_hold_whenever_it_is_stopped(seed, stop, engine):
    network = random_network(seed, 4, width=2 if engine == "exact" else 4)
    table = Table(network, records(WHOLE))
    label = table.classes[table.points[0]]
    problem = output_within_class(network, WHOLE, label, -1000)
    results = list(stopped_runs(lambda: maximize(*problem, alone()), stop))
    for found in results:
        assert found.stop is stop and found.lower <= greatest(table, label) - 1000 <= found.upper < math.inf
        assert (found.best is None) == (found.lower == -math.inf)
        if found.best:
            assert (table.classes[found.best[0]], table.outputs[found.best[0]][0] - 1000) == (label, found.lower)
    assert results[0].best is None and results[-1].best is not None


def test_the_bounds_on_a_2_norm_hold_whenever_it_is_stopped():
    network, box = random_network(13, 3, outputs=2), sx.Box(-2, 2).fitted(3)
    whole = run_maximizer(SpectralSearch(network, box, alone()))

    def search():
        with watching(lambda: None):
            prepared = SpectralSearch(network, box, alone())
        return run_maximizer(prepared)

    results = list(stopped_runs(search, Stopped("Out of time.")))
    assert all(found.stop and found.lower <= whole.lower and whole.upper <= found.upper for found in results)
    assert results[0].lower == 0 < results[-1].lower
