"""What the count stage needs from a kind of context."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import Words
from bigspace.store.matrix import Block

FEATURE_SEPARATOR = "/"  # between a feature's relation or position and its word

# (start, stop, width, row_sums, column_sums): those rows' cells in the first `width` columns.
# All their weight, in any column, is added to the two arrays of sums.
CountRows = Callable[[int, int, int, np.ndarray, np.ndarray], Block]


@dataclass(frozen=True)
class Counter(ABC):
    """Counts one context. Weights are integers: `scale` of them make 1."""

    lexicon: Lexicon
    settings: ContextConfig
    rows: Vocabulary
    columns: Vocabulary
    scale: int

    def __sizeof__(self) -> int:
        return self.rows.__sizeof__() + self.columns.__sizeof__()

    @property
    @abstractmethod
    def pairs_per_token(self) -> float:
        """About how many pairs one occurrence of a row's word takes part in."""

    @property
    def memory_cost(self) -> float:
        """Memory for a token of a batch, against a window's."""
        return 1

    @abstractmethod
    def load(self, shards: Sequence[Shard]) -> CountRows:
        """Reads consecutive shards. All that has no row of its own is summed in the row `rows.shown`."""

    @abstractmethod
    def occurrences(self, shard: Shard) -> tuple[Words, np.ndarray, np.ndarray]:
        """The shard's words, and the token and the column of each occurrence of a feature."""
