"""The product of a sparse block and a dense panel, which is nearly all the work of a reduction.

A panel is PANEL float32 columns wide, so that one of its rows fits in the processor's vector registers.
A block's cells are stored by tiles of columns, so that the panel's rows in use stay in its cache.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bigspace.jit import kernel, multiply_add
from bigspace.reduction.lanes import aligned_zeros
from bigspace.store.matrix import Block

PANEL = 64
TILE_COLUMNS = 1024
CELLS_PER_RUN = 8  # tiles are widened until a row has about this many cells in each


def empty_panel(rows: int) -> np.ndarray:
    return aligned_zeros(rows, PANEL)


def as_panel(*parts: np.ndarray) -> np.ndarray:
    """`parts`, of at most PANEL columns, one below the other."""
    panel = empty_panel(sum(map(len, parts)))
    np.concatenate(parts, out=panel[:, : parts[0].shape[1]], casting="same_kind")
    return panel


@dataclass(frozen=True)
class Tiled:
    """Row r's cells in tile t are those from `runs[t * rows + r]` to the next entry."""

    rows: int
    runs: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, block: Block, width: int) -> Self:
        most_tiles = max(1, len(block.data) // (CELLS_PER_RUN * max(1, len(block))))
        bits = int(max(TILE_COLUMNS, -(-width // most_tiles)) - 1).bit_length()
        data = block.data.astype(np.float32, copy=False)
        return cls(len(block), *_by_tiles(block.indptr, block.indices, data, bits, (width >> bits) + 1))

    def __sizeof__(self) -> int:
        return self.runs.nbytes + self.indices.nbytes + self.data.nbytes

    def times(self, panel: np.ndarray) -> np.ndarray:
        """This block times `panel`, which has a row for each column."""
        result = empty_panel(self.rows)
        _multiply(self.runs, self.indices, self.data, panel, result)
        return result

    def add_transposed(self, panel: np.ndarray, result: np.ndarray) -> None:
        """Adds to `result` this block's transpose times `panel`, which has a row for each row."""
        _multiply_transposed(self.runs, self.indices, self.data, panel, result)


@kernel
def _by_tiles(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, bits: int, tiles: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = len(indptr) - 1
    runs = np.zeros(tiles * rows + 1, np.int64)
    for row in range(rows):
        cell = indptr[row]
        while cell < indptr[row + 1]:
            tile = indices[cell] >> bits
            length = np.searchsorted(indices[cell : indptr[row + 1]], (tile + 1) << bits)
            runs[tile * rows + row + 1] = length
            cell += length
    runs = np.cumsum(runs)
    moved_indices, moved_data = np.empty_like(indices), np.empty_like(data)
    for row in range(rows):
        cell = np.uint64(indptr[row])
        for run in range(row, tiles * rows, rows):
            for place in range(np.uint64(runs[run]), np.uint64(runs[run + 1])):
                moved_indices[place], moved_data[place] = indices[cell], data[cell]
                cell += np.uint64(1)
    return runs, moved_indices, moved_data


@kernel
def _multiply(runs: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray, result: np.ndarray) -> None:
    for first in range(0, len(runs) - 1, len(result)):
        for row in range(len(result)):
            if runs[first + row] < runs[first + row + 1]:
                _gather(indices, data, runs[first + row], runs[first + row + 1], panel, result, row)


@kernel
def _multiply_transposed(
    runs: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray, result: np.ndarray
) -> None:
    for first in range(0, len(runs) - 1, len(panel)):
        for row in range(len(panel)):
            if runs[first + row] < runs[first + row + 1]:
                _scatter(indices, data, runs[first + row], runs[first + row + 1], result, panel, row)


def _run_loop(*, gathers: bool) -> Any:
    """For each cell from `start` to `stop`, adds its value times one row to another.

    Gathering adds `by_column[column]` into `by_row[row]`, and scattering the other way round. This is
    written as vector code, because numba's own loops do not keep a whole row in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        indices, data, by_column, by_row = (
            context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 1, 4, 5)
        )
        vector, index = ir.VectorType(ir.FloatType(), PANEL), cgutils.intp_t

        def row_of(array: Any, row: Any) -> Any:
            return builder.gep(builder.bitcast(array, vector.as_pointer()), [row])

        held = cgutils.alloca_once_value(builder, builder.load(row_of(by_row, values[6]), align=4))
        with cgutils.for_range(builder, values[3], start=values[2]) as loop:
            other = row_of(by_column, builder.sext(builder.load(builder.gep(indices, [loop.index])), index))
            source, target = (other, held) if gathers else (held, other)
            value = builder.load(builder.gep(data, [loop.index]))
            total = multiply_add(builder, value, builder.load(source, align=4), builder.load(target, align=4))
            builder.store(total, target, align=4)
        if gathers:
            builder.store(builder.load(held), row_of(by_row, values[6]), align=4)

    @intrinsic
    def loop(_: Any, indices: Any, data: Any, start: Any, stop: Any, by_column: Any, by_row: Any, row: Any) -> Any:
        return types.void(indices, data, types.intp, types.intp, by_column, by_row, types.intp), generate

    return loop


_gather, _scatter = _run_loop(gathers=True), _run_loop(gathers=False)
