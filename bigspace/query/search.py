"""Comparing many rows at once. Everything here takes and gives row numbers, with -1 for an unknown word."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from bigspace.errors import BigspaceError, unknown
from bigspace.query.best import LOWEST, Best
from bigspace.query.metrics import Metric
from bigspace.query.parallel import slices, spread
from bigspace.query.rows import Matrix, Rows, has_values, unit_rows

QUERIES_AT_ONCE = 512
TILE_SCORES = 2**19  # they stay in the processor's cache until they have been sifted
ROWS_AT_ONCE = 2**13
TIE = 1e-6  # scores that differ by less than this share are equal but for rounding

# The closeness of some of the queries to each row of a tile.
Scores = Callable[[slice, Matrix], np.ndarray]
Found = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Search:
    """One metric on one set of rows. `among` is always a mask or a list of the rows that may be found."""

    rows: Rows
    metric: Metric

    def paired(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The metric for each pair; NaN where a word is unknown or has no vector."""
        return self.metric.value(self._paired(np.asarray(first), np.asarray(second)))

    def _paired(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        result, known = np.full(len(first), np.nan), np.flatnonzero((first >= 0) & (second >= 0))
        for part in slices(len(known), ROWS_AT_ONCE):
            left, right = self.rows.take(first[known[part]]), self.rows.take(second[known[part]])
            result[known[part]] = np.where(
                has_values(left) & has_values(right), self.metric.paired(left, right), np.nan
            )
        return result

    def cross(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The metric for each of `first` (rows) with each of `second` (columns); NaN as for `paired`."""
        result = np.empty((len(first), len(second)), np.float32)
        for columns in slices(len(second), ROWS_AT_ONCE):
            right, usable_right = self._take(second[columns])
            for part in slices(len(first), ROWS_AT_ONCE // 4):
                left, usable = self._take(first[part])
                result[part, columns] = np.where(np.outer(usable, usable_right), self.metric.cross(left, right), np.nan)
        return self.metric.value(result)

    def closeness(self, vectors: Matrix) -> np.ndarray:
        """Of a few vectors, taken as they are, to every row; minus infinity for a row without a vector."""
        scores = np.concatenate([self.metric.cross(vectors, block) for _, block, _ in self.rows.blocks()], axis=1)
        scores[:, self.rows.empty] = -np.inf
        return scores

    def _take(self, rows: np.ndarray) -> tuple[Matrix, np.ndarray]:
        matrix = self.rows.take(np.maximum(rows, 0))
        return matrix, has_values(matrix) & (np.asarray(rows) >= 0)

    def neighbors(self, rows: np.ndarray, k: int, among: np.ndarray | None = None) -> Found:
        """The `k` nearest other rows of each, and their values. What is lacking is -1 and NaN."""
        if len(rows) == 1 and rows[0] >= 0 and self.rows.is_dense and self.metric.unit_length and among is None:
            return self._neighbors_of_one(int(rows[0]), how_many(k, self.rows.shape[0]))
        queries, usable = self._take(rows)
        found, scores = self._top(self._scores(queries), len(rows), k, among, np.asarray(rows)[:, None])
        found[~usable], scores[~usable] = -1, np.nan
        return found, self.metric.value(scores)

    def _neighbors_of_one(self, row: int, k: int) -> Found:
        """The commonest query, for which the bookkeeping of batches would take a fifth of the time."""
        self.rows.expect_single_queries()
        query = self.rows.take([row])
        (scores,) = self.closeness(query)
        is_usable, scores[row] = scores[row] > -np.inf, -np.inf
        # The k-th best of a sample is a floor that few of the others reach.
        sample = scores[: max(k, len(scores) // 32)]
        reached = np.flatnonzero(scores >= max(np.partition(sample, -k)[-k], LOWEST))
        best = reached[np.argsort(-scores[reached], kind="stable")[: k * is_usable]]
        # In double precision, the values do not depend on how the blocks lie in memory.
        exact = self.metric.paired(query, self.rows.take(best))
        order = np.lexsort((best, -exact))
        found, values = np.full((1, k), -1), np.full((1, k), np.nan)
        found[0, : len(best)], values[0, : len(best)] = best[order], exact[order]
        return found, self.metric.value(values)

    def nearest(
        self, vectors: Matrix, k: int, among: np.ndarray | None = None, exclude: np.ndarray | None = None
    ) -> Found:
        """As `neighbors`, for any vectors. `exclude` has a row of row numbers for each."""
        vectors = vectors.astype(np.float32)
        queries = unit_rows(vectors) if self.metric.unit_length else vectors
        found, scores = self._top(self._scores(queries), vectors.shape[0], k, among, exclude)
        return found, self.metric.value(scores)

    def ranks(self, first: np.ndarray, second: np.ndarray, among: np.ndarray | None = None) -> np.ndarray:
        """The place of each second word among the first one's neighbours.

        The nearest other word has rank 1, ties share the lowest rank, and a word itself has 0.
        """
        first, second = np.asarray(first), np.asarray(second)
        closeness = self._paired(first, second)
        known = np.flatnonzero(~np.isnan(closeness))
        distinct, query = np.unique(first[known], return_inverse=True)
        bar = closeness[known] + TIE * np.maximum(abs(closeness[known]), self.metric.unit_length)
        bar, nearer = bar.astype(np.float32), np.zeros(len(known), np.int64)
        parts = slices(len(distinct), QUERIES_AT_ONCE)
        pairs = [np.flatnonzero((query >= part.start) & (query < part.stop)) for part in parts]

        def count(number: int, scores: np.ndarray, rows: np.ndarray) -> None:
            for some in slices(len(pairs[number]), max(1, 2**22 // len(rows))):
                mine = pairs[number][some]
                above = scores[query[mine] - parts[number].start] > bar[mine, None]
                for own in (first[known[mine]], second[known[mine]]):
                    place = np.searchsorted(rows[:-1], own)
                    above[np.arange(len(mine)), place] &= rows[place] != own
                nearer[mine] += np.bitwise_count(np.packbits(above, axis=1)).sum(axis=1, dtype=np.int64)

        if len(known):
            self._scan(self._scores(self.rows.take(distinct)), parts, among, count)
        ranks = np.full(len(first), np.nan)
        ranks[known] = np.where(first[known] == second[known], 0, nearer + 1)
        return ranks

    def analogies(
        self, questions: np.ndarray, k: int = 1, among: np.ndarray | None = None, method: str = "3cosmul"
    ) -> Found:
        """For each row (a, b, c) of `questions`, the `k` best x in "a is to b as c is to x", and their scores."""
        questions, method = np.asarray(questions).reshape(-1, 3), method.lower()
        if method not in ("3cosadd", "3cosmul"):
            raise unknown("method", method, ("3cosadd", "3cosmul"))
        distinct, places = np.unique(questions, return_inverse=True)
        vectors, usable = self._take(distinct)
        places = places.reshape(-1, 3)
        if method == "3cosadd":
            scores = self._scores(unit_rows(vectors[places[:, 1]] - vectors[places[:, 0]] + vectors[places[:, 2]]))
        else:

            def scores(part: slice, tile: Matrix) -> np.ndarray:  # type: ignore[misc]
                words, own = np.unique(places[part], return_inverse=True)
                cosines = self.metric.cross(vectors[words], tile)
                shifted, (a, b, c) = (1 + cosines) / 2, own.reshape(-1, 3).T
                return shifted[b] * shifted[c] / (shifted[a] + 1e-3)  # as in Levy and Goldberg (2014)

        found, values = self._top(scores, len(questions), k, among, questions)
        answered = usable[places].all(axis=1)
        found[~answered], values[~answered] = -1, np.nan
        return found, values

    def _scores(self, queries: Matrix) -> Scores:
        return lambda part, tile: self.metric.cross(queries[part], tile)

    def _top(self, scores: Scores, count: int, k: int, among: np.ndarray | None, exclude: np.ndarray | None) -> Found:
        k, parts = how_many(k, self.rows.shape[0]), slices(count, QUERIES_AT_ONCE)
        if not count:
            return np.empty((0, k), np.int64), np.empty((0, k))
        best = [Best(part.stop - part.start, k + (0 if exclude is None else exclude.shape[1])) for part in parts]
        self._scan(scores, parts, among, lambda number, tile, rows: best[number].offer(tile, rows))
        found, values = map(np.concatenate, zip(*(part.result() for part in best), strict=True))
        return without(found, values, exclude, k)

    def _scan(self, scores: Scores, parts: list[slice], among: np.ndarray | None, visit: Callable[..., None]) -> None:
        """Calls `visit(number of the part, its scores, their rows)` for every tile. Each block is read once."""

        def scan_block(rows: np.ndarray, matrix: Matrix, barred: np.ndarray | None, number: int) -> None:
            tiles = slices(len(rows), TILE_SCORES // parts[0].stop) if self.rows.is_dense else [slice(None)]
            for tile in tiles:
                closeness = scores(parts[number], matrix[tile] if len(tiles) > 1 else matrix)
                if barred is not None:
                    closeness[:, barred[tile]] = -np.inf
                visit(number, closeness, rows[tile])

        for rows, matrix, barred in self._blocks(among):
            list(spread(partial(scan_block, rows, matrix, barred), range(len(parts))))

    def _blocks(self, among: np.ndarray | None) -> Iterator[tuple[np.ndarray, Matrix, np.ndarray | None]]:
        """Row numbers, their matrix, and which of them must not be found."""
        among = None if among is None else as_mask(among, self.rows.shape[0])
        for number, (start, stop) in enumerate(zip(self.rows.starts[:-1], self.rows.starts[1:], strict=True)):
            if among is not None and not among[start:stop].any():
                continue
            matrix, wanted = self.rows.block(number)
            wanted = wanted if among is None else wanted & among[start:stop]
            share = np.count_nonzero(wanted) / len(wanted)
            if share > 0.9:  # a copy would cost more than the few rows that it leaves out
                yield np.arange(start, stop), matrix, None if share == 1 else ~wanted
            elif share:
                kept = np.flatnonzero(wanted)
                yield start + kept, matrix[kept], None


def as_mask(among: np.ndarray, size: int) -> np.ndarray:
    return np.asarray(among) if np.asarray(among).dtype == bool else np.isin(np.arange(size), among)


def at_least_one(asked: int) -> int:
    if asked < 1:
        raise BigspaceError(f"Ask for at least 1 result, not {asked}.")
    return asked


def how_many(asked: int, available: int) -> int:
    return min(at_least_one(asked), available)


def without(found: np.ndarray, scores: np.ndarray, exclude: np.ndarray | None, k: int) -> Found:
    """The first `k` of each row that are not in that row of `exclude`."""
    if exclude is None:
        return found, scores.astype(np.float64)
    barred = (found[:, :, None] == exclude[:, None, :]).any(axis=2) & (found >= 0)
    places = np.arange(len(found))[:, None], np.argsort(barred, axis=1, kind="stable")[:, :k]
    return found[places], scores[places].astype(np.float64)
