"""A word's collocates, its word sketch, and the strongest adjacent pairs of the corpus."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace, Words
from bigspace.query.cooccurrence import (
    USUAL_WINDOW,
    Cooccurrences,
    add_up,
    association,
    check_measure,
    cooccurrences,
    has_real_counts,
    recounted,
    stored,
)
from bigspace.query.origin import Origin, Window, has_pos, numbered
from bigspace.query.parallel import spread
from bigspace.query.rows import Matrix, sparse
from bigspace.query.search import at_least_one
from bigspace.store.location import Path
from bigspace.store.matrix import balanced_ranges
from bigspace.store.tables import create_file

if TYPE_CHECKING:
    from bigspace.corpus.parsed import Shard
    from bigspace.counting.words import WordSource

PAIRS_IN_MEMORY = 2**26


def collocates(
    space: BaseSpace,
    words: Words,
    n: int = 20,
    *,
    measure: str = "log_likelihood",
    window: Window | None = None,
    min_observed: float = 1,
    **filters: Any,
) -> pd.DataFrame:
    """The `n` strongest collocates of each word, as `word`, `collocate`, `observed`, `expected` and `score`.

    Parameters
    ----------
    measure : any association measure, by its plain formula.
    window : words to each side, or (left, right), within the sentence. By default the space's own counts
        serve if they are real frequencies; otherwise a window of 4 is counted in the parsed corpus.
    min_observed : leaves out rarer pairs, which measures such as pmi favour.
    filters : `pos`, `min_count`, `max_count` and `among`, as for `candidates`.
    """
    rows, among = np.array(list(dict.fromkeys(space.find(words)))), space.candidates(**filters)
    _check(measure, n)
    if among is not None:
        counted = cooccurrences(space, rows, window)
    elif window is None and has_real_counts(space):
        counted = stored(space, rows)
    else:
        counted = recounted(space, rows, USUAL_WINDOW if window is None else window)
    table = _ranked(space.names(rows), counted, measure, min_observed, among)
    return table.groupby("word", sort=False).head(n).reset_index(drop=True)


def sketch(
    space: BaseSpace,
    word: str,
    n: int = 5,
    *,
    measure: str = "log_likelihood",
    relations: int = 12,
    min_observed: float = 1,
) -> pd.DataFrame:
    """A word sketch: as `collocates`, for each of the word's commonest `relations` in a dependency space.

    In "dobj", the collocate is the word's object; in "dobj-1", the word is the collocate's.
    """
    rows, rates = space.find(word), space.store.stages.get("vocabulary", {}).get("subsample", [])
    typed = [
        number
        for number, (context, rate) in enumerate(zip(space.contexts, rates, strict=True))
        if context["kind"] == "dependency" and context["typed"] and not 0 < rate < 1
    ]
    if not typed:
        raise BigspaceError("A sketch needs typed dependencies without subsampling. Build a space with -c dependency.")
    _check(measure, n)
    table = _ranked(space.names(rows), stored(space, rows, typed[0]), measure, 0)
    parts = [name.partition("/") for name in table["collocate"]]
    table.insert(1, "relation", [relation for relation, _, _ in parts])
    table["collocate"] = [collocate for _, _, collocate in parts]
    sizes = table.groupby("relation")["observed"].sum().nlargest(relations)
    table = table[table["relation"].isin(sizes.index) & (table["observed"] >= min_observed)]
    table = table.sort_values("relation", key=lambda names: sizes.index.get_indexer(names), kind="stable")
    return table.groupby("relation").head(n).reset_index(drop=True)


def _check(measure: str, n: int) -> None:
    check_measure(measure)
    at_least_one(n)


def _ranked(
    words: list[str], counted: Cooccurrences, measure: str, min_observed: float, among: np.ndarray | None = None
) -> pd.DataFrame:
    cells, (rows, columns) = counted.cells, counted.counts.tocoo().coords
    scores = association(cells, measure)
    kept = np.flatnonzero((cells.o >= min_observed) & (True if among is None else among[columns]))
    kept = kept[np.lexsort((columns[kept], -scores[kept], rows[kept]))]
    observed = cells.o[kept]
    return pd.DataFrame(
        {
            "word": np.array(words, object)[rows[kept]],
            "collocate": counted.names[columns[kept]],
            "observed": observed if (observed % 1).any() else observed.astype(np.int64),
            "expected": cells.e[kept],
            "score": scores[kept],
        }
    )


def multiwords(
    space: BaseSpace,
    n: int = 100,
    *,
    measure: str = "log_likelihood",
    min_observed: int = 5,
    output: Path | None = None,
    client: Any = None,
    **filters: Any,
) -> pd.DataFrame:
    """The strongest pairs of adjacent terms in the corpus, as `first`, `second`, `observed`, `expected`, `score`.

    Where the space knows parts of speech, both are content words unless `pos` names others, or "any".
    `output` names a file for the list, as `terms.multiwords` takes it.
    """
    source, lookup = Origin.of(space.store).source, space.lookup
    _check(measure, n)
    if output and lookup.unit == "stem":
        raise BigspaceError("terms.multiwords takes forms or lemmas, not stems. Use a space with another terms.unit.")
    if lookup.pos is not None and not filters.get("pos") and (lookup.pos == "NOUN").any():
        filters["pos"] = "content"
    filters["min_count"] = max(filters.get("min_count") or 0, min_observed)
    among = space.candidates(**filters)
    if output:
        space.check_output(output)
    assert lookup.frequency is not None and among is not None
    best = []
    # Each pass over the corpus takes as many first words as memory allows.
    for start, stop in balanced_ranges(np.minimum(lookup.frequency, len(space)) * among + 1, PAIRS_IN_MEMORY):
        firsts = np.zeros(len(space), bool)
        firsts[start:stop] = among[start:stop]
        count = partial(
            _adjacent, source, pa.array(space.words, pa.string()), np.append(firsts, False), np.append(among, False)
        )
        counts = add_up(spread(count, source.corpus.shards, client))
        row_totals, column_totals = counts.sum(axis=1) * 1.0, counts.sum(axis=0) * 1.0
        counts = counts[:-1, :-1]
        counts.data[counts.data < min_observed] = 0
        counts.eliminate_zeros()
        counted = Cooccurrences(counts, np.array(space.words, object), row_totals[:-1], column_totals, row_totals.sum())
        table = _ranked(space.words, counted, measure, min_observed)
        best.append(table[table["observed"] > table["expected"]].nlargest(n, "score"))
    table = pd.concat(best).nlargest(n, "score").reset_index(drop=True)
    table = table.rename(columns={"word": "first", "collocate": "second"})
    if output:
        plain = (lambda term: term.rpartition("_")[0]) if lookup.unit == "lemma_pos" else str
        lines = (
            f"{plain(first)} {plain(second)}\n" for first, second in zip(table["first"], table["second"], strict=True)
        )
        with create_file(output) as file:
            file.write("".join(dict.fromkeys(lines)).encode())
    return table


def _adjacent(source: "WordSource", names: pa.Array, firsts: np.ndarray, seconds: np.ndarray, shard: "Shard") -> Matrix:
    """Pairs with nothing between them, not even a comma. The last row and column complete the marginals."""
    words, side, other = source.read(shard, ["document", "sentence"]), source.config.terms, len(names)
    tokens = np.flatnonzero(words.is_word)
    terms = numbered(words.terms(side.unit)[tokens], names)
    terms[(terms < 0) | ~has_pos(words, side, tokens)] = other
    counted = words.is_word.copy()
    if words.merges:
        counted[words.merges.members] = True
    # Two words are adjacent if no punctuation and no sentence begins between them.
    stretch = (np.cumsum(~counted) + words.unit_of("sentence"))[tokens]
    adjacent = stretch[:-1] == stretch[1:]
    left, right = terms[:-1][adjacent], terms[1:][adjacent]
    wanted = firsts[left] & seconds[right]
    shape, rest = (other + 1, other + 1), ~wanted
    pairs = sparse((np.ones(wanted.sum(), np.int64), (left[wanted], right[wanted])), shape=shape)
    # Moving the other pairs to the margins counts each twice, once too often in the corner.
    margins = np.bincount(left[rest], minlength=other + 1), np.bincount(right[rest], minlength=other + 1)
    everything, last = np.arange(other + 1), np.full(other + 1, other)
    cells = np.r_[everything, last, other], np.r_[last, everything, other]
    return pairs + sparse((np.r_[*margins, -rest.sum()], cells), shape=shape)
