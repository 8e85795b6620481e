import numpy as np
import pytest
import torch

import sdn_exact as sx
from sdn_exact.training.door_gradient import train_door


@pytest.mark.parametrize("size", [1, 2, 3])
def test_compiled_door_equals_the_plain_one_on_ties(size):
    random, door = torch.Generator().manual_seed(size), sx.SlidingDoor(size, alpha=2.5)
    z = torch.randint(-2, 3, (400, 4 * size), generator=random).double().requires_grad_()
    weights = torch.randn(z.shape, generator=random, dtype=torch.float64)
    plain, compiled = (door(z), door.penalty(z).sum()), train_door(door, z, reach=0)
    assert np.array_equal(plain[0].detach(), sx.Door(size, 2.5).apply(z.detach().numpy()))
    assert torch.equal(plain[0], compiled[0]) and plain[1] == compiled[1]
    gradients = [torch.autograd.grad((h * weights).sum() + 0.3 * penalty, z)[0] for h, penalty in (plain, compiled)]
    torch.testing.assert_close(*gradients)


def test_jump_gradient_is_that_of_the_expected_loss():
    """The ordinary gradient misses what moving a switch does; a finite difference over many samples does not."""
    random, door = torch.Generator().manual_seed(0), sx.SlidingDoor(2)
    noise = torch.randn(200_000, 6, generator=random, dtype=torch.float64) + torch.tensor([1, 0, 0, -1, 0.5, -0.5])
    weights, bias = torch.tensor([1.0, -2, 3, 1, -1, 2]), torch.zeros(6, dtype=torch.float64, requires_grad=True)
    steps = 0.1 * torch.eye(6)
    expected = torch.stack(
        [((door(noise + step) - door(noise - step)) * weights).sum(1).mean() / 0.2 for step in steps]
    )

    def error(reach):
        loss = (train_door(door, noise + bias, reach)[0] * weights).sum(1).mean()
        return (torch.autograd.grad(loss, bias)[0] - expected).abs().max()

    assert error(0.1) < 0.04 and error(0) > 0.2
