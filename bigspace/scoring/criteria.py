"""How much a feature tells about classes, which are the matrix's rows or the values of a label.

Each criterion needs one pass over the nonzero cells: `cell` gives a value for each, which `combine`
(a sum or a maximum) gathers by column, and `finish` turns into the column's merit.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from bigspace.scoring.measures import Cells, odds_ratio


@dataclass(frozen=True)
class Criterion:
    cell: Callable[[Cells], np.ndarray]
    # (gathered values, column sums, sample size, number of classes)
    finish: Callable[[np.ndarray, np.ndarray, float, int], np.ndarray]
    combine: np.ufunc = np.add
    start: float = 0.0


def _split_entropy(part: np.ndarray, whole: np.ndarray | float) -> np.ndarray:
    """`whole` times the entropy of dividing it into `part` and the rest."""
    share = np.minimum(part / whole, 1)
    return -xlogy(part, share) - (whole - part) * np.log1p(-np.where(share < 1, share, 0))


def _chi_squared(sums: np.ndarray, c: np.ndarray, n: float, _: int) -> np.ndarray:
    spread = c * (n - c)
    return np.divide(n * n * sums - n * c * c, spread, out=np.zeros_like(spread), where=spread > 0)


CRITERIA = {
    "variance": Criterion(lambda x: x.o**2, lambda sums, c, _, classes: sums / classes - (c / classes) ** 2),
    "chi_squared": Criterion(lambda x: x.o**2 / x.r, _chi_squared),
    "information_gain": Criterion(
        lambda x: _split_entropy(x.o, x.r), lambda sums, c, n, _: (_split_entropy(c, n) - sums) / n
    ),
    "odds_ratio": Criterion(odds_ratio, lambda best, *_: best, np.maximum, -np.inf),
}
