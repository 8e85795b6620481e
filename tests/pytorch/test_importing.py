"""Modules, state dicts, and the way through ONNX."""

from contextlib import suppress
from fractions import Fraction

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import sdn_exact as sx
from formats.graphs import assert_agrees, is_plain_chain
from sdn_exact.pytorch.importing import from_torch
from sdn_exact.pytorch.layers import SDN, SlidingDoor


class Custom(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.a, self.b, self.c, self.run = nn.Linear(4, 6), nn.Linear(6, 6), nn.Linear(6, 3), forward

    def forward(self, x):
        return self.run(self, x)


def assert_same_function(module, shape):
    module = module.double()
    network = from_torch(module, shape)
    x = torch.randn(20, *shape, dtype=torch.float64)
    expected = module.eval()(x.clone()).detach().flatten(1)
    np.testing.assert_allclose(network.evaluate(x.flatten(1)), expected, rtol=1e-12, atol=1e-12)
    return network


def in_place_through_views(m, x):
    h = m.a(x)
    alias = h[:, 1:4]
    alias.mul_(3).relu_()
    h[:, 0] = 2
    total = torch.ones(len(x), 6, dtype=x.dtype)
    total[:, :4] += x
    return m.c(h + total)


@pytest.mark.parametrize(
    "forward",
    [
        lambda m, x: m.c((h := F.leaky_relu(m.a((x - 0.1) / 3), 0.1)) + m.b(h).clamp(-0.2, 0.3).abs()),
        lambda m, x: torch.cat([m.a(x).relu()[:, ::2], 1 - x, torch.ones(len(x), 1).long()], 1),
        lambda m, x: m.a(x).view(-1, 2, 3).max(2).values - x.amin(1, keepdim=True) + x.mean(1)[:, None],
        lambda m, x: torch.maximum(m.a(x), m.b(m.a(x))).flip(1)[:, [0, 0, 5]].cumsum(1),
        lambda m, x: (
            F.pad(F.relu6(m.a(x) * 9), (1, 0), value=0.5).clamp(min=0.25) @ torch.arange(14.0).double().view(7, 2)
        ),
        lambda m, x: torch.einsum("bi,oi->bo", F.hardsigmoid(x), m.a.weight * (m.a.weight > 0)),
        lambda m, x: torch.where(torch.tensor([True, False] * 2), x, -x).masked_fill(torch.arange(4) == 2, 7),
        lambda m, x: torch.stack(x.chunk(2, dim=1), -1).sum(-1).to(x.dtype).clamp(x[:, :2], x[:, 2:]),
        in_place_through_views,
    ],
)
def test_a_module_with_its_own_forward(forward):
    assert_same_function(Custom(forward), (4,))


@pytest.mark.parametrize(
    ("layers", "shape"),
    [
        ([nn.Conv2d(2, 4, 3, 2, 1, groups=2), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2, 2, 1)], (2, 5, 6)),
        ([nn.Conv1d(1, 2, 2, dilation=2, padding="same"), nn.PReLU(2), nn.MaxPool1d(2, ceil_mode=True)], (1, 7)),
        (
            [nn.ConvTranspose2d(1, 2, 3, 2, 1, 1), nn.AvgPool2d(3, 2, 1, True, False), nn.AdaptiveAvgPool2d(1)],
            (1, 3, 3),
        ),
        ([nn.Upsample(scale_factor=2), nn.ReflectionPad2d(1), nn.Hardtanh(), nn.AdaptiveMaxPool2d(2)], (1, 2, 2)),
        ([nn.Linear(3, 4, bias=False), nn.Dropout(), SlidingDoor(2, 3), nn.Flatten(), nn.Linear(8, 2)], (2, 3)),
        ([nn.utils.parametrizations.weight_norm(nn.Linear(3, 4)), nn.BatchNorm1d(4, affine=False)], (3,)),
    ],
)
def test_standard_layers(layers, shape):
    module = nn.Sequential(*layers)
    module(torch.randn(8, *shape))  # moves the running statistics off their defaults
    assert_same_function(module, shape)


def mlp():
    return nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 6), nn.LeakyReLU(0.25), nn.Linear(6, 3))


