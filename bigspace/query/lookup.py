"""Finding the term that a user means."""

from difflib import get_close_matches
from functools import cached_property

from bigspace.corpus.pieces import normalize
from bigspace.errors import BigspaceError
from bigspace.store.space import SpaceStore


class Lookup:
    def __init__(self, store: SpaceStore) -> None:
        self.words: list[str] = store.array("terms/word").tolist()

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self.words)}

    def row(self, word: str) -> int:
        for spelling in (word, normalize(word).strip().lower()):
            if spelling in self._row_of:
                return self._row_of[spelling]
        similar = get_close_matches(word.lower(), self.words[:50_000], n=5, cutoff=0.75)
        hint = f"Did you mean {', '.join(similar)}?" if similar else "It may be rarer than terms.min_count."
        raise BigspaceError(f"{word!r} is not in this space. {hint}")
