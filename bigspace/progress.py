"""Progress on stderr: bars on a terminal or in a notebook, plain lines elsewhere."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import psutil
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from bigspace.errors import redact

SECONDS_BETWEEN_LINES = 15

Advance = Callable[[float], None]


def human(number: float) -> str:
    """1234567 as 1.2M."""
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e4, "k")):
        if number >= size:
            return f"{number / (1e3 if suffix == 'k' else size):.1f}{suffix}"
    return f"{number:.0f}" if number >= 10 or number == int(number) else f"{number:.1f}"


def in_bytes(size: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB"), (1e6, "MB")):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size / 1e3:.0f} kB"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def _status(done: float, total: float, unit: str, elapsed: float) -> str:
    amount = f"{human(done)} of {human(total)} {unit}"
    if not done:
        return amount
    rate = done / max(elapsed, 1e-6)
    if done > total:  # which was an estimate
        return f"{human(done)} {unit} so far, {human(rate)}/s"
    clock = f"{duration((total - done) / rate)} left" if done < total else f"took {duration(elapsed)}"
    return f"{amount}, {human(rate)}/s, {clock}"


class Reporter:
    """`facts` is what `bigspace status` shows. Through `stop`, another thread ends the build."""

    def __init__(self, *, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self.facts: dict[str, Any] = {}
        self._reason_to_stop: Exception | None = None

    def note(self, message: str) -> None:
        self.console.print(redact(message), soft_wrap=True)

    def announce(self, activity: str) -> None:
        self.facts["progress"] = activity
        self.note(f"{activity} ...")

    def stop(self, reason: Exception) -> None:
        self._reason_to_stop = reason

    def check(self) -> None:
        if self._reason_to_stop:
            raise self._reason_to_stop

    @contextmanager
    def bar(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        """Yields a function to call with each amount of `unit` that is finished."""
        live = self.console.is_terminal or self.console.is_jupyter
        columns = TextColumn("{task.description:<22}"), BarColumn(20), TextColumn("{task.fields[status]}")
        started = last_line = time.monotonic()
        done = 0.0
        display = Progress(*columns, console=self.console, disable=not live, refresh_per_second=4)
        task = display.add_task(label, total=total, status=_status(0, total, unit, 0))
        self.facts["progress"] = f"{label}: {_status(0, total, unit, 0)}"

        def advance(amount: float) -> None:
            nonlocal done, last_line
            done, now = done + amount, time.monotonic()
            status = _status(done, total, unit, now - started)
            display.update(task, completed=done, status=status)
            self.facts["progress"] = f"{label}: {status}"
            if not live and done != total and now - last_line > SECONDS_BETWEEN_LINES:
                last_line = now
                self.note(f"{label}: {status}")

        if live:
            display.start()
        try:
            yield advance
            # `total` may have been an estimate.
            status = _status(done, done, unit, time.monotonic() - started)
            display.update(task, total=done, status=status)
            if not live:
                self.note(f"{label}: {status}")
        finally:
            if live:
                display.stop()


class MemoryWatch:
    """Samples the memory of this process and its children, which are a local cluster's workers."""

    def __enter__(self) -> Self:
        self.peak = 0
        self._stopped = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def reset(self) -> None:
        self.peak = 0
        self._sample(process_family(psutil.Process()))

    def _watch(self) -> None:
        for family in families(psutil.Process()):
            self._sample(family)
            if self._stopped.wait(0.25):
                return

    def _sample(self, family: list[psutil.Process]) -> None:
        self.peak = max(self.peak, resident_memory(family))


def process_family(root: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [root, *root.children(recursive=True)]
    return []


def families(root: psutil.Process) -> Iterator[list[psutil.Process]]:
    """`process_family` without end. It reads of every process on the machine, so each answer serves several times."""
    while True:
        yield from [process_family(root)] * 4


def resident_memory(processes: list[psutil.Process]) -> int:
    """Pages that they share count for each."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):  # it has just ended
            total += process.memory_info().rss
    return total
