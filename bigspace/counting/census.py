"""The vocabulary stage: which words there are, and which rows and columns each context gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bigspace.config import Config, ContextConfig, WordsConfig
from bigspace.corpus.parsed import ParsedCorpus, Shard
from bigspace.counting import units
from bigspace.counting.coded import Coded
from bigspace.counting.contexts.events import EventKind
from bigspace.counting.contexts.pair_pattern import PAIR_SEPARATOR
from bigspace.counting.contexts.region import split_names
from bigspace.counting.contexts.window import window_features, window_scale
from bigspace.counting.duplicates import find_duplicates
from bigspace.counting.labels import feature_table, term_table
from bigspace.counting.layout import Layout, event_kind
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.scale import triples_scale
from bigspace.counting.settings import default_min_count
from bigspace.counting.tally import count_items, tally
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.where import check_fields, fields_in
from bigspace.counting.word_counts import Counts, tally_words, without_stopwords
from bigspace.counting.words import WordSource
from bigspace.errors import BigspaceError
from bigspace.store.arrays import write_table
from bigspace.store.location import Location
from bigspace.store.matrix import StoredMatrix
from bigspace.tasks import Runner

NO_WORDS = Vocabulary(pa.array([], pa.string()), np.empty(0, np.int64), np.empty(0, np.int64), 0)


def build_vocabulary(runner: Runner, config: Config, corpus: ParsedCorpus, area: Location) -> dict[str, Any]:
    """Writes the groups `vocabulary`, `terms`, `features` and perhaps `forms` and `duplicates` into `area`."""
    if config.corpus.where:
        check_fields(corpus, fields_in(config.corpus.where), "corpus.where")
    source = WordSource(corpus, config)
    record: dict[str, Any] = {"groups": ["vocabulary", "terms", "features"]}
    if config.corpus.deduplicate != "none":
        record["duplicates"] = find_duplicates(runner, source, area / "work", area / "duplicates")
        record["groups"].append("duplicates")
        source = replace(source, duplicates=StoredMatrix(area / "duplicates"))
    census = _Census(runner, source, area / "work")
    layout = census.take()
    layout.save(area / "vocabulary")
    write_table(area / "terms", term_table(layout))
    write_table(area / "features", feature_table(layout))
    if census.forms:
        write_table(area / "forms", census.forms)
        record["groups"].append("forms")
    return record | {
        "words": layout.lexicon.total,
        "terms": layout.rows.shown,
        "features": layout.width,
        "min_count": census.min_count(config.terms),
        "subsample": [layout.lexicon.subsample(context) for context in config.context],
        "notes": census.notes,
    }


@dataclass
class _Census:
    runner: Runner
    source: WordSource
    work: Location

    def __post_init__(self) -> None:
        self.config = self.source.config
        self.is_triples = "count" in self.source.corpus.columns
        self.total = 0
        self.unit = 1  # what one occurrence adds to a tally
        self.pos: np.ndarray | None = None
        self.forms: dict[str, np.ndarray] | None = None
        self.notes: list[str] = []

    def min_count(self, side: WordsConfig) -> int:
        return side.min_count or self.config.terms.min_count or default_min_count(self.total)

    def take(self) -> Layout:
        config = self.config
        kinds = [event_kind(self.source.corpus, context) for context in config.context]
        own_rows = kinds[0] is not None and kinds[0].own_rows
        if self.is_triples:
            self.unit = triples_scale(self.runner, self.source.corpus)
            lexicon = Lexicon(self.source, NO_WORDS, NO_WORDS, 0)
        else:
            lexicon = self._words(own_rows)
        rows = self._own_rows(lexicon, kinds[0]) if kinds[0] and own_rows else lexicon.terms
        if not rows.shown:
            raise self._nothing_left("row", "terms")
        self._note_missing(rows, config.terms, "terms")
        columns, scales = [], []
        for context, kind in zip(config.context, kinds, strict=True):
            if kind:
                entries, wanted = self._event_features(lexicon, rows, context, kind)
            else:
                entries, wanted = window_features(context, lexicon.features)
            if band := config.select.band:
                frequency = entries["eligible"].to_numpy() / self.unit
                wanted = wanted & (frequency >= band[0]) & (frequency <= band[1])
            columns.append(Vocabulary.choose(entries, wanted, config.features.max_size))
            scales.append(self.unit if kind else window_scale(context, self.total))
            if not columns[-1].shown:
                raise self._nothing_left("column", "features")
        return Layout(lexicon, rows, columns, scales, None if own_rows else self.pos)

    def _words(self, in_pairs: bool) -> Lexicon:
        terms, features = self.config.terms, self.config.features
        counts = {}
        for unit in dict.fromkeys((terms.unit, features.unit)):
            counted = tally_words(self.runner, self.source, unit, self.work)
            self.total = counted.total
            lowest = min(self.min_count(side) for side in (terms, features) if side.unit == unit)
            counts[unit] = Counts.collect(self.runner, counted, lowest)
        if not self.total:
            cause = "corpus.where selects no text" if self.config.corpus.where else "The corpus has no words"
            raise BigspaceError(f"{cause}. Check the files, corpus.format and corpus.text_field.")

        def vocabulary(side: WordsConfig, word_list: Any, max_size: int | None) -> Vocabulary:
            mine, least = counts[side.unit], self.min_count(side)
            entries = without_stopwords(mine.entries(least, mine.has_pos(side.pos)), side, terms.language)
            wanted = self._listed(entries["name"], word_list, side) & (entries["eligible"].to_numpy() >= least)
            return Vocabulary.choose(entries, wanted, max_size)

        if in_pairs:
            members = terms.list and [word for entry in terms.list for word in entry.split(PAIR_SEPARATOR)]
            rows = vocabulary(terms, members, None)
        else:
            rows = vocabulary(terms, terms.list, terms.max_size)
        by_word = any(context.kind in ("window", "sentence", "dependency") for context in self.config.context)
        columns = vocabulary(features, features.list if by_word else None, None)
        if by_word:
            self._note_missing(columns, features, "features")
        mine = counts[terms.unit]
        if "pos" in mine.table.column_names:
            self.pos = mine.commonest_pos(rows, terms.pos)
        if "form" in mine.table.column_names:
            self.forms = mine.forms(rows)
        return Lexicon(self.source, rows, columns, self.total)

    def _listed(self, names: pa.ChunkedArray, entries: Any, side: WordsConfig) -> np.ndarray:
        if entries is None:
            return np.ones(len(names), bool)
        return units.listed(names.combine_chunks(), entries, side.unit, self.config.terms.language)

    def _tally_events(
        self, label: str, lexicon: Lexicon, rows: Vocabulary | None, context: ContextConfig, kind: EventKind, least: int
    ) -> Counts:
        count = partial(_count_events, kind, context, self.unit)
        shards, known = self.source.corpus.shards, self.runner.share((lexicon, rows))
        work = self.work / str(self.config.context.index(context))
        counted = tally(self.runner, label, work, shards, count, max(1, kind.per_token(context) / 2), known=known)
        return Counts.collect(self.runner, counted, least)

    def _own_rows(self, lexicon: Lexicon, kind: EventKind) -> Vocabulary:
        terms = self.config.terms
        least = self._least(terms, terms.min_count or (1 if self.is_triples else None))
        counts = self._tally_events("tally rows", lexicon, None, self.config.context[0], kind, least)
        entries = without_stopwords(counts.entries(least), terms, terms.language)
        names_rows = self.is_triples or any(PAIR_SEPARATOR in entry for entry in terms.list or [])
        return Vocabulary.choose(
            entries, self._listed(entries["name"], terms.list if names_rows else None, terms), terms.max_size
        )

    def _least(self, side: WordsConfig, min_count: int | None) -> int:
        """The threshold in the tally's units. A minimum of 1 keeps fractional counts too."""
        min_count = min_count or self.min_count(side)
        return 1 if min_count == 1 else min_count * self.unit

    def _event_features(
        self, lexicon: Lexicon, rows: Vocabulary, context: ContextConfig, kind: EventKind
    ) -> tuple[pa.Table, np.ndarray]:
        side = self.config.features
        follows = self.config.terms.min_count if self.is_triples else None
        least = self._least(side, side.min_count or follows or (1 if kind.rare_features else None))
        counts = self._tally_events("tally features", lexicon, rows, context, kind, least)
        passes = counts.table["passes"].to_numpy() if kind.word_features else None
        entries = counts.entries(least, passes)
        if self.is_triples:
            entries = without_stopwords(entries, side, self.config.terms.language)
        wanted = entries["eligible"].to_numpy() >= least
        if not kind.word_features and (self.is_triples or len(self.config.context) == 1):
            names = entries["name"]
            if context.kind == "region" and not self.is_triples:
                names = pa.chunked_array([split_names(names.combine_chunks())[0]])
            wanted &= self._listed(names, side.list, side)
        return entries, wanted

    def _note_missing(self, vocabulary: Vocabulary, side: WordsConfig, section: str) -> None:
        if not isinstance(side.list, list) or (vocabulary.shown and self.config.context[0].kind == "pair_pattern"):
            return
        missing = units.unmatched(
            side.list, vocabulary.names[: vocabulary.shown], side.unit, self.config.terms.language
        )
        if missing:
            self.notes.append(
                f"{len(missing)} of the {len(side.list)} words in {section}.list are not in the corpus, rarer than "
                f"{section}.min_count or filtered out: {', '.join(missing[:20])}{', ...' * (len(missing) > 20)}"
            )

    def _nothing_left(self, what: str, section: str) -> BigspaceError:
        least = self.min_count(getattr(self.config, section))
        return BigspaceError(
            f"The vocabulary is empty: nothing qualifies as a {what}. Lower {section}.min_count (now {least}), "
            f"or loosen {section}.list, {section}.pos or {section}.stopwords."
        )


def _count_events(kind: EventKind, context: ContextConfig, scale: int, shard: Shard, known: Sequence[Any]) -> pa.Table:
    """The features of the events that have a row; or the rows, while those are not known."""
    lexicon, rows = known
    events = kind.events(lexicon, shard, context)
    weights = events.weights(scale)
    if rows is None:
        assert isinstance(events.rows, Coded)
        return count_items({"name": events.rows}, weights)
    counted = events.row_numbers(rows) >= 0
    columns = {"name": events.features[counted]}
    if events.eligible is not None:
        columns["passes"] = Coded(events.eligible[counted].astype(np.int32), pa.array([False, True]))
    return count_items(columns, None if weights is None else weights[counted])