def test_a_stack_is_its_own_weights_and_the_module_is_left_as_it_was():
    module = mlp()
    weights, biases = ([getattr(layer, part).detach().numpy() for layer in module[::2]] for part in ("weight", "bias"))
    expected = sx.Network.chain(weights, biases, [sx.Relu(), sx.LeakyRelu(Fraction(1, 4))])
    assert from_torch(module) == from_torch(torch.jit.script(module)) == expected
    assert from_torch(module, torch.zeros(5, 4)).hash == expected.hash
    assert module.training and not module[0]._forward_hooks


def test_a_final_softmax_is_dropped():
    module = mlp()
    network = from_torch(nn.Sequential(module, nn.LogSoftmax(1)))
    assert (network.dropped, network.hash) == ("LogSoftmax", from_torch(module).hash)


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda m, x: m.c(m.a(x).tanh()), "tanh in forward"),
        (lambda m, x: m.c(m.a(x).sigmoid()), "sigmoid in forward"),
        (lambda m, x: x * x, "both depend"),
        (lambda m, x: x[x > 0], "index depends on the input"),
        (lambda m, x: x if x.sum() > 0 else -x, "Python number or condition"),
        (lambda m, x: x * x[0, 0].item(), "Python number"),
        (lambda m, x: torch.tensor(x.tolist()), "tolist"),
        (lambda m, x: torch.from_numpy(np.asarray(x)), "Python number"),
        (lambda m, x: x.long().float(), "integers"),
        (lambda m, x: x + torch.randn(4), "random"),
        (lambda m, x: F.dropout(x), "random"),
        (lambda m, x: x + np.random.default_rng().normal(), "Two runs"),
        (lambda m, x: x.view(-1, 2, 2).max(2).indices.float(), "could change the class"),
        (lambda m, x: m.b(x), "do not fit"),
    ],
)
def test_what_is_not_exact_is_refused_by_name(forward, message):
    with pytest.raises(sx.ModelError, match=message):
        from_torch(Custom(forward))


def test_a_refusal_names_the_layer():
    with pytest.raises(sx.ModelError, match=r"layer '1' \(GELU\)"):
        from_torch(nn.Sequential(nn.Linear(2, 2), nn.GELU()))


@pytest.mark.parametrize(
    ("group_size", "alpha", "batch", "settings"),
    [
        (2, 2.0, 1, {"dynamo": False}),
        (3, 1.0, 4, {"dynamo": False, "opset_version": 13}),
        (1, 0.0, 1, {"dynamo": False, "input_names": ["x"], "dynamic_axes": {"x": {0: "N"}}}),
        (2, 1.5, 2, {"dynamo": True, "dynamic_shapes": [{0: "N"}]}),
        (1, 1.0, 1, {"dynamo": True}),
        (6, 0.0, 3, {"dynamo": True}),
    ],
)
def test_an_exported_sdn_loads_again_as_an_sdn(group_size, alpha, batch, settings, tmp_path):
    module = SDN([3, 6, 6, 2], group_size, alpha).eval()
    torch.onnx.export(module, (torch.zeros(batch, 3),), tmp_path / "m.onnx", verbose=False, **settings)
    network = assert_agrees(tmp_path / "m.onnx", runs=10)
    assert network.hash == module.to_network().hash == from_torch(module).hash
    assert is_plain_chain(network)


def test_a_graph_that_is_nearly_a_door_is_not_taken_for_one(tmp_path):
    path = tmp_path / "m.onnx"
    torch.onnx.export(SDN([3, 6, 2]), (torch.zeros(1, 3),), path, dynamo=False)
    original = path.read_bytes()

    def edit(operator, change):
        model = onnx.load_from_string(original)
        change(next(node for node in model.graph.node if node.op_type == operator))
        path.write_bytes(model.SerializeToString())
        with suppress(sx.ModelError):
            network = sx.load(path)
            assert not any(isinstance(layer.activation, sx.Door) for layer in network.layers)
            assert_agrees(path, network, runs=20)

    for operator, other in (("Greater", "GreaterOrEqual"), ("ReduceMin", "ReduceMax"), ("And", "Or")):
        edit(operator, lambda node, other=other: setattr(node, "op_type", other))
    edit("CumSum", lambda node: node.attribute.append(onnx.helper.make_attribute("reverse", 1)))
    nodes = {node.op_type: node for node in onnx.load_from_string(original).graph.node[::-1]}
    edit("Less", lambda node: node.input.__setitem__(1, nodes["Where"].input[1]))  # alpha in place of 0
    edit("CumSum", lambda node: node.input.__setitem__(1, nodes["ReduceMin"].input[1]))  # the wrong axis
