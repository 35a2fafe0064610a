"""The statistics of evaluation, against SciPy and scikit-learn."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, homogeneity_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import StandardScaler

from bigspace.evaluation import classifier, metrics
from bigspace.evaluation.api import paired_test
from bigspace.evaluation.bootstrap import estimate
from bigspace.evaluation.clustering import judge

# Few levels, so that ties abound. The third number is how often a bootstrap sample drew the item.
ITEMS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=25)


def weighted(statistic, weights, *columns):
    with np.errstate(invalid="ignore", divide="ignore"):
        return statistic(weights[:, None].astype(float), *columns)[0]


@pytest.mark.filterwarnings("ignore")
@given(ITEMS)
def test_a_weighted_correlation_is_that_of_the_repeated_items(items):
    x, y, weights = np.array(items).T
    x, y, weights = x / 10, y * 1.7, weights + (np.arange(len(x)) < 2)
    for ours, scipys in (
        (metrics.spearman, stats.spearmanr),
        (metrics.pearson, stats.pearsonr),
        (metrics.kendall, stats.kendalltau),
    ):
        expected = scipys(x.repeat(weights), y.repeat(weights)).statistic
        assert weighted(ours, weights, x, y) == pytest.approx(expected, abs=1e-9, nan_ok=True)


@given(ITEMS)
def test_average_precision_and_f1_equal_scikit_learns(items):
    x, y, weights = np.array([*items, (1, 3, 1)]).T
    expected = average_precision_score(y > 1, x, sample_weight=weights)
    assert weighted(metrics.average_precision, weights, x, y > 1) == pytest.approx(expected)
    expected = f1_score(y, x, labels=[1, 2, 3], average="weighted", sample_weight=weights, zero_division=0)
    assert weighted(partial(metrics.f1, labels=[1, 2, 3]), weights, y, x) == pytest.approx(expected)


@given(ITEMS)
def test_purity_and_entropy(items):
    clusters, classes, _ = np.array([*items, (0, 0, 0), (0, 1, 0)]).T
    typical, surprise = judge(classes, clusters)
    table = contingency_matrix(classes, clusters)
    assert typical.sum() == table.max(axis=0).sum()
    conditional = (1 - homogeneity_score(classes, clusters)) * stats.entropy(table.sum(axis=1))
    assert surprise.mean() == pytest.approx(conditional / np.log(len(table)), abs=1e-9)


@given(ITEMS)
def test_no_threshold_is_better_than_the_learned_one(items):
    scores, labels, _ = np.array([*items, (2, 3, 0)]).T
    related = labels > 1

    def f1(threshold):
        return 2 * (related & (scores >= threshold)).sum() / (related.sum() + (scores >= threshold).sum())

    assert f1(classifier.best_threshold(scores, related)) == pytest.approx(max(map(f1, range(7))))


def test_the_classifier_is_balanced_logistic_regression():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 900, p=[0.7, 0.2, 0.1])
    features = (rng.normal(size=(900, 12)) + rng.normal(size=(3, 12))[labels] / 2) * rng.uniform(0.1, 9, 12)
    scaled = StandardScaler().fit(features[:400]).transform(features)
    theirs = LogisticRegression(C=1 / (400 * classifier.PENALTY), class_weight="balanced", tol=1e-8)
    expected = theirs.fit(scaled[:400], labels[:400]).predict(scaled[400:])
    assert (classifier.classify(features[:400], labels[:400], features[400:]) == expected).mean() > 0.995


def test_the_interval_is_scipys_percentile_interval():
    rng = np.random.default_rng(1)
    x = rng.normal(size=150)
    y = x + rng.normal(size=150)
    (ours,) = estimate([partial(metrics.pearson, x=x, y=y)], 150, 4000, 0)

    def pearson(x, y, axis):
        return stats.pearsonr(x, y, axis=axis).statistic

    theirs = stats.bootstrap((x, y), pearson, paired=True, n_resamples=4000, method="percentile", random_state=rng)
    assert ours.interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.008)


def test_the_paired_test_agrees_with_the_t_test():
    rng = np.random.default_rng(2)
    first = rng.normal(size=400) * 10
    for gain in (0, 0.05, 0.1, 0.5):
        second = first + gain + rng.normal(size=400)
        expected = stats.ttest_rel(first, second).pvalue
        assert paired_test(first, second, resamples=5000)["p"] == pytest.approx(expected, abs=0.03)
    assert paired_test(first, first)["p"] == 1
