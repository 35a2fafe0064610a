"""Timing whole processes, and reporting the results."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from bigspace.progress import families, resident_memory

CORES = 2
WORKERS = ("--workers", CORES, "--memory", "3GB")


@dataclass(frozen=True)
class Run:
    seconds: float
    memory: list[int]  # samples, of the process and all its children together
    peak_disk: int = 0

    def __add__(self, other: "Run") -> "Run":
        return Run(self.seconds + other.seconds, self.memory + other.memory)

    @property
    def figures(self) -> dict[str, float]:
        disk = {"disk GB": round(self.peak_disk / 1e9, 2)} if self.peak_disk else {}
        return {"seconds": round(self.seconds, 2), "peak GB": round(max(self.memory, default=0) / 1e9, 2), **disk}

    def against(self, ours: "Run") -> dict[str, float]:
        return self.figures | {"times ours": round(self.seconds / ours.seconds, 2)}


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*"))


def run(
    *command: Any, stdin: Path | None = None, stdout: Path | None = None, disk: Path | None = None, **environment: Any
) -> Run:
    """Wall clock, start-up included, and the largest size of the folder `disk`. Messages show only on failure."""
    with ExitStack() as stack:
        log = stack.enter_context(tempfile.TemporaryFile("w+"))
        started, memory, stored = time.perf_counter(), [], 0
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=stack.enter_context(stdin.open("rb")) if stdin else subprocess.DEVNULL,
            stdout=stack.enter_context(stdout.open("wb")) if stdout else log,
            stderr=log,
            env=os.environ | {name: str(value) for name, value in environment.items()},
        )
        for family in families(psutil.Process(process.pid)):
            memory.append(resident_memory(family))
            with suppress(FileNotFoundError):
                stored = max(stored, folder_size(disk)) if disk and len(memory) % 4 == 0 else stored
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
                break
        seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    return Run(seconds, memory, max(stored, folder_size(disk)) if disk else 0)


def bigspace(*arguments: Any, disk: Path | None = None) -> Run:
    return run(sys.executable, "-m", "bigspace", *arguments, disk=disk)


def peer(script: str, *arguments: Any, **environment: Any) -> Run:
    return run(sys.executable, "-m", f"benchmarks.peers.{script}", *arguments, **environment)


def build(corpus: Path, space: Path, settings: Mapping[str, Any], *options: Any, disk: Path | None = None) -> Run:
    """`options` come last, so they may name other workers."""
    overrides = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return bigspace("build", corpus, "-o", space, *overrides, *WORKERS, *options, disk=disk)


def report(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    print(f"\n{title}\n{pd.DataFrame(rows).to_string(index=False, na_rep='')}", flush=True)


@contextmanager
def arguments(parser: argparse.ArgumentParser) -> Iterator[argparse.Namespace]:
    """The parsed command line, with `work`, a folder for the run's files."""
    parser.add_argument("--work", type=Path, help="keep the run's files in this new folder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        given.work = given.work or Path(folder)
        given.work.mkdir(parents=True, exist_ok=True)
        if any(given.work.iterdir()):
            parser.error(f"{given.work} is not empty, and builds would resume instead of being timed")
        yield given
