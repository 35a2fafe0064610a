"""Correlation with people's ratings of word pairs, or with their response times."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import OPEN_CLASSES, Dataset, Measure, Model, Outcome, lowest_for_unknown
from bigspace.evaluation.source import Source
from bigspace.query.lookup import universal

RATING = r"simlex\d*|(mean|human|gold|average|avg|similarity|relatedness|sim|score|rating)+"
TARGET, PRIME, UNRELATED = "target(word)?", "(related)?prime|related", "unrelated(prime)?"
TIME = re.compile(r"(?<![a-z])(rt|z|latency)(?![a-z])|priming$", re.IGNORECASE)
CORRELATIONS = {"spearman": metrics.spearman, "pearson": metrics.pearson, "kendall": metrics.kendall}


@dataclass
class Ratings(Dataset):
    """`golds` are the columns to correlate with."""

    golds: list[str] = field(default_factory=lambda: ["rating"])
    are_times: bool = False

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        scores = model.closeness(*rows.T)
        items = self.detail(rows, ~np.isnan(scores), score=lowest_for_unknown(scores))
        measures, notes = [], []
        for gold in self.golds:
            rated, suffix = items[gold].notna().to_numpy(), f":{gold}" * (len(self.golds) > 1)
            measures += [Measure(name + suffix, rule, (gold, "score"), rated) for name, rule in CORRELATIONS.items()]
            if not self.are_times:
                bar = items[gold].median() if model.options.threshold is None else model.options.threshold
                items[f"is_high{suffix}"] = items[gold] > bar
                columns = "score", f"is_high{suffix}"
                measures.append(Measure(f"average_precision{suffix}", metrics.average_precision, columns, rated))
                if not items[f"is_high{suffix}"].any():
                    notes.append(f"No rating is above {bar:g}, so there is no average precision. Lower --threshold.")
        return Outcome(items, measures, notes)


def is_ratings(source: Source) -> bool:
    return len(source.textual) >= 2 and bool(source.numeric)


def read_ratings(source: Source) -> Ratings:
    tags = [place for place in source.textual if _holds_pos(source.cells[place])]
    words = source.named_pair or [place for place in source.textual if place not in tags]
    golds = [place for place in source.named(RATING) if place in source.numeric] or source.numeric
    if len(words) < 2 or not golds:
        raise source.misfit("two words and a rating")
    if len(golds) > 1 and not source.named(RATING):
        if source.table.separator == "," and not source.header:
            raise source.misfit("one rating, but has several numbers. If 7,5 is one number, write it as 7.5")
        raise source.misfit("two words and one rating, but has several columns of numbers")
    dataset = _pairs(source, words[:2], golds, are_times=False)
    if len(tags) == 1:
        dataset.items.insert(2, "pos", source.cells[tags[0]])
    return dataset


def has_times(source: Source) -> bool:
    return bool(_time_columns(source))


def is_priming(source: Source) -> bool:
    has_primes = bool(source.named(TARGET) and source.named(f"{PRIME}|{UNRELATED}"))
    return has_primes and (has_times(source) or not source.numeric)


def read_priming(source: Source) -> Ratings:
    if not is_priming(source):
        return replace(read_ratings(source), are_times=True)
    primes = source.named(PRIME) or source.named(UNRELATED)
    return _pairs(source, [primes[0], source.named(TARGET)[0]], _time_columns(source), are_times=True)


def _time_columns(source: Source) -> list[int]:
    """The priming effects if there are any, or else the response times."""
    names = {place: source.header[place].lower() for place in source.numeric}
    times = [place for place, name in names.items() if TIME.search(name) and "acc" not in name]
    return [place for place in times if "priming" in names[place]] or times


def _pairs(source: Source, words: list[int], golds: list[int], *, are_times: bool) -> Ratings:
    items = source.words({"word1": words[0], "word2": words[1]})
    if len(golds) > 1 or are_times:
        names = [re.sub(r"\W+", "_", source.header[place].lower()) for place in golds]
        names = [f"{name}_" if name == "score" else name for name in names]  # "score" is the space's
    else:
        names = ["rating"]
    for name, place in zip(names, golds, strict=True):
        items[name] = source.numbers(place)
    if len(items) < 2:
        raise BigspaceError(f"{source.path} has one pair, and a correlation needs several.")
    unrated = items[names].isna().all(axis=1).sum()
    notes = [f"{unrated} of its pairs have no value, and are left out."] if unrated else []
    return Ratings(source.name, items, ["word1", "word2"], notes, names, are_times)


def _holds_pos(cells: list[str]) -> bool:
    return {universal(cell) for cell in cells} <= OPEN_CLASSES
