"""Spreading a query's work over this machine's cores, or over a Dask cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cache, partial
from operator import length_hint
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_THREADS = 16  # each holds a shard or a tile

_in_task = ContextVar("in_task", default=False)  # a task has one core, so it starts no threads of its own


def spread(function: Callable[[Any], T], items: Iterable[Any], client: Any = None) -> Generator[T, None, None]:
    """`function` of each item, in order. Only a few calls run ahead, so the caller may stop early."""
    if client is None and (CORES == 1 or length_hint(items) == 1 or _in_task.get()):
        yield from map(function, items)
        return
    with ExitStack() as stack:
        if client is None:
            slots = min(CORES, MOST_THREADS)
            stack.enter_context(_libraries().limit(limits=1, user_api="blas"))
            start, shared = stack.enter_context(ThreadPoolExecutor(slots)).submit, function
        else:
            slots = max(1, sum(client.nthreads().values()))
            start = partial(client.submit, pure=False)
            shared = start(partial(_itself, function))  # type: ignore[assignment]
        running: deque[Any] = deque()
        stack.callback(lambda: [future.cancel() for future in running])
        for item in items:
            running.append(start(partial(_call, item), shared))
            if len(running) > 2 * slots:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def slices(count: int, most: int) -> list[slice]:
    """Equal parts of at most `most` items."""
    size = -(-count // max(1, -(-count // most))) or 1
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _itself(value: T) -> T:
    return value


def _call(item: Any, function: Callable[[Any], T]) -> T:
    token = _in_task.set(True)
    try:
        return function(item)
    finally:
        _in_task.reset(token)
