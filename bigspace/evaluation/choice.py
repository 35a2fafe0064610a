"""Multiple choice: the right answer must be nearer to the target than every distractor."""

from string import ascii_lowercase

import numpy as np
import pandas as pd

from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.ratings import PRIME, TARGET, UNRELATED
from bigspace.evaluation.source import Source
from bigspace.query.search import TIE

QUESTION = f"{TARGET}|question|word|stimulus"
ANSWER = "correct(answer)?|answer|key"
OPTION = r"(distract(or)?|choice|option)\w?|[a-f]"


def first_wins(scores: np.ndarray) -> np.ndarray:
    """Whether each row's first score is higher than all others. A tie is no win, and NaN always loses."""
    others = np.where(np.isnan(scores[:, 1:]), -np.inf, scores[:, 1:]).max(axis=1)
    return scores[:, 0] - TIE * abs(scores[:, 0]) > others


class Choice(Dataset):
    """`words` are the target, the right answer and the distractors, of which the last may be empty."""

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        options = rows[:, 1:]
        scores = model.closeness(np.repeat(rows[:, 0], options.shape[1]), options.ravel()).reshape(options.shape)
        correct = first_wins(scores)
        rival = np.nan_to_num(scores[:, 1:], nan=-np.inf).argmax(axis=1) + 1
        places = np.arange(len(rows)), np.where(correct, 0, rival)
        chosen = np.where(np.isnan(scores[places]), "", self.items[self.words[1:]].to_numpy()[places])
        covered = (self.missing(rows) == "").all(axis=1)
        items = self.detail(rows, covered, chosen=chosen, score=scores[:, 0], correct=correct)
        return Outcome(items, [Measure("accuracy", metrics.mean, ["correct"])])


def is_choice(source: Source) -> bool:
    if source.header:
        return all(map(source.named, (QUESTION, ANSWER, OPTION)))
    return len(source.textual) == 5 and not source.numeric


def read_choice(source: Source) -> Choice:
    if source.header and is_choice(source):
        target, answer, options = source.named(QUESTION)[0], source.named(ANSWER)[0], source.named(OPTION)
    elif len(source.textual) >= 3:
        target, answer, *options = source.textual
    else:
        raise source.misfit("a target, the right answer and one or more distractors")
    items = source.words({"target": target, "answer": answer})
    offered = [list(row) for row in zip(*(source.cells[place] for place in options), strict=True)]
    # The answer is a word of its own, or else the letter or number of one of the options.
    for labels in (ascii_lowercase[: len(options)], "123456789"[: len(options)], "012345678"[: len(options)]):
        if set(items["answer"].str.lower()) <= set(labels):
            items["answer"] = [
                row[labels.index(key.lower())] for row, key in zip(offered, items["answer"], strict=True)
            ]
            break
    distractors = [
        [word for word in row if word and word.lower() != right.lower()]
        for row, right in zip(offered, items["answer"], strict=True)
    ]
    if [] in distractors:
        raise source.fault(distractors.index([]), "there is no distractor. Add one, or remove the line.")
    items = items.join(pd.DataFrame(distractors).fillna("").rename(columns=lambda place: f"distractor{place + 1}"))
    return Choice(source.name, items, list(items))


def priming_choice(sources: list[Source]) -> list[Choice]:
    """A target's related prime against its unrelated one, if one file or two of `sources` give both."""
    related, unrelated = ([source for source in sources if source.named(kind)] for kind in (PRIME, UNRELATED))
    if len(related) != 1 or len(unrelated) != 1:
        return []
    first, second = (
        source.words({"target": source.named(TARGET)[0], name: source.named(kind)[0]})
        for source, name, kind in ((related[0], "answer", PRIME), (unrelated[0], "distractor1", UNRELATED))
    )
    if related[0] is unrelated[0]:
        items = first.join(second["distractor1"])
    else:
        first["target"], second["target"] = first["target"].str.lower(), second["target"].str.lower()
        items = first.merge(second.drop_duplicates("target"), on="target")
    name = "+".join(dict.fromkeys((related[0].name, unrelated[0].name)))
    return [Choice(f"{name}:choice", items, list(items))] if len(items) else []
