"""Shares against hand-worked answers, exact polygon areas, counting, and the volumes of listed regions."""

import math
import pickle
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import convex_oracle
import polygon_oracle
import sdn_exact as sx
from sdn_exact.checker.answers import checked_reply
from sdn_exact.checker.stream import RecordReader
from sdn_exact.encoding.events import Event
from sdn_exact.errors import DomainError, OptionError, Stopped
from sdn_exact.obligations.questions import ShareBounds
from sdn_exact.runtime.work import Work
from sdn_exact.shares.search import ShareSearch
from sdn_solvers.stopping import watching
from small_networks import chain, diamond, gaussian, random_network, stored


def proved(network, of, domain=None, **settings):
    result = sx.share(network, of, domain, **{"workers": 1, "progress": False} | settings)
    check = result.proof().check(workers=1)
    assert check.accepted, check.text
    assert check.text == result.claim
    return result


def exactly(network, of, domain=None, **settings):
    result = proved(network, of, domain, precision=0, **settings)
    assert result.exact and result.complete and result.reason is None
    return result.lower


def assert_encloses(result, truth):
    assert result.complete
    assert result.lower <= truth <= result.upper
    assert all(moment.lower <= float(truth) <= moment.upper for moment in result.history)


@pytest.fixture
def by_boxes(monkeypatch):
    """Keep small networks from being cut exactly at the root."""
    monkeypatch.setattr("sdn_exact.shares.search._CELLS_AT_THE_ROOT", 0)


def summing(size, domain, bias=0):
    return chain([[[1] * size + [bias]]], [], domain)


def slab(size):
    return chain([[[1] * size + [-size / 2], [-1] * size + [size / 2]], [[-1, -1, 0.25]]], [sx.Relu()], sx.Box(0, 1))


def irwin_hall(size, level):
    terms = ((-1) ** k * math.comb(size, k) * (level - k) ** size for k in range(math.floor(level) + 1))
    return sum(terms) / math.factorial(size)


@pytest.mark.parametrize("seed", range(20))
def test_a_class_has_the_area_of_its_polygons(seed, by_boxes):
    network = random_network(seed, gates=seed >= 16)
    label = seed % network.classes
    area = sum(polygon_oracle.moments(cell)[0] for cell, key in polygon_oracle.cells(network) if key[-1] == label)
    assert exactly(network, label) == area / 4
    assert_encloses(proved(network, label, precision="2%"), area / 4)


@pytest.mark.parametrize("seed", range(5))
def test_a_grid_is_counted_with_its_categories_weights_and_constraints(seed, by_boxes):
    network, random = random_network(seed, inputs=6), np.random.default_rng(seed)
    box = sx.Box([-2, -3, 0, 0, 0, 0], [2, 3, 1, 1, 1, 1], integer=[0, 1, 2], one_hot=[[3, 4, 5]])
    box = box.subject_to({0: 1, 1: 2, 4: 1}, at_most=3) if seed % 4 > 1 else box
    first, group = random.integers(0, 4, 5) + np.eye(5, dtype=int)[2], random.integers(1, 4, 3)
    histograms = {0: dict(zip(range(-2, 3), first)), 3: group[0], 4: group[1], 5: group[2]} if seed % 3 == 0 else None
    points = [
        (*rest, *hot) for *rest, hot in product(range(-2, 3), range(-3, 4), (0, 1), np.eye(3, dtype=int).tolist())
    ]
    labels = {point: network.classify_exact(tuple(map(Fraction, point))) for point in points}
    weights = {x: int(first[x[0] + 2] * (group @ x[3:])) if histograms else 1 for x in points if box.contains(x)}

    def counted(is_inside, is_given=lambda x: True):
        given = {x: weight for x, weight in weights.items() if is_given(x)}
        return Fraction(sum(weight for x, weight in given.items() if is_inside(x)), sum(given.values()))

    cases = [
        (0, None, counted(lambda x: labels[x] == 0)),
        (1, lambda x, y: x[1] <= 1, counted(lambda x: labels[x] == 1, lambda x: x[1] <= 1)),
        (sx.Fair(2, [0, 1]), None, counted(lambda x: len({labels[*x[:2], v, *x[3:]] for v in (0, 1)}) > 1)),
    ]
    if not box.constraints:
        unfair = counted(lambda x: labels[*x[:3], 1, 0, 0] != labels[*x[:3], 0, 0, 1])
        cases.append((sx.Fair(one_hot=[3, 5]), None, unfair))
    for of, given, truth in cases:
        assert exactly(network, of, box, given=given, histograms=histograms) == truth
        assert_encloses(proved(network, of, box, given=given, histograms=histograms, precision="20%"), truth)


