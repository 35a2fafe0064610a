"""A cluster of processes on this machine, listening on loopback only."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Scheduler
from distributed.system import MEMORY_LIMIT
from tornado.web import Application

from bigspace.config import ClusterConfig
from bigspace.errors import BigspaceError
from bigspace.forking import DASK_ENVIRONMENT, WORKER_ENVIRONMENT, default_environment, fork_server, interrupts_held

USUAL_WORKER_MEMORY = 2 * 10**9
LEAST_WORKER_MEMORY = 8 * 10**8
LOCAL_SETTINGS = {
    # Each look of the profiler, and each tick, interrupts the running task.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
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
    with fork_server() as method, _main_module_hidden(), ExitStack() as stack:
        stack.enter_context(dask.config.set(LOCAL_SETTINGS | {"distributed.worker.multiprocessing-method": method}))
        # Dask would leave its workers' variables, such as OMP_NUM_THREADS=1, in this process's own environment.
        for_workers = DASK_ENVIRONMENT | dask.config.get("distributed.nanny.pre-spawn-environ")
        stack.enter_context(default_environment(for_workers))
        with interrupts_held():
            cluster = stack.enter_context(_start(workers, memory))
            client = stack.enter_context(Client(cluster, set_as_default=False))
        cluster.scheduler.http_application.add_application(_DashboardOnDemand(cluster.scheduler))
        yield client


def _start(workers: int, memory: int, attempts: int = 3) -> LocalCluster:
    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,  # a task's error reaches the user once, from the client
        )
    except RuntimeError as error:  # Dask replaces a worker that dies, but not one that dies as it starts
        if attempts > 1:
            return _start(workers, memory, attempts - 1)
        raise BigspaceError(
            f"The workers do not start ({error.__cause__ or error}). If memory is short, lower --workers."
        ) from None


class _DashboardOnDemand(Application):
    """Adds the dashboard's pages when one is first asked for, since they take most of a second to import."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self.waiting = [scheduler]

    def find_handler(self, request: Any, **options: Any) -> Any:
        from distributed.dashboard.scheduler import connect

        while self.waiting:
            scheduler = self.waiting.pop()
            connect(scheduler.http_application, scheduler.http_server, scheduler)
        return super().find_handler(request, **options)  # none, so the scheduler asks the new pages next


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
