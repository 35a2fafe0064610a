"""Scoring one or several spaces on test sets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome, spelling
from bigspace.evaluation.bootstrap import Estimate, Statistic, estimate
from bigspace.evaluation.norms import Norms
from bigspace.evaluation.options import Options
from bigspace.evaluation.plots import scatter
from bigspace.evaluation.ratings import Ratings
from bigspace.evaluation.reading import Files, read, short_names
from bigspace.query.space import Space
from bigspace.query.space import open as open_space
from bigspace.store.location import Path

SpaceLike = Space | Path
Spaces = SpaceLike | Sequence[SpaceLike] | Mapping[str, SpaceLike]


@dataclass(frozen=True)
class Evaluation:
    """`scores` has a row for each test set, metric and space. `details[name]` has one for each item and space."""

    scores: pd.DataFrame
    details: dict[str, pd.DataFrame]
    notes: list[str]
    datasets: Sequence[Dataset]

    def __repr__(self) -> str:
        return "\n".join([self.scores.to_string(index=False, float_format="{:.3f}".format), *self.notes])

    @property
    def items(self) -> pd.DataFrame:
        """The details of all test sets, as one table."""
        return pd.concat(self.details, names=["dataset"]).reset_index(0).reset_index(drop=True)

    def plot(self, path: Path | None = None) -> Any:
        """Draws the space's scores against the ratings, and returns the Matplotlib figure."""
        rated = {each.name: each.golds[0] for each in self.datasets if isinstance(each, Ratings)}
        if not rated:
            raise BigspaceError("Only ratings have a scatter plot, and none of these test sets has any.")
        return scatter(self.scores, self.details, rated, path)


def evaluate(spaces: Spaces, files: Files, *, helpers: Sequence[SpaceLike] = (), **options: Any) -> Evaluation:
    """Scores a space on test sets, or compares several spaces with the first of them.

    Parameters
    ----------
    spaces : a space or its path, a list of them, or a mapping from names to them.
    files : test sets, or folders of them.
    helpers : further spaces, from whose dimensions the classifier of semantic relations also learns.
    options : those of `bigspace evaluate`, as in `task="choice"`, `unknown="worst"` or `top=30000`.

    Examples
    --------
    >>> result = evaluate("space.zarr", ["SimLex-999.txt", "questions-words.txt"])  # doctest: +SKIP
    >>> result.scores, result.details["SimLex-999.txt"]  # doctest: +SKIP
    """
    chosen = Options.of(options)
    return run(_named(spaces), read(files, chosen), chosen, helpers)


def association_items(space: SpaceLike, files: Files, *, reverse: bool = False, **options: Any) -> pd.DataFrame:
    """The items that `evaluate` makes from association norms, as a table to save and to score other spaces on."""
    chosen = Options.of(options | {"task": "reverse_association" if reverse else "free_association"})
    test_sets, space = read(files, chosen), _opened(space)
    for each in test_sets:
        if not isinstance(each, Norms):
            raise BigspaceError(f"{each.name} has items already. Give norms: a stimulus, a response and a count.")
    return pd.concat([each.items(space, chosen) for each in test_sets if isinstance(each, Norms)], ignore_index=True)


def words_of(files: Files, **options: Any) -> list[str]:
    """The words of test sets, as for `terms.list`."""
    words: set[str] = set()
    for each in read(files, Options.of(options)):
        table = each.pairs[["stimulus", "response"]] if isinstance(each, Norms) else each.items[each.words]
        words.update(table.to_numpy().flat)
    return sorted(words - {""})


def paired_test(first: Sequence[float], second: Sequence[float], **options: Any) -> dict[str, float]:
    """The mean of one column of the details less that of another, with its interval and p."""
    chosen, gains = Options.of(options), np.asarray(first, float) - np.asarray(second, float)
    return _difference(*estimate([partial(metrics.mean, values=gains)], len(gains), chosen.resamples, chosen.seed))


def run(
    spaces: Mapping[str, SpaceLike],
    test_sets: Sequence[Dataset | Norms],
    options: Options,
    helpers: Sequence[SpaceLike] = (),
) -> Evaluation:
    """Spaces given as paths are opened one at a time, so that a sweep over many needs the memory of two."""
    first = next(iter(spaces))
    spaces = {**spaces, first: _opened(spaces[first])}
    datasets = [
        each.dataset(_opened(spaces[first]), options) if isinstance(each, Norms) else each for each in test_sets
    ]
    treatments = [options.unknown or dataset.unknown for dataset in datasets]
    rows, shared = _look_up(spaces, datasets, treatments, options)
    extra = [Model(_opened(helper), options) for helper in helpers]
    outcomes: list[dict[str, Outcome]] = [{} for _ in datasets]
    for name, space in spaces.items():
        model = Model(_opened(space), options, shared, extra)
        for dataset, own_rows, found in zip(datasets, rows, outcomes, strict=True):
            found[name] = dataset.score(model, own_rows[name])
    records, details, notes = [], {}, []
    for dataset, treatment, found in zip(datasets, treatments, outcomes, strict=True):
        scored = _scores(found, treatment, options)
        records += [{"dataset": dataset.name} | record for record in scored]
        items = pd.concat({name: outcome.items for name, outcome in found.items()}, names=["space"])
        details[dataset.name] = items.reset_index(0, drop=len(spaces) == 1).reset_index(drop=True)
        said = [*dataset.notes, *(note for outcome in found.values() for note in outcome.notes)]
        if not scored[0]["covered"]:
            said.append("None of its items is covered. Check its language and its columns.")
        notes += [f"{dataset.name}: {note}" for note in dict.fromkeys(said)]
    scores = pd.DataFrame(records)
    return Evaluation(scores.drop(columns="space") if len(spaces) == 1 else scores, details, notes, datasets)


