"""GloVe: vectors and biases fitted to the logarithms of the counts (Pennington, Socher & Manning 2014)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.blocked import stored_pieces
from bigspace.reduction.fitting import Fit
from bigspace.reduction.grid import Grid
from bigspace.reduction.least_squares import Rates, least_squares
from bigspace.reduction.tall import uniform_rows
from bigspace.store.matrix import Block

ITERATIONS = 25
TOLERANCE = 0.01
RATE = 0.05


def glove(job: Job) -> Reduced:
    settings, dim = job.settings, job.settings.dim
    pieces = [
        replace(piece, read=partial(_targets_and_weights, piece.read, settings.x_max, settings.alpha))
        for piece in stored_pieces(job.runner, job.counts)
    ]
    grid = Grid(job.runner, pieces, job.counts.shape, dim, job.area / "work", settings.seed)
    fit = Fit(grid, grid.factor(0, _start, 2 * settings.seed, dim), grid.factor(1, _start, 2 * settings.seed + 1, dim))
    rates = Rates(RATE, 1, RATE**2 / dim, 1)
    return least_squares(job, fit, dim, rates, settings.iterations or ITERATIONS, settings.tolerance or TOLERANCE)


def _targets_and_weights(read: Callable[[], Block], x_max: float, alpha: float) -> Block:
    counts = read()
    values = np.empty((len(counts.data), 2), np.float32)
    values[:, 0], values[:, 1] = np.log(counts.data), np.minimum(counts.data / x_max, 1) ** alpha
    return counts.with_data(values)


def _start(seed: int, dim: int, numbers: np.ndarray) -> np.ndarray:
    return (uniform_rows(seed, dim, numbers) - 0.5) / dim
