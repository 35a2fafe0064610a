"""Semantic relations, as in CogALex-V: whether two words are related, and how."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome, mostly_tagged
from bigspace.evaluation.classifier import best_threshold, classify, pair_features
from bigspace.evaluation.source import Source

RANDOM = "RANDOM"
UNRELATED = re.compile(r"random(-\w)?|false", re.IGNORECASE)
FOLDS = 5
MOST_RELATIONS = 30


class Relations(Dataset):
    """`items` has the column `in_test`. If all pairs are in the test, they are cross-validated."""

    unknown = "worst"  # the official scores count every pair

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        parts = [(model, rows), *((helper, self.look_up(helper)) for helper in model.helpers)]
        scores = np.mean([each.closeness(*own.T) for each, own in parts], axis=0)
        features = np.hstack([pair_features(each, own) for each, own in parts] + [scores[:, None]])
        covered, gold = ~np.isnan(scores), self.items["relation"].to_numpy()
        labels = sorted(set(gold) - {RANDOM})
        related, predicted = np.zeros(len(gold), bool), np.full(len(gold), RANDOM, object)
        for test in self._folds(model.options.seed):
            train, test = covered & ~test, covered & test
            if (gold[train] != RANDOM).any():
                related[test] = scores[test] >= best_threshold(scores[train], gold[train] != RANDOM)
            if len(labels) > 1 and len(set(gold[train])) > 1 and test.any():
                predicted[test] = classify(features[train], gold[train], features[test])
        items = self.detail(rows, covered, score=scores, related=gold != RANDOM, predicted_related=related)
        measures = [Measure("f1_related", metrics.f1, ("related", "predicted_related"))] if RANDOM in gold else []
        if len(labels) > 1:
            items["predicted"] = predicted
            named = {"f1_relations": labels} | {f"f1_relations:{label}": [label] for label in labels}
            weighted = [
                Measure(name, partial(metrics.f1, labels=some), ("relation", "predicted"))
                for name, some in named.items()
            ]
            measures = [weighted[0], *measures, *weighted[1:]]
        return Outcome(items[items.pop("in_test")].reset_index(drop=True), measures)

    def _folds(self, seed: int) -> list[np.ndarray]:
        if not (in_test := self.items["in_test"].to_numpy()).all():
            return [in_test]
        # Pairs with the same first word stay together, or the classifier could just remember words.
        words, place = np.unique(self.items["word1"], return_inverse=True)
        fold = np.random.default_rng(seed).permutation(len(words))[place] % FOLDS
        return [fold == number for number in range(FOLDS)]


def is_relations(source: Source) -> bool:
    return len(source.textual) >= 3 and not source.numeric and _label_column(source) is not None


def read_relations(source: Source) -> Relations:
    if len(source.textual) < 3:
        raise source.misfit("two words and their relation")
    label = _label_column(source)
    label = source.textual[2] if label is None else label
    others = [place for place in source.textual if place != label]
    tagged = [place for place in others if mostly_tagged(source.cells[place])]  # as in BLESS
    words = source.named_pair or (tagged if len(tagged) == 2 else others)
    items = source.words({"word1": words[0], "word2": words[1], "relation": label})
    items["relation"] = [RANDOM if UNRELATED.fullmatch(name) else name.upper() for name in items["relation"]]
    if not 2 <= items["relation"].nunique() <= MOST_RELATIONS:
        raise source.misfit(f"two words and one of 2 to {MOST_RELATIONS} relations")
    note = f"No training file is given with it, so it is scored by {FOLDS}-fold cross-validation."
    return Relations(source.name, items.assign(in_test=True), ["word1", "word2"], [note])


def with_training(datasets: list[Dataset]) -> list[Dataset]:
    """Joins each test file to the one whose name has "train" in place of "test"."""
    by_name = {dataset.name.lower(): dataset for dataset in datasets if isinstance(dataset, Relations)}
    pairs = {name: "train".join(name.rsplit("test", 1)) for name in by_name if "test" in name}
    pairs = {name: train for name, train in pairs.items() if train in by_name}
    joined = []
    for dataset in datasets:
        if train := pairs.get(dataset.name.lower()):
            if len(shared := dataset.items.merge(by_name[train].items)) > len(dataset.items) / 2:
                raise BigspaceError(f"{len(shared)} pairs of {dataset.name} are in its training file too.")
            items = pd.concat([by_name[train].items.assign(in_test=False), dataset.items], ignore_index=True)
            joined.append(replace(dataset, items=items, notes=[f"Trained on {by_name[train].name}."]))
        elif dataset.name.lower() not in pairs.values():
            joined.append(dataset)
    return joined


def _label_column(source: Source) -> int | None:
    for place in source.named("relation|label") or source.textual:
        labels = set(map(str.lower, source.cells[place]))
        repeats = len(labels) <= min(MOST_RELATIONS, len(source.cells[place]) / 2)
        if source.named("relation|label") or (repeats and any(map(UNRELATED.fullmatch, labels))):
            return place
    return None
