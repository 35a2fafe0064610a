"""The contexts behind a word's vector, and behind the similarity of two."""

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace, Words
from bigspace.query.rows import Matrix, unit_rows
from bigspace.query.search import how_many


def _scores(space: BaseSpace, rows: np.ndarray) -> Matrix:
    if not space.contexts:
        raise BigspaceError("Imported vectors have no contexts to show. Ask a space that was built from a corpus.")
    return space.take(rows, space.rows("scores"))


def profile(space: BaseSpace, words: Words, n: int = 20) -> pd.DataFrame:
    """The contexts with the highest scores in each word's unreduced row, as `word`, `context` and `score`."""
    rows = space.find(words)
    cells = _scores(space, rows).tocoo()
    order = np.lexsort((cells.col, -cells.data, cells.row))
    order = order[np.arange(len(order)) - np.searchsorted(cells.row, cells.row) < how_many(n, len(order))]
    return pd.DataFrame(
        {
            "word": space.names(rows[cells.row[order]]),
            "context": space.features[cells.col[order]],
            "score": cells.data[order].astype(np.float64),
        }
    )


def explain(space: BaseSpace, first: str, second: str, n: int = 20) -> pd.DataFrame:
    """The shared contexts that add most to the cosine of two words' unreduced rows.

    Returns `context`, each word's score for it (`score1`, `score2`), and `contribution`. The contributions
    of all shared contexts add up to that cosine.
    """
    scores = _scores(space, space.find([first, second])).astype(np.float64)
    shared = np.intersect1d(scores[[0]].indices, scores[[1]].indices)
    contributions = unit_rows(scores)[:, shared].toarray().prod(axis=0)
    order = np.argsort(-contributions, kind="stable")[: how_many(n, len(shared))]
    values = scores[:, shared[order]].toarray()
    return pd.DataFrame(
        {
            "context": space.features[shared[order]],
            "score1": values[0],
            "score2": values[1],
            "contribution": contributions[order],
        }
    )
