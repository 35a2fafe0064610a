"""What words bring to mind: first-order association and similarity, ranked together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import unknown
from bigspace.query.base import BaseSpace, Words
from bigspace.query.cooccurrence import check_measure, cooccurrences
from bigspace.query.origin import Window
from bigspace.query.parallel import slices
from bigspace.query.rows import sparse
from bigspace.query.search import Found, as_mask, how_many
from bigspace.query.similarity import harmonic_mean

METHODS = ("combined", "collocation", "similarity")
SCORES_AT_ONCE = 2**24


def associates(
    space: BaseSpace,
    word: str,
    n: int = 10,
    *,
    measure: str = "log_likelihood",
    window: Window | None = None,
    **filters: Any,
) -> pd.DataFrame:
    """The words that go with `word` as collocates or as neighbours, by the harmonic mean of the two ranks.

    A word that is never seen with it more often than chance has no `rank_collocate`.
    """
    rows, among = space.find(word), space.candidates(**filters)
    space.require_vectors(rows)
    (scores,) = _scores(space, rows[None], among, "combined", measure, window)
    found, ranks = _best(scores, how_many(n, len(space)))
    as_collocate, as_neighbor = np.where(np.isfinite(ranks), ranks, np.nan)
    return pd.DataFrame(
        {
            "word": space.words[rows[0]],
            "associate": space.names(found),
            "rank_collocate": pd.array(as_collocate, "Int64"),
            "rank_neighbor": pd.array(as_neighbor, "Int64"),
            "rank": harmonic_mean(*ranks),
        }
    )


def reverse_association(
    space: BaseSpace,
    cues: Words,
    n: int = 10,
    *,
    method: str | None = None,
    measure: str = "log_likelihood",
    window: Window | None = None,
    **filters: Any,
) -> pd.DataFrame:
    """The words that all the `cues` point to, as wheel, driver and bus point to car.

    `method` is collocation, similarity, or combined, which is the default unless the vectors were imported.
    """
    rows, among = space.find(cues), space.candidates(**filters)
    space.require_vectors(rows)
    (found,), (scores,) = reverse_rows(space, rows[None], n, among, method=method, measure=measure, window=window)
    return pd.DataFrame({"word": space.names(found[found >= 0]), "score": scores[found >= 0]})


def reverse_rows(
    space: BaseSpace,
    cues: np.ndarray,
    k: int,
    among: np.ndarray | None = None,
    *,
    method: str | None = None,
    measure: str = "log_likelihood",
    window: Window | None = None,
) -> Found:
    """For each row of `cues` (-1 for unknown words), the `k` best rows and their scores, the highest first.

    The combined score is the mean reciprocal rank, which is 1 over the harmonic mean of the ranks.
    """
    method = method or ("combined" if space.contexts else "similarity")
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    k = how_many(k, len(space))
    found, values = np.full((len(cues), k), -1), np.full((len(cues), k), np.nan)
    for item, scores in enumerate(_scores(space, np.asarray(cues), among, method, measure, window)):
        rows, ranks = _best(scores, k)
        found[item, : len(rows)] = rows
        values[item, : len(rows)] = scores[0][rows] if len(scores) == 1 else 1 / harmonic_mean(*ranks)
    return found, values


def _scores(
    space: BaseSpace, cues: np.ndarray, among: np.ndarray | None, method: str, measure: str, window: Window | None
) -> Iterator[np.ndarray]:
    """For each item, a row for each model with every term's score. Minus infinity rules a term out."""
    items, places = np.nonzero(cues >= 0)
    distinct, columns = np.unique(cues[items, places], return_inverse=True)
    shares = 1 / np.bincount(items)[items]
    means = sparse((shares, (items, columns)), shape=(len(cues), len(distinct)), dtype=np.float32)
    if method != "similarity":
        check_measure(measure)
        counted = cooccurrences(space, distinct, window)
        strength, cells = counted.scores(measure), counted.cells
        # The logarithm lets a word that goes with every cue beat one that goes very strongly with one.
        strength.data = np.log1p(np.maximum(strength.data, 0) * (cells.o > cells.e)).astype(np.float32)
    if method != "collocation":
        search = space.search()
        vectors = search.rows.take(distinct)
    barred = np.zeros(len(space), bool) if among is None else ~as_mask(among, len(space))
    for part in slices(len(cues), max(1, SCORES_AT_ONCE // len(space))):
        models = []
        if method != "similarity":
            collocation = (means[part] @ strength).toarray()
            models.append(np.where(collocation > 0, collocation, -np.inf))
        if method != "collocation":
            models.append(search.closeness(means[part] @ vectors))
        for own, *rows in zip(cues[part], *models, strict=True):
            scores = np.where(barred | (own < 0).all(), -np.inf, rows)
            scores[:, own[own >= 0]] = -np.inf
            yield scores


def _best(scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The `k` best columns, and their rank in each row. Ties share the lowest rank."""
    ordered, size = np.sort(scores, axis=1), scores.shape[1]
    # The harmonic mean of two ranks lies between the better one and twice that, so no others can win.
    bar = ordered[:, [max(0, size - 2 * k)]]
    columns = np.flatnonzero(((scores >= bar) & (scores > -np.inf)).any(axis=0))
    higher = [size - np.searchsorted(row, own, "right") for row, own in zip(ordered, scores[:, columns], strict=True)]
    ranks = np.where(scores[:, columns] > -np.inf, np.add(higher, 1.0), np.inf)
    order = np.argsort(harmonic_mean(*ranks), kind="stable")[:k]
    return columns[order], ranks[:, order]
