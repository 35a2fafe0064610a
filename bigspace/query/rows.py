"""The rows that queries compare, dense or sparse, read by blocks and kept only if they fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import psutil

from bigspace.store.arrays import CHUNK_ELEMENTS, array_shape
from bigspace.store.matrix import StoredMatrix, balanced_ranges
from bigspace.store.space import SpaceStore

Matrix = Any  # a dense array, or a SciPy CSR array

BLOCK_CELLS = 2**23
MEMORY_TO_KEEP = min(psutil.virtual_memory().available // 4, 2**32)


def sparse(*arguments: Any, **options: Any) -> Matrix:
    """A CSR array. SciPy is imported only now, since a query of dense vectors does without it."""
    from scipy.sparse import csr_array

    return csr_array(*arguments, **options)


def is_dense(matrix: Matrix) -> bool:
    return isinstance(matrix, np.ndarray)


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if is_dense(matrix) else matrix.toarray()


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if len(parts) == 1:
        return parts[0]
    if is_dense(parts[0]):
        return np.concatenate(parts)
    from scipy.sparse import vstack

    return vstack(parts, format="csr")


def row_sums(matrix: Matrix, cell_values: np.ndarray) -> np.ndarray:
    """For a CSR array, and a value for each of its cells."""
    sums, filled = np.zeros(matrix.shape[0]), has_values(matrix)
    sums[filled] = np.add.reduceat(cell_values, matrix.indptr[:-1][filled], dtype=np.float64)
    return sums


def has_values(matrix: Matrix) -> np.ndarray:
    return np.einsum("ij,ij->i", matrix, matrix) > 0 if is_dense(matrix) else np.diff(matrix.indptr) > 0


def unit_rows(matrix: Matrix) -> Matrix:
    """Scaled to unit length; rows of zeros stay as they are."""
    squares = np.einsum("ij,ij->i", matrix, matrix) if is_dense(matrix) else row_sums(matrix, matrix.data**2)
    factors = (1 / np.sqrt(np.where(squares > 0, squares, 1))).astype(matrix.dtype)
    if is_dense(matrix):
        return matrix * factors[:, None]
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return type(matrix)((data, matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass
class Rows:
    """`name` is a dense array such as "vectors/vectors", or a sparse matrix such as "scores"."""

    store: SpaceStore
    name: str
    unit_length: bool = False
    memory: int = field(default_factory=lambda: MEMORY_TO_KEEP)
    block_cells: int = field(default_factory=lambda: BLOCK_CELLS)
    scale: np.ndarray | None = None  # a factor for each dense column
    _single_queries: int = 0
    _kept: dict[int, tuple[Matrix, np.ndarray]] = field(default_factory=dict)

    def __reduce__(self) -> Any:
        """A copy on a worker gets no memory, so that it reads blocks and keeps none."""
        return Rows, (self.store, self.name, self.unit_length, 0, self.block_cells, self.scale)

    @cached_property
    def _sparse(self) -> StoredMatrix | None:
        return None if "/" in self.name else self.store.matrix(self.name)

    @property
    def is_dense(self) -> bool:
        return self._sparse is None

    def as_queries(self, vectors: np.ndarray) -> Matrix:
        """`vectors` as dense or as sparse as these rows, since a metric compares like with like."""
        return vectors if self.is_dense else sparse(vectors)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return self._sparse.shape if self._sparse else array_shape(self.store.path(self.name))

    @cached_property
    def fits(self) -> bool:
        return (8 * self._sparse.cells if self._sparse else 4 * self.shape[0] * self.shape[1]) <= self.memory

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each block starts, and where the last one ends."""
        if self._sparse:
            costs = np.diff(self._sparse.indptr) + 256  # which bounds the rows of a block too
            starts = [start for start, _ in balanced_ranges(costs, self.block_cells)]
        else:
            step = max(1, CHUNK_ELEMENTS // self.shape[1]) * self.block_cells // CHUNK_ELEMENTS
            starts = list(range(0, self.shape[0], max(1, step)))
        return np.array([*starts, self.shape[0]])

    def block(self, number: int) -> tuple[Matrix, np.ndarray]:
        """The block, and which of its rows have a vector."""
        if number in self._kept:
            return self._kept[number]
        start, stop = self.starts[number : number + 2].tolist()
        if self._sparse:
            matrix = self._sparse.rows(start, stop).to_scipy(self.shape[1])
        else:
            matrix = self.store.array(self.name, slice(start, stop))
            matrix = matrix if self.scale is None else matrix * self.scale
        if self.unit_length and is_dense(matrix):  # in place, since the first query waits for this
            squares = np.einsum("ij,ij->i", matrix, matrix)
            matrix *= 1 / np.sqrt(np.where(squares > 0, squares, 1))[:, None]
            block = matrix, squares > 0
        else:
            block = unit_rows(matrix) if self.unit_length else matrix, has_values(matrix)
        if self.fits:
            self._kept[number] = block
        return block

    def blocks(self) -> Iterator[tuple[int, Matrix, np.ndarray]]:
        """Each block's first row, its matrix, and which of its rows have a vector."""
        for number, start in enumerate(self.starts[:-1].tolist()):
            yield start, *self.block(number)

    @cached_property
    def filled(self) -> np.ndarray:
        """Which rows have a vector. A word without any context has none."""
        if self._sparse:
            return np.diff(self._sparse.indptr) > 0
        return np.concatenate([filled for _, _, filled in self.blocks()])

    @cached_property
    def empty(self) -> np.ndarray:
        """The numbers of the rows without a vector."""
        return np.flatnonzero(~self.filled)

    def expect_single_queries(self) -> None:
        """From the third on, the dense blocks lie by columns, which BLAS multiplies with one vector twice as fast."""
        self._single_queries += 1
        if self._single_queries == 3:
            for number, (matrix, filled) in list(self._kept.items()):
                turned = np.empty_like(matrix, order="F")
                for start in range(0, len(matrix), 256):  # so that both sides stay in the cache
                    turned[start : start + 256] = matrix[start : start + 256]
                self._kept[number] = turned, filled

    def take(self, rows: Sequence[int] | np.ndarray) -> Matrix:
        """A copy of these rows, in this order."""
        rows = np.asarray(rows, np.int64)
        numbers = np.searchsorted(self.starts, rows, side="right") - 1
        needed = np.unique(numbers).tolist() or [0]
        matrix = stacked([self.block(number)[0][rows[numbers == number] - self.starts[number]] for number in needed])
        return matrix if len(needed) == 1 else matrix[np.argsort(np.argsort(numbers, kind="stable"))]
