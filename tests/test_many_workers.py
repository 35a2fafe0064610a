"""The forms that the task graphs take for large clusters, run on two workers that stand for many."""

import time
from functools import partial

import numpy as np
import pytest
from distributed import get_worker
from scipy.sparse import random_array, vstack

from bigspace.progress import Reporter
from bigspace.reduction.blocked import BlockedMatrix, Piece
from bigspace.reduction.product import PANEL
from bigspace.reduction.tall import Tall, uniform
from bigspace.reduction.transpose import transpose
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.tasks import Runner, task

SPARSE = random_array((720, 500), density=0.05, format="csr", dtype=np.float32, rng=0)


def pieces(count):
    whole, step = Block(SPARSE.indptr.astype(np.int64), SPARSE.indices, SPARSE.data), 720 // count
    return [Piece(a, a + step, 1000, partial(whole.rows, a, a + step)) for a in range(0, 720, step)]


@pytest.fixture
def many(client, monkeypatch):
    monkeypatch.setattr("bigspace.reduction.tall.CHUNK_ROWS", 32)
    return lambda slots: Runner(client, Reporter(quiet=True), planned=slots)


def test_products_and_sums_equal_scipys(many):
    runner, dense = many(36), uniform(1, PANEL, 0, 500)
    matrix, panel = BlockedMatrix.spread(runner, pieces(36), 500), Tall.make(runner, 500, uniform, 1, PANEL)
    assert len(matrix.shares) == len(panel.chunks) == 36
    np.testing.assert_allclose(np.vstack(matrix.gram_times(panel).gather()), SPARSE.T @ (SPARSE @ dense), rtol=1e-5)
    np.testing.assert_allclose(np.vstack(matrix.times(panel, 50).gather()), SPARSE @ dense[:, :50], rtol=1e-5)
    np.testing.assert_allclose(panel.map(lambda n, chunk: n * chunk.sum(0), 3).total(), 3 * dense.sum(0), rtol=1e-5)


def test_a_product_too_large_for_memory_is_the_same(many):
    runner = many(2)
    runner.task_memory = 1000
    product = BlockedMatrix.spread(runner, pieces(12), 500).times(Tall.make(runner, 500, uniform, 1, 150), 150)
    np.testing.assert_allclose(np.vstack(product.gather()), SPARSE @ uniform(1, 150, 0, 500), rtol=1e-5)


def test_twice_the_workers_need_about_twice_the_tasks(many, client, monkeypatch):
    def tasks(slots):
        runner, submitted = many(slots), []
        with monkeypatch.context() as patch:
            patch.setattr(client, "submit", lambda *_, **__: submitted.append(1))
            matrix = BlockedMatrix.spread(runner, pieces(slots), 500)
            matrix.gram_times(Tall.make(runner, 500, uniform, 1, PANEL))
        return len(submitted)

    assert 1.8 < tasks(80) / tasks(40) < 2.2


def test_transposing_in_rounds(many, monkeypatch, tmp_path):
    monkeypatch.setattr("bigspace.counting.shuffle.FILES_PER_TASK", 3)
    monkeypatch.setattr("bigspace.counting.shuffle.MOST_FILES", 3)
    monkeypatch.setattr("bigspace.reduction.transpose.plan_ranges", lambda *_: [(0, 1), (1, 90), (90, 300), (300, 500)])
    turned = transpose(many(2), pieces(12), np.bincount(SPARSE.indices, minlength=500), Location.of(tmp_path))
    found, expected = vstack([piece.read().to_scipy(720) for piece in turned]), SPARSE.T.tocsr()
    for name in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))


def test_a_few_tasks_do_not_queue_beside_their_shared_input(many):
    def place(shared):
        time.sleep(0.05)
        return get_worker().address

    runner = many(2)
    runner.wait([shared := runner.share(np.zeros(10**6))])
    assert len(set(runner.run("", [task(place, shared=shared) for _ in range(2)]))) == 2
