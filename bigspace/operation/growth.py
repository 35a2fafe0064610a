"""How a vocabulary and a matrix grow from a sample to the whole corpus.

Heaps' law has the number of types grow as a power of the number of tokens. Its exponent is the share of
types that occur once, and also fixes how many types reach any frequency (Karlin 1967). Cells are those that
pairs of words would hit if they were drawn at random, with the number of draws fitted to the sample.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

RELIABLE = 8  # a frequency in the sample that scales to the corpus as it is
BINS = 60
PASSAGE_TOKENS = 2000


@dataclass(frozen=True)
class Spectrum:
    """`types[i]` words have the frequency `frequency[i]` and the marginal `weight[i]` each; commonest first."""

    frequency: np.ndarray
    weight: np.ndarray
    types: np.ndarray

    @classmethod
    def of(cls, frequency: np.ndarray, weight: np.ndarray) -> Self:
        values, group, types = np.unique(-frequency.astype(float), return_inverse=True, return_counts=True)
        return cls(-values, np.bincount(group, weight) / types, types.astype(float))

    @property
    def size(self) -> float:
        return float(self.types.sum())

    @property
    def mass(self) -> float:
        return float(self.types @ self.weight)

    def repeated(self, scale: float) -> "Spectrum":
        """For documents and the like: a larger corpus has more of them, each as large as before."""
        return Spectrum(self.frequency, self.weight, self.types * scale)

    def grown(self, scale: float, burstiness: float) -> "Spectrum":
        """In a corpus `scale` times as large."""
        rare = self.frequency < RELIABLE
        exponent = min(0.95, burstiness * self.types[self.frequency <= 1].sum() / self.size)
        if scale < 1.5 or not exponent:
            return Spectrum(self.frequency * scale, self.weight * scale, self.types)
        edges = np.unique(np.geomspace(1, RELIABLE * scale, BINS).round())
        reaching = np.exp([math.lgamma(f - exponent) - math.lgamma(f) - math.lgamma(1 - exponent) for f in edges])
        types = -np.diff(self.size * scale**exponent * reaching)[::-1]
        frequency = np.sqrt(edges[:-1] * (edges[1:] - 1))[::-1]
        each = np.average(self.weight[rare] / self.frequency[rare], weights=self.types[rare])
        return Spectrum(
            np.concatenate([self.frequency[~rare] * scale, frequency]),
            np.concatenate([self.weight[~rare] * scale, frequency * each]),
            np.concatenate([self.types[~rare], types]),
        )

    def kept(self, min_count: float, max_size: float | None) -> "Spectrum":
        types = self.types * (self.frequency >= min_count)
        return Spectrum(self.frequency, self.weight, np.diff(np.minimum(types.cumsum(), max_size or np.inf), prepend=0))

    def coarse(self) -> tuple[np.ndarray, np.ndarray]:
        """Weights and their numbers of types, with those within a tenth of each other taken together."""
        there = (self.types > 0) & (self.weight > 0)
        group = np.unique(np.round(10 * np.log(self.weight[there])), return_inverse=True)[1]
        types = np.bincount(group, self.types[there])
        return np.bincount(group, (self.types * self.weight)[there]) / types, types


def burstiness(words: np.ndarray) -> float:
    """Types that occur in one passage only, against types that occur once. A new name tends to be repeated at once."""
    if len(words) < 50 * PASSAGE_TOKENS:
        return 1
    in_passages = np.unique((np.arange(len(words)) // PASSAGE_TOKENS) << 32 | words) & 0xFFFFFFFF
    return max(1, (np.bincount(in_passages) == 1).sum() / max(1, (np.bincount(words) == 1).sum()))


def cells_hit(rows: Spectrum, columns: Spectrum, density: float) -> float:
    """The cells hit when each expects `density` times the product of its marginals."""
    (row_weights, row_types), (column_weights, column_types) = rows.coarse(), columns.coarse()
    return float(row_types @ -np.expm1(-density * np.outer(row_weights, column_weights)) @ column_types)


def fit_draws(rows: Spectrum, columns: Spectrum, cells: int) -> float:
    """How many random pairs would hit as many cells as the sample did."""
    from scipy.optimize import brentq  # every build imports this module, and few call it

    def excess(log_draws: float) -> float:
        return cells_hit(rows, columns, np.exp(log_draws) / rows.mass / columns.mass) - cells

    most = np.log(1e6 * cells)
    return float(np.exp(brentq(excess, -1, most) if excess(most) > 0 else most))
