"""Contexts whose features are only known from the corpus: each is a list of (row, feature) events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.accumulate import add_blocks, index_by_row
from bigspace.counting.coded import Coded
from bigspace.counting.contexts.base import Counter, CountRows
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import Words
from bigspace.store.matrix import Block


@dataclass(frozen=True)
class Events:
    """`rows` are numbers of terms, or names if the kind has rows of its own. `tokens` says where each arose."""

    rows: np.ndarray | Coded
    features: Coded
    words: Words
    tokens: np.ndarray
    eligible: np.ndarray | None = None  # whether the feature passes the filters on its word
    amounts: np.ndarray | None = None  # 1 each, unless given

    def row_numbers(self, rows: Vocabulary) -> np.ndarray:
        return rows.encode(self.rows) if isinstance(self.rows, Coded) else self.rows

    def weights(self, scale: int) -> np.ndarray | None:
        return None if self.amounts is None else np.rint(self.amounts * scale).astype(np.int64)


@dataclass(frozen=True)
class EventKind:
    events: Callable[[Lexicon, Shard, ContextConfig], Events]
    per_token: Callable[[ContextConfig], float]  # about how many events a token gives
    own_rows: bool = False
    word_features: bool = False  # features.list names their words, not the features themselves
    rare_features: bool = False  # features.min_count is 1 unless set


@dataclass(frozen=True)
class EventCounter(Counter):
    kind: EventKind

    @property
    def pairs_per_token(self) -> float:
        return 1 if self.kind.own_rows else self.kind.per_token(self.settings)

    @property
    def memory_cost(self) -> float:
        return max(1, self.kind.per_token(self.settings))

    def _counted(self, shard: Shard) -> tuple[Events, np.ndarray, np.ndarray, np.ndarray]:
        """The events, their rows and columns, and which of them are in both vocabularies."""
        events = self.kind.events(self.lexicon, shard, self.settings)
        rows, columns = events.row_numbers(self.rows), self.columns.encode(events.features, events.eligible)
        return events, rows, columns, (rows >= 0) & (columns >= 0)

    def load(self, shards: Sequence[Shard]) -> CountRows:
        parts = []
        for shard in shards:
            events, rows, columns, counted = self._counted(shard)
            given = events.weights(self.scale)
            weights = np.empty(0, np.int64) if given is None else given[counted]
            parts.append((np.minimum(rows[counted], self.rows.shown), columns[counted], weights))
        rows, columns, weights = map(np.concatenate, zip(*parts, strict=True))
        starts, order = index_by_row(rows, self.rows.shown + 1)

        def count(start: int, stop: int, width: int, row_sums: np.ndarray, column_sums: np.ndarray) -> Block:
            mine, indptr = order[starts[start] : starts[stop]], starts[start : stop + 1] - starts[start]
            block = Block(indptr, columns[mine], weights[mine] if len(weights) else np.ones(len(mine), np.int64))
            row_sums += np.diff(np.concatenate([[0], np.cumsum(block.data)])[indptr])
            np.add.at(column_sums, block.indices, block.data)
            return add_blocks([block], width)

        return count

    def occurrences(self, shard: Shard) -> tuple[Words, np.ndarray, np.ndarray]:
        events, _, columns, counted = self._counted(shard)
        return events.words, events.tokens[counted], columns[counted]
