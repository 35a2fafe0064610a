"""Similarities and distances between dense or sparse rows. docs/queries.md gives each formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bigspace.errors import BigspaceError, unknown
from bigspace.query.rows import Matrix, has_values, is_dense, row_sums

WIDEST_PANEL = 2**20  # features; a panel of dense queries takes 256 bytes for each
FEW_QUERIES = 4

Compare = Callable[[Matrix, Matrix], np.ndarray]


@dataclass(frozen=True)
class Metric:
    """`cross` compares every row of one matrix with every row of another, `paired` each with its partner.

    Both give a closeness, which is higher for nearer rows. `value` turns that into what users see.
    """

    cross: Compare
    paired: Compare
    value: Callable[[np.ndarray], np.ndarray] = np.asarray
    column: str = "similarity"
    unit_length: bool = False
    sparse_only: bool = False
    symmetric: bool = True


def products(left: Matrix, right: Matrix) -> np.ndarray:
    if is_dense(left):
        return left @ right.T
    count, width = left.shape
    if width > WIDEST_PANEL:
        return (right @ left.T).toarray().T
    if count <= FEW_QUERIES:
        return np.stack([right @ query for query in left.toarray()])
    from bigspace.reduction.product import PANEL, Tiled, empty_panel
    from bigspace.store.matrix import Block

    tiled = Tiled.of(
        Block(right.indptr.astype(np.int64), right.indices.astype(np.int32, copy=False), right.data), width
    )
    result, panel = np.empty((count, right.shape[0]), np.float32), empty_panel(width)
    for start in range(0, count, PANEL):
        cells = left[start : start + PANEL].tocoo()
        panel[cells.col, cells.row] = cells.data
        result[start : start + PANEL] = tiled.times(panel)[:, : cells.shape[0]].T
        panel[cells.col, cells.row] = 0
    return result


def _paired_products(left: Matrix, right: Matrix) -> np.ndarray:
    return (left.astype(np.float64) * right).sum(axis=1)


@dataclass(frozen=True)
class Overlap:
    """A closeness of sparse rows x and y, `combine(Σ shared(x, y), Σ own(x), Σ own(y))`.

    The first sum is over the contexts that both have, so that no others are ever visited.
    """

    shared: Callable[[np.ndarray, np.ndarray], np.ndarray]
    combine: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    own: Callable[[np.ndarray], np.ndarray] | None = None  # by default the values, which must not be negative
    as_shares: bool = False

    def _prepared(self, matrix: Matrix) -> tuple[Matrix, np.ndarray]:
        if self.own is None and matrix.nnz and matrix.data.min() < 0:
            raise BigspaceError("This metric takes no negative scores. Use cosine, or build with score.signed = false.")
        matrix = matrix.astype(np.float64)
        sums = row_sums(matrix, self.own(matrix.data) if self.own else matrix.data)
        if self.as_shares:
            matrix.data /= np.repeat(sums, np.diff(matrix.indptr))
        return matrix, np.where(has_values(matrix), sums, 1)

    def cross(self, left: Matrix, right: Matrix) -> np.ndarray:
        (left, mine), (right, theirs) = self._prepared(left), self._prepared(right)
        right = right.tocsc() if left.shape[0] > FEW_QUERIES else right
        result = np.empty((left.shape[0], right.shape[0]), np.float32)
        for row in range(left.shape[0]):
            query = slice(*left.indptr[row : row + 2])
            cells = right[:, left.indices[query]].tocoo()
            sums = np.bincount(cells.row, self.shared(left.data[query][cells.col], cells.data), right.shape[0])
            result[row] = self.combine(sums, mine[row], theirs)
        return result

    def paired(self, left: Matrix, right: Matrix) -> np.ndarray:
        (left, mine), (right, theirs) = self._prepared(left), self._prepared(right)
        x, y = (left * (right != 0)).sorted_indices(), (right * (left != 0)).sorted_indices()
        return self.combine(row_sums(x, self.shared(x.data, y.data)), mine, theirs)

    def metric(self, *, symmetric: bool = True) -> Metric:
        return Metric(self.cross, self.paired, sparse_only=True, symmetric=symmetric)


def _minkowski_cross(p: float, left: Matrix, right: Matrix) -> np.ndarray:
    if not is_dense(left):
        if p == np.inf:
            return -np.stack([_largest_differences(left[[row]], right) for row in range(left.shape[0])])
        return Overlap(
            lambda x, y: abs(x - y) ** p - abs(x) ** p - abs(y) ** p,
            lambda shared, x, y: -(np.maximum(shared + x + y, 0) ** (1 / p)),
            lambda x: abs(x) ** p,
        ).cross(left, right)
    left, right = left.astype(np.float64), right.astype(np.float64)
    if p == 2:
        mine, theirs = (np.einsum("ij,ij->i", side, side) for side in (left, right))
        return -np.sqrt(np.maximum(mine[:, None] + theirs - 2 * left @ right.T, 0))
    from scipy.spatial.distance import cdist

    return -cdist(left, right, "minkowski", p=p)


def _largest_differences(query: Matrix, rows: Matrix) -> np.ndarray:
    """The larger of the largest difference in a row's own cells, and the query's largest value outside them."""
    inside, filled = np.zeros(rows.shape[0]), has_values(rows)
    differences = abs(rows.data - query.toarray()[0][rows.indices])
    inside[filled] = np.maximum.reduceat(differences, rows.indptr[:-1][filled])
    by_size = np.argsort(-abs(query.data))
    shared = rows[:, query.indices[by_size]].sorted_indices()
    places = np.arange(shared.nnz) - np.repeat(shared.indptr[:-1], np.diff(shared.indptr))
    first_missing = row_sums(shared, shared.indices == places).astype(int)
    return np.maximum(inside, np.append(abs(query.data[by_size]), 0)[first_missing])


def _minkowski_paired(p: float, left: Matrix, right: Matrix) -> np.ndarray:
    differences = abs(left.astype(np.float64) - right)
    if p != np.inf:
        return -((differences**p).sum(axis=1) ** (1 / p))
    largest = differences.max(axis=1)
    return -(largest if is_dense(left) else largest.toarray().ravel())


def minkowski(p: float) -> Metric:
    return Metric(partial(_minkowski_cross, p), partial(_minkowski_paired, p), np.negative, "distance")


_COSINE = Metric(products, _paired_products, lambda cosines: np.clip(cosines, -1, 1), unit_length=True)
_JENSEN_SHANNON = Overlap(
    lambda p, q: p * np.log(p / (p + q)) + q * np.log(q / (p + q)),
    lambda shared, *_: -np.sqrt(np.maximum(np.log(2) + shared / 2, 0)),
    as_shares=True,
)

METRICS: dict[str, Metric] = {
    "cosine": _COSINE,
    "angle": replace(_COSINE, value=lambda cosines: np.degrees(np.arccos(np.clip(cosines, -1, 1))), column="distance"),
    "dot": Metric(products, _paired_products),
    "euclidean": minkowski(2),
    "manhattan": minkowski(1),
    "chebyshev": minkowski(np.inf),
    "jaccard": Overlap(np.minimum, lambda shared, x, y: shared / (x + y - shared)).metric(),
    "lin": Overlap(np.add, lambda shared, x, y: shared / (x + y)).metric(),
    "jensen_shannon": replace(_JENSEN_SHANNON.metric(), value=np.negative, column="distance"),
    "inclusion": Overlap(lambda x, _: x, lambda shared, x, _: shared / x).metric(symmetric=False),
}


def find_metric(name: str) -> Metric:
    """By its name. Minkowski's exponent follows a colon, as in "minkowski:3"."""
    kind, _, exponent = name.lower().replace("-", "_").partition(":")
    if kind == "minkowski":
        if not exponent.replace(".", "", 1).isdecimal() or not 0.1 <= float(exponent) <= 8:
            raise BigspaceError("Give Minkowski's exponent, from 0.1 to 8, as in minkowski:3. Its limit is chebyshev.")
        return minkowski(float(exponent))
    if kind not in METRICS or exponent:
        raise unknown("metric", name, [*METRICS, "minkowski:3"])
    return METRICS[kind]
