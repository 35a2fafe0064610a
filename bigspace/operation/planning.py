"""What a build will take on a given cluster, and whether it fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dask.system import CPU_COUNT

from bigspace.cluster import connect
from bigspace.cluster.batch import USUAL_WORKER_MEMORY, batch_size
from bigspace.cluster.fit import Memory, check_disk, free_disk
from bigspace.cluster.local import local_size
from bigspace.config import ClusterConfig, Config, ConfigLike, load_config
from bigspace.corpus.sources import find_sources
from bigspace.errors import BigspaceError, storage_errors_explained
from bigspace.operation.survey import Survey, survey
from bigspace.pipeline import complete, stages_until
from bigspace.progress import Reporter
from bigspace.reduction.product import PANEL
from bigspace.stages import given_corpus, parse_location
from bigspace.store.location import Location, Path

# Measured on Wikipedia text with a 5+5 window and PPMI, on a server core of an AMD EPYC.
BYTES_PER_COUNT = 2.6
BYTES_PER_SCORE = 4.7
PARTIAL_BYTES_PER_WORD = 12
POSITIVE_SHARE = 0.8
VOCABULARY_SECONDS_PER_TOKEN = 1.5e-7
COUNT_SECONDS_PER_TOKEN = 1.5e-7
COUNT_SECONDS_PER_CELL = 1.2e-7
SCORE_SECONDS_PER_CELL = 7e-8
SPARSE_FLOPS = 1e10
DENSE_FLOPS = 4e10
SECONDS_TO_START = 3
# The work on a cell for each dimension, in passes of a plain product.
PRODUCTS = {"svd": 9, "pca": 9, "random_indexing": 1, "nmf": 100, "glove": 100, "none": 0}

# A build of less than this is over, or has failed, before a plan would have paid for itself.
PLANNED_FROM_BYTES = 10**9


@dataclass(frozen=True)
class Plan:
    """`seconds` has each stage's time; `disk` the bytes of the corpus, the space and temporary files."""

    config: Config
    survey: Survey
    workers: int
    worker_memory: int
    memory: Memory
    disk: dict[str, float]
    seconds: dict[str, float]

    def figures(self) -> dict[str, Any]:
        """Everything as whole numbers under flat names. Sizes are in bytes."""
        found, memory = self.survey, self.memory
        figures = {
            "tokens": found.tokens,
            "sampled_tokens": found.sampled_tokens,
            "terms": found.rows,
            "features": found.columns,
            "cells": found.cells,
            **{f"disk.{name}": size for name, size in self.disk.items()},
            "workers": self.workers,
            "memory.given": self.worker_memory,
            "memory.least": memory.each,
            "memory.without_spilling": (memory.each + memory.shared / self.workers) / 0.6,
            **{f"seconds.{stage}": seconds for stage, seconds in self.seconds.items()},
            "seconds.total": SECONDS_TO_START + sum(self.seconds.values()),
        }
        return {name: round(value) for name, value in figures.items()}

    def check(self) -> None:
        """Raises if the build cannot fit."""
        self.memory.check(self.workers, self.worker_memory)
        space = Location.of(self.config.output or "")
        corpus = parse_location(self.config, space)
        parsed = 0 if corpus.exists() else self.disk["corpus"]  # what is there may be all of it
        check_disk(corpus, parsed and parsed + self.survey.unpacked_bytes, "Set parse.output to a larger disk.")
        devices = {disk and disk[0] for disk in map(free_disk, (space, corpus))}
        check_disk(
            space,
            self.disk["space"] + _partials(self.survey) + parsed * (len(devices) == 1),
            "Choose an output on a larger disk, raise terms.min_count or set terms.max_size and features.max_size.",
        )


