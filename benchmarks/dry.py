"""A runner whose tasks reach a real scheduler but never run. The stages get stand-ins for the results."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from dask.sizeof import sizeof
from dask.utils import key_split
from distributed import Client, Future

from bigspace.config import ClusterConfig
from bigspace.progress import Reporter
from bigspace.reduction.product import PANEL
from bigspace.store.assembly import StagedBlock
from bigspace.store.location import Location
from bigspace.tasks import Runner

DIM = 300


class ImaginedWorkers:
    """Stands in for the watchdog."""

    def __init__(self, count: int, memory: int) -> None:
        self.settings = ClusterConfig()
        self.workers = {f"tcp://127.0.0.1:{port + 1}": {"nthreads": 1, "memory_limit": memory} for port in range(count)}

    def await_workers(self) -> Any:
        return self.workers

    check = look = await_workers


class DryRunner(Runner):
    """For a corpus with these word frequencies, whose matrix has these `row_cells`."""

    def __init__(self, client: Client, workers: ImaginedWorkers, frequencies: np.ndarray, row_cells: np.ndarray):
        super().__init__(client, Reporter(quiet=True), workers)
        self.frequencies, self.row_cells = frequencies, row_cells
        self.shared_bytes = self.panel_bytes = 0  # that would go from worker to worker
        self.projection = np.zeros(0)
        self.kept: list[Future] = []

    def share(self, value: Any) -> Future:
        self.shared_bytes += self.slots * sizeof(value.args if isinstance(value, partial) else value)
        return super().share(value)

    def submit(self, function: Any, *arguments: Any, on: str | None = None, **inputs: Any) -> Future:
        # A product fetches a whole panel, and that with AᵀA also sends one back.
        trips = {"_times": 1, "_gram_times": 2}.get(getattr(function, "__name__", ""), 0)
        self.panel_bytes += trips * 4 * PANEL * len(self.frequencies)
        return super().submit(function, *arguments, on=on, **inputs)

    def submit_each(self, call: Any, homes: Sequence[str], inputs: Any) -> list[Future]:
        inputs = list(inputs)
        if call.func.__name__ == "_project":  # what makes the SVD converge at its first check
            with_itself, blocks = call.args[0], len(inputs[0]["basis"])
            self.projection = np.zeros(((blocks + with_itself) * PANEL, PANEL))
            self.projection[-PANEL:] = np.eye(PANEL) * (1e-12 if with_itself else 1)
        return super().submit_each(call, homes, inputs)

    def _results(self, futures: Sequence[Future], *_: Any, fetch: bool) -> list[Any]:
        self.kept += futures  # else the scheduler might be told to forget them before it has counted them
        count, words, tokens = len(futures), len(self.frequencies), int(self.frequencies.sum())
        match key_split(futures[0].key):
            case "make_shard":
                return [{"ledger": {}, "tokens": tokens // count, "documents": 1}] * count
            case "tally_batch":
                return [tokens // count] * count
            case "finish":
                table = pa.table({"name": pa.array(np.arange(words)).cast(pa.string()), "count": self.frequencies})
                return [table, *[table[:0]] * (count - 1)]
            case "stage":
                return [*self._blocks(count - 1), [np.append(self.frequencies, 0), self.frequencies]]
            case "on_block":
                return self._blocks(count)
            case "add_arrays":
                return [[self.row_cells, np.ones(words), np.ones(words)]]
            case "project" | "add":
                return [self.projection / count] * count
            case "largest" | "first_near":
                return [np.ones(DIM)] * count
            case "sum_and_count":
                return [(np.zeros(DIM), 1)] * count
        return [None] * count

    def _blocks(self, count: int) -> list[StagedBlock]:
        ends = np.cumsum(self.row_cells)
        cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count)
        return [StagedBlock(Location(f"/block-{i}"), rows) for i, rows in enumerate(np.split(self.row_cells, cuts))]
