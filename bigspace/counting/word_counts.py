"""How often each word occurs, with which part of speech and in which form, and the vocabulary that follows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import WordsConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import Coded, lower
from bigspace.counting.tally import Tally, count_items, sum_counts, tally
from bigspace.counting.units import listed
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import WordSource
from bigspace.store.location import Location
from bigspace.tasks import Runner


def tally_words(runner: Runner, source: WordSource, unit: str | None, work: Location) -> Tally:
    count = partial(_count_words, unit)
    return tally(runner, f"tally {unit}", work, source.corpus.shards, count, source=runner.share(source))


def _count_words(unit: str | None, shard: Shard, source: WordSource) -> pa.Table:
    words = source.read(shard, ["pos"])
    columns = {"name": words.terms(unit)}
    if words.has("pos"):
        columns["pos"] = words.text("pos")
    if unit not in ("form", "lower"):
        columns["form"] = words.lowered_forms()
    return count_items({name: column[words.is_word] for name, column in columns.items()})


def _frequent(min_count: int, counts: pa.Table) -> pa.Table:
    names = Coded.of(counts["name"])
    return counts.filter(_sums(names, counts["count"].to_numpy())[names.codes] >= min_count)


def _sums(names: Coded, counts: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(names.names), np.int64)
    np.add.at(sums, names.codes, counts)
    return sums


@dataclass(frozen=True)
class Counts:
    """A table of `name` and `count`, in which a name may have several rows that differ in other columns."""

    table: pa.Table

    @classmethod
    def collect(cls, runner: Runner, counted: Tally, min_count: int) -> "Counts":
        return cls(pa.concat_tables(counted.collect(runner, "merge tallies", partial(_frequent, min_count))))

    def entries(self, min_count: int, eligible: np.ndarray | None = None) -> pa.Table:
        """What `Vocabulary.choose` takes. `eligible` says which rows of the table pass the filters."""
        names, counts = Coded.of(self.table["name"]), self.table["count"].to_numpy()
        frequency = _sums(names, counts)
        passing = frequency if eligible is None else _sums(names, counts * eligible)
        entries = pa.table({"name": names.names, "frequency": frequency, "eligible": passing})
        return entries.filter(frequency >= min_count)

    def has_pos(self, tags: list[str] | None) -> np.ndarray | None:
        return Coded.of(self.table["pos"]).isin(tags) if tags else None

    def commonest_pos(self, vocabulary: Vocabulary, tags: list[str] | None) -> np.ndarray:
        """For each shown word, among the tags that count."""
        table = self.table.filter(self.has_pos(tags)) if tags else self.table
        ranked = sum_counts([table.select(["name", "pos", "count"])]).sort_by(
            [("count", "descending"), ("pos", "ascending")]
        )
        first = pc.index_in(vocabulary.names[: vocabulary.shown], ranked["name"])
        return ranked["pos"].take(first).to_numpy()

    def forms(self, vocabulary: Vocabulary) -> dict[str, np.ndarray]:
        """Each lower-case form that differs from its term, the commonest term first."""
        table = sum_counts([self.table.select(["form", "name", "count"])])
        shown = pc.is_in(table["name"], vocabulary.names[: vocabulary.shown])
        table = table.filter(pc.and_(shown, pc.not_equal(table["form"], table["name"])))
        table = table.sort_by([("form", "ascending"), ("count", "descending"), ("name", "ascending")])
        return {new: table[old].to_numpy() for new, old in (("form", "form"), ("word", "name"), ("frequency", "count"))}


def without_stopwords(entries: pa.Table, side: WordsConfig, language: str | None) -> pa.Table:
    if not isinstance(side.stopwords, list):
        return entries
    names, unit = entries["name"].combine_chunks(), side.unit
    if unit == "form":  # a stop word is one in any case
        names, unit = lower(names), "lower"
    return entries.filter(~listed(names, side.stopwords, unit, language))
