"""A sparse matrix spread over the workers in blocks of rows, and its products with chunked dense matrices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from distributed import Future

from bigspace.reduction.product import PANEL, Tiled, as_panel, empty_panel
from bigspace.reduction.tall import CHUNK_ROWS, Tall
from bigspace.store.assembly import block_cells
from bigspace.store.matrix import Block, StoredMatrix, balanced_ranges
from bigspace.tasks import FAN_IN, Runner, add

BYTES_PER_CELL = 9
CELLS_PER_ROW = 16  # a row costs about as much time as this many cells


@dataclass(frozen=True)
class Piece:
    """The rows `start` to `stop`, and how a worker reads them."""

    start: int
    stop: int
    cells: int
    read: Callable[[], Block]

    def cut(self, parts: int) -> list["Piece"]:
        """Equally many rows in each part, whose cells are then only estimated."""
        bounds = np.unique(np.linspace(0, self.stop - self.start, parts + 1).astype(int)).tolist()
        if len(bounds) <= 2:
            return [self]
        return [
            Piece(self.start + a, self.start + b, self.cells // parts, partial(_some_rows, self.read, a, b))
            for a, b in pairwise(bounds)
        ]


@dataclass(frozen=True)
class Shift:
    """The matrix stands for A - outer(by_row, by_column), which centres it without making it dense."""

    by_row: np.ndarray
    by_column: np.ndarray


def plan_ranges(runner: Runner, row_cells: np.ndarray) -> list[tuple[int, int]]:
    """Blocks of equal cost, the same number for each worker, of bounded cells and rows."""
    costs = row_cells + CELLS_PER_ROW
    count = -(-int(costs.sum()) // block_cells(runner, 2**23))
    count = -(-count // runner.slots) * runner.slots if costs.sum() > 2**18 else 1
    ranges = balanced_ranges(costs, np.inf, count)
    cuts = [cut for start, stop in ranges for cut in range(start, stop, 2 * CHUNK_ROWS)]
    return list(pairwise([*cuts, len(costs)]))


def stored_pieces(runner: Runner, matrix: StoredMatrix) -> list[Piece]:
    return [
        Piece(start, stop, int(matrix.indptr[stop] - matrix.indptr[start]), partial(matrix.rows, start, stop))
        for start, stop in plan_ranges(runner, np.diff(matrix.indptr))
    ]


@dataclass(frozen=True)
class Share:
    """The pieces that one worker multiplies. `kept` has those that stay in its memory, or else None."""

    home: str
    pieces: list[Piece]
    kept: list[Future | None]


@dataclass
class BlockedMatrix:
    runner: Runner
    width: int
    shares: list[Share]
    homes: list[str]  # the runner's addresses when the shares were made
    shift: Future | None = None
    reserve: int = 0

    @classmethod
    def spread(
        cls, runner: Runner, pieces: Sequence[Piece], width: int, *, reserve: int = 0, keep: bool = True
    ) -> Self:
        """Keeps in memory as many pieces as fit beside `reserve` bytes of dense factors; the rest are reread."""
        costs = np.array([piece.cells + CELLS_PER_ROW * (piece.stop - piece.start) for piece in pieces])
        slot_of = ((np.cumsum(costs) - costs / 2) * runner.slots / costs.sum()).astype(int)
        shares = []
        for slot in np.unique(slot_of):
            home, mine = runner.addresses[slot], [pieces[i] for i in np.flatnonzero(slot_of == slot).tolist()]
            room = runner.task_memory - reserve / runner.slots - 3 * width * PANEL * 4 if keep else -1
            fits = np.cumsum([piece.cells * BYTES_PER_CELL for piece in mine]) <= room
            kept = [
                runner.submit(_tile, piece, width, on=home) if fit else None
                for piece, fit in zip(mine, fits, strict=True)
            ]
            shares.append(Share(home, mine, kept))
        return cls(runner, width, shares, runner.addresses, reserve=reserve)

    def respread(self) -> None:
        """Moves to the runner's present workers, in finer pieces if those have become more."""
        if self.homes != self.runner.addresses:
            pieces = [piece for share in self.shares for piece in share.pieces]
            finer = [part for piece in pieces for part in piece.cut(-(-self.runner.slots // len(pieces)))]
            moved = self.spread(self.runner, finer, self.width, reserve=self.reserve)
            self.shares, self.homes = moved.shares, moved.homes

    def shifted(self, shift: Shift | None) -> "BlockedMatrix":
        return replace(self, shift=self.runner.share(shift) if shift else None)

    def _on_shares(self, function: Callable[..., Any], *arguments: Any, **inputs: Any) -> list[Future]:
        return [
            self.runner.submit(
                function, share.pieces, *arguments, on=share.home, kept=share.kept, shift=self.shift, **inputs
            )
            for share in self.shares
        ]

    def _in_bands(self, panel: Tall) -> Tall:
        """Every share needs all of a panel. With a chunk for each of many, tasks would grow with their square."""
        step = -(-len(panel.chunks) // FAN_IN) if len(self.shares) > FAN_IN else 1
        return panel.rechunked([*panel.bounds[:-1:step], panel.bounds[-1]], panel.homes[::step])

    def gram_times(self, panel: Tall) -> Tall:
        """AᵀA times a matrix of PANEL columns. One read of a block serves both products."""
        runner, bands, homes = self.runner, self._in_bands(panel), [share.home for share in self.shares]
        sums, totals = self._on_shares(_gram_times, chunks=list(bands.chunks)), []
        for band, rows in enumerate(pairwise(bands.bounds)):
            parts = runner.submit_each(partial(_rows, *rows), homes, ({"matrix": whole} for whole in sums))
            turn = band % len(homes) if len(homes) > FAN_IN else 0  # so that other workers add up each band
            groups = runner.add_in_groups(parts[turn:] + parts[:turn], homes[turn:] + homes[:turn])
            totals.append(runner.submit(add, on=bands.homes[band], parts=list(groups)))
        return replace(bands, chunks=totals).rechunked(panel.bounds, panel.homes)

    def times(self, dense: Tall, columns: int) -> Tall:
        """A times `dense`, a panel at a time, so that no worker holds all of `dense`."""
        runner, panels = self.runner, []
        homes = [share.home for share in self.shares for _ in share.pieces]
        # What Dask may have to spill is held piece by piece, or it would be read back whole for each.
        may_spill = 4 * columns * self.shares[-1].pieces[-1].stop / len(self.shares) > runner.task_memory / 2
        for first in range(0, columns, PANEL):
            panel = dense.scale_columns(np.ones(min(PANEL, columns - first)), first)
            products = zip(self.shares, self._on_shares(_times, chunks=list(self._in_bands(panel).chunks)), strict=True)
            places = [(product, position) for share, product in products for position in range(len(share.pieces))]
            if may_spill:
                pairs = zip(places, homes, strict=True)
                places = [(runner.submit(_alone, at, on=home, parts=product), 0) for (product, at), home in pairs]
            runner.wait(list({product for product, _ in places}))
            panels.append(places)
        chunks = [
            runner.submit(_side_by_side, places[0][1], columns, on=home, panels=[product for product, _ in places])
            for home, places in zip(homes, zip(*panels, strict=True), strict=True)
        ]
        bounds = [0, *(piece.stop for share in self.shares for piece in share.pieces)]
        return Tall(self.runner, bounds, homes, chunks)


def _some_rows(read: Callable[[], Block], start: int, stop: int) -> Block:
    return read().rows(start, stop)


def _tile(piece: Piece, width: int) -> Tiled:
    return Tiled.of(piece.read(), width)


def _products(
    pieces: Sequence[Piece], kept: Sequence[Tiled | None], shift: Shift | None, panel: np.ndarray
) -> Iterator[tuple[Piece, Tiled, np.ndarray]]:
    moved = (shift.by_column @ panel).astype(np.float32) if shift else np.empty(0, np.float32)
    for piece, held in zip(pieces, kept, strict=True):
        block = held or _tile(piece, len(panel))
        product = block.times(panel)
        if shift:
            product -= np.outer(shift.by_row[piece.start : piece.stop].astype(np.float32), moved)
        yield piece, block, product


def _times(
    pieces: Sequence[Piece], kept: Sequence[Tiled | None], shift: Shift | None, chunks: Sequence[np.ndarray]
) -> list[np.ndarray]:
    return [product for _, _, product in _products(pieces, kept, shift, as_panel(*chunks))]


def _gram_times(
    pieces: Sequence[Piece], kept: Sequence[Tiled | None], shift: Shift | None, chunks: Sequence[np.ndarray]
) -> np.ndarray:
    panel = as_panel(*chunks)
    result, moved = empty_panel(len(panel)), np.zeros(PANEL)
    for piece, block, product in _products(pieces, kept, shift, panel):
        block.add_transposed(product, result)
        if shift:
            moved += shift.by_row[piece.start : piece.stop] @ product
    if shift:
        result -= np.outer(shift.by_column.astype(np.float32), moved.astype(np.float32))
    return result


def _rows(start: int, stop: int, matrix: np.ndarray) -> np.ndarray:
    return matrix[start:stop]


def _alone(position: int, parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [parts[position]]


def _side_by_side(position: int, columns: int, panels: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    return np.hstack([panel[position][:, : columns - number * PANEL] for number, panel in enumerate(panels)])
