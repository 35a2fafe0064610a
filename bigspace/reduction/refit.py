"""An SVD whose factors are then fitted to the observed cells, trusting each by the root of its count."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.blocked import stored_pieces
from bigspace.reduction.fitting import Fit
from bigspace.reduction.grid import Grid
from bigspace.reduction.least_squares import Rates, least_squares
from bigspace.reduction.svd import svd
from bigspace.store.matrix import Block, StoredMatrix

# For scores with a root mean square of 1. Quick biases take up what the SVD, which also fitted the zeros,
# has too low everywhere; the vectors would otherwise lose their shape to it.
RATES = Rates(0.006, 0.1, 0.0025, 0.1)


def refitted_svd(job: Job) -> Reduced:
    fit, dim, record = _decomposed(job)
    cells, _, squares = job.column_moments
    unit = np.float32(np.sqrt(squares.sum() / cells.sum())).item()  # so that the scores' scale changes nothing
    rates = Rates(*np.divide(RATES, [unit, 1, unit**3, unit**2]))
    fitted = least_squares(job, fit, dim, rates, job.settings.refit, 0)
    record.pop("variance_explained")
    return replace(fitted, record=record | fitted.record)


def _decomposed(job: Job) -> tuple[Fit, int, dict[str, Any]]:
    runner, settings = job.runner, job.settings
    # With the root of the singular values on either side, the two factors multiply to the scores.
    start = svd(replace(job, settings=settings.model_copy(update={"power": 0.5, "skip": 0})))
    left, right = start.rows, start.basis.scale_columns(start.arrays["singular_values"])
    runner.wait([*left.chunks, *right.chunks])  # so that the SVD's copy of the matrix is freed
    pieces = [
        replace(piece, read=partial(_targets_and_weights, piece.read, job.scores, piece.start))
        for piece in stored_pieces(runner, job.counts)
    ]
    grid = Grid(runner, pieces, job.counts.shape, start.dim, job.area / "work/refit", settings.seed)
    return Fit(grid, grid.to_strata(0, left), grid.to_strata(1, right)), start.dim, start.record


def _targets_and_weights(read: Callable[[], Block], scores: StoredMatrix, start: int) -> Block:
    counts = read()
    scored = scores.rows(start, start + len(counts))
    places, wanted = ((b.per_cell(np.arange(len(b)) << 32) + b.indices) for b in (counts, scored))
    values = np.zeros((len(places), 2), np.float32)  # a score of 0 is not stored
    values[np.searchsorted(places, wanted), 0], values[:, 1] = scored.data, np.sqrt(counts.data)
    return counts.with_data(values)
