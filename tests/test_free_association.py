"""The FAST tasks against a naive computation, and the rules for making items from norms."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import EXACT, topical_text

import bigspace

TEXT = topical_text(400, vocabulary=120)
WINDOW = {"context": [{"left": 2, "right": 2, "weights": "flat", "boundary": "sentence", "subsample": 0}]}


def first_order_measures():
    lines = [line.split() for line in TEXT.splitlines()]
    seen = Counter(
        pair
        for line in lines
        for d in (1, 2)
        for a, b in zip(line, line[d:], strict=False)
        for pair in ((a, b), (b, a))
    )
    sums, n = Counter(), seen.total()
    for (word, _), count in seen.items():
        sums[word] += count

    def g2(o, r, c):
        table = np.array([[o, r - o], [c - o, n - r - c + o]])
        expected = np.outer([r, n - r], [c, n - c]) / n
        return np.log1p(2 * sum(x * np.log(x / e) for x, e in zip(table.flat, expected.flat, strict=True) if x))

    formulas = {
        ":conditional": lambda o, r, c: o / r,
        ":log_likelihood": lambda o, r, c: g2(o, r, c) if o > r * c / n else 0,
        ":mi2": lambda o, r, c: o * o / (r * c / n),
        ":ppmi": lambda o, r, c: np.log(o / (r * c / n)) if o > r * c / n else 0,
    }
    return {name: lambda a, b, f=f: f(seen[a, b], sums[a], sums[b]) for name, f in formulas.items()}


def test_both_tasks_with_every_model(build, tmp_path):
    space = bigspace.open(build({"a.txt": TEXT}, EXACT | WINDOW | {"reduce.dim": 10}))
    rng = np.random.default_rng(0)
    items = [rng.choice(space.words, 4, replace=False).tolist() for _ in range(40)]
    file = tmp_path / "items.csv"
    pd.DataFrame([*items, ["zzz", *items[0][1:]]], columns=["stimulus", "FIRST", "HAPAX", "RANDOM"]).to_csv(file)
    cosines = space.similarities(space.words).to_dict()
    models = {"": lambda a, b: cosines[a][b]} | first_order_measures()
    firsts, responses = {item[1] for item in items}, {word for item in items for word in item[1:]}

    def ranks(name, stimulus, among):
        among = sorted(among - {stimulus})
        if name == ":combined":
            both = [list(ranks(part, stimulus, set(among)).values()) for part in ("", ":mi2")]
            scores = -stats.hmean(both, axis=0)
        else:
            scores = [models[name](stimulus, word) for word in among]
        return dict(zip(among, stats.rankdata(-np.round(scores, 10)), strict=True))

    expected = {}
    for name in (*models, ":combined"):
        places = [[ranks(name, stimulus, responses)[word] for word in three] for stimulus, *three in items]
        own = [ranks(name, stimulus, firsts)[first] for stimulus, first, *_ in items]
        expected[f"accuracy{name}"] = np.mean([first < min(others) for first, *others in places])
        expected[f"soft_accuracy{name}"], expected[f"log_rank{name}"] = 1 / stats.hmean(own), stats.gmean(own)
    scores = bigspace.evaluate(space, file).scores.set_index("metric")
    assert scores["value"].to_dict() == pytest.approx(expected)
    assert scores.loc["accuracy", ["covered", "total"]].tolist() == [40, 41]
    worst = bigspace.evaluate(space, file, unknown="worst", first_order=False).scores
    assert worst["value"][0] == pytest.approx(expected["accuracy"] * 40 / 41) and len(worst) == 3


@pytest.fixture(scope="module")
def tagged(build):
    frequencies = {"cat": 9, "dog": 40, "fur": 35, "claw": 4, "milk": 39, "sun": 8, "moon": 38, "heat": 6, "star": 30}
    frequencies |= {"tea": 7, "cup": 3, "pot": 3, "salt": 5, "sea": 5}
    tokens = [(word, word, "NOUN") for word, count in frequencies.items() for _ in range(count)]
    tokens += [("dogs", "dog", "NOUN"), ("dog", "dog", "VERB"), *[("the", "the", "DET")] * 41]
    line = "{}\t{}\t{}\t{}\t_\t_\t{}\tdep\t_\t_\n".format
    text = "".join(line(1, *token, 0) + line(2, "see", "see", "VERB", 1) + "\n" for token in tokens)
    settings = {"terms.unit": "lemma", "terms.min_count": 1, "score.measure": "frequency", "reduce.method": "none"}
    return bigspace.open(build({"a.conllu": text}, settings | WINDOW))


NORMS = {
    "CAT": {"DOGS": 30, "MILK": 3, "DOG": 1, "FUR": 1, "CLAW": 1, "THE": 1, "CAT FOOD": 1, "9": 1},
    "SUN": {"MOON": 20, "STAR": 9, "HEAT": 1, "ZZZ": 1, "SUNS": 1},
    "TEA": {"CUP": 20, "MILK": 9, "POT": 1},
    "SALT": {"THE": 20, "SEA": 9, "POT": 1},
}


def write_norms(path, norms):
    rows = [(stimulus, *response) for stimulus, own in norms.items() for response in own.items()]
    pd.DataFrame(rows, columns=["stimulus", "response", "count"]).to_csv(path, index=False)
    return path


def test_items_from_norms(tagged, tmp_path):
    file = write_norms(tmp_path / "norms.csv", NORMS)
    items = bigspace.association_items(tagged, file)
    cat, sun, tea = (" ".join(row).replace("_NOUN", "") for row in items.iloc[:, :4].to_numpy())
    # MILK is in no top quartile, SALT's commonest response is of a closed class, and DOG is no hapax beside DOGS.
    assert cat in ("cat dog fur moon", "cat dog fur star") and sun == "sun moon heat dog" and tea == "tea cup pot star"
    assert items["in_test"].sum() == 2
    result = bigspace.evaluate(tagged, file)
    assert result.items["stimulus"].tolist() == items.loc[items["in_test"], "stimulus.lemma"].tolist()
    assert "not the published FAST items" in result.notes[0]


def test_a_random_response_is_used_once_if_possible(tagged, tmp_path):
    norms = {stimulus: {"DOG": 9, "FUR": 1} for stimulus in ("CAT", "SUN", "TEA")}
    norms |= {"POT": {"MILK": 9}, "CUP": {"MOON": 9}, "SEA": {"STAR": 9}, "SALT": {"CLAW": 9}, "HEAT": {"SEE": 4}}
    items = bigspace.association_items(tagged, write_norms(tmp_path / "norms.csv", norms))
    assert sorted(items["RANDOM.lemma"]) == ["milk_NOUN", "moon_NOUN", "star_NOUN"]


def test_reverse_items_from_norms(tagged, tmp_path):
    items = bigspace.association_items(tagged, write_norms(tmp_path / "norms.csv", NORMS), reverse=True)
    assert list(map(" ".join, items.to_numpy())) == ["cat dogs milk claw dog fur", "sun moon star heat suns zzz"]
