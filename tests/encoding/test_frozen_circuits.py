"""Proofs cite nodes and conditions by number, so version 1 of the format fixes every circuit.

If a test here fails, saved proofs no longer check. Undo the change: the digests and files are never made again.
"""

import hashlib
import json
from types import SimpleNamespace

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.encoding import auxiliary, pairs, properties
from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.sigmoid import as_meant
from small_networks import DATA

FOLDER = DATA / "frozen"
BOX = sx.Box([-1, 0, "-1/3"], [2, 3, 1])
MARKED = sx.Box(0, [5, 1, 1], integer=[0], one_hot=[[1, 2]])


def network(*activations):
    """Weights by a formula, which no library's version can change."""
    weights, biases, width = [], [], 3
    for depth, (neurons, activation) in enumerate([*((4, one) for one in activations), (3, None)]):
        rows = [[(5 * i * i + 3 * j * j + i * j + depth) % 11 - 5 for j in range(width + 1)] for i in range(neurons)]
        weights.append(np.array(rows)[:, :-1] / 4)
        biases.append(np.array(rows)[:, -1] / 8)
        width = activation.outputs(neurons) if activation else 0
    return sx.Network.chain(weights, biases, activations)


RELU = network(sx.Relu(), sx.Relu())
MIXED = network(sx.LeakyRelu("0.25"), sx.Clip(-1, 2), sx.Max(2), sx.Abs(), sx.Min(2))
DOORS = network(sx.Door(2, 3), sx.Relu())


def strips(count):
    return sx.Never(lambda x, y: sx.any_of((x[0] >= n / 256) & (y[0] > n) for n in range(count)))


def at_a_record(specification):
    record = RELU.point([0, 1, 1])
    return SimpleNamespace(on=lambda model, box: AtRecord(model, model.box(box), specification.on(model, box), record))


CLAIMS = {
    "monotone": (RELU, sx.Monotone(1, 2, False, 0), BOX),
    "monotone, integers": (MIXED, sx.Monotone(0), MARKED),
    "robust": (RELU, sx.Robust("0.1", 1), BOX),
    "robust, mixed": (MIXED, sx.Robust("10%", 1), BOX),
    "robust, doors": (DOORS, sx.Robust(1, 1), MARKED),
    "robust or abstain": (RELU.replace(argmin=True), sx.RobustOrAbstain("0.1", 1), BOX),
    "lipschitz 1": (RELU, sx.Lipschitz(3, 1), BOX),
    "lipschitz inf": (MIXED, sx.Lipschitz(3, "inf"), BOX),
    "fair": (RELU, sx.Fair(1, [0, 1, 3]), BOX),
    "fair, shared": (DOORS, sx.Fair(1, [0, 1, 3], ties="share"), BOX),
    "formula": (MIXED, sx.Never(lambda x, y: (sx.relu(y[0] - x[1]) > y[2]) & ((x[0] <= 0) | (x[2] >= 0.5))), BOX),
    "formula, 256 cases": (network(), strips(256), BOX),
    "formula, 257 cases": (network(), strips(257), BOX),
    "sigmoid": (RELU.replace(dropped="Sigmoid"), sx.Never(lambda x, y: (y[0] > "0.9") & (y[1] < "0.2")), BOX),
    "gates": (network(sx.Gate(), sx.Relu()), sx.Robust("0.1", 1), BOX),
    "constraints": (RELU, sx.Lipschitz(3, "inf"), BOX.subject_to([1, 2, 0], at_most=3, at_least=-1)),
    "at a record, classes": (RELU, sx.LocallyRobust(1, at=[0, 1, 1]), BOX),
    "at a record, monotone": (RELU, at_a_record(sx.Monotone(1)), BOX),
    "at a record, robust": (DOORS, at_a_record(sx.Robust(1, 1)), BOX),
    "at a record, lipschitz": (RELU, at_a_record(sx.Lipschitz(3)), BOX),
}


def described(query):
    circuit = query.circuit
    nodes = [
        [sorted(node.form.terms.items()), node.form.denominator, [*map(str, node.rising + node.falling)], node.owner]
        for node in circuit.nodes
    ]
    assumed = [circuit.domain, circuit.links, query.given, query.goal]
    return [circuit.tops, circuit.steps, nodes, circuit.conditions, assumed]


def digests(name):
    model, specification, domain = CLAIMS[name]
    claim = as_meant(specification.on(model, domain), False)
    texts = {route: json.dumps([*map(described, claim.queries(route))]) for route in claim.routes}
    return {route: hashlib.sha256(text.encode()).hexdigest()[:16] for route, text in texts.items()}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_circuit_keeps_its_numbering(name):
    assert digests(name) == json.loads((FOLDER / "circuits.json").read_text())[name]


def test_a_released_proof_relies_on_the_auxiliary_nodes(monkeypatch):
    path = FOLDER / "robust.proof"
    assert sx.check(RELU, path, workers=1).verdict == "holds"
    with monkeypatch.context() as patch:
        patch.setattr(properties, "restate_goal", lambda query, excess: None)
        assert not sx.check(RELU, path, workers=1)
    monkeypatch.setattr(pairs, "tie", lambda earlier, later: auxiliary.tie(earlier, earlier))
    assert not sx.check(RELU, path, workers=1)
