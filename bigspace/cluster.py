"""Getting a Dask client: the caller's, one for a scheduler's address, or a local cluster."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from bigspace.config import ClusterConfig
from bigspace.errors import BigspaceError
from bigspace.progress import Reporter
from bigspace.tasks import Runner

USUAL_WORKER_MEMORY = 2 * 10**9
LEAST_WORKER_MEMORY = 8 * 10**8
SECONDS_TO_CONNECT = 15
SECONDS_FOR_FIRST_WORKER = 120
LOCAL_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1GB",
    # Dask's default hands every array of over 128 kB back to the system, to be faulted in anew.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**27,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
}


@contextmanager
def connect(settings: ClusterConfig, reporter: Reporter, client: Client | None = None) -> Iterator[Runner]:
    """Closes on exit whatever it started, and nothing else."""
    with ExitStack() as stack:
        if client is None:
            opened = _remote(settings.scheduler) if settings.scheduler else _local(settings)
            client = stack.enter_context(opened)
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_FIRST_WORKER)
        except TimeoutError:
            raise BigspaceError("The scheduler has no workers. Start some with `dask worker`.") from None
        runner = Runner(client, reporter)
        reporter.note(f"Running {runner.slots} task(s) at a time. Dashboard: {client.dashboard_link}")
        yield runner


def _remote(address: str) -> Client:
    try:
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BigspaceError(f"Cannot reach a Dask scheduler at {address} ({error}). Check --scheduler.") from None


@contextmanager
def _local(settings: ClusterConfig) -> Iterator[Client]:
    available = int(MEMORY_LIMIT * 0.8)
    workers = settings.workers or max(1, min(CPU_COUNT, available // (settings.memory or USUAL_WORKER_MEMORY)))
    memory = int(settings.memory or available // workers)
    if memory < LEAST_WORKER_MEMORY:
        raise BigspaceError(
            f"A worker needs at least {LEAST_WORKER_MEMORY // 10**6} MB but would get {memory / 1e6:.0f} MB. "
            "Raise --memory (as in --memory 3GB) or lower --workers."
        )
    with (
        dask.config.set(LOCAL_SETTINGS),
        _environment_restored(),
        _main_module_hidden(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,  # a task's error reaches the user once, from the client
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _environment_restored() -> Iterator[None]:
    """Dask sets OMP_NUM_THREADS=1 for its workers in this process's own environment."""
    names = dask.config.get("distributed.nanny.pre-spawn-environ")
    before = {name: os.environ.get(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def _main_module_hidden() -> Iterator[None]:
    """Keeps new workers from running the user's script, so that it needs no `__main__` guard."""
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
