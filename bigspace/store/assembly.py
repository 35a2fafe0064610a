"""Writing a sparse matrix in parallel.

A block's place in the CSR arrays is known only when all blocks are finished. So blocks are staged as
files, a prefix sum places them, and then each Zarr chunk has one writer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bigspace.store.arrays import create_array, write_array, write_group, write_rows
from bigspace.store.location import Location
from bigspace.store.matrix import Block, offsets
from bigspace.store.spill import decode_arrays, encode_arrays, read_section, write_sections
from bigspace.tasks import Runner, task

BYTES_PER_CELL = 128  # the most that any stage needs for a cell of the block in hand
CHUNKS_PER_WRITER = 32


def block_cells(runner: Runner, most: int = 5 * 2**19) -> int:
    """How many cells a block may have. With more than the default, its arrays are faulted in anew each time."""
    return min(most, runner.task_memory // BYTES_PER_CELL)


def encode_block(block: Block) -> bytes:
    return encode_arrays([block.lengths.astype(np.int32), block.indices, block.data])


def decode_block(data: bytes) -> Block:
    return Block.from_lengths(*decode_arrays(data))


@dataclass(frozen=True)
class StagedBlock:
    location: Location
    lengths: np.ndarray

    @classmethod
    def write(cls, location: Location, block: Block) -> Self:
        lengths = block.lengths.astype(np.int32)
        write_sections(location, [encode_arrays([array]) for array in (lengths, block.indices, block.data)])
        return cls(location, lengths)

    @classmethod
    def open(cls, location: Location) -> Self:
        return cls(location, _read_part(location, 0))

    def read(self) -> Block:
        return Block.from_lengths(self.lengths, _read_part(self.location, 1), _read_part(self.location, 2))


def with_rows(blocks: Sequence[StagedBlock], values: np.ndarray) -> list[tuple[StagedBlock, np.ndarray]]:
    """Each block with its share of `values`, which has an entry for every row."""
    starts = offsets([len(block.lengths) for block in blocks])
    return list(zip(blocks, np.split(values, starts[1:-1]), strict=True))


def _read_part(location: Location, number: int) -> np.ndarray:
    return decode_arrays(read_section(location, number))[0]


def write_matrix(runner: Runner, target: Location, blocks: Sequence[StagedBlock], width: int, dtype: Any) -> int:
    """Stacks `blocks` into a CSR group that anndata can read. Returns the number of cells.

    Chunks that `target` has already are kept, so it must lie in a staging area, which is named by its content.
    """
    indptr = offsets(np.concatenate([block.lengths for block in blocks]))
    starts = offsets([block.lengths.sum() for block in blocks])
    cells = int(indptr[-1])
    write_array(target / "indptr", indptr, ["row_start"])
    create_array(target / "indices", [cells], np.int32, ["cell"], resume=True)
    chunk = create_array(target / "data", [cells], dtype, ["cell"], resume=True)
    written = set((target / "data/c").names())  # a chunk of `data` is written after its `indices`
    rounds = max(1, -(-cells // (CHUNKS_PER_WRITER * chunk * runner.slots)))
    step = chunk * max(1, -(-cells // (chunk * rounds * runner.slots)))
    writers, sizes = [], []
    for start in range(0, cells, step):
        stop = min(start + step, cells)
        if written.issuperset(str(first // chunk) for first in range(start, stop, chunk)):
            continue
        overlapping = range(np.searchsorted(starts, start, "right") - 1, np.searchsorted(starts, stop))
        pieces = [(blocks[i].location, max(0, start - starts[i]), stop - starts[i]) for i in overlapping]
        writers.append(task(_write_cells, target, start, chunk, pieces))
        sizes.append(stop - start)
    runner.run(f"write {target.name}", writers, unit="cells", sizes=sizes)
    shape = [len(indptr) - 1, width]
    write_group(target, {"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape})
    return cells


def _write_cells(target: Location, start: int, chunk: int, pieces: Sequence[tuple[Location, int, int]]) -> None:
    for number, name in ((1, "indices"), (2, "data")):
        at, rest = start, None
        for file, first, last in pieces:
            values = _read_part(file, number)[first:last]
            values = values if rest is None else np.concatenate([rest, values])
            whole = len(values) if file == pieces[-1][0] else len(values) // chunk * chunk
            write_rows(target / name, at, values[:whole])
            at, rest = at + whole, values[whole:]
