"""Reverse association, as in CogALex-IV: which word of the whole vocabulary do five cues point to?"""

import numpy as np

from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.source import Source

ANSWER, CUE = "answer|target|response|stimulus", r"(cue|stimulus|response)\d+"
GUESSES = 10


class ReverseAssociation(Dataset):
    """`words` are the answer and then the cues."""

    open_vocabulary = True

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        from bigspace.query.association import reverse_rows

        answers, cues = rows[:, :1], rows[:, 1:]
        # A cue is never the guess, so a space in which DOGS is DOG cannot take such an item.
        covered = (answers[:, 0] >= 0) & (cues >= 0).any(axis=1) & (cues != answers).all(axis=1)
        found = np.full((len(rows), GUESSES), -1)
        if covered.any():
            guesses, _ = reverse_rows(model.space, cues[covered], GUESSES, model.candidates)
            found[covered, : guesses.shape[1]] = guesses
        hits = (found == answers) & covered[:, None]
        items = self.detail(
            rows, covered, chosen=model.names(found[:, 0]), correct=hits[:, 0], in_top10=hits.any(axis=1)
        )
        measures = [
            Measure("accuracy", metrics.mean, ["correct"]),
            Measure("accuracy:top10", metrics.mean, ["in_top10"]),
        ]
        return Outcome(items, measures)


def is_reverse_association(source: Source) -> bool:
    return bool(source.named(ANSWER)) and len(source.named(CUE)) > 1


def read_reverse_association(source: Source) -> ReverseAssociation:
    columns = [source.named(ANSWER)[0], *source.named(CUE)] if is_reverse_association(source) else source.textual
    if len(columns) < 3:
        raise source.misfit("the answer and then its cues")
    cues = source.words({f"cue{number}": place for number, place in enumerate(columns[1:], 1)}, required=False)
    items = source.words({"answer": columns[0]}).join(cues)
    return ReverseAssociation(source.name, items, list(items))
