"""Running task graphs on a Dask client, with progress, within the workers' memory."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from dask.delayed import Delayed, delayed
from distributed import Client, Future, KilledWorker, as_completed

from bigspace.errors import BigspaceError
from bigspace.progress import Advance, Reporter

T = TypeVar("T")

MEMORY_WHEN_UNLIMITED = 4 * 2**30
LIBRARY_MEMORY = 350 * 2**20  # what an idle worker takes, with spaCy and numba imported


class Runner:
    """A client, and what stages need to know about its workers.

    `slots` is how many tasks run at once; `task_memory` is how many bytes one task may plan to use.
    """

    def __init__(self, client: Client, reporter: Reporter) -> None:
        self.client = client
        self.reporter = reporter
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.slots = sum(worker["nthreads"] for worker in workers)
        # A worker pauses for good at 80% of its limit, so plans stay near half of it.
        self.task_memory = min(
            max(int((worker["memory_limit"] or MEMORY_WHEN_UNLIMITED) * 0.6) - LIBRARY_MEMORY, 2**26)
            // worker["nthreads"]
            for worker in workers
        )

    def share(self, load: Callable[..., Any], *arguments: Any) -> Future:
        """A value that many tasks need. Unlike scattered data, it is made again if its worker dies."""
        return self.client.submit(partial(load, *arguments), key=_key(load))

    def run(
        self, label: str, graph: Sequence[Delayed], *, unit: str = "tasks", sizes: Sequence[float] | None = None
    ) -> list[Any]:
        """The results of `graph`, under a progress bar on which each counts as its size."""
        if not graph:
            return []
        with self.reporter.bar(label, len(graph) if sizes is None else sum(sizes), unit) as advance:
            return self.gather(self.client.compute(list(graph), optimize_graph=False), advance, sizes)

    def gather(
        self, futures: Sequence[Future], advance: Advance | None = None, sizes: Sequence[float] | None = None
    ) -> list[Any]:
        """Waits for `futures`; the first failure cancels the others."""
        size_of = {future.key: 1 if sizes is None else sizes[i] for i, future in enumerate(futures)}
        try:
            if advance:
                for future in as_completed(futures, loop=self.client.loop):
                    if future.status != "finished":
                        future.result()
                    advance(size_of[future.key])
            return self.client.gather(list(futures))
        except KilledWorker as error:
            raise BigspaceError(
                f"The task {error.task} keeps killing its worker, most likely for lack of memory. "
                "Raise --memory and run the same command again; finished work is kept."
            ) from None
        except Exception:
            self.client.cancel(futures)
            raise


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


def _key(function: Callable[..., Any]) -> str:
    return f"{function.__name__.strip('_')}-{uuid4().hex}"
