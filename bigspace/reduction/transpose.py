"""A transposed copy of a sparse matrix, staged in blocks, for iterating on a wide matrix's short side."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from bigspace.config import fingerprint
from bigspace.counting.accumulate import index_by_row
from bigspace.counting.shuffle import Parts, read_parts, regroup
from bigspace.reduction.blocked import Piece, plan_ranges
from bigspace.store.assembly import StagedBlock, decode_block, encode_block
from bigspace.store.location import Location
from bigspace.store.matrix import Block, stack
from bigspace.store.spill import write_sections
from bigspace.tasks import Runner, task


def transpose(runner: Runner, pieces: Sequence[Piece], column_cells: np.ndarray, work: Location) -> list[Piece]:
    ranges = plan_ranges(runner, column_cells)
    work = work / fingerprint(ranges, [piece.start for piece in pieces])
    cuts, shared = [work / f"cut-{piece.start}" for piece in pieces], runner.share(ranges)
    cutters = [task(_cut, piece, file, ranges=shared) for piece, file in zip(pieces, cuts, strict=True)]
    runner.run("transpose", cutters, unit="cells", sizes=[piece.cells for piece in pieces])
    files = [work / f"transposed-{start}" for start, _ in ranges]
    parts = regroup(runner, cuts, len(ranges), _merge_encoded)
    runner.run("join", [task(_join, *pair) for pair in zip(parts, files, strict=True)], unit="blocks")
    return [
        Piece(start, stop, int(column_cells[start:stop].sum()), partial(_read, file))
        for (start, stop), file in zip(ranges, files, strict=True)
    ]


def _cut(piece: Piece, file: Location, ranges: Sequence[tuple[int, int]]) -> None:
    by_column = piece.read().to_scipy(ranges[-1][1]).tocsc()
    block = Block(by_column.indptr.astype(np.int64), by_column.indices + piece.start, by_column.data)
    write_sections(file, (encode_block(block.rows(*rows)) for rows in ranges))


def _side_by_side(sections: Iterable[bytes]) -> Block:
    """Each section has the same rows, and later columns than the one before."""
    blocks = list(map(decode_block, sections))
    cells, rows = stack(blocks), np.arange(len(blocks[0]), dtype=np.int32)
    indptr, order = index_by_row(cells.per_cell(np.tile(rows, len(blocks))), len(rows))
    return Block(indptr, cells.indices[order], cells.data[order])


def _merge_encoded(sections: Iterable[bytes]) -> bytes:
    return encode_block(_side_by_side(sections))


def _join(parts: Parts, file: Location) -> None:
    StagedBlock.write(file, read_parts(_side_by_side, parts))


def _read(file: Location) -> Block:
    return StagedBlock.open(file).read()