def plan(
    corpus: Path | Sequence[Path] | None = None,
    output: Path | None = None,
    config: ConfigLike = None,
    *,
    until: str = "reduce",
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Plan:
    """Estimates what `build` would take with these arguments, from a sample. It writes nothing."""
    output = output or load_config(config).output or "space.zarr"
    settings = complete(config, corpus, output, workers=workers, memory=memory, scheduler=scheduler)
    with storage_errors_explained("the folder for temporary files"):
        return _plan(settings, stages_until(until), Reporter(quiet=quiet))


def refuse_if_hopeless(config: Config, until: str, *, quiet: bool) -> None:
    """Plans a large build that has not been begun, and raises if it cannot fit."""
    space, stages = Location.of(config.output or ""), stages_until(until)
    corpus = parse_location(config, space)
    if not config.cluster.check_fit or space.exists() or corpus.exists() or given_corpus(config):
        return
    if sum(source.size for source in find_sources(config.corpus)[0]) < PLANNED_FROM_BYTES:
        return
    Reporter(quiet=quiet).note("Sampling the corpus, to see whether the build fits ...")
    try:
        found = _plan(config, stages, Reporter(quiet=True))
    except BigspaceError:  # the sample may have nothing that the settings select; the build reports real faults
        return
    found.check()


def _plan(config: Config, stages: Sequence[str], reporter: Reporter) -> Plan:
    workers, slots, worker_memory = _cluster_size(config.cluster)
    found = survey(config, reporter)
    reduces = "reduce" in stages and config.reduce.method != "none"
    scores = found.cells * (POSITIVE_SHARE if config.score.measure == "ppmi" else 1)
    short, dim = min(found.rows, found.columns), min(config.reduce.dim + config.reduce.skip, found.rows, found.columns)
    factorized = config.reduce.method in ("svd", "pca")
    space = {
        "count": BYTES_PER_COUNT * found.cells,
        "score": BYTES_PER_SCORE * scores,
        "reduce": 4 * dim * (found.rows + found.columns + short * factorized) * reduces,
    }
    basis = 4 * dim + 2 * PANEL
    work = {
        "vocabulary": VOCABULARY_SECONDS_PER_TOKEN * found.tokens,
        "count": COUNT_SECONDS_PER_TOKEN * found.tokens * len(config.context) + COUNT_SECONDS_PER_CELL * found.cells,
        "score": SCORE_SECONDS_PER_CELL * found.cells,
        "reduce": 2 * PRODUCTS[config.reduce.method] * dim * scores / SPARSE_FLOPS
        + factorized * 4 * short * basis**2 / DENSE_FLOPS,
    }
    disk = {
        "corpus": found.parsed_bytes,
        "space": sum(space.get(stage, 0) for stage in stages),
        "temporary": max(found.unpacked_bytes, _partials(found) * ("count" in stages)),
    }
    seconds = {"parse": found.parse_seconds / slots} | {stage: work[stage] / slots for stage in stages}
    method = config.reduce.model_copy(update={} if reduces else {"method": "none"})
    return Plan(
        config, found, workers, worker_memory, Memory.to_reduce(method, found.rows, found.columns), disk, seconds
    )


def _partials(found: Survey) -> float:
    """The bytes of each batch's counts, and of their sums, before the matrix is written."""
    return PARTIAL_BYTES_PER_WORD * found.words + BYTES_PER_COUNT * found.cells


def _cluster_size(settings: ClusterConfig) -> tuple[int, int, int]:
    """Workers, tasks at a time, and each worker's memory."""
    if settings.scheduler and not (settings.workers and settings.memory):
        with connect(settings, Reporter(quiet=True)) as runner:
            return len(runner.watchdog.workers), runner.slots, runner.worker_memory
    if settings.uses_batch_system:
        workers, memory = batch_size(settings)
    elif settings.workers and (settings.scheduler or settings.workers > CPU_COUNT):  # not this machine
        workers, memory = settings.workers, int(settings.memory or USUAL_WORKER_MEMORY)
    else:
        workers, memory = local_size(settings)
    return workers, workers, memory
