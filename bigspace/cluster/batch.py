"""Workers as jobs of SLURM, PBS or SGE, through dask-jobqueue."""

import logging
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Security
from distributed.deploy.spec import ProcessInterface

from bigspace.cluster.local import check_memory
from bigspace.config import ClusterConfig
from bigspace.corpus.models import cache_folder
from bigspace.errors import BigspaceError, require
from bigspace.forking import WORKER_ENVIRONMENT
from bigspace.progress import Reporter

USUAL_WORKER_MEMORY = 4 * 10**9
CLASSES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster"}
LIST_JOBS = {"slurm": ["squeue", "--me", "--noheader", "--format=%i"], "pbs": ["qstat"], "sge": ["qstat"]}
SECONDS_BETWEEN_LISTINGS = 30
FRUITLESS_JOBS = 2
# A job that is given back must queue again, so workers stay through the short lulls between stages.
ADAPTING = {"interval": "2s", "wait_count": 60}


def batch_size(settings: ClusterConfig) -> tuple[int, int]:
    """The most workers, which come in whole jobs, and the memory of each."""
    if not settings.workers:
        raise BigspaceError(f"cluster.kind = {settings.kind} needs cluster.workers: how many to ask for at most.")
    workers = math.ceil(settings.workers / settings.cores) * settings.cores
    return workers, check_memory(int(settings.memory or USUAL_WORKER_MEMORY))


def cluster_options(settings: ClusterConfig, logs: str) -> dict[str, Any]:
    """What is left out here comes from dask-jobqueue's own configuration."""
    memory = batch_size(settings)[1]

    def own(key: str, theirs: str) -> list[str]:
        return getattr(settings, key) or dask.config.get(f"jobqueue.{settings.kind}.{theirs}", None) or []

    options: dict[str, Any] = {
        "cores": settings.cores,
        "processes": settings.cores,
        "memory": memory * settings.cores,
        "job_name": "bigspace-worker",
        "queue": settings.queue,
        "project" if settings.kind == "sge" else "account": settings.account,
        "walltime": settings.walltime,
        "interface": settings.interface,
        "python": shlex.quote(sys.executable),
        "job_extra_directives": [*_log_directives(settings.kind, logs), *own("directives", "job-extra-directives")],
        "job_script_prologue": [
            *own("prologue", "job-script-prologue"),
            *(f"export {name}={value}" for name, value in WORKER_ENVIRONMENT.items()),
        ],
        "death_timeout": math.ceil(max(60, settings.timeout)),
        "worker_extra_args": ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
        "scheduler_options": {"dashboard_address": "127.0.0.1:0"},
    }
    if settings.kind == "sge":  # dask-jobqueue leaves it to its caller to ask SGE for memory
        options["resource_spec"] = dask.config.get("jobqueue.sge.resource-spec", None) or f"m_mem_free={memory}"
    return options


def _log_directives(kind: str, logs: str) -> list[str]:
    """dask-jobqueue's own would break at a space in the path."""
    if kind == "slurm":
        return [f"--output={shlex.quote(logs.replace('%', '%%') + '/%j.log')}"]
    return [f"-o {shlex.quote(logs + '/')}", "-j oe" if kind == "pbs" else "-j y"]


def require_batch_system(settings: ClusterConfig) -> Any:
    """dask-jobqueue's class for it."""
    kind = getattr(require("dask_jobqueue", "hpc"), CLASSES[settings.kind])
    if not shutil.which(command := kind.job_cls.submit_command):
        raise BigspaceError(
            f"cluster.kind = {settings.kind} needs the command {command}, which this machine lacks. "
            "Run this on the cluster's login node."
        )
    return kind


