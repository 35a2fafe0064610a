from itertools import combinations

import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

import bigspace
from bigspace import BigspaceError
from bigspace.query import clustering, rows
from bigspace.query.clustering import cluster_rows


def agreement(table):
    return adjusted_rand_score(table["cluster"], [int(word[1:]) % 8 for word in table["word"]])


@pytest.mark.parametrize("reduced", [True, False])
@pytest.mark.parametrize("method", ["kmeans", "pam", "ward", "average", "complete"])
def test_planted_topics_are_found(topical, method, reduced):
    space = topical if reduced else topical.unreduced()
    table = space.clusters(8, method=method)
    assert agreement(table) == 1
    assert table["cluster"].value_counts(sort=False).is_monotonic_decreasing
    first = table[table["cluster"] == 1]
    vectors = space.vector(first["word"])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    centre = vectors.sum(axis=0)
    np.testing.assert_allclose(first["typicality"], vectors @ centre / np.linalg.norm(centre), atol=1e-5)


def test_a_vocabulary_is_clustered_by_blocks_alike_with_and_without_a_cluster(topical, client, monkeypatch):
    monkeypatch.setattr(clustering, "SAMPLE", 100)
    monkeypatch.setattr(rows, "BLOCK_CELLS", 400)
    space = bigspace.open(topical.store.location.url)
    table = space.clusters(8, max_count=500)
    assert agreement(table) == 1
    assert table.equals(space.clusters(8, max_count=500, client=client))


def test_ward_equals_scikit_learn_and_pam_finds_the_best_medoids(imported):
    vectors = np.random.default_rng(2).normal(size=(16, 3))
    space, unit = imported([f"w{i}" for i in range(16)], vectors), vectors / np.linalg.norm(vectors, axis=1)[:, None]
    assert (
        adjusted_rand_score(cluster_rows(space, np.arange(16), 4, "ward"), AgglomerativeClustering(4).fit_predict(unit))
        == 1
    )
    distances = 1 - unit @ unit.T
    best = min(combinations(range(16), 3), key=lambda medoids: distances[list(medoids)].min(axis=0).sum())
    assert adjusted_rand_score(cluster_rows(space, np.arange(16), 3, "pam"), distances[list(best)].argmin(axis=0)) == 1


def test_too_many_clusters_are_refused(topical):
    with pytest.raises(BigspaceError, match="2 words cannot form 3"):
        topical.clusters(3, ["w1", "w2"])


def test_filters_apply_to_given_words_too(topical):
    found = topical.clusters(2, ["w0", "w1", "w2", "w8"], among=["w0", "w1", "w8", "w9"])
    assert set(found["word"]) == {"w0", "w1", "w8"}
