"""A sparse matrix cut into a square grid of blocks, for methods that fit two dense factors to it.

Of `size` strata, number s has the rows (or columns) s, s + size, s + 2 size, ..., which spreads frequent
words evenly. Block (i, j) needs only stratum i of one factor and stratum j of the other, and the blocks of
a diagonal share neither. The size follows from the problem alone, so the number of workers changes no digit.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
from distributed import Future

from bigspace.jit import kernel
from bigspace.reduction.blocked import Piece
from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.matrix import Block, offsets
from bigspace.store.spill import decode_arrays, encode_arrays, read_section, write_sections
from bigspace.tasks import Runner, task

BLOCK_CELLS = 2**20
LEAST_CELLS_TO_SPLIT = 2**16
STRATUM_BYTES = 2**25
FACTOR_COPIES = 3  # the old values, the new ones, and those on their way to another worker

# Rows and columns, numbered within their strata, and then each kind of value that the cells have.
Cells = Sequence[np.ndarray]


class Grid:
    """The blocks of row stratum i are used on the worker `homes[i]`. Those that do not fit there are reread.

    A piece's `data` may have several values for each cell, as columns. Cells stay in order unless shuffled.
    """

    def __init__(
        self,
        runner: Runner,
        pieces: Sequence[Piece],
        shape: tuple[int, int],
        dim: int,
        work: Location,
        shuffle_seed: int | None = None,
    ) -> None:
        self.runner, self.shape, self.work, self._shuffle_seed = runner, shape, work, shuffle_seed
        cells = [piece.cells for piece in pieces]
        self.size = grid_size(shape, sum(cells), dim)
        self._factor_bytes = FACTOR_COPIES * 4 * dim * sum(shape)
        self._cuts = [work / f"cut-{piece.start}-{piece.stop}" for piece in pieces]
        cutters = [task(_cut, piece, self.size, file) for piece, file in zip(pieces, self._cuts, strict=True)]
        self._block_bytes = np.sum(runner.run("arrange", cutters, unit="cells", sizes=cells), axis=0)
        self.homes: list[str] = []
        self.spread()

    def spread(self) -> None:
        """Puts the blocks on the runner's present workers."""
        runner, size = self.runner, self.size
        slots = np.arange(size) * runner.slots // size
        if (homes := [runner.addresses[slot] for slot in slots]) == self.homes:
            return
        room = np.full(runner.slots, runner.task_memory - self._factor_bytes / min(size, runner.slots))
        self.homes, self._kept, staged = homes, {}, []
        for number, (i, j) in enumerate(product(range(size), repeat=2)):
            room[slots[i]] -= self._block_bytes[number]
            arguments = (self._cuts, number, self._shuffle_seed)
            if room[slots[i]] >= 0:
                self._kept[i, j] = runner.submit(_join, *arguments, on=homes[i])
            else:
                staged.append(runner.submit(_stage, self.work / f"block-{i}-{j}", *arguments))
        runner.wait([*self._kept.values(), *staged])

    def submit(self, i: int, j: int, function: Callable[..., Any], *arguments: Any, **inputs: Any) -> Future:
        """Starts `function(*arguments, cells, **inputs)` for block (i, j)."""
        call = partial(_on_block, function, arguments, self.work / f"block-{i}-{j}")
        return self.runner.submit(call, on=self.homes[i], kept=self._kept.get((i, j)), **inputs)

    def factor(self, axis: int, function: Callable[..., np.ndarray], *arguments: Any) -> Tall:
        """A chunk for each stratum of the rows (axis 0) or columns: `function(*arguments, their numbers)`."""
        length, size = self.shape[axis], self.size
        chunks = [
            self.runner.submit(_on_numbers, function, arguments, range(s, length, size), on=home)
            for s, home in enumerate(self.homes)
        ]
        return self.strata(axis, chunks)

    def to_strata(self, axis: int, ordered: Tall) -> Tall:
        chunks = []
        for s, home in enumerate(self.homes):
            parts = [
                self.runner.submit(_take, slice((s - start) % self.size, None, self.size), chunk=chunk)
                for start, chunk in zip(ordered.bounds, ordered.chunks, strict=False)
            ]
            chunks.append(self.runner.submit(_stack, on=home, parts=parts))
        return self.strata(axis, chunks)

    def to_order(self, strata: Tall) -> Tall:
        """With the rows back in their own order."""
        size, chunks = self.size, []
        bounds = [*range(0, strata.bounds[-1], size * -(-strata.bounds[1] // size)), strata.bounds[-1]]
        homes = self.homes[: len(bounds) - 1]
        for (start, stop), home in zip(pairwise(bounds), homes, strict=True):
            rows = slice(start // size, -(-stop // size))
            parts = [self.runner.submit(_take, rows, chunk=chunk) for chunk in strata.chunks]
            chunks.append(self.runner.submit(_interleave, on=home, parts=parts))
        return Tall(self.runner, bounds, homes, chunks)

    def strata(self, axis: int, chunks: Sequence[Future]) -> Tall:
        bounds = offsets([len(range(s, self.shape[axis], self.size)) for s in range(self.size)])
        return Tall(self.runner, bounds.tolist(), self.homes, chunks)


def grid_size(shape: tuple[int, int], cells: int, dim: int) -> int:
    """A power of two, which divides evenly among the usual numbers of workers."""
    least = max((cells / BLOCK_CELLS) ** 0.5, 4 * dim * max(shape) / STRATUM_BYTES, 1 + (cells > LEAST_CELLS_TO_SPLIT))
    return 2 ** int(np.ceil(np.log2(least)))


def _cut(piece: Piece, size: int, file: Location) -> np.ndarray:
    """Writes a section for each block, and gives their sizes in memory."""
    block: Block = piece.read()
    values = block.data.astype(np.float32, copy=False)
    values = values if values.ndim == 2 else values[:, None]
    bounds, rows, columns, moved = _by_blocks(block.indptr, block.indices, values, piece.start, size.bit_length() - 1)
    write_sections(file, (encode_arrays([rows[a:b], columns[a:b], *moved[:, a:b]]) for a, b in pairwise(bounds)))
    return np.diff(bounds) * 4 * (2 + len(moved))


@kernel
def _by_blocks(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray, start: int, bits: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    mask = (1 << bits) - 1
    bounds = np.zeros((1 << 2 * bits) + 1, np.int64)
    for row in range(len(indptr) - 1):
        for cell in range(indptr[row], indptr[row + 1]):
            bounds[(((start + row) & mask) << bits) + (indices[cell] & mask) + 1] += 1
    bounds = np.cumsum(bounds)
    free = bounds.copy()
    rows, columns = np.empty_like(indices), np.empty_like(indices)
    moved = np.empty((values.shape[1], len(indices)), np.float32)
    for row in range(len(indptr) - 1):
        for cell in range(indptr[row], indptr[row + 1]):
            block = (((start + row) & mask) << bits) + (indices[cell] & mask)
            place = free[block]
            free[block] += 1
            rows[place], columns[place] = (start + row) >> bits, indices[cell] >> bits
            for kind in range(len(moved)):
                moved[kind, place] = values[cell, kind]
    return bounds, rows, columns, moved


def _join(cuts: Sequence[Location], number: int, shuffle_seed: int | None) -> Cells:
    sections = (decode_arrays(read_section(cut, number)) for cut in cuts)
    cells = [np.concatenate(parts) for parts in zip(*sections, strict=True)]
    if shuffle_seed is None:
        return cells
    order = np.random.default_rng([shuffle_seed, number]).permutation(len(cells[0]))
    return [array[order] for array in cells]


def _stage(file: Location, cuts: Sequence[Location], number: int, shuffle_seed: int | None) -> None:
    write_sections(file, [encode_arrays(_join(cuts, number, shuffle_seed))])


def _on_block(function: Callable[..., Any], arguments: Any, file: Location, kept: Cells | None, **inputs: Any) -> Any:
    return function(*arguments, kept or decode_arrays(read_section(file, 0)), **inputs)


def _on_numbers(function: Callable[..., np.ndarray], arguments: Any, numbers: range) -> np.ndarray:
    return function(*arguments, np.arange(numbers.start, numbers.stop, numbers.step))


def _take(rows: slice, chunk: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(chunk[rows])


def _stack(parts: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate(parts)


def _interleave(parts: Sequence[np.ndarray]) -> np.ndarray:
    chunk = np.empty((sum(map(len, parts)), parts[0].shape[1]), np.float32)
    for s, part in enumerate(parts):
        chunk[s :: len(parts)] = part
    return chunk
