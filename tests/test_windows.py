from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXACT, array, attributes, cells, marginals, matrix, row, topical_text, words

from bigspace import BigspaceError

COFFEE = {"a.txt": "i drink very strong coffee at the cafe down the street"}
LETTERS = list("abcdefgh")


@pytest.mark.parametrize(
    ("left", "right", "more", "expected"),
    [
        (2, 2, {"context.weights": "flat"}, {"very": 1, "strong": 1, "at": 1, "the": 1}),
        (4, 4, {}, {"i": 1, "drink": 2, "very": 3, "strong": 4, "at": 4, "the": 3, "cafe": 2, "down": 1}),
        (
            0,
            6,
            {"context.weights": [1, 0.9, 0.8, 0.7, 0.6, 0.5]},
            {"at": 1, "the": 1.5, "cafe": 0.8, "down": 0.7, "street": 0.5},
        ),
        (
            3,
            3,
            {"terms.stopwords": ["very", "at", "the"], "context.skipped": "gap"},
            {"drink": 1, "strong": 3, "cafe": 1},
        ),
    ],
)
def test_the_textbook_windows(build, left, right, more, expected):
    space = build(COFFEE, EXACT | {"context.left": left, "context.right": right} | more, until="count")
    assert row(space, "coffee") == expected


def test_windows_never_cross_documents(build):
    space = build({"1.txt": "a b", "2.txt": "c d"}, EXACT | {"context.boundary": "document"}, until="count")
    assert set(cells(space)) == {("a", "b"), ("b", "a"), ("c", "d"), ("d", "c")}


def naive_counts(documents, config):
    """Cells, row marginals and column marginals, straight from the manual's definitions."""
    documents = [[[word for word in line if word != ","] for line in lines] for lines in documents]
    frequency = Counter(word for lines in documents for line in lines for word in line)

    def known(side):
        least, stop = config[f"{side}.min_count"], config[f"{side}.stopwords"]
        return {word for word in frequency if frequency[word] >= least and word not in stop}

    def shown(side):
        listed = [word for word in known(side) if word in (config[f"{side}.list"] or LETTERS)]
        return sorted(listed, key=lambda word: (-frequency[word], word))[: config.get(f"{side}.max_size")]

    def weight(distance, size):
        if isinstance(weights := config["context.weights"], list):
            return Fraction(str(weights[distance - 1]))
        return {"flat": 1, "linear": size + 1 - distance, "harmonic": Fraction(1, distance)}[weights]

    def name(offset, word):
        side = "L" if offset < 0 else "R"
        return {"word": "", "direction": f"{side}/", "position": f"{side}{abs(offset)}/"}[
            config["context.columns"]
        ] + word

    units = [line for lines in documents for line in lines]
    if config["context.boundary"] == "document":
        units = [[word for line in lines for word in line] for lines in documents]
    targets, contexts = known("terms"), known("features")
    found, row_sums, column_sums = Counter(), Counter(), Counter()
    for unit in units:
        if config["context.skipped"] == "close":
            unit = [word for word in unit if word in targets | contexts]
        for i, target in enumerate(unit):
            for j, context in enumerate(unit):
                size = config["context.left" if j < i else "context.right"]
                if 0 < abs(j - i) <= size and target in targets and context in contexts:
                    amount = weight(abs(j - i), size)
                    row_sums[target] += amount
                    column_sums[name(j - i, context)] += amount
                    if amount and target in shown("terms") and context in shown("features"):
                        found[target, name(j - i, context)] += amount
    return found, row_sums, column_sums, shown("terms")


@st.composite
def window_configs(draw):
    left = draw(st.integers(0, 5))
    right = draw(st.integers(0 if left else 1, 5))
    reach = max(left, right)
    listed = st.lists(st.sampled_from([0, 0.1, 0.25, 1, 3]), min_size=reach, max_size=reach).filter(any)
    config = {
        "context.left": left,
        "context.right": right,
        "context.weights": draw(st.sampled_from(["flat", "linear", "harmonic"]) | listed),
        "context.boundary": draw(st.sampled_from(["sentence", "paragraph", "document"])),
        "context.skipped": draw(st.sampled_from(["gap", "close"])),
        "context.columns": draw(st.sampled_from(["word", "direction", "position"])),
        "terms.max_size": draw(st.none() | st.integers(1, 6)),
        "parse.shard_size": draw(st.sampled_from([None, 4, 30])),
    }
    for side in ("terms", "features"):
        config[f"{side}.min_count"] = draw(st.integers(1, 4))
        config[f"{side}.stopwords"] = draw(st.lists(st.sampled_from(LETTERS), max_size=2))
        config[f"{side}.list"] = draw(st.none() | st.lists(st.sampled_from(LETTERS), min_size=3))
    return config


