"""Each task against a naive computation, the treatment of unknown words, and comparisons."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.metrics import average_precision_score, f1_score
from sklearn.metrics.cluster import contingency_matrix

import bigspace
from bigspace import BigspaceError, evaluate

WORDS = [f"w{number}" for number in range(60)]
_rng = np.random.default_rng(0)
VECTORS = (_rng.normal(size=(60, 8)) + _rng.normal(size=(4, 8))[np.arange(60) % 4]).round(4)
UNIT = dict(zip(WORDS, VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True), strict=True))


def cosine(first, second):
    return UNIT[first] @ UNIT[second]


def imported(folder, name, words, vectors):
    lines = (" ".join([word, *map(str, vector)]) for word, vector in zip(words, vectors, strict=True))
    (folder / f"{name}.txt").write_text("\n".join(lines))
    return bigspace.import_vectors(folder / f"{name}.txt", folder / f"{name}.zarr")


def drawn(count, width, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.choice(WORDS, width, replace=False).tolist() for _ in range(count)]


def values(result):
    return dict(zip(result.scores["metric"], result.scores["value"], strict=True))


def coverage(result):
    return result.scores.loc[0, ["covered", "total"]].tolist()


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    return imported(tmp_path_factory.mktemp("vectors"), "all", WORDS, VECTORS)


@pytest.fixture(scope="module")
def smaller(tmp_path_factory):
    noisy = VECTORS + np.random.default_rng(1).normal(size=VECTORS.shape)
    return imported(tmp_path_factory.mktemp("vectors"), "smaller", WORDS[:50], noisy[:50])


@pytest.fixture
def write(tmp_path):
    def run(rows, name="set.tsv"):
        (tmp_path / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return tmp_path / name

    return run


PAIRS = [(a, b, round(5 + 4 * cosine(a, b) + _rng.normal())) for a, b in drawn(200, 2)]
GOLD, SCORES = np.array([(rating, cosine(a, b)) for a, b, rating in PAIRS]).T


def test_ratings(space, write):
    result = evaluate(space, write([*PAIRS, ("w1", "nothing", 9)]), threshold=6)
    assert values(result) == pytest.approx(
        {
            "spearman": stats.spearmanr(GOLD, SCORES).statistic,
            "pearson": stats.pearsonr(GOLD, SCORES).statistic,
            "kendall": stats.kendalltau(GOLD, SCORES).statistic,
            "average_precision": average_precision_score(GOLD > 6, SCORES),
        },
        abs=1e-3,
    )
    assert coverage(result) == [200, 201]
    assert (result.scores.eval("low < value < high")).all()
    assert result.items.iloc[-1][["covered", "unknown_words"]].tolist() == [False, "nothing"]


def test_unknown_words_can_count_as_worst_or_be_an_error(space, write):
    file = write([*PAIRS, ("w1", "nothing", 9)])
    scores = [*SCORES, SCORES.min() - 0.1 * np.ptp(SCORES)]
    expected = stats.pearsonr([*GOLD, 9], scores).statistic
    assert values(evaluate(space, file, unknown="worst"))["pearson"] == pytest.approx(expected)
    with pytest.raises(BigspaceError, match=r"lacks 1 word.*nothing"):
        evaluate(space, file, unknown="error")


def test_tags_after_a_hyphen_are_read_only_in_a_set_that_is_tagged(space, write):
    tagged = [(f"{a}-n", f"{b}-j", rating) for a, b, rating in PAIRS]
    assert evaluate(space, write([*tagged, ("-j", "w1-n", 1)])).items["score"][:-1].tolist() == pytest.approx(
        SCORES, abs=1e-6
    )
    assert coverage(evaluate(space, write([*PAIRS, ("w1-a", "w2", 1)]))) == [200, 201]


def test_a_set_without_any_known_word_has_no_value(space, write):
    result = evaluate(space, write([("x", "y", 1), ("y", "z", 2)]))
    assert result.scores["value"].isna().all() and coverage(result) == [0, 2]
    assert "None of its items" in result.notes[-1]


def test_distances_and_ranks_are_turned_into_closeness(space, write):
    file, at = write(PAIRS), dict(zip(WORDS, VECTORS, strict=True))
    distances = [abs(at[a] - at[b]).sum() for a, b, _ in PAIRS]
    found = values(evaluate(space, file, metric="manhattan"))["pearson"]
    assert found == pytest.approx(-stats.pearsonr(GOLD, distances).statistic)

    def rank(a, b):
        return 1 + sum(cosine(a, other) > cosine(a, b) for other in WORDS if other not in (a, b))

    expected = [-np.log((1 + rank(a, b)) * (1 + rank(b, a))) / 2 for a, b, _ in PAIRS]
    assert evaluate(space, file, rank="mean").items["score"].tolist() == pytest.approx(expected)


def test_spaces_are_compared_on_their_common_words(space, smaller, write):
    scores = evaluate([space, smaller], write(PAIRS)).scores.query("metric == 'spearman'")
    common = [pair for pair in PAIRS if set(pair[:2]) <= set(WORDS[:50])]
    alone = [values(evaluate(each, write(common)))["spearman"] for each in (space, smaller)]
    assert scores["space"].tolist() == ["all.zarr", "smaller.zarr"]
    assert scores["value"].tolist() == pytest.approx(alone)
    assert scores["covered"].tolist() == [len(common)] * 2
    assert scores["difference"].iloc[1] == pytest.approx(alone[1] - alone[0])
    assert scores["p"].iloc[1] < 0.01 and scores["difference_high"].iloc[1] < 0
    assert evaluate([space, space], write(PAIRS)).scores["p"].dropna().tolist() == [1] * 4


def test_choice(space, write):
    items = drawn(80, 5)
    expected = [all(cosine(target, right) > cosine(target, other) for other in rest) for target, right, *rest in items]
    result = evaluate(space, write(items))
    assert result.items["correct"].tolist() == expected
    assert result.items["chosen"].tolist() == [max(rest, key=lambda w: cosine(target, w)) for target, *rest in items]
    assert values(result) == {"accuracy": np.mean(expected)}


def test_a_tie_is_wrong_and_an_unknown_distractor_loses(tmp_path, write):
    space = imported(tmp_path, "ties", ["cat", "dog", "hound", "car"], [[1, 1], [1, 2], [3, 6], [-1, 1]])
    file = write([("cat", "dog", "hound"), ("cat", "hound", "dog"), ("cat", "car", "zzz"), ("cat", "zzz", "car")])
    assert values(evaluate(space, file, task="choice")) == {"accuracy": 0}
    assert values(evaluate(space, file, task="choice", unknown="worst")) == {"accuracy": 1 / 4}


def solve(a, b, c, method, among):
    def score(x):
        if method == "3cosadd":
            return cosine(x, b) - cosine(x, a) + cosine(x, c)
        return (1 + cosine(x, b)) * (1 + cosine(x, c)) / 4 / ((1 + cosine(x, a)) / 2 + 1e-3)

    return max((x for x in among if x not in (a, b, c)), key=score)


@pytest.mark.parametrize("method", ["3cosadd", "3cosmul"])
def test_analogies_by_section(space, smaller, write, method):
    solved = [[*abc, solve(*abc, method, WORDS)] for abc in drawn(30, 3)]
    guessed = drawn(30, 4, seed=1)
    file = write([[": solved"], *solved, [": guessed"], *guessed, ["w1", "w2", "w3", "zzz"]])
    lucky = sum(solve(*item[:3], method, WORDS) == item[3] for item in guessed)
    result = evaluate(space, file, analogy=method)
    expected = {"accuracy": (30 + lucky) / 60, "accuracy:solved": 1, "accuracy:guessed": lucky / 30}
    assert values(result) == pytest.approx(expected)
    assert result.scores["total"].tolist() == [61, 30, 31]
    # Both of these also narrow the answers.
    for items in (
        evaluate(space, file, analogy=method, top=50).items,
        evaluate([space, smaller], file, analogy=method).items[:61],
    ):
        known = items[items["covered"]]
        assert 0 < len(known) < 50
        assert known["chosen"].tolist() == [
            solve(*abc, method, WORDS[:50]) for abc in known[["a", "b", "c"]].to_numpy()
        ]


def test_a_lemma_passes_for_its_form_in_ratings_but_not_in_analogies(build, write):
    text = "the cats chase a dog\nthe dogs chase a cat\na bird sees the dogs\nthe cat sees birds\n"
    space = build({"a.txt": text}, {"parse.level": "whitespace", "terms.unit": "stem", "reduce.method": "none"})
    assert coverage(evaluate(space, write([("Cats", "dogs", 2), ("birds", "cat", 1)]))) == [2, 2]
    assert coverage(evaluate(space, write([[": plural"], ["cat", "cats", "dog", "dogs"]]))) == [0, 1]


def test_clustering(space, write):
    classes = np.arange(60) % 4
    file = write([("word", "class"), *zip(WORDS, classes, strict=True), ("zzz", 0)])
    table = contingency_matrix(classes, fcluster(linkage(list(UNIT.values()), "ward"), 4, "maxclust"))
    entropy = sum(column.sum() * stats.entropy(column, base=4) for column in table.T) / 60
    assert values(evaluate(space, file)) == pytest.approx({"purity": table.max(axis=0).sum() / 60, "entropy": entropy})
    assert values(evaluate(space, file, unknown="worst"))["purity"] == pytest.approx(table.max(axis=0).sum() / 61)


def test_thesaurus(space, write):
    entries = {word: WORDS[n % 4 + 20 : 24 + 3 * n : 4] for n, word in enumerate(WORDS[:12])}
    file = write([*([word, *synonyms, "zzz"] for word, synonyms in entries.items()), ["yyy", "w1"]])
    nearest = {word: sorted(WORDS, key=lambda other: -cosine(word, other))[1:6] for word in entries}
    hits, sizes = np.array([(len({*nearest[word]} & {*gold}), len(gold)) for word, gold in entries.items()]).T
    precision, recall = (hits / 5).mean(), (hits / sizes).mean()
    result = evaluate(space, file, task="thesaurus", neighbors=5)
    expected = {"precision": precision, "recall": recall, "f1": stats.hmean([precision, recall])}
    assert precision > 0 and values(result) == pytest.approx(expected)
    assert coverage(result) == [12, 13]
    worst = evaluate(space, file, task="thesaurus", neighbors=5, unknown="worst")
    assert values(worst)["recall"] == pytest.approx((hits / (sizes + 1)).sum() / 13)


def test_reverse_association(space, write):
    cues = drawn(40, 5)
    ranked = [sorted(set(WORDS) - set(own), key=lambda x: -sum(cosine(x, cue) for cue in own)) for own in cues]
    items = [[order[number % 20], *own] for number, (order, own) in enumerate(zip(ranked, cues, strict=True))]
    result = evaluate(space, write(items), task="reverse_association")
    assert values(result) == {"accuracy": 2 / 40, "top10_accuracy": 20 / 40}


def relation_pairs(seed):
    """Similar words are related, and the first word's first dimension tells how."""
    return [
        (a, b, "RANDOM" if cosine(a, b) < 0.2 else "SYN" if UNIT[a][0] > 0.1 else "ANT") for a, b in drawn(400, 2, seed)
    ]


