"""A shard's token table as arrays."""

import numpy as np
import pyarrow as pa

from bigspace.counting.coded import Coded


class Tokens:
    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._starts: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.table)

    def has(self, column: str) -> bool:
        return column in self.table.column_names

    def text(self, column: str) -> Coded:
        return Coded.of(self.table[column])

    def numbers(self, column: str) -> np.ndarray:
        return self.table[column].to_numpy()

    def starts(self, unit: str) -> np.ndarray:
        """The first token of each sentence, paragraph or document, and then the number of tokens."""
        if unit not in self._starts:
            begins = np.ones(len(self) + 1, bool)
            documents, numbers = self.numbers("document"), self.numbers(unit)
            begins[1:-1] = (documents[1:] != documents[:-1]) | (numbers[1:] != numbers[:-1])
            self._starts[unit] = np.flatnonzero(begins)
        return self._starts[unit]

    def unit_of(self, unit: str) -> np.ndarray:
        """For each token, the number of its sentence, paragraph or document within the shard."""
        starts = self.starts(unit)
        return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
