import numpy as np
import pytest
from scipy.spatial.distance import cosine
from support import topical_text

from bigspace import BigspaceError


@pytest.fixture(params=["reduced", "unreduced"])
def space(request, topical):
    return topical if request.param == "reduced" else topical.unreduced()


def topics(table):
    return {int(word[1:]) % 8 for word in table["word"]}


def test_an_analogy(imported):
    space = imported(
        ["man", "woman", "king", "queen", "apple"], [[1, 0, 0], [1, 1, 0], [1, 0, 1], [1, 1, 1], [-1, 0, 1]]
    )
    for method in ("3CosAdd", "3cosmul"):
        assert space.analogy("man", "Woman", "king", method=method)["word"].tolist() == ["queen", "apple"]


def test_sums_follow_their_formulas(space):
    vectors = space.vector(["w1", "w90", "w90"])
    np.testing.assert_allclose(space.compose("W1, w90 xyzzy w90!", method="additive"), vectors.sum(axis=0), atol=1e-6)
    shares = space.lookup.frequency[space.find(["w1", "w90", "w90"])] / space.info()["vocabulary.words"]
    want = np.average(vectors / np.linalg.norm(vectors, axis=1)[:, None], axis=0, weights=1e-4 / (1e-4 + shares))
    np.testing.assert_allclose(space.compose(["w1 w90 w90"])[0], want, atol=1e-6)
    table = space.paraphrases("w1 w90 w90", ["w2 xyzzy", "w90 w1 w90"])
    np.testing.assert_allclose(table["similarity"], [1 - cosine(want, space.vector("w2")), 1], atol=1e-5)
    assert table["unknown"].tolist() == ["xyzzy", ""]


def test_products_are_taken_of_scores_and_folded_in(topical):
    unreduced = topical.unreduced()
    product = unreduced.compose("w1 w9 w17", method="multiplicative")
    assert cosine(product, unreduced.vector(["w1", "w9", "w17"]).prod(axis=0)) < 1e-6
    np.testing.assert_allclose(topical.compose("w9", method="multiplicative"), topical.vector("w9"), atol=1e-4)
    found = topical.phrase_neighbors("w1 w9 xyzzy", 5, method="multiplicative")
    assert topics(found) == {1} and not {"w1", "w9"} & set(found["word"]) and found.attrs["unknown"] == ["xyzzy"]


def test_a_new_word_lands_among_those_of_the_word_that_it_replaced(space):
    lines = [line for line in topical_text(300, seed=9).splitlines() if " w13 " in line][:5]
    sentences = [line.replace(" w13 ", " Wugs ") for line in lines]
    assert topics(space.infer_neighbors("wug", sentences, 3)) == {5}
    assert cosine(space.infer_vector("wug", sentences), space.vector("w13")) < 0.3
    with pytest.raises(BigspaceError, match="does not occur"):
        space.infer_vector("wug", lines)


def test_substitutes_depend_on_the_sentence(imported, english):
    vectors = {"bank": [1, 1, 0], "shore": [1, 0, 0.1], "lender": [0, 1, 0.1], "river": [1, 0, 1], "loan": [0, 1, 1]}
    space = imported(vectors, vectors.values())
    assert space.substitutes("bank", "The river bank.")["word"][0] == "shore"
    assert space.substitutes("bank", "A bank loan.")["word"][0] == "lender"
    found = english.substitutes("chased", "The dog chased the mouse.")
    assert found["word"][0] == "follow"
    assert set(english.lookup.pos[english.find(found["word"])]) == {"VERB"}


def test_a_lexicon_grows_within_its_topic_and_keeps_away_from_another(space):
    table = space.expand(["w2", "w10"], 11, rounds=3)
    assert topics(table) == {2} and table["round"].tolist() == [1] * 4 + [2] * 4 + [3] * 3
    assert table["word"].is_unique and not {"w2", "w10"} & set(table["word"])
    assert 4 in topics(space.expand("w2", 999))
    assert 4 not in topics(space.expand("w2", 999, avoid="w4"))
