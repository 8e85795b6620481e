"""Climbing: slopes against finite differences, peaks against hand-worked ones, and planted islands."""

from fractions import Fraction
from itertools import islice

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.errors import Stopped
from sdn_exact.islands.climbing.candidates import candidates
from sdn_exact.islands.climbing.escape import explore
from sdn_exact.islands.climbing.margins import Margins
from sdn_exact.islands.climbing.peaks import ascent
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Affine, Layer
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.work import Work
from sdn_solvers.matrix import Matrix
from small_networks import chain, diamond, random_network

DEFAULT = Thresholds.read("4%", 0)
PEAK = [0.3, -0.55, 0.7]


def forms_of(network):
    return Forms(network, network.box())


def proposed(network, steps=60, starts=None, thresholds=DEFAULT):
    found = candidates(forms_of(network), thresholds, Work(1), starts)
    return [network.box().from_cube(point) for step in islice(found, steps) for point in step]


def spike(activation, height=1e-4):
    """Class 1 where a weighted distance from PEAK is below `height`, built with this activation."""
    away = np.column_stack([np.eye(3), np.negative(PEAK)]) * [[1], [5], [20]]
    both_ways = np.stack([away, -away], 1).reshape(6, 4)
    first, weights = {
        "abs": (away, [-1] * 3),
        "max": (both_ways, [-1] * 3),
        "min": (both_ways, [1] * 3),
    }.get(activation.kind, (both_ways, [-1] * 6))
    return chain([first, [[*weights, height]]], [activation])


def with_skips(seed):
    """Each stage reads the inputs and every earlier layer. One input is fixed."""
    random = np.random.default_rng(seed)
    first, second, last = (Affine(Matrix.from_floats(random.normal(size=size))) for size in [(4, 4), (4, 8), (3, 10)])
    layers = Layer(first, sx.Relu()), Layer(second, sx.Max(2))
    return sx.Network(3, layers, last, sx.Box([-3, 2, 0], [5, 2, 1]))


@pytest.mark.parametrize("seed", range(40))
def test_margins_and_gradients_are_the_networks(seed):
    network = with_skips(seed) if seed < 4 else random_network(seed, inputs=3, gates=seed % 4 == 0)
    margins, box, random = Margins(forms_of(network)), network.box(), np.random.default_rng(seed)
    points = random.uniform(-1, 1, (20, margins.dimension))
    labels = random.integers(network.classes, size=20)

    def margin(at):
        outputs = network.evaluate(box.from_cube_floats(at)) * (-1 if network.argmin else 1)
        scores = np.column_stack([np.zeros(20), outputs]) if network.outputs == 1 else outputs
        return np.array([row[label] - np.delete(row, label).max() for row, label in zip(scores, labels)])

    heights, gradients = margins.with_gradients(points, labels)
    differences = [(margin(points + 1e-7 * axis) - margin(points)) / 1e-7 for axis in np.eye(margins.dimension)]
    assert heights == pytest.approx(margin(points))
    assert gradients == pytest.approx(np.transpose(differences), abs=1e-5)


@pytest.mark.parametrize("activation", [sx.Relu(), sx.LeakyRelu("0.1"), sx.Abs(), sx.Clip(0, 50), sx.Max(2), sx.Min(2)])
def test_lps_reach_a_peak_and_its_island_is_proposed_once(activation):
    network = spike(activation)
    *_, (peak, height) = islice(ascent(Margins(forms_of(network)), np.zeros(3), 1, 0.25), 10)
    assert peak == pytest.approx(PEAK, abs=1e-9)
    assert height == pytest.approx(1e-4)
    (point,) = proposed(network)
    assert network.classify_exact(point) == 1


def test_an_island_in_a_corner_of_many_inputs():
    network = chain([np.ones((1, 301)), [[1, -300.999]]], [sx.Relu()])
    (point,) = proposed(network, steps=20)
    assert network.classify_exact(point) == 1


def test_a_wide_component_is_not_proposed_unless_the_radius_is_larger():
    assert proposed(diamond(0.25)) == []
    assert len(proposed(diamond(0.25), thresholds=Thresholds.read("0.3", 0))) == 1


def test_a_thin_slanting_ridge_escapes():
    ridge = chain([[[3, -2, 0], [1, 1, 0]], [[-1, -1e-5, 1e-4]]], [sx.Abs()])
    assert explore(Margins(forms_of(ridge)), np.zeros(2), 1, np.full(2, 0.16), np.random.default_rng(0)) is None


def test_a_pocket_behind_jumps_is_found_from_a_row():
    """Class 1 only where all four steps are up, in a square too small to be met by chance. No slope leads there."""
    sides = [[1, 0, -3], [-1, 0, "3.0001"], [0, 1, -7], [0, -1, "7.0001"]]
    gates = [row for side in sides for row in ([*map(Fraction, side)], [0, 0, 1])]
    network = chain([gates, [[1, 1, 1, 1, -3.5]]], [sx.Gate()], sx.Box(0, 10))
    rows = np.array([[3.00005, 7.00005], [np.nan, 1], [99, -99]])
    assert proposed(network) == []
    assert [network.classify_exact(point) for point in proposed(network, starts=rows)] == [1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("weight", [0, 1e300, Fraction(10) ** 400, 1e-300])
def test_extreme_weights_do_no_harm(weight):
    assert proposed(chain([[[weight, 0, 0], [0, weight, 0]], [[weight, -weight, 0]]], [sx.Relu()]), steps=20) == []


def test_it_ends_where_there_can_be_no_island_and_stops_at_the_deadline():
    assert list(candidates(forms_of(diamond()), Thresholds.read(0, 0), Work(1))) == []
    with pytest.raises(Stopped):
        list(candidates(forms_of(diamond()), DEFAULT, Work(1, timeout=0.01)))
