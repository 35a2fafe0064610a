"""64-bit hashes that are the same in every process, for sampling, partitioning and finding duplicates."""

import numpy as np

from bigspace.jit import kernel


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
        value = np.uint64(0)
        for position in range(offsets[item], offsets[item + 1]):
            value = mix(value ^ np.uint64(data[position]))
        hashes[item] = value
    return hashes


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
