"""A shard's tokens as the words that get counted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import Config, TermsConfig
from bigspace.corpus.parsed import ParsedCorpus, Shard
from bigspace.counting import units
from bigspace.counting.coded import Coded, lower
from bigspace.counting.merging import Merges, find_merges
from bigspace.counting.tokens import Tokens
from bigspace.counting.where import matching_documents
from bigspace.store.matrix import StoredMatrix


class Words(Tokens):
    """Arrays here have an entry for every token; `is_word` tells which of them count."""

    def __init__(self, table: pa.Table, settings: TermsConfig) -> None:
        super().__init__(table)
        self.settings = settings
        self.chosen: np.ndarray | None = None
        self._terms: dict[str | None, Coded] = {}

    @cached_property
    def merges(self) -> Merges | None:
        return find_merges(self, self.settings)

    @cached_property
    def is_word(self) -> np.ndarray:
        words = np.ones(len(self), bool) if self.settings.punctuation else ~self.text("form").each(_is_punctuation)
        if self.merges:
            words[self.merges.members] = False
            words[self.merges.heads] = True
        return words if self.chosen is None else words & self.chosen

    def terms(self, unit: str | None) -> Coded:
        if unit not in self._terms:
            source = self.text(units.source_column(unit))
            terms = source.map(lambda names: units.spell(names, unit, self.settings.language))
            if self.merges:
                terms = self.merges.join(terms)
            if unit == "lemma_pos":
                terms = terms.join(self.text("pos"), units.POS_SEPARATOR)
            self._terms[unit] = self.merges.tag(terms) if self.merges else terms
        return self._terms[unit]

    def lowered_forms(self) -> Coded:
        forms = self.text("form").map(lower)
        return self.merges.tag(self.merges.join(forms)) if self.merges else forms

    def heads(self) -> np.ndarray:
        """The position of each word's head; a root is its own."""
        heads = np.arange(len(self)) + self.numbers("head")
        if not self.merges:
            return heads
        stands_for = np.arange(len(self))
        stands_for[self.merges.members] = np.repeat(self.merges.heads, np.diff(self.merges.starts))
        return stands_for[heads]


def _is_punctuation(forms: pa.Array) -> np.ndarray:
    maybe = ~np.asarray(pc.ascii_is_alnum(forms))  # far quicker than the pattern
    maybe[maybe] = pc.match_substring_regex(forms.filter(maybe), r"^\pP+$")
    return maybe


@dataclass(frozen=True)
class WordSource:
    """The corpus as one space sees it. `duplicates` has a row for each shard, listing the units to drop."""

    corpus: ParsedCorpus
    config: Config
    duplicates: StoredMatrix | None = None

    def read(self, shard: Shard, columns: Sequence[str] = ()) -> Words:
        """`columns` names what the caller needs besides the words themselves."""
        config, terms = self.config, self.config.terms
        needed = {"form", *columns}
        for side in (terms, config.features):
            needed.add(units.source_column(side.unit))
            if side.pos or side.unit == "lemma_pos":
                needed.add("pos")
        if terms.classes or terms.multiwords or terms.particles or terms.entities != "none":
            needed |= {"document", "sentence", "lemma", "head", "relation", "entity"}
        if config.corpus.where or self.duplicates:
            needed |= {"document", "sentence"}
        available = ("document", "paragraph", "sentence", *self.corpus.columns)
        words = Words(self.corpus.tokens(shard, [name for name in available if name in needed]), terms)
        words.chosen = self.chosen(shard, words)
        return words

    def chosen(self, shard: Shard, tokens: Tokens) -> np.ndarray | None:
        """Which tokens `corpus.where` and `corpus.deduplicate` leave; None for all."""
        chosen = None
        if where := self.config.corpus.where:
            starts = tokens.starts("document")
            wanted = matching_documents(self.corpus.documents(shard), where)
            chosen = np.repeat(np.isin(tokens.numbers("document")[starts[:-1]], wanted), np.diff(starts))
        if self.duplicates:
            by_document = self.config.corpus.deduplicate == "documents"
            starts = tokens.starts("document" if by_document else "sentence")
            row = self.corpus.position(self.corpus.opening(shard) if by_document else shard)
            is_first = np.ones(len(starts) - 1, bool)
            is_first[self.duplicates.rows(row, row + 1).indices[: len(is_first)]] = False
            unique = np.repeat(is_first, np.diff(starts))
            chosen = unique if chosen is None else chosen & unique
        return chosen
