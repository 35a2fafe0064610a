"""The two FAST tasks (Evert & Lapesa 2021), with the space, with first-order measures, and with both."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.choice import first_wins
from bigspace.evaluation.options import Options
from bigspace.evaluation.source import Source
from bigspace.query.cooccurrence import cooccurrences
from bigspace.query.parallel import slices
from bigspace.query.similarity import harmonic_mean, ranks_of

ROLES = ["stimulus", "FIRST", "HAPAX", "RANDOM"]
FIRST_ORDER = ("conditional", "log_likelihood", "mi2", "ppmi")
COMBINED_WITH = "mi2"
SCORES_AT_ONCE = 2**22
TRUTH = dict.fromkeys(("true", "t", "1", "yes"), True) | dict.fromkeys(("false", "f", "0", "no"), False)


class FreeAssociation(Dataset):
    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        covered = (rows >= 0).all(axis=1)
        # Those that are not covered count only if the user keeps them, and then need just a stimulus and FIRST.
        asked = np.flatnonzero((rows[:, :2] >= 0).all(axis=1) if model.options.unknown == "worst" else covered)
        stimuli, responses = rows[asked, 0], np.setdiff1d(rows[:, 1:], -1)
        places = np.where(rows[asked, 1:] >= 0, np.searchsorted(responses, rows[asked, 1:]), -1)
        is_first = np.isin(responses, rows[:, 1])
        scorers = {"": lambda part: model.signed(model.search.cross(stimuli[part], responses))}
        notes = []
        if model.options.first_order and len(asked):
            try:
                scorers |= _first_order(model, stimuli, responses)
            except BigspaceError as error:
                notes.append(f"No first-order measures. {error}")
        names = [*scorers, *[":combined"] * (len(scorers) > 1)]
        correct = {name: np.zeros(len(rows), bool) for name in names}
        last = is_first.sum() + self.items.loc[rows[:, 1] < 0, "FIRST"].nunique()
        rank = {name: np.full(len(rows), float(last)) for name in names}
        for part in slices(len(asked), max(1, SCORES_AT_ONCE // max(1, len(responses)))):
            rivals = responses != stimuli[part, None]
            scores = {name: np.where(rivals, scorer(part), -np.inf) for name, scorer in scorers.items()}
            for name, (wins, ranks) in _answers(scores, places[part], is_first).items():
                correct[name][asked[part]], rank[name][asked[part]] = wins, ranks
        columns: dict[str, np.ndarray] = {}
        measures = []
        for name in names:
            columns |= {f"correct{name}": correct[name], f"rank{name}": rank[name]}
            measures += [
                Measure(f"accuracy{name}", metrics.mean, [f"correct{name}"]),
                Measure(f"soft_accuracy{name}", metrics.mean_reciprocal, [f"rank{name}"]),
                Measure(f"log_rank{name}", metrics.geometric_mean, [f"rank{name}"]),
            ]
        notes.append(f"Task 2 ranks {is_first.sum()} FIRST responses.")
        return Outcome(self.detail(rows, covered, **columns), measures, notes)


def _first_order(model: Model, stimuli: np.ndarray, responses: np.ndarray) -> dict[str, Callable[[slice], np.ndarray]]:
    """Scores of which 0 means no association, as for a pair that was never seen."""
    distinct, place = np.unique(stimuli, return_inverse=True)
    counts = cooccurrences(model.space, distinct)

    def scorer(measure: str) -> Callable[[slice], np.ndarray]:
        scores: Any = counts.scores(measure)[:, responses]
        # MI² is a logarithm: a pair with a negative one still ranks above a pair that was never seen.
        scores.data = np.exp(scores.data) if measure == "mi2" else np.maximum(scores.data, 0)
        return lambda part: scores[place[part]].toarray()

    return {f":{measure}": scorer(measure) for measure in FIRST_ORDER}


def _answers(
    scores: dict[str, np.ndarray], places: np.ndarray, is_first: np.ndarray
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each model, whether it picks FIRST of the three, and FIRST's rank among all FIRST responses.

    `scores[model][item, response]`, and `places[item]` are the item's three responses.
    """
    own = np.cumsum(is_first)[places[:, 0]] - 1

    def of_three(values: np.ndarray) -> np.ndarray:
        return first_wins(np.where(places >= 0, values, np.nan))

    answers = {
        name: (of_three(np.take_along_axis(values, places, axis=1)), _rank_at(values[:, is_first], own))
        for name, values in scores.items()
    }
    if len(scores) > 1:
        both = scores[""], scores[f":{COMBINED_WITH}"]
        three = harmonic_mean(*(np.column_stack([_rank_at(each, place) for place in places.T]) for each in both))
        firsts = harmonic_mean(*(ranks_of(each[:, is_first]) for each in both))
        answers[":combined"] = of_three(-three), _rank_at(-firsts, own)
    return answers


def _rank_at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """What `ranks_of` gives for one place in each row, without sorting."""
    own = scores[np.arange(len(scores)), places, None]
    return (np.count_nonzero(scores > own, axis=1) + np.count_nonzero(scores >= own, axis=1) + 1) / 2


def is_free_association(source: Source) -> bool:
    return all(source.named(f"{role.lower()}(lemma)?") for role in ROLES)


def read_free_association(source: Source) -> list[FreeAssociation]:
    if is_free_association(source):
        columns = [(source.named(f"{role.lower()}lemma") or source.named(role.lower()))[0] for role in ROLES]
    elif len(columns := source.textual) != 4:
        raise source.misfit(
            "a stimulus and its FIRST, HAPAX and RANDOM responses, or a stimulus, a response and a count"
        )
    items = source.words(dict(zip(ROLES, columns, strict=True)))
    for place in source.named("intest"):
        for row, cell in enumerate(source.cells[place]):
            if cell.lower() not in TRUTH:
                raise source.fault(row, f"in_test is {cell!r}. Write TRUE or FALSE.")
        items["in_test"] = [TRUTH[cell.lower()] for cell in source.cells[place]]
    if not (norms := source.named("norm")) or len(set(source.cells[norms[0]])) == 1:
        return [from_items(source.name, items, source.options)]
    groups = items.groupby(np.array(source.cells[norms[0]]))
    return [from_items(f"{source.name}:{norm}", group, source.options) for norm, group in groups]


def from_items(name: str, items: pd.DataFrame, options: Options) -> FreeAssociation:
    if "in_test" in items and options.split != "all":
        items = items[items["in_test"] == (options.split == "test")]
        if items.empty:
            raise BigspaceError(f"{name} has no items in its {options.split} half. Try --split all.")
    return FreeAssociation(name, items[ROLES].reset_index(drop=True), ROLES)
