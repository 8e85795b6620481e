"""Two networks: hand-worked answers, brute force on small pairs, and bad input."""

import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.errors import DomainError, ModelError, OptionError, Stopped
from sdn_exact.specs.branch_and_bound import halving, stages
from specs.brute_force import Table, critical_points, expected, random_network, records

LINE = sx.Box(-1, 1)
RAMP = sx.Network.chain([[[1]], [[1]]], [[0], [0]], [sx.Relu()], domain=LINE)
LATE_RAMP = sx.Network.chain([[[1.25]], [[1]]], [[-0.25], [0]], [sx.Relu()])  # 0.2 lower at x = 0.2, where it starts
HAIR = Fraction(1, 2**70)


def compared(first, second, domain=None, **question):
    """Return the result, once the checker has accepted its proof."""
    result = sx.compare(first, second, domain, workers=1, **question)
    check = result.proof().check(workers=1)
    assert check, check
    return result


def changed(network, change):
    matrices = [change(stage.affine.matrix.floats) for stage in network.stages]
    weights, biases = [m[:, :-1] for m in matrices], [m[:, -1] for m in matrices]
    return sx.Network.chain(weights, biases, [layer.activation for layer in network.layers], argmin=network.argmin)


def rounded(network):
    return changed(network, lambda matrix: matrix.astype(np.float16).astype(float))


def dense(*widths, seed=0):
    random = np.random.default_rng(seed)
    weights = [random.normal(size=(rows, columns)) / columns**0.5 for columns, rows in pairwise(widths)]
    return sx.Network.chain(weights, [random.normal(size=len(w)) / 4 for w in weights], [sx.Relu()] * (len(widths) - 2))


def glued(first, second, last):
    """One network that runs both side by side. `last` maps their outputs, in a row, to its own."""
    weights, biases = [], []
    for old, new in zip(first.stages, second.stages):
        a, b = old.affine.matrix.floats, new.affine.matrix.floats
        apart = np.block(
            [[a[:, :-1], np.zeros((len(a), b.shape[1] - 1))], [np.zeros((len(b), a.shape[1] - 1)), b[:, :-1]]]
        )
        weights.append(apart if weights else np.vstack([a[:, :-1], b[:, :-1]]))
        biases.append(np.concatenate([a[:, -1], b[:, -1]]))
    weights[-1], biases[-1] = last @ weights[-1], last @ biases[-1]
    return sx.Network.chain(weights, biases, [layer.activation for layer in first.layers])


def test_hand_worked_answers():
    difference = compared(RAMP, LATE_RAMP)
    assert (difference.exact, difference.input, difference.attained) == (Fraction(1, 5), (Fraction(1, 5),), True)
    assert "in any output is exactly 0.2" in difference.proof().check().text
    assert compared(RAMP, LATE_RAMP, epsilon="0.2")
    assert not compared(RAMP, LATE_RAMP, epsilon=Fraction(1, 5) - HAIR)
    assert compared(RAMP, LATE_RAMP, same_class=True, margin=Fraction(1, 5) + HAIR)
    assert compared(RAMP, LATE_RAMP, same_class=True, margin="0.2").counterexample == ((Fraction(1, 5),),)
    assert compared(RAMP, LATE_RAMP, sx.Box("0.1", "0.1")).exact == Fraction(1, 10)


def test_a_counterexample_shows_both_networks():
    verdict = pickle.loads(pickle.dumps(compared(RAMP, LATE_RAMP, epsilon=Fraction(1, 5) - HAIR)))
    assert "output 0 is 0.2 lower in the second network" in str(verdict)
    assert verdict.runs.rows()[1:] == [["class", "1", "0"], ["output 0", "0.2", "0"], ["x0", "0.2", "0.2"]]
    shown = verdict.to_json()
    assert (shown["counterexample"], shown["outputs"], shown["classes"]) == ([["0.2"]], [["0.2"], ["0"]], [1, 0])
    assert shown["other"]["hash"] == LATE_RAMP.hash


def test_a_difference_beside_a_jump_is_approached():
    gate = sx.Network.chain([[[1], [-1]], [[1]]], [[0, 1], [0]], [sx.Gate()])  # 1 - x where x > 0, and else 0
    difference = pickle.loads(pickle.dumps(compared(gate, sx.Network.chain([[[0]]], [[0]], []), LINE)))
    assert (difference.exact, difference.attained) == (1, False)
    assert "and at most 1" in difference.proof().check().text


