"""Starting a build that outlives its terminal: a detached process, or a job of SLURM."""

import json
import math
import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from itertools import count
from typing import Any

from bigspace.cluster.batch import batch_size, refusal, require_batch_system
from bigspace.config import ClusterConfig, ConfigLike
from bigspace.corpus.stage import prepare
from bigspace.counting.settings import resolve
from bigspace.errors import BigspaceError, storage_errors_explained
from bigspace.operation.planning import refuse_if_hopeless
from bigspace.operation.watching import UNDER_WAY, state_of, status
from bigspace.pipeline import complete, stages_until
from bigspace.progress import Reporter
from bigspace.scoring.scorer import find_measure
from bigspace.stages import beside, given_corpus, parse_location
from bigspace.store.lease import STATUS, identify, read_status
from bigspace.store.location import BUILD_FOLDER, Location, Path
from bigspace.store.space import check_writable

# -P keeps the working directory, which may hold anything, off the module path.
DRIVER = [sys.executable, "-P", "-m", "bigspace.operation.driver"]
LOG_HEADING = "bigspace build of"
SECONDS_TO_START = 300


def submit(
    corpus: Path | Sequence[Path] | None = None,
    output: Path | None = None,
    config: ConfigLike = None,
    *,
    until: str = "reduce",
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> dict[str, Any]:
    """Starts what `build` would do with these arguments, and returns its `status` without waiting.

    Mistakes that show without a cluster are raised here, and not left for the log.
    """
    settings = complete(config, corpus, output, workers=workers, memory=memory, scheduler=scheduler)
    cluster, location, reporter = settings.cluster, Location.of(settings.output or ""), Reporter(quiet=quiet)
    stages_until(until)
    if not isinstance(settings.score.measure, str):
        raise BigspaceError('A submitted build takes its own measure from a file: score.measure = "file.py:function".')
    find_measure(settings.score)
    if cluster.uses_batch_system:
        batch_size(cluster)
        require_batch_system(cluster)
    with storage_errors_explained(location):
        check_writable(location)
        if (earlier := read_status(location)) and (state := state_of(earlier)) in UNDER_WAY:
            raise BigspaceError(f"A build of {location} is {state}. See `bigspace status`, or `bigspace cancel` it.")
        if parsed := given_corpus(settings):
            resolve(settings, parsed.columns, parsed.language)
        else:
            job, _ = prepare(settings, parse_location(settings, location), reporter)
            resolve(settings, job.columns, job.model.language if job.model else None)
        refuse_if_hopeless(settings, until, quiet=quiet)
        order = json.dumps({"config": settings.model_dump(mode="json", exclude_unset=True), "until": until})
        start = _start_job if cluster.uses_batch_system and cluster.kind == "slurm" else _start_process
        start(location, cluster, order, _begin_log(location))
        return status(location.url) | {"space": location.url}


def _begin_log(space: Location) -> str:
    """Never in a file that is not a log of bigspace's, such as an input."""
    for number in count(1):
        log = beside(space, ".log" if number == 1 else f".{number}.log")
        os.makedirs(os.path.dirname(log), exist_ok=True)
        with open(log, "a+b") as file:
            file.seek(0)
            if file.read(len(LOG_HEADING)) in (b"", LOG_HEADING.encode()):
                file.write(f"{LOG_HEADING} {space}\n".encode())
                break
    return log


def _mark_queued(space: Location, pid: int, **facts: Any) -> None:
    (space / BUILD_FOLDER / STATUS).write_json(identify(pid, SECONDS_TO_START) | {"state": "queued", **facts})


def _start_process(space: Location, _: ClusterConfig, order: str, log: str) -> None:
    """The settings go through a pipe, so that no file and no process list shows them."""
    with open(log, "ab") as file:
        driver = subprocess.Popen(DRIVER, stdin=subprocess.PIPE, stdout=file, stderr=file, start_new_session=True)
    assert driver.stdin
    with driver.stdin:
        _mark_queued(space, driver.pid, log=log)
        driver.stdin.write(order.encode())


def _start_job(space: Location, cluster: ClusterConfig, order: str, log: str) -> None:
    """Held until the store knows of it, so that the job cannot overtake that record."""
    script = driver_script(cluster, order, log)
    answer = subprocess.run(["sbatch", "--parsable", "--hold"], input=script, capture_output=True, text=True)
    if answer.returncode:
        raise refusal(cluster, answer.stderr)
    job = answer.stdout.strip().partition(";")[0]
    try:
        _mark_queued(space, os.getpid(), log=log, job=job)
        subprocess.run(["scontrol", "release", job], check=True)
    except BaseException:
        subprocess.run(["scancel", job])
        raise


def driver_script(cluster: ClusterConfig, order: str, log: str) -> str:
    options = {
        "job-name": "bigspace",
        "output": log.replace("%", "%%"),
        "open-mode": "append",
        "ntasks": 1,
        "mem": f"{math.ceil(cluster.driver_memory / 2**20)}M",
        "time": cluster.driver_walltime,
        "partition": cluster.queue,
        "account": cluster.account,
    }
    directives = [f"--{name}={shlex.quote(str(value))}" for name, value in options.items() if value]
    header = [f"#SBATCH {directive}" for directive in (*directives, *cluster.directives)]
    return "\n".join(
        ["#!/bin/bash", *header, *cluster.prologue, f"exec {shlex.join(DRIVER)} <<'END'", order, "END", ""]
    )
