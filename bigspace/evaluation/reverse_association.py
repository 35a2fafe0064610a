"""Reverse association, as in CogALex-IV: which word of the whole vocabulary do five cues point to?"""

import numpy as np

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.source import Source
from bigspace.query.association import reverse_rows

ANSWER, CUE = "answer|target|response|stimulus", r"(cue|stimulus|response)\d+"
GUESSES = 10


class ReverseAssociation(Dataset):
    """`words` are the answer and then the cues."""

    open_vocabulary = True

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        answers, cues = rows[:, :1], rows[:, 1:]
        # A cue is never the guess, so a space in which DOGS is DOG cannot take such an item.
        covered = (answers[:, 0] >= 0) & (cues >= 0).any(axis=1) & (cues != answers).all(axis=1)
        columns: dict[str, object] = {}
        measures, notes = [], []
        for suffix, method in [("", "similarity"), (":combined", "combined")][: 1 + model.options.first_order]:
            found = np.full((len(rows), GUESSES), -1)
            try:
                if covered.any():
                    guesses, _ = reverse_rows(model.space, cues[covered], GUESSES, model.candidates, method=method)
                    found[covered, : guesses.shape[1]] = guesses
            except BigspaceError as error:
                if not suffix:
                    raise
                notes.append(f"No first-order measures. {error}")
                break
            hits = (found == answers) & covered[:, None]
            columns[f"chosen{suffix}"] = model.names(found[:, 0])
            columns |= {f"correct{suffix}": hits[:, 0], f"in_top10{suffix}": hits.any(axis=1)}
            measures.append(Measure(f"accuracy{suffix}", metrics.mean, [f"correct{suffix}"]))
            measures.append(Measure(f"top10_accuracy{suffix}", metrics.mean, [f"in_top10{suffix}"]))
        return Outcome(self.detail(rows, covered, **columns), measures, notes)


def is_reverse_association(source: Source) -> bool:
    return bool(source.named(ANSWER)) and len(source.named(CUE)) > 1


def read_reverse_association(source: Source) -> ReverseAssociation:
    columns = [source.named(ANSWER)[0], *source.named(CUE)] if is_reverse_association(source) else source.textual
    if len(columns) < 3:
        raise source.misfit("the answer and then its cues")
    cues = source.words({f"cue{number}": place for number, place in enumerate(columns[1:], 1)}, required=False)
    items = source.words({"answer": columns[0]}).join(cues)
    return ReverseAssociation(source.name, items, list(items))