@pytest.mark.parametrize("seed", range(2))
def test_three_inputs_agree_with_an_enumeration_of_the_regions(seed, by_boxes):
    random = np.random.default_rng(seed)
    first, last = random.integers(-4, 5, (3, 4)), np.array([2, -3, 1, -1])
    volume = 0
    for pattern in map(np.array, product((0, 1), repeat=3)):
        output = (last[:-1] * pattern) @ first + [0, 0, 0, last[-1]]
        forms = [tuple(row) for row in np.vstack([first * (2 * pattern[:, None] - 1), output]).tolist()]
        volume += convex_oracle.volume_and_moment(forms, 3)[0] if pattern.any() else 0
    network = chain([first.tolist(), [last.tolist()]], [sx.Relu()])
    assert 0 < exactly(network, 1) == volume / 8
    assert_encloses(proved(network, 1, precision="0.1%"), volume / 8)


def test_hand_worked_shares():
    assert exactly(diamond(0.5), 1) == Fraction(1, 8)
    assert exactly(diamond(0.5, 3), 1) == Fraction(1, 48)
    assert exactly(diamond(0.5), sx.Always(lambda x, y: y[0] <= 0)) == Fraction(1, 8)
    assert exactly(diamond(0.5), sx.Never(lambda x, y: (y[0] > 0) & (x[0] > 0))) == Fraction(1, 16)
    assert exactly(diamond(0.5), lambda x, y: x[0] > x[1], given=1) == Fraction(1, 2)
    assert exactly(diamond(0.5), 1, sx.Box(0, [1, 1]).subject_to([1, 1], at_most=1)) == Fraction(1, 4)
    assert [exactly(diamond(0.5), label, sx.Box(0, 0)) for label in (0, 1)] == [0, 1]


def test_ties_with_volume_go_by_the_decision_rule(by_boxes):
    relu = chain([[[1, 0, 0]], [[1, 0]]], [sx.Relu()], sx.Box([-3, 0], [1, 1]))
    assert_encloses(proved(relu, 0), Fraction(3, 4))
    assert_encloses(proved(relu, lambda x, y: y[0] == 0), Fraction(3, 4))
    assert_encloses(proved(relu, sx.Fair(0, [0, 1])), 1)
    assert_encloses(proved(relu, sx.Fair(0, [0, 1], ties="share")), 0)
    cancelling = chain([[[1, 1, 0], [-1, -1, 0], [1, 1, 2]], [[1, -1, -1, 2]]], [sx.Relu()])
    assert_encloses(proved(cancelling, 1), 0)


def test_histograms_of_real_inputs(by_boxes):
    network, histograms = summing(2, sx.Box(0, 1), -1), {0: ([3, 1, 7], [0, 0.5, 1, 2]), 1: ([1], ["1/3", 1])}
    truth = Fraction(3, 4) * Fraction(3, 8) + Fraction(1, 4) * Fraction(23, 24)
    assert exactly(network, 1, histograms=histograms) == truth
    assert_encloses(proved(network, 1, histograms=histograms, precision="0.1%"), truth)


def test_the_last_bin_of_an_integer_holds_its_upper_edge():
    die, histograms = summing(1, sx.Box(1, 6, integer=[0])), {0: np.histogram([1, 2, 3, 6], [1, 4, 6])}
    assert exactly(die, lambda x, y: y[0] == 6, histograms=histograms) == Fraction(1, 12)


def test_real_and_integer_inputs_together():
    network = summing(2, sx.Box(0, [3, 4], integer=[0]), -3.5)
    assert exactly(network, 1) == Fraction(1, 2)
    assert_encloses(proved(network, 1, precision="0.1%"), Fraction(1, 2))


@pytest.mark.parametrize("size", [5, 12])
def test_a_half_space_in_many_inputs(size, by_boxes):
    assert_encloses(proved(summing(size, sx.Box(0, 1), -2), 0), irwin_hall(size, Fraction(2)))


