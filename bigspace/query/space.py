"""A finished space."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.lookup import Lookup
from bigspace.query.summary import describe
from bigspace.store.location import Location
from bigspace.store.space import SpaceStore


class Space:
    """A space on disk. It reads what a query needs, and needs no cluster."""

    def __init__(self, location: Location) -> None:
        self.store = SpaceStore.open(location)

    def __repr__(self) -> str:
        return f"<bigspace.Space {self.store.location}>"

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.store)

    @property
    def words(self) -> list[str]:
        """The terms, in the order of the rows."""
        return self._lookup.words

    def info(self) -> dict[str, Any]:
        """The corpus, each stage's figures, and the main settings."""
        return describe(self.store)

    def neighbors(self, words: str | Sequence[str], n: int = 10) -> pd.DataFrame:
        """The `n` terms nearest to each of `words` by cosine, as `word`, `neighbor` and `similarity`."""
        found = []
        for word in [words] if isinstance(words, str) else words:
            row = self._lookup.row(word)
            cosines = self._cosines(row)
            if np.isnan(cosines[row]):
                raise BigspaceError(f"{word!r} has no contexts in this space, and so no neighbours.")
            cosines[row] = np.nan
            nearest = np.argsort(-cosines, kind="stable")[: min(n, np.isfinite(cosines).sum())]
            found += [(self.words[row], self.words[other], float(cosines[other])) for other in nearest]
        return pd.DataFrame(found, columns=["word", "neighbor", "similarity"])

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self.store.array("vectors/vectors")

    def _cosines(self, row: int) -> np.ndarray:
        if self.store.has("vectors"):
            products, squares = (
                self._vectors @ self._vectors[row],
                np.einsum("ij,ij->i", self._vectors, self._vectors),
            )
        else:
            scores = self.store.matrix("scores")
            query = scores.rows(row, row + 1).to_scipy(scores.shape[1]).toarray()[0]
            parts = [(b.row_sums(b.data * query[b.indices]), b.row_sums(b.data**2)) for _, b in scores.blocks()]
            products, squares = map(np.concatenate, zip(*parts, strict=True))
        with np.errstate(invalid="ignore"):
            return products / np.sqrt(squares) / np.sqrt(squares[row])


def open(path: str | os.PathLike[str]) -> Space:
    """Opens the space at a path or an fsspec URL."""
    return Space(Location.of(path))
