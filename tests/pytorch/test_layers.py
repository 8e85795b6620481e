import subprocess
import sys

import numpy as np
import pytest
import torch

import sdn_exact as sx
from sdn_exact.model.network import Affine


def test_doors_by_hand():
    z = torch.tensor([[1.0, -1, 2, 3, -1, -2, 4, 5, -3, -4], [0, 1, 0, -1, 1, -1, 0, 0, -2, 3]])
    door = sx.SlidingDoor(2, alpha=3)
    assert door(z).tolist() == [[1, -1, 6, 9, 0, 0, 4, 5, -3, -4], z[1].tolist()]
    assert door.has_both_doors(z).tolist() == [True, False]


def test_penalty_by_hand():
    z = torch.tensor([[1.0, -2, -4, 8, 16, -32], [1, 2, 3, 4, -5, -7], [1, 2, 3, -1, -2, -3]])
    # Row 0 lacks both doors: 32 from the second group, and 1 from the first. Row 1 lacks the inactive door.
    assert sx.SlidingDoor(3).penalty(z).tolist() == [33, 4, 0]


@pytest.mark.parametrize(
    "activation",
    [sx.Door(2, 3), sx.Relu(), sx.Abs(), sx.LeakyRelu(0.25), sx.Clip(-0.25, 0.5), sx.Max(2), sx.Min(3)],
    ids=str,
)
def test_conversion_both_ways(activation):
    torch.manual_seed(0)
    module = sx.SDN([3, 6, 6, 2], activations=[activation, sx.Door(3)]).double()
    network, x = module.to_network(domain=sx.Box(0, 1), class_names=["a", "b"]), torch.randn(200, 3).double()
    np.testing.assert_allclose(network.evaluate(x.numpy()), module(x).detach().numpy(), atol=1e-12)
    assert sx.to_torch(network).to_network() == network


def test_conversion_copies_the_weights():
    network = sx.example()
    module, before = sx.to_torch(network), network.evaluate([0.3, 0.3])
    copy = module.to_network()
    with torch.no_grad():
        module.layers[0].weight.zero_()
    assert copy.hash == network.hash != module.to_network().hash
    assert np.array_equal(network.evaluate([0.3, 0.3]), before)


def test_sat_rate_counts_both_doors_in_each_layer():
    network, x = sx.example(), torch.rand(500, 2, generator=torch.Generator().manual_seed(0))
    both = [None not in layer for key in network.keys(x.numpy()) for layer in network.pattern(key)]
    assert sx.to_torch(network).sat_rate(x) == pytest.approx(np.mean(both))
    assert sx.SDN([2, 4, 2], activations=[sx.Relu()]).sat_rate(x) is None


def test_refusals():
    with pytest.raises(sx.ModelError, match="groups of 2"):
        sx.SDN([2, 5, 2], group_size=2)
    network = sx.example()
    with pytest.raises(sx.ModelError, match="branches"):
        sx.to_torch(network.replace(output=Affine(network.output.matrix, 2)))


def test_without_torch_the_example_verifies_and_training_names_the_extra():
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import sdn_exact as sx; from sdn_exact.cli.main import main\n"
        "report = sx.verify(sx.example())\n"
        "assert any(one.contains([0.72, 0.74]) and not one.touches_domain_edge for one in report.islands)\n"
        "assert report.protrusions\n"
        "try: sx.train('disc')\n"
        "except sx.MissingExtra as error: print(error)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert 'pip install ".[torch]"' in done.stdout
