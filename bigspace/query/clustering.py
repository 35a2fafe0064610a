"""Grouping words by cosine: spherical k-means for any number, and methods on all distances for a list."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError, unknown
from bigspace.query.base import BaseSpace, Words
from bigspace.query.best import Best
from bigspace.query.parallel import slices, spread
from bigspace.query.rows import Matrix, Rows, dense, is_dense, sparse, unit_rows
from bigspace.query.search import how_many

LINKAGES = ("ward", "average", "complete")
MOST_WORDS = {"kmeans": np.inf, "pam": 3000, **dict.fromkeys(LINKAGES, 10_000)}
MOST_CENTRE_CELLS = 2**27
SAMPLE = 5000  # up to this many words are held at once, and clustered from several starts
STARTS = 10
ROUNDS = 50
SETTLED = 1e-4  # a round that raises the mean cosine by less is the last

Assigned = tuple[np.ndarray, np.ndarray, np.ndarray]  # each row's cluster and cosine, and each cluster's sum


def clusters(
    space: BaseSpace,
    k: int,
    words: Words | None = None,
    *,
    method: str = "kmeans",
    seed: int = 0,
    client: Any = None,
    **filters: Any,
) -> pd.DataFrame:
    """Sorts those of `words`, or of all, that pass the filters into `k` clusters.

    Returns `word`, `cluster` (1 is the largest) and `typicality`, the cosine with the cluster's centre,
    with the most typical words of each cluster first. `method` is kmeans, pam, ward, average or complete.
    """
    among = space.candidates(**filters)
    if words is None:
        rows = np.flatnonzero(space.rows(unit_length=True).filled)
    else:
        rows = np.unique(space.find(words))
        space.require_vectors(rows)
    rows = rows if among is None else rows[among[rows]]
    labels = cluster_rows(space, rows, k, method, seed, client)
    source = space.rows(unit_length=True)
    centres = np.zeros((k, source.shape[1]), np.float32)
    for number, mine in _by_block(source, rows):
        centres += _sums(_part(source, number, rows[mine]), labels[mine], k)
    centres, typicality = unit_rows(centres), np.empty(len(rows))
    for number, mine in _by_block(source, rows):
        cosines = _part(source, number, rows[mine]) @ centres.T
        typicality[mine] = np.minimum(cosines[np.arange(len(cosines)), labels[mine]], 1)
    table = pd.DataFrame({"word": space.names(rows), "cluster": labels + 1, "typicality": typicality})
    return table.sort_values(["cluster", "typicality"], ascending=[True, False], ignore_index=True)


def cluster_rows(
    space: BaseSpace, rows: np.ndarray, k: int, method: str = "kmeans", seed: int = 0, client: Any = None
) -> np.ndarray:
    """Each row's cluster, from 0 for the largest. All rows must have a vector."""
    if method not in MOST_WORDS:
        raise unknown("method", method, MOST_WORDS)
    check_cluster_count(k, len(rows))
    if len(rows) > MOST_WORDS[method]:
        raise BigspaceError(f"{method} takes {MOST_WORDS[method]:,} words at most, not {len(rows):,}. Use kmeans.")
    rows = np.asarray(rows)
    if method == "kmeans":
        labels = _kmeans(space.rows(unit_length=True), rows, k, np.random.default_rng(seed), client)
    elif k in (1, len(rows)):
        labels = np.arange(len(rows)) % k
    elif method == "pam":
        labels = _around_medoids(np.maximum(1 - space.search().cross(rows, rows), 0), k)
    else:
        from scipy.cluster.hierarchy import cut_tree

        labels = cut_tree(hierarchy(space, rows, method), k).ravel()
    _, first, labels, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    return np.argsort(np.lexsort((first, -sizes)))[labels]


def check_cluster_count(k: int, words: int) -> None:
    if not 1 <= k <= words:
        raise BigspaceError(f"{words} words cannot form {k} clusters. Ask for 1 to {words}.")


def hierarchy(space: BaseSpace, rows: np.ndarray, method: str) -> np.ndarray:
    """SciPy's linkage matrix, of 1 - cosine, or for Ward's method of the distances between unit vectors."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    if method not in LINKAGES:
        raise unknown("method", method, LINKAGES)
    distances = 1 - squareform(space.search().cross(rows, rows), checks=False)
    return linkage(np.sqrt(2 * distances) if method == "ward" else distances, method)


def _around_medoids(distances: np.ndarray, k: int) -> np.ndarray:
    """Kaufman and Rousseeuw's PAM: medoids chosen greedily, then the best swap for as long as one helps."""
    medoids: list[int] = []
    nearest = np.full(len(distances), 2, np.float32)
    for _ in range(k):
        costs = np.minimum(distances, nearest).sum(axis=1, dtype=np.float64)
        costs[medoids] = np.inf
        medoids.append(int(costs.argmin()))
        nearest = np.minimum(nearest, distances[medoids[-1]])
    while True:
        labels = distances[medoids].argmin(axis=0)
        nearest, second = np.sort(distances[medoids], axis=0)[:2, :, None]
        # Adding a candidate helps any word; removing a medoid hurts only its own.
        kept = np.minimum(distances, nearest)
        changes = _sums(np.minimum(distances, second) - kept, labels, k) + (kept - nearest).sum(axis=0)
        leaving, coming = np.unravel_index(changes.argmin(), changes.shape)
        if changes[leaving, coming] > -1e-4:
            labels[medoids] = np.arange(k)
            return labels
        medoids[leaving] = int(coming)


