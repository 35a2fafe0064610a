"""Compiled loops that fill a sparse matrix one row at a time.

A row is summed in a dense array. Two levels of bitmaps note which cells were touched, so the row comes
out in column order without sorting. Weights are integers, so sums are exact in any order.
"""

import threading
from collections.abc import Sequence

import numpy as np

from bigspace.jit import kernel, prefetch, trailing_zeros
from bigspace.store.matrix import Block, offsets

NO_FEATURE = -1
BOUNDARY = -2
LOOK_AHEAD = 12  # a word's occurrences lie far apart, so their windows are fetched from memory this early

Accumulator = tuple[np.ndarray, np.ndarray, np.ndarray]


_of_thread = threading.local()


def accumulator(width: int) -> Accumulator:
    """An empty one. Kernels leave it empty, so a thread keeps its own: clearing it for each block would cost more."""
    sizes = (width, width // 64 + 1, width // 4096 + 1)
    if getattr(_of_thread, "width", -1) < width:
        _of_thread.arrays = np.zeros(width, np.int64), np.zeros(sizes[1], np.uint64), np.zeros(sizes[2], np.uint64)
        _of_thread.width = width
    return tuple(array[:size] for array, size in zip(_of_thread.arrays, sizes, strict=True))


@kernel(inline="always")
def _add(sums: np.ndarray, bits: np.ndarray, summary: np.ndarray, column: int, weight: int) -> None:
    at = np.uint64(column)
    sums[at] += weight
    bits[at >> np.uint64(6)] |= np.uint64(1) << (at & np.uint64(63))
    summary[at >> np.uint64(12)] |= np.uint64(1) << ((at >> np.uint64(6)) & np.uint64(63))


@kernel
def _flush(
    sums: np.ndarray, bits: np.ndarray, summary: np.ndarray, indices: np.ndarray, data: np.ndarray, filled: int
) -> int:
    """Appends the row's cells and leaves the accumulator empty."""
    for high in range(len(summary)):
        words, summary[high] = summary[high], 0
        while words:
            word = np.uint64(high * 64) + np.uint64(trailing_zeros(words))
            words &= words - np.uint64(1)
            touched, bits[word] = bits[word], 0
            while touched:
                column = word * np.uint64(64) + np.uint64(trailing_zeros(touched))
                touched &= touched - np.uint64(1)
                indices[np.uint64(filled)], data[np.uint64(filled)] = column, sums[column]
                filled += sums[column] != 0
                sums[column] = 0
    return filled


@kernel
def index_by_row(rows: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """A counting sort: the items of row r are `order[starts[r]:starts[r + 1]]`. Negative rows are left out."""
    starts = np.zeros(row_count + 1, np.int64)
    for row in rows:
        if row >= 0:
            starts[row + 1] += 1
    starts = np.cumsum(starts)
    order = np.empty(starts[-1], np.int32)
    cursor = starts[:-1].copy()
    for item, row in enumerate(rows):
        if row >= 0:
            order[cursor[row]] = item
            cursor[row] += 1
    return starts, order


@kernel
def count_windows(
    starts: np.ndarray,
    positions: np.ndarray,
    features: np.ndarray,
    weights: np.ndarray,
    slots: np.ndarray,
    column_of: np.ndarray,
    first_own: int,
    width: int,
    row_sums: np.ndarray,
    column_sums: np.ndarray,
    empty: Accumulator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows whose occurrences are `positions[starts[r]:starts[r + 1]]`, as CSR arrays.

    `features` starts and ends with a BOUNDARY. `weights[side, d]` and `slots[side, d]` belong to distance
    d + 1, and a neighbour's column is `column_of[slot, feature]`. Columns from `width` on only enter the
    sums. A pair that lies wholly before `first_own` belongs to another batch.
    """
    sums, bits, summary = empty
    reach = np.array([np.flatnonzero(side)[-1] + 1 if side.any() else 0 for side in weights])
    capacity = np.minimum(np.diff(starts) * reach.sum(), width).sum() + len(sums) + 1
    indptr, indices, data = (
        np.zeros(len(starts), np.int64),
        np.empty(capacity, np.int32),
        np.empty(capacity, np.int64),
    )
    filled = 0
    for row in range(len(starts) - 1):
        for occurrence in range(starts[row], starts[row + 1]):
            coming = positions[np.uint64(min(occurrence + LOOK_AHEAD, len(positions) - 1))]
            prefetch(features, coming - 5)
            prefetch(features, coming + 5)
            position = positions[np.uint64(occurrence)]
            for side in range(2):
                for distance in range(reach[side]):
                    neighbour = position + (distance + 1) * (2 * side - 1)
                    feature = features[np.uint64(neighbour)]
                    if feature == BOUNDARY:
                        break
                    if feature != NO_FEATURE and max(position, neighbour) >= first_own:
                        column = column_of[np.uint64(slots[side, distance]), np.uint64(feature)]
                        _add(sums, bits, summary, column, weights[side, distance])
        if starts[row] < starts[row + 1]:
            first, total = filled, 0
            filled = _flush(sums, bits, summary, indices, data, filled)
            for cell in range(np.uint64(first), np.uint64(filled)):
                total += data[cell]
                column_sums[np.uint64(indices[cell])] += data[cell]
            row_sums[row] += total
            while filled > first and indices[filled - 1] >= width:
                filled -= 1
        indptr[row + 1] = filled
    return indptr, indices[:filled], data[:filled]


@kernel
def _sum_rows(
    indptrs: np.ndarray, columns: np.ndarray, values: np.ndarray, empty: Accumulator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sums, bits, summary = empty
    width = len(sums)
    indptr = np.zeros(indptrs.shape[1], np.int64)
    indices, data = np.empty(len(columns) + 1, np.int32), np.empty(len(columns) + 1, np.int64)
    filled = 0
    for row in range(len(indptr) - 1):
        touched = False
        for part in range(len(indptrs)):
            for cell in range(np.uint64(indptrs[part, row]), np.uint64(indptrs[part, row + 1])):
                if columns[cell] < width:
                    _add(sums, bits, summary, columns[cell], values[cell])
                    touched = True
        if touched:
            filled = _flush(sums, bits, summary, indices, data, filled)
        indptr[row + 1] = filled
    return indptr, indices[:filled], data[:filled]


def add_blocks(parts: Sequence[Block], width: int) -> Block:
    """The sum of blocks of the same rows, whose cells may repeat and come in any order.

    Columns from `width` on are left out.
    """
    firsts = offsets([len(part.data) for part in parts])
    indptrs = np.stack([part.indptr + first for part, first in zip(parts, firsts, strict=False)])
    columns, values = (np.concatenate([getattr(part, name) for part in parts]) for name in ("indices", "data"))
    return Block(*_sum_rows(indptrs, columns, values, accumulator(width)))
