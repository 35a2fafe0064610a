"""Running task graphs on a Dask client, with progress, within the workers' memory."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from dask.delayed import Delayed, delayed
from distributed import Client, Future, KilledWorker, as_completed

from bigspace.errors import BigspaceError
from bigspace.progress import Advance, Reporter

T = TypeVar("T")

MEMORY_WHEN_UNLIMITED = 4 * 2**30
LIBRARY_MEMORY = 350 * 2**20  # what an idle worker takes, with spaCy and numba imported


class Runner:
    """A client, and what stages need to know about its workers.

    `slots` is how many tasks run at once, and `addresses` has the worker of each;
    `task_memory` is how many bytes one task may plan to use.
    """

    def __init__(self, client: Client, reporter: Reporter) -> None:
        self.client = client
        self.reporter = reporter
        info = client.scheduler_info(n_workers=-1)["workers"]
        self.addresses = [address for address, worker in info.items() for _ in range(worker["nthreads"])]
        self.slots = len(self.addresses)
        # A worker pauses for good at 80% of its limit, so plans stay near half of it.
        self.task_memory = min(
            max(int((worker["memory_limit"] or MEMORY_WHEN_UNLIMITED) * 0.6) - LIBRARY_MEMORY, 2**26)
            // worker["nthreads"]
            for worker in info.values()
        )

    def submit(self, function: Callable[..., Any], *arguments: Any, on: str | None = None, **inputs: Any) -> Future:
        """Starts a call as `task` describes it, on the worker `on` while that one lives."""
        place = {"workers": [on], "allow_other_workers": True} if on else {}
        return self.client.submit(partial(function, *arguments), key=_key(function), **place, **inputs)

    def share(self, value: Any) -> Future:
        """A value that many tasks need, sent once. Unlike scattered data, it outlives a worker's death."""
        return self.submit(_shared, value)

    def run(
        self, label: str, graph: Sequence[Delayed], *, unit: str = "tasks", sizes: Sequence[float] | None = None
    ) -> list[Any]:
        """The results of `graph`, under a progress bar on which each counts as its size."""
        if not graph:
            return []
        with self.reporter.bar(label, len(graph) if sizes is None else sum(sizes), unit) as advance:
            return self.gather(self.client.compute(list(graph), optimize_graph=False), advance, sizes)

    def wait(
        self, futures: Sequence[Future], advance: Advance | None = None, sizes: Sequence[float] | None = None
    ) -> None:
        """Until all `futures` are finished. The first failure cancels the others, and is raised."""
        size_of = {future.key: 1 if sizes is None else sizes[i] for i, future in enumerate(futures)}
        try:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status != "finished":
                    future.result()
                if advance:
                    advance(size_of[future.key])
        except KilledWorker as error:
            raise BigspaceError(
                f"The task {error.task} keeps killing its worker, most likely for lack of memory. "
                "Raise --memory and run the same command again; finished work is kept."
            ) from None
        except Exception:
            self.client.cancel(futures)
            raise

    def gather(
        self, futures: Sequence[Future], advance: Advance | None = None, sizes: Sequence[float] | None = None
    ) -> list[Any]:
        self.wait(futures, advance, sizes)
        return self.client.gather(list(futures))


def task(function: Callable[..., Any], *arguments: Any, **inputs: Any) -> Delayed:
    """A call to make on a worker.

    Positional arguments travel as they are. Keyword arguments are other tasks or futures, or lists of
    them, and arrive as their results. Dask would otherwise search every argument for tasks.
    """
    key = _key(function)
    return delayed(partial(function, *arguments), name=key, traverse=False)(**inputs, dask_key_name=key)


def tree(combine: Callable[..., Any], leaves: Sequence[Delayed], fan_in: int = 4) -> Delayed:
    """Reduces `leaves` to one result by calls of `combine(parts=[...])`."""
    level = list(leaves)
    while len(level) > 1:
        groups = [level[start : start + fan_in] for start in range(0, len(level), fan_in)]
        level = [task(combine, parts=group) if len(group) > 1 else group[0] for group in groups]
    return level[0]


def add_arrays(parts: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    """For `tree`: the sum of the first arrays, of the second arrays, and so on."""
    return [np.sum(arrays, axis=0) for arrays in zip(*parts, strict=True)]


def pack(items: Iterable[T], size_of: Callable[[T], float], limit: float) -> list[list[T]]:
    """Consecutive items in groups of at most `limit`; a larger item is a group of its own."""
    groups: list[list[T]] = []
    filled = 0.0
    for item in items:
        size = size_of(item)
        if not groups or filled + size > limit:
            groups.append([])
            filled = 0
        groups[-1].append(item)
        filled += size
    return groups


def _shared(value: T) -> T:
    return value


def _key(function: Callable[..., Any]) -> str:
    name = getattr(function, "func", function).__name__
    return f"{name.strip('_')}-{uuid4().hex}"
