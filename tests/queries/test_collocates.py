"""First-order association against counts made naively from the text."""

import shutil
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chi2_contingency, rankdata
from support import EXACT, cells, corpus_of, row, topical_text

import bigspace
from bigspace import BigspaceError
from bigspace.query import collocation
from bigspace.query.cooccurrence import cooccurrences

LINES = [line.split() for seed in range(3) for line in topical_text(1000, seed=seed).splitlines()]
FREQUENCY = Counter(word for line in LINES for word in line)


def around(node, left, right):
    spans = (
        line[max(0, i - left) : i] + line[i + 1 : i + 1 + right]
        for line in LINES
        for i, w in enumerate(line)
        if w == node
    )
    return Counter(word for span in spans for word in span)


@pytest.mark.parametrize(("window", "sides"), [(None, (4, 4)), ((0, 1), (0, 1)), (30, (30, 30))])
def test_collocates_are_recounted_without_weights_or_sampling(topical, window, sides):
    assert len(topical) < len(FREQUENCY), "some words must be too rare, and still keep their place"
    table = topical.collocates(["w9", "w3"], 1000, window=window, measure="pmi")
    assert table["word"].unique().tolist() == ["w9", "w3"]
    for node, rows in table.groupby("word"):
        seen = around(node, *sides)
        assert dict(zip(rows["collocate"], rows["observed"], strict=True)) == {
            w: seen[w] for w in topical.words if seen[w]
        }
        expected = [seen.total() * FREQUENCY[word] / FREQUENCY.total() for word in rows["collocate"]]
        np.testing.assert_allclose(rows["expected"], expected)
        np.testing.assert_allclose(rows["score"], np.log(rows["observed"] / expected), atol=1e-12)
        assert rows["score"].is_monotonic_decreasing


def test_bulk_counts_have_the_terms_as_columns_and_run_on_a_cluster(topical, client):
    counts = cooccurrences(topical, topical.find(["w9", "w3", "w9"]), 2, client).counts.toarray()
    seen = [around(node, 2, 2) for node in ("w9", "w3", "w9")]
    assert counts.tolist() == [[each[word] for word in topical.words] for each in seen]


def test_a_rare_word_is_counted_in_its_own_sentences_alone(topical):
    table, seen = topical.collocates(topical.words[-1], 999), around(topical.words[-1], 4, 4)
    assert FREQUENCY[topical.words[-1]] < FREQUENCY.total() / 400
    assert dict(table[["collocate", "observed"]].values) == {word: seen[word] for word in topical.words if seen[word]}


def test_filters_and_mistakes(topical):
    table = topical.collocates("w3", among=["w11", "w4", "nothing"])
    assert table["collocate"].tolist() == ["w11", "w4"]
    assert table["score"].iloc[0] > 0 > table["score"].iloc[1]
    assert topical.collocates("w3", 999, min_observed=50)["observed"].min() >= 50
    for options, message in [
        ({"measure": "pmj"}, "Did you mean pmi"),
        ({"window": 0}, "window"),
        ({"n": 0}, "at least"),
    ]:
        with pytest.raises(BigspaceError, match=message):
            topical.collocates("w3", **options)


def test_a_recount_sees_the_spaces_own_documents_merges_and_units(rebuilt):
    shared = {"terms.unit": "lemma_pos", "features.unit": "lower", "features.pos": "content", "reduce.method": "none"}
    shared |= {"terms.multiwords": ["the dog"], "corpus.where": "'food' not in id", "corpus.deduplicate": "sentences"}
    flat = {"weights": "flat", "left": 3, "right": 2, "boundary": "sentence", "skipped": "gap", "subsample": 0}
    space = rebuilt(shared | {"context": flat})
    want = cells(space.store.location.url)
    assert ("the_dog_NOUN", "chased") in want
    for window in (None, (3, 2)):
        table = space.collocates(space.words, 999, window=window)
        assert {(word, other): count for word, other, count in table.iloc[:, :3].to_numpy()} == want
    rare = space.collocates("red", 999, window=(3, 2))
    assert dict(rare[["collocate", "observed"]].values) == row(space.store.location.url, "red_ADJ")


