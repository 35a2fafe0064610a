"""The way back from a space to the parsed corpus that it was counted from.

The counting code brings numba with it, and so is imported only when a query gets this far.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.errors import BigspaceError
from bigspace.store.arrays import read_attributes
from bigspace.store.location import Location, Path
from bigspace.store.matrix import offsets
from bigspace.store.space import SpaceStore
from bigspace.store.tables import refuse_overwriting

if TYPE_CHECKING:
    from bigspace.config import WordsConfig
    from bigspace.corpus.parsed import ParsedCorpus
    from bigspace.counting.coded import Coded
    from bigspace.counting.words import Words, WordSource

MAX_WINDOW = 100
FEW_WORDS = 50

Window = int | tuple[int, int]


class NoText(BigspaceError):
    """The space has no parsed corpus to go back to."""


def find_corpus(store: SpaceStore) -> ParsedCorpus | None:
    """The shards that the space lists: beside it if the two were moved together, or else where they were."""
    from bigspace.corpus.parsed import MANIFEST, ParsedCorpus

    record = store.attributes.get("corpus")
    if record is None:
        return None
    places = [Location(record["location"])]
    if record["beside"] and store.location.is_local:
        places.insert(0, Location.of(f"{store.location}/{record['beside']}"))
    found = next((place for place in places if (place / MANIFEST).exists()), None)
    return ParsedCorpus.from_dict(found, record) if found else None


def refuse_overwriting_corpus(output: Path, corpus: ParsedCorpus) -> None:
    """Raises if `output` lies in the parsed corpus, or is one of the files that it was made from."""
    from bigspace.corpus.parsed import read_shard_table

    refuse_overwriting(output, corpus.location.url)
    target = Location.of(output)
    for shard in corpus.shards if target.exists() else ():
        sources = pc.unique(read_shard_table(corpus.location, "documents", shard.name, ["source"])["source"])
        if pc.any(pc.starts_with(pc.binary_join_element_wise(sources, "/", ""), f"{target}/")).as_py():
            raise BigspaceError(f"{output} is one of the files that the corpus was made from. Choose another name.")


def sides(window: Window) -> tuple[int, int]:
    left, right = window if isinstance(window, tuple | list) else (window, window)
    if min(left, right) < 0 or not 0 < max(left, right) <= MAX_WINDOW:
        raise BigspaceError(f"A window reaches 1 to {MAX_WINDOW} words to one side or both, not {window}.")
    return left, right


@dataclass(frozen=True)
class Origin:
    """The corpus as the space saw it: the same documents, merges and units."""

    store: SpaceStore
    source: WordSource

    @classmethod
    def of(cls, store: SpaceStore) -> Self:
        from bigspace.config import Config
        from bigspace.counting.words import WordSource

        record = store.attributes.get("corpus")
        if record is None or "count" in record["columns"]:
            raise NoText(f"This needs running text, and {store.location} was made from vectors or counts.")
        if (corpus := find_corpus(store)) is None:
            raise NoText(f"This needs the parsed corpus, which is no longer at {record['location']}. Put it back.")
        duplicates = store.matrix("duplicates") if store.has("duplicates") else None
        return cls(store, WordSource(corpus, Config.model_validate(store.attributes["config"]), duplicates))

    @property
    def total(self) -> int:
        """The words in the corpus, rare and stop-listed ones included."""
        return self.store.stages["vocabulary"]["words"]

    def is_context_word(self, word: str) -> bool:
        return pc.index(self.context_words[0], word).as_py() >= 0

    @cached_property
    def context_words(self) -> tuple[pa.Array, np.ndarray]:
        """The words that may be contexts, and their frequencies."""
        from bigspace.counting.vocabulary import Vocabulary

        location = self.store.path("vocabulary")
        words = Vocabulary.load(location / str((read_attributes(location) or {})["vocabularies"][1]))
        return words.names[: words.shown], words.eligible[: words.shown]


def _spelled(words: Words, side: WordsConfig, wanted: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    terms = words.terms(side.unit)
    numbers = pc.index_in(terms.names, wanted).fill_null(-1).to_numpy()
    codes = np.flatnonzero(numbers >= 0).tolist()
    tokens = np.flatnonzero(np.isin(terms.codes, codes, kind="sort") if len(codes) < 8 else numbers[terms.codes] >= 0)
    return tokens, numbers[terms.codes[tokens]]


def occurrences(words: Words, side: WordsConfig, wanted: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that count as one of the `wanted` terms, and as which."""
    tokens, numbers = _spelled(words, side, wanted)
    counted = words.is_word[tokens] & has_pos(words, side, tokens) if len(tokens) else np.zeros(0, bool)
    return tokens[counted], numbers[counted]


