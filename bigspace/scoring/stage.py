"""The score stage."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bigspace.config import Config
from bigspace.errors import BigspaceError
from bigspace.scoring.scorer import NORM_POWERS, ContextScores, Scorer, find_measure, norms, smoothed
from bigspace.scoring.weights import Weighting
from bigspace.store.assembly import StagedBlock, block_cells, write_matrix
from bigspace.store.location import Location
from bigspace.store.matrix import Block, StoredMatrix, balanced_ranges, stack
from bigspace.store.space import SpaceStore
from bigspace.tasks import Runner, task

CELLS_AT_ONCE = 2**16  # a measure's intermediate arrays then stay in the processor's cache


def score(runner: Runner, config: Config, space: SpaceStore, area: Location) -> dict[str, Any]:
    """Writes `scores`, and `scoring`, with which new rows are scored the same way."""
    job = _Job(runner, config, space)
    if config.score.marginals == "matrix":
        job.use_matrix_marginals()
    if isinstance(measure := find_measure(config.score), Weighting):
        job.weigh_columns(measure)
    if power := NORM_POWERS.get(config.score.normalize_columns):
        job.measure_columns(power)
    work = area / "work"
    finished, tasks = set(work.names()), job.map(_score_block, work)
    for number, (start, stop) in enumerate(job.ranges):
        if (file := _block_file(work, start, stop)).name in finished:
            tasks[number] = task(StagedBlock.open, file)
    blocks = runner.run("score", tasks, unit="cells", sizes=job.sizes)
    if not any(block.lengths.any() for block in blocks):
        raise BigspaceError(
            "Every score is 0: no word occurs with a context more often than chance has it. "
            "Give more text, lower score.shift, or set score.measure = frequency."
        )
    cells = write_matrix(runner, area / "scores", blocks, job.counts.shape[1], np.float32)
    Scorer(config.score, job.contexts).save(area / "scoring")
    return {"groups": ["scores", "scoring"], "cells": cells}


class _Job:
    def __init__(self, runner: Runner, config: Config, space: SpaceStore) -> None:
        self.runner, self.settings = runner, config.score
        self.counts = space.matrix("counts")
        spread = min(2 * runner.slots, 1 + self.counts.cells // 2**20)
        self.ranges = self.counts.ranges(block_cells(runner), spread)
        self.sizes = [int(self.counts.indptr[stop] - self.counts.indptr[start]) for start, stop in self.ranges]
        self.row_marginals = space.array("marginals/rows")
        marginals = space.array("features/marginal")
        firsts = np.searchsorted(space.array("features/context"), np.arange(len(config.context) + 1)).tolist()
        self.contexts = [
            ContextScores(
                firsts[i],
                context.weight,
                smoothed(marginals[firsts[i] : firsts[i + 1]], space.array(f"marginals/columns_{i}"), config.score),
                space.stages["count"]["totals"][i],
                context.kind == "region",
            )
            for i, context in enumerate(config.context)
        ]

    def _calls(self, function: Callable[..., Any], *arguments: Any) -> list[Callable[..., Any]]:
        """For each block, `function(*arguments, first row, counts, row marginals, scorer)`, but for the scorer."""
        return [
            partial(_on_block, function, arguments, self.counts, start, self.row_marginals[start:stop])
            for start, stop in self.ranges
        ]

    def _scorer(self) -> Any:
        return self.runner.share(Scorer(self.settings, self.contexts))

    def map(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        scorer = self._scorer()
        return [task(call, scorer=scorer) for call in self._calls(function, *arguments)]

    def _sum(self, label: str, function: Callable[..., Any], *arguments: Any) -> list[np.ndarray]:
        return self.runner.sum_over(label, self._calls(function, *arguments), scorer=self._scorer())

    def use_matrix_marginals(self) -> None:
        self.row_marginals = np.vstack(self.runner.run("row sums", self.map(_row_sums), unit="cells", sizes=self.sizes))
        self.contexts = [
            replace(context, marginals=smoothed(sums, sums, self.settings), total=sums.sum())
            for context, (sums,) in zip(self.contexts, self._sum("column sums", _column_sums, None), strict=True)
        ]

    def weigh_columns(self, weighting: Weighting) -> None:
        if not all(context.words_are_rows for context in self.contexts):
            rows = self.counts.shape[0]
            self.contexts = [
                context if context.words_are_rows else replace(context, column_weights=weighting.overall(sums, rows))
                for context, sums in zip(
                    self.contexts, self._sum("column weights", _column_sums, weighting), strict=True
                )
            ]

    def measure_columns(self, power: int) -> None:
        self.contexts = [
            replace(context, column_norms=norms(sums, power))
            for context, sums in zip(self.contexts, self._sum("column lengths", _column_powers, power), strict=True)
        ]


def _on_block(
    function: Callable[..., Any],
    arguments: Any,
    counts: StoredMatrix,
    start: int,
    marginals: np.ndarray,
    scorer: Scorer,
) -> Any:
    return function(*arguments, start, counts.rows(start, start + len(marginals)), marginals, scorer)


def _row_sums(_: int, counts: Block, __: np.ndarray, scorer: Scorer) -> np.ndarray:
    blocks = (context.own_cells(counts) for context in scorer.contexts)
    return np.column_stack([block.row_sums(block.data) for block in blocks])


def _column_sums(
    weighting: Weighting | None, _: int, counts: Block, __: np.ndarray, scorer: Scorer
) -> list[np.ndarray]:
    sums = []
    for context in scorer.contexts:
        block = context.own_cells(counts)
        summands = weighting.summands(block.data) if weighting else [block.data]
        sums.append(np.array([np.bincount(block.indices, values, len(context.marginals)) for values in summands]))
    return sums


def _column_powers(power: int, _: int, counts: Block, marginals: np.ndarray, scorer: Scorer) -> list[np.ndarray]:
    return [
        np.bincount(block.indices, np.abs(block.data) ** power, len(context.marginals))
        for context, block in zip(scorer.contexts, scorer.unnormalized(counts, marginals), strict=True)
    ]


def _score_block(work: Location, start: int, counts: Block, marginals: np.ndarray, scorer: Scorer) -> StagedBlock:
    ranges = balanced_ranges(counts.lengths + 1, CELLS_AT_ONCE)
    scores = stack([scorer(counts.rows(first, last), marginals[first:last]) for first, last in ranges])
    return StagedBlock.write(_block_file(work, start, start + len(counts)), scores)


def _block_file(work: Location, start: int, stop: int) -> Location:
    return work / f"{start}-{stop}"
