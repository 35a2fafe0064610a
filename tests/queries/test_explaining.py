"""From a score back to contexts, sentences and documents."""

import numpy as np
import pytest
from support import cells, matrix, row, topical_text

from bigspace import BigspaceError


def test_shared_contexts_add_up_to_the_unreduced_cosine(english):
    table, path = english.explain("Dogs", "cat", 999), english.store.location.url
    dog, cat = row(path, "dog", "scores"), row(path, "cat", "scores")
    assert set(table["context"]) == dog.keys() & cat.keys()
    assert table["score2"].tolist() == [cat[context] for context in table["context"]]
    assert table["contribution"].is_monotonic_decreasing
    assert table["contribution"].sum() == pytest.approx(english.unreduced().similarity("dog", "cat"), abs=1e-6)
    profile = english.profile(["cat", "dog"], 3)
    assert profile["score"].tolist() == [score for own in (cat, dog) for score in sorted(own.values())[:-4:-1]]


def test_a_concordance_restores_the_text(english):
    assert english.concordance("Dogs", n=2).values.tolist() == [
        ["story", "The", "dog", "chased the cat."],
        ["story", "It was a red", "dog", ", and there is no cat that isn't afraid of it."],
    ]
    assert len(english.concordance("dog", n=None)) == english.lookup.frequency[english.find("dog")]
    assert (
        english.concordance("dog", "Chased", window=(0, 1))["right"].str.startswith("chased").tolist()[:3] == [True] * 3
    )
    assert english.concordance("dog", "soup").empty


@pytest.mark.parametrize(("context", "window"), [(None, None), ("w11", None), ("w11", (2, 0)), ("w3", 1)])
def test_a_concordance_equals_a_naive_search_across_shards(topical, context, window):
    left, right = window if isinstance(window, tuple) else (window or 99,) * 2
    want = [
        [" ".join(line[:i]), "w3", " ".join(line[i + 1 :])]
        for seed in range(3)
        for line in map(str.split, topical_text(1000, seed=seed).splitlines())
        for i, word in enumerate(line)
        if word == "w3" and (not context or context in line[max(0, i - left) : i] + line[i + 1 : i + 1 + right])
    ]
    assert topical.concordance("w3", context, None, window=window).iloc[:, 1:].values.tolist() == want
    assert topical.concordance("w3", context, 7, window=window).iloc[:, 1:].values.tolist() == want[:7]


def test_each_count_of_a_dependency_has_its_sentence(syntactic):
    for context, count in list(row(syntactic.store.location.url, "ball").items())[:6]:
        assert len(syntactic.concordance("ball", context, None)) == count
    assert syntactic.concordance("child", "nsubj-1/throw")["left"].tolist() == ["The ball was thrown by the"]


def test_columns_of_positions_and_regions_and_merged_keywords(rebuilt):
    window = {"columns": "position", "weights": "flat", "subsample": 0, "boundary": "sentence", "skipped": "gap"}
    space = rebuilt(
        {"context": [window, {"kind": "region"}], "terms.multiwords": ["new york"], "reduce.method": "none"}
    )
    counts = cells(space.store.location.url)
    for word, context in (("ball", "L2/chase"), ("dog", "R1/chase"), ("the", "pets-3")):
        assert len(space.concordance(word, context, None)) == counts[word, context]
    assert space.concordance("New York")["keyword"].tolist() == ["New York"]


def test_pairs_of_words_have_sentences_too(rebuilt):
    space = rebuilt({"context.kind": "pair_pattern", "reduce.method": "none"})
    assert space.concordance("dog:cat", "X chase the Y").values.tolist() == [["story", "The", "dog", "chased the cat."]]


@pytest.fixture(
    scope="module",
    params=[
        {"score": {"measure": "log_entropy", "normalize_columns": "l2"}, "reduce": {"power": 1, "center": False}},
        {"score": {"measure": "ppmi", "normalize": "l2"}, "reduce": {"method": "pca"}},
    ],
)
def lsa(request, rebuilt):
    settings = request.param | {"reduce": request.param["reduce"] | {"dim": 5}}
    return rebuilt(settings | {"context.kind": "region"})


def test_documents_are_ranked_as_by_an_exact_svd_and_found_by_their_own_text(lsa):
    scores, settings = matrix(lsa.store.location.url, "scores").toarray(), lsa.store.attributes["config"]["reduce"]
    _, values, right = np.linalg.svd(scores - scores.mean(axis=0) * (settings["method"] == "pca"))
    column = lsa.features.tolist().index("roads-2")
    lines = lsa.concordance("in", "roads-2", None)
    text = " ".join(lines["left"] + " in " + lines["right"])
    for space, vectors in ((lsa, right[:5].T * values[:5] ** settings["power"]), (lsa.unreduced(), scores.T)):
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        want = np.sort(vectors @ vectors[column])[::-1]
        np.testing.assert_allclose(space.similar_documents("roads-2", 6)["similarity"], want[1:7], atol=1e-4)
        found = space.search_documents(text, 7)
        np.testing.assert_allclose(found["similarity"], want[:7], atol=1e-4)
        own = found.set_index("document").loc["roads-2"]
        assert own["similarity"] > 0.9999 and text.startswith(own["text"])


def test_document_queries_name_their_problem(lsa, english):
    assert lsa.search_documents("Soup, xyzzy").attrs["unknown"] == ["xyzzy"]
    for ask, message in (
        (lambda: lsa.search_documents("xyzzy"), "No word"),
        (lambda: lsa.similar_documents("pets"), "No document"),
        (lambda: english.search_documents("dog"), "-c lsa"),
    ):
        with pytest.raises(BigspaceError, match=message):
            ask()
