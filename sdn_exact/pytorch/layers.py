"""The sliding door activation and networks of it as torch modules, and conversion to and from `Network`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sdn_exact.errors import ModelError
from sdn_exact.formats.torch_weights import to_array, type_name
from sdn_exact.formats.tracing.precision import replay_type
from sdn_exact.model.activations import Abs, Activation, Clip, Door, Gate, LeakyRelu, Max, Min, Relu
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float


class SlidingDoor(nn.Module):
    """Split the last axis into consecutive groups of `group_size` neurons.

    The first group that is all strictly positive is multiplied by `alpha`, the first that is all strictly
    negative becomes 0, and the others pass unchanged.

    Parameters
    ----------
    group_size : int
        It must divide the size of the last axis.
    alpha : float, default 2

    Examples
    --------
    >>> import torch
    >>> sx.SlidingDoor(2)(torch.tensor([1.0, -1.0, 3.0, 4.0, -5.0, -6.0])).tolist()
    [1.0, -1.0, 6.0, 8.0, 0.0, 0.0]
    """

    def __init__(self, group_size: int, alpha: float = 2.0) -> None:
        super().__init__()
        door = Door(group_size, alpha)
        self.group_size, self.alpha = door.group_size, to_float(door.alpha)

    @property
    def activation(self) -> Door:
        """The same activation as a `Network` holds it."""
        return Door(self.group_size, self.alpha)

    def forward(self, z: Tensor) -> Tensor:
        """Apply the doors.

        Parameters
        ----------
        z : Tensor
            Pre-activations, (..., neurons).

        Returns
        -------
        Tensor
            Of the same shape.
        """
        if torch.jit.is_tracing() or torch.compiler.is_exporting() or isinstance(z, torch.fx.Proxy):
            from sdn_exact.pytorch.exported_door import exported_door

            return exported_door(z, self.group_size, self.alpha)
        groups = self._grouped(z)
        qualifies = torch.stack([groups > 0, groups < 0]).all(-1, keepdim=True)
        active, inactive = qualifies & (qualifies.cumsum(-2) == 1)
        return torch.where(active, groups * self.alpha, groups).masked_fill(inactive, 0).flatten(-2)

    def penalty(self, z: Tensor) -> Tensor:
        """Return each sample's door penalty.

        Without an active door it is the summed magnitude of the negative neurons in the group with most positive
        ones, the first on a tie; likewise for the inactive door. A door is such a group and has no such neuron.

        Parameters
        ----------
        z : Tensor
            Pre-activations, (..., neurons).

        Returns
        -------
        Tensor
            One number for each sample: 0 if it has both doors.
        """
        sides = torch.stack([groups := self._grouped(z), -groups])
        nearest = (sides > 0).sum(-1).argmax(-1, keepdim=True)
        return (-sides).relu().sum(-1).gather(-1, nearest).sum((0, -1))

    def has_both_doors(self, z: Tensor) -> Tensor:
        """Tell for each sample whether it has an active and an inactive door.

        Parameters
        ----------
        z : Tensor
            Pre-activations, (..., neurons).

        Returns
        -------
        Tensor
            One truth value for each sample.
        """
        groups = self._grouped(z)
        return torch.stack([groups > 0, groups < 0]).all(-1).any(-1).all(0)

    def extra_repr(self) -> str:
        """Return the settings that printing the module shows."""
        return f"group_size={self.group_size}, alpha={self.alpha:g}"

    def _grouped(self, z: Tensor) -> Tensor:
        return z.unflatten(-1, (self.activation.group_count(z.shape[-1]), self.group_size))


class Piecewise(nn.Module):
    """Any other activation of a `Network`, on the last axis."""

    def __init__(self, activation: Activation) -> None:
        super().__init__()
        self.activation = activation

    def forward(self, z: Tensor) -> Tensor:
        match self.activation:
            case Relu():
                return z.relu()
            case Abs():
                return z.abs()
            case LeakyRelu(slope=slope):
                return nn.functional.leaky_relu(z, to_float(slope))
            case Clip(lower=lower, upper=upper):
                return z.clamp(to_float(lower), to_float(upper))
            case Max(group_size=size):
                return z.unflatten(-1, (-1, size)).amax(-1)
            case Min(group_size=size):
                return z.unflatten(-1, (-1, size)).amin(-1)
            case Gate():
                return torch.where(z[..., ::2] > 0, z[..., 1::2], 0)
        raise ModelError(f"torch has no module for the activation {self.activation}. Use one of sdn_exact's.")

    def extra_repr(self) -> str:
        return str(self.activation)


class SDN(nn.Module):
    """Linear layers with sliding doors between them. The state dict has the native file's names.

    Parameters
    ----------
    widths : sequence of int
        The number of inputs, of each hidden layer's neurons and of outputs.
    group_size : int, default 2
    alpha : float, default 2
        The settings of every `SlidingDoor`.
    activations : sequence of activations, optional
        One for each hidden layer in place of those doors, such as `[Door(2), Relu()]`.

    Examples
    --------
    >>> sx.SDN([2, 4, 4, 3], group_size=2).to_network()
    <Network network 2-4-4-3: sliding door (group_size 2, alpha 2)>
    """

    def __init__(
        self,
        widths: Sequence[int],
        group_size: int = 2,
        alpha: float = 2.0,
        *,
        activations: Sequence[Activation] | None = None,
    ) -> None:
        super().__init__()
        if len(widths) < 2 or not all(isinstance(width, int | np.integer) and width > 0 for width in widths):
            raise ModelError(f"The widths are {widths!r:.80}. Give the inputs, hidden neurons and outputs: [2, 8, 2].")
        if activations is None:
            activations = [SlidingDoor(group_size, alpha).activation] * (len(widths) - 2)
        if len(activations) != len(widths) - 2:
            raise ModelError(f"Got {len(activations)} activations for {len(widths) - 2} hidden layers. Give one each.")
        reads = [widths[0], *(activation.outputs(width) for activation, width in zip(activations, widths[1:]))]
        self.layers = nn.ModuleList(nn.Linear(int(a), int(b)) for a, b in zip(reads, widths[1:]))
        self.activations = nn.ModuleList(map(_module, activations))
        self.details: dict[str, Any] = {}

    def forward(self, x: Tensor) -> Tensor:
        """Run the network.

        Parameters
        ----------
        x : Tensor
            (..., inputs).

        Returns
        -------
        Tensor
            The logits, (..., outputs).
        """
        *_, outputs = self.preactivations(x)
        return outputs

    def preactivations(self, x: Tensor) -> Iterator[Tensor]:
        """Yield every layer's pre-activations; the last are the outputs.

        Parameters
        ----------
        x : Tensor
            (..., inputs).

        Yields
        ------
        Tensor
            (..., the layer's neurons).
        """
        for layer, activation in zip(self.layers, self.activations):
            yield (z := layer(x))
            x = activation(z)
        yield self.layers[-1](x)

    def door_penalty(self, x: Tensor) -> Tensor:
        """Return the door penalty, summed over the layers and averaged over the samples.

        Parameters
        ----------
        x : Tensor
            (samples, inputs).

        Returns
        -------
        Tensor
            One number, to add to a loss.
        """
        return sum((door.penalty(z).mean() for door, z in self._doors(x)), x.new_zeros(()))

    @torch.no_grad()
    def sat_rate(self, x: Tensor) -> float | None:
        """Return the share of (sample, door layer) pairs that have both doors.

        Parameters
        ----------
        x : Tensor
            (samples, inputs).

        Returns
        -------
        float or None
            None if there is no door layer.
        """
        shares = [door.has_both_doors(z).double().mean().item() for door, z in self._doors(x)]
        return sum(shares) / len(shares) if shares else None

    def to_network(self, **details: Any) -> Network:
        """Return a copy of the weights as a `Network`.

        Parameters
        ----------
        **details
            Fields of the network, such as `domain=Domain(0, 1)` or `class_names=("no", "yes")`.

        Returns
        -------
        Network
        """
        weights, biases = ([to_array(getattr(layer, part)) for layer in self.layers] for part in ("weight", "bias"))
        activations: list[Any] = [module.activation for module in self.activations]
        dtype, caveats = replay_type({type_name(parameter.dtype) for parameter in self.parameters()})
        network = Network.chain(weights, biases, activations, dtype=dtype, caveats=caveats)
        return with_details(network, self.details).replace(**details)

    def _doors(self, x: Tensor) -> list[tuple[SlidingDoor, Tensor]]:
        pairs = zip(self.activations, self.preactivations(x))
        return [(module, z) for module, z in pairs if isinstance(module, SlidingDoor)]


def to_torch(network: Network) -> SDN:
    """Return a copy of a plain stack of layers as a module, in the network's float type.

    The module remembers the domain, the names and the decision rule for `to_network`.

    Parameters
    ----------
    network : Network
        Each layer must read the one before it alone. Weights that its float type cannot hold are rounded.

    Returns
    -------
    SDN

    Examples
    --------
    >>> import torch
    >>> absolute = sx.Network.chain([[[1.0], [-1.0]], [[1.0, 1.0]]], [[0.0, 0.0], [0.0]], [sx.Relu()])
    >>> sx.to_torch(absolute)(torch.tensor([-3.0], dtype=torch.float64)).item()
    3.0
    """
    reads = [(stage.affine.start, stage.affine.stop) for stage in network.stages]
    if reads != list(pairwise((0, *network.first_signals))):
        raise ModelError("The network has branches, and only a plain stack converts to torch. Use its source model.")
    widths = [network.inputs, *(stage.affine.width for stage in network.stages)]
    with torch.random.fork_rng(devices=[]):
        module = SDN(widths, activations=[layer.activation for layer in network.layers])
    module.to(getattr(torch, network.dtype))
    for index, stage in enumerate(network.stages):
        rows = torch.tensor(stage.affine.matrix.floats)
        module.layers[index].load_state_dict({"weight": rows[:, :-1], "bias": rows[:, -1]})
    kept = ("domain", "argmin", "input_names", "class_names", "dropped", "caveats", "name", "input_limits")
    module.details = {name: getattr(network, name) for name in kept}
    return module


def _module(activation: Activation) -> nn.Module:
    if isinstance(activation, Door):
        return SlidingDoor(activation.group_size, to_float(activation.alpha))
    return Piecewise(activation)


def with_details(network: Network, details: dict[str, Any]) -> Network:
    """Return a module's network with the details that the module remembers, and the caveats of both."""
    caveats = tuple(dict.fromkeys([*details.get("caveats", ()), *network.caveats]))
    merged: dict[str, Any] = details | {"caveats": caveats}
    return network.replace(**merged)
