import math
import pickle
from fractions import Fraction
from itertools import count

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.errors import DomainError, OptionError, Stopped
from sdn_exact.specs.branch_and_bound import search, tasks
from sdn_solvers.stopping import watching
from tests.polygon_oracle import cells
from tests.small_networks import chain, diamond, gaussian
from tests.small_networks import random_network as plane_network
from tests.specs.brute_force import GATE_SEEDS, TINY, Table, critical_points, random_network, records

SAW = chain([[[-1, 0], [1, 1]], [[1, 0]]], [sx.Gate()])  # x + 1 where x < 0, and 0 elsewhere


def checked(network, domain=None, **options):
    """Return the ranges, once their inputs are replayed and the checker has accepted their proof."""
    ranges = sx.bounds(network, domain, workers=1, **options)
    check = ranges.proof().check(workers=1)
    assert check, check
    for found in ranges:
        for end in found.ends.values():
            if end.input is not None and found.output is not None:
                y = network.evaluate_exact(end.input)
                assert ranges.domain.admits(end.input)
                assert end.value == y[found.output] - (0 if found.versus is None else y[found.versus])
                assert found.lower <= end.value <= found.upper
                assert end.attained is None or end.attained == (end.value == end.bound)
    return ranges


def at_most(coefficients, bound):
    return {"coefficients": coefficients, "at_most": bound}


def pairs(ranges):
    return [(found.lower, found.upper) for found in ranges]


@pytest.mark.parametrize("seed", [*range(0, 20), *GATE_SEEDS])
def test_one_input_against_its_breakpoints(seed, engine):
    network = random_network(seed, 1)
    outputs = Table(network, critical_points(network, -2, 2)).outputs.values()
    ranges = checked(network, sx.Box(-2, 2))
    assert ranges.complete
    for found, values in zip(ranges, zip(*outputs), strict=True):
        for end, extreme in ((found.minimum, min(values)), (found.maximum, max(values))):
            assert abs(end.bound - extreme) < 1000 * TINY
            assert end.attained == (end.bound == extreme)


@pytest.mark.parametrize("seed", [0, 1, 2, 5, 6, 8, 9])
def test_integers_categories_and_constraints_against_every_record(seed, engine):
    network = random_network(seed, 5, outputs=2)
    box = sx.Box([-2, -1, 0, 0, 0], [2, 2, 1, 1, 1], integer=[0, 1], one_hot=[[2, 3, 4]])
    points = [x for x in records(box) if seed % 2 == 0 or x[0] + 2 * x[1] - x[2] <= 1]
    if seed % 2:
        box = sx.Box(box.lower, box.upper, None, box.integer, box.one_hot, [at_most([1, 2, -1, 0, 0], 1)])
    outputs = Table(network, points).outputs
    for options, values in (
        ({"output": 1, "versus": 0}, [y[1] - y[0] for y in outputs.values()]),
        (
            {"expression": lambda x, y: abs(y[0] - x[0]) - sx.maximum(y[1], x[1])},
            [abs(y[0] - x[0]) - max(y[1], x[1]) for x, y in outputs.items()],
        ),
    ):
        assert pairs(checked(network, box, **options)) == [(min(values), max(values))]


@pytest.mark.parametrize("seed", (0, 2, 4, 6, 10))
def test_two_inputs_against_the_corners_of_every_region(seed):
    network = plane_network(seed)
    values = []
    for polygon in (np.array(cell[0], dtype=object) for cell in cells(network)):
        middle = polygon.sum(axis=0) / len(polygon)
        for corner in polygon:  # The outputs are affine inside a region, so they can be extrapolated to its corners.
            halfway, inside = (np.array(network.evaluate_exact(x)) for x in ((corner + middle) / 2, middle))
            values.append(2 * halfway - inside)
    assert pairs(checked(network)) == [(min(column), max(column)) for column in zip(*values)]


def test_a_jump_leaves_an_end_unattained():
    [found] = ranges = checked(SAW)
    assert (found.lower, found.upper, found.minimum.attained, found.maximum.attained) == (0, 1, True, False)
    assert found.maximum.limit == (0,)
    assert 0 < 1 - found.maximum.value < 1e-8
    assert "not attained" in str(ranges)
    text = "on the domain, y0 has the minimum 0, and has the supremum 1, which no input attains"
    assert ranges.proof().check().text == text


@pytest.mark.parametrize("mirror", [1, -1])
def test_another_cell_can_attain_what_one_only_approaches(mirror, engine):
    layers = [[[-mirror, 0], [mirror, 1], [mirror, 0], [mirror, 0]], [[1, 1, 0]]]
    [found] = checked(chain(layers, [sx.Gate()]))
    assert (found.upper, found.maximum.attained, found.maximum.input) == (1, True, (mirror,))


def test_a_door_is_split_rather_than_traced_by_boxes():
    assert len([*checked(sx.example()).proof().records()]) < 5000


def test_constant_quantities_and_a_single_point(engine):
    assert pairs(checked(diamond(), expression=lambda x, y: [0, 3, y[0] - y[0]])) == [(0, 0), (3, 3), (0, 0)]
    assert pairs(checked(diamond(), sx.Box(1, 1))) == [(Fraction(-15, 8),) * 2]


