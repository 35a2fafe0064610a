"""A cache for functions of the rows of an array."""

from collections.abc import Callable

import numpy as np


class Memo:
    """`compute`, which maps each row of integers to a row of results, called only on rows not seen before."""

    def __init__(self, compute: Callable[[np.ndarray], np.ndarray], capacity: int) -> None:
        self.compute = compute
        self.capacity = capacity
        self.slot_of: dict[bytes, int] = {}
        self.results = np.empty((0, 0))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        known = self.slot_of
        if len(known) + len(rows) > len(self.results):
            known.clear()
        first_new = len(known)
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel().tolist()
        slots = np.array([known.setdefault(key, len(known)) for key in keys], np.intp)
        if len(known) > first_new:
            new = np.flatnonzero(slots >= first_new)
            example = np.empty(len(known) - first_new, np.intp)
            example[slots[new] - first_new] = new
            try:
                computed = self.compute(rows[example])
            except BaseException:
                known.clear()
                raise
            if len(self.results) < len(known):
                self.results = np.empty((max(self.capacity, len(known)), computed.shape[1]), computed.dtype)
            self.results[first_new : len(known)] = computed
        return self.results[slots]
