from functools import partial

import numpy as np
import pytest
from scipy.sparse import random_array
from scipy.sparse.linalg import svds
from sklearn.decomposition import PCA
from support import EXACT, array, as_triples, attributes, matrix, topical_text, words

import bigspace
from bigspace.progress import Reporter
from bigspace.reduction.blocked import BlockedMatrix, Piece
from bigspace.reduction.krylov import leading_eigenvectors
from bigspace.reduction.product import PANEL, Tiled, as_panel, empty_panel
from bigspace.store.matrix import Block
from bigspace.tasks import Runner

RAW = {"reduce.center": False, "reduce.power": 1}


def as_block(sparse):
    return Block(sparse.indptr.astype(np.int64), sparse.indices, sparse.data.astype(np.float32))


def assert_same_but_for_signs(found, expected, tolerance):
    signs = np.sign((found * expected).sum(axis=0))
    np.testing.assert_allclose(found * signs, expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(("shape", "density"), [((1, 1), 1), ((40, 9000), 0.02), ((3000, 50), 0.01)])
def test_the_tiled_product_equals_scipys(shape, density):
    rng = np.random.default_rng(0)
    sparse = random_array(shape, density=density, format="csr", rng=rng)
    tiled, (left, right) = (Tiled.of(as_block(sparse), shape[1]), (as_panel(rng.random((n, PANEL))) for n in shape))
    np.testing.assert_allclose(tiled.times(right), sparse @ right, rtol=1e-5)
    result = empty_panel(shape[1])
    tiled.add_transposed(left, result)
    np.testing.assert_allclose(result, sparse.T @ left, rtol=1e-5)


@pytest.mark.parametrize(
    "spectrum",
    [
        np.linspace(1, 0.5, 900),  # flat: needs restarts
        np.geomspace(1, 1e-4, 40).tolist() + [0] * 860,
        [3, 2, 1] + [0] * 897,
        [1] * 900,
    ],
    ids=["flat", "steep", "rank 3", "identity"],
)
@pytest.mark.parametrize("keep", [True, False], ids=["in memory", "streamed"])
def test_krylov_finds_planted_spectra(client, spectrum, keep):
    rng, spectrum = np.random.default_rng(0), np.array(spectrum, float)
    left, right = (np.linalg.qr(rng.normal(size=(900, 900)))[0] for _ in range(2))
    dense = left * spectrum @ right
    block = Block(np.arange(901) * 900, np.tile(np.arange(900, dtype=np.int32), 900), dense.ravel())
    pieces = [Piece(a, a + 300, 270_000, partial(block.rows, a, a + 300)) for a in (0, 300, 600)]
    spread = BlockedMatrix.spread(Runner(client, Reporter(quiet=True)), pieces, 900, keep=keep)
    values, vectors, _ = leading_eigenvectors(spread, 30, 1e-3, 0)
    vectors = np.vstack(vectors.gather())
    real = spectrum[:30] > 0
    np.testing.assert_allclose(np.sqrt(values[real]), spectrum[:30][real], rtol=1e-3)
    assert (values[~real] < 1e-10 * values[0]).all()
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(30), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(dense @ vectors, axis=0)[real], spectrum[:30][real], rtol=1e-3)


