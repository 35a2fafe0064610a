"""A dense matrix that lives on the workers, in chunks of rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
from distributed import Future

from bigspace.counting.hashing import mix
from bigspace.store.arrays import array_shape, create_array, read_array, write_rows
from bigspace.store.location import Location
from bigspace.tasks import Runner, add

CHUNK_ROWS = 2**15


@dataclass(frozen=True)
class Tall:
    """Chunk i has the rows from `bounds[i]` to `bounds[i + 1]`, and is kept on the worker `homes[i]`."""

    runner: Runner
    bounds: Sequence[int]
    homes: Sequence[str]
    chunks: Sequence[Future]

    @classmethod
    def make(cls, runner: Runner, rows: int, function: Callable[..., np.ndarray], *arguments: Any) -> Self:
        """Each chunk is `function(*arguments, start, stop)`."""
        count = -(-rows // CHUNK_ROWS)
        if rows >= CHUNK_ROWS // 4:  # the same share for every worker
            count = min(-(-count // runner.slots) * runner.slots, rows * 8 // CHUNK_ROWS)
        bounds = np.linspace(0, rows, count + 1).astype(int).tolist()
        homes = [runner.addresses[i % runner.slots] for i in range(count)]
        ranges = zip(pairwise(bounds), homes, strict=True)
        return cls(runner, bounds, homes, [runner.submit(function, *arguments, *r, on=home) for r, home in ranges])

    @classmethod
    def read(cls, runner: Runner, location: Location) -> Self:
        return cls.make(runner, array_shape(location)[0], _read, location)

    @classmethod
    def of(cls, runner: Runner, matrix: np.ndarray) -> Self:
        """For a matrix that is small enough for the client."""
        return cls(runner, [0, len(matrix)], runner.addresses[:1], [runner.share(matrix)])

    def map(self, function: Callable[..., Any], *arguments: Any, **others: Sequence[Any]) -> "Tall":
        """`function(*arguments, chunk=...)` for each chunk. Each of `others` has an input for each chunk."""
        inputs = ({"chunk": chunk} | {k: v[i] for k, v in others.items()} for i, chunk in enumerate(self.chunks))
        return replace(self, chunks=self.runner.submit_each(partial(function, *arguments), self.homes, inputs))

    def total(self) -> np.ndarray:
        """The sum of the chunks, for when `map` has made them small."""
        return add(self.runner.gather(self.runner.add_in_groups(self.chunks, self.homes)))

    def rechunked(self, bounds: Sequence[int], homes: Sequence[str]) -> "Tall":
        if list(bounds) == list(self.bounds):
            return self
        chunks = [self._on_rows(_rows, *rows, on=home) for rows, home in zip(pairwise(bounds), homes, strict=True)]
        return Tall(self.runner, bounds, homes, chunks)

    def _on_rows(self, function: Callable[..., Any], start: int, stop: int, on: str | None = None) -> Future:
        first, last = bisect_right(self.bounds, start) - 1, bisect_left(self.bounds, stop)
        chunks = list(self.chunks[first:last])
        return self.runner.submit(function, start, stop, self.bounds[first:last], on=on, chunks=chunks)

    def gather(self) -> list[Any]:
        """The chunks themselves, for when `map` has made them small."""
        return self.runner.gather(self.chunks)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Each chunk's share of `values`, which has an entry for every row."""
        return np.split(values, self.bounds[1:-1])

    def scale_columns(self, factors: np.ndarray, first: int = 0) -> "Tall":
        """As many columns from `first` on as there are factors, each times its factor."""
        return self.map(_scale_columns, factors.astype(np.float32), first)

    def write(self, location: Location, width: int, dimensions: Sequence[str]) -> None:
        rows = self.bounds[-1]
        chunk = create_array(location, (rows, width), np.float32, dimensions)
        step = chunk * max(1, CHUNK_ROWS // chunk)
        write = partial(_write, location)
        self.runner.gather([self._on_rows(write, start, min(start + step, rows)) for start in range(0, rows, step)])


def random_bits(seed: int, keys: np.ndarray, columns: int) -> np.ndarray:
    """64 random bits for each key and column that depend on nothing else, such as the chunking."""
    rows = mix(keys.astype(np.uint64) ^ mix(np.array([seed], np.uint64)))
    return mix((rows[:, None] + np.arange(columns, dtype=np.uint64)).ravel()).reshape(len(rows), columns)


def uniform(seed: int, columns: int, start: int, stop: int) -> np.ndarray:
    """Those rows of a matrix of random numbers in [0, 1)."""
    return uniform_rows(seed, columns, np.arange(start, stop))


def uniform_rows(seed: int, columns: int, rows: np.ndarray) -> np.ndarray:
    return (random_bits(seed, rows, columns) >> np.uint64(40)).astype(np.float32) / 2**24


def _read(location: Location, start: int, stop: int) -> np.ndarray:
    return read_array(location, slice(start, stop))


def _scale_columns(factors: np.ndarray, first: int, chunk: np.ndarray) -> np.ndarray:
    return chunk[:, first : first + len(factors)] * factors


def _rows(start: int, stop: int, firsts: Sequence[int], chunks: Sequence[np.ndarray]) -> np.ndarray:
    pieces = [chunk[max(0, start - first) : stop - first] for chunk, first in zip(chunks, firsts, strict=True)]
    return np.concatenate(pieces)


def _write(location: Location, start: int, stop: int, firsts: Sequence[int], chunks: Sequence[np.ndarray]) -> None:
    write_rows(location, start, _rows(start, stop, firsts, chunks))
