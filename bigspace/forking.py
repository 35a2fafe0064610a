"""Starting a local cluster's workers quickly.

A worker spends longer on imports than on all of a small build. So one process makes them while the client
makes its own, and the workers are forked from it. This module must itself import next to nothing.
"""

import os
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing import forkserver, resource_tracker
from typing import Any

# Dask's default hands every array of over 128 kB back to the system, to be faulted in anew.
# Here all threads and libraries reuse one heap, and huge pages make the faults that remain fewer.
WORKER_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": 2**28,
    "MALLOC_MMAP_THRESHOLD_": 2**25,
    "MALLOC_ARENA_MAX": 1,
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# What Dask would set for each worker. A forked one has loaded its libraries by then.
DASK_ENVIRONMENT = {"OMP_NUM_THREADS": 1, "MKL_NUM_THREADS": 1, "OPENBLAS_NUM_THREADS": 1, "PYTHONHASHSEED": 6640}

_server: Any = forkserver._forkserver  # type: ignore[attr-defined]  # Python has one, and no public way to end it
_lock = threading.Lock()
_users = 0


@contextmanager
def fork_server() -> Iterator[str]:
    """Yields the method by which to start workers. The server runs until its last user has left."""
    global _users
    forks = False
    try:
        with _lock, interrupts_held():
            # Only on Linux are the libraries safe to fork. A server that the caller runs is left alone.
            if _users or (sys.platform == "linux" and _server._forkserver_pid is None):
                with suppress(OSError):  # as when the path of its socket is too long
                    _start()
                    forks, _users = True, _users + 1
        yield "forkserver" if forks else "spawn"
    finally:
        with _lock:
            _users -= forks
            if forks and not _users and _server._forkserver_pid:
                os.kill(_server._forkserver_pid, signal.SIGKILL)  # it may still be importing
                _server._stop()


def _start() -> None:
    """Does nothing if the server runs already."""
    before = _server._preload_modules
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "PYTHONSAFEPATH": 1}
    forkserver.set_forkserver_preload(["bigspace.preload"])
    try:
        with _environment(path), default_environment(WORKER_ENVIRONMENT | DASK_ENVIRONMENT):
            forkserver.ensure_running()
    finally:
        forkserver.set_forkserver_preload(before)


def default_environment(values: Mapping[str, object]) -> AbstractContextManager[None]:
    """Sets those of the variables that the user has not, for a while."""
    return _environment({name: os.environ.get(name, value) for name, value in values.items()})


@contextmanager
def _environment(values: Mapping[str, object]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update({name: str(value) for name, value in values.items()})
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


@contextmanager
def interrupts_held() -> Iterator[None]:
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
