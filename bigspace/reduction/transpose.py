"""A transposed copy of a sparse matrix, staged in blocks, for iterating on a wide matrix's short side."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.sparse import hstack

from bigspace.reduction.blocked import Piece, plan_ranges
from bigspace.store.assembly import StagedBlock, decode_block, encode_block
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.store.spill import read_section, write_sections
from bigspace.tasks import Runner, task


def transpose(runner: Runner, pieces: Sequence[Piece], column_cells: np.ndarray, work: Location) -> list[Piece]:
    ranges = plan_ranges(runner, column_cells)
    cuts = [(work / f"cut-{piece.start}", piece.stop - piece.start) for piece in pieces]
    cutters = [task(_cut, piece, ranges, file) for piece, (file, _) in zip(pieces, cuts, strict=True)]
    runner.run("transpose", cutters, unit="cells", sizes=[piece.cells for piece in pieces])
    files = [work / f"transposed-{start}" for start, _ in ranges]
    runner.run("regroup", [task(_join, cuts, number, file) for number, file in enumerate(files)], unit="blocks")
    return [
        Piece(start, stop, int(column_cells[start:stop].sum()), partial(_read, file))
        for (start, stop), file in zip(ranges, files, strict=True)
    ]


def _cut(piece: Piece, ranges: Sequence[tuple[int, int]], file: Location) -> None:
    by_column = piece.read().to_scipy(ranges[-1][1]).tocsc()
    block = Block(by_column.indptr.astype(np.int64), by_column.indices, by_column.data)
    write_sections(file, (encode_block(block.rows(*rows)) for rows in ranges))


def _join(cuts: Sequence[tuple[Location, int]], number: int, file: Location) -> None:
    joined = hstack([decode_block(read_section(cut, number)).to_scipy(width) for cut, width in cuts], format="csr")
    StagedBlock.write(file, Block.from_lengths(np.diff(joined.indptr), joined.indices, joined.data))


def _read(file: Location) -> Block:
    return StagedBlock.open(file).read()
