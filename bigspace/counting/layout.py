"""The rows of the matrix and each context's columns, as the vocabulary stage leaves them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bigspace.config import Config, ContextConfig
from bigspace.corpus.parsed import ParsedCorpus
from bigspace.counting.contexts import EVENT_KINDS
from bigspace.counting.contexts.base import Counter
from bigspace.counting.contexts.events import EventCounter, EventKind
from bigspace.counting.contexts.window import WindowCounter
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import WordSource
from bigspace.store.arrays import read_attributes, write_array, write_group
from bigspace.store.location import Location
from bigspace.store.matrix import offsets
from bigspace.store.space import SpaceStore


def event_kind(corpus: ParsedCorpus, context: ContextConfig) -> EventKind | None:
    """None for windows and sentences."""
    return EVENT_KINDS.get("triples" if "count" in corpus.columns else context.kind)


@dataclass(frozen=True)
class Layout:
    lexicon: Lexicon
    rows: Vocabulary
    columns: list[Vocabulary]
    scales: list[int]
    pos: np.ndarray | None  # each shown row's commonest part of speech

    @property
    def first_columns(self) -> np.ndarray:
        """Where each context's columns start, and where the last one's end."""
        return offsets([columns.shown for columns in self.columns])

    @property
    def width(self) -> int:
        return int(self.first_columns[-1])

    def counters(self) -> list[Counter]:
        source = self.lexicon.source
        counters: list[Counter] = []
        for context, columns, scale in zip(source.config.context, self.columns, self.scales, strict=True):
            common = (self.lexicon, context, self.rows, columns, scale)
            kind = event_kind(source.corpus, context)
            counters.append(EventCounter(*common, kind) if kind else WindowCounter(*common))
        return counters

    def save(self, location: Location) -> None:
        """Equal vocabularies, as most of them are, are stored once."""
        distinct: list[Vocabulary] = []
        numbers = []
        for vocabulary in (self.lexicon.terms, self.lexicon.features, self.rows, *self.columns):
            if vocabulary not in distinct:
                vocabulary.save(location / str(len(distinct)))
                distinct.append(vocabulary)
            numbers.append(distinct.index(vocabulary))
        if self.pos is not None:
            write_array(location / "pos", self.pos, ["word"])
        write_group(location, {"vocabularies": numbers, "scales": self.scales, "words": self.lexicon.total})

    @classmethod
    def load(cls, space: SpaceStore, config: Config, corpus: ParsedCorpus) -> Self:
        location = space.path("vocabulary")
        record = read_attributes(location) or {}
        stored = {number: Vocabulary.load(location / str(number)) for number in set(record["vocabularies"])}
        terms, features, rows, *columns = (stored[number] for number in record["vocabularies"])
        source = WordSource(corpus, config, space.matrix("duplicates") if space.has("duplicates") else None)
        pos = space.array("vocabulary/pos") if space.has("vocabulary/pos") else None
        return cls(Lexicon(source, terms, features, record["words"]), rows, columns, record["scales"], pos)
