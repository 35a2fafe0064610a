"""Association measures: elementwise functions of a cell and its marginals. Logarithms are natural.

docs/scores.md gives each formula and its source.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Cells:
    """Observed counts `o`, their row and column marginals `r` and `c`, and the sample size `n`."""

    o: np.ndarray
    r: np.ndarray
    c: np.ndarray
    n: float | np.ndarray

    @cached_property
    def e(self) -> np.ndarray:
        """The counts expected under independence."""
        return self.r * self.c / self.n

    @cached_property
    def table(self) -> tuple[np.ndarray, ...]:
        """The four cells of the contingency table."""
        o, r, c = self.o, self.r, self.c
        return o, np.maximum(r - o, 0), np.maximum(c - o, 0), np.maximum(self.n - r - c + o, 0)

    def signed(self, magnitude: np.ndarray) -> np.ndarray:
        return np.sign(self.o - self.e) * magnitude


def pmi(cells: Cells) -> np.ndarray:
    return np.log(cells.o / cells.e)


def npmi(cells: Cells) -> np.ndarray:
    surprise = np.log(cells.n / cells.o)
    return np.clip(np.divide(pmi(cells), surprise, out=np.ones_like(surprise), where=surprise > 0), -1, 1)


def dice(cells: Cells) -> np.ndarray:
    return 2 * cells.o / (cells.r + cells.c)


def _deviance(observed: np.ndarray, expected: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """O ln(O/E) - (O - E). `excess` is O - E, passed in because that subtraction is lossy when N is large."""
    present = (observed > 0) & (expected > 0)
    relative = np.divide(excess, expected, out=np.zeros_like(excess), where=present)
    return np.maximum(observed * np.log1p(np.maximum(relative, -1 + 1e-16)) - excess, 0)


def simple_ll(cells: Cells) -> np.ndarray:
    return cells.signed(2 * _deviance(cells.o, cells.e, cells.o - cells.e))


def _g_squared(cells: Cells) -> np.ndarray:
    r, c, n, excess = cells.r, cells.c, cells.n, cells.o - cells.e
    expected = (cells.e, r * (n - c) / n, (n - r) * c / n, (n - r) * (n - c) / n)
    terms = zip(cells.table, expected, (excess, -excess, -excess, excess), strict=True)
    return 2 * np.sum([_deviance(*term) for term in terms], axis=0)


def chi_squared(cells: Cells) -> np.ndarray:
    spread = cells.e * (1 - cells.r / cells.n) * (1 - cells.c / cells.n)
    return cells.signed(np.divide((cells.o - cells.e) ** 2, spread, out=np.zeros_like(spread), where=spread > 0))


def fisher(cells: Cells) -> np.ndarray:
    from bigspace.scoring.fisher import log_tail  # numba takes long to import

    o, row_rest, column_rest, rest = np.rint(cells.table)
    whole = Cells(o, o + row_rest, o + column_rest, o + row_rest + column_rest + rest)
    return -whole.signed(log_tail(o, row_rest, column_rest, rest, _g_squared(whole)))


def odds_ratio(cells: Cells) -> np.ndarray:
    both, row_rest, column_rest, rest = (cell + 0.5 for cell in cells.table)
    return np.log(both * rest / (row_rest * column_rest))


@dataclass(frozen=True)
class Measure:
    """`smoothing` is the default exponent, or None where smoothed marginals would not fit the cells."""

    function: Callable[[Cells], np.ndarray]
    smoothing: float | None = None
    shifts: bool = False
    signed: bool = False


MEASURES: dict[str, Measure] = {
    "frequency": Measure(lambda x: x.o),
    "binary": Measure(lambda x: np.ones_like(x.o)),
    "conditional": Measure(lambda x: x.o / x.r),
    "pmi": Measure(pmi, smoothing=1, shifts=True, signed=True),
    "ppmi": Measure(pmi, smoothing=0.75, shifts=True),
    "npmi": Measure(npmi),
    "local_mi": Measure(lambda x: x.o * pmi(x), smoothing=1),
    "mi2": Measure(lambda x: np.log(x.o**2 / x.e), smoothing=1, shifts=True),
    "mi3": Measure(lambda x: np.log(x.o**3 / x.e), smoothing=1, shifts=True),
    "dice": Measure(dice),
    "log_dice": Measure(lambda x: 14 + np.log2(dice(x))),
    "t_score": Measure(lambda x: (x.o - x.e) / np.sqrt(x.o), smoothing=1),
    "z_score": Measure(lambda x: (x.o - x.e) / np.sqrt(x.e), smoothing=1),
    "chi_squared": Measure(chi_squared),
    "log_likelihood": Measure(lambda x: x.signed(_g_squared(x))),
    "simple_ll": Measure(simple_ll, smoothing=1),
    "fisher": Measure(fisher),
    "odds_ratio": Measure(odds_ratio),
    "min_sensitivity": Measure(lambda x: x.o / np.maximum(x.r, x.c)),
    "root_cca": Measure(lambda x: np.sqrt(x.o / np.sqrt(x.r * x.c)), smoothing=1),
    "tempered_root": Measure(lambda x: np.sqrt(x.o) / (x.r * x.c) ** (1 / 7), smoothing=1),
}
