"""The operations of vectors.py as LLVM code that works on four entries at a time.

The compiler's own vectorised loops only start at 32 entries or so, and these vectors often have 16.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import alloca_once_value, for_range_slice
from numba.extending import intrinsic

if not hasattr(BaseContext, "make_array"):  # Importing that function from its own module would take 0.1 s.
    raise ImportError("numba no longer has make_array")

_LANES = 4
_FLAGS = ("reassoc", "contract")
_ONE, _WIDE = ir.DoubleType(), ir.VectorType(ir.DoubleType(), _LANES)


def _each(context: Any, builder: Any, signature: Any, args: Any, step: Callable[..., None]) -> None:
    """Call `step(first, second)` with pointers to four entries at a time, and then to each that is left."""
    arrays = [context.make_array(kind)(context, builder, value) for kind, value in zip(signature.args[:2], args)]
    length = builder.extract_value(arrays[0].shape, 0)
    whole, rest = builder.and_(length, length.type(-_LANES)), builder.and_(length, length.type(_LANES - 1))
    with for_range_slice(builder, length.type(0), whole, length.type(_LANES)) as (index, _):
        step(*(builder.bitcast(builder.gep(array.data, [index]), _WIDE.as_pointer()) for array in arrays))
    for lane in range(_LANES - 1):
        with builder.if_then(builder.icmp_signed(">", rest, length.type(lane))):
            step(*(builder.gep(array.data, [builder.add(whole, length.type(lane))]) for array in arrays))


def _contiguous(*kinds: Any) -> bool:
    return all(kind == types.float64[::1] for kind in kinds)


@intrinsic
def dot(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = {kind: alloca_once_value(builder, kind(None)) for kind in (_ONE, _WIDE)}

        def step(left: Any, right: Any) -> None:
            product = builder.fmul(builder.load(left, align=8), builder.load(right, align=8), flags=_FLAGS)
            builder.store(builder.fadd(builder.load(sums[product.type]), product, flags=_FLAGS), sums[product.type])

        _each(context, builder, signature, args, step)
        total, wide = builder.load(sums[_ONE]), builder.load(sums[_WIDE])
        for lane in range(_LANES):
            total = builder.fadd(total, builder.extract_element(wide, ir.IntType(32)(lane)), flags=_FLAGS)
        return total

    return (types.float64(first, second), emit) if _contiguous(first, second) else None


def _updating(accumulate: bool) -> Any:
    def typed(_: Any, target: Any, source: Any, factor: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            factors = {_ONE: args[2], _WIDE: _WIDE(None)}
            for lane in range(_LANES):
                factors[_WIDE] = builder.insert_element(factors[_WIDE], args[2], ir.IntType(32)(lane))

            def step(left: Any, right: Any) -> None:
                value = builder.load(right, align=8)
                value = builder.fmul(value, factors[value.type], flags=_FLAGS)
                if accumulate:
                    value = builder.fadd(builder.load(left, align=8), value, flags=_FLAGS)
                builder.store(value, left, align=8)

            _each(context, builder, signature, args, step)

        return (types.void(target, source, types.float64), emit) if _contiguous(target, source) else None

    return intrinsic(typed)


add_multiple = _updating(accumulate=True)  # target += factor * source
set_multiple = _updating(accumulate=False)  # target = factor * source
