"""Questions about the probabilities behind a dropped Sigmoid."""

import math
import random
from dataclasses import replace
from fractions import Fraction

import pytest

import sdn_exact as sx
from formats.graphs import Graph
from sdn_exact.encoding.sigmoid import DIGITS, logit_bounds
from small_networks import chain, gaussian

LINE = chain([[[1, 0]]], [], dropped="Sigmoid")
TWO = chain([[[1, 0], [2, 0]]], [], dropped="Sigmoid")
LN_3 = Fraction("1.09861228866810969139524523692252570464749055782274945173469433363")  # rounded down


def decided(network, specification, domain=None, **settings):
    verdict = sx.prove(network, specification, domain, **settings)
    assert verdict.proof().check().text == f"it is {'true' if verdict else 'false'} that {verdict.claim}"
    return verdict.verdict


def exp_bounds(x):
    """Bound exp(x) by its series, for |x| < 8."""
    terms = [x**n / math.factorial(n) for n in range(120)]
    return sum(terms) - abs(terms[-1]), sum(terms) + abs(terms[-1])


@pytest.mark.parametrize("seed", range(6))
def test_the_bounds_on_a_logit_agree_with_the_series(seed):
    probability = Fraction(random.Random(seed).randrange(1, 1000), 1000)
    for digits in DIGITS[:2]:
        low, high = logit_bounds(probability, digits)
        assert exp_bounds(low)[1] < probability / (1 - probability) < exp_bounds(high)[0]
        assert high - low < Fraction(1, 10 ** (digits - 3))


@pytest.mark.parametrize(
    ("formula", "low", "high", "verdict"),
    [
        (lambda x, y: y[0] > "0.5", -1, 0, "holds"),
        (lambda x, y: y[0] >= "0.5", -1, 0, "violated"),
        (lambda x, y: 1 - y[0] < "0.25", 0, 1, "holds"),
        (lambda x, y: y[0] >= "0.75", 0, LN_3, "holds"),
        (lambda x, y: y[0] > "0.75", 0, LN_3 + Fraction(1, 10**60), "violated"),
        (lambda x, y: 4 * y[0] <= 1, -LN_3, 0, "holds"),
        (lambda x, y: 4 * y[0] < 1, -LN_3 - Fraction(1, 10**60), 0, "violated"),
        (lambda x, y: (y[0] > "0.75") & (y[0] < "0.750000000000000000000001"), 0, 2, "violated"),
        (lambda x, y: (y[0] >= "0.75") & (y[0] < "0.75"), 0, 2, "holds"),
        (lambda x, y: (y[0] > "0.75") & (sx.relu(x[0]) < 1), 0, 2, "holds"),
        (lambda x, y: (y[0] >= 1) | (y[0] <= 0) | (y[0] > 2) | (y[0] < -1), -1000, 1000, "holds"),
        (lambda x, y: (y[0] < 1) & (y[0] > 0) & (y[0] <= 2) & (y[0] >= -1), 1000, 1000, "violated"),
    ],
)
def test_thresholds(formula, low, high, verdict):
    assert decided(LINE, sx.Never(formula), sx.Box(low, high)) == verdict


@pytest.mark.parametrize("seed", range(3))
def test_thresholds_beside_the_greatest_probability(seed, engine):
    network = gaussian([1, 6, 1], sx.Relu(), seed).replace(dropped="Sigmoid")
    kinks = [-bias / weight for weight, bias in network.layers[0].affine.matrix.fractions()]
    greatest = 1 / (1 + math.exp(-max(network.evaluate_exact([x])[0] for x in (-1, 1, *kinks) if abs(x) <= 1)))
    assert decided(network, sx.Never(lambda x, y: y[0] >= greatest + 1e-12)) == "holds"
    assert decided(network, sx.Never(lambda x, y: y[0] >= greatest - 1e-12)) == "violated"


def test_two_runs_share_a_threshold():
    def stays_above(step):
        return sx.Hyperproperty(
            sx.Box([-2, 0], 2),
            lambda w: [[w[0]], [w[0] + step * w[1]]],
            lambda x, y: (y[0][0] > "0.7").implies(y[1][0] > "0.7"),
        )

    assert [decided(LINE, stays_above(step)) for step in (1, -1)] == ["holds", "violated"]
    assert decided(TWO, sx.Never(lambda x, y: (y[0] > y[1]) & (y[1] > "0.6"))) == "holds"


def test_an_equality_at_an_irrational_input_is_undecided():
    assert "ask about a range" in sx.prove(LINE, sx.Never(lambda x, y: y[0] == "0.6")).reason


def test_the_claim_says_which_outputs_it_means():
    specification = sx.Never(lambda x, y: y[0] > "0.8")
    proof = sx.prove(LINE, specification).proof()
    assert proof.check().text.endswith("has y0 > 0.8, for the probability of class 1, after the final Sigmoid")
    before = sx.prove(LINE, specification, logits=True).proof().check()
    assert before.verdict == "violated" and before.text.endswith("for the outputs before the final Sigmoid")
    assert not replace(proof, box=sx.Box(-1, 2)).check()
    assert not replace(proof, network=LINE.replace(dropped=None)).check()
    witness = [{"witness": [["1"]]}]
    assert not replace(proof, claim=proof.claim | {"verdict": "violated"}, records=witness.copy).check()


@pytest.mark.parametrize(
    "specification",
    [
        sx.Never(lambda x, y: y[0] > x[0]),
        sx.Never(lambda x, y: y[0] > y[1] + "0.1"),
        sx.Never(lambda x, y: y[0] > 2 * y[1]),
        sx.Never(lambda x, y: sx.relu(y[0]) > 0),
        sx.Monotone(0, 1, versus=0),
        sx.Lipschitz(1),
    ],
)
def test_other_questions_about_values_need_the_flag(specification):
    with pytest.raises(sx.OptionError, match="--logits"):
        sx.prove(TWO, specification)


def test_monotone_needs_no_flag_and_is_replayed_through_the_sigmoid():
    assert decided(LINE, sx.Monotone(0)) == decided(TWO, sx.Monotone(0, 1)) == "holds"
    falls, saturated = sx.Monotone(0, increasing=False), sx.Box(100, 101)
    assert not sx.prove(LINE, falls, saturated).fails_in_floats
    assert sx.prove(LINE, falls, saturated, logits=True).fails_in_floats


def test_a_label_is_not_taken_for_a_probability(tmp_path):
    graph = Graph(x=[1, 1])
    probability = graph.Sigmoid(graph.MatMul("x", [[1.0]]))
    assert decided(graph.load(tmp_path, probability), sx.Never(lambda x, y: y[0] > "0.9"), sx.Box(0, 1)) == "holds"
    label = graph.load(tmp_path, graph.Greater(probability, 0.5))
    for specification in (sx.Never(lambda x, y: y[0] > "0.9"), sx.Monotone(0)):
        with pytest.raises(sx.OptionError, match="--logits"):
            sx.prove(label, specification, sx.Box(0, 1))
