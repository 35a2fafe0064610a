"""Sparse matrices in CSR form: a block of rows in memory, and reading a stored matrix by blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bigspace.store.arrays import damaged, read_array, read_attributes
from bigspace.store.location import Location


@dataclass(frozen=True)
class Block:
    """Consecutive rows. `indptr` (int64) starts at 0; `indices` (int32) ascend within a row."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, indices: np.ndarray, data: np.ndarray) -> Self:
        return cls(offsets(lengths), indices.astype(np.int32, copy=False), data)

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def __sizeof__(self) -> int:
        return self.indptr.nbytes + self.indices.nbytes + self.data.nbytes

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.indptr)

    def per_cell(self, row_values: np.ndarray) -> np.ndarray:
        """Each row's value, once for each of its cells."""
        return np.repeat(row_values, self.lengths)

    def row_sums(self, cell_values: np.ndarray) -> np.ndarray:
        sums = np.zeros(len(self))
        filled = self.lengths > 0
        sums[filled] = np.add.reduceat(cell_values, self.indptr[:-1][filled], dtype=np.float64)
        return sums

    def with_data(self, data: np.ndarray) -> "Block":
        return Block(self.indptr, self.indices, data)

    def where(self, keep: np.ndarray) -> "Block":
        """Only the cells for which `keep` is true."""
        if keep.all():
            return self
        kept = np.flatnonzero(keep)
        return Block(np.searchsorted(kept, self.indptr), self.indices[kept], self.data[kept])

    def rows(self, start: int, stop: int) -> "Block":
        first, last = self.indptr[start], self.indptr[stop]
        return Block(self.indptr[start : stop + 1] - first, self.indices[first:last], self.data[first:last])

    def columns(self, start: int, stop: int) -> "Block":
        """Those columns, numbered from 0."""
        block = self.where((self.indices >= start) & (self.indices < stop))
        return Block(block.indptr, block.indices - start, block.data) if start else block

    def to_scipy(self, width: int) -> Any:
        from scipy.sparse import csr_array

        # With an int64 `indptr`, SciPy would copy the indices to int64.
        indptr = self.indptr.astype(np.int32) if self.indptr[-1] < 2**31 else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=(len(self), width))


def offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Where each of consecutive runs starts, and where the last one ends."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def stack(blocks: Sequence[Block]) -> Block:
    """One block below the other."""
    parts = (np.concatenate([getattr(block, name) for block in blocks]) for name in ("lengths", "indices", "data"))
    return Block.from_lengths(*parts)


def balanced_ranges(costs: np.ndarray, limit: float, at_least: int = 1) -> list[tuple[int, int]]:
    """Consecutive ranges of about equal total cost, each near `limit` or below, or a single item."""
    ends = np.cumsum(costs, dtype=np.float64)
    if not len(ends):
        return []
    count = max(at_least, int(np.ceil(ends[-1] / limit)))
    cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count) + 1
    return list(pairwise(np.unique([0, *cuts, len(ends)]).tolist()))


@dataclass(frozen=True)
class StoredMatrix:
    location: Location

    def __getstate__(self) -> dict[str, Any]:
        return {"location": self.location}  # without what is cached

    @cached_property
    def shape(self) -> tuple[int, int]:
        if not (attributes := read_attributes(self.location)):
            raise damaged(self.location, "zarr.json is missing")
        rows, columns = attributes["shape"]
        return rows, columns

    @cached_property
    def indptr(self) -> np.ndarray:
        return read_array(self.location / "indptr")

    @property
    def cells(self) -> int:
        return int(self.indptr[-1])

    def ranges(self, max_cells: float, at_least: int = 1) -> list[tuple[int, int]]:
        return balanced_ranges(np.diff(self.indptr) + 1, max_cells, at_least)

    def rows(self, start: int, stop: int) -> Block:
        indptr = read_array(self.location / "indptr", slice(start, stop + 1))
        cells = slice(int(indptr[0]), int(indptr[-1]))
        indices, data = (read_array(self.location / name, cells) for name in ("indices", "data"))
        return Block(indptr - indptr[0], indices, data)

    def blocks(self, max_cells: float = 2**23) -> Iterator[tuple[int, Block]]:
        """Every row, as (first row, block)."""
        for start, stop in self.ranges(max_cells):
            yield start, self.rows(start, stop)
