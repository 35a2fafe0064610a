"""Real co-occurrence frequencies of some words: the stored ones if they are real, or else counted anew."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bigspace.errors import unknown
from bigspace.query.base import BaseSpace
from bigspace.query.origin import Origin, Surroundings, Window, distances, has_pos, narrowed, numbered, occurrences
from bigspace.query.parallel import slices, spread
from bigspace.query.rows import Matrix, sparse
from bigspace.scoring.measures import MEASURES, Cells

if TYPE_CHECKING:
    from bigspace.corpus.parsed import Shard
    from bigspace.counting.words import WordSource

USUAL_WINDOW = 4
PAIRS_AT_ONCE = 2**21


def association(cells: Cells, measure: str) -> np.ndarray:
    """The measure by its plain formula: no smoothing, and negative where a pair is rarer than chance."""
    check_measure(measure)
    scores = MEASURES[_name(measure)].function(cells)
    if _name(measure) == "binary":
        return scores * (cells.o > 0)
    return np.maximum(scores, 0) if _name(measure) == "ppmi" else scores


def check_measure(measure: str) -> None:
    """Raises for an unknown one, before the corpus is read."""
    if _name(measure) not in MEASURES:
        raise unknown("measure", measure, MEASURES)


def _name(measure: str) -> str:
    return measure.lower().replace("-", "_")


@dataclass(frozen=True)
class Cooccurrences:
    """`counts` has a row for each word asked for and a column for each of `names`."""

    counts: Matrix
    names: np.ndarray
    row_totals: np.ndarray
    column_totals: np.ndarray
    total: float

    @property
    def cells(self) -> Cells:
        counts = self.counts
        rows = np.repeat(self.row_totals, np.diff(counts.indptr))
        return Cells(counts.data.astype(np.float64), rows, self.column_totals[counts.indices], self.total)

    def scores(self, measure: str) -> Matrix:
        """A CSR array like `counts`. Only pairs that occur have a score."""
        counts = self.counts
        return sparse((association(self.cells, measure), counts.indices, counts.indptr), shape=counts.shape)

    def among_terms(self, space: BaseSpace) -> "Cooccurrences":
        """With the space's terms as the columns."""
        row_of = space.lookup.row_of
        rows = np.array([row_of.get(name, -1) for name in self.names.tolist()])
        columns = np.flatnonzero(rows >= 0)
        moves = sparse((np.ones(len(columns)), (columns, rows[columns])), shape=(len(rows), len(space)))
        counts = (self.counts @ moves).sorted_indices()
        return replace(
            self, counts=counts, names=np.array(space.words, object), column_totals=self.column_totals @ moves
        )


def has_real_counts(space: BaseSpace, *, of_words: bool = False) -> bool:
    """Whether the stored counts are plain frequencies, and perhaps also whether they have all pairs of words."""
    if "counts" not in space.store.groups or len(space.contexts) != 1:
        return False
    (context,), (subsample,) = space.contexts, space.store.stages["vocabulary"]["subsample"]
    if "count" in space.store.attributes["corpus"]["columns"]:
        return True
    select = space.store.attributes["config"]["select"]
    lost_cells = any(select.get(key) for key in ("min_cell", "top_contexts", "keep", "band", "min_column_cells"))
    if 0 < subsample < 1 or context["kind"] == "region" or (of_words and lost_cells):
        return False
    if context["kind"] in ("window", "sentence"):
        return context["columns"] == "word" and (context["kind"] == "sentence" or context["weights"] == "flat")
    return not of_words


def stored(space: BaseSpace, rows: np.ndarray, context: int = 0) -> Cooccurrences:
    """The counts of one of the space's contexts, with the marginals of the whole corpus."""
    store = space.store
    columns = slice(*np.searchsorted(store.array("features/context"), [context, context + 1]))
    return Cooccurrences(
        space.rows("counts").take(rows)[:, columns],
        space.features[columns],
        store.array("marginals/rows")[rows, context],
        store.array("features/marginal", columns),
        store.stages["count"]["totals"][context],
    )


def recounted(space: BaseSpace, rows: np.ndarray, window: Window, client: Any = None) -> Cooccurrences:
    """Flat windows within sentences. A context's expected share is its share of the words in the corpus."""
    offsets, origin = distances(window), Origin.of(space.store)
    distinct, places = np.unique(rows, return_inverse=True)
    names, frequency = origin.context_words
    count = partial(_count_shard, origin.source, pa.array(space.names(distinct), pa.string()), names, offsets)
    counts = add_up(spread(count, origin.source.corpus.shards, client))[places]
    span = float(len(offsets))
    return Cooccurrences(
        counts[:, :-1],
        names.to_numpy(zero_copy_only=False),
        counts.sum(axis=1) * 1.0,
        span * frequency,
        span * origin.total,
    )


def _count_shard(
    source: "WordSource", nodes: pa.Array, contexts: pa.Array, offsets: np.ndarray, shard: "Shard"
) -> Matrix:
    """One more column, the last, counts the words that are no contexts."""
    words, features = source.read(shard, ["document", "sentence"]), source.config.features
    words = narrowed(words, source.config.terms, nodes)
    tokens, rows = occurrences(words, source.config.terms, nodes)
    shape = len(nodes), len(contexts) + 1
    if not len(tokens):
        return sparse(shape, dtype=np.int64)
    around = Surroundings(words, tokens)

    def count(some: slice) -> Matrix:
        whose, neighbours = around.at(offsets[some])
        columns = numbered(words.terms(features.unit)[neighbours], contexts)
        columns[(columns < 0) | ~has_pos(words, features, neighbours)] = len(contexts)
        if shape[0] * shape[1] < 4 * len(columns):  # as for "the", whose pairs would take long to sort
            return sparse(np.bincount(rows[whose] * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape))
        return sparse((np.ones(len(columns), np.int64), (rows[whose], columns)), shape=shape)

    return add_up(map(count, slices(len(offsets), max(1, PAIRS_AT_ONCE // len(tokens)))))


def add_up(matrices: Iterable[Matrix]) -> Matrix:
    """Adds sparse matrices of like size first, so that the growing sum is not copied for each."""
    held: list[Matrix] = []
    for matrix in matrices:
        while held and held[-1].nnz <= 2 * matrix.nnz:
            matrix = matrix + held.pop()
        held.append(matrix)
    return sum(reversed(held[:-1]), held[-1])


def cooccurrences(
    space: BaseSpace, rows: np.ndarray, window: Window | None = None, client: Any = None
) -> Cooccurrences:
    """Of these rows' words with every term. Without a `window`, real stored counts serve, or else 4+4 words."""
    if window is None and has_real_counts(space, of_words=True):
        return stored(space, np.asarray(rows)).among_terms(space)
    return recounted(space, np.asarray(rows), USUAL_WINDOW if window is None else window, client).among_terms(space)
