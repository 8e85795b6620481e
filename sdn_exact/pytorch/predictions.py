"""Run a module as it is, to compare its predictions with its import."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from sdn_exact.errors import ModelError
from sdn_exact.formats.torch_weights import to_array
from sdn_exact.formats.tracing.agreement import AgreementCheck, Prediction, probes
from sdn_exact.model.network import Network
from sdn_exact.pytorch.recording import EagerMode
from sdn_exact.pytorch.shadows import address
from sdn_solvers.matrix import Array

_JITTERED_RUNS = 16
_REMEDY = "Write forward with tensor operations alone, so that no value that depends on the input leaves torch."


@dataclass(frozen=True)
class TracedModule:
    """An import, and how to call its module. For each output, `places` lists the entries of the first sample."""

    network: Network
    shapes: Sequence[tuple[int, ...]]
    samples: int
    dtype: torch.dtype
    coarsest: torch.dtype
    meanings: Sequence[str]
    places: Sequence[Array]


def require_agreement(module: nn.Module, traced: TracedModule) -> None:
    """Refuse an import that differs from its module by more than rounding."""
    # This setting lets the CPU multiply float32 matrices in a narrower type.
    products = torch.backends.mkldnn.matmul.fp32_precision  # type: ignore[attr-defined]
    is_reduced = products in ("bf16", "tf32") and traced.coarsest == torch.float32
    limits = torch.finfo(torch.bfloat16 if is_reduced else traced.coarsest)
    points = torch.tensor(probes(traced.network.inputs, limits.max)).to(traced.dtype).double().numpy()
    comparison, predictions = AgreementCheck(traced.network, points, limits), _predictions(module, traced, points)
    if len(comparison.mismatches(predictions)):
        # Composed weights hide cancellation, as in (x + 1e6) - 1e6, so see what rounding does to the module itself.
        runs = [_predictions(module, traced, points, _Jitter(seed)) for seed in range(_JITTERED_RUNS)]
        with np.errstate(invalid="ignore"):
            spreads = [np.ptp([each.values for each in versions], axis=0) for versions in zip(predictions, *runs)]
        predictions = [replace(prediction, spread=spread) for prediction, spread in zip(predictions, spreads)]
        for probe in comparison.mismatches(predictions):
            raise comparison.refusal(probe, predictions, _REMEDY)


def _predictions(
    module: nn.Module, traced: TracedModule, points: Array, jitter: _Jitter | None = None
) -> list[Prediction]:
    columns = [np.array(rows) for rows in zip(*(_outputs(module, traced, point, jitter) for point in points))]
    if traced.network.dropped:
        return [*map(Prediction, traced.meanings, columns)]
    return [Prediction("logits", np.hstack(columns))]


def _outputs(module: nn.Module, traced: TracedModule, point: Array, jitter: _Jitter | None) -> list[Array]:
    """Return each output for one sample, which fills the whole batch."""
    parts = np.split(point, np.cumsum([np.prod(shape) // traced.samples for shape in traced.shapes])[:-1])
    try:
        with torch.inference_mode(False), torch.no_grad():
            batches = (np.tile(part, traced.samples).reshape(shape) for part, shape in zip(parts, traced.shapes))
            inputs = [torch.tensor(batch, dtype=traced.dtype) for batch in batches]
            with jitter.following(inputs) if jitter else nullcontext():
                outputs = [leaf for leaf in tree_leaves(module(*inputs)) if isinstance(leaf, Tensor)]
        pairs = zip(outputs, traced.places, strict=True)
        return [to_array(output).astype(np.float64).ravel()[places] for output, places in pairs]
    except Exception as error:  # The module's own code can raise anything.
        raise ModelError(f"The module runs on some inputs and fails on others ({error!s:.200}). {_REMEDY}") from error


class _Jitter(EagerMode):
    """Move every float that depends on the input by a few units in the last place, as other rounding might."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self._random = torch.Generator().manual_seed(seed)
        self._followed: dict[int, Tensor] = {}

    def following(self, inputs: Sequence[Tensor]) -> _Jitter:
        self._followed = {address(tensor): tensor for tensor in inputs}
        return self

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        if not func.is_view and any(address(tensor) in self._followed for tensor in _tensors((args, kwargs))):
            for tensor in _tensors(result):
                self._followed[address(tensor)] = tensor
                if tensor.is_floating_point() and 0 not in tensor.stride():
                    ulps = torch.randint(-2, 3, tensor.shape, generator=self._random).to(tensor.dtype)
                    tensor.mul_(1 + ulps * torch.finfo(tensor.dtype).eps)
        return result


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor) and leaf.layout == torch.strided]
