"""Term weights from information retrieval: a local weight of the count times a global weight of the word."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Weighting:
    """`overall(sums, size)` gets each word's sums of the `summands` over its `size` possible cells."""

    local: Callable[[np.ndarray], np.ndarray]
    summands: Callable[[np.ndarray], list[np.ndarray]]
    overall: Callable[[np.ndarray, int], np.ndarray]


def _inverse_frequency(sums: np.ndarray, size: int) -> np.ndarray:
    return np.log(size / np.maximum(sums[0], 1))


def _entropy_weight(sums: np.ndarray, size: int) -> np.ndarray:
    total = np.where(sums[0] > 0, sums[0], 1)
    weight = 1 - (np.log(total) - sums[1] / total) / np.log(max(size, 2))
    return np.where(weight > 1e-12, weight, 0)  # an even spread weighs nothing, rounding aside


WEIGHTINGS = {
    "tf_idf": Weighting(lambda o: o, lambda o: [np.ones_like(o)], _inverse_frequency),
    "log_entropy": Weighting(np.log1p, lambda o: [o, o * np.log(o)], _entropy_weight),
}
