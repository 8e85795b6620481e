"""Networks from torch: a module with any `forward` that is piecewise-affine, or a state dict."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sdn_exact.errors import ModelError, OptionError
from sdn_exact.formats.state_dict import Activations
from sdn_exact.formats.torch_weights import from_torch_weights, type_name
from sdn_exact.formats.tracing.endings import finish, meaning
from sdn_exact.formats.tracing.precision import replay_type
from sdn_exact.formats.tracing.trace import Trace, traced_by_sample
from sdn_exact.model.network import Network
from sdn_exact.pytorch.layers import SDN, with_details
from sdn_exact.pytorch.predictions import TracedModule, require_agreement
from sdn_exact.pytorch.recording import OperatorTracer
from sdn_solvers.matrix import Array


def from_torch(
    module: nn.Module | Mapping[str, Any],
    example: Tensor | Array | Sequence[Tensor | Array] | Sequence[int] | int | None = None,
    *,
    activations: Activations | None = None,
) -> Network:
    """Import a module as it runs in evaluation mode, or a state dict with its activations.

    The module is left as it was. Its import is compared with its own predictions, and refused if they differ.

    Parameters
    ----------
    module : torch.nn.Module or mapping
        A module on the CPU whose `forward` is piecewise-affine, or the state dict of a stack of linear layers.
    example : tensor, tuple of tensors or tuple of int, optional
        An input batch, one for each argument of `forward`, or the shape of one sample, such as `(1, 28, 28)`.
        It may be left out if the first layer is linear and takes the input as it comes.
    activations : str, activation or a sequence of them, optional
        For a state dict only: one for all hidden layers or one for each, such as `"relu,leaky_relu:0.1"`.

    Returns
    -------
    Network
        The function of one sample, with its inputs and outputs flattened.

    Raises
    ------
    ModelError
        If a step cannot be represented exactly. The message names it.

    Examples
    --------
    >>> from torch import nn
    >>> sx.from_torch(nn.Sequential(nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 3)))
    <Network Sequential 2-4-3: relu>
    """
    if isinstance(module, Mapping):
        return from_torch_weights(module, activations)
    if not isinstance(module, nn.Module):
        raise ModelError(f"This is a {type(module).__name__}, not a torch module or state dict. For a file, use load.")
    if activations is not None:
        raise OptionError("A module brings its own activations. Leave yours out.")
    shapes = _input_shapes(module, example)
    with _evaluating(module) as running:
        first, again = (traced_by_sample(shapes, partial(_trace, running, seed)) for seed in (0, 1))
        if first.network != again.network:
            raise ModelError(
                "Two runs of the module gave different networks, so forward is random, keeps state or computes "
                "outside torch. Make it a plain function of its input."
            )
        require_agreement(running, first)
    return with_details(first.network, module.details) if type(module) is SDN else first.network


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[nn.Module]:
    """Give the module in evaluation mode. Its own `train` or `eval` may change it for good, so they run on a copy."""
    parts = list(module.modules())
    if any(part.training for part in parts) and any(map(_switches_itself, parts)):
        try:
            module = copy.deepcopy(module)
        except Exception as error:  # Its attributes can be anything.
            raise ModelError(
                f"The module has its own train or eval, and cannot be copied ({error!s:.200}). Call eval() on it first."
            ) from error
        with suppress(NotImplementedError):  # An exported program has no modes.
            module.eval()
        yield module
        return
    with ExitStack() as undo:
        for part in parts:
            undo.callback(setattr, part, "training", part.training)
            part.training = False
        yield module


def _switches_itself(part: nn.Module) -> bool:
    methods = (getattr(getattr(part, name), "__func__", None) for name in ("train", "eval"))
    return tuple(methods) != (nn.Module.train, nn.Module.eval)


def _input_shapes(module: nn.Module, example: Any) -> list[tuple[int, ...]]:
    if example is None:
        first = next((weight for weight in module.parameters() if weight.ndim > 1), None)
        if first is None or first.ndim != 2:
            raise OptionError("The shape of the input is unknown. Give it, as in from_torch(module, (1, 28, 28)).")
        return [(1, first.shape[1])]
    parts = example if isinstance(example, Sequence) else [example]
    if parts and all(hasattr(part, "shape") and part.shape for part in parts):
        return [tuple(part.shape) for part in parts]
    if not all(hasattr(size, "__index__") and size > 0 for size in parts):
        raise OptionError(f"The example is {example!r:.80}. Give an input tensor, or a shape such as (1, 28, 28).")
    return [(1, *map(int, parts))]


def _trace(module: nn.Module, seed: int, trace: Trace) -> TracedModule:
    weights = [tensor for tensor in (*module.parameters(), *module.buffers()) if tensor.is_floating_point()]
    if any(tensor.device.type != "cpu" for tensor in weights):
        raise ModelError("The module is not on the CPU. Pass module.cpu().")
    dtype, random = weights[0].dtype if weights else torch.float32, torch.Generator().manual_seed(seed)
    inputs = [torch.randn(traced.shape, dtype=dtype, generator=random) for traced in trace.inputs]
    tracer = OperatorTracer(trace)
    try:
        outputs = tracer.run(module, inputs)
    except (RuntimeError, TypeError, ValueError, LookupError) as error:
        raise ModelError(
            f"The module failed on an input of shape {', '.join(str(tuple(x.shape)) for x in inputs)}, at "
            f"{trace.step} ({error!s:.300}). Pass an input that it accepts, as in from_torch(module, example)."
        ) from error
    if not outputs:
        raise ModelError("The module returned no tensor. Make forward return its outputs.")
    replay, caveats = replay_type(trace.float_types or {type_name(dtype)})
    network = finish(trace, outputs, dtype=replay, caveats=caveats, name=type(module).__name__)
    in_sample = (trace.one_sample(trace.ids_of(output).reshape(-1, 1))[1] for output in outputs)
    return TracedModule(
        network,
        [traced.shape for traced in trace.inputs],
        trace.samples,
        dtype,
        coarsest=max(tracer.held_in, key=lambda held: torch.finfo(held).eps),
        meanings=[meaning(trace, output) for output in outputs],
        places=[np.unique(places, return_index=True)[1] for places in in_sample],
    )
