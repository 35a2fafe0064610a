"""Statistics of many bootstrap samples at once.

Each takes `weights[item, sample]`, how often each sample drew each item, and one array for each property of the
items. It returns a value for each sample, NaN where there is none. A column of ones gives the plain statistic.
"""

from collections.abc import Sequence

import numpy as np


def mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return values.astype(float) @ weights / weights.sum(axis=0)


def geometric_mean(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.exp(mean(weights, np.log(values)))


def mean_reciprocal(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return mean(weights, 1 / values)


def pearson(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _correlation(weights, x[:, None], y[:, None])


def spearman(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return _correlation(weights, _midranks(weights, x), _midranks(weights, y))


def kendall(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tau-b, in n log n steps: a Fenwick tree over the levels of y counts the discordant pairs."""
    x_levels, y_levels = _levels(x), _levels(y)
    top = y_levels.max() + 1
    tree, discordant = np.zeros((top + 1, weights.shape[1])), np.zeros(weights.shape[1])
    for item in np.lexsort((y_levels, x_levels)).tolist():
        node = higher = int(top - 1 - y_levels[item])  # numbered from the top, so that a prefix is all that is higher
        while node:
            discordant += tree[node] * weights[item]
            node &= node - 1
        node = higher + 1
        while node <= top:
            tree[node] += weights[item]
            node += node & -node
    ordered_pairs = weights.sum(axis=0) ** 2
    differ_in_x, differ_in_y, differ_in_either = (
        (ordered_pairs - (_totals(weights, levels) ** 2).sum(axis=0)) / 2
        for levels in (x_levels, y_levels, _levels(x_levels * top + y_levels))
    )
    differ_in_both = differ_in_x + differ_in_y - differ_in_either
    return (differ_in_both - 2 * discordant) / np.sqrt(differ_in_x * differ_in_y)


def average_precision(weights: np.ndarray, scores: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """Items with equal scores are retrieved together."""
    levels = _levels(-scores)
    hits, retrieved = _totals(weights * relevant[:, None], levels), _totals(weights, levels).cumsum(axis=0)
    return (hits * hits.cumsum(axis=0) / np.maximum(retrieved, 1)).sum(axis=0) / hits.sum(axis=0)


def f1(weights: np.ndarray, gold: np.ndarray, predicted: np.ndarray, labels: Sequence[object] = (True,)) -> np.ndarray:
    """The mean F1 of `labels`, each weighted by how often it is the right one."""
    is_right, is_predicted = (np.array([side == label for label in labels], float) for side in (gold, predicted))
    support = is_right @ weights
    each = 2 * (is_right * is_predicted) @ weights / np.maximum(support + is_predicted @ weights, 1)
    return (each * support).sum(axis=0) / support.sum(axis=0)


def f1_of_means(weights: np.ndarray, precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    p, r = mean(weights, precision), mean(weights, recall)
    return np.where(p + r > 0, 2 * p * r / (p + r), 0)


def _levels(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _totals(weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The weight of each level in each sample."""
    from scipy.sparse import csr_array

    items = len(levels)
    return csr_array((np.ones(items), (levels, np.arange(items))), (levels.max() + 1, items)) @ weights


def _midranks(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    levels = _levels(values)
    totals = _totals(weights, levels)
    return (totals.cumsum(axis=0) - totals / 2)[levels]


def _correlation(weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    def total(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij,ij->j", weights, *np.broadcast_arrays(first, second, weights)[:2])

    # Measured from a value that the sample has, a constant is exactly 0, and not rounding noise.
    drawn = weights.argmax(axis=0)[None]
    x, y = (side - np.take_along_axis(np.broadcast_to(side, weights.shape), drawn, 0) for side in (x, y))
    x, y = (side - np.einsum("ij,ij->j", weights, side) / weights.sum(axis=0) for side in (x, y))
    return total(x, y) / np.sqrt(total(x, x) * total(y, y))
