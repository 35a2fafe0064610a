"""A cluster of processes on this machine, listening on loopback only."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from multiprocessing import resource_tracker

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster
from distributed.system import MEMORY_LIMIT

from bigspace.config import ClusterConfig
from bigspace.errors import BigspaceError

USUAL_WORKER_MEMORY = 2 * 10**9
LEAST_WORKER_MEMORY = 8 * 10**8
# Dask's default hands every array of over 128 kB back to the system, to be faulted in anew.
# Huge pages make the faults that remain fewer.
WORKER_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": 2**27,
    "MALLOC_MMAP_THRESHOLD_": 2**24,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
LOCAL_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1GB",
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in WORKER_ENVIRONMENT.items()},
}


def local_size(settings: ClusterConfig) -> tuple[int, int]:
    """The number of workers, and the memory of each."""
    available = int(MEMORY_LIMIT * 0.8)
    workers = settings.workers or max(1, min(CPU_COUNT, available // (settings.memory or USUAL_WORKER_MEMORY)))
    return workers, check_memory(int(settings.memory or available // workers))


def check_memory(memory: int) -> int:
    if memory < LEAST_WORKER_MEMORY:
        raise BigspaceError(
            f"A worker needs at least {LEAST_WORKER_MEMORY // 10**6} MB but would get {memory / 1e6:.0f} MB. "
            "Raise --memory (as in --memory 3GB) or lower --workers."
        )
    return memory


@contextmanager
def local_client(settings: ClusterConfig) -> Iterator[Client]:
    workers, memory = local_size(settings)
    with dask.config.set(LOCAL_SETTINGS), _environment_restored(), _main_module_hidden(), ExitStack() as stack:
        with _interrupts_held():
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=memory,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.CRITICAL,  # a task's error reaches the user once, from the client
            )
            stack.enter_context(cluster)
            client = stack.enter_context(Client(cluster, set_as_default=False))
        yield client


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C goes to every process of the terminal. Workers inherit this mask, and leave it to the client."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it would lift the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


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