def test_relations(space, smaller, write):
    test = [*relation_pairs(1), ("w1", "zzz", "SYN")]
    files = [write(test, "a_test.tsv"), write(relation_pairs(2), "a_train.tsv")]
    result = evaluate(space, files)
    items, found = result.items, values(result)
    assert items["relation"].tolist() == [label for *_, label in test] and coverage(result) == [400, 401]
    assert items["predicted"].iloc[-1] == "RANDOM"
    assert found["f1_related"] == pytest.approx(f1_score(items["relation"] != "RANDOM", items["predicted_related"]))
    official = f1_score(items["relation"], items["predicted"], labels=["SYN", "ANT"], average="weighted")
    assert found["f1_relations"] == pytest.approx(official)
    assert found["f1_related"] > 0.97 and found["f1_relations"] > 0.6
    alone, helped = (evaluate(smaller, files, unknown="skip", helpers=helpers) for helpers in ([], [space]))
    assert values(helped)["f1_relations"] > values(alone)["f1_relations"] + 0.05


def test_the_classifier_never_sees_the_labels_that_it_predicts(space, write):
    train, test = write(relation_pairs(2), "train.tsv"), relation_pairs(1)
    honest = evaluate(space, [train, write(test, "test.tsv")]).items
    swapped = [(a, b, other[2]) for (a, b, _), other in zip(test, test[::-1], strict=True)]
    items = evaluate(space, [train, write(swapped, "test.tsv")]).items
    assert items[["predicted", "predicted_related"]].equals(honest[["predicted", "predicted_related"]])
    # Here a label depends on nothing but the first word, which cross-validation holds out.
    arbitrary = dict(zip(WORDS, np.random.default_rng(3).choice(["SYN", "ANT", "RANDOM"], 60), strict=True))
    result = evaluate(space, write([(a, b, arbitrary[a]) for a, b, _ in test]))
    assert values(result)["f1_relations"] < 0.45 and "cross-validation" in result.notes[0]


