"""Words as users type them, and published values."""

import json

import numpy as np
import pandas as pd
import pytest

import bigspace
from bigspace import BigspaceError
from bigspace.query.texts import terms_in


def test_words_are_found_as_people_type_them(english):
    assert english.names(english.find(["Dogs", " DOG ", "dog_N", "chased", "children"])) == [
        "dog",
        "dog",
        "dog",
        "chase",
        "child",
    ]
    assert "Dogs" in english and "dgo" not in english
    with pytest.raises(BigspaceError, match=r"'rabit' is not in this space. Did you mean rabbit"):
        english.vector("rabit")


def test_an_ambiguous_word_names_its_readings(rebuilt):
    space = rebuilt({"terms.unit": "lemma_pos", "reduce.method": "none"})
    with pytest.raises(BigspaceError, match=r"ambiguous.*duck_NOUN, duck_VERB"):
        space.neighbors("Duck")
    assert space.names(space.find(["duck_v", "Dogs"])) == ["duck_VERB", "dog_NOUN"]
    assert space.pairs(pd.DataFrame([["duck", "dog"]]))["missing"].item() == "ambiguous: duck (duck_NOUN or duck_VERB)"


def test_running_text_is_lemmatised_by_the_spaces_own_forms(english):
    words, rows = terms_in(english.lookup, "“The dog’s cat-ball,” we saw: xyzzy!")
    assert words == ["The", "dog", "'s", "cat", "ball", "we", "saw", "xyzzy"]
    assert english.names(rows[[0, 3, 6]]) == ["the", "cat", "see"] and rows[-1] == -1


def test_filters(english):
    pos = dict(zip(english.words, english.lookup.pos, strict=True))
    frequency = dict(zip(english.words, english.lookup.frequency, strict=True))
    everything = english.neighbors("dog", 999)["neighbor"]
    found = english.neighbors("dog", 999, pos="v,adj", min_count=2, max_count=35)["neighbor"].tolist()
    assert found and found == [w for w in everything if pos[w] in ("VERB", "ADJ") and 2 <= frequency[w] <= 35]
    assert english.neighbors("dog", among=["Buses", "Cats", "xyzzy"])["neighbor"].tolist() == ["cat"]
    with pytest.raises(BigspaceError, match="Did you mean NOUN"):
        english.neighbors("dog", pos="NUON")


def test_a_word_without_contexts_is_never_a_zero_vector(imported):
    space = imported(["a", "b", "none"], [[1, 0], [1, 1], [0, 0]])
    assert space.neighbors("a")["neighbor"].tolist() == ["b"]
    assert space.thesaurus()["word"].tolist() == ["a", "b"]
    for ask in (space.vector, space.neighbors, space.compose, lambda word: space.similarity("a", word)):
        with pytest.raises(BigspaceError, match="vector"):
            ask("none")


@pytest.fixture(scope="module")
def published(shared_data):
    return json.loads((shared_data / "wordspace/expected_values.json").read_text())


def from_matrix(build, file, settings):
    cells = pd.read_csv(file, sep="\t", index_col=0).stack()
    triples = cells[cells > 0].to_csv(sep="\t", header=False)
    return bigspace.open(build({"m.triples": triples}, {"score.measure": "frequency"} | settings, until="score"))


def test_wordspace_hieroglyphs(build, shared_data, published):
    space = from_matrix(build, shared_data / "wordspace/DSM_HieroglyphsMatrix.tsv", {"score.transform": "log"})
    assert space.neighbors("dog")["neighbor"].tolist() == published["hieroglyphs"]["neighbours_dog"]
    for word, cosine in published["hieroglyphs"]["cosine_dog"].items():
        assert round(space.similarity("dog", word), 3) == cosine


def test_wordspace_manhattan_distances_and_ranks(build, shared_data, published):
    space = from_matrix(build, shared_data / "wordspace/DSM_TermContextMatrix.tsv", {})
    want = pd.DataFrame(published["term_context_manhattan"]["pairs"])
    assert (
        space.rank(want["word1"], want["word2"], metric="manhattan")[want.columns].values.tolist()
        == want.values.tolist()
    )


def test_wordspace_vignette(build, shared_data, published):
    want = published["bnc_verb_noun"]
    table = pd.read_csv(shared_data / "wordspace" / want["data"], sep="\t", keep_default_na=False, quoting=3)
    triples = table[table["mode"] == "written"][["noun", "verb", "f"]].to_csv(sep="\t", header=False, index=False)
    settings = {
        "select": {"min_row_cells": 3, "min_column_cells": 3},
        "score": {"measure": "simple_ll", "transform": "log", "normalize": "l2"},
        "reduce": {"dim": 300, "power": 1, "center": False},
    }
    space = bigspace.open(build({"bnc.triples": triples}, settings))
    assert space.unreduced().neighbors("book", 15)["neighbor"].tolist() == want["unreduced_neighbours_book"]
    assert space.similarity("book", "paper") == pytest.approx(want["svd300_book_paper"]["cosine"], abs=1e-5)
    both = space.compose("mouse computer", method="additive")
    for name, query in (("book", "book"), ("mouse", "mouse"), ("mouse_plus_computer", both)):
        angles = dict(want[f"svd300_neighbours_{name}"])
        found = space.neighbors(query, len(angles), metric="angle")
        assert set(found["neighbor"]) == set(angles)
        np.testing.assert_allclose(found["distance"], [angles[word] for word in found["neighbor"]], atol=1e-3)
