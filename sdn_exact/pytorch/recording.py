"""Run a module for real, while each tensor that depends on the input is shadowed by the ids of its exact forms.

A shadow belongs to a tensor's storage, so views and in-place operations mean just what they mean to torch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.tracing import algebra, endings
from sdn_exact.formats.tracing.circuit import Circuit, Traced, Value
from sdn_exact.pytorch.layers import SlidingDoor
from sdn_exact.pytorch.operators import MOVES, OPERATORS, SHAPE_ONLY
from sdn_solvers.matrix import Array

_ESCAPES = ("numpy", "tolist", "__array__", "__dlpack__", "_local_scalar_dense", "equal", "is_nonzero")
_BRANCHES = "forward turns a value that depends on the input into a Python number or condition. Use tensors throughout."
_COMPUTED = "The module computes some of its weights in forward. They are taken as torch rounds them."


def to_array(tensor: Tensor) -> Array:
    limits.allowed_shape(tensor.shape)
    if tensor.is_complex() or tensor.is_quantized or tensor.is_meta or tensor.layout != torch.strided:
        raise ModelError("a weight is complex, quantised, sparse or not loaded. Use ordinary float weights.")
    odd_float = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if odd_float else tensor).numpy(force=True)


class Recorder(TorchDispatchMode):
    def __init__(self, circuit: Circuit) -> None:
        super().__init__()
        self.circuit = circuit
        self.places = ["forward"]
        self.in_door = False
        self._shadows: dict[int, tuple[Any, Array]] = {}  # holding the storage keeps its address from being reused

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it means importing it, which takes seconds.

    def run(self, module: nn.Module, inputs: Sequence[Tensor]) -> list[Value]:
        for tensor, traced in zip(inputs, self.circuit.inputs):
            self.write(tensor, traced, fresh=True)
        with self._watching(module), torch.inference_mode(False), torch.no_grad(), _NoEscape(self), self:
            outputs = module(*inputs)
        return [self.read(leaf) for leaf in tree_leaves(outputs) if isinstance(leaf, Tensor)]

    def is_traced(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.layout == torch.strided and _address(value) in self._shadows

    def read(self, tensor: Tensor) -> Value:
        return Traced(self.circuit, self._ids(tensor).copy()) if self.is_traced(tensor) else to_array(tensor)

    def write(self, tensor: Tensor, value: Value, *, fresh: bool) -> None:
        self._shadow(tensor, fresh)
        self._ids(tensor)[...] = self._lifted(value)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        self.circuit.step = f"{name.strip('_')} in {self.places[-1]}"
        try:
            if self.in_door or func.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in func.tags:
                return self._view(func, args, kwargs)
            if torch.Tag.nondeterministic_seeded in func.tags:
                raise ModelError("it is random. Remove it, or apply it only if self.training.")
            if name in SHAPE_ONLY or not any(map(self.is_traced, tree_leaves((args, kwargs)))):
                return self._constant(name, func(*args, **kwargs))
            return self._traced(name, func, args, kwargs)
        except ModelError as error:
            raise ModelError(f"{self.circuit.step}: {error}") from None

    def _view(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func is torch.ops.aten.view.dtype and self.is_traced(args[0]):
            raise ModelError("it reads the bits of a float. Remove it.")
        return func(*args, **kwargs)

    def _constant(self, name: str, result: Any) -> Any:
        if "empty" in name:
            return result.zero_()
        computed = name.rstrip("_") in ("add", "sub", "rsub", "mul", "div", "mm", "sqrt", "rsqrt", "reciprocal", "exp")
        if (computed or "norm" in name) and tree_leaves(result)[0].is_floating_point():
            self.circuit.note(_COMPUTED)
        return result

    def _traced(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        in_place, name = name.endswith("_"), name.removesuffix("_")
        if name in _ESCAPES:
            raise ModelError(_BRANCHES)
        if name in MOVES and "out" not in kwargs:
            value = self._moved(func, args, kwargs, MOVES[name])
        elif name in OPERATORS and "out" not in kwargs:
            operands, settings = tree_map_only(Tensor, self.read, (args, kwargs))
            value = OPERATORS[name](*operands, **settings)
        else:
            raise ModelError("this operator cannot be represented exactly. Use affine layers, ReLU and its kin.")
        if in_place:
            self._shadow(args[0], fresh=False)
        result = func(*args, **kwargs)
        first, *others = tree_leaves(result)
        if not first.is_floating_point() and not endings.is_label(value):
            raise ModelError("it turns real numbers into integers or truth values, which is not affine. Remove it.")
        self.write(first, value, fresh=True)
        for other in others:  # such as the indices of a maximum
            self.write(other, endings.unusable(self.circuit, other.shape), fresh=True)
        return result

    def _moved(self, func: Any, args: Any, kwargs: Any, data: Sequence[int]) -> Value:
        """Let torch itself move the ids, which float64 holds exactly. `data` lists the arguments that are moved."""

        def ids(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [*map(ids, value)]
            if isinstance(value, Tensor):
                return torch.tensor(self._lifted(self.read(value)), dtype=torch.float64)
            return self.circuit.constant(np.array(value)).item()

        others = [argument for n, argument in enumerate(args) if n not in data]
        if any(map(self.is_traced, tree_leaves((others, kwargs)))) or any(arg is True for arg in others[1:]):
            raise ModelError("an index or mask depends on the input, or entries accumulate. Make it a plain selection.")
        moved = func(*(ids(argument) if n in data else argument for n, argument in enumerate(args)), **kwargs)
        return Traced(self.circuit, to_array(moved).astype(np.int64))

    def _lifted(self, value: Value) -> Array:
        return value.ids if isinstance(value, Traced) else self.circuit.constant(value)

    def _shadow(self, tensor: Tensor, fresh: bool) -> None:
        """Give a storage its shadow. Unless it is fresh, what it holds so far are constants."""
        if not self.is_traced(tensor):
            whole = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.element_size()], [1], 0)
            ids = np.zeros(limits.allowed_shape(whole.shape), int) if fresh else self._lifted(to_array(whole))
            self._shadows[_address(tensor)] = tensor.untyped_storage(), ids

    def _ids(self, tensor: Tensor) -> Array:
        ids = self._shadows[_address(tensor)][1][tensor.storage_offset() :]
        return as_strided(ids, tuple(tensor.shape), [stride * ids.itemsize for stride in tensor.stride()])

    @contextmanager
    def _watching(self, module: nn.Module) -> Iterator[None]:
        """Put the module in evaluation mode, and follow which layer is running. Both are undone afterwards."""
        with ExitStack() as undo:
            for name, part in module.named_modules():
                undo.callback(setattr, part, "training", part.training)
                part.training = False
                if name and not isinstance(part, torch.jit.ScriptModule):
                    place = f"layer {name!r} ({type(part).__name__})"
                    undo.enter_context(part.register_forward_pre_hook(lambda *_, p=place: self.places.append(p)))
                    undo.enter_context(part.register_forward_hook(self._leave))
                if isinstance(part, SlidingDoor) and type(part).forward is SlidingDoor.forward:
                    undo.enter_context(part.register_forward_pre_hook(self._enter_door))
                    undo.enter_context(part.register_forward_hook(self._leave_door, prepend=True))
            yield

    def _leave(self, *_: Any) -> None:
        self.places.pop()

    def _enter_door(self, *_: Any) -> None:
        self.in_door = True

    def _leave_door(self, door: Any, inputs: Any, output: Tensor) -> Tensor:
        output = output.clone()
        self.write(output, algebra.activate(self.read(inputs[0]), door.activation), fresh=True)
        self.in_door = False
        return output


class _NoEscape(TorchFunctionMode):
    """Catch the conversions that read a tensor's memory without telling the dispatcher."""

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder = recorder

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "") in _ESCAPES and self.recorder.is_traced(args[0]) and not self.recorder.in_door:
            raise ModelError(f"{func.__name__} in {self.recorder.places[-1]}: {_BRANCHES}")
        return func(*args, **kwargs or {})


def _address(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)
