"""Keeping the k highest scores of each query, as tiles of scores come by."""

from threading import Lock

import numpy as np

LOWEST = np.finfo(np.float32).min
NO_ROW = 2**32 - 1


class Best:
    """A score and its row are packed into one integer, so that plain sorting gives ties to the earlier row.

    Few scores reach a query's `floor`, its k-th best so far, and so most cost one comparison.
    """

    def __init__(self, queries: int, k: int) -> None:
        self.k = k
        self.keys = np.repeat(_pack(np.full(queries, LOWEST), np.array([NO_ROW]))[:, None], k, axis=1)
        self.floor = np.full(queries, LOWEST)
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []
        self._count = 0
        self._lock = Lock()

    def offer(self, scores: np.ndarray, rows: np.ndarray) -> None:
        """`scores[query, i]` belongs to `rows[i]`. Minus infinity rules a row out."""
        scores, floor = scores.astype(np.float32, copy=False), self.floor
        if floor[0] == LOWEST and len(rows) > self.k:
            floor = self.floor = np.maximum(floor, np.partition(scores, -self.k, axis=1)[:, -self.k])
        if scores.flags.f_contiguous:
            places, queries = np.divmod(np.flatnonzero(floor <= scores.T), len(floor))
        else:
            queries, places = np.divmod(np.flatnonzero(scores >= floor[:, None]), len(rows))
        if len(queries):
            keys = _pack(scores[queries, places], rows[places])
            with self._lock:
                self._waiting.append((queries, keys))
                self._count += len(keys)
                if self._count > max(self.keys.size, 256):
                    self._merge()

    def _merge(self) -> None:
        if not self._waiting:
            return
        queries, keys = map(np.concatenate, zip(*self._waiting, strict=True))
        self._waiting, self._count = [], 0
        order = np.argsort(queries.astype(np.min_scalar_type(len(self.floor))), kind="stable")
        counts = np.bincount(queries, minlength=len(self.floor))
        merged = np.full((len(counts), self.k + counts.max()), np.iinfo(np.int64).max)
        merged[:, : self.k] = self.keys
        merged[:, self.k :][np.arange(counts.max()) < counts[:, None]] = keys[order]
        merged.sort(axis=1)
        self.keys = merged[:, : self.k].copy()
        self.floor = _scores(self.keys[:, -1])

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and scores, the best first. Where there are too few, they end with -1 and NaN."""
        self._merge()
        rows = self.keys & NO_ROW
        return np.where(rows == NO_ROW, -1, rows), np.where(rows == NO_ROW, np.nan, _scores(self.keys))


def _in_order(bits: np.ndarray) -> np.ndarray:
    """Between a float's bits and an integer that sorts as the float does, in either direction."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _pack(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return _in_order((0 - scores).view(np.int32)).astype(np.int64) << 32 | rows


def _scores(keys: np.ndarray) -> np.ndarray:
    return 0 - _in_order((keys >> 32).astype(np.int32)).view(np.float32)