@pytest.fixture
def lp_bounds_everywhere(monkeypatch):
    monkeypatch.setattr(tasks.PreparedQuery, "gains_from_lp_bounds", True)
    monkeypatch.setattr(tasks, "_TRIAL_EFFORT", 1e-9)
    monkeypatch.setattr(search, "_EXACT_FIRST", 0)


@pytest.mark.parametrize("activation", [sx.Relu(), sx.Door(2), sx.Abs(), sx.LeakyRelu(2)], ids=str)
def test_tightening_by_lps_changes_no_range(activation, request):
    network = gaussian([3, 8, 6, 1], activation)
    expected = pairs(sx.bounds(network, workers=1))
    request.getfixturevalue("lp_bounds_everywhere")
    ranges = checked(network)
    assert pairs(ranges) == expected
    assert any(record.get("cut", 0) >= 3 for record in ranges.proof().records())


def test_steps_that_were_not_kept_are_made_again(monkeypatch):
    network = gaussian([3, 12, 2], sx.Relu())
    monkeypatch.setattr(search, "_EXACT_FIRST", 0)
    kept = [*sx.bounds(network, workers=1).proof().records()]
    monkeypatch.setattr(search, "_KEPT_TRACE_BYTES", 0)
    assert [*sx.bounds(network, workers=1).proof().records()] == kept


def test_wherever_it_is_stopped_the_bounds_hold_and_have_a_proof(monkeypatch):
    network = gaussian([3, 8, 2], sx.Relu())
    monkeypatch.setattr(search, "_EXACT_FIRST", 0)
    monkeypatch.setattr(tasks, "_BUDGET", 2e3)
    exact, seen = sx.bounds(network, workers=1), set()
    for allowed in (int(1.5**n) for n in count(4)):
        polls = count()

        def stop_once(polls=polls, allowed=allowed):
            if next(polls) == allowed:
                raise Stopped("Timed out.")

        with watching(stop_once):
            ranges = sx.bounds(network, workers=1)
        if ranges.complete:
            break
        assert ranges.reason == "Timed out."
        assert all(a.lower <= b.lower <= b.upper <= a.upper for a, b in zip(ranges, exact))
        seen.add((ranges.is_finite, ranges[0].maximum.input is not None))
        if ranges.is_finite:
            assert ranges.proof().check(workers=1)
        else:
            assert (ranges[0].upper, ranges.to_json()["outputs"][0]["upper"]) == (math.inf, "inf")
            with pytest.raises(OptionError, match="Raise --timeout"):
                ranges.proof()
    assert seen >= {(False, False), (True, True)}


def test_threads_and_pickles_change_nothing():
    network = gaussian([3, 40, 2], sx.Relu())
    ranges = pickle.loads(pickle.dumps(sx.bounds(network, workers=2)))
    assert pairs(ranges) == pairs(sx.bounds(network, workers=1))
    assert ranges.proof().check(workers=1)


def test_printed_bounds_are_rounded_outwards():
    [found] = sx.bounds(chain([[[Fraction(1, 3), 0]]], []))
    entry = found.to_json()
    assert entry["lower"] < Fraction(-1, 3) < Fraction(1, 3) < entry["upper"]
    assert (entry["exact_upper"], entry["upper_input"]) == ("1/3", ["1"])
    assert "from -0.333333333334 to 0.333333333334" in str(sx.bounds(chain([[[1 / 3, 0]]], [])))


def test_names():
    network = chain([[[1, 0], [2, 0], [4, 0]]], [], class_names=["a", "b", "c"])
    leads = checked(network, versus="b")
    assert [found.name for found in leads] == ["output 0 (a) minus output 1 (b)", "output 2 (c) minus output 1 (b)"]
    assert [found.upper for found in sx.bounds(network, output="c,a")] == [4, 1]
    assert sx.bounds(network, expression=lambda x, y: y[2] - sx.relu(x[0]))[0].name == "y2 - relu(x0)"
    assert sx.bounds(network, expression=lambda x, y: {"total": y.sum()})[0].name == "total"


def test_a_dropped_operator_needs_logits():
    network = chain([[[1, 0]]], [], dropped="Sigmoid")
    with pytest.raises(OptionError, match="--logits"):
        sx.bounds(network)
    ranges = checked(network, logits=True)
    assert "before the final Sigmoid" in str(ranges)
    assert ranges.proof().check().text.endswith("before the final Sigmoid")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": 1}, "no output 1"),
        ({"output": []}, "empty"),
        ({"versus": 0}, "no lead over itself"),
        ({"domain": lambda x, y: y[0]}, "expression="),
        ({"expression": "y0"}, "Give a function"),
        ({"expression": lambda x, y: y[0] > 0}, "must return expressions"),
        ({"expression": lambda x, y: None}, "must return expressions"),
        ({"expression": lambda x, y: y[0] * x[0]}, "not piecewise-affine"),
        ({"expression": lambda x, y: y[0], "output": 0}, "Leave output"),
        (
            {"domain": sx.Box([0, 0], 1, constraints=[at_most([1, -1], "-0.5"), at_most([-1, 1], "-0.5")])},
            "No input meets",
        ),
    ],
)
def test_bad_input_gets_its_cause(options, cause):
    with pytest.raises((OptionError, DomainError), match=cause):
        sx.bounds(diamond(), **options)