def _kmeans(source: Rows, rows: np.ndarray, k: int, rng: np.random.Generator, client: Any) -> np.ndarray:
    if k * source.shape[1] > MOST_CENTRE_CELLS:
        raise BigspaceError(f"{k:,} centres of {source.shape[1]:,} dimensions are too large. Ask for fewer clusters.")
    if len(rows) <= SAMPLE:
        matrix = source.take(rows)
        if not is_dense(matrix):
            matrix = matrix[:, np.unique(matrix.indices)]
        runs = (_refine(lambda centres: [_assign(matrix, centres)], _seeds(matrix, k, rng)) for _ in range(STARTS))
        return max(runs, key=lambda run: run[1])[0]
    order = np.argsort(rows)
    parts = [(number, rows[order[mine]]) for number, mine in _by_block(source, rows[order])]
    sample = source.take(rng.choice(rows, min(len(rows), max(SAMPLE, 2 * k)), replace=False))
    labels, _ = _refine(
        lambda centres: spread(partial(_assign_part, source, centres), parts, client), _seeds(sample, k, rng)
    )
    return labels[np.argsort(order)]


def _seeds(matrix: Matrix, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few rows drawn far from the centres so far, the one that helps most is next."""
    gaps, centres = np.full(matrix.shape[0], 2.0), []
    for _ in range(k):
        drawn = dense(matrix[rng.choice(len(gaps), 2 + int(np.log(k)), p=gaps / gaps.sum())])
        options = np.clip(1 - matrix @ drawn.T, 1e-9, gaps[:, None])
        best = options.sum(axis=0).argmin()
        gaps = options[:, best]
        centres.append(drawn[best].copy())
    return np.array(centres)


def _refine(assign: Callable[[np.ndarray], Any], centres: np.ndarray) -> tuple[np.ndarray, float]:
    """Lloyd's rounds. Returns the labels, and the mean cosine of a row with its centre."""
    fit = -np.inf
    for _ in range(ROUNDS):
        labels, cosines, sums = [], [], np.zeros_like(centres)
        for part_labels, part_cosines, part_sums in assign(centres):
            labels.append(part_labels)
            cosines.append(part_cosines)
            sums += part_sums
        centres = np.where(sums.any(axis=1, keepdims=True), unit_rows(sums), centres)
        before, fit = fit, float(np.concatenate(cosines).mean(dtype=np.float64))
        if fit - before < SETTLED:
            break
    return np.concatenate(labels), fit


def _assign(matrix: Matrix, centres: np.ndarray) -> Assigned:
    labels, cosines = np.empty(matrix.shape[0], np.int64), np.empty(matrix.shape[0], np.float32)
    columns = np.ascontiguousarray(centres.T)
    for part in slices(len(labels), max(1, 2**22 // len(centres))):
        products = matrix[part] @ columns
        labels[part], cosines[part] = products.argmax(axis=1), products.max(axis=1)
    return labels, cosines, _sums(matrix, labels, len(centres))


def _assign_part(source: Rows, centres: np.ndarray, part: tuple[int, np.ndarray]) -> Assigned:
    return _assign(_part(source, *part), centres)


def _sums(matrix: Matrix, labels: np.ndarray, k: int) -> np.ndarray:
    members = sparse((np.ones(len(labels), np.float32), (labels, np.arange(len(labels)))), shape=(k, len(labels)))
    return dense(members @ matrix)


def _by_block(source: Rows, rows: np.ndarray) -> list[tuple[int, slice]]:
    """Each block that has some of the ascending `rows`, and which of them."""
    cuts = np.searchsorted(rows, source.starts)
    return [(number, slice(*cuts[number : number + 2])) for number in np.flatnonzero(np.diff(cuts)).tolist()]


def _part(source: Rows, number: int, rows: np.ndarray) -> Matrix:
    matrix, _ = source.block(number)
    return matrix if len(rows) == matrix.shape[0] else matrix[rows - source.starts[number]]


def topics(space: BaseSpace, n: int = 10) -> pd.DataFrame:
    """The `n` weightiest words of each topic of an NMF space: `topic` (1 is the largest), `share`, `word`, `weight`."""
    if not space.store.has("vectors/share"):
        raise BigspaceError("Only an NMF space has topics. Build with reduce.method = nmf, or ask for clusters.")
    shares = space.store.array("vectors/share")
    best = Best(len(shares), how_many(n, len(space)))
    for start, matrix, _ in space.rows("vectors/vectors").blocks():
        best.offer(np.where(matrix > 0, matrix, -np.inf).T, np.arange(start, start + len(matrix)))
    table = space.table(("topic", "word", "weight"), range(1, len(shares) + 1), *best.result())
    table["topic"] = table["topic"].astype(int)
    table.insert(1, "share", shares[table["topic"] - 1])
    return table
