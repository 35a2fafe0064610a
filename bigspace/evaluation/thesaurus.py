"""Nearest neighbours against the synonyms of a gold thesaurus."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.source import SAMPLE_ROWS, Source

SYNONYMS = r"synonyms?\d*"
# In WordNet's data.noun and its like: offset, file number, part of speech, number of words in hex, and the rest.
SYNSET = re.compile(r"^\d{8} \d\d ([nvasr]) ([0-9a-f]{2}) (.*)", re.MULTILINE)


class Thesaurus(Dataset):
    """`items` has a row for each word and synonym. The outcome has one for each word."""

    open_vocabulary = True

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        pairs = self.items.assign(head=rows[:, 0], row=rows[:, 1])
        # Spellings of one term are one entry.
        pairs["word"] = pairs.groupby("head")["word"].transform("first").where(pairs["head"] >= 0, pairs["word"])
        items = pairs[["word", "head"]].drop_duplicates("word").reset_index(drop=True)
        pairs = pairs[(pairs["row"] < 0) | ((pairs["row"] != pairs["head"]) & ~pairs.duplicated(["word", "row"]))]
        entry, synonyms = pd.Index(items["word"]).get_indexer(pairs["word"]), pairs["row"].to_numpy()
        heads, known = items.pop("head").to_numpy(), np.bincount(entry, synonyms >= 0, len(items))
        covered = (heads >= 0) & (known > 0)
        nearest, _ = model.search.neighbors(heads[covered], model.options.neighbors, model.candidates)
        found = np.full((len(items), nearest.shape[1]), -1)
        found[covered] = nearest
        is_hit = (synonyms >= 0) & (found[entry] == synonyms[:, None]).any(axis=1)
        hits = np.bincount(entry, is_hit, len(items))
        wanted = np.bincount(entry, minlength=len(items)) if model.options.unknown == "worst" else known
        items = items.assign(
            synonyms=wanted.astype(int),
            found=pairs[is_hit].groupby("word")["synonym"].agg(" ".join).reindex(items["word"]).fillna("").to_numpy(),
            neighbors=[" ".join(model.names(some[some >= 0])) for some in found],
            precision=hits / np.maximum((found >= 0).sum(axis=1), 1),
            recall=hits / np.maximum(wanted, 1),
            covered=covered,
        )
        measures = [Measure(name, metrics.mean, [name]) for name in ("precision", "recall")]
        return Outcome(items, [Measure("f1", metrics.f1_of_means, ["precision", "recall"]), *measures])


def is_wordnet(source: Source) -> bool:
    return bool(SYNSET.search(source.text[:10_000]))


def _has_synonym_header(source: Source) -> bool:
    return "synonym" in source.text[:1000].lower() and bool(source.named(SYNONYMS))


def is_thesaurus(source: Source) -> bool:
    return is_wordnet(source) or (_has_synonym_header(source) and not source.numeric)


def read_thesaurus(source: Source) -> Thesaurus:
    if is_wordnet(source):
        items = pd.DataFrame(_synonyms(source.text), columns=["word", "synonym", "pos"], dtype=object)
    else:
        pairs = ((word, synonym) for word, *synonyms in _entries(source) for synonym in synonyms)
        items = pd.DataFrame(pairs, columns=["word", "synonym"], dtype=object)
    items = items[items["word"] != items["synonym"]].drop_duplicates(["word", "synonym"]).reset_index(drop=True)
    if items.empty:
        raise BigspaceError(f"{source.path} should have a word and then its synonyms on each line.")
    return Thesaurus(source.name, items, ["word", "synonym"])


def _synonyms(text: str) -> Iterator[tuple[str, str, str]]:
    for pos, count, rest in SYNSET.findall(text):
        # An adjective may be marked for its position, as in galore(ip).
        words = [word.partition("(")[0].lower() for word in rest.split(" ")[: 2 * int(count, 16) : 2]]
        yield from ((word, other, "a" if pos == "s" else pos) for word in words for other in words)


def _entries(source: Source) -> Iterator[list[str]]:
    rows: Iterable[Sequence[str]]
    if source.options.columns:
        rows = zip(*source.cells, strict=True)
    elif _has_synonym_header(source):
        synonyms = source.named(SYNONYMS)
        word = (source.named("word|headword|target|term") or [int(synonyms[0] == 0)])[0]
        unnamed = [place for place in source.named("") if place > synonyms[-1]]
        rows = zip(*(source.cells[place] for place in (word, *synonyms, *unnamed)), strict=True)
    else:
        # Lines differ in length by hundreds of words, so they are not read as a table.
        lines = source.text.splitlines()
        separator = next((sign for sign in "\t;,|" if any(sign in line for line in lines[:SAMPLE_ROWS])), " ")
        rows = (next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines)
    for row in rows:
        words = [word.strip() for field in row for word in re.split("[,;|]", field) if word.strip()]
        if len(words) > 1 and row[0].strip() and not words[0].startswith("#"):
            yield words
