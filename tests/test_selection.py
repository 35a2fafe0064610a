import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import mutual_info_score
from support import EXACT, as_triples, cells, in_given_order, topical_text, words

RNG = np.random.default_rng(3)
COUNTS = RNG.poisson(RNG.gamma(0.6, 6, (14, 20))) + np.eye(14, 20, dtype=int)


def kept_columns(space):
    return sorted(int(name[1:]) for name in words(space, "features"))


def merit(criterion, column, row_sums):
    table = np.column_stack([column, row_sums - column])
    if criterion == "variance":
        return np.var(column)
    if criterion == "chi_squared":
        return stats.chi2_contingency(table, correction=False).statistic
    if criterion == "information_gain":
        return mutual_info_score(None, None, contingency=table)
    rest = table.sum(axis=0) - table
    odds = (table[:, 0] + 0.5) / (table[:, 1] + 0.5) / ((rest[:, 0] + 0.5) / (rest[:, 1] + 0.5))
    return odds[column > 0].max()


@pytest.mark.parametrize("criterion", ["variance", "chi_squared", "information_gain", "odds_ratio"])
def test_criteria_against_the_rows(build, criterion):
    merits = [merit(criterion, column, COUNTS.sum(axis=1)) for column in COUNTS.T]
    space = build({"a.triples": as_triples(COUNTS)}, {"select": {"by": criterion, "keep": 7}}, until="count")
    assert kept_columns(space) == sorted(np.argsort(merits)[-7:])


@pytest.mark.parametrize("criterion", ["chi_squared", "information_gain", "odds_ratio"])
@pytest.mark.parametrize(("kind", "side"), [("window", "features"), ("region", "terms")])
def test_criteria_against_a_label(build, criterion, kind, side):
    texts = {label: topical_text(12, 30, seed=seed) for seed, label in enumerate("xyz")}
    records = [{"text": line, "genre": label} for label, text in texts.items() for line in text.splitlines()]
    vocabulary = sorted(set(" ".join(texts.values()).split()))
    table = np.array([[text.split().count(word) for word in vocabulary] for text in texts.values()])
    merits = {word: merit(criterion, table[:, i], table.sum(axis=1)) for i, word in enumerate(vocabulary)}
    config = EXACT | {"context.kind": kind, "select": {"by": criterion, "keep": 5, "label": "genre"}}
    space = build({"a.jsonl": "\n".join(map(json.dumps, [*records, {"text": "w0 w1"}]))}, config, until="count")
    assert sorted(merits[word] for word in words(space, side)) == pytest.approx(sorted(merits.values())[-5:])


def test_the_most_frequent_and_a_band(build):
    corpus, sums = {"a.triples": as_triples(COUNTS)}, COUNTS.sum(axis=0)
    assert sorted(sums[kept_columns(build(corpus, {"features.max_size": 4}, until="count"))]) == sorted(sums)[-4:]
    space = build(corpus, {"select.band": [40, 55]}, until="count")
    assert kept_columns(space) == np.flatnonzero((sums >= 40) & (sums <= 55)).tolist()


@settings(max_examples=12)
@given(st.integers(0, 5), st.none() | st.integers(5, 9), st.integers(0, 3), st.integers(0, 3))
def test_cells_then_thin_rows_and_columns_are_dropped_and_scores_stay(build, min_cell, top, row_cells, column_cells):
    order = sorted(range(20), key=lambda j: (-COUNTS[:, j].sum(), f"c{j}"))
    expected = np.where(min_cell <= COUNTS, COUNTS, 0)
    for line in expected if top else []:
        line[sorted(order, key=lambda j, line=line: -line[j])[top:]] = 0
    for _ in range(sum(COUNTS.shape)):
        expected[(expected > 0).sum(axis=1) < row_cells] = 0
        expected[:, (expected > 0).sum(axis=0) < column_cells] = 0
    select = {"min_cell": min_cell, "top_contexts": top, "min_row_cells": row_cells, "min_column_cells": column_cells}
    corpus = {"a.triples": as_triples(COUNTS)}
    space = build(corpus, {"select": select}, until="score")
    np.testing.assert_array_equal(in_given_order(space, "counts", COUNTS.shape), expected)
    assert len(words(space)) == (expected.any(axis=1).sum() if row_cells else len(COUNTS))
    assert cells(space, "scores").items() <= cells(build(corpus, until="score"), "scores").items()
