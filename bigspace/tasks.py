"""Running task graphs on a Dask client, with progress, within the workers' memory."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from concurrent.futures import wait as wait_for
from contextlib import suppress
from functools import partial, reduce
from itertools import cycle, islice
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from dask.delayed import Delayed, delayed
from dask.utils import key_split
from distributed import Client, Future, KilledWorker, as_completed

from bigspace.config import ClusterConfig
from bigspace.errors import RESUME, BigspaceError
from bigspace.progress import Advance, Reporter
from bigspace.watchdog import Watchdog, Workers

T = TypeVar("T")
Arrays = list[np.ndarray]

FAN_IN = 8
MEMORY_WHEN_UNLIMITED = 4 * 2**30
LIBRARY_MEMORY = 350 * 2**20  # what an idle worker takes, with spaCy and numba imported


class Runner:
    """A client, and what stages need to know about its workers.

    `slots` is how many tasks run at once, and `addresses` has the worker of each;
    `task_memory` is how many bytes one task may plan to use. They change only by `refresh`.
    While fewer than the `planned` slots have a worker, workers stand for several.
    """

    def __init__(self, client: Client, reporter: Reporter, watchdog: Watchdog | None = None, planned: int = 0) -> None:
        self.client, self.reporter, self.planned = client, reporter, planned
        self.watchdog = watchdog or Watchdog(client, reporter, ClusterConfig())
        self.settings = self.watchdog.settings
        self.refresh()

    def refresh(self, earlier: Mapping[str, int] | None = None) -> dict[str, int]:
        """Takes stock of the workers. Given an `earlier` result, work is cut up as it was then, if that fits."""
        workers = self.watchdog.await_workers()
        threads = [address for address, worker in workers.items() for _ in range(worker["nthreads"])]
        self.slots = max(len(threads), self.planned)
        self.worker_memory = min(worker["memory_limit"] or MEMORY_WHEN_UNLIMITED for worker in workers.values())
        self.task_memory = _task_memory(workers)
        if earlier and earlier["task_memory"] <= self.task_memory:
            self.slots, self.task_memory = earlier["slots"], earlier["task_memory"]
        self.addresses = list(islice(cycle(threads), self.slots))
        self._known = set(workers)
        return {"slots": self.slots, "task_memory": self.task_memory}

    def workers_changed(self) -> bool:
        """Whether any has joined or left since `refresh`."""
        return set(self.watchdog.workers) != self._known

    def submit(self, function: Callable[..., Any], *arguments: Any, on: str | None = None, **inputs: Any) -> Future:
        """Starts a call as `task` describes it, on the worker `on` while that one lives."""
        return self._submit(_name(function), partial(function, *arguments), on, inputs)

    def submit_each(self, call: "partial[Any]", homes: Sequence[str], inputs: Iterable[dict[str, Any]]) -> list[Future]:
        """Starts `call` with each of `inputs`. For many, its own arguments leave the client only once."""
        name, places = _name(call), zip(homes, inputs, strict=True)
        if len(homes) <= 4 * FAN_IN:
            return [self._submit(name, call, home, own) for home, own in places]
        shared = self.share(call)
        return [self._submit(name, _call, home, own | {"call": shared}) for home, own in places]

    def _submit(self, name: str, call: Callable[..., Any], home: str | None, inputs: dict[str, Any]) -> Future:
        place = {"workers": [home], "allow_other_workers": True} if home else {}
        return self.client.submit(call, key=f"{name}-{uuid4().hex}", **place, **inputs)

    def add_in_groups(self, parts: Sequence[Future], homes: Sequence[str]) -> Sequence[Future]:
        """At most FAN_IN arrays with the same sum as `parts`, which lie on `homes`."""
        while len(parts) > FAN_IN:
            starts, homes = range(0, len(parts), FAN_IN), homes[::FAN_IN]
            groups = zip(starts, homes, strict=True)
            parts = [self.submit(add, on=home, parts=list(parts[i : i + FAN_IN])) for i, home in groups]
        return parts

    def sum_over(self, label: str, calls: Sequence[Callable[..., Arrays]], **inputs: Any) -> Arrays:
        """`add_arrays` of the calls' results. Each slot adds up its own, so that few of them travel."""
        sums = [task(_sum_of, calls[slot :: self.slots], **inputs) for slot in range(min(self.slots, len(calls)))]
        return self.run(label, [tree(add_arrays, sums)], unit="passes")[0]

    def share(self, value: Any) -> Future:
        """A value that many tasks need, sent once. Unlike scattered data, it outlives a worker's death."""
        return self.submit(_shared, value)

    def run(
        self,
        label: str,
        graph: Sequence[Delayed],
        *,
        unit: str = "tasks",
        sizes: Sequence[float] | None = None,
        subjects: Sequence[str] | None = None,
    ) -> list[Any]:
        """The results of `graph`, under a progress bar on which each counts as its size.

        `subjects` says what each works on, for when it keeps killing its worker.
        """
        if not graph:
            return []
        with self.reporter.bar(label, len(graph) if sizes is None else sum(sizes), unit) as advance:
            self.watchdog.check()
            self._deal_out(graph)
            futures = self.client.compute(list(graph), optimize_graph=False)
            return self._results(futures, advance, sizes, subjects, fetch=True)

    def _deal_out(self, graph: Sequence[Delayed]) -> None:
        """Dask hands many tasks out as workers come free, but queues a few where their shared input is."""
        graphs = (call.dask for call in graph)
        leaves = (layer for g in graphs for key, layer in g.layers.items() if not g.dependencies[key])
        if len(few := list(islice(leaves, 2 * self.slots + 1))) <= 2 * self.slots:
            for layer, home in zip(few, cycle(dict.fromkeys(self.addresses))):
                layer.annotations = {"workers": [home], "allow_other_workers": True}

    def wait(
        self, futures: Sequence[Future], advance: Advance | None = None, sizes: Sequence[float] | None = None
    ) -> None:
        """Until all `futures` are finished. The first failure cancels the others, and is raised."""
        self._results(futures, advance, sizes, None, fetch=False)

    def gather(
        self, futures: Sequence[Future], advance: Advance | None = None, sizes: Sequence[float] | None = None
    ) -> list[Any]:
        return self._results(futures, advance, sizes, None, fetch=True)

    def _results(
        self,
        futures: Sequence[Future],
        advance: Advance | None,
        sizes: Sequence[float] | None,
        subjects: Sequence[str] | None,
        *,
        fetch: bool,
    ) -> list[Any]:
        size_of = {future.key: 1 if sizes is None else sizes[i] for i, future in enumerate(futures)}

        async def follow() -> list[Any]:
            async for future in as_completed(futures, loop=self.client.loop):
                if future.status != "finished":
                    await future
                if advance:
                    advance(size_of[future.key])
            return await self.client.gather(list(futures), asynchronous=True) if fetch else []

        try:
            return self._watched(follow())
        except KilledWorker as error:
            raise self._killer(error, futures, subjects) from None
        except CancelledError:
            raise self.watchdog.lost_scheduler() from None
        except OSError:
            self.watchdog.look()  # a worker that has just joined may be the cause
            raise
        finally:
            if unfinished := [future for future in futures if future.status != "finished"]:
                with suppress(Exception):  # the scheduler may have gone
                    self.client.cancel(unfinished)

    def _watched(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs `work` on the client's event loop, while this thread minds the cluster."""
        running = asyncio.run_coroutine_threadsafe(work, self.client.loop.asyncio_loop)  # type: ignore[union-attr]
        try:
            while True:
                self.watchdog.check()
                if wait_for([running], 0.25).done or running.cancelled():
                    return running.result()
        finally:
            running.cancel()

    def _killer(self, error: KilledWorker, futures: Sequence[Future], subjects: Sequence[str] | None) -> BigspaceError:
        culprit, remedy = f"A task ({key_split(error.task)})", "Raise --memory."
        if subjects:
            time.sleep(0.2)  # Dask also blames a task that only queued behind the guilty one
            blamed = dict.fromkeys(s for s, future in zip(subjects, futures, strict=True) if future.status == "error")
            culprit = f"The work on {' or '.join(islice(blamed, 4))}"
            remedy = "Raise --memory, lower parse.shard_size, or leave that input out."
        return BigspaceError(f"{culprit} keeps killing its worker, most likely for lack of memory. {remedy} {RESUME}")


def _task_memory(workers: Workers) -> int:
    """A worker pauses for good at 80% of its limit, so plans stay near half of it."""
    return min(
        max(int((worker["memory_limit"] or MEMORY_WHEN_UNLIMITED) * 0.6) - LIBRARY_MEMORY, 2**26) // worker["nthreads"]
        for worker in workers.values()
    )


def task(function: Callable[..., Any], *arguments: Any, **inputs: Any) -> Delayed:
    """A call to make on a worker.

    Positional arguments travel as they are. Keyword arguments are other tasks or futures, or lists of
    them, and arrive as their results. Dask would otherwise search every argument for tasks.
    """
    key = (_name(function), uuid4().hex)  # by its first part, the scheduler knows tasks of one kind
    return delayed(partial(function, *arguments), name=key[1], traverse=False)(**inputs, dask_key_name=key)


def tree(combine: Callable[..., Any], leaves: Sequence[Delayed]) -> Delayed:
    """Reduces `leaves` to one result by calls of `combine(parts=[...])`."""
    level = list(leaves)
    while len(level) > 1:
        groups = [level[start : start + 4] for start in range(0, len(level), 4)]
        level = [task(combine, parts=group) if len(group) > 1 else group[0] for group in groups]
    return level[0]


def add(parts: Sequence[np.ndarray]) -> np.ndarray:
    return sum(parts[1:], parts[0])


def add_arrays(parts: Sequence[Sequence[np.ndarray]]) -> Arrays:
    """For `tree`: the sum of the first arrays, of the second arrays, and so on."""
    return [add(arrays) for arrays in zip(*parts, strict=True)]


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


def _sum_of(calls: Sequence[Callable[..., Arrays]], **inputs: Any) -> Arrays:
    return reduce(lambda *parts: add_arrays(parts), (call(**inputs) for call in calls))


def _call(call: Callable[..., T], **inputs: Any) -> T:
    return call(**inputs)


def _shared(value: T) -> T:
    return value


def _name(function: Callable[..., Any]) -> str:
    return getattr(function, "func", function).__name__.strip("_")
