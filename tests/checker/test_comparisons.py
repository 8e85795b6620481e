"""A proof about two networks is bound to both, and its halves and twins survive no damage that matters."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker import box_bounds, halves
from sdn_exact.checker.box_bounds import BoxRule
from sdn_exact.checker.rational_number import Rational
from sdn_exact.encoding.comparisons import CloseClaim
from sdn_exact.encoding.form import ONE
from sdn_exact.errors import FileError, OptionError
from sdn_exact.specs.branch_and_bound import halving

BOX = sx.Box([-1, -1], [1, 1])


def network_of(activation, noise=0.0, order=slice(None)):
    random, moves = np.random.default_rng(1), np.random.default_rng(2)
    shapes = [(rows, columns + 1) for columns, rows in pairwise([2, 8, 8, 2])]
    first, second, last = (random.normal(size=shape) + noise * moves.normal(size=shape) for shape in shapes)
    weights = [first[order, :-1], second[:, :-1][:, order], last[:, :-1]]
    return sx.Network.chain(weights, [first[order, -1], second[:, -1], last[:, -1]], [activation] * 2)


FIRST, SECOND, THIRD = (network_of(sx.Relu(), noise) for noise in (0, 0.01, 0.02))


def stored(result):
    proof = result.proof()
    return with_records(proof, [*proof.records()])


def with_records(proof, records):
    return replace(proof, records=lambda: records)


def with_claim(proof, **changes):
    return replace(proof, claim=proof.claim | {"specification": proof.claim["specification"] | changes})


def with_record(proof, name, value):
    return with_records(proof, [{name: value} if name in record else record for record in proof.records()])


@pytest.fixture(scope="module")
def largest():
    return sx.compare(FIRST, SECOND, BOX, workers=1)


@pytest.fixture(scope="module")
def halved(largest):
    return stored(sx.compare(FIRST, SECOND, BOX, epsilon=largest.exact * Fraction(101, 100), workers=1))


def test_a_proof_is_bound_to_both_networks_and_their_order(halved, tmp_path):
    halved.save(path := tmp_path / "proof")
    assert SECOND.hash[:12] in str(sx.check(FIRST, path, other=SECOND))
    assert sx.load_proof(path, FIRST, SECOND).check().verdict == "holds"
    for first, second, reason in [
        (FIRST, None, "give both"),
        (SECOND, FIRST, "the other order"),
        (FIRST, THIRD, "another second network"),
        (THIRD, SECOND, "another network"),
        (FIRST, SECOND.replace(argmin=True), "another decision rule"),
        (FIRST.replace(argmin=True), SECOND, "another decision rule"),
    ]:
        assert reason in sx.check(first, path, other=second).text
    with pytest.raises(FileError, match="give both"):
        sx.load_proof(path, FIRST)
    with pytest.raises(OptionError, match="other="):
        sx.check(FIRST, SECOND, path)
    sx.prove(FIRST, sx.Always(lambda x, y: x[0] <= 1), BOX).proof().save(path)
    assert "about one network" in sx.check(FIRST, path, other=SECOND).text


def test_evidence_does_not_carry_over_to_another_claim(largest, halved):
    assert not with_claim(halved, epsilon=str(largest.exact - Fraction(1, 2**80))).check()
    assert not replace(halved, other=THIRD).check()
    assert not replace(halved, other=None).check()
    assert not replace(halved, box=sx.Box([-2, -2], [2, 2])).check()
    same = sx.compare(FIRST, FIRST, BOX, same_class=True).proof()
    assert not replace(same, other=FIRST.replace(argmin=True)).check()


def test_the_largest_difference_needs_its_witness_and_its_bound(largest):
    proof = stored(largest)
    assert "is exactly" in proof.check().text
    assert "is at least" in with_record(proof, "witness", [["0", "0"]]).check().text
    assert not with_record(proof, "witness", [["0", "2"]]).check()
    assert not with_claim(proof, epsilon=str(largest.exact - Fraction(1, 2**80))).check()
    assert not with_records(proof, [*proof.records()][:-1]).check()


@pytest.mark.parametrize(
    "change",
    [
        lambda text: ".",
        lambda text: "?",
        lambda text: "",
        lambda text: text[:-1],
        lambda text: text + ".",
        lambda text: "c" + text[1:],
        lambda text: text.replace("a..", ".").replace("b..", "."),
        lambda text: text.replace(".", "?", 1),
        lambda text: text.replace("b", "a"),
        lambda text: "a" * 3000 + "." * 3001,
        lambda text: 7,
    ],
)
def test_damaged_halves_are_rejected(halved, change):
    [text] = (record["halves"] for record in halved.records() if "halves" in record)
    assert not with_record(halved, "halves", change(text)).check(workers=1)


def test_halves_are_checked_in_rationals_on_request(largest, halved, monkeypatch):
    above, types = box_bounds.rounded_up, set()
    monkeypatch.setattr(box_bounds, "rounded_up", lambda bounds: types.update(map(type, bounds.flat)) or above(bounds))
    assert halved.check(1, floats=False) and types == {Rational}
    assert not with_claim(halved, epsilon=str(largest.exact - Fraction(1, 2**80))).check(1, floats=False)


def test_open_boxes_are_refuted_in_order_however_the_tree_is_shared_out(largest, monkeypatch):
    monkeypatch.setattr(halving, "_NARROWEST", 0.5)
    monkeypatch.setattr(halving, "_UNSTABLE_FOR_EACH_INPUT", -1)
    monkeypatch.setattr(halves, "_BOXES_A_PART", 5)
    monkeypatch.setattr(halves, "_BOXES_AT_ONCE", 4)
    proof = stored(largest)
    [text] = (record["halves"] for record in proof.records() if "halves" in record)
    assert text.count("?") > 1
    assert proof.check(workers=2)
    assert not with_record(proof, "halves", text.replace("?", ".")).check(workers=2)


def test_damaged_twins_are_rejected():
    smaller = network_of(sx.Relu(), 0.01, order=slice(7, 0, -1))
    proof = stored(sx.compare(FIRST, smaller, BOX, epsilon=20, workers=1))
    [[(earlier, later, ratio), *rest]] = (record["twins"] for record in proof.records() if "twins" in record)
    assert proof.check()
    opposite = str(-Fraction(ratio))
    for pair in [earlier, later, opposite], [earlier, later, "0"], [earlier, later, 1], [later, earlier, ratio]:
        assert not with_record(proof, "twins", [pair, *rest]).check()
    for pair in [0, later, ratio], [earlier, 10**6, ratio], rest[0]:
        assert not with_record(proof, "twins", [pair, *rest]).check()


def exact_preactivations(circuit, point):
    """Evaluate every node. A difference neuron takes the value that its link gives it."""
    equations = {}
    for link in (circuit.conditions[link >> 1] for link in circuit.links if not link & 1 and link):
        form = circuit.nodes[circuit.conditions[link.parts[0] >> 1].node].form
        equations[max(form.terms)] = form
    values, preactivations = [*point], [*point]

    def holds(code):
        entry = circuit.conditions[code >> 1]
        truth = all(map(holds, entry.parts)) if hasattr(entry, "parts") else entry.sign * preactivations[entry.node] > 0
        return truth != code & 1

    for index, node in [*enumerate(circuit.nodes)][len(point) :]:
        preactivations.append(z := node.form.at(values) if node.form.variables else node.form[ONE])
        slope = node.rising if z > 0 else node.falling
        if node.is_difference:
            values.append(-equations[index].at([*values, 0]) / equations[index][index])
        else:
            values.append(z * (slope.first if holds(slope.if_first) else slope.second))
    assert all(map(holds, circuit.links))
    return preactivations


@pytest.mark.parametrize("activation", [sx.Relu(), sx.LeakyRelu("0.1"), sx.Abs(), sx.Clip(-1, 1), sx.Door(2, 3)])
def test_the_rule_encloses_exact_values_down_to_a_point(activation):
    claim = CloseClaim(network_of(activation), BOX, network_of(activation, 0.05), Fraction(1, 10), None)
    [query] = claim.queries("composition")
    rule, random = BoxRule(query), np.random.default_rng(0)
    for width in (1, 0.2, 0.01, 1e-9, 0):
        boxes = rule.root()
        boxes.lower[0, :2] = random.random(2) * (1 - width)
        boxes.upper[0, :2] = boxes.lower[0, :2] + width
        [is_refuted] = rule.tighten(boxes)
        for point in (boxes.lower[0, :2], boxes.upper[0, :2], boxes.lower[0, :2] + width * random.random(2)):
            exact = exact_preactivations(query.circuit, [*map(Fraction, point)])
            assert all(
                low <= z <= high for low, z, high in zip(boxes.lower[0].tolist(), exact, boxes.upper[0].tolist())
            )
            assert not (is_refuted and claim.is_violated_by(query.vectors(exact)))
