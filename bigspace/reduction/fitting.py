"""Improving two factors step by step: when to stop, and when to save them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bigspace.errors import BigspaceError
from bigspace.reduction.checkpoint import Checkpoint
from bigspace.reduction.grid import Grid
from bigspace.reduction.tall import Tall

PATIENCE = 5

# From a grid and its two factors: better factors, and the loss on the way. It changes no input, since
# Dask may run any task twice.
Step = Callable[[Grid, Tall, Tall], tuple[Tall, Tall, float]]


@dataclass
class Fit:
    """`left` has a row for each of the grid's rows, and `right` for each column. Both are in strata."""

    grid: Grid
    left: Tall
    right: Tall

    def run(self, label: str, step: Step, width: int, limit: int, tolerance: float) -> dict[str, Any]:
        """Takes `limit` steps, or stops once the last few lowered the loss by under `tolerance` of it each."""
        grid, losses = self.grid, []
        checkpoint = Checkpoint(grid.runner, grid.work / "checkpoint")
        if saved := checkpoint.load():
            losses = saved[0]["losses"]
            self._go_on_from(*saved[1])
        with grid.runner.reporter.bar(label, limit - len(losses), "iterations") as advance:
            while len(losses) < limit and not _converged(losses, tolerance):
                if checkpoint.due():
                    ordered = [grid.to_order(self.left), grid.to_order(self.right)]
                    self._go_on_from(*checkpoint.save({"losses": losses}, ordered, [width, width]))
                    del ordered
                self.left, self.right, loss = step(grid, self.left, self.right)
                if not np.isfinite(loss):
                    raise BigspaceError("The scores are too large or uneven to fit. Set score.transform = log.")
                losses.append(float(loss))
                advance(1)
        converged = _converged(losses, tolerance)
        return {"linear": False, "iterations": len(losses), "converged": converged, "losses": losses}

    def _go_on_from(self, left: Tall, right: Tall) -> None:
        self.grid.spread()
        self.left, self.right = self.grid.to_strata(0, left), self.grid.to_strata(1, right)


def _converged(losses: list[float], tolerance: float) -> bool:
    recent = losses[-1 - PATIENCE :]
    return len(recent) > PATIENCE and recent[0] - recent[-1] <= PATIENCE * tolerance * recent[-1]
