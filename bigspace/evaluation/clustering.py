"""Clustering words into as many groups as they have classes."""

import numpy as np
import pandas as pd

from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.source import Source
from bigspace.query.clustering import cluster_rows

WORD, CLASS = "word|term|noun|verb|concept", r"(class|category|cluster|group)\d*"


class Clustering(Dataset):
    """Each column of `items` after the first is one classification."""

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        covered = rows[:, 0] >= 0
        items, measures = self.detail(rows, covered), []
        distinct, place = np.unique(rows[covered, 0], return_inverse=True)  # a word may be listed in two classes
        for number, column in enumerate(self.items.columns[1:]):
            classes, suffix = items.loc[covered, column].to_numpy(), f":{column}" * bool(number)
            clusters, typical, surprise = np.full(len(items), -1), np.zeros(len(items), bool), np.ones(len(items))
            subset = None
            if (count := min(len(set(classes)), len(distinct))) > 1:
                found = cluster_rows(model.space, distinct, count, model.options.clustering, model.options.seed)
                clusters[covered] = found[place]
                typical[covered], surprise[covered] = judge(classes, found[place])
            else:
                subset = np.zeros(len(items), bool)  # one class makes no test
            items[[f"cluster{suffix}", f"correct{suffix}", f"surprise{suffix}"]] = pd.DataFrame(
                {"cluster": clusters, "correct": typical, "surprise": surprise}
            )
            measures.append(Measure(f"purity{suffix}", metrics.mean, [f"correct{suffix}"], subset))
            measures.append(Measure(f"entropy{suffix}", metrics.mean, [f"surprise{suffix}"], subset))
        return Outcome(items, measures)


def judge(classes: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each word is of its cluster's commonest class, and how surprising its class is there.

    Their means are the purity and the entropy. The logarithm's base is the number of classes.
    """
    kind, group = (np.unique(labels, return_inverse=True)[1] for labels in (classes, clusters))
    table = np.zeros((group.max() + 1, kind.max() + 1))
    np.add.at(table, (group, kind), 1)
    shares = table[group, kind] / table.sum(axis=1)[group]
    return table.argmax(axis=1)[group] == kind, np.log(1 / shares) / np.log(table.shape[1])


def is_clustering(source: Source) -> bool:
    return len(source.named(WORD)) == 1 and bool(source.named(CLASS))


def read_clustering(source: Source) -> Clustering:
    if is_clustering(source):
        word, classes = source.named(WORD)[0], {source.header[place].lower(): place for place in source.named(CLASS)}
    elif len(source.cells) == 2 or len(source.textual) == 2:
        word, label = (0, 1) if len(source.cells) == 2 else source.textual
        classes = {"class": label}
    else:
        raise source.misfit("a word and its class")
    items = source.words({"word": word} | classes, required=False)
    items = items[items["word"] != ""]  # some published sets end each class with an empty word
    for row in items.index[(items == "").any(axis=1)]:
        raise source.fault(row, "the word has no class. Fill it in, or remove the line.")
    items = items.apply(lambda cells: cells if cells.name == "word" else cells.str.lower())
    if not 1 < items.iloc[:, 1].nunique() < len(items):
        raise source.misfit("a word and its class, with several classes and several words in a class")
    return Clustering(source.name, items.reset_index(drop=True), ["word"])