texts = st.lists(
    st.lists(st.lists(st.sampled_from([*LETTERS, "a", "a", "b", ","]), max_size=12), min_size=2, max_size=6),
    min_size=2,
    max_size=3,
)


def files(documents):
    return {f"{i}.txt": "\n".join(map(" ".join, lines)) for i, lines in enumerate(documents)}


@settings(max_examples=70)
@given(texts, window_configs())
def test_counts_equal_a_naive_counter(build, documents, config):
    expected, row_sums, column_sums, rows = naive_counts(documents, config)
    if not expected:
        with pytest.raises(BigspaceError, match=r"empty|no words"):
            build(files(documents), EXACT | config, until="count")
        return
    space = build(files(documents), EXACT | config, until="count")
    assert cells(space) == {cell: float(value) for cell, value in expected.items()}
    assert words(space) == rows
    for side, sums in (("terms", row_sums), ("features", column_sums)):
        assert marginals(space, side) == {word: float(sums[word]) for word in words(space, side)}
    assert attributes(space)["stages"]["count"]["totals"] == [float(row_sums.total())]


@settings(max_examples=8)
@given(texts)
def test_a_sentence_is_one_flat_window(build, documents):
    documents.append([["a", "b"]])
    lines = [[word for word in line if word != ","] for lines in documents for line in lines]
    expected = Counter((a, b) for line in lines for i, a in enumerate(line) for j, b in enumerate(line) if i != j)
    assert cells(build(files(documents), EXACT | {"context.kind": "sentence"}, until="count")) == expected


@pytest.mark.parametrize("more", [{}, {"context.boundary": "document", "context.weights": "harmonic"}])
def test_one_answer_for_any_workers_and_shards(build, threaded_client, more):
    """Long enough for several batches, so that windows cross from one task's text into another's."""
    corpus, config = {"a.txt": topical_text(16_000, 3000)}, {"parse.level": "whitespace"} | more
    first = build(corpus, config, until="count", on=threaded_client)
    assert attributes(first)["stages"]["vocabulary"]["subsample"][0] > 0
    for size in ("30kB", "170kB"):
        other = build(corpus, config | {"parse.shard_size": size}, until="count")
        assert len(attributes(other)["corpus"]["shards"]) > 4
        for name in ("counts/data", "counts/indices", "counts/indptr", "terms/word", "features/marginal"):
            assert np.array_equal(array(first, name), array(other, name))


def test_subsampling_keeps_the_square_root_share(build):
    text = topical_text(8000, 50)
    frequency = Counter(text.split())
    config = EXACT | {"context.kind": "region", "context.subsample": 1e-3}
    space, again = (build({"a.txt": text}, config | {"context.seed": seed}, until="count") for seed in (0, 1))
    for word, kept in marginals(space, "terms").items():
        expected = frequency[word] * min(1, (1e-3 * frequency.total() / frequency[word]) ** 0.5)
        assert abs(kept - expected) < 4 * expected**0.5
    assert cells(space) != cells(again)


def test_counts_stay_exact_past_float32_and_int32(build):
    config = EXACT | {"context.left": 1, "context.right": 1, "context.weights": [2**24 + 1]}
    assert row(build({"a.txt": "a b\n" * 1001}, config, until="count"), "a") == {"b": 1001 * (2**24 + 1)}


def test_a_target_list_gets_the_rows_and_scores_of_the_full_matrix(build):
    corpus, config = {"a.txt": topical_text(500)}, {"parse.level": "whitespace"}
    full = cells(build(corpus, config, until="score"), "scores")
    some = build(corpus, config | {"terms.list": ["w3", "W8", "absent"], "features.max_size": 40}, until="score")
    assert matrix(some).shape == (2, 40)
    kept = set(words(some, "features"))
    assert cells(some, "scores") == {(t, c): v for (t, c), v in full.items() if t in ("w3", "w8") and c in kept}
    assert "absent" in attributes(some)["stages"]["vocabulary"]["notes"][0]


def test_many_batches_merged_in_rounds_give_the_same_counts(build, monkeypatch, capsys):
    corpus = {"a.txt": topical_text(150) * 2}
    config = EXACT | {"parse.shard_size": 1500, "corpus.deduplicate": "sentences"}
    expected = cells(build(corpus, config, until="count"))
    for module in ("tally", "duplicates", "matrix"):
        monkeypatch.setattr(f"bigspace.counting.{module}.plan_batches", lambda _, shards, *__: [[s] for s in shards])
    monkeypatch.setattr("bigspace.counting.matrix.block_cells", lambda _: 3000)
    monkeypatch.setattr("bigspace.counting.shuffle.FILES_PER_TASK", 2)
    monkeypatch.setattr("bigspace.counting.shuffle.MOST_FILES", 3)
    assert cells(build(corpus, config, until="count", quiet=False)) == expected
    assert capsys.readouterr().err.count("regroup") >= 8