def test_a_large_grid_is_counted_by_convolution():
    sums = np.polynomial.polynomial.polypow(np.ones(10, object), 12)
    result = proved(summing(12, sx.Box(0, [9] * 12, integer=range(12))), lambda x, y: y[0] >= 50)
    assert_encloses(result, Fraction(int(sums[50:].sum()), 10**12))
    assert result.history[-1].boxes == 1


def share_against(threshold, network, most_boxes=20_000):
    """Return the search's bounds on the share of class 1, and the checker's."""
    search = ShareSearch(Event(network, network.box(), 1), Work(1))
    search.run(lambda lower, upper: upper < threshold or threshold <= lower, most_boxes)
    return search.bounds, checked_reply(ShareBounds(search.event), RecordReader(search.tree().records()))


@pytest.mark.parametrize("size", [6, 16, 40])
def test_a_slab_is_measured_at_once(size):
    truth = irwin_hall(size, Fraction(2 * size + 1, 4)) - irwin_hall(size, Fraction(2 * size - 1, 4))
    found, checked = share_against(Fraction(1, 5), slab(size).replace(domain=sx.Box(0, 1)))
    assert (*found, *checked) == (truth,) * 4


def test_a_slab_with_unequal_weights_agrees_with_the_convolution(monkeypatch):
    normal = np.random.default_rng(0).normal(size=16).astype(np.float32).tolist()
    network = chain([[[*normal, 0.25], [-a for a in normal] + [-0.25]], [[-1, -1, 0.5]]], [sx.Relu()])
    truth = exactly(network, 1)
    monkeypatch.setattr("sdn_exact.shares.search._CELLS_AT_THE_ROOT", 0)
    low, high = (proved(chain([[[*normal, bias]]], []), 1) for bias in (-0.25, 0.75))
    assert high.lower - low.upper < truth < high.upper - low.lower


def test_the_search_for_a_class_ends_at_its_threshold_or_its_effort():
    network = gaussian([5, 12, 2], sx.Relu(), seed=1)
    middle = Fraction(sx.share(network, 1, precision=0.1).estimate.value)
    for threshold, most_boxes in ((middle - Fraction(1, 10), 10**6), (middle + Fraction(1, 10), 10**6), (middle, 50)):
        (least, most), (lower, upper) = share_against(threshold, network, most_boxes)
        assert (least < threshold <= most) == (threshold == middle)
        assert least <= lower <= upper <= most


def test_a_threshold_after_a_sigmoid():
    network = chain([[[1, 0]]], [], sx.Box(0, 2), dropped="Sigmoid")
    result = proved(network, lambda x, y: y[0] > "0.75", precision=0)
    assert float(result.lower) == pytest.approx(1 - math.log(3) / 2) and 0 < result.upper - result.lower < 1e-25
    assert not result.complete and "irrational" in result.reason
    assert exactly(network, lambda x, y: y[0] > "0.75", logits=True) == Fraction(5, 8)
    with pytest.raises(OptionError, match="logits"):
        sx.share(network, lambda x, y: y[0] > x[0])


def test_a_hyperproperty_is_measured_in_its_own_box():
    ordered = sx.Hyperproperty(sx.Box([-1, -1], 1), lambda w: [w[:1], w[1:]], lambda x, y: y[0][0] <= y[1][0])
    relu = chain([[[1, 0]], [[1, 0]]], [sx.Relu()])
    assert exactly(relu, ordered) == Fraction(3, 8)
    with pytest.raises(OptionError, match="no condition"):
        sx.share(relu, ordered, given=1)


def test_a_query_is_measured_in_its_own_box():
    declared = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
    query = sx.parse_vnnlib(declared + "(assert (<= 0 X_0 1)) (assert (<= 0 X_1 2)) (assert (>= Y_0 0))")
    assert exactly(diamond(0.5), query) == Fraction(1, 16)


def test_a_query_in_floats_is_measured_only_if_read_as_real():
    text = """(vnnlib-version <2.0>) (declare-network f (declare-input X float32 [1]) (declare-output Y float32 [1]))
    (assert (>= X[0] 0.0)) (assert (<= X[0] 2.0)) (assert (>= Y[0] 0.5))"""
    network = chain([[[1, 0]]], [])
    assert exactly(network, sx.parse_vnnlib(text, real=True)) == Fraction(3, 4)
    with pytest.raises(OptionError, match="--real"):
        sx.share(network, sx.parse_vnnlib(text))


