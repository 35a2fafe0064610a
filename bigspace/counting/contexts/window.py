"""Neighbouring words as contexts: within a window, or in the whole sentence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.accumulate import BOUNDARY, accumulator, count_windows, index_by_row
from bigspace.counting.contexts.base import FEATURE_SEPARATOR, Counter, CountRows
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import Words
from bigspace.errors import BigspaceError
from bigspace.jit import kernel
from bigspace.store.matrix import Block

MAX_SENTENCE_WORDS = 10_000  # a sentence's pairs grow with the square of its length
USUAL_SENTENCE_WORDS = 25


def window_weights(settings: ContextConfig) -> list[list[Fraction]]:
    """For the left and the right side, the weight at each distance."""
    if settings.kind == "sentence":
        return [[Fraction(1)] * MAX_SENTENCE_WORDS] * 2

    def weight(distance: int, size: int) -> Fraction:
        if isinstance(settings.weights, list):
            return Fraction(repr(settings.weights[distance - 1]))
        named = {"flat": Fraction(1), "linear": Fraction(size + 1 - distance), "harmonic": Fraction(1, distance)}
        return named[settings.weights]

    return [[weight(d, size) for d in range(1, size + 1)] for size in (settings.left, settings.right)]


def window_scale(settings: ContextConfig, words: int) -> int:
    """The factor that makes all weights whole, or else the finest with which no sum can overflow."""
    weights = [weight for side in window_weights(settings) for weight in side]
    room = min(2**62 // (max(words, 1) * sum(weights)), 2**52 // max(weights))
    if room < 1:
        raise BigspaceError("context.weights are too large to be summed exactly. Scale them down.")
    exact = math.lcm(*(weight.denominator for weight in weights))
    return exact if exact <= room else 1 << int(room).bit_length() - 1


def _slot_names(settings: ContextConfig) -> list[list[str]]:
    """For each side and distance, what a column's name says of it."""
    sizes = [len(side) for side in window_weights(settings)]
    if settings.columns == "position" and settings.kind == "window":
        return [[f"{sign}{d}" for d in range(1, size + 1)] for sign, size in zip("LR", sizes, strict=True)]
    return [[sign if settings.columns != "word" else ""] * size for sign, size in zip("LR", sizes, strict=True)]


def _distinct_slots(settings: ContextConfig) -> list[str]:
    return list(dict.fromkeys(name for side in _slot_names(settings) for name in side))


