from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from support import matrix

from bigspace import BigspaceError


@pytest.mark.parametrize("method", ["mds", "tsne"])
def test_a_map_keeps_topics_together(topical, method):
    points = topical.coordinates({"a": "w1", "b": ["w2"], "c": "w3"}, neighbors=8, method=method)
    distances = cdist(points[["x", "y"]], points[["x", "y"]]) + np.diag([np.inf] * len(points))
    assert points["group"].tolist() == ["abc"[int(word[1:]) % 8 - 1] for word in points["word"]]
    assert points["group"][distances.argmin(axis=1)].tolist() == points["group"].tolist()


def test_a_pca_map_equals_scikit_learns(topical):
    vectors = topical.vector(topical.words[:30])
    want = PCA(2).fit_transform(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    np.testing.assert_allclose(
        pdist(topical.coordinates(topical.words[:30], method="pca")[["x", "y"]]), pdist(want), atol=1e-3
    )


@pytest.mark.parametrize(
    "draw", [lambda s: s.plot_map(s.words[:120], method="pca"), lambda s: s.plot_graph(["w1", "w2"])]
)
def test_labels_overlap_nowhere_even_where_points_crowd(topical, draw):
    (axes,) = draw(topical).axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) > 40
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(axes.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_words_stay_text_in_every_format(imported, tmp_path):
    words = ["$x^{$", "<b>&", "_under", "a\\b"]
    space = imported(words, np.random.default_rng(0).normal(size=(4, 3)))
    space.plot_map({"_$g^{$": words[:2], "h": words[2:]}, tmp_path / "map.svg")
    space.plot_dendrogram(words, tmp_path / "tree.svg", k=2)
    for name, extra in (("map.svg", {"_$g^{$"}), ("tree.svg", set())):
        assert set(words) | extra <= set(ElementTree.parse(tmp_path / name).getroot().itertext())
    for suffix, start in (("png", b"\x89PNG"), ("PDF", b"%PDF")):
        space.plot_graph("_under", tmp_path / f"graph.{suffix}")
        assert (tmp_path / f"graph.{suffix}").read_bytes().startswith(start)
    with pytest.raises(BigspaceError, match="picture format"):
        space.plot_map(words, tmp_path / "map.doc")


def test_bars_leaves_and_curves_show_the_spaces_numbers(topical):
    (axes,), want = topical.plot_profile("w1", n=5).axes, topical.profile("w1", 5)
    assert [bar.get_width() for bar in axes.patches] == want["score"].tolist()
    assert [label.get_text() for label in axes.get_yticklabels()] == want["context"].tolist()
    (axes,) = topical.plot_dendrogram(["w1", "w2", "w9", "w10", "w17"], k=2).axes
    assert "".join(str(int(label.get_text()[1:]) % 8) for label in axes.get_yticklabels()) in ("11122", "22111")
    values = np.linalg.svd(matrix(topical.store.location.url, "scores").toarray(), compute_uv=False)
    left, right = (axes.lines[0].get_ydata() for axes in topical.plot_spectrum().axes)
    np.testing.assert_allclose(left, values[:8], rtol=1e-4)
    np.testing.assert_allclose(right, 100 * np.cumsum(values**2)[:8] / np.sum(values**2), rtol=1e-4)
