"""Stretches of a buffer as a dictionary array, so that text is worked on once for each type, not each token."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.jit import kernel

PADDING = b"\n" * 16  # ends every buffer, since spans are read 16 bytes at a time
NOT_PLAIN = r"^$|[^!-~]"  # strings that normalising may change
U = np.uint64
MASKS = np.array([2 ** (8 * length) - 1 for length in range(9)], U)
SHORT = 12  # a span of up to so many bytes fits in its slot of the hash table
LONG = U(0xFE)
BLOCK = 64


def encode_spans(data: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> pa.DictionaryArray:
    """The strings `data[starts[i] : ends[i]]`. `data` is UTF-8, followed by `PADDING`."""
    words = np.ndarray(len(data) - 7, U, data, strides=(1,))  # the eight bytes from each position on
    codes = np.empty(len(starts), np.int32)
    offsets, text = _encode(
        data, words, starts.astype(np.uint32, copy=False), ends.astype(np.uint32, copy=False), codes
    )
    names = pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(text))
    return pa.DictionaryArray.from_arrays(codes, names, safe=False)


def respell(column: pa.DictionaryArray, spell: Callable[[str], str], only: str) -> pa.DictionaryArray:
    """The column with `spell` applied to the strings that match the pattern `only`: all at once, one a line."""
    chosen = pc.match_substring_regex(column.dictionary, only)
    before = "\n".join(column.dictionary.filter(chosen).to_pylist())
    if not chosen.true_count or (after := spell(before)) == before:
        return column
    return renamed(column, pc.replace_with_mask(column.dictionary, chosen, pa.array(after.split("\n"), pa.string())))


def renamed(column: pa.DictionaryArray, names: pa.Array) -> pa.DictionaryArray:
    """The column with a new name for each entry of its dictionary. Entries that become one are merged."""
    encoded = names.dictionary_encode()
    codes = column.indices if len(encoded.dictionary) == len(names) else encoded.indices.take(column.indices)
    return pa.DictionaryArray.from_arrays(codes, encoded.dictionary, safe=False)


def each(column: pa.DictionaryArray, answers: pa.Array | Sequence[int]) -> np.ndarray:
    """For every item, the answer that belongs to its entry of the dictionary."""
    return np.asarray(answers)[column.indices.to_numpy()]


def matches(column: pa.DictionaryArray, pattern: str) -> np.ndarray:
    return each(column, pc.match_substring_regex(column.dictionary, pattern))


@kernel(inline="always")
def _slot(head: np.uint64, tail: np.uint64, bits: np.uint64) -> np.uint64:
    mixed = (head ^ (tail * U(0xC2B2AE3D27D4EB4F))) * U(0x9E3779B97F4A7C15)
    return ((mixed ^ (mixed >> U(32))) * U(0xBF58476D1CE4E5B9)) >> (U(64) - bits)


@kernel
def _encode(
    data: np.ndarray, words: np.ndarray, starts: np.ndarray, ends: np.ndarray, codes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A slot has 12 bytes of a short span or a hash of a long one, and then 4 bytes for its code plus one.

    A short span is filled up with 0xFF and a hash is marked with LONG, neither of which UTF-8 has.
    """
    first = np.empty(len(starts), np.uint32)  # for each code, the span that it was made for
    bits, count, done = U(8), 0, 0
    table = np.zeros((1 << 8, 2), U)
    while True:
        done, count = _fill(data, words, starts, ends, codes, first, table, bits, done, count)
        if done == len(starts):
            break
        bits += U(2 if bits < 20 else 1)
        old, table = table, np.zeros((1 << int(bits), 2), U)
        for row in range(len(old)):
            if old[row, 1]:
                slot = _slot(old[row, 0], old[row, 1] & MASKS[4], bits)
                while table[slot, 1]:
                    slot = (slot + U(1)) & U(len(table) - 1)
                table[slot, 0], table[slot, 1] = old[row, 0], old[row, 1]
    offsets = np.zeros(count + 1, np.int32)
    for code in range(count):
        offsets[code + 1] = offsets[code] + ends[first[code]] - starts[first[code]]
    text = np.empty(offsets[count], np.uint8)
    for code in range(count):
        for i in range(offsets[code + 1] - offsets[code]):
            text[offsets[code] + i] = data[starts[first[code]] + i]
    return offsets, text


@kernel
def _fill(
    data: np.ndarray,
    words: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    codes: np.ndarray,
    first: np.ndarray,
    table: np.ndarray,
    bits: np.uint64,
    done: int,
    count: int,
) -> tuple[int, int]:
    """Codes spans until the table is half full. Returns how many are done, and the number of codes."""
    keys = np.empty((BLOCK, 4), U)
    while done < len(starts) and 2 * (count + BLOCK) <= len(table):
        block = U(min(BLOCK, len(starts) - done))
        for i in range(block):
            start = U(starts[U(done) + i])
            head, tail = _key(words, start, U(ends[U(done) + i]) - start)
            keys[i, 0], keys[i, 1], keys[i, 2] = head, tail, _slot(head, tail, bits)
        for i in range(block):  # nothing waits for these reads, so the slots reach the cache all at once
            keys[i, 3] = table[keys[i, 2], 1]
        for i in range(block):
            span, head, tail, slot = U(done) + i, keys[i, 0], keys[i, 1], keys[i, 2]
            while table[slot, 1]:
                if table[slot, 0] == head and table[slot, 1] & MASKS[4] == tail:
                    if tail & U(0xFF) != LONG:
                        break
                    other = first[(table[slot, 1] >> U(32)) - U(1)]
                    if _same(data, U(starts[span]), U(ends[span]), U(starts[other]), U(ends[other])):
                        break
                slot = (slot + U(1)) & U(len(table) - 1)
            if not table[slot, 1]:
                first[count] = span
                count += 1
                table[slot, 0], table[slot, 1] = head, U(count) << U(32) | tail
            codes[span] = (table[slot, 1] >> U(32)) - U(1)
        done += int(np.int64(block))
    return done, count


@kernel(inline="always")
def _key(words: np.ndarray, start: np.uint64, length: np.uint64) -> tuple[np.uint64, np.uint64]:
    if length <= U(SHORT):
        in_head = min(length, U(8))
        return words[start] | ~MASKS[in_head], (words[start + U(8)] | ~MASKS[length - in_head]) & MASKS[4]
    head = words[start + length - U(8)]
    for at in range(start, start + length - U(8), U(8)):
        head = _slot(head, words[at], U(64))
    return head, (length << U(8) | LONG) & MASKS[4]


@kernel(inline="always")
def _same(data: np.ndarray, start: np.uint64, end: np.uint64, other_start: np.uint64, other_end: np.uint64) -> bool:
    if end - start != other_end - other_start:
        return False
    difference = 0
    for i in range(end - start):
        difference |= data[start + U(i)] ^ data[other_start + U(i)]
    return difference == 0