def _named(slot: str, words: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(slot, words, FEATURE_SEPARATOR) if slot else words


def window_features(settings: ContextConfig, words: Vocabulary) -> tuple[pa.Table, np.ndarray]:
    """An entry for each feature word in each slot, and whether the word is among those wanted."""
    slots = _distinct_slots(settings)
    counts = {"frequency": words.frequency, "eligible": words.eligible}
    entries = pa.concat_tables(pa.table({"name": _named(slot, words.names)} | counts) for slot in slots)
    return entries, np.tile(np.arange(len(words)) < words.shown, len(slots))


@dataclass(frozen=True)
class WindowCounter(Counter):
    @property
    def pairs_per_token(self) -> float:
        return USUAL_SENTENCE_WORDS if self.settings.kind == "sentence" else self.settings.left + self.settings.right

    @cached_property
    def _column_of(self) -> np.ndarray:
        names = self.lexicon.features.names
        found = np.stack([self.columns.find(_named(slot, names)) for slot in _distinct_slots(self.settings)])
        return np.hstack([found, found + len(self.columns)])

    @cached_property
    def _shape(self) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's `weights` and `slots`."""
        sides, number_of = window_weights(self.settings), _distinct_slots(self.settings).index
        weights = np.zeros((2, max(map(len, sides))), np.int64)
        slots = np.zeros(weights.shape, np.int32)
        for side, names in enumerate(_slot_names(self.settings)):
            weights[side, : len(names)] = [round(weight * self.scale) for weight in sides[side]]
            slots[side, : len(names)] = [number_of(name) for name in names]
        return weights, slots

    @property
    def _boundary(self) -> str:
        return "sentence" if self.settings.kind == "sentence" else self.settings.boundary

    def _runs_on(self, shard: Shard) -> bool:
        """Whether windows reach from this shard into the one before."""
        crossed = {"nothing": (), "document": ("document",), "paragraph": ("document", "paragraph")}
        return self._boundary in crossed[shard.continues]

    def _positions(self, shard: Shard) -> np.ndarray:
        """The row and the feature at each position, with a BOUNDARY where a window must stop."""
        encoded = self.lexicon.encode(shard, self.settings, ["document", self._boundary])
        words = encoded.words
        gaps = self.settings.skipped == "gap"
        occupied = words.is_word if gaps else (encoded.terms >= 0) | (encoded.features >= 0)
        starts = words.starts(self._boundary)
        positions = _lay_out(encoded.terms, encoded.features, occupied, starts, self.rows.shown)
        if self.settings.kind == "sentence":
            longest = np.diff(np.flatnonzero(positions[1] == BOUNDARY), append=positions.shape[1]).max() - 1
            if longest > MAX_SENTENCE_WORDS:
                raise BigspaceError(
                    f"A sentence has {longest:,} words, and context.kind = sentence takes {MAX_SENTENCE_WORDS:,} "
                    "at most. Use a window, or put each sentence on a line of its own."
                )
        return positions[:, 1:] if self._runs_on(shard) else positions

    def _lead_in(self, shard: Shard) -> np.ndarray:
        """A BOUNDARY, and the positions of earlier shards that this one's windows reach."""
        corpus, reach = self.lexicon.source.corpus, self._shape[0].shape[1]
        lead = np.empty((2, 0), np.int32)
        while self._runs_on(shard) and lead.shape[1] < reach:
            shard = corpus.shards[corpus.position(shard) - 1]
            lead = np.hstack([self._positions(shard)[:, -reach:], lead])
        return np.hstack([_END, lead])

    def load(self, shards: Sequence[Shard]) -> CountRows:
        lead_in = self._lead_in(shards[0])
        # There is room for a boundary after each token, and pages that are never written cost no memory.
        room = np.empty((2, lead_in.shape[1] + sum(2 * shard.tokens + 1 for shard in shards) + 1), np.int32)
        filled = 0
        for part in chain([lead_in], map(self._positions, shards), [_END]):
            room[:, filled : filled + part.shape[1]] = part
            filled += part.shape[1]
        rows, features = room[0, :filled], room[1, :filled]
        starts, positions = index_by_row(rows, self.rows.shown + 1)
        fixed = (positions, features, *self._shape, self._column_of, lead_in.shape[1])

        def count(start: int, stop: int, width: int, row_sums: np.ndarray, column_sums: np.ndarray) -> Block:
            sums = (row_sums, column_sums, accumulator(len(column_sums)))
            return Block(*count_windows(starts[start : stop + 1], *fixed, width, *sums))

        return count

    def occurrences(self, shard: Shard) -> tuple[Words, np.ndarray, np.ndarray]:
        encoded = self.lexicon.encode(shard, self.settings, ["document"])
        tokens = np.flatnonzero(encoded.features >= 0)
        columns = self._column_of[:, encoded.features[tokens]]
        return encoded.words, np.tile(tokens, len(columns)), columns.ravel()


_END = np.array([[-1], [BOUNDARY]], np.int32)


@kernel
def _lay_out(
    terms: np.ndarray, features: np.ndarray, occupied: np.ndarray, starts: np.ndarray, shown: int
) -> np.ndarray:
    positions = np.empty((2, occupied.sum() + len(starts) + 1), np.int32)
    positions[0, 0], positions[1, 0] = -1, BOUNDARY
    filled = 1
    for unit in range(len(starts) - 1):
        if unit:
            positions[0, filled], positions[1, filled] = -1, BOUNDARY
            filled += 1
        for token in range(starts[unit], starts[unit + 1]):
            positions[0, filled], positions[1, filled] = min(terms[token], shown), features[token]
            filled += occupied[token]
    return positions[:, :filled]