def test_each_network_keeps_its_decision_rule():
    scores = sx.Network.chain([[[-1], [1]]], [[0, 0]], [])
    costs = sx.Network.chain([[[1], [-1]]], [[0, 0]], [], argmin=True)
    assert compared(scores, costs, LINE, same_class=True)
    assert compared(RAMP, costs, same_class=True)
    assert "first network gives class" in str(compared(RAMP, costs.replace(argmin=False), same_class=True))


def small_pair(seed, inputs):
    """A network, and a copy with some weights zeroed or moved; or one with other activations."""
    first, random = random_network(seed, inputs), np.random.default_rng(seed)
    if seed % 4 == 3:
        return first, random_network(seed + 14, inputs, first.outputs, width=2)
    return first, changed(first, lambda m: np.where(random.random(m.shape) < 0.2, seed % 2 * (m + 0.25), m))


def tabulated(first, second, points):
    """Return the largest difference, and the first network's greatest lead where the classes differ, if they do."""
    old, new = Table(first, points), Table(second, points)
    difference = max(abs(a - b) for x in points for a, b in zip(old.outputs[x], new.outputs[x]))
    scores = [old.outputs[x] for x in points if old.classes[x] != new.classes[x]]
    ranked = [sorted((0, *y) if len(y) == 1 else y, reverse=not first.argmin) for y in scores]
    return difference, max((abs(y[0] - y[1]) for y in ranked), default=None)


@pytest.mark.parametrize("seed", range(20))
def test_a_grid_agrees_with_brute_force(seed):
    box = sx.Box([-2, -3, 0, 0], [3, 2, 1, 1], integer=[0, 1], one_hot=[[2, 3]]).subject_to([1, 1, 0, 0], at_most=3)
    first, second = small_pair(seed, 4)
    difference, lead = tabulated(first, second, [x for x in records(box) if x[0] + x[1] <= 3])
    assert compared(first, second, box).exact == difference
    assert not difference or not compared(first, second, box, epsilon=difference - HAIR)
    assert compared(first, second, box, same_class=True, margin=lead or 0).verdict == expected(lead is None)
    assert compared(first, second, box, same_class=True, margin=(lead or 0) + HAIR)


@pytest.mark.parametrize("seed", range(20))
def test_a_line_agrees_with_brute_force(seed, monkeypatch):
    monkeypatch.setattr(halving, "_TRIAL_BOXES", 8)
    monkeypatch.setattr(halving, "_UNSTABLE_FOR_EACH_INPUT", 2)
    first, second = small_pair(seed, 1)
    difference, lead = tabulated(first, second, [*critical_points(first, -2, 3), *critical_points(second, -2, 3)])
    assert 0 <= compared(first, second, sx.Box(-2, 3)).exact - difference < HAIR
    assert compared(first, second, sx.Box(-2, 3), same_class=True).verdict == expected(lead is None)


def test_a_rounded_copy_has_a_short_proof_and_threads_agree():
    network = dense(2, 16, 16, 2)
    difference = sx.compare(network, rounded(network), LINE, workers=2)
    points = np.random.default_rng(0).uniform(-1, 1, (20_000, 2))
    sampled = abs(network.evaluate(points) - rounded(network).evaluate(points)).max()
    assert 0.95 * difference.exact < sampled <= difference.exact
    proof = compared(network, rounded(network), LINE, epsilon=difference.exact * Fraction(11, 10)).proof()
    assert [[*record] for record in proof.records()] == [["route"], ["case"], ["halves"]]


def test_a_stopped_search_keeps_its_bounds(monkeypatch):
    network, commit, calls = dense(2, 16, 16, 2), halving.Halving._commit, iter(range(4))

    def stopping(*arguments):
        if next(calls, None) is None:
            raise Stopped("Timed out.")
        commit(*arguments)

    monkeypatch.setattr(halving.Halving, "_commit", stopping)
    stopped = sx.compare(network, rounded(network), LINE, workers=1)
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    assert 0 < stopped.lower < stopped.upper < 1
    assert abs(network.evaluate(points) - rounded(network).evaluate(points)).max() < stopped.upper
    assert (stopped.complete, stopped.exact, stopped.to_json()["difference"]) == (False, None, None)
    with pytest.raises(OptionError, match="finished search"):
        stopped.proof()
    assert sx.compare(network, rounded(network), LINE, epsilon=stopped.upper, workers=1).verdict == "undecided"


@pytest.mark.parametrize("question", [{"epsilon": 0}, {"same_class": True}, {"same_class": True, "margin": 1}])
def test_identical_networks_cancel(question):
    network = dense(12, 30, 30, 3)
    assert [*compared(network, network, LINE, **question).proof().records()][2:] == [{"conflict": True}]


