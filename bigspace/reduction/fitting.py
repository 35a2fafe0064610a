"""Improving two factors step by step: when to stop, and checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bigspace.errors import BigspaceError
from bigspace.reduction.grid import Grid
from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.spill import decode_arrays, encode_arrays, read_section, write_sections

PATIENCE = 5
SECONDS_BETWEEN_CHECKPOINTS = 60.0

# From a grid and its two factors: better factors, and the loss on the way. It changes no input, since
# Dask may run any task twice.
Step = Callable[[Grid, Tall, Tall], tuple[Tall, Tall, float]]


@dataclass
class Fit:
    """`left` has a row for each of the grid's rows, and `right` for each column. Both are in strata."""

    grid: Grid
    left: Tall
    right: Tall
    losses: list[float] = field(default_factory=list)

    def run(self, label: str, step: Step, limit: int, tolerance: float) -> dict[str, Any]:
        """Takes `limit` steps, or stops once the last few lowered the loss by under `tolerance` of it each."""
        self._resume()
        saved = time.monotonic()
        with self.grid.runner.reporter.bar(label, limit - len(self.losses), "iterations") as advance:
            while len(self.losses) < limit and not self._converged(tolerance):
                if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                    self._checkpoint()
                    saved = time.monotonic()
                self.left, self.right, loss = step(self.grid, self.left, self.right)
                if not np.isfinite(loss):
                    raise BigspaceError("The scores are too large or uneven to fit. Set score.transform = log.")
                self.losses.append(float(loss))
                advance(1)
        converged = self._converged(tolerance)
        return {"linear": False, "iterations": len(self.losses), "converged": converged, "losses": self.losses}

    def _converged(self, tolerance: float) -> bool:
        recent = self.losses[-1 - PATIENCE :]
        return len(recent) > PATIENCE and recent[0] - recent[-1] <= PATIENCE * tolerance * recent[-1]

    def _files(self, steps: int) -> list[list[Location]]:
        folder = self.grid.work / f"checkpoints/{steps}"
        return [[folder / f"{side}-{s}" for s in range(self.grid.size)] for side in ("left", "right")]

    def _checkpoint(self) -> None:
        """Dask then forgets the steps so far. It would otherwise hold them all, to repeat them if a worker died."""
        work, steps = self.grid.work, len(self.losses)
        for factor, files in zip((self.left, self.right), self._files(steps), strict=True):
            factor.map(_save, file=files).gather()
        (work / "losses.json").write_json(self.losses)
        self._resume()
        for name in set((work / "checkpoints").names()) - {str(steps)}:
            (work / "checkpoints" / name).remove()

    def _resume(self) -> None:
        losses = (self.grid.work / "losses.json").read_json() or []
        sides, runner = self._files(len(losses)), self.grid.runner
        if all(file.exists() for files in sides for file in files):
            left, right = (
                [runner.submit(_load, file, on=home) for file, home in zip(files, self.grid.homes, strict=True)]
                for files in sides
            )
            self.left, self.right = replace(self.left, chunks=left), replace(self.right, chunks=right)
            self.losses = losses


def _save(chunk: np.ndarray, file: Location) -> None:
    write_sections(file, [encode_arrays([np.array(chunk.shape), chunk.ravel()])])


def _load(file: Location) -> np.ndarray:
    shape, values = decode_arrays(read_section(file, 0))
    return values.reshape(shape)
