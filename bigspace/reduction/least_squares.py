"""Fits vectors and biases to the stored cells, each with its own weight, by stratified descent.

Blocks that share no rows and no columns are worked on at the same time (Gemulla et al. 2011). Nothing
races, so the result is that of one process going through the cells in a fixed order.
"""

from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.descent import BIAS, descend, squared_error, with_state
from bigspace.reduction.fitting import Fit
from bigspace.reduction.grid import Cells, Grid
from bigspace.reduction.lanes import LANES, aligned_copy, padded
from bigspace.reduction.tall import Tall
from bigspace.store.arrays import write_array


class Rates(NamedTuple):
    """The first step sizes of vectors and of biases, and how fast each shrinks."""

    vectors: float
    biases: float
    slowing: float
    bias_slowing: float


class _Visit(NamedTuple):
    """The two strata as a block left them, and the loss of the left one's blocks so far in this sweep."""

    left: Any
    right: Any
    loss: float = 0.0


def least_squares(job: Job, fit: Fit, dim: int, rates: Rates, limit: int, tolerance: float) -> Reduced:
    """`fit` has the first vectors, and its cells have a target and a weight."""
    grid = fit.grid
    fit.left, fit.right = fit.left.map(with_state), fit.right.map(with_state)
    record = fit.run("fit", partial(_sweep, rates), padded(dim) + LANES, limit, tolerance)
    blocks = product(enumerate(fit.right.chunks), enumerate(fit.left.chunks))
    errors = [grid.submit(i, j, _error, left=left, right=right) for (j, right), (i, left) in blocks]
    record["loss"] = sum(job.runner.gather(errors))
    left, right = grid.to_order(fit.left), grid.to_order(fit.right)
    for name, factor in (("word", left), ("feature", right)):
        write_array(job.area / f"vectors/{name}_bias", np.concatenate(factor.map(_biases).gather()), [name])
    rows, basis = left.scale_columns(np.ones(dim)), right.scale_columns(np.ones(dim))
    record["contexts_added"] = job.settings.add_contexts and _columns_are_the_rows(job)
    if record["contexts_added"]:
        rows = rows.map(_add, other=basis.chunks)
    return Reduced(dim, rows, basis, record=record)


def _sweep(rates: Rates, grid: Grid, left: Tall, right: Tall) -> tuple[Tall, Tall, float]:
    size, homes = grid.size, grid.homes
    # Visit i has left stratum i, and the right stratum that visit i - 1 needs next.
    visits = left.map(_pair, right=right.chunks).chunks
    for shift in range(1, size + 1):  # so that each right stratum ends at home
        before, visits = visits, []
        for i in range(size):
            giver = (i + 1) % size
            handed = before[giver]
            if homes[giver] != homes[i]:
                handed = grid.runner.submit(_right_only, on=homes[giver], visit=handed)
            visits.append(grid.submit(i, (i + shift) % size, _visit, rates, own=before[i], handed=handed))
    lefts, rights, losses = (
        [grid.runner.submit(_field, name, on=home, visit=visit) for visit, home in zip(visits, homes, strict=True)]
        for name in _Visit._fields
    )
    return grid.strata(0, lefts), grid.strata(1, rights), sum(grid.runner.gather(losses))


def _columns_are_the_rows(job: Job) -> bool:
    rows, columns = job.counts.shape
    return rows == columns and np.array_equal(job.space.array("terms/word"), job.space.array("features/word"))


def _pair(chunk: np.ndarray, right: np.ndarray) -> _Visit:
    return _Visit(chunk, right)


def _right_only(visit: _Visit) -> _Visit:
    return _Visit(None, visit.right)


def _visit(rates: Rates, cells: Cells, own: _Visit, handed: _Visit) -> _Visit:
    left, right = aligned_copy(own.left), aligned_copy(handed.right)
    return _Visit(left, right, own.loss + descend(*cells, left, right, *np.array(rates, np.float32)))


def _field(name: str, visit: _Visit) -> Any:
    return getattr(visit, name)


def _error(cells: Cells, left: np.ndarray, right: np.ndarray) -> float:
    return squared_error(*cells, left, right)


def _biases(chunk: np.ndarray) -> np.ndarray:
    return chunk[:, BIAS].copy()


def _add(chunk: np.ndarray, other: np.ndarray) -> np.ndarray:
    return chunk + other
