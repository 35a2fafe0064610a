"""What every query starts from: a space's store, its words and its rows."""

import copy
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.lookup import Lookup
from bigspace.query.metrics import find_metric
from bigspace.query.origin import find_corpus, refuse_overwriting_corpus
from bigspace.query.rows import Matrix, Rows, has_values, unit_rows
from bigspace.query.search import Search
from bigspace.store.location import Location, Path
from bigspace.store.space import SpaceStore
from bigspace.store.tables import refuse_overwriting

Words = str | Iterable[str]


def as_list(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


class BaseSpace:
    def __init__(self, location: Location) -> None:
        self.store = SpaceStore.open(location)
        self.is_reduced = self.store.has("vectors")
        self._rows: dict[tuple[str, bool], Rows] = {}

    def __repr__(self) -> str:
        return f"<bigspace.Space {self.store.location}>"

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: str) -> bool:
        return word in self.lookup.row_of or self.lookup.match(word).sure

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.store)

    @property
    def words(self) -> list[str]:
        """The terms, in the order of the rows."""
        return self.lookup.words

    @cached_property
    def features(self) -> np.ndarray:
        """The names of the columns of the unreduced matrix."""
        return self.store.array("features/word").astype(object)

    @property
    def contexts(self) -> list[dict[str, Any]]:
        """The settings of each context. Imported vectors have none."""
        contexts = self.store.attributes["config"].get("context", [])
        return [contexts] if isinstance(contexts, dict) else contexts

    def unreduced(self) -> Self:
        """The same space, with its sparse scores as the vectors."""
        self.store.path("scores")
        view = copy.copy(self)
        view.is_reduced = False
        return view

    def rows(self, name: str | None = None, *, unit_length: bool = False) -> Rows:
        """The vectors, or else the matrix or array `name`."""
        key = name or ("vectors/vectors" if self.is_reduced else "scores"), unit_length
        if key not in self._rows:
            self._rows[key] = Rows(self.store, *key)
        return self._rows[key]

    def search(self, metric: str = "cosine") -> Search:
        """Batch queries by row number."""
        found = find_metric(metric)
        if found.sparse_only and "scores" not in self.store.groups:
            raise BigspaceError(f"{metric} compares sparse scores, and this space has none. Use cosine.")
        return Search(self.rows("scores" if found.sparse_only else None, unit_length=found.unit_length), found)

    def find(self, words: Words) -> np.ndarray:
        """Each word's row. Raises for an unknown or ambiguous one."""
        if not (words := as_list(words)):
            raise BigspaceError("Give at least one word.")
        return np.array([self.lookup.row(word) for word in words], np.int64)

    def take(self, rows: np.ndarray, source: Rows | None = None) -> Matrix:
        """The rows' vectors. Raises for a word that has none."""
        matrix = (source or self.rows()).take(rows)
        for row in rows[~has_values(matrix)]:
            raise BigspaceError(f"{self.words[row]!r} has no contexts in this space, and so no vector.")
        return matrix

    def require_vectors(self, rows: np.ndarray, source: Rows | None = None) -> None:
        """Raises if one of these rows has no vector."""
        self.take(rows, source)

    @property
    def is_linear(self) -> bool:
        """Whether the vectors are a projection of the scores, so that other rows of scores can be folded in."""
        return self.store.has("vectors/basis") and self.store.stages["reduce"].get("linear", True)

    def fold_in(self, scores: np.ndarray) -> np.ndarray:
        """The vector that a row of scores would have."""
        columns = np.flatnonzero(scores)
        vector = scores[columns] @ self.rows("vectors/basis").take(columns)
        if self.store.has("vectors/offset"):
            vector -= self.store.array("vectors/offset")
        if self.store.has("vectors/mean"):
            vector = unit_rows(vector[None])[0] - self.store.array("vectors/mean")
        return vector

    def check_output(self, path: Path) -> None:
        """Raises if writing `path` would change the space, or what it was made from."""
        imported = self.store.stages.get("import", {}).get("source")
        named = self.store.attributes.get("config", {}).get("corpus", {}).get("paths", [])
        # Those that are folders may well hold the user's results too.
        files = [name for name in named if Location.of(name) == Location.of(path)]
        refuse_overwriting(path, self.store.location.url, *files, *filter(None, [imported]))
        if corpus := find_corpus(self.store):
            refuse_overwriting_corpus(path, corpus)

    def names(self, rows: Sequence[int] | np.ndarray) -> list[str]:
        words = self.words
        return [words[row] for row in np.asarray(rows).tolist()]

    def candidates(
        self,
        pos: Words | None = None,
        min_count: float | None = None,
        max_count: float | None = None,
        among: Words | None = None,
    ) -> np.ndarray | None:
        """Which terms pass the filters that many queries take; None if there are none.

        `pos` names one or several parts of speech, `min_count` and `max_count` bound the frequency,
        and `among` lists words, of which unknown ones are left out.
        """
        lookup, masks = self.lookup, []
        if pos and pos != "any":
            masks.append(lookup.has_pos([name.strip() for entry in as_list(pos) for name in entry.split(",")]))
        if min_count is not None or max_count is not None:
            if lookup.frequency is None:
                raise BigspaceError("Imported vectors have no frequencies to filter by. List the candidates instead.")
            highest = np.inf if max_count is None else max_count
            masks.append((lookup.frequency >= (min_count or 0)) & (lookup.frequency <= highest))
        if among is not None:
            rows = [lookup.row_of[word] if word in lookup.row_of else lookup.rows([word])[0] for word in as_list(among)]
            masks.append(np.isin(np.arange(len(self)), rows))
        if masks and not np.all(masks, axis=0).any():
            raise BigspaceError("No word of this space passes the filters. Loosen them.")
        return np.all(masks, axis=0) if masks else None

    def table(
        self, columns: Sequence[str], asked: Sequence[Any], found: np.ndarray, values: np.ndarray
    ) -> pd.DataFrame:
        """What a search found, as a row for each query and result."""
        present = found >= 0
        queries = np.repeat(np.array(asked, object), present.sum(axis=1))
        data = queries, np.array(self.names(found[present]), object), values[present]
        return pd.DataFrame(dict(zip(columns, data, strict=True)), copy=False)
