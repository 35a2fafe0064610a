"""Percentile intervals and paired tests, by resampling items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

Statistic = Callable[[np.ndarray], np.ndarray]
CELLS_AT_ONCE = 2**21
LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    value: float
    samples: np.ndarray

    def __sub__(self, other: "Estimate") -> "Estimate":
        """A paired difference, since equally many items are always resampled in the same way."""
        return Estimate(self.value - other.value, self.samples - other.samples)

    @property
    def _defined(self) -> np.ndarray:
        return self.samples[np.isfinite(self.samples)]

    @property
    def interval(self) -> tuple[float, float]:
        if not len(self._defined):
            return np.nan, np.nan
        low, high = np.quantile(self._defined, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
        return low, high

    @property
    def p(self) -> float:
        """Two-sided, for a value of 0: twice the share of samples on the rarer side of it."""
        if not len(samples := self._defined):
            return np.nan
        rarer = min((samples <= 0).sum(), (samples >= 0).sum())
        return min(1.0, 2 * (rarer + 1) / (len(samples) + 1))


def estimate(statistics: Sequence[Statistic], items: int, resamples: int, seed: int) -> list[Estimate]:
    """Statistics of the same items, each on the same samples."""
    if not items:
        return [Estimate(np.nan, np.full(resamples, np.nan)) for _ in statistics]
    rng, step = np.random.default_rng(seed), max(1, CELLS_AT_ONCE // items)
    samples = np.empty((len(statistics), resamples))
    with np.errstate(divide="ignore", invalid="ignore"):
        values = [float(statistic(np.ones((items, 1)))[0]) for statistic in statistics]
        for start in range(0, resamples, step):
            draws = rng.integers(items, size=(min(step, resamples - start), items))
            weights = np.stack([np.bincount(draw, minlength=items) for draw in draws], axis=1, dtype=float)
            samples[:, start : start + step] = [statistic(weights) for statistic in statistics]
    return [Estimate(*found) for found in zip(values, samples, strict=True)]
