import json
from decimal import Decimal, getcontext

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import EXACT, array, as_triples, cells, in_given_order, matrix, topical_text, words

import bigspace
from bigspace.scoring.measures import MEASURES, Cells

getcontext().prec = 60
COUNTS = np.random.default_rng(0).poisson(np.outer(np.linspace(0.3, 3, 12), np.linspace(0.3, 3, 9))) + np.eye(12, 9)


def written_out(name, o, r, c, n):
    """The manual's formula, to 60 digits."""
    o, r, c, n = map(Decimal, (o, r, c, n))
    e = r * c / n
    table = [(o, e), (r - o, r - e), (c - o, c - e), (n - r - c + o, n - r - c + e)]
    sign, half = (o > e) - (o < e), Decimal("0.5")
    a, b, g, d = (observed + half for observed, _ in table)
    return {
        "frequency": lambda: o,
        "binary": lambda: 1,
        "conditional": lambda: o / r,
        "pmi": lambda: (o / e).ln(),
        "ppmi": lambda: (o / e).ln(),
        "npmi": lambda: (o / e).ln() / -(o / n).ln(),
        "local_mi": lambda: o * (o / e).ln(),
        "mi2": lambda: (o**2 / e).ln(),
        "mi3": lambda: (o**3 / e).ln(),
        "dice": lambda: 2 * o / (r + c),
        "log_dice": lambda: 14 + (2 * o / (r + c)).ln() / Decimal(2).ln(),
        "t_score": lambda: (o - e) / o.sqrt(),
        "z_score": lambda: (o - e) / e.sqrt(),
        "chi_squared": lambda: sign * sum((x - y) ** 2 / y for x, y in table),
        "log_likelihood": lambda: sign * 2 * sum(x * (x / y).ln() for x, y in table if x),
        "simple_ll": lambda: sign * 2 * (o * (o / e).ln() - (o - e)),
        "odds_ratio": lambda: (a * d / (b * g)).ln(),
        "min_sensitivity": lambda: min(o / r, o / c),
        "root_cca": lambda: o.sqrt() / (r * c).sqrt().sqrt(),
        "tempered_root": lambda: o.sqrt() / (r * c) ** (Decimal(1) / 7),
    }[name]()


def measure(name, o, r, c, n):
    return MEASURES[name].function(Cells(*(np.array([float(x)]) for x in (o, r, c)), float(n)))[0]


