"""Metrics, neighbours, ranks and analogies against SciPy and naive code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import cdist
from support import as_triples, matrix

import bigspace
from bigspace.query import search as search_module
from bigspace.query.best import Best

ORACLES = {
    "cosine": lambda x: 1 - cdist(x, x, "cosine"),
    "angle": lambda x: np.degrees(np.arccos(np.clip(1 - cdist(x, x, "cosine"), -1, 1))),
    "dot": lambda x: x @ x.T,
    "euclidean": lambda x: cdist(x, x),
    "manhattan": lambda x: cdist(x, x, "cityblock"),
    "chebyshev": lambda x: cdist(x, x, "chebyshev"),
    "minkowski:3": lambda x: cdist(x, x, "minkowski", p=3),
}
SPARSE_ORACLES = {
    "jaccard": lambda x: cdist(x, x, lambda a, b: np.minimum(a, b).sum() / np.maximum(a, b).sum()),
    "lin": lambda x: cdist(x, x, lambda a, b: (a + b)[a * b > 0].sum() / (a + b).sum()),
    "jensen_shannon": lambda x: cdist(x, x, "jensenshannon"),
    "inclusion": lambda x: cdist(x, x, lambda a, b: a[b > 0].sum() / a.sum()),
}
CASES = [(name, True) for name in ORACLES] + [(name, False) for name in ORACLES | SPARSE_ORACLES]


@pytest.fixture(scope="module")
def path(build):
    rng = np.random.default_rng(0)
    counts = (rng.random((70, 40)) * 9).round(3) * (rng.random((70, 40)) < 0.4)
    settings = {"corpus.format": "triples", "score.measure": "frequency", "reduce.dim": 12}
    return build({"counts.tsv": as_triples(counts)}, settings)


@pytest.fixture
def space(path, monkeypatch):
    """With blocks, tiles and batches so small that there are several of each."""
    monkeypatch.setattr(search_module, "QUERIES_AT_ONCE", 32)
    monkeypatch.setattr(search_module, "TILE_SCORES", 256)
    space = bigspace.open(path)
    for unit_length in (True, False):
        space.rows(unit_length=unit_length).block_cells = 300
        space.rows("scores", unit_length=unit_length).block_cells = 5000
    return space


def expected(space, path, metric):
    vectors = space.store.array("vectors/vectors") if space.is_reduced else matrix(path, "scores").toarray()
    return (ORACLES | SPARSE_ORACLES)[metric](vectors.astype(float))


@pytest.mark.parametrize(("metric", "reduced"), CASES)
def test_metrics_neighbours_and_ranks_equal_scipy(space, path, metric, reduced):
    space = space if reduced else space.unreduced()
    want, search, rows = expected(space, path, metric), space.search(metric), np.arange(70)
    first, second = np.nonzero(~np.eye(70, dtype=bool))
    np.testing.assert_allclose(search.paired(first, second), want[first, second], rtol=1e-4, atol=1e-5)
    np.testing.assert_allclose(search.cross(rows, rows)[first, second], want[first, second], rtol=1e-4, atol=1e-5)

    farness = want * (1 if search.metric.column == "distance" else -1)
    np.fill_diagonal(farness, np.inf)
    for asked in (rows, rows[5:6]):
        found, values = search.neighbors(asked, 5)
        np.testing.assert_allclose(farness[asked[:, None], found], np.sort(farness[asked])[:, :5], rtol=1e-5, atol=1e-6)
        np.testing.assert_allclose(values, want[asked[:, None], found], rtol=1e-4, atol=1e-5)
    own = farness[first, second, None]
    least, most = (1 + (farness[first] < own - slack * (1 + abs(own))).sum(axis=1) for slack in (1e-4, 1e-9))
    ranks = search.ranks(first, second)
    assert ((least <= ranks) & (ranks <= most)).all()


def test_single_queries_agree_with_batches_however_often_they_are_asked(space):
    first = space.neighbors("r3", 99)
    for _ in range(4):
        assert space.neighbors("r3", 99).equals(first)
    assert space.neighbors(["r3", "r4"], 99)["neighbor"][:69].tolist() == first["neighbor"].tolist()


def test_unknown_words_and_candidates_in_bulk(space, path):
    search, among = space.search(), np.array([3, 40, 69])
    found, values = search.neighbors(np.array([3, -1]), 4, among)
    assert found.tolist() == [
        [*sorted([40, 69], key=lambda row: -expected(space, path, "cosine")[3, row]), -1, -1],
        [-1] * 4,
    ]
    assert np.isnan(values[found < 0]).all()
    assert np.isnan(search.paired([0, -1], [-1, 0])).all()
    assert np.isnan(search.ranks([0, -1], [-1, 0])).all()
    assert search.ranks([3, 3, 3], [3, *found[0, :2]], among).tolist() == [0, 1, 2]


@pytest.mark.parametrize("reduced", [True, False])
@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
def test_analogies_equal_their_formulas(space, path, method, reduced):
    space = space if reduced else space.unreduced()
    questions = np.random.default_rng(1).integers(70, size=(50, 3))
    a, b, c = expected(space, path, "cosine")[questions.T]
    scores = b - a + c if method == "3cosadd" else (b + 1) * (c + 1) / 2 / (a + 1.002)
    np.put_along_axis(scores, questions, -np.inf, axis=1)
    found, _ = space.search().analogies(np.vstack([questions, [0, -1, 2]]), 2, method=method)
    assert found.tolist() == [*np.argsort(-scores)[:, :2].tolist(), [-1, -1]]


@given(
    arrays(np.float32, (3, 300), elements=st.sampled_from([-np.inf, -2.5, -0.0, 0, 2.0**-100, 1, 7])),
    st.integers(1, 12),
    st.integers(1, 9),
)
def test_best_keeps_the_highest_scores_with_ties_to_the_earlier_row(scores, k, tiles):
    best = Best(3, k)
    for rows in np.array_split(np.arange(300), tiles)[::-1]:
        best.offer(scores[:, rows], rows)
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    assert best.result()[0].tolist() == np.where(np.take_along_axis(scores, order, 1) > -np.inf, order, -1).tolist()
