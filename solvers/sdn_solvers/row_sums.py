"""Weighted sums of some rows of a matrix, for kernels. The running sum stays in registers."""

from typing import Any

from numba import config, types

from sdn_solvers.compiled import inlined
from sdn_solvers.matrix import Array

CHUNK = 16
"""The length of a sum must be a multiple of this."""
_LONG_CHUNK = 64


def _in_registers(lanes: int) -> Any:
    """Return `_in_loops` for exactly this many entries, as LLVM code."""
    from llvmlite import ir
    from numba.core.cgutils import alloca_once_value, for_range
    from numba.extending import intrinsic

    wide, flags = ir.VectorType(ir.DoubleType(), lanes), ("reassoc", "contract")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = (context.make_array(kind)(context, builder, value) for kind, value in zip(signature.args[:4], args))
        (target, weights, rows, matrix), (place, column) = arrays, args[4:]
        stride, out = builder.extract_value(matrix.shape, 1), builder.gep(target.data, [place])
        out = builder.bitcast(out, wide.as_pointer())
        total = alloca_once_value(builder, builder.load(out, align=8))
        with for_range(builder, builder.extract_value(rows.shape, 0)) as loop:
            row = builder.load(builder.gep(rows.data, [loop.index]))
            source = builder.gep(matrix.data, [builder.add(builder.mul(row, stride), column)])
            weight = builder.insert_element(wide(None), builder.load(builder.gep(weights.data, [row])), row.type(0))
            weight = builder.shuffle_vector(weight, weight, ir.VectorType(ir.IntType(32), lanes)(None))
            term = builder.fmul(builder.load(builder.bitcast(source, wide.as_pointer()), align=8), weight, flags=flags)
            builder.store(builder.fadd(builder.load(total), term, flags=flags), total)
        builder.store(builder.load(total), out, align=8)

    def typed(_: Any, target: Any, weights: Any, rows: Any, matrix: Any, place: Any, column: Any) -> Any:
        if (target, weights, rows, matrix) != (*[types.float64[::1]] * 2, types.int64[::1], types.float64[:, ::1]):
            return None
        return types.void(target, weights, rows, matrix, types.int64, types.int64), emit

    return intrinsic(typed)


def _in_loops(lanes: int) -> Any:
    def add(target: Array, weights: Array, rows: Array, matrix: Array, place: int, column: int) -> None:
        target[place : place + lanes] += weights[rows] @ matrix[rows, column : column + lanes]

    return add


_add_chunk, _add_long_chunk = map(_in_loops if config.DISABLE_JIT else _in_registers, (CHUNK, _LONG_CHUNK))


@inlined
def add_rows(target: Array, weights: Array, rows: Array, matrix: Array, column: int) -> None:
    """Add weights[r] · matrix[r, column : column + len(target)] to the target, for each r of `rows`."""
    place = 0
    while place + _LONG_CHUNK <= len(target):
        _add_long_chunk(target, weights, rows, matrix, place, column + place)
        place += _LONG_CHUNK
    while place < len(target):
        _add_chunk(target, weights, rows, matrix, place, column + place)
        place += CHUNK
