"""A float32 matrix product in which a row's result does not depend on the rows beside it.

BLAS rounds a row according to its place in the matrix, so a token's annotation could change with its
batch, and with it the counts. Here each cell is one chain of multiply-adds in a fixed order.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bigspace.jit import kernel, multiply_add

# A tile of TILE_ROWS x PANEL results fills the processor's vector registers.
LANES, TILE_ROWS = (16, 8) if binding.get_host_cpu_features().get("avx512f") else (8, 4)
PANEL = 3 * LANES


def pack_panels(matrix: np.ndarray) -> np.ndarray:
    """A (depth, width) matrix as (panels, depth, PANEL), padded with zeros."""
    padded = np.pad(matrix, ((0, 0), (0, -matrix.shape[1] % PANEL)))
    return np.ascontiguousarray(padded.reshape(len(matrix), -1, PANEL).transpose(1, 0, 2), np.float32)


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    rows, depth = left.shape
    panels = pack_panels(right)
    padded = np.zeros((rows + -rows % TILE_ROWS, depth), np.float32)
    padded[:rows] = left
    result = np.empty((len(padded), len(panels) * PANEL), np.float32)
    multiply_into(padded.ravel(), depth, panels, result)
    return result[:rows, : right.shape[1]]


@kernel
def multiply_into(left: np.ndarray, stride: int, panels: np.ndarray, result: np.ndarray) -> None:
    """Row i of the left factor starts at `left[i * stride]`; rows may overlap. `result` has whole tiles."""
    for row in range(0, len(result), TILE_ROWS):
        for panel in range(len(panels)):
            _tile(left[row * stride :], stride, panels[panel], result[row, panel * PANEL :], result.shape[1])  # type: ignore[call-arg]


@intrinsic
def _tile(_: Any, left: Any, left_stride: Any, panel: Any, result: Any, result_stride: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, b, c = (context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 2, 3))
        vector = ir.VectorType(ir.FloatType(), LANES)
        index = cgutils.intp_t

        def address(array: Any, row: Any, stride: Any, column: Any) -> Any:
            return builder.gep(array.data, [builder.add(builder.mul(row, stride), column)])

        def vector_at(array: Any, row: Any, stride: Any, number: int) -> Any:
            return builder.bitcast(address(array, row, stride, index(number * LANES)), vector.as_pointer())

        sums = [[cgutils.alloca_once_value(builder, vector(None)) for _ in range(3)] for _ in range(TILE_ROWS)]
        with cgutils.for_range(builder, builder.extract_value(b.shape, 0)) as loop:
            weights = [builder.load(vector_at(b, loop.index, index(PANEL), j), align=4) for j in range(3)]
            for i, row in enumerate(sums):
                value = builder.load(address(a, index(i), values[1], loop.index))
                for total, weight in zip(row, weights, strict=True):
                    builder.store(multiply_add(builder, value, weight, builder.load(total)), total)
        for i, row in enumerate(sums):
            for j, total in enumerate(row):
                builder.store(builder.load(total), vector_at(c, index(i), values[4], j), align=4)

    return types.void(left, types.intp, panel, result, types.intp), generate
