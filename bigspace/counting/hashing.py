"""64-bit hashes that are the same in every process, for sampling, partitioning and finding duplicates."""

import numpy as np

from bigspace.jit import kernel, prefetch


@kernel
def mix(value: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64, for a number or an array."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def hash_bytes(data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for item in range(len(hashes)):
        start, stop = np.uint64(offsets[item]), np.uint64(offsets[item + 1])
        value = mix(stop - start)
        for first in range(start, stop, np.uint64(8)):
            word = np.uint64(0)
            for position in range(first, min(first + np.uint64(8), stop)):
                word = word << np.uint64(8) | np.uint64(data[position])
            value = mix(value ^ word)
        hashes[item] = value
    return hashes


@kernel
def hash_table(hashes: np.ndarray) -> np.ndarray:
    """For `look_up`: rows of a hash and its place in `hashes` plus 1, with a third or more of them empty."""
    table = np.zeros((_table_size(len(hashes)), 2), np.uint64)
    for place, value in enumerate(hashes):
        table[_slot(table, value)] = value, np.uint64(place + 1)
    return table


@kernel
def look_up(table: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """The place of each hash, or 0 if it has none."""
    places = np.empty(len(hashes), np.int32)
    for item, value in enumerate(hashes):
        prefetch(table, 2 * (np.int64(hashes[min(item + 16, len(hashes) - 1)]) & (len(table) - 1)))
        places[item] = max(int(np.int64(table[_slot(table, value), 1])) - 1, 0)
    return places


@kernel
def number_pairs(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of codes a number that equal pairs share, and the two codes of each number."""
    keys = left.astype(np.int64) << 32 | right
    table, distinct = np.zeros(_table_size(len(keys)), np.int32), np.empty(len(keys), np.int64)
    numbers, count, mask = np.empty(len(keys), np.int32), 0, len(table) - 1
    for item, key in enumerate(keys):
        prefetch(table, np.int64(mix(np.uint64(keys[min(item + 16, len(keys) - 1)]))) & mask)
        slot = np.int64(mix(np.uint64(key))) & mask
        while table[slot] and distinct[table[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not table[slot]:
            distinct[count] = key
            table[slot] = count = count + 1
        numbers[item] = table[slot] - 1
    return numbers, distinct[:count] >> 32, distinct[:count] & 0xFFFFFFFF


@kernel
def _table_size(items: int) -> int:
    size = 2
    while size < 1.5 * items:
        size *= 2
    return size


@kernel(inline="always")
def _slot(table: np.ndarray, value: np.uint64) -> np.int64:
    slot = np.int64(value) & (len(table) - 1)
    while table[slot, 1] and table[slot, 0] != value:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@kernel
def hash_runs(hashes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One hash for each run of `hashes`. `starts` ends with the end of the last run."""
    result = np.zeros(len(starts) - 1, np.uint64)
    for run in range(len(result)):
        for position in range(starts[run], starts[run + 1]):
            result[run] += mix(hashes[position] + np.uint64(position - starts[run]))
    return result


@kernel
def draw(run_hashes: np.ndarray, starts: np.ndarray, seed: int) -> np.ndarray:
    """For each position a number in [0, 1) that follows from the seed, its run's text and its place there."""
    numbers = np.empty(starts[-1], np.float32)
    for run in range(len(run_hashes)):
        base = mix(run_hashes[run] ^ mix(np.uint64(seed)))
        for place in range(starts[run + 1] - starts[run]):
            numbers[starts[run] + place] = (mix(base + np.uint64(place)) >> np.uint64(40)) / 2.0**24
    return numbers
