"""The task graphs of very large builds of tokenised text, handed to a scheduler that has no workers to run them."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from distributed import Client, SchedulerPlugin

import bigspace
from benchmarks.dry import DryRunner, ImaginedWorkers
from benchmarks.harness import arguments, report
from benchmarks.synthetic import MIN_COUNT, PowerLaw
from benchmarks.texts import FLAT_WINDOW
from bigspace.pipeline import STAGES

FILE_BYTES = 30_000_000
BYTES_PER_TOKEN = 5.9


class Census(SchedulerPlugin):
    name = "census"

    def __init__(self) -> None:
        self.tasks = self.links = 0

    def update_graph(self, scheduler: Any, *, tasks: list[Any], **_: Any) -> None:
        new = [task for key in tasks if (task := scheduler.tasks.get(key)) and task.run_spec and not task.metadata]
        for task in new:
            task.metadata = {"counted": True}
        self.tasks += len(new)
        self.links += sum(len(task.dependencies) for task in new)


@contextmanager
def idle_scheduler(work: Path) -> Iterator[tuple[Client, psutil.Process]]:
    file = work / "scheduler.json"
    local = ["--host", "127.0.0.1", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_scheduler", *local, "--scheduler-file", file]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            with Client(scheduler_file=str(file), set_as_default=False) as client:
                client.register_plugin(Census())
                yield client, psutil.Process(process.pid)
        finally:
            process.kill()


def imagine_corpus(folder: Path, tokens: float) -> None:
    """Links to one file, of which only the beginning is ever read."""
    folder.mkdir()
    (first := folder / "0.txt").write_text("some words\n" * 10_000)
    os.truncate(first, FILE_BYTES)
    for number in range(1, int(tokens * BYTES_PER_TOKEN / FILE_BYTES)):
        os.link(first, folder / f"{number}.txt")


def imagine_matrix(tokens: float, words: PowerLaw, cells: PowerLaw) -> tuple[np.ndarray, np.ndarray]:
    """Word frequencies, by Zipf's law and then the tail that `words` implies, and each row's cells."""
    ranks = np.arange(1, int(words(tokens)) + 1)
    frequencies = np.minimum(tokens / 12 / ranks, MIN_COUNT * (len(ranks) / ranks) ** (1 / words.exponent))
    frequencies *= tokens / frequencies.sum()
    shares = np.minimum(frequencies**0.75, len(ranks) / 4)
    return np.maximum(frequencies, MIN_COUNT).astype(np.int64), np.int32(shares * cells(tokens) / shares.sum() + 1)


def totals(runner: DryRunner, scheduler: psutil.Process) -> dict[str, float]:
    """All that has added up so far, once the scheduler has taken it in."""
    while scheduler.cpu_percent(0.3) > 20:
        pass
    census = runner.client.run_on_scheduler(lambda dask_scheduler: vars(dask_scheduler.plugins["census"]))
    return {
        "tasks": census["tasks"],
        "links": census["links"],
        "from the client GB": psutil.net_io_counters(pernic=True)["lo"].bytes_sent / 1e9,
        "among workers GB": (runner.shared_bytes + runner.panel_bytes) / 1e9,
        "client s": time.process_time(),
        "scheduler s": sum(scheduler.cpu_times()[:2]),
    }


def project(work: Path, tokens: float, workers: ImaginedWorkers, words: PowerLaw, cells: PowerLaw) -> None:
    work.mkdir()
    imagine_corpus(work / "text", tokens)
    with idle_scheduler(work) as (client, scheduler):
        runner, rows = DryRunner(client, workers, *imagine_matrix(tokens, words, cells)), []
        before = totals(runner, scheduler)
        for stage in STAGES:
            with patch("bigspace.stages.connect", lambda *_: nullcontext(runner)):
                settings = FLAT_WINDOW | {"cluster.check_fit": False}
                space = bigspace.build(work / "text", work / "space.zarr", settings, client, until=stage, quiet=True)
            after, record = totals(runner, scheduler), space.store.stages[stage]
            held = {
                "client GB": getrusage(RUSAGE_SELF).ru_maxrss / 1e6,
                "scheduler GB": scheduler.memory_info().rss / 1e9,
            }
            figures = {name: after[name] - before[name] for name in after} | held
            rows.append({"stage": stage} | {name: round(value, 2) for name, value in figures.items()})
            runner.kept.clear()
            before = totals(runner, scheduler)
    counted = space.store.stages["count"]
    sizes = f"{counted['terms']:,} words, {counted['cells']:,} cells, {record['passes']} passes of the SVD"
    report(f"{tokens:,.0f} tokens on {runner.slots} workers: {sizes}", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", nargs="+", type=float, default=[1e10, 1e11])
    parser.add_argument("--workers", type=int, default=256)
    parser.add_argument("--memory", type=float, default=16e9, help="bytes for each worker")
    for name in ("words", "cells"):
        parser.add_argument(f"--{name}", nargs=2, type=float, required=True, help="the curve that `billion` prints")
    with arguments(parser) as given, warnings.catch_warnings(action="ignore"):
        for tokens in given.tokens:
            workers = ImaginedWorkers(given.workers, int(given.memory))
            project(given.work / f"{tokens:.0f}", tokens, workers, PowerLaw(*given.words), PowerLaw(*given.cells))


if __name__ == "__main__":
    main()