@pytest.mark.parametrize("shape", [(60, 25), (25, 60)])
def test_power_skip_and_center(build, shape):
    counts = np.random.default_rng(1).poisson(2, shape)
    config = {"score.measure": "frequency", "reduce.dim": 6, "reduce.skip": 2, "reduce.power": 0.5}
    space = build({"a.triples": as_triples(counts)}, config | {"reduce.center": False})
    scores, vectors = matrix(space, "scores").toarray(), array(space, "vectors/vectors")
    u, s, _ = np.linalg.svd(scores.astype(float))
    np.testing.assert_allclose(array(space, "vectors/singular_values"), s[2:8], rtol=1e-6)
    assert_same_but_for_signs(vectors, u[:, 2:8] * s[2:8] ** 0.5, 1e-4)
    assert (vectors.max(axis=0) >= -0.999 * vectors.min(axis=0)).all()
    np.testing.assert_allclose(scores @ array(space, "vectors/basis"), vectors, atol=1e-4)

    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    centred = build({"a.triples": as_triples(counts)}, config)
    np.testing.assert_allclose(array(centred, "vectors/vectors"), unit - unit.mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("method", ["svd", "pca"])
@pytest.mark.parametrize("columns", ["word", "direction"], ids=["square", "wide"])
def test_the_iterative_solver_in_a_whole_build(build, threaded_client, method, columns):
    corpus = {"a.txt": topical_text(9000, 3400)}
    config = EXACT | RAW | {"reduce.dim": 7, "reduce.method": method, "context.columns": columns}
    space = build(corpus, config)
    assert attributes(space)["stages"]["reduce"]["passes"] > 0
    scores, vectors = matrix(space, "scores").astype(float), array(space, "vectors/vectors")
    if method == "pca":
        model = PCA(7, svd_solver="arpack", random_state=0)
        expected, values = model.fit_transform(scores), model.singular_values_
    else:
        u, values, _ = (part[..., ::-1] for part in svds(scores, 7, rng=0))
        expected = u * values
    np.testing.assert_allclose(array(space, "vectors/singular_values"), values, rtol=1e-3)
    np.testing.assert_allclose(
        vectors[:300] @ vectors.T, expected[:300] @ expected.T, atol=0.02 * (expected**2).sum(1).max()
    )
    other = build(corpus, config, on=threaded_client)
    np.testing.assert_allclose(array(other, "vectors/vectors"), vectors, atol=2e-3 * np.abs(vectors).max())


@pytest.mark.parametrize("shape", [(50, 20), (20, 50)])
def test_pca_equals_scikit_learns(build, shape):
    counts = np.random.default_rng(2).poisson(1, shape)
    space = build({"a.triples": as_triples(counts)}, RAW | {"reduce.method": "pca", "reduce.dim": 5})
    scores, model = matrix(space, "scores").toarray().astype(float), PCA(5, svd_solver="full")
    vectors = array(space, "vectors/vectors")
    assert_same_but_for_signs(vectors, model.fit_transform(scores), 1e-4)
    explained = attributes(space)["stages"]["reduce"]["variance_explained"]
    assert explained == pytest.approx(model.explained_variance_ratio_.sum(), rel=1e-5)
    folded = scores @ array(space, "vectors/basis") - array(space, "vectors/offset")
    np.testing.assert_allclose(folded, vectors, atol=1e-4)


def test_a_small_corpus_gives_the_rank_that_it_has(build, capsys):
    space = build({"a.txt": "a x\nb x\nc y\nlonely"}, {"parse.level": "whitespace"}, quiet=False)
    vectors = array(space, "vectors/vectors")
    assert vectors.shape[1] == np.linalg.matrix_rank(matrix(space, "scores").toarray()) == 4
    assert np.isfinite(vectors).all()
    assert "rank 4" in capsys.readouterr().err
    assert not vectors[words(space).index("lonely")].any()
    with pytest.raises(bigspace.BigspaceError, match="no contexts"):
        bigspace.open(space).neighbors("lonely")


def test_power_skip_and_a_lower_dim_do_not_decompose_again(build, tmp_path):
    (tmp_path / "a.txt").write_text(topical_text(9000, 3400))
    space = build(tmp_path / "a.txt", EXACT | RAW | {"reduce.dim": 20})
    first, values = array(space, "vectors/vectors"), array(space, "vectors/singular_values")
    assert attributes(space)["stages"]["reduce"]["passes"] > 0
    for skip, dim in ((3, 5), (0, 20)):
        changed = {"reduce.dim": dim, "reduce.skip": skip, "reduce.power": 0}
        build(tmp_path / "a.txt", EXACT | RAW | changed, output=space)
        assert attributes(space)["stages"]["reduce"]["passes"] == 0
        np.testing.assert_allclose(array(space, "vectors/vectors"), (first / values)[:, skip : skip + dim], atol=1e-6)


def test_index_vectors_depend_only_on_seed_and_feature(build):
    def index_vectors(text, seed=0):
        config = {"reduce.method": "random_indexing", "reduce.dim": 100, "reduce.seed": seed, "reduce.center": False}
        space = build({"a.txt": text}, EXACT | config)
        basis = array(space, "vectors/basis")
        np.testing.assert_allclose(matrix(space, "scores") @ basis, array(space, "vectors/vectors"), atol=1e-4)
        assert set(np.unique(basis)) == {-1, 0, 1}
        assert (np.count_nonzero(basis, axis=1) == 8).all()
        return dict(zip(words(space, "features"), basis.tolist(), strict=True))

    few, many = index_vectors(topical_text(20, 30)), index_vectors(topical_text(300, seed=1))
    assert all(few[word] == many[word] for word in few)
    assert abs(np.mean(list(many.values()))) < 0.01
    assert few["w0"] != index_vectors(topical_text(20, 30), seed=1)["w0"]
