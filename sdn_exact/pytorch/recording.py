"""Run a module for real, and give each operator on a value that depends on the input its exact meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from sdn_exact.errors import ModelError, Stopped
from sdn_exact.formats.torch_weights import to_array, type_name
from sdn_exact.formats.tracing import algebra, endings, precision, steps
from sdn_exact.formats.tracing.trace import NotABatch, Trace, Traced, Value, number
from sdn_exact.pytorch import logic
from sdn_exact.pytorch.layers import SlidingDoor
from sdn_exact.pytorch.operators import MOVES, OPERATORS, SHAPE_ONLY, UNROUNDED
from sdn_exact.pytorch.shadows import Shadows

_ESCAPE_NAMES = """numpy tolist item data_ptr equal allclose is_nonzero _local_scalar_dense apply_ map_ map2_
    __array__ __dlpack__ __bool__ __complex__ __float__ __index__ __int__"""
_ESCAPES = _ESCAPE_NAMES.split()
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray", "new_tensor", "new")
_BRANCHES = (
    "forward turns a value that depends on the input into a Python number or condition. "
    "Use tensors throughout: torch.where to choose, and torch.stack to join."
)
_DIGIT = 128  # Every float type holds the whole numbers below this.


class EagerMode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Skipping it means importing it, which takes seconds.


class OperatorTracer(EagerMode):
    """`held_in` collects the float types of values that depend on the input."""

    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self.trace, self.shadows = trace, Shadows(trace)
        self.places = ["forward"]
        self.in_door = False
        self.held_in: set[torch.dtype] = set()
        self.failure: Exception | None = None
        self._input_types: set[str] = set()

    def run(self, module: nn.Module, inputs: Sequence[Tensor]) -> list[Value]:
        for tensor, traced in zip(inputs, self.trace.inputs):
            self.shadows.write(tensor, traced)
            self.held_in.add(tensor.dtype)
            self._input_types.add(type_name(tensor.dtype))
        try:
            with self._watching(module), torch.inference_mode(False), torch.no_grad(), _NoEscape(self), self:
                outputs = module(*inputs)
        finally:
            if self.failure:  # even if forward caught it, and went another way
                raise self.failure from None
        return [self.shadows.read(leaf) for leaf in tree_leaves(outputs) if isinstance(leaf, Tensor)]

    def any_traced(self, tree: Any) -> bool:
        return any(map(self.shadows.is_traced, tree_leaves(tree)))

    def failed(self, error: Exception) -> Exception:
        self.failure = self.failure or error
        return error

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        self.trace.step = f"{name.strip('_')} in {self.places[-1]}"
        try:
            if self.in_door or func.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in func.tags:
                return func(*args, **kwargs)
            if _is_random(func, args):
                raise ModelError("it is random. Remove it, or apply it only if self.training.")
            if name in SHAPE_ONLY or not self.any_traced((args, kwargs)):
                return self._constant(name, func(*args, **kwargs), args)
            return self._traced(name, func, args, kwargs)
        except ModelError as error:
            raise self.failed(ModelError(f"{self.trace.step}: {error}")) from None
        except (NotABatch, Stopped) as error:
            raise self.failed(error) from None

    def _constant(self, name: str, result: Any, args: Any) -> Any:
        if "empty" in name:
            return result.zero_()
        has_tensor = any(isinstance(leaf, Tensor) for leaf in tree_leaves(args))
        gives_floats = any(isinstance(leaf, Tensor) and leaf.is_floating_point() for leaf in tree_leaves(result))
        if has_tensor and gives_floats and name.removesuffix("_") not in UNROUNDED:
            self.trace.note(precision.COMPUTED_WEIGHTS)
        return result

    def _traced(self, name: str, func: Any, args: Any, kwargs: Any) -> Any:
        in_place, name = name.endswith("_"), name.removesuffix("_")
        if name in _ESCAPES:
            raise ModelError(_BRANCHES)
        values = self._meaning(name, func, args, kwargs)
        values = values if isinstance(values, list) else [values]
        if in_place:
            self.shadows.adopt(args[0])
        types = (leaf.dtype for leaf in tree_leaves((args, kwargs)) if self.shadows.is_traced(leaf))
        source = max(types, key=lambda dtype: (dtype.is_floating_point, dtype.itemsize))
        result = func(*args, **kwargs)
        tensors = tree_leaves(result)
        values[0] = self._in_type(name, values[0], source, tensors[0].dtype)
        # The results that have no meaning are such as the indices of a pooling layer.
        values += [endings.unusable(self.trace, other.shape) for other in tensors[len(values) :]]
        for tensor, value in zip(tensors, values):
            self.shadows.write(tensor, value)
        return result

    def _meaning(self, name: str, func: Any, args: Any, kwargs: Any) -> Value | list[Value]:
        if name in logic.ON_TRUTHS and all(getattr(arg, "dtype", type(arg)) in (torch.bool, bool) for arg in args):
            name = logic.ON_TRUTHS[name]
        if "out" in kwargs or not any(name in table for table in (MOVES, OPERATORS, logic.OPERATORS)):
            raise ModelError("this operator cannot be represented exactly. Use affine layers, ReLU and its kin.")
        if name in MOVES:
            others = [argument for n, argument in enumerate(args) if n not in MOVES[name]]
            if not self.any_traced((others, kwargs)) and not any(argument is True for argument in others[1:]):
                return self._resampled(func, args, kwargs) if "upsample" in name else self._moved(func, args, kwargs)
            if name not in logic.OPERATORS or (name == "index_put" and not self._assigns_by_mask(*args[1:3])):
                raise ModelError("an index depends on the input, or entries accumulate. Use torch.where to select.")
        if name in logic.ROUNDING_NUMBERS:
            args = _with_rounded_numbers(name, args)
        operands, settings = tree_map_only(Tensor, self.shadows.read, (args, kwargs))
        return (logic.OPERATORS.get(name) or OPERATORS[name])(*operands, **settings)

    def _assigns_by_mask(self, indices: Sequence[Any], value: Tensor) -> bool:
        return len(indices) == 1 and self.any_traced(indices) and indices[0].dtype == torch.bool and value.numel() == 1

    def _in_type(self, name: str, value: Value, source: torch.dtype, target: torch.dtype) -> Value:
        """Return an exact result as a tensor of the target type holds it, or refuse if that is another number."""
        if not isinstance(value, Traced):
            return value
        if endings.is_label(value) and (target != torch.bool or source == target or name == "gt"):
            return value
        if target.is_floating_point:
            precision.require_wide_cast(type_name(source), type_name(target), self._input_types)
            self.held_in.add(target)
            if name not in UNROUNDED:
                self.trace.float_types.add(type_name(target))
        elif target == torch.bool:
            return value if name in MOVES or name in logic.OPERATORS else steps.nonzero(value)
        elif target.is_complex or not (name in MOVES or steps.is_whole(value, *_bounds(target))):
            raise precision.integer_arithmetic(type_name(target))
        return value

    def _moved(self, func: Any, args: Any, kwargs: Any) -> Value:
        """Let torch itself move the ids, which float64 holds exactly."""

        def ids(value: Any) -> Any:
            if isinstance(value, list | tuple):
                return [*map(ids, value)]
            if isinstance(value, Tensor):
                return torch.tensor(self.trace.ids_of(self.shadows.read(value)), dtype=torch.float64)
            return self.trace.constant(np.array(value)).item()

        data = MOVES[func.overloadpacket.__name__.removesuffix("_")]
        moved = func(*(ids(argument) if n in data else argument for n, argument in enumerate(args)), **kwargs)
        return Traced(self.trace, to_array(moved).astype(np.int64))

    def _resampled(self, func: Any, args: Any, kwargs: Any) -> Value:
        """Which entry is nearest depends on the float type, so move the places in that type, digit by digit."""
        x, unit, sources = args[0], 1, np.zeros((), dtype=int)
        places = torch.arange(x.numel()).reshape(x.shape)
        while unit <= x.numel():
            digits = torch.empty_like(x).copy_(places // unit % _DIGIT)
            sources = sources + unit * to_array(func(digits, *args[1:], **kwargs)).astype(int)
            unit *= _DIGIT
        return self.shadows.read(x).reshape(-1)[sources]

    @contextmanager
    def _watching(self, module: nn.Module) -> Iterator[None]:
        """Follow which layer is running."""
        with ExitStack() as undo:
            for name, part in module.named_modules():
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
        self.shadows.write(output, algebra.activate(self.shadows.read(inputs[0]), door.activation))
        self.in_door = False
        return output


class _NoEscape(TorchFunctionMode):
    """Catch the conversions that read a tensor's memory without telling the dispatcher."""

    def __init__(self, tracer: OperatorTracer) -> None:
        super().__init__()
        self.tracer = tracer

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, tracer, kwargs = getattr(func, "__name__", ""), self.tracer, kwargs or {}
        lists = [argument for argument in (*args, *kwargs.values()) if isinstance(argument, list | tuple)]
        read = args if name in _ESCAPES else lists if name in _CONSTRUCTORS else ()
        if read and not tracer.in_door and tracer.any_traced(read):
            raise tracer.failed(ModelError(f"{name.strip('_')} in {tracer.places[-1]}: {_BRANCHES}"))
        return func(*args, **kwargs)


def _is_random(func: Any, args: Any) -> bool:
    if func.overloadpacket.__name__.startswith("rrelu"):
        return len(args) > 4 and bool(args[4])  # whether it is training
    return torch.Tag.nondeterministic_seeded in func.tags


def _with_rounded_numbers(name: str, args: Sequence[Any]) -> list[Any]:
    """Return the arguments with each Python number as the operator holds it."""

    def rounded(place: int, value: float) -> Value:
        dtype = torch.result_type(args[0], value)
        if not dtype.is_floating_point:
            return number(value)
        if (name, place) == ("threshold", 1):  # It compares narrow floats in float32.
            dtype = torch.promote_types(dtype, torch.float32)
        return to_array(torch.tensor(value, dtype=torch.float64).to(dtype))

    return [value if isinstance(value, Tensor) else rounded(place, value) for place, value in enumerate(args)]


def _bounds(dtype: torch.dtype) -> tuple[int, int]:
    return torch.iinfo(dtype).min, torch.iinfo(dtype).max
