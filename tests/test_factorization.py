"""NMF, GloVe and the refit of an SVD."""

import os
import signal
from functools import partial
from itertools import count

import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import random_array
from scipy.special import kl_div
from sklearn.decomposition import NMF
from support import EXACT, array, as_triples, attributes, matrix, topical_text, words

import bigspace
from bigspace.config import load_config
from bigspace.progress import Reporter
from bigspace.reduction import fitting, grid
from bigspace.reduction.blocked import Piece
from bigspace.reduction.descent import BIAS, descend, squared_error, with_state
from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.tasks import Runner

TOPICAL = {"a.txt": topical_text(1500)}
METHODS = {
    "frobenius": {"reduce.method": "nmf", "reduce.iterations": 4},
    "kl": {"reduce.method": "nmf", "reduce.loss": "kl", "reduce.iterations": 4},
    "glove": {"reduce.method": "glove", "reduce.iterations": 4},
    "refit": {"reduce.refit": 4},
}


@pytest.fixture
def small_blocks(monkeypatch):
    """TOPICAL then takes a grid of 4 by 4."""
    monkeypatch.setattr(grid, "BLOCK_CELLS", 4000)


def record(space):
    return attributes(space)["stages"]["reduce"]


def factors(space):
    return (array(space, f"vectors/{name}").astype(float) for name in ("vectors", "basis"))


def nmf_loss(loss, scores, estimates):
    return ((scores - estimates) ** 2).sum() / 2 if loss == "frobenius" else kl_div(scores, estimates).sum()


def estimates_with_biases(space):
    vectors, contexts = factors(space)
    own = vectors - contexts if record(space)["contexts_added"] else vectors
    return own @ contexts.T + array(space, "vectors/word_bias")[:, None] + array(space, "vectors/feature_bias")


def share_of_neighbors_in_topic(space):
    vectors = array(space, "vectors/vectors")
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    topics = np.array([int(word[1:]) % 8 for word in words(space)])
    return (topics[np.argsort(-unit @ unit.T)[:, 1:6]] == topics[:, None]).mean()


@pytest.mark.parametrize(
    ("loss", "peer_loss", "solver"), [("frobenius",) * 2 + ("cd",), ("kl", "kullback-leibler", "mu")]
)
def test_nmf_reaches_scikit_learns_loss(build, loss, peer_loss, solver):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.3, 2, (70, 5)) @ rng.gamma(0.3, 2, (5, 45)))
    config = {"score.measure": "frequency", "reduce.method": "nmf", "reduce.loss": loss, "reduce.dim": 5}
    space = build({"a.triples": as_triples(counts)}, config)
    scores, (w, h) = matrix(space, "scores").toarray().astype(float), factors(space)
    assert min(w.min(), h.min()) >= 0
    assert record(space)["loss"] == pytest.approx(nmf_loss(loss, scores, w @ h.T), rel=1e-4)
    peer = NMF(5, beta_loss=peer_loss, solver=solver, max_iter=2000, random_state=0)
    expected = nmf_loss(loss, scores, peer.fit_transform(scores) @ peer.components_)
    assert record(space)["loss"] == pytest.approx(expected, rel=0.005)
    assert record(space)["converged"]
    order = 2 if loss == "frobenius" else 1
    np.testing.assert_allclose(np.linalg.norm(h, order, axis=0), 1, rtol=1e-5)
    sizes = np.linalg.norm(w, order, axis=0)
    np.testing.assert_allclose(array(space, "vectors/share"), np.sort(sizes)[::-1] / sizes.sum(), rtol=1e-5)


@pytest.mark.parametrize("loss", ["frobenius", "kl"])
def test_nmf_finds_planted_topics(build, small_blocks, loss):
    config = {"reduce.method": "nmf", "reduce.loss": loss, "reduce.dim": 8}
    space = build(TOPICAL, EXACT | config)
    w, h = factors(space)
    topics = np.array([int(word[1:]) % 8 for word in words(space)])
    found = [set(topics[np.argsort(-column)[:10]]) for column in w.T]
    assert sorted(found, key=min) == [{topic} for topic in range(8)]
    assert record(space)["loss"] == pytest.approx(nmf_loss(loss, matrix(space, "scores").toarray(), w @ h.T), rel=1e-4)


def test_nmf_refuses_negative_scores(build):
    with pytest.raises(bigspace.BigspaceError, match="some are negative"):
        build(TOPICAL, EXACT | {"score.measure": "pmi", "score.signed": True, "reduce.method": "nmf"})


