"""Products of small float32 matrices, for compiled code.

At these sizes BLAS spends more time packing its operands than multiplying them, and it may start threads.
Numba cannot keep sums in vector registers by itself, so this one loop is given to it as LLVM instructions.
They are the same for every processor.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from rgbt_tracker_ros.core.compiled import compiled, intrinsic

ROWS, LANES = 6, 16  # of the result at a time: as many sums as AVX2's and NEON's registers hold


@compiled
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right."""
    rows, depth = left.shape
    out = np.empty((rows, right.shape[1]), np.float32)
    gathered_product(left.ravel(), np.arange(rows) * depth, np.arange(depth), right, out)
    return out


@compiled
def gathered_product(
    values: np.ndarray, starts: np.ndarray, offsets: np.ndarray, right: np.ndarray, out: np.ndarray
) -> None:
    """out = values[starts[:, None] + offsets] @ right, without building that matrix."""
    depth, columns = right.shape
    if columns >= LANES:
        _multiply(values, starts, offsets, right, out)
        return
    wide, result = np.zeros((depth, LANES), np.float32), np.empty((len(starts), LANES), np.float32)
    _copy_columns(right, wide, columns)
    _multiply(values, starts, offsets, wide, result)
    _copy_columns(result, out, columns)


@compiled
def _copy_columns(source: np.ndarray, destination: np.ndarray, count: int) -> None:
    for column in range(count):
        for row in range(len(source)):
            destination[row, column] = source[row, column]


@intrinsic
def _multiply(typing: Any, values: Any, starts: Any, offsets: Any, right: Any, out: Any) -> Any:
    from numba import float32, intp, void

    # Any other type or layout is refused when the caller is compiled.
    matrix = float32[:, ::1]
    constant = (kind.copy(readonly=True) for kind in (float32[::1], intp[::1], intp[::1], matrix))
    return void(*constant, matrix), _emit


def _emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
    from llvmlite import ir
    from numba.core import cgutils

    values, starts, offsets, right, out = (
        context.make_array(kind)(context, code, value)
        for kind, value in zip(signature.args, arguments, strict=True)
    )
    depth, columns = cgutils.unpack_tuple(code, right.shape)
    vector, number = ir.VectorType(ir.FloatType(), LANES), depth.type
    multiply_add = cgutils.get_or_insert_function(
        code.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
    )

    def at_most(value: Any, count: Any, room: int) -> Any:
        """The last block overlaps the one before it, so that there is no remainder."""
        last = code.sub(count, number(room))
        return code.select(code.icmp_signed("<", value, last), value, last)

    def item(data: Any, index: Any) -> Any:
        return code.load(code.gep(data, [index]))

    def lanes(matrix: Any, row: Any, column: Any) -> Any:
        first = code.gep(matrix.data, [code.add(code.mul(row, columns), column)])
        return code.bitcast(first, vector.as_pointer())

    def repeated(value: Any) -> Any:
        first = code.insert_element(vector(None), value, number(0))
        return code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    sums = [cgutils.alloca_once(code, vector) for _ in range(ROWS)]
    with (
        cgutils.for_range_slice(code, number(0), columns, number(LANES)) as (left_edge, _),
        cgutils.for_range_slice(code, number(0), starts.nitems, number(ROWS)) as (top, _),
    ):
        column = at_most(left_edge, columns, LANES)
        rows = [at_most(code.add(top, number(index)), starts.nitems, 1) for index in range(ROWS)]
        lines = [code.gep(values.data, [item(starts.data, row)]) for row in rows]
        for total in sums:
            code.store(vector(None), total)
        with cgutils.for_range(code, depth) as step:
            factors, offset = (
                code.load(lanes(right, step.index, column), align=4),
                item(offsets.data, step.index),
            )
            for line, total in zip(lines, sums, strict=True):
                code.store(
                    code.call(multiply_add, [repeated(item(line, offset)), factors, code.load(total)]), total
                )
        for row, total in zip(rows, sums, strict=True):
            code.store(code.load(total), lanes(out, row, column), align=4)
