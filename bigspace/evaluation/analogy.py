"""Analogies: a is to b as c is to which word?"""

import re

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation import metrics
from bigspace.evaluation.base import Dataset, Measure, Model, Outcome
from bigspace.evaluation.source import Source

WORDS = ["a", "b", "c", "answer"]
SECTION = re.compile(r'^[ \t"]*: *([^\s,;"][^\t\r\n,;"]*)', re.MULTILINE)


class Analogies(Dataset):
    open_vocabulary = True
    lemmatize = False  # or swim would pass for swam

    def score(self, model: Model, rows: np.ndarray) -> Outcome:
        covered, found = (rows >= 0).all(axis=1), np.full(len(rows), -1)
        if covered.any():
            best, _ = model.space.search().analogies(rows[covered, :3], 1, model.candidates, model.options.analogy)
            found[covered] = best[:, 0]
        items = self.detail(rows, covered, chosen=model.names(found), correct=covered & (found == rows[:, 3]))
        measures = [Measure("accuracy", metrics.mean, ["correct"])]
        for section in filter(None, items["section"].unique()):
            subset = (items["section"] == section).to_numpy()
            measures.append(Measure(f"accuracy:{section}", metrics.mean, ["correct"], subset))
        return Outcome(items, measures)


def is_analogy(source: Source) -> bool:
    return bool(SECTION.search(source.text[:2000]))


def read_analogy(source: Source) -> Analogies:
    if is_analogy(source):
        return Analogies(source.name, _by_section(source), WORDS)
    sections = source.named("section|category|relation|type")
    words = [place for place in source.textual if place not in sections]
    if len(words) != 4:
        raise source.misfit("the four words of 'a is to b as c is to d'")
    items = source.words(dict(zip(WORDS, words, strict=True)))
    items.insert(0, "section", source.cells[sections[0]] if sections else "")
    return Analogies(source.name, items, WORDS)


def _by_section(source: Source) -> pd.DataFrame:
    """A line such as ": family" begins a section."""
    items, section = [], ""
    for number, line in enumerate(source.text.splitlines(), 1):
        if heading := SECTION.match(line):
            section = heading[1].strip()
            continue
        separator = next((sign for sign in "\t;," if sign in line.strip()), None)
        words = [word for field in line.split(separator) if (word := field.strip().strip('"'))]
        if len(words) == 4 and (section or not line.startswith("#")):
            items.append((section, *words))
        elif words and section and not line.startswith("#"):
            raise BigspaceError(f"{source.path}, line {number}: an analogy has 4 words, and this has {len(words)}.")
    if not items:
        raise BigspaceError(f"{source.path} has sections but no analogies.")
    return pd.DataFrame(items, columns=["section", *WORDS], dtype=object)