@contextmanager
def batch_client(settings: ClusterConfig, reporter: Reporter, logs: str | None) -> Iterator[Client]:
    kind, logs = require_batch_system(settings), logs or os.path.abspath("bigspace.workers")
    options = cluster_options(settings, logs)
    os.makedirs(logs, exist_ok=True)
    with _security() as security:
        try:
            job_class = _reporting_refusals(kind.job_cls, settings, reporter)
            cluster = kind(**options, job_cls=job_class, security=security, silence_logs=logging.CRITICAL)
        except (ValueError, RuntimeError) as error:
            raise BigspaceError(f"Cannot start a scheduler: {error.__cause__ or error}. Check [cluster].") from None
        with cluster, Client(cluster, security=security, set_as_default=False) as client:
            most = batch_size(settings)[0] // settings.cores
            least = 1 if settings.min_workers is None else math.ceil(settings.min_workers / settings.cores)
            cluster.scale(jobs=max(1, least))
            cluster.adapt(minimum_jobs=least, maximum_jobs=most, **ADAPTING)
            reporter.note(f"Asking {settings.kind} for up to {most} job(s). Their logs go to {logs}")
            ended = threading.Event()
            threading.Thread(target=_mind_jobs, args=(cluster, settings, reporter, logs, ended), daemon=True).start()
            try:
                yield client
            finally:
                ended.set()


@contextmanager
def _security() -> Iterator[Security]:
    """Always TLS: whoever reaches a scheduler can run code as its owner, and a batch system's network is shared."""
    if dask.config.get("distributed.comm.tls.ca-file"):
        yield Security(require_encryption=True)
        return
    require("cryptography", "hpc")
    made = Security.temporary()
    os.makedirs(cache_folder(), exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="keys-", dir=cache_folder()) as private:
        files = {"cert": Path(private, "cert.pem"), "key": Path(private, "key.pem")}
        files["cert"].write_text(made.tls_ca_file)
        files["key"].write_text(made.tls_worker_key)
        roles = {f"tls_{role}_{part}": str(files[part]) for role in ("client", "scheduler", "worker") for part in files}
        yield Security(tls_ca_file=str(files["cert"]), **roles)


def _reporting_refusals(job_class: Any, settings: ClusterConfig, reporter: Reporter) -> type:
    """Adaptive scaling would swallow a refusal. It is an error unless other jobs were taken, as under a quota."""

    class Job(job_class):
        any_taken = False

        async def _submit_job(self, script: str) -> str:
            answer = await super()._submit_job(script)
            Job.any_taken = True
            return answer

        async def start(self) -> None:
            try:
                await super().start()
            except RuntimeError as error:
                self.job_id = ""  # in no listing, so it is asked for again later
                if not Job.any_taken:
                    reporter.stop(refusal(settings, str(error).rpartition("stderr:")[2]))
                await ProcessInterface.start(self)

    return Job


def _mind_jobs(cluster: Any, settings: ClusterConfig, reporter: Reporter, logs: str, ended: threading.Event) -> None:
    """Dask takes a job that has ended for one that still waits. Once it is forgotten, another is asked for."""
    fruitless, fruitful = 0, set()
    while not ended.wait(min(SECONDS_BETWEEN_LISTINGS, settings.timeout / 2)):
        with suppress(OSError, RuntimeError, subprocess.SubprocessError):  # the next listing may succeed
            jobs = {name: job.job_id for name, job in list(cluster.workers.items()) if job.job_id is not None}
            joined = {str(name) for name in cluster.observed}
            fruitful |= {jobs[name] for name in jobs if joined & {name, f"{name}-0"}}
            listing = subprocess.run(LIST_JOBS[settings.kind], capture_output=True, text=True, check=True, timeout=60)
            listed = set(re.findall(r"^\s*(\d+)", listing.stdout, re.MULTILINE))
            gone = [name for name in jobs if jobs[name] not in listed]
            fruitless = 0 if joined else fruitless + sum(jobs[name] not in fruitful for name in gone)
            if fruitless >= FRUITLESS_JOBS:
                reporter.stop(
                    BigspaceError(
                        f"Jobs keep ending before their workers join. Read their logs in {logs}, and check "
                        "cluster.prologue and cluster.interface."
                    )
                )
            elif gone:
                cluster.sync(cluster.scale_down, gone)


def refusal(settings: ClusterConfig, answer: str) -> BigspaceError:
    return BigspaceError(
        f"{settings.kind} refused the job: {' '.join(answer.split())}. "
        "Check cluster.queue, .account, .cores, .memory and .walltime."
    )
