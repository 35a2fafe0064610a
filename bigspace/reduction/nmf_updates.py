"""For each loss of NMF, how to improve one factor while the other stands still. Rows are padded with zeros.

A loss is a sum over the stored cells, plus a term for all estimates that follows from a small summary of
each factor. So the zeros of the matrix count, and are never visited. Both updates go beyond
the usual ones (over-relaxation), which about halves the iterations needed.
"""

from typing import NamedTuple

import numpy as np

from bigspace.jit import kernel
from bigspace.reduction.lanes import add_scaled, aligned_copy, dot

INNER_SWEEPS = 3
OVERSHOOT = 0.6
# Multiplication never leaves 0, and is slow to come back from near it. So this much of a row is spread evenly.
LEAST_SHARE = 1e-4


class Sums(NamedTuple):
    """From the cells seen so far: a row for each of the moving factor's, and what `stored` needs for the loss."""

    products: np.ndarray
    loss: float


class Frobenius:
    """Hierarchical alternating least squares (Cichocki & Phan 2009)."""

    estimates_weight = 0.5

    @staticmethod
    def summary(chunk: np.ndarray) -> np.ndarray:
        exact = chunk.astype(np.float64)
        return exact.T @ exact

    @staticmethod
    def norms(summary: np.ndarray) -> np.ndarray:
        return np.sqrt(np.diag(summary))

    @staticmethod
    def add_block(*arrays: np.ndarray, measure: bool) -> float:
        """Takes what `_add_ratio_products` does. Gives a term of `Sums.loss` if it is to `measure` that."""
        own, others, values, _, fixed, products = arrays
        _add_products(own, others, values, fixed, products)
        return _inner(values, values) / 2 if measure else 0

    @staticmethod
    def stored(chunk: np.ndarray, sums: Sums) -> float:
        """The stored cells' part of the loss."""
        return sums.loss - _inner(chunk, sums.products)

    @staticmethod
    def improve(chunk: np.ndarray, sums: Sums, summary: np.ndarray) -> np.ndarray:
        factor = aligned_copy(chunk)
        _descend_coordinates(factor, chunk, sums.products, aligned_copy(summary))
        return factor


class KullbackLeibler:
    """Multiplicative updates (Lee & Seung 2001)."""

    estimates_weight = 1.0

    @staticmethod
    def summary(chunk: np.ndarray) -> np.ndarray:
        return chunk.sum(axis=0, dtype=np.float64)

    @staticmethod
    def norms(summary: np.ndarray) -> np.ndarray:
        return summary

    @staticmethod
    def add_block(*arrays: np.ndarray, measure: bool) -> float:
        ratios = _add_ratio_products(*arrays)
        return _inner(arrays[2], np.log(ratios) - 1) if measure else 0

    @staticmethod
    def stored(chunk: np.ndarray, sums: Sums) -> float:
        return sums.loss

    @staticmethod
    def improve(chunk: np.ndarray, sums: Sums, summary: np.ndarray) -> np.ndarray:
        factor = aligned_copy(chunk)
        _multiply(factor, sums.products, summary[summary > 0].astype(np.float32))
        return factor


Loss = type[Frobenius] | type[KullbackLeibler]
LOSSES: dict[str, Loss] = {"frobenius": Frobenius, "kl": KullbackLeibler}


@kernel(fastmath=True)
def _inner(a: np.ndarray, b: np.ndarray) -> float:
    total, x, y = 0.0, a.ravel(), b.ravel()
    for i in range(len(x)):
        total += np.float64(x[i]) * y[i]
    return total


@kernel
def _add_products(
    own: np.ndarray, others: np.ndarray, values: np.ndarray, fixed: np.ndarray, products: np.ndarray
) -> None:
    """Adds the cells times `fixed`. A cell's row in `products` is in `own`, and that in `fixed` in `others`."""
    for cell in range(len(values)):
        add_scaled(products.shape[1], products, own[cell], fixed, others[cell], values[cell])


@kernel
def _add_ratio_products(
    own: np.ndarray, others: np.ndarray, values: np.ndarray, moving: np.ndarray, fixed: np.ndarray, products: np.ndarray
) -> np.ndarray:
    """As `_add_products`, for the ratios of the cells to their estimates. Gives those ratios."""
    width, ratios = products.shape[1], np.empty_like(values)
    # Two loops, so that no step waits for the division before it; in batches, so that the rows stay in the cache.
    for first in range(0, len(values), 32):
        last = min(first + 32, len(values))
        for cell in range(first, last):
            ratios[cell] = values[cell] / dot(width, moving, own[cell], fixed, others[cell])
        for cell in range(first, last):
            add_scaled(width, products, own[cell], fixed, others[cell], ratios[cell])
    return ratios


@kernel
def _descend_coordinates(factor: np.ndarray, before: np.ndarray, products: np.ndarray, gram: np.ndarray) -> None:
    """Sets each entry in turn to its best non-negative value. Most stay 0 and cost next to nothing."""
    width = factor.shape[1]
    slopes, curvatures = np.empty((1, width), np.float32), np.diag(gram).copy()
    for row in range(len(factor)):
        for k in range(width):
            slopes[0, k] = products[row, k]
        for k in range(width):
            if factor[row, k] > 0:
                add_scaled(width, slopes, 0, gram, k, -factor[row, k])
        for _ in range(INNER_SWEEPS):
            for k in range(width):
                old = factor[row, k]
                if (old > 0 or slopes[0, k] > 0) and curvatures[k] > 0:
                    factor[row, k] = max(old + slopes[0, k] / curvatures[k], np.float32(0))
                    add_scaled(width, slopes, 0, gram, k, old - factor[row, k])
        for k in range(width):
            best = factor[row, k]
            factor[row, k] = max(best + np.float32(OVERSHOOT) * (best - before[row, k]), best / np.float32(2))


@kernel(fastmath=True)
def _multiply(factor: np.ndarray, products: np.ndarray, totals: np.ndarray) -> None:
    """Multiplies by the usual ratios to the power 15/8, and scales each row to the sum of its cells."""
    dim, inverses = len(totals), np.float32(1) / totals
    for row in range(len(factor)):
        entries, sums = factor[row], products[row]
        observed = estimated = stretched = np.float32(0)
        for k in range(dim):
            observed += entries[k] * sums[k]
            estimated += entries[k] * totals[k]
        if observed == 0:
            entries[:] = 0
            continue
        for k in range(dim):
            ratio = sums[k] * inverses[k] * (estimated / observed)
            root = np.sqrt(ratio)
            entries[k] *= ratio * root * np.sqrt(root * np.sqrt(root))
            stretched += entries[k] * totals[k]
        least = np.float32(LEAST_SHARE / dim) * observed
        for k in range(dim):
            entries[k] = max(entries[k] * (observed / stretched), least * inverses[k])
