"""Columns of strings as integer codes, so that string work is done once for each type, not each token."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.counting.hashing import hash_bytes, number_pairs


@dataclass(frozen=True)
class Coded:
    """Item i is `names[codes[i]]`. Names may repeat or go unused."""

    codes: np.ndarray
    names: pa.Array

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> Self:
        encoded = pc.dictionary_encode(column)
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.chunk(0) if encoded.num_chunks == 1 else encoded.combine_chunks()
        return cls(encoded.indices.to_numpy().astype(np.int32, copy=False), encoded.dictionary)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, items: np.ndarray) -> "Coded":
        return Coded(self.codes[items], self.names)

    def strings(self) -> pa.Array:
        return self.names.take(self.codes)

    def map(self, function: Callable[[pa.Array], pa.Array]) -> "Coded":
        return Coded(self.codes, function(self.names))

    def distinct(self) -> "Coded":
        """The same items, with one code for each name."""
        names = Coded.of(self.names)
        return Coded(names.codes[self.codes], names.names)

    def compact(self) -> "Coded":
        """The same items, without the names that none of them has."""
        used = np.zeros(len(self.names), bool)
        used[self.codes] = True
        return Coded((np.cumsum(used, dtype=np.int32) - 1)[self.codes], self.names.filter(used))

    def each(self, function: Callable[[pa.Array], pa.Array | np.ndarray]) -> np.ndarray:
        """For every item, what `function` says of its name."""
        return np.asarray(function(self.names)).take(self.codes)

    def isin(self, names: Sequence[str]) -> np.ndarray:
        return self.each(lambda mine: pc.is_in(mine, pa.array(names, pa.string())))

    def replace(self, items: np.ndarray, values: "Coded") -> "Coded":
        codes = self.codes.copy()
        codes[items] = values.codes + len(self.names)
        return Coded(codes, pa.concat_arrays([self.names, values.names]))

    def join(self, other: "Coded", separator: str) -> "Coded":
        """Item by item, `self + separator + other`."""
        codes, left, right = pair_up(self.codes, other.codes)
        return Coded(codes, pc.binary_join_element_wise(self.names.take(left), other.names.take(right), separator))


def pair_up(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return number_pairs(left.astype(np.int32), right.astype(np.int32))  # copies, so that one compiled form serves all


def concatenate(parts: Sequence[Coded]) -> Coded:
    starts = np.cumsum([0, *(len(part.names) for part in parts)]).tolist()
    codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
    return Coded(np.concatenate(codes), pa.concat_arrays([part.names for part in parts]))


def hash_strings(names: pa.Array) -> np.ndarray:
    if not len(names):
        return np.empty(0, np.uint64)
    _, ends, data = names.buffers()
    offsets = np.frombuffer(ends, np.int32, len(names) + 1, 4 * names.offset)
    return hash_bytes(np.frombuffer(data or b"", np.uint8).copy(), offsets.copy())


def lower(names: pa.Array) -> pa.Array:
    """Python's lower case, which queries use too. Arrow's differs, as for a Greek word's last letter."""
    special = pc.invert(pc.string_is_ascii(names))
    lowered = pa.array([name.lower() for name in names.filter(special).to_pylist()], pa.string())
    return pc.replace_with_mask(pc.ascii_lower(names), special, lowered)
