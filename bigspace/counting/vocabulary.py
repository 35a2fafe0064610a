"""Numbering the words, or the features, of one side of the matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.counting.coded import Coded, hash_strings
from bigspace.counting.hashing import hash_table, look_up
from bigspace.store.arrays import read_array, read_attributes, write_table
from bigspace.store.location import Location


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Everything that enters the marginals. Only the first `shown` entries get a row or a column.

    `frequency` counts all occurrences of an entry, and `eligible` those that pass a filter on single
    tokens, as by part of speech. The other occurrences of entry i have the number `i + len(self)`.
    """

    names: pa.Array
    frequency: np.ndarray
    eligible: np.ndarray
    shown: int

    @classmethod
    def choose(cls, entries: pa.Table, wanted: np.ndarray, max_size: int | None = None) -> Self:
        """From a table of `name`, `frequency` and `eligible`; the most frequent first, ties by code point."""
        keys = [("eligible", "descending"), ("name", "ascending")]
        ranked = pc.sort_indices(entries, sort_keys=keys).to_numpy()
        is_shown = wanted[ranked]
        if max_size:
            is_shown &= np.cumsum(is_shown) <= max_size
        entries = entries.take(np.concatenate([ranked[is_shown], ranked[~is_shown]]))
        counts = (entries[name].to_numpy() for name in ("frequency", "eligible"))
        return cls(entries["name"].combine_chunks(), *counts, int(is_shown.sum()))  # type: ignore[call-arg]

    @classmethod
    def load(cls, location: Location) -> Self:
        names, frequency, eligible = (read_array(location / name) for name in ("word", "frequency", "eligible"))
        shown = (read_attributes(location) or {})["shown"]
        return cls(pa.array(names.tolist(), pa.string()), frequency, eligible, shown)

    def save(self, location: Location) -> None:
        words = self.names.to_numpy(zero_copy_only=False)
        columns = {"word": words, "frequency": self.frequency, "eligible": self.eligible}
        write_table(location, columns, {"shown": self.shown})

    def __len__(self) -> int:
        return len(self.names)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Vocabulary)
            and (self.shown, self.names) == (other.shown, other.names)
            and np.array_equal(self.frequency, other.frequency)
            and np.array_equal(self.eligible, other.eligible)
        )

    def __sizeof__(self) -> int:
        return self.names.nbytes + 48 * len(self)

    @property
    def numbers(self) -> int:
        """How many numbers `encode` may give."""
        return len(self) * (1 if np.array_equal(self.frequency, self.eligible) else 2)

    @cached_property
    def _table(self) -> np.ndarray:
        return hash_table(hash_strings(self.names))

    def find(self, names: pa.Array) -> np.ndarray:
        """Each name's number, or -1."""
        if not len(self):
            return np.full(len(names), -1, np.int32)
        found = look_up(self._table, hash_strings(names))
        return np.where(np.asarray(pc.equal(self.names.take(found), names)), found, np.int32(-1))

    def encode(self, items: Coded, eligible: np.ndarray | None = None) -> np.ndarray:
        numbers = items.each(self.find)
        if eligible is not None:
            numbers += (~eligible & (numbers >= 0)) * np.int32(len(self))
        return numbers