def _opened(space: SpaceLike) -> Space:
    return space if isinstance(space, Space) else open_space(space)


def _named(spaces: Spaces) -> Mapping[str, SpaceLike]:
    if not isinstance(spaces, Mapping):
        listed = [spaces] if isinstance(spaces, Space | str | os.PathLike) else list(spaces)
        paths = [str(space.store.location if isinstance(space, Space) else space) for space in listed]
        spaces = dict(zip(short_names(paths), listed, strict=True))
    if not spaces:
        raise BigspaceError("Give at least one space.")
    return spaces


def _look_up(
    spaces: Mapping[str, SpaceLike], datasets: Sequence[Dataset], treatments: Sequence[str], options: Options
) -> tuple[list[dict[str, np.ndarray]], set[str] | None]:
    """Each test set's rows in each space, and the spellings that may be answers if spaces are compared.

    Where unknown words are skipped, a word that one space lacks is unknown to all.
    """
    rows: list[dict[str, np.ndarray]] = [{} for _ in datasets]
    shared: set[str] | None = None
    on_common_words = len(spaces) > 1 and options.unknown != "worst"
    for name, space in spaces.items():
        model = Model(_opened(space), options)
        for dataset, treatment, found in zip(datasets, treatments, rows, strict=True):
            found[name] = dataset.look_up(model, as_spelled=on_common_words and dataset.open_vocabulary)
            if treatment == "error" and (missing := sorted(set(dataset.missing(found[name]).flat) - {""})):
                raise BigspaceError(
                    f"{name} lacks {len(missing)} word(s) of {dataset.name}, such as {', '.join(missing[:5])}. "
                    "Choose --unknown skip or --unknown worst."
                )
        if on_common_words and (options.rank or any(dataset.open_vocabulary for dataset in datasets)):
            spellings = set(map(spelling, model.names(np.flatnonzero(model.usable))))
            shared = spellings if shared is None else shared & spellings
    for treatment, found in zip(treatments, rows, strict=True):
        if treatment == "skip":
            lacking = np.any([own < 0 for own in found.values()], axis=0)
            for own in found.values():
                own[lacking] = -1
    return rows, shared


def _scores(outcomes: Mapping[str, Outcome], treatment: str, options: Options) -> list[dict[str, Any]]:
    covered = {name: outcome.items["covered"].to_numpy() for name, outcome in outcomes.items()}
    common = np.all(list(covered.values()), axis=0)
    by_metric: dict[str, dict[str, Measure]] = {}
    for name, outcome in outcomes.items():
        for measure in outcome.measures:
            by_metric.setdefault(measure.name, {})[name] = measure
    records = []
    for metric, measures in by_metric.items():
        subset = next(iter(measures.values())).subset
        subset = np.ones(len(common), bool) if subset is None else subset
        counted = subset & common if treatment == "skip" else subset
        statistics = [_statistic(measure, outcomes[name].items, counted) for name, measure in measures.items()]
        estimates = estimate(statistics, counted.sum(), options.resamples, options.seed)
        for name, own in zip(measures, estimates, strict=True):
            record = {"metric": metric, "space": name, "value": own.value}
            record |= {"covered": (covered[name] & counted).sum(), "total": subset.sum()}
            record |= dict(zip(("low", "high"), own.interval, strict=True)) | {"unknown": treatment}
            if len(outcomes) > 1:
                is_compared = own is not estimates[0] and next(iter(outcomes)) in measures
                record |= _difference(own - estimates[0] if is_compared else Estimate(np.nan, np.empty(0)))
            records.append(record)
    return records


def _statistic(measure: Measure, items: pd.DataFrame, counted: np.ndarray) -> Statistic:
    columns = [items[column].to_numpy()[counted] for column in measure.columns]
    return lambda weights: measure.statistic(weights, *columns)


def _difference(difference: Estimate) -> dict[str, float]:
    low, high = difference.interval
    return {"difference": difference.value, "difference_low": low, "difference_high": high, "p": difference.p}