def test_wordspaces_rg65_result(build, shared_data, tmp_path):
    folder = shared_data / "wordspace"
    triples = pd.read_csv(folder / "DSM_VerbNounTriples_BNC.tsv.gz", sep="\t", keep_default_na=False, quoting=3)
    text = triples.query("mode == 'written'")[["noun", "verb", "f"]].to_csv(sep="\t", header=False, index=False)
    recipe = {
        "corpus.format": "triples",
        "terms.min_count": 1,
        "select": {"min_row_cells": 3, "min_column_cells": 3},
        "score": {"measure": "simple_ll", "smoothing": 1, "transform": "log", "normalize": "l2"},
        "reduce": {"method": "svd", "dim": 300, "power": 1, "skip": 0, "center": False},
    }
    result = evaluate(build({"bnc.tsv": text}, recipe), folder / "RG65.tsv", unknown="worst")
    published = json.loads((folder / "expected_values.json").read_text())["bnc_verb_noun"]["svd300_RG65"]
    assert values(result)["spearman"] == pytest.approx(published["rho"], abs=1e-6)
    assert values(result)["pearson"] == pytest.approx(published["r"], abs=1e-5)
    assert coverage(result) == [65 - published["missing"], 65]


def test_wordspaces_multiple_choice_example(shared_data, tmp_path, write):
    folder = shared_data / "wordspace"
    counts = pd.read_csv(folder / "DSM_TermTermMatrix.tsv", sep="\t", index_col=0)
    published = json.loads((folder / "expected_values.json").read_text())["multiple_choice"]
    rows = [(item["target"], item["correct"], *item["distractors"]) for item in published["items"]]
    space = imported(tmp_path, "terms", counts.index, np.log1p(counts.to_numpy()))
    items = evaluate(space, write([("target", "correct", "distract1", "distract2"), *rows])).items
    assert items["chosen"].tolist() == [item["chosen"] for item in published["items"]]
    assert items["correct"].sum() == published["n_correct"]


def test_the_command(space, smaller, write, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "bigspace", "evaluate", str(space.store.location), file, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    file, details, plot = write([*PAIRS, ("=cmd()", "$a$", 1)]), tmp_path / "items.csv", tmp_path / "plot.svg"
    before = file.read_text()
    done = run("--against", str(smaller.store.location), "--details", details, "--plot", plot, "--format", "json")
    rows = pd.DataFrame(json.loads(done.stdout))
    assert rows["value"].tolist() == pytest.approx(evaluate([space, smaller], file).scores["value"].tolist())
    assert len(pd.read_csv(details)) == 2 * 201 and "'=cmd()" in details.read_text()
    assert "smaller.zarr" in plot.read_text()
    refused = run("--details", file)
    assert refused.returncode == 2 and "would change the input" in refused.stderr and file.read_text() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"unknown": "drop"}, "'skip', 'worst' or 'error'"),
        ({"task": "rating"}, "Did you mean ratings"),
        ({"resample": 5}, "Did you mean resamples"),
        ({"top": 0}, "greater than 0"),
    ],
)
def test_wrong_options_are_explained(space, write, options, message):
    with pytest.raises(BigspaceError, match=message):
        evaluate(space, write(PAIRS), **options)