@pytest.mark.parametrize("margin", [0, "0.1"])
def test_identical_copies_in_one_network_give_one_class(margin):
    network, labels = dense(5, 30, 30, 3), range(3)

    def differ(_, y):
        return sx.any_of(
            sx.all_of(y[c] - y[j] > margin for j in labels if j != c)
            & sx.any_of(y[3 + j] >= y[3 + c] for j in labels if j != c)
            for c in labels
        )

    proof = sx.prove(glued(network, network, np.eye(6)), sx.Never(differ), LINE, workers=1).proof()
    assert proof.check().verdict == "holds"
    assert len([*proof.records()]) < 20


@pytest.mark.parametrize("inputs", [3, 30])
def test_nearly_equal_copies_in_one_network_are_tied(inputs):
    network = dense(inputs, 16, 16, 1)
    both = glued(network, rounded(network), np.array([[1, -1]]))
    proof = sx.prove(both, sx.Always(lambda x, y: abs(y[0]) <= "0.05"), LINE, workers=1).proof()
    assert proof.check().verdict == "holds"
    assert len([*proof.records()][2]["twins"]) == 32
    assert not sx.prove(both, sx.Always(lambda x, y: abs(y[0]) <= "0.0001"), LINE, workers=1)


def test_an_ordinary_network_has_no_twins():
    [query] = sx.Always(lambda x, y: y[0] < y[1] + 5).on(dense(2, 30, 30, 2), LINE).queries("composition")
    assert stages.find_twins(query) == []


def test_a_copy_without_some_neurons_is_tied_by_its_weights():
    network = dense(3, 16, 16, 1)
    first, second, last = (stage.affine.matrix.floats for stage in rounded(network).stages)
    kept = np.arange(15, 0, -1)
    weights = [first[kept, :-1], second[:, kept], last[:, :-1]]
    smaller = sx.Network.chain(weights, [first[kept, -1], second[:, -1], last[:, -1]], [sx.Relu()] * 2)
    assert len([*compared(network, smaller, LINE, epsilon=1).proof().records()][2]["twins"]) > 24


TWO = sx.Network.chain([[[1, 0], [0, 1]]], [[0, 0]], [], input_names=["a", "b"], class_names=["no", "yes"], domain=LINE)
THREE = sx.Network.chain([[[1, 0], [0, 1], [1, 1]]], [[0, 0, 0]], [])


@pytest.mark.parametrize(
    ("other", "question", "error", "message"),
    [
        (RAMP, {}, ModelError, "2 inputs and the second has 1"),
        (THREE, {"epsilon": 1}, ModelError, "2 outputs and the second has 3"),
        (THREE, {"same_class": True}, ModelError, "2 classes and the second has 3"),
        (TWO.replace(domain=None, input_names=["b", "a"]), {}, ModelError, "name their inputs differently"),
        (TWO.replace(class_names=["yes", "no"]), {"same_class": True}, ModelError, "--by-position"),
        (TWO.replace(domain=sx.Box(0, 1)), {}, DomainError, "store different domains"),
        (TWO.replace(input_limits=((0, 1), (0, 1))), {}, DomainError, "clips it at 0"),
        (TWO.replace(dropped="Softmax"), {"epsilon": 1}, OptionError, "second network ends in Softmax"),
        (TWO, {"epsilon": -1}, OptionError, "0 or more"),
        (TWO, {"epsilon": "tiny"}, OptionError, "epsilon"),
        (TWO, {"same_class": True, "margin": -1}, OptionError, "0 or more"),
        (TWO, {"same_class": True, "epsilon": 1}, OptionError, "one at a time"),
        (TWO, {"margin": 1}, OptionError, "Add --same-class"),
        (TWO, {"output": "maybe"}, OptionError, "no output 'maybe'"),
        ("pruned.onnx", {}, OptionError, "not a network"),
    ],
)
def test_bad_input_gets_its_cause(other, question, error, message):
    with pytest.raises(error, match=message):
        sx.compare(TWO, other, **question)


def test_names_domains_and_dropped_operators_that_do_not_clash():
    bare, soft = TWO.replace(input_names=None, class_names=None, domain=None), TWO.replace(dropped="Softmax")
    assert "in output yes" in str(compared(bare, TWO, epsilon=0, output="yes"))
    assert compared(TWO, TWO.replace(domain=None, input_names=["b", "a"]), epsilon=0, by_position=True)
    assert compared(soft, TWO, same_class=True)
    assert compared(TWO, soft, same_class=True, margin=1)
    assert "before the second network's final Softmax" in str(compared(TWO, soft, epsilon=0, logits=True))
    with pytest.raises(OptionError, match="--logits"):
        sx.compare(soft, TWO, same_class=True, margin=1)
