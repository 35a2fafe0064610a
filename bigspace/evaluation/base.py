"""What every task gets, and what it gives."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bigspace.evaluation.options import Options
from bigspace.query.lookup import TAGGED
from bigspace.query.search import Search
from bigspace.query.space import Space

HYPHEN_TAGGED = re.compile(r"(.+)-([nvjar])", re.IGNORECASE)  # as in MEN and BLESS
OPEN_CLASSES = {"NOUN", "PROPN", "VERB", "ADJ", "ADV"}


def mostly_tagged(words: Sequence[str]) -> bool:
    """Only then is the end of vitamin-a a part of speech."""
    return sum(bool(HYPHEN_TAGGED.fullmatch(word)) for word in words) > len(words) / 2


def spelling(word: str) -> str:
    """What is left of a word without its letter case and its part of speech."""
    tagged = TAGGED.fullmatch(word)
    return (tagged[1] if tagged else word).lower().replace(" ", "_")


@dataclass
class Model:
    """A space under test. `shared` are the spellings that all spaces of a comparison have."""

    space: Space
    options: Options
    shared: set[str] | None = None
    helpers: Sequence["Model"] = ()  # further spaces, for a task that learns from several

    @cached_property
    def search(self) -> Search:
        return self.space.search(self.options.metric)

    @cached_property
    def usable(self) -> np.ndarray:
        """Which terms count as known."""
        filled = self.search.rows.filled
        return filled & (np.arange(len(filled)) < (self.options.top or len(filled)))

    @cached_property
    def candidates(self) -> np.ndarray:
        """Which terms may be given as an answer."""
        if self.shared is None:
            return self.usable
        return self.usable & np.array([spelling(word) in self.shared for word in self.space.words])

    def closeness(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Higher for nearer words, and NaN for unknown ones."""
        if not (rank := self.options.rank):
            return self.signed(self.search.paired(first, second))
        sides = [(first, second)] * (rank != "backward") + [(second, first)] * (rank != "forward")
        words, partners = np.concatenate(sides, axis=1)
        ranks = self.search.ranks(words, partners, self.candidates)
        return -np.log1p(ranks).reshape(len(sides), -1).mean(axis=0)

    def signed(self, values: np.ndarray) -> np.ndarray:
        return -values if self.search.metric.column == "distance" else values

    def names(self, rows: np.ndarray) -> list[str]:
        words = self.space.words
        return [words[row] if row >= 0 else "" for row in rows.tolist()]


@dataclass(frozen=True)
class Measure:
    """`statistic(weights, *columns)`, on the items in `subset` or else on all."""

    name: str
    statistic: Callable[..., np.ndarray]
    columns: Sequence[str]
    subset: np.ndarray | None = None


@dataclass(frozen=True)
class Outcome:
    """`items` has a row for each item, and the column `covered`. The first of `measures` is the main one.

    An item that is not covered has the worst result. Whether it then counts is not the task's concern.
    """

    items: pd.DataFrame
    measures: list[Measure]
    notes: Sequence[str] = ()


@dataclass
class Dataset:
    """A test set. `words` names the columns of `items` that hold words; a column `pos` applies to all of them."""

    name: str
    items: pd.DataFrame
    words: list[str]
    notes: list[str] = field(default_factory=list)

    unknown: ClassVar[str] = "skip"  # the default of `Options.unknown`
    open_vocabulary: ClassVar[bool] = False  # whether any term of the space may be the answer
    lemmatize: ClassVar[bool] = True  # whether a lemma may stand for an inflected form

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        """`rows[item, column]` is the row of each word, or -1."""
        raise NotImplementedError

    def look_up(self, model: Model, *, as_spelled: bool = False) -> np.ndarray:
        lookup = model.space.lookup
        words = self.items[self.words].to_numpy().ravel().tolist()
        tags = np.repeat(self.items["pos"], len(self.words)).tolist() if "pos" in self.items else [None] * len(words)
        if mostly_tagged([word if word not in lookup.row_of else "" for word in words]):
            matches = [HYPHEN_TAGGED.fullmatch(word) for word in words]
            words = [match[1] if match else word for match, word in zip(matches, words, strict=True)]
            tags = [match[2] if match else None for match in matches]
        rows = lookup.rows(words, tags)
        rows[~model.usable[rows]] = -1
        if as_spelled or not self.lemmatize:
            pairs = list(zip(words, model.names(rows), strict=True))
            differs = {(word, term): spelling(word) != spelling(term) for word, term in set(pairs)}
            rows[[differs[pair] for pair in pairs]] = -1
        return rows.reshape(-1, len(self.words))

    def missing(self, rows: np.ndarray) -> np.ndarray:
        """The unknown words, in the shape of `rows`, and elsewhere empty text."""
        return np.where(rows < 0, self.items[self.words].to_numpy(), "")

    def detail(self, rows: np.ndarray, covered: ArrayLike, **columns: object) -> pd.DataFrame:
        unknown = [" ".join(filter(None, words)) for words in self.missing(rows).tolist()]
        return self.items.assign(**columns, covered=covered, unknown_words=unknown)


def main_metrics(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows of each test set's main metric, which is its first."""
    return scores[scores["metric"] == scores.groupby("dataset")["metric"].transform("first")]


def lowest_for_unknown(scores: np.ndarray) -> np.ndarray:
    """Puts NaN below all other scores by a tenth of their range, as R's wordspace does."""
    known = scores[~np.isnan(scores)]
    floor = known.min() - 0.1 * (np.ptp(known) or 1) if len(known) else 0
    return np.where(np.isnan(scores), floor, scores)
