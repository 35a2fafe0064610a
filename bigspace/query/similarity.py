"""Similarities, neighbours and neighbour ranks of words."""

from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace, Words
from bigspace.query.rows import dense


def vector(space: BaseSpace, words: Words) -> np.ndarray:
    """A word's vector, or for a list of words a row each."""
    vectors = dense(space.take(space.find(words)))
    return vectors[0] if isinstance(words, str) else vectors


def similarity(space: BaseSpace, first: str, second: str, *, metric: str = "cosine") -> float:
    """The similarity of two words, or their distance if `metric` is one."""
    search, rows = space.search(metric), space.find([first, second])
    space.require_vectors(rows, search.rows)
    return float(search.paired(rows[:1], rows[1:])[0])


def similarities(
    space: BaseSpace, words: Words, others: Words | None = None, *, metric: str = "cosine"
) -> pd.DataFrame:
    """A matrix of `words` (rows) against `others` (columns), or against themselves."""
    search, rows = space.search(metric), space.find(words)
    columns = rows if others is None else space.find(others)
    space.require_vectors(np.union1d(rows, columns), search.rows)
    values = search.cross(rows, columns)
    if search.metric.column == "distance":
        values[rows[:, None] == columns] = 0
    return pd.DataFrame(values, pd.Index(space.names(rows), name="word"), space.names(columns))


def neighbors(
    space: BaseSpace, words: Words | np.ndarray, n: int = 10, *, metric: str = "cosine", **filters: Any
) -> pd.DataFrame:
    """The `n` terms nearest to each of `words`, as `word`, `neighbor`, and `similarity` or `distance`.

    Parameters
    ----------
    words : a word, a list of words, or an array of one or several vectors.
    metric : cosine, angle, dot, euclidean, manhattan, chebyshev or minkowski:P; or on the sparse scores
        jaccard, lin, jensen_shannon or inclusion.
    filters : `pos`, `min_count`, `max_count` and `among`, as for `candidates`.
    """
    search, among = space.search(metric), space.candidates(**filters)
    columns = "word", "neighbor", search.metric.column
    if isinstance(words, np.ndarray) and words.dtype.kind in "fiu":
        vectors, width = np.atleast_2d(words), search.rows.shape[1]
        if vectors.shape[1:] != (width,) or not np.isfinite(vectors).all() or not vectors.any(axis=1).all():
            raise BigspaceError(f"A vector of this space has {width} finite numbers, not all of them 0.")
        names = [f"vector {number}" for number in range(vectors.shape[0])]
        return space.table(columns, names, *search.nearest(search.rows.as_queries(vectors), n, among))
    rows = space.find(words)
    found, values = search.neighbors(rows, n, among)
    if len(unanswered := rows[found[:, 0] < 0]):
        space.require_vectors(unanswered, search.rows)
    return space.table(columns, space.names(rows), found, values)


def rank(space: BaseSpace, first: Words, second: Words, *, metric: str = "cosine", **filters: Any) -> pd.DataFrame:
    """For each pair, the metric and the neighbour ranks.

    `rank_forward` is the place of the second word among the first one's neighbours, `rank_backward`
    the reverse, and `rank_mean` their mean.
    """
    search, left, right = space.search(metric), space.find(first), space.find(second)
    if len(left) != len(right) and 1 not in (len(left), len(right)):
        raise BigspaceError(f"{len(left)} first words cannot be paired with {len(right)} second words.")
    left, right = np.broadcast_arrays(left, right)
    space.require_vectors(np.union1d(left, right), search.rows)
    ranks = search.ranks(np.append(left, right), np.append(right, left), space.candidates(**filters))
    forward, backward = ranks.astype(int).reshape(2, -1)
    return pd.DataFrame(
        {
            "word1": space.names(left),
            "word2": space.names(right),
            search.metric.column: search.paired(left, right),
            "rank_forward": forward,
            "rank_backward": backward,
            "rank_mean": (forward + backward) / 2,
        }
    )


def ranks_of(scores: np.ndarray) -> np.ndarray:
    """Along the last axis: 1 for the highest score, the mean rank for ties, and the last ranks for NaN."""
    from scipy.stats import rankdata

    return rankdata(-np.where(np.isnan(scores), -np.inf, scores), axis=-1)


def harmonic_mean(*ranks: np.ndarray) -> np.ndarray:
    """Combines rankings such that a word near the top of any one stays near the top."""
    return len(ranks) / np.sum([1 / np.asarray(each, np.float64) for each in ranks], axis=0)
