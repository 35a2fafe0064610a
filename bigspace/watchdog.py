"""Turning a cluster that can make no progress into an error. Dask itself would wait for ever."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from distributed import Client

from bigspace.config import ClusterConfig
from bigspace.errors import RESUME, BigspaceError
from bigspace.progress import Reporter, duration

SECONDS_BETWEEN_LOOKS = 3

Workers = dict[str, dict[str, Any]]  # by address, as the scheduler describes them


class Watchdog:
    """`admit` is called once with the addresses of any new workers, and may refuse them by raising."""

    def __init__(
        self,
        client: Client,
        reporter: Reporter,
        settings: ClusterConfig,
        admit: Callable[[Sequence[str]], None] | None = None,
    ) -> None:
        self.client, self.reporter, self.settings, self.admit = client, reporter, settings, admit
        self.workers: Workers = {}
        self._looked = time.monotonic()
        self._admitted: set[str] = set()
        self._empty_since: float | None = None
        self._stuck_since: dict[str, float] = {}

    def check(self) -> None:
        """Cheap enough to call at any rate."""
        self.reporter.check()
        if time.monotonic() - self._looked > min(SECONDS_BETWEEN_LOOKS, self.settings.timeout / 4):
            self.look()

    def look(self) -> Workers:
        self.workers = self._ask()
        self._looked = time.monotonic()
        self.reporter.facts["workers"] = len(self.workers)
        if self.admit and (new := sorted(self.workers.keys() - self._admitted)):
            self.admit(new)
            self._admitted.update(new)
        self._mind_absence()
        self._mind_pauses()
        return self.workers

    def await_workers(self, wanted: int = 1) -> Workers:
        """Goes on with fewer than `wanted`, but at least one, after the timeout."""
        started, told = time.monotonic(), False
        demand = None
        while len(self.look()) < wanted:
            demand = demand or self.client.submit(int, pure=False)  # an adaptive cluster starts none without a task
            waited = time.monotonic() - started
            if self.workers and waited > self.settings.timeout:
                break
            if waited > SECONDS_BETWEEN_LOOKS and not told:
                told = True
                self.reporter.announce("Waiting for workers")
            self.reporter.check()
            time.sleep(min(1, 0.05 + waited / 10))
        return self.workers

    def lost_scheduler(self) -> BigspaceError:
        return BigspaceError(f"Lost the connection to the Dask scheduler. Start it again if it has ended. {RESUME}")

    def _ask(self) -> Workers:
        client = self.client
        if client.status != "running" or client.scheduler is None:
            raise self.lost_scheduler()
        try:
            return client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=self.settings.timeout)[
                "workers"
            ]
        except OSError:
            raise self.lost_scheduler() from None

    def _mind_absence(self) -> None:
        self._empty_since = None if self.workers else self._empty_since or self._looked
        queued = self.settings.uses_batch_system
        limit = self.settings.queue_timeout if queued else self.settings.timeout
        if self._empty_since is not None and self._looked - self._empty_since > limit:
            remedy = (
                "Look at the queue and the workers' logs, or raise cluster.queue_timeout."
                if queued
                else "Start some with `dask worker`, or raise cluster.timeout."
            )
            raise BigspaceError(f"The scheduler has had no workers for {duration(limit)}. {remedy} {RESUME}")

    def _mind_pauses(self) -> None:
        """A paused worker that still runs a task may recover. One that runs none holds up those it was given."""
        self._stuck_since = {
            address: self._stuck_since.get(address, self._looked)
            for address, worker in self.workers.items()
            if worker["status"] == "paused" and not worker["metrics"].get("task_counts", {}).get("executing")
        }
        overdue = [a for a, since in self._stuck_since.items() if self._looked - since > self.settings.timeout]
        if overdue and len(self._stuck_since) == len(self.workers):
            raise BigspaceError(
                f"All workers have been paused for {duration(self.settings.timeout)}, because their memory is full "
                f"or they cannot spill to disk. Give them more (--memory) or fewer threads. {RESUME}"
            )
        for address in overdue:
            self._relieve(address)

    def _relieve(self, address: str) -> None:
        self.reporter.note(f"The worker {address} stays paused for lack of memory, so its tasks go to the others.")
        del self._stuck_since[address]
        with suppress(OSError, KeyError, ValueError):  # it has gone meanwhile
            if self.workers[address]["nanny"]:
                self.client.restart_workers([address], timeout=self.settings.timeout, raise_for_error=False)
            else:
                self.client.sync(self.client.scheduler.unregister, address=address, stimulus_id="bigspace-paused")
