"""Arithmetic on whole rows of float32 matrices, for use inside kernels.

Rows are padded with zeros to a multiple of LANES, so a loop over one is plain vector code. Numba's
own loops spend about as long on their set-up and remainders as on a row of a few hundred numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic as numba_intrinsic

from bigspace.jit import multiply_add

# Callers leave out the first parameter of an intrinsic, which type checkers cannot know.
intrinsic: Callable[[Any], Any] = numba_intrinsic

LANES = 16
VECTOR = ir.VectorType(ir.FloatType(), LANES)


def padded(dim: int) -> int:
    return -(-dim // LANES) * LANES


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """With every row on whole cache lines, if `width` is a multiple of LANES."""
    raw = np.zeros(rows * width + LANES, np.float32)
    skip = -raw.ctypes.data % 64 // 4
    return raw[skip : skip + rows * width].reshape(rows, width)


def aligned_copy(matrix: np.ndarray, width: int | None = None) -> np.ndarray:
    copy = aligned_zeros(len(matrix), width or matrix.shape[1])
    copy[:, : matrix.shape[1]] = matrix
    return copy


def _each_vector(context: Any, builder: Any, signature: Any, values: Any, body: Callable[[Any, Any], None]) -> None:
    """Runs `body` on pointers into two rows. The arguments begin: width, matrix, row, other matrix, its row."""
    starts = []
    for position in (1, 3):
        array = context.make_array(signature.args[position])(context, builder, values[position])
        offset = builder.mul(values[position + 1], builder.extract_value(array.shape, 1))
        starts.append(builder.bitcast(builder.gep(array.data, [offset]), VECTOR.as_pointer()))
    with cgutils.for_range(builder, builder.udiv(values[0], cgutils.intp_t(LANES))) as loop:
        body(*(builder.gep(start, [loop.index]) for start in starts))


@intrinsic
def dot(_: Any, width: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    """a[i, :width] @ b[j, :width]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = cgutils.alloca_once_value(builder, VECTOR(None))

        def body(x: Any, y: Any) -> None:
            product = builder.fmul(builder.load(x, align=4), builder.load(y, align=4))
            builder.store(builder.fadd(builder.load(total), product), total)

        _each_vector(context, builder, signature, values, body)
        sums = builder.load(total)
        while (half := sums.type.count // 2) > 0:
            masks = (ir.VectorType(ir.IntType(32), half)(list(range(first, first + half))) for first in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, mask) for mask in masks))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(types.intp, a, types.intp, b, types.intp), generate


@intrinsic
def add_scaled(_: Any, width: Any, a: Any, i: Any, b: Any, j: Any, factor: Any) -> Any:
    """a[i, :width] += factor * b[j, :width]"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def body(x: Any, y: Any) -> None:
            total = multiply_add(builder, values[5], builder.load(y, align=4), builder.load(x, align=4))
            builder.store(total, x, align=4)

        _each_vector(context, builder, signature, values, body)

    return types.void(types.intp, a, types.intp, b, types.intp, types.float32), generate


@intrinsic
def add_to_each_other(_: Any, width: Any, a: Any, i: Any, b: Any, j: Any, to_a: Any, to_b: Any) -> Any:
    """a[i, :width] += to_a * b[j, :width] and b[j, :width] += to_b * a[i, :width], both from the old values."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def body(x: Any, y: Any) -> None:
            old_x, old_y = builder.load(x, align=4), builder.load(y, align=4)
            builder.store(multiply_add(builder, values[5], old_y, old_x), x, align=4)
            builder.store(multiply_add(builder, values[6], old_x, old_y), y, align=4)

        _each_vector(context, builder, signature, values, body)

    return types.void(types.intp, a, types.intp, b, types.intp, types.float32, types.float32), generate


@intrinsic
def prefetch(_: Any, width: Any, a: Any, i: Any, b: Any, j: Any) -> Any:
    """Starts to bring a[i, :width] and b[j, :width] into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [VECTOR.as_pointer(), int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")

        def body(*pointers: Any) -> None:
            for pointer in pointers:
                builder.call(function, [pointer, int32(0), int32(3), int32(1)])

        _each_vector(context, builder, signature, values, body)

    return types.void(types.intp, a, types.intp, b, types.intp), generate
