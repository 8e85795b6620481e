"""A module is imported as the function that it computes: jumps, modes, number types, and the final comparison."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import sdn_exact as sx
from sdn_exact.formats.tracing import algebra
from sdn_exact.pytorch import operators

pytestmark = pytest.mark.filterwarnings("ignore")
POINTS = torch.tensor([[-2.0, -1, -0.5, 0, 0.5, 1, 2, 0.1]])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


class Function(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.weight, self.run = nn.Parameter(torch.randn(8)), forward

    def forward(self, x):
        return self.run(x)


def imported(forward, shape=(8,)):
    return sx.from_torch(Function(forward), shape)


def assigned(x):
    x = x.clone()
    x[x < 0.5] = 3
    return x


def negated_in_place(x):
    x = x.clone()
    torch._neg_view(x).add_(1)
    return x


@pytest.mark.parametrize(
    "forward",
    [
        lambda x: (x > 0).float(),
        lambda x: (x > 0.1).float(),
        lambda x: (x <= x.flip(1)).to(x.dtype) * 2 - 1,
        lambda x: x.sign() + x.clone().ge_(1),
        lambda x: torch.heaviside(x, torch.tensor(0.5)),
        lambda x: F.threshold(x, 0.5, -3),
        lambda x: F.threshold(x, 0.1, 0),
        lambda x: F.hardshrink(x) + F.softshrink(x, 1),
        lambda x: x.masked_fill((x > -1) & ~(x >= 1), 7),
        lambda x: x * ((x == 0.5) | (x < 0)) + (x != 0),
        lambda x: (x > 0).float() * (x < 1).float() * x,
        lambda x: (x > 0) * (x < 1) * x + ((x > 0) + (x > 1)),
        lambda x: (x > 0).sum(1, keepdim=True) * x,
        lambda x: torch.where((x > 1).any(1, keepdim=True), x, -x) + x.bool().all(),
        lambda x: F.max_pool1d(F.pad(x[:, None], (1, 1), value=-torch.inf), 2)[:, 0],
        lambda x: (x + torch.tensor([0, -torch.inf] * 4)).amax(1),
        lambda x: x.masked_fill(torch.arange(8) == 6, -torch.inf).max(1).values,
        lambda x: torch._neg_view(x * 2) + 1,
        lambda x: torch._neg_view(x),
        lambda x: torch.tensor(x) * 2,
        assigned,
        negated_in_place,
    ],
)
def test_the_import_has_torchs_value_on_every_boundary(forward):
    network = imported(forward)
    for x in (POINTS, *torch.randn(5, 1, 8)):
        np.testing.assert_allclose(
            network.evaluate(x.double()), forward(x.clone()).resolve_neg().reshape(1, -1), atol=1e-6
        )


@pytest.mark.parametrize(
    ("forward", "same"),
    [
        (lambda x: torch.where(x > 0, x, 0.25 * x), nn.LeakyReLU(0.25)),
        (lambda x: x * (x > 0), nn.ReLU()),
        (lambda x: x.masked_fill(x < 0, 0), nn.ReLU()),
        (lambda x: F.rrelu(x, 0.25, 0.5), nn.LeakyReLU(0.375)),
        (nn.RReLU(0.25, 0.5, inplace=True), nn.LeakyReLU(0.375)),
        (lambda x: torch.max(x, 1)[1], nn.Identity()),
        (lambda x: x.softmax(1).max(1, keepdim=True).indices, nn.Identity()),
        (lambda x: x.sigmoid().min(1)[1], nn.Identity()),
    ],
)
@pytest.mark.parametrize("batch", [1, 3])
def test_another_spelling_gives_the_same_network(forward, same, batch):
    assert imported(forward, torch.zeros(batch, 8)).hash == imported(same).hash


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("forward", [nn.Threshold(0.3, 0), nn.Hardshrink(0.3), lambda x: x * (x > 0.3)])
def test_a_jump_lies_where_the_float_type_puts_it(forward, dtype):
    x = torch.tensor([0.3], dtype=dtype)
    assert sx.from_torch(Function(forward).to(dtype), (1,)).evaluate(x.double()) == forward(x).item()


def test_the_index_of_a_minimum_sets_the_decision_rule():
    network = imported(lambda x: torch.min(x, 1)[1])
    assert (network.argmin, network.dropped) == (True, "ArgMin")


def caught(x):
    with suppress(Exception):
        return x * float(x[0, 0])
    return x


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (lambda x: x if torch.tensor([x[0, 0]]) < 50 else -x, "Python number"),
        (lambda x: x if torch.as_tensor([[x[0, 0]]]) < 50 else -x, "Python number"),
        (lambda x: x if torch.FloatTensor([x[0, 0]]) < 50 else -x, "Python number"),
        (lambda x: x if torch.Tensor([x[0, 0]]) < 50 else -x, "Python number"),
        (lambda x: x if x.new_tensor([x[0, 0]]) < 50 else -x, "Python number"),
        (lambda x: x if torch.LongTensor([x.argmax()]) < 50 else -x, "Python number"),
        (caught, "Python number"),
        (lambda x: F.rrelu(x, training=True), "random"),
        (lambda x: x.half().float(), "coarse grid"),
        (lambda x: x.bfloat16().float(), "coarse grid"),
        (lambda x: x.to(torch.float8_e4m3fn).float(), "coarse grid"),
        (lambda x: torch.zeros(1, 8).half().copy_(x), "coarse grid"),
        (lambda x: x.sum(1, dtype=torch.float16), "coarse grid"),
        (lambda x: x.view(torch.int32).float(), "bits of a float"),
        (lambda x: (x > 0).to(torch.uint8) * 200 + 100, "integers"),
    ],
)
def test_what_leaves_real_arithmetic_is_refused(forward, message):
    with pytest.raises(sx.ModelError, match=message):
        imported(forward)


class Merging(nn.Linear):
    """Like a low-rank adapter, it changes its weights when it leaves training."""

    def train(self, mode=True):
        if self.training != mode:
            self.weight.data += 1 if self.training else -1
        return super().train(mode)


class Doubling(nn.Linear):
    def eval(self):
        self.bias.data *= 2
        return super().eval()


@pytest.mark.parametrize("make", [lambda: nn.Sequential(Merging(2, 2)), lambda: Doubling(2, 2)])
def test_a_modules_own_switch_to_evaluation_is_called_on_a_copy(make):
    module, x = make(), torch.randn(3, 2)
    before = module(x)
    network = sx.from_torch(module)
    assert module.training and torch.equal(module(x), before)
    np.testing.assert_allclose(network.evaluate(x), module.eval()(x).detach(), atol=1e-6)
    assert sx.from_torch(module) == network


def test_an_exported_program_is_imported():
    module = nn.Sequential(nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2)).eval()
    assert sx.from_torch(torch.export.export(module, (torch.zeros(1, 2),)).module()).hash == sx.from_torch(module).hash


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize(("shape", "size"), [((1, 2), 82), ((2, 2, 7), (82, 5)), ((1, 200), 211)])
def test_upsampling_picks_torchs_entries(shape, size, mode, dtype):
    module = Function(nn.Upsample(size, mode=mode)).to(dtype)
    x = torch.arange(np.prod(shape), dtype=dtype).reshape(1, *shape)
    assert sx.from_torch(module, shape).evaluate(x.double().flatten()).tolist() == module(x).flatten().tolist()


@pytest.mark.parametrize("make", [F.softplus, torch.square, torch.tanh, torch.sigmoid, lambda w: w.cumsum(0)])
def test_computed_weights_have_their_caveat(make):
    weight = torch.randn(8)
    assert "computes some of its weights" in imported(lambda x: x * make(weight)).caveats[0]
    assert not imported(lambda x: x * weight.abs().flip(0).clamp(max=1)).caveats


def test_a_narrow_model_keeps_its_type_or_says_that_it_does_not():
    module = sx.SDN([2, 4, 2]).half()
    for network in (sx.from_torch(module), module.to_network(), sx.from_torch(module.state_dict(), activations="relu")):
        assert network.dtype == "float16"
    assert sx.to_torch(module.to_network()).layers[0].weight.dtype == torch.float16
    module.bfloat16()
    for network in (sx.from_torch(module), module.to_network(), sx.from_torch(module.state_dict(), activations="relu")):
        assert network.dtype == "float32"
        assert "runs in bfloat16" in network.caveats[-1]


def test_a_gate_goes_to_torch_and_back():
    module = sx.SDN([2, 6, 2], activations=[sx.Gate()])
    network, x = module.to_network(), torch.randn(9, 2)
    np.testing.assert_allclose(sx.to_torch(network)(x).detach(), network.evaluate(x), atol=1e-6)
    assert sx.from_torch(module).hash == sx.from_torch(module.state_dict(), activations="gate").hash == network.hash


def test_a_state_dict_whose_names_and_order_disagree_is_refused():
    with pytest.raises(sx.ModelError, match="both fit"):
        sx.from_torch({"fc2.weight": torch.randn(3, 3), "fc1.weight": torch.randn(3, 3)}, activations="relu")


@pytest.mark.parametrize(
    ("wrong", "ending"),
    [
        (lambda x: algebra.leaky_relu(x, np.array(0.001)), nn.Identity()),
        (lambda x: algebra.clip(x, 0, 1000), nn.Identity()),
        (lambda x: algebra.clip(x, 0.0001), nn.Identity()),
        (lambda x: algebra.leaky_relu(x, np.array(0.01)), nn.Sigmoid()),
        (lambda x: algebra.clip(x, 0.002), nn.Softmax(1)),
        (lambda x: algebra.clip(x, 0, 5), nn.LogSoftmax(1)),
        (algebra.absolute, lambda y: y.argmax(1)),
    ],
)
def test_a_misread_operator_is_caught_by_the_modules_own_predictions(wrong, ending, monkeypatch):
    monkeypatch.setitem(operators.OPERATORS, "relu", wrong)
    with pytest.raises(sx.ModelError, match="does not reproduce the model"):
        imported(lambda x: ending(x.relu() / 10))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("seed", range(4))
def test_rounding_and_boundaries_are_no_mismatch(seed, dtype):
    torch.manual_seed(seed)
    kinds = [nn.ReLU(), sx.SlidingDoor(2), Function(torch.sign), nn.Threshold(0.1, 5), nn.Hardshrink(), nn.Hardtanh()]
    layers = [Function(lambda x: (x + 100) - 100), Function(lambda x: x + (x * 0.1 * 10 > x))]
    for index in np.random.default_rng(seed).integers(len(kinds), size=3):
        layers += [nn.Linear(8, 8, bias=seed % 2 == 0), kinds[index]]
    ending = [nn.Identity(), nn.Softmax(1), nn.Sigmoid(), Function(lambda y: y.sigmoid().argmax(1))][seed]
    assert sx.from_torch(nn.Sequential(*layers, nn.Linear(8, 3), ending).to(dtype), (8,)).outputs == 3
