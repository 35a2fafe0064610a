"""Finding the term that a user means."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bigspace.corpus.pieces import normalize
from bigspace.errors import BigspaceError, unknown
from bigspace.store.space import SpaceStore

DOMINANT = 0.9  # a reading with this share of a spelling's occurrences is the one meant
STRAY = 4  # a lemma seen no more often than this may be a tagger's mistake
# The tags that test sets and other tools use.
POS_ALIASES = {
    **dict.fromkeys(("N", "NN"), "NOUN"),
    **dict.fromkeys(("V", "VB"), "VERB"),
    **dict.fromkeys(("A", "J", "JJ", "ADJECTIVE"), "ADJ"),
    **dict.fromkeys(("R", "RB", "ADVERB"), "ADV"),
}
TAGGED = re.compile(r"(.+)_(NOUN|PROPN|VERB|ADJ|ADV|[NVAJR])", re.IGNORECASE)


class Match(NamedTuple):
    """`rows` are the terms that a word may mean, the commonest first. `sure` says that it means the first."""

    rows: list[int]
    sure: bool


def universal(tag: str) -> str:
    return POS_ALIASES.get(tag.upper(), tag.upper())


class Lookup:
    def __init__(self, store: SpaceStore) -> None:
        self.store = store
        self.words: list[str] = store.array("terms/word").tolist()
        self.settings = store.attributes["config"].get("terms", {})
        self.unit = self.settings.get("unit", "form")
        self._readings: dict[str, int] = {}

    @cached_property
    def row_of(self) -> dict[str, int]:
        """Each term's row, by its exact spelling."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def frequency(self) -> np.ndarray | None:
        return self.store.array("terms/frequency") if self.store.has("terms/frequency") else None

    @cached_property
    def pos(self) -> np.ndarray | None:
        """Each term's commonest part of speech."""
        return self.store.array("terms/pos") if self.store.has("terms/pos") else None

    def has_pos(self, names: Iterable[str]) -> np.ndarray:
        """Which terms have one of these parts of speech. "content" and "function" name several."""
        if self.pos is None:
            raise BigspaceError("This space knows no parts of speech. Build it with parse.level = lemmas or higher.")
        tags = {str(tag).upper(): tag for tag in set(self.pos.tolist())}
        wanted = set()
        for name in names:
            meant = [name.upper() if name.upper() in tags else universal(name)]
            if meant[0] not in tags:
                from bigspace.counting.settings import POS_GROUPS  # with numba, which most queries do without

                meant = POS_GROUPS.get(name.lower(), meant)
            if not tags.keys() & meant:
                raise unknown("part of speech", name, sorted(tags))
            wanted |= tags.keys() & meant
        return np.any([self.pos == tags[name] for name in wanted], axis=0)

    def row(self, word: str, pos: str | None = None) -> int:
        """The row of a term as it is spelled, or else of a word as people write it. Raises if there is none."""
        if pos is None and word in self.row_of:
            return self.row_of[word]
        rows, sure = self.match(word, pos)
        if sure:
            return rows[0]
        if rows:
            raise BigspaceError(f"{word!r} is ambiguous. Choose one of: {', '.join(self.words[r] for r in rows)}.")
        similar = get_close_matches(word.lower(), self.words[:50_000], n=5, cutoff=0.75)
        hint = f"Did you mean {', '.join(similar)}?" if similar else "It may be rarer than terms.min_count."
        raise BigspaceError(f"{word!r} is not in this space. {hint}")

    def rows(
        self, words: Iterable[str], pos: str | Iterable[str | None] | None = None, *, commonest: bool = True
    ) -> np.ndarray:
        """Each word's row, or -1. An ambiguous word gets its `commonest` reading, or else -1 too."""
        words = list(words)
        asked = list(zip(words, [pos] * len(words) if pos is None or isinstance(pos, str) else pos, strict=True))
        matches = {item: self.match(*item) for item in set(asked)}
        found = {item: rows[0] if sure or (rows and commonest) else -1 for item, (rows, sure) in matches.items()}
        return np.array([found[item] for item in asked], np.int64)

    def hidden_by(self, word: str) -> str | None:
        """The lemma that a user more likely means by `word`, if `word` is itself a term but only as a name."""
        row = self.row_of.get(word)
        if row is None or self.pos is None or self.pos[row] != "PROPN":
            return None
        meant = self.match(word).rows[0]
        return None if meant == row else self.words[meant]

    def reading(self, token: str) -> int:
        """The row that a token of running text most often stands for, or -1: "saw" is a form of see."""
        if token not in self._readings:
            row = next(iter(self.match(token).rows), -1)
            other, count = next(iter(self._stands_for(token.lower()).items()), (-1, 0))
            is_commoner = other >= 0 and self.frequency is not None and count > self.frequency[row]
            self._readings[token] = other if is_commoner else row
        return self._readings[token]

    @cached_property
    def has_multiwords(self) -> bool:
        """Whether terms may span several tokens. A stray "of_the" in a corpus does not make it so."""
        if self.settings:
            return (
                bool(self.settings["multiwords"] or self.settings["particles"]) or self.settings["entities"] == "merge"
            )
        return True

    def match(self, word: str, pos: str | None = None) -> Match:
        """Letter case matters only in a space that has it. `pos` chooses among readings."""
        clean = " ".join(normalize(word).split())
        if self.unit in ("form", "lemma_pos"):
            for spelling in (word, clean):
                if spelling in self.row_of:
                    return Match([self.row_of[spelling]], True)
        lowered = clean.lower()
        for spelling in dict.fromkeys((word.lower(), lowered, lowered.replace(" ", "_"))):
            if (found := self._choose(spelling, pos and universal(pos), spelling == word)).rows:
                return found
        tagged = TAGGED.fullmatch(clean)
        return self.match(tagged[1], tagged[2]) if tagged else Match([], False)

    def _choose(self, spelling: str, pos: str | None, as_typed: bool) -> Match:
        if self.unit in ("form", "lemma_pos"):
            own = self._by_lower_case.get(spelling, [])
        else:
            own = [self.row_of[spelling]] if spelling in self.row_of else []
        if self.unit == "stem" and not own and not self._stands_for(spelling):
            from bigspace.counting.units import stemmer

            stem = stemmer(self.settings["language"]).stemWord(spelling)
            own = [self.row_of[stem]] if stem in self.row_of else []
        # Without frequencies, the order of the rows tells the commoner spelling.
        weights = {row: 0.0 if self.frequency is None else float(self.frequency[row]) for row in own}
        inflected = {row: count for row, count in self._stands_for(spelling).items() if row not in weights}
        if pos and self.pos is not None:
            fitting = {row: weight for row, weight in (weights | inflected).items() if self.pos[row] == pos}
            if self.unit == "lemma_pos" or (fitting and not own):
                weights = {row: weight for row, weight in weights.items() if row in fitting}
                inflected = {row: weight for row, weight in inflected.items() if row in fitting}
        # A tagger takes the "Dogs" of a title for a name, whose lemma it is. That must not hide dog.
        only_names = self.pos is not None and pos != "PROPN" and all(self.pos[row] == "PROPN" for row in weights)
        mine, theirs = sum(weights.values()), sum(inflected.values())
        if not weights or (only_names and theirs > mine) or (not as_typed and 0 < mine <= min(theirs, STRAY)):
            weights = inflected
        ranked = sorted(weights, key=lambda row: (-weights[row], row))
        return Match(ranked, bool(ranked) and weights[ranked[0]] >= DOMINANT * sum(weights.values()))

    @cached_property
    def _by_lower_case(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, word in enumerate(self.words):
            rows[word.lower()].append(row)
            if self.unit == "lemma_pos":
                rows[word.rpartition("_")[0]].append(row)
        return rows

    def _stands_for(self, form: str) -> dict[int, float]:
        """The rows of the terms that an inflected form stands for, the commonest first, and how often it does."""
        forms, words, counts = self._forms
        own = slice(bisect_left(forms, form), bisect_right(forms, form))
        return {
            self.row_of[word]: count for word, count in zip(words[own], counts[own], strict=True) if word in self.row_of
        }

    @cached_property
    def _forms(self) -> list[Any]:
        has_forms = self.store.has("forms")
        return [self.store.array(f"forms/{name}") if has_forms else [] for name in ("form", "word", "frequency")]