def narrowed(words: Words, side: WordsConfig, wanted: pa.Array) -> Words:
    """Only the sentences with a `wanted` term, if they are few: all further work is then on those alone."""
    if len(wanted) > FEW_WORDS or not 0 < len(tokens := _spelled(words, side, wanted)[0]) < len(words) // 200:
        return words
    starts = words.starts("sentence")
    sentences = np.unique(np.searchsorted(starts, tokens, "right"))
    kept = _ranges(starts[sentences - 1], starts[sentences])
    table = words.table.take(kept)
    # As plain strings, the columns lose the dictionary entries that they no longer use.
    columns = [column.cast(pa.string()) if pa.types.is_dictionary(column.type) else column for column in table.columns]
    few = type(words)(pa.table(columns, table.column_names), words.settings)
    few.chosen = None if words.chosen is None else words.chosen[kept]
    return few


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    ends = offsets(stops - starts)
    return np.arange(ends[-1]) + np.repeat(starts - ends[:-1], stops - starts)


def has_pos(words: Words, side: WordsConfig, tokens: np.ndarray) -> np.ndarray:
    return words.text("pos")[tokens].isin(side.pos) if side.pos else np.ones(len(tokens), bool)


def numbered(terms: Coded, names: pa.Array) -> np.ndarray:
    """Each item's place among `names`, or -1. The few names of the items are hashed, not the many others."""
    terms = terms.compact().distinct()
    found = pc.index_in(names, terms.names).fill_null(-1).to_numpy()
    places, known = np.full(len(terms.names), -1, np.int32), np.flatnonzero(found >= 0)
    places[found[known]] = known
    return places[terms.codes]


class Surroundings:
    """The words around some tokens, within their sentences. Punctuation takes no place."""

    def __init__(self, words: Words, tokens: np.ndarray) -> None:
        self.positions, starts = np.flatnonzero(words.is_word), words.starts("sentence")
        words_before, sentences = offsets(words.is_word), words.unit_of("sentence")[tokens]
        self.places = words_before[tokens]
        self.first, self.stop = words_before[starts[sentences]], words_before[starts[sentences + 1]]

    def at(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each word at one of these distances (negative to the left): whose neighbour it is, and its token."""
        left, right = self.first - self.places, self.stop - self.places
        whose = [np.flatnonzero(left <= distance if distance < 0 else right > distance) for distance in distances]
        places = [self.places[some] + distance for some, distance in zip(whose, distances, strict=True)]
        return np.concatenate(whose), self.positions[np.concatenate(places)]


def distances(window: Window) -> np.ndarray:
    left, right = sides(window)
    return np.r_[-left:0, 1 : right + 1]


def text_between(tokens: pa.Table, starts: np.ndarray, stops: np.ndarray) -> pa.Array:
    """The text of each span of a table with the columns `form` and `space`."""
    ends = offsets(stops - starts)
    chosen = tokens.select(["form", "space"]).take(_ranges(starts, stops))
    pieces = pc.binary_join_element_wise(chosen["form"].cast(pa.string()), pc.if_else(chosen["space"], " ", ""), "")
    return pc.utf8_rtrim(
        pc.binary_join(pa.ListArray.from_arrays(ends.astype(np.int32), pieces.combine_chunks()), ""), " "
    )