def test_a_corpus_that_moved_with_its_space_is_found_and_a_lost_one_is_named(topical, tmp_path):
    original = Path(topical.store.location.url)
    shutil.copytree(original, tmp_path / "space.zarr")
    shutil.copytree(corpus_of(original), tmp_path / "space.corpus")
    hidden = corpus_of(original).rename(original.with_name("hidden"))
    try:
        assert len(bigspace.open(tmp_path / "space.zarr").collocates("w3")) == 20
        with pytest.raises(BigspaceError, match="no longer at"):
            topical.collocates("w3")
    finally:
        hidden.rename(corpus_of(original))


def test_a_sketch_groups_stored_counts_by_relation(syntactic, english):
    table, counts = syntactic.sketch("chased", 2), cells(syntactic.store.location.url)
    assert table.groupby("relation").size().max() == 2
    assert set(table[table["relation"] == "dobj"]["collocate"]) <= {"ball", "mouse", "bird", "cat"}
    assert table["observed"].tolist() == [
        counts["chase", f"{r}/{c}"] for r, c in table[["relation", "collocate"]].to_numpy()
    ]
    with pytest.raises(BigspaceError, match="-c dependency"):
        english.sketch("dog")


@pytest.mark.parametrize("pairs_in_memory", [2**26, 9000])
def test_multiwords_have_the_log_likelihood_of_adjacent_pairs(topical, monkeypatch, pairs_in_memory):
    monkeypatch.setattr(collocation, "PAIRS_IN_MEMORY", pairs_in_memory)
    pairs = [pair for line in LINES for pair in pairwise(line)]
    firsts, seconds = (Counter(side) for side in zip(*pairs, strict=True))

    def g_squared(a, b, o):
        table = [[o, firsts[a] - o], [seconds[b] - o, len(pairs) - firsts[a] - seconds[b] + o]]
        return chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic

    want = sorted(((g_squared(a, b, o), a, b, o) for (a, b), o in Counter(pairs).items() if o >= 25), reverse=True)[:10]
    table = topical.multiwords(10, min_observed=25)
    assert list(table[["first", "second", "observed"]].itertuples(index=False, name=None)) == [
        each[1:] for each in want
    ]
    np.testing.assert_allclose(table["score"], [each[0] for each in want])


def test_a_multiword_list_crosses_no_punctuation_and_feeds_a_build(build, tmp_path):
    corpus = {"a.txt": "new york , old town\nthe new york\nyork , old\n" * 5}
    space = bigspace.open(build(corpus, EXACT, until="vocabulary"))
    table = space.multiwords(output=tmp_path / "list.txt")
    assert set(table["first"] + " " + table["second"]) == {"new york", "old town", "the new"}
    merged = build(corpus, EXACT | {"terms.multiwords": str(tmp_path / "list.txt")}, until="vocabulary")
    assert {"new_york", "old_town"} <= set(bigspace.open(merged).words)


def test_associates_follow_the_harmonic_mean_of_both_ranks(topical):
    collocates = topical.collocates("w3", 999).query("score > 0 and collocate != 'w3'")
    first = dict(zip(collocates["collocate"], rankdata(-collocates["score"], "min"), strict=True))
    second = {word: place for place, word in enumerate(topical.neighbors("w3", 999)["neighbor"], 1)}
    means = {word: 2 / (1 / first.get(word, np.inf) + 1 / rank) for word, rank in second.items()}
    table = topical.associates("w3", 30)
    np.testing.assert_allclose(table["rank"], sorted(means.values())[:30])
    np.testing.assert_allclose(table["rank"], [means[word] for word in table["associate"]])


@pytest.mark.parametrize("method", ["combined", "collocation", "similarity"])
def test_reverse_association_finds_the_cues_topic(topical, method):
    found = topical.reverse_association(["w3", "w11", "w19"], 5, method=method)
    assert [int(word[1:]) % 8 for word in found["word"]] == [3] * 5
    assert not {"w3", "w11", "w19"} & set(found["word"])
    assert found["score"].is_monotonic_decreasing