@pytest.mark.parametrize(
    ("changes", "added"),
    [({}, True), ({"reduce.add_contexts": False}, False), ({"context.columns": "direction"}, False)],
)
def test_gloves_loss_equals_the_formula(build, small_blocks, changes, added):
    config = {"reduce.method": "glove", "reduce.dim": 20, "reduce.x_max": 30, "reduce.alpha": 0.6}
    space = build(TOPICAL, EXACT | config | {"reduce.center": False, "reduce.iterations": 8} | changes)
    counts = matrix(space).tocoo()
    errors = estimates_with_biases(space)[counts.coords] - np.log(counts.data)
    assert record(space)["contexts_added"] == added
    assert record(space)["loss"] == pytest.approx(np.minimum(1, (counts.data / 30) ** 0.6) @ errors**2, rel=1e-4)
    assert (np.diff(record(space)["losses"]) < 0).all()
    assert share_of_neighbors_in_topic(space) > 0.95


def test_a_refit_lowers_the_weighted_error_of_the_svd(build, small_blocks):
    config = EXACT | {"reduce.dim": 8, "reduce.center": False}
    plain = build(TOPICAL, config | {"reduce.power": 1})
    counts, scores, (left, right) = matrix(plain).toarray(), matrix(plain, "scores").toarray(), factors(plain)
    space = build(TOPICAL, config | {"reduce.refit": 3})
    before, after = ((counts**0.5 * (scores - e) ** 2).sum() for e in (left @ right.T, estimates_with_biases(space)))
    assert record(space)["loss"] == pytest.approx(after, rel=1e-4)
    assert after < 0.98 * before
    assert share_of_neighbors_in_topic(space) > 0.95


@pytest.mark.parametrize("method", METHODS)
def test_workers_and_memory_change_no_digit(build, threaded_client, small_blocks, monkeypatch, method):
    config = EXACT | METHODS[method] | {"reduce.dim": 8}
    first = build(TOPICAL, config)
    monkeypatch.setattr(grid, "FACTOR_COPIES", 10**9)  # no room for any block, so all are reread
    second = build(TOPICAL, config | {"cluster.checkpoint": 0}, on=threaded_client)
    np.testing.assert_array_equal(array(second, "vectors/vectors"), array(first, "vectors/vectors"))
    assert record(second)["losses"] == record(first)["losses"]


def before_step(monkeypatch, number, action):
    """Calls `action(factor)` before that step of each fit. Returns a counter of the steps."""
    run, steps = fitting.Fit.run, count()

    def disturbed(step, cells, left, right):
        if next(steps) == number:
            action(left)
        return step(cells, left, right)

    monkeypatch.setattr(
        fitting.Fit, "run", lambda fit, name, step, *rest: run(fit, name, partial(disturbed, step), *rest)
    )
    return steps


@pytest.fixture(scope="module")
def mortal_client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "memory_limit": "2GB"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as c,
    ):
        yield c


@pytest.mark.parametrize(("method", "seconds"), [("kl", 0), ("glove", 60)], ids=["checkpoints", "none yet"])
def test_a_workers_death_changes_no_digit(build, mortal_client, small_blocks, monkeypatch, method, seconds):
    config = EXACT | METHODS[method] | {"reduce.dim": 8, "cluster.checkpoint": seconds}
    expected, killed = array(build(TOPICAL, config), "vectors/vectors"), []

    def kill_a_holder(factor):
        factor.runner.wait(factor.chunks)
        holder = mortal_client.who_has(factor.chunks)[factor.chunks[0].key][0]
        killed.append(mortal_client.run(os.getpid, workers=[holder])[holder])
        os.kill(killed[0], signal.SIGKILL)

    before_step(monkeypatch, 2, kill_a_holder)
    mortal_client.wait_for_workers(2)
    np.testing.assert_array_equal(array(build(TOPICAL, config, on=mortal_client), "vectors/vectors"), expected)
    assert killed