def test_an_exact_value_that_is_out_of_reach_says_why(monkeypatch):
    monkeypatch.setattr("sdn_exact.shares.question._BOXES_IF_HOPELESS", 50)
    result = proved(gaussian([9, 12, 2], sx.Relu()), 1, precision=0)
    assert not result.complete and "9 real inputs" in result.reason


def test_the_bounds_and_their_proof_hold_wherever_the_search_is_stopped(monkeypatch):
    network = gaussian([2, 12, 12, 2], sx.Relu(), seed=2)
    truth, run, widths = exactly(network, 1), ShareSearch.run, set()
    for allowed in (0, 10, 20, 40):
        polls = iter(range(allowed))

        def check(polls=polls):
            if next(polls, None) is None:
                raise Stopped("Timed out.")

        def stopped_run(*arguments, check=check):
            with watching(check):
                run(*arguments)

        monkeypatch.setattr(ShareSearch, "run", stopped_run)
        result = proved(network, 1, precision="1e-5")
        assert result.lower <= truth <= result.upper and result.reason == "Timed out."
        widths.add(result.upper - result.lower)
    assert len(widths) > 1


def test_the_decided_boxes_tile_the_domain_and_have_their_class():
    network = stored("trained/plane_20_20")
    result = sx.share(network, 1, precision="10%", progress=False)
    lower, upper, outcome = result.boxes()
    whole = np.prod([float(high - low) for low, high in zip(result.domain.lower, result.domain.upper)])
    assert (upper - lower).prod(axis=1).sum() == pytest.approx(whole)
    for name, label in (("inside", 1), ("outside", 0)):
        middles = ((lower + upper) / 2)[outcome == name][:20]
        assert {network.classify_exact(tuple(map(Fraction, point))) for point in middles} == {label}
    assert result.estimate.low - 0.002 < 0.253316 < result.estimate.high + 0.002


def test_workers_and_a_cluster_give_the_same_bounds_and_results_can_be_pickled(tmp_path):
    distributed = pytest.importorskip("distributed")
    network, settings = gaussian([4, 16, 16, 2], sx.Relu(), seed=2), {"precision": "0.5%", "progress": False}
    alone = sx.share(network, 1, workers=1, **settings)
    assert sx.share(network, 1, workers=2, **settings).claim == alone.claim
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=1, processes=False, protocol="tcp", local_directory=tmp_path, **addresses
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        assert sx.share(network, 1, scheduler=client, **settings).claim == alone.claim
    copy = pickle.loads(pickle.dumps(alone))
    assert str(copy) == str(alone) and copy.proof().check(workers=2)


@pytest.mark.parametrize(
    "given", [lambda x, y: x[0] == "0.5", lambda x, y: y[0] > 1000, lambda x, y: (x[0] > 0) & (x[0] < "-0.1")]
)
def test_a_condition_of_share_zero_is_refused(given):
    with pytest.raises(DomainError, match="share zero"):
        sx.share(gaussian([2, 20, 2], sx.Relu()), 0, given=given)


def test_a_rare_condition_is_not_taken_for_none():
    network = summing(8, sx.Box(0, [99] * 8, integer=range(8)))
    rare = lambda x, y: sx.all_of(value == 7 for value in x[:7])  # noqa: E731
    assert_encloses(proved(network, lambda x, y: y[0] >= 49 + 75, given=rare), Fraction(1, 4))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"precision": "fine"}, "not a finite number"),
        ({"precision": float("nan")}, "not a finite number"),
        ({"precision": -1}, "from 0 to 1"),
        ({"precision": 5}, "percentage"),
        ({"of": 2}, "no class"),
        ({"of": sx.Monotone(0)}, "no share"),
        ({"of": None}, "no share"),
        ({"histograms": [1, 2]}, "not a dict"),
        ({"histograms": {0: [1, 2, 3]}}, "not a pair"),
        ({"histograms": {0: ([1, 2], [0, 1])}}, "one more"),
        ({"histograms": {0: ([-1], [0, 1])}}, "negative"),
        ({"histograms": {0: ([1], [5, 6])}}, "no weight within"),
        ({"histograms": {0: {0: 1}}}, "is real"),
    ],
)
def test_bad_input_gets_its_cause(settings, message):
    with pytest.raises(OptionError, match=message):
        sx.share(diamond(), **{"of": 1} | settings)
