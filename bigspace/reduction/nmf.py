"""Non-negative matrix factorisation: the scores as W Hᵀ, with W and H improved in turn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from distributed import Future

from bigspace.errors import BigspaceError
from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.fitting import Fit
from bigspace.reduction.grid import Cells, Grid
from bigspace.reduction.lanes import aligned_copy, aligned_zeros, padded
from bigspace.reduction.nmf_updates import LOSSES, Loss, Sums
from bigspace.reduction.tall import Tall, uniform_rows
from bigspace.store.matrix import Block
from bigspace.tasks import add

ITERATIONS = 200
TOLERANCE = 1e-4


def nmf(job: Job) -> Reduced:
    runner, settings, shape = job.runner, job.settings, job.scores.shape
    loss, dim = LOSSES[settings.loss], min(settings.dim, *shape)
    pieces = [replace(piece, read=partial(_non_negative, piece.read)) for piece in job.pieces]
    grid = Grid(runner, pieces, shape, dim, job.area / "work")
    # As a float32, it does not depend on the order of the sum.
    scale = np.float32(np.sqrt(job.column_moments[1].sum() / shape[0] / shape[1] / dim))
    start = partial(_start, dim, scale)
    fit = Fit(grid, grid.factor(0, start, 2 * settings.seed), grid.factor(1, start, 2 * settings.seed + 1))
    limit, tolerance = settings.iterations or ITERATIONS, settings.tolerance or TOLERANCE
    record = fit.run("nmf", partial(_step, loss), padded(dim), limit, tolerance)

    w, h = fit.left, fit.right
    summaries = [_summary(loss, w), _summary(loss, h)]
    record["loss"] = runner.gather([_measure(loss, h, _sums(grid, loss, 1, h, w), summaries)])[0]
    w_norms, h_norms = (loss.norms(summary)[:dim] for summary in runner.gather(summaries))
    sizes = w_norms * h_norms
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    scales = h_norms[order].astype(np.float32)
    rows, basis = grid.to_order(w.map(_arranged, order, scales)), grid.to_order(h.map(_arranged, order, 1 / scales))
    if len(order) < settings.dim:
        record["notes"] = [f"The matrix has room for {len(order)} components, not {settings.dim}."]
    return Reduced(len(order), rows, basis, {"share": sizes[order] / sizes.sum()}, record)


def _step(loss: Loss, grid: Grid, w: Tall, h: Tall) -> tuple[Tall, Tall, float]:
    """The loss is that between the two updates, where it costs next to nothing."""
    h_summary = _summary(loss, h)
    w = w.map(loss.improve, sums=_sums(grid, loss, 0, w, h), summary=[h_summary] * grid.size)
    w_summary, sums = _summary(loss, w), _sums(grid, loss, 1, h, w)
    measured = _measure(loss, h, sums, [w_summary, h_summary])
    h = h.map(loss.improve, sums=sums, summary=[w_summary] * grid.size)
    return w, h, grid.runner.gather([measured])[0]


def _summary(loss: Loss, factor: Tall) -> Future:
    return factor.runner.submit(add, parts=list(factor.map(loss.summary).chunks))


def _sums(grid: Grid, loss: Loss, axis: int, moving: Tall, fixed: Tall) -> list[Future]:
    """For each stratum of W (axis 0) or H, what its update needs from the cells, added up block after block."""
    sums: list[Any] = [None] * grid.size
    for shift in range(1, grid.size + 1):  # so that each stratum ends at home
        for own in range(grid.size):
            other = (own + shift) % grid.size
            block = (other, own) if axis else (own, other)
            inputs = {"moving": moving.chunks[own], "fixed": fixed.chunks[other], "sums": sums[own]}
            sums[own] = grid.submit(*block, _add_block, loss, axis, **inputs)
    return sums


def _measure(loss: Loss, h: Tall, sums: list[Future], summaries: list[Future]) -> Future:
    return h.runner.submit(_whole_loss, loss, stored=list(h.map(loss.stored, sums=sums).chunks), summaries=summaries)


def _non_negative(read: Callable[[], Block]) -> Block:
    block = read()
    if block.data.min(initial=0) < 0:
        raise BigspaceError(
            "NMF needs scores of 0 or more, and some are negative. "
            "Set score.signed = false, or choose a score.measure such as ppmi, tf_idf or frequency."
        )
    return block


def _start(dim: int, scale: np.float32, seed: int, numbers: np.ndarray) -> np.ndarray:
    """Random, with W Hᵀ at the scores' mean."""
    return aligned_copy((2 * uniform_rows(seed, dim, numbers) + 1e-3) * scale, padded(dim))


def _add_block(loss: Loss, axis: int, cells: Cells, moving: np.ndarray, fixed: np.ndarray, sums: Sums | None) -> Sums:
    products = aligned_copy(sums.products) if sums else aligned_zeros(*moving.shape)
    stored = loss.add_block(cells[axis], cells[1 - axis], cells[2], moving, fixed, products, measure=axis == 1)
    return Sums(products, stored + (sums.loss if sums else 0))


def _whole_loss(loss: Loss, stored: Sequence[float], summaries: Sequence[np.ndarray]) -> float:
    return float(np.maximum(0, sum(stored) + loss.estimates_weight * (summaries[0] * summaries[1]).sum()))


def _arranged(order: np.ndarray, scales: np.ndarray, chunk: np.ndarray) -> np.ndarray:
    return chunk[:, order] * scales