@st.composite
def tables(draw, sizes=(50, 10**6, 10**10)):
    n = draw(st.sampled_from(sizes))
    o, row_rest, column_rest = (draw(st.integers(low, n // 4) | st.integers(low, 12)) for low in (1, 0, 0))
    return o, o + row_rest, o + column_rest, n


@pytest.mark.parametrize("name", sorted(set(MEASURES) - {"fisher"}))
@given(tables())
def test_measures_equal_their_formulas(name, table):
    assert measure(name, *table) == pytest.approx(float(written_out(name, *table)), rel=1e-7, abs=1e-6)


@given(tables(sizes=(50, 5000)))
def test_significance_tests_equal_scipys(table):
    o, r, c, n = table
    observed = [[o, r - o], [c - o, n - r - c + o]]
    sign = np.sign(o * n - r * c)
    for name, kind in (("chi_squared", None), ("log_likelihood", "log-likelihood")):
        expected = stats.chi2_contingency(observed, correction=False, lambda_=kind).statistic
        assert measure(name, *table) == pytest.approx(sign * expected, rel=1e-8, abs=1e-8)
    tail = stats.hypergeom.logsf(o - 1, n, r, c) if sign > 0 else stats.hypergeom.logcdf(o, n, r, c)
    assert measure("fisher", *table) == pytest.approx(-sign * tail, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(
    ("o", "r", "c"), [(1, 3, 7), (3, 40, 10**8), (300, 400, 500), (12, 200, 10**9), (40, 40, 10**9)]
)
def test_fisher_is_exact_at_ten_billion(o, r, c):
    from math import comb

    n = 10**10
    attracted = o * n > r * c
    ways = sum(comb(c, k) * comb(n - c, r - k) for k in (range(o, r + 1) if attracted else range(o + 1)))
    expected = float((Decimal(ways) / comb(n, r)).ln())
    assert measure("fisher", o, r, c, n) == pytest.approx(-expected if attracted else expected, rel=1e-10)


def scores(build, config, counts=COUNTS):
    return in_given_order(build({"a.triples": as_triples(counts)}, config, until="score"), "scores", counts.shape)


def on_observed(values):
    return np.where(COUNTS > 0, values, 0)


def naive_pmi(smoothing=1.0, counts=COUNTS):
    context = counts.sum(0) ** smoothing / (counts.sum(0) ** smoothing).sum()
    return np.log(np.maximum(counts, 1e-9) / counts.sum(1, keepdims=True) / context)


def unit(values, order, axis):
    return values / np.linalg.norm(values, order, axis, keepdims=True)


def entropy_weights(counts):
    return 1 - stats.entropy(counts, axis=0) / np.log(len(counts))


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, np.sqrt(COUNTS) / np.outer(COUNTS.sum(1), COUNTS.sum(0)) ** (1 / 7)),
        ({"measure": "ppmi"}, np.maximum(naive_pmi(0.75), 0)),
        ({"measure": "ppmi", "smoothing": 1, "shift": 1.5}, np.maximum(naive_pmi() - np.log(1.5), 0)),
        ({"measure": "pmi"}, on_observed(naive_pmi())),
        ({"measure": "pmi", "signed": False}, np.maximum(naive_pmi(), 0)),
        ({"measure": "pmi", "transform": "root"}, on_observed(np.sign(naive_pmi()) * abs(naive_pmi()) ** 0.5)),
        ({"measure": "pmi", "transform": "sigmoid"}, on_observed(np.tanh(naive_pmi()))),
        ({"measure": "frequency"}, COUNTS),
        ({"measure": "frequency", "transform": "log", "normalize": "l2"}, unit(np.log1p(COUNTS), 2, 1)),
        ({"measure": "frequency", "normalize_columns": "l2", "normalize": "l1"}, unit(unit(COUNTS, 2, 0), 1, 1)),
        ({"measure": "tf_idf"}, COUNTS * np.log(len(COUNTS) / (COUNTS > 0).sum(0))),
        ({"measure": "log_entropy"}, np.log1p(COUNTS) * entropy_weights(COUNTS)),
        ({"measure": lambda o, r, c, n: o / c}, COUNTS / COUNTS.sum(0)),
    ],
)
def test_the_score_stage(build, config, expected):
    np.testing.assert_allclose(scores(build, {"score": config}), expected, rtol=1e-5, atol=1e-7)


def test_in_a_word_by_document_space_the_word_is_weighted(build):
    corpus, config = {"a.lines": topical_text(30, 20)}, EXACT | {"context.kind": "region"}
    space = build(corpus, config | {"score.measure": "log_entropy"}, until="score")
    counts = matrix(space).toarray()
    expected = np.log1p(counts) * entropy_weights(counts.T)[:, None]
    np.testing.assert_allclose(matrix(space, "scores").toarray(), expected, rtol=1e-5)


def test_a_measure_in_a_file_is_scored_again_when_it_changes(build, tmp_path):
    (tmp_path / "a.triples").write_text(as_triples(COUNTS))
    for factor in (2, 3):
        (tmp_path / "mine.py").write_text(f"K = {factor}\ndef scaled(o, r, c, n):\n    return K * o\n")
        config = {"score.measure": f"{tmp_path}/mine.py:scaled"}
        space = build(tmp_path / "a.triples", config, output=tmp_path / "s.zarr", until="score")
        np.testing.assert_array_equal(in_given_order(space, "scores", COUNTS.shape), factor * COUNTS)


def test_matrix_marginals_are_the_sums_of_what_remains(build):
    remaining = np.where(COUNTS >= 2, COUNTS, 0)
    config = {"select.min_cell": 2, "score.measure": "pmi"}
    np.testing.assert_allclose(scores(build, config), np.where(remaining, naive_pmi(), 0), rtol=1e-5)
    found = scores(build, config | {"score.marginals": "matrix"})
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(found, np.where(remaining, naive_pmi(counts=remaining), 0), rtol=1e-5)


def test_npmi_of_a_few_targets_is_that_of_the_full_matrix_and_at_most_one(build):
    corpus, config = {"a.txt": topical_text(300) + "hong kong\n" * 9}, EXACT | {"score.measure": "npmi"}
    full = cells(build(corpus, config, until="score"), "scores")
    few = cells(build(corpus, config | {"terms.list": ["hong", "w1"]}, until="score"), "scores")
    assert few == {cell: value for cell, value in full.items() if cell[0] in ("hong", "w1")}
    assert max(few.values()) == few["hong", "kong"] == pytest.approx(1)


def test_the_worked_example_of_wordspace(build, shared_data, tmp_path):
    expected = json.loads((shared_data / "wordspace/expected_values.json").read_text())["bnc_verb_noun"]
    table = pd.read_csv(shared_data / "wordspace" / expected["data"], sep="\t", keep_default_na=False, quoting=3)
    table.query("mode == 'written'")[["noun", "verb", "f"]].to_csv(tmp_path / "bnc.triples", sep="\t", index=False)
    config = {
        "select": {"min_row_cells": 3, "min_column_cells": 3},
        "score": {"measure": "simple_ll", "transform": "log", "normalize": "l2"},
        "reduce": {"dim": 300, "power": 1, "center": False},
    }
    space = build(tmp_path / "bnc.triples", config)
    assert matrix(space).shape == (6087, 2139)
    assert array(space, "terms/marginal")[words(space).index("people")] == expected["row_marginals"]["people"]["f"]
    assert matrix(space, "scores").nnz == expected["exact_counts_from_recomputation_only"]["nnz_scores"]
    neighbours = bigspace.open(space).neighbors("book", 14)
    assert neighbours["neighbor"].tolist() == [word for word, _ in expected["svd300_neighbours_book"]]
    assert neighbours["similarity"][0] == pytest.approx(0.7061649, abs=2e-6)
