"""The sentences behind a word, or behind a word with one of its contexts."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace
from bigspace.query.origin import Origin, Surroundings, Window, occurrences, sides, text_between
from bigspace.query.parallel import spread
from bigspace.query.search import at_least_one

if TYPE_CHECKING:
    from bigspace.corpus.parsed import Shard
    from bigspace.counting.contexts.events import EventCounter
    from bigspace.counting.words import Words, WordSource

COLUMNS = ["document", "left", "keyword", "right"]
MOST_TOKENS = 100  # to each side; in tokenised text, a "sentence" may be a whole book
WHOLE_SENTENCE = (-(2**40), 2**40)


def concordance(
    space: BaseSpace, word: str, context: str | None = None, n: int | None = 20, *, window: Window | None = None
) -> pd.DataFrame:
    """The first `n` occurrences of `word` (None for all), as `document`, `left`, `keyword` and `right`.

    `left` and `right` are the rest of the sentence. A `context` keeps the occurrences that have it: a word
    in the same sentence, or within `window`; or any column of the space, such as "dobj-1/chase".
    """
    origin, term = Origin.of(space.store), space.names(space.find(word))[0]
    if window is not None and context is None:
        raise BigspaceError("A window says how near the context must be, so give a context word too.")
    search, wanted = _search(space, origin, term, context, window), 2**62 if n is None else at_least_one(n)
    tables = []
    with closing(spread(partial(search.lines, wanted), origin.source.corpus.shards)) as found:
        for table in found:
            if table is not None:
                tables.append(table[:wanted])
                if (wanted := wanted - len(table)) <= 0:
                    break
    return pa.concat_tables(tables).to_pandas() if tables else pd.DataFrame(columns=COLUMNS)


@dataclass(frozen=True)
class _Search:
    """`near` is a word that must lie within `reach`. `confirm` finds the tokens that have a column's context."""

    source: WordSource
    term: str | None
    near: str | None = None
    reach: tuple[int, int] = WHOLE_SENTENCE
    confirm: Callable[[Shard], np.ndarray] | None = None

    def lines(self, most: int, shard: Shard) -> pa.Table | None:
        words = self.source.read(shard, ["document", "sentence"])
        tokens = self._candidates(words)
        if self.confirm and len(tokens):
            tokens = self.confirm(shard)
        if not len(tokens := tokens[:most]):
            return None
        corpus, starts = self.source.corpus, words.starts("sentence")
        sentences, first, stop = np.searchsorted(starts, tokens, "right"), tokens, tokens + 1
        if merges := words.merges:
            first, stop = np.arange(len(words)), np.arange(1, len(words) + 1)
            first[merges.heads] = np.minimum.reduceat(merges.members, merges.starts[:-1])
            stop[merges.heads] = np.maximum.reduceat(merges.members, merges.starts[:-1]) + 1
            first, stop = first[tokens], stop[tokens]
        begin, end = (
            np.maximum(starts[sentences - 1], first - MOST_TOKENS),
            np.minimum(starts[sentences], stop + MOST_TOKENS),
        )
        text = words.table.append_column("space", corpus.tokens(shard, ["space"])["space"])
        documents = corpus.documents(shard)
        ids = documents["id"].take(pc.index_in(words.numbers("document")[tokens], documents["document"]))
        return pa.table(
            [ids, *(text_between(text, *span) for span in ((begin, first), (first, stop), (stop, end)))], COLUMNS
        )

    def _candidates(self, words: Words) -> np.ndarray:
        if self.term is None:
            return np.arange(len(words))
        tokens, _ = occurrences(words, self.source.config.terms, pa.array([self.term]))
        if self.near is None or not len(tokens):
            return tokens
        around = Surroundings(words, tokens)
        others = np.searchsorted(
            around.positions, occurrences(words, self.source.config.features, pa.array([self.near]))[0]
        )

        def any_between(low: int, high: int) -> np.ndarray:
            ends = np.maximum(around.places + low, around.first), np.minimum(around.places + high + 1, around.stop)
            return np.searchsorted(others, ends[0]) < np.searchsorted(others, ends[1])

        low, high = self.reach
        return tokens[any_between(low, min(high, -1)) | any_between(max(low, 1), high)]


def _search(space: BaseSpace, origin: Origin, term: str, context: str | None, window: Window | None) -> _Search:
    source, settings = origin.source, origin.source.config.context
    if settings[0].kind == "pair_pattern":
        if context is not None and context not in space.features:
            raise BigspaceError(f"{context!r} is no pattern of this space. `profile` lists a pair's patterns.")
        return _Search(source, None, confirm=_events(origin, 0, term, context))
    if context is None:
        return _Search(source, term)
    if window is None and len(columns := np.flatnonzero(space.features == context)):
        number = int(space.store.array("features/context")[columns[0]])
        mine, (slot, _, word) = settings[number], context.partition("/")
        if mine.kind in ("region", "dependency"):
            near = None if mine.kind == "region" else word if mine.typed else context
            return _Search(source, term, near, confirm=_events(origin, number, term, context))
        if mine.columns != "word" and (found := re.fullmatch(r"([LR])(\d*)", slot)):
            farthest = WHOLE_SENTENCE[1] if mine.kind == "sentence" else mine.left if found[1] == "L" else mine.right
            low, high = int(found[2] or 1), int(found[2] or farthest)
            return _Search(source, term, word, (-high, -low) if found[1] == "L" else (low, high))
    if not origin.is_context_word(context):
        known = source.config.features.unit != source.config.terms.unit and origin.is_context_word(context.lower())
        context = context.lower() if known else space.names(space.find(context))[0]
    left, right = (WHOLE_SENTENCE[1],) * 2 if window is None else sides(window)
    return _Search(source, term, context, (-left, right))


def _events(origin: Origin, number: int, term: str, context: str | None) -> Callable[[Shard], np.ndarray]:
    from bigspace.counting.layout import Layout

    counter = Layout.load(origin.store, origin.source.config, origin.source.corpus).counters()[number]
    return partial(_tokens_of_events, counter, int(counter.rows.find(pa.array([term]))[0]), context)  # type: ignore[arg-type]


def _tokens_of_events(counter: EventCounter, row: int, context: str | None, shard: Shard) -> np.ndarray:
    from bigspace.counting.contexts.region import split_names

    events = counter.kind.events(counter.lexicon, shard, counter.settings.model_copy(update={"subsample": 0}))
    mine = np.flatnonzero(events.row_numbers(counter.rows) == row)
    if context is not None:
        features = events.features[mine]
        if counter.settings.kind == "region":
            features = features.map(lambda names: split_names(names)[0])
        mine = mine[features.isin([context])]
    return np.unique(events.tokens[mine])