@pytest.mark.parametrize("method", ["frobenius", "glove"])
def test_an_interrupted_fit_resumes_from_its_checkpoint(build, tmp_path, monkeypatch, method):
    (tmp_path / "a.txt").write_text(TOPICAL["a.txt"])
    run = partial(build, tmp_path / "a.txt", EXACT | METHODS[method] | {"reduce.dim": 8, "cluster.checkpoint": 0})
    expected = run()

    def interrupt(_):
        raise InterruptedError

    steps = before_step(monkeypatch, 3, interrupt)
    with pytest.raises(InterruptedError):
        run(output=tmp_path / "a.zarr")
    space = run(output=tmp_path / "a.zarr")
    assert next(steps) == 5  # three steps, the interrupted one, and that one again
    np.testing.assert_array_equal(array(space, "vectors/vectors"), array(expected, "vectors/vectors"))
    assert record(space)["losses"] == record(expected)["losses"]


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_corpus_and_a_word_without_contexts(build, method):
    space = build({"a.txt": "a x\nb x\nc y\nlonely"}, EXACT | METHODS[method])
    vectors = array(space, "vectors/vectors")
    assert np.isfinite(vectors).all()
    assert not vectors[words(space).index("lonely")].any()
    assert vectors[words(space).index("a")].any()


@pytest.mark.parametrize("method", METHODS)
def test_counts_of_any_size(build, method):
    counts = np.random.default_rng(0).poisson(1, (30, 20)) * np.geomspace(1e-2, 1e10, 30)[:, None]
    config = METHODS[method] | {"score.measure": "frequency", "reduce.dim": 4}
    space = build({"a.triples": as_triples(counts) + "r0\tnever\t0\n"}, config)
    assert np.isfinite(array(space, "vectors/vectors")).all()
    assert record(space)["loss"] < record(space)["losses"][0]


@pytest.mark.parametrize(
    ("config", "remedy"),
    [
        ({"method": "nmf", "center": True}, "reduce.center = false"),
        ({"method": "glove", "skip": 1}, "reduce.skip = 0"),
        ({"refit": 2, "power": 0.3}, "reduce.power = 0"),
        ({"method": "pca", "refit": 2}, "reduce.refit = 0"),
    ],
)
def test_settings_that_contradict_each_other(config, remedy):
    with pytest.raises(bigspace.BigspaceError, match=remedy):
        load_config({"reduce": config})


def dense_block(shape, cells):
    dense = np.zeros(shape, np.float32)
    np.add.at(dense, (cells[0], cells[1]), cells[2])
    return dense


@settings(max_examples=8)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_a_grid_holds_every_cell_once_and_strata_every_row(client, tmp_path_factory, rows, columns, seed):
    runner, rng = Runner(client, Reporter(quiet=True)), np.random.default_rng(seed)
    sparse = random_array((rows, columns), density=0.4, format="csr", rng=rng, dtype=np.float32)
    block = Block(sparse.indptr.astype(np.int64), sparse.indices, sparse.data)
    ranges = [(a, min(a + 7, rows)) for a in range(0, rows, 7)]
    pieces = [Piece(a, b, sparse[a:b].nnz, partial(block.rows, a, b)) for a, b in ranges]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grid, "grid_size", lambda *_: 4)
        cut = grid.Grid(runner, pieces, sparse.shape, 1, Location.of(tmp_path_factory.mktemp("grid")), seed)
    dense = sparse.toarray()
    for i, j in np.ndindex(4, 4):
        np.testing.assert_array_equal(
            dense_block(dense[i::4, j::4].shape, cut.submit(i, j, list).result()), dense[i::4, j::4]
        )
    strata = cut.to_strata(0, Tall.of(runner, dense))
    np.testing.assert_array_equal(strata.gather()[1], dense[1::4])
    np.testing.assert_array_equal(np.vstack(cut.to_order(strata).gather()), dense)


@settings(max_examples=50)
@given(st.integers(1, 40), st.floats(1e-3, 1e6), st.integers(0, 99))
def test_a_step_lowers_its_cells_error_however_heavy_the_cell(dim, weight, seed):
    rng = np.random.default_rng(seed)
    left, right = (with_state(rng.normal(0, 0.3, (1, dim))) for _ in range(2))
    cell = (np.zeros(1, np.int32), np.zeros(1, np.int32), np.float32([5]), np.float32([weight]))
    before = weight * (5 - left[0, :dim] @ right[0, :dim]) ** 2
    assert descend(*cell, left, right, *np.float32([0.05, 1, 0.01, 1])) == pytest.approx(before, rel=1e-4)
    after = weight * (5 - left[0, :dim] @ right[0, :dim] - left[0, BIAS] - right[0, BIAS]) ** 2
    assert squared_error(*cell, left, right) == pytest.approx(after, abs=1e-5 * float(before))
    assert after < before
