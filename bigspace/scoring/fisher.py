"""One tail of the hypergeometric distribution, in logarithms, accurate at any sample size."""

import math

import numpy as np

from bigspace.jit import kernel


@kernel
def _stirling_rest(n: float) -> float:
    """ln n! - (n ln n - n). The large part that it leaves out is what G² sums without cancelling."""
    if n < 30:
        return math.lgamma(n + 1) - n * math.log(max(n, 1.0)) + n
    return 0.5 * math.log(2 * math.pi * n) + (1 / 12 - (1 / 360 - 1 / (1260 * n * n)) / (n * n)) / n


@kernel
def log_tail(o11: np.ndarray, o12: np.ndarray, o21: np.ndarray, o22: np.ndarray, g_squared: np.ndarray) -> np.ndarray:
    """ln of the probability of each table and of those still further from independence on its side."""
    result = np.empty(len(o11))
    for i in range(len(result)):
        a, b, c, d = o11[i], o12[i], o21[i], o22[i]
        log_p = -g_squared[i] / 2 - _stirling_rest(a + b + c + d)
        for cell, margin in ((a, a + b), (b, b + d), (c, a + c), (d, c + d)):
            log_p += _stirling_rest(margin) - _stirling_rest(cell)
        if a * d < b * c:
            a, b, c, d = b, a, d, c
        term = total = 1.0
        while term > 1e-16 * total:
            term *= b * c / ((a + 1) * (d + 1))
            total += term
            a, b, c, d = a + 1, b - 1, c - 1, d + 1
        result[i] = min(0.0, log_p + math.log(total))
    return result
