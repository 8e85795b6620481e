"""The checker of case splits over peaks: its bounds against sampled truth, and damaged evidence."""

from base64 import b64decode, b64encode
from collections import deque

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.check import MALFORMED
from sdn_exact.checker.peak_bounds import are_refuted, greatest_height, peak_bounds
from sdn_exact.checker.peaks import check_low_peaks
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.margin import margin_of
from sdn_exact.islands.peaks.search import PeakSearch
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.peak_steps import INSIDE, REFUTED
from sdn_exact.obligations.questions import LowPeaks
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.runtime.work import Work
from small_networks import chain, diamond, gaussian, random_network

THRESHOLDS = Thresholds.read("4%", 0)
TYPES = {"steps": "<i2", "slots": "<u2", "numbers": "<f4"}


def record(steps, slots=(), numbers=()):
    parts = zip(TYPES.items(), (steps, slots, numbers))
    return {name: b64encode(np.array(part, kind).tobytes()).decode() for (name, kind), part in parts}


def checked(network, records, label=1, thresholds=THRESHOLDS):
    question = LowPeaks(Forms(network, network.box()), thresholds, label)
    return check_low_peaks(question, RecordReader([{"peaks": label}, *records]))


def evidence(network, label):
    search = PeakSearch(Forms(network, network.box()), THRESHOLDS, label, Work(1, progress=False), True)
    deque(search.run(), maxlen=0)
    return [*search.records()][1:]


def preactivations(margin, point):
    z = np.concatenate([point, np.zeros(len(margin.bias) - margin.inputs)])
    for k in range(margin.inputs, len(z)):
        z[k] = margin.bias[k] + margin.weights[k] @ np.maximum(z, 0)
    return z


@pytest.mark.parametrize("seed", [seed for seed in range(60) if random_network(seed).continuous])
def test_the_margin_has_the_sign_of_the_least_lead(seed):
    network, points = random_network(seed), np.random.default_rng(seed).random((20, 2))
    for label in range(network.classes):
        if margin := margin_of(network, network.box(), THRESHOLDS, label):
            heights = np.array([preactivations(margin, point)[-1] for point in points])
            is_clear = abs(heights) > 1e-12
            assert ((heights > 0) == (network.classify(2 * points - 1) == label))[is_clear].all()


@pytest.mark.parametrize("seed", range(10))
def test_no_weights_refute_a_branch_that_holds_a_peak(seed):
    """The highest corner of a convex margin is a peak, whose gates and slopes are plain to compute."""
    random = np.random.default_rng(seed)
    first, second = random.normal(size=(6, 4)), abs(random.normal(size=(4, 7)))
    network = chain([first, second, abs(random.normal(size=(1, 5)))], [sx.Relu(), sx.Relu()])
    margin = margin_of(network, network.box(), THRESHOLDS, 1)
    z = max((preactivations(margin, np.array(corner, float)) for corner in np.ndindex(2, 2, 2)), key=lambda z: z[-1])
    adjoint, gates = np.eye(len(z))[-1], np.where(z > 0, 1.0, 0.0)
    for k in reversed(range(margin.inputs, len(z))):
        adjoint += gates[k] * adjoint[k] * margin.weights[k]
    position = gates + np.concatenate([adjoint[:3], z[3:]])
    lower, upper = (np.clip(position + side * random.random((300, len(z))) ** 4, -1, 2) for side in (-1, 1))
    lower[:, -1] = np.maximum(lower[:, -1], 1)
    bounds = peak_bounds(margin, lower, upper)
    stated = np.where(random.random((300, 2 * len(z))) < 0.3, random.normal(size=(300, 2 * len(z))), np.nan)
    assert not bounds.is_contradicted.any()
    assert not are_refuted(margin, bounds, stated).any()


def test_the_greatest_height_is_the_fall_along_a_segment_of_twice_the_radius():
    network = chain([[[1, 0, 0], [0, 1, 0]], [[-1, -0.25, 0.5]]], [sx.Relu()])
    margin = margin_of(network, network.box(), THRESHOLDS, 1)
    at_origin = preactivations(margin, np.array([0.5, 0.5]))[-1]
    assert greatest_height(margin) / at_origin == pytest.approx(0.25 * 0.16 / 0.5)


def test_a_hand_made_proof_is_accepted():
    """On x > 0 the margin rises along x, and its one peak, at x = 1, is too high."""
    ramp = chain([[[1, 0]]], [])
    assert not any(checked(ramp, [record([0, REFUTED, REFUTED], [], [1])]))


@pytest.mark.parametrize(
    "records",
    [
        [],
        [record([REFUTED])],
        [record([REFUTED - 1], [6], [1])],
        [record([0, REFUTED], [], [0.5])],
        [record([0, REFUTED, REFUTED], [], [0.5])],
        [record([0, REFUTED, REFUTED], [], [3])],
        [record([0, REFUTED, REFUTED], [], [np.nan])],
        [record([REFUTED - 1], [0], [np.inf])],
        [record([INSIDE], [0], [0, 1])],
        [record([INSIDE], [5], [0, 1])],
        [record([REFUTED - 2], [0], [1])],
        [record([99], [], [0.5])],
        [{"piece": [0.7, 0.7]}],
        [{"steps": "?", "slots": "", "numbers": ""}],
    ],
)
def test_a_false_proof_that_an_island_is_absent_is_rejected(records):
    with pytest.raises((Rejected, *MALFORMED)):
        checked(diamond(0.03), records)


def test_a_network_with_jumps_is_rejected():
    with pytest.raises(Rejected, match="jumps"):
        checked(gaussian((2, 4, 2), sx.Door(2)), [{"window": True}])


def test_a_window_covers_its_branch_and_a_little_more():
    [(lower, upper), _] = checked(diamond(), [record([0], [], [0.25]), {"window": True}, {"window": True}]).windows
    assert (lower, upper[1]) == ((-1, -1), 1)
    assert 0 < upper[0] + 0.5 < 1e-6


@pytest.mark.parametrize("widths", [(4, 16, 8, 3), (9, 8, 6, 2)])
@pytest.mark.parametrize("damage", ["negated numbers", "no last step", "shifted slots", "another network"])
def test_damaged_evidence_is_rejected(widths, damage):
    network = gaussian(widths, sx.Relu(), seed=3)
    records = evidence(network, 0)
    checked(network, records, 0)
    longest = max(range(len(records)), key=lambda n: len(records[n].get("steps", "")))
    steps, slots, numbers = (np.frombuffer(b64decode(records[longest][name]), kind) for name, kind in TYPES.items())
    records[longest] = {
        "negated numbers": record(steps, slots, np.where(numbers * 1024 % 1, -numbers, numbers)),
        "no last step": record(steps[:-1], slots, numbers),
        "shifted slots": record(steps, np.roll(slots, 1), numbers),
    }.get(damage, records[longest])
    with pytest.raises((Rejected, *MALFORMED)):
        checked(gaussian(widths, sx.Relu(), seed=4) if damage == "another network" else network, records, 0)


def test_evidence_for_a_small_radius_does_not_serve_a_larger_one():
    records = evidence(diamond(0.17), 1)
    assert not any(checked(diamond(0.17), records))
    with pytest.raises(Rejected):
        checked(diamond(0.17), records, thresholds=Thresholds.read("9%", 0))
