"""Association norms, such as EAT and USF, and making test items from them."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.evaluation.base import OPEN_CLASSES, Dataset
from bigspace.evaluation.free_association import ROLES, from_items
from bigspace.evaluation.options import Options
from bigspace.evaluation.reverse_association import ReverseAssociation
from bigspace.evaluation.source import Source
from bigspace.query.lookup import universal
from bigspace.query.space import Space
from bigspace.store.tables import open_file, read_text

USF_HEADER = re.compile(rb"^(CUE, TARGET, NORMED\?, #G, #P,|Some of CUE, Some of RESPONSE,)", re.MULTILINE)
STIMULUS, RESPONSE, COUNT = "stimulus|cue", "response|target", "count|freq(uency)?|n|p"
ONE_WORD = re.compile(r"[^\W\d_]{2,}")
WHOLE = re.compile(r"[0-9]+(\.00?)?")
LEMMAS = {f"{role}.lemma": role for role in ROLES}
CUES = 5
LEAST_FOR_RANDOM = 5
MATCHED = np.log(2)  # frequencies within a factor of two match


@dataclass
class Norms:
    """`pairs` has the columns stimulus, response and count."""

    name: str
    pairs: pd.DataFrame

    def __post_init__(self) -> None:
        pairs = self.pairs.assign(**{side: self.pairs[side].str.lower() for side in ("stimulus", "response")})
        pairs = pairs[(pairs["stimulus"] != "") & (pairs["response"] != "") & (pairs["count"] > 0)]
        pairs = pairs.groupby(["stimulus", "response"], as_index=False)["count"].sum()
        self.pairs = pairs.sort_values(["stimulus", "count"], ascending=[True, False], ignore_index=True)
        if pairs.empty:
            raise BigspaceError(f"{self.name} has no stimulus with a response.")
        if pairs["count"].max() == 1:
            raise BigspaceError(
                f"{self.name} lists only responses that were given once, so no stimulus has a commonest one. "
                "For USF, give the Cue_Target_Pairs files too."
            )

    def items(self, space: Space, options: Options) -> pd.DataFrame:
        """As a table that `evaluate` reads."""
        reverse = options.task == "reverse_association"
        items = self._reverse_items() if reverse else self._fast_items(space, options.seed)
        if items.empty:
            needs = f"{CUES} responses" if reverse else "a FIRST, a HAPAX and a RANDOM response in this space"
            raise BigspaceError(f"No stimulus of {self.name} has {needs}. Use larger norms, or a larger corpus.")
        return items

    def dataset(self, space: Space, options: Options) -> Dataset:
        items = self.items(space, options)
        dataset: Dataset
        if options.task == "reverse_association":
            dataset, published = ReverseAssociation(self.name, items, list(items)), "CogALex-IV"
        else:
            dataset, published = from_items(self.name, items.rename(columns=LEMMAS), options), "FAST"
        dataset.notes.append(
            f"{len(items)} items were made from {self.pairs['stimulus'].nunique()} stimuli. "
            f"They are not the published {published} items, so scores do not compare with published ones."
        )
        return dataset

    def _reverse_items(self) -> pd.DataFrame:
        """The commonest responses to a stimulus are the cues, and it is the answer."""
        pairs = self.pairs[self.pairs["stimulus"] != self.pairs["response"]]
        pairs = pairs[pairs["stimulus"].str.fullmatch(ONE_WORD) & pairs["response"].str.fullmatch(ONE_WORD)]
        pairs = pairs.assign(cue=pairs.groupby("stimulus").cumcount() + 1)
        cues = pairs[pairs["cue"] <= CUES].pivot(index="stimulus", columns="cue", values="response")
        cues = cues.reindex(columns=range(1, CUES + 1)).dropna().add_prefix("cue")
        return cues.rename_axis(index="answer", columns=None).reset_index()

    def _fast_items(self, space: Space, seed: int) -> pd.DataFrame:
        """docs/evaluation.md gives the rules."""
        lookup, rng = space.lookup, np.random.default_rng(seed)
        # Imported vectors have no frequencies, but come in their order, for which Zipf's law will do.
        level = -np.log(np.arange(len(space)) + 1) if lookup.frequency is None else np.log(lookup.frequency)
        row_of = _content_rows(space, {*self.pairs["stimulus"], *self.pairs["response"]})
        rows, counts = self.pairs["response"].map(row_of).to_numpy(), self.pairs["count"].to_numpy()
        by_stimulus = self.pairs.groupby("stimulus")
        in_top_quartile = by_stimulus.cumcount() < by_stimulus["count"].transform("size") / 4
        pool = np.setdiff1d(rows[in_top_quartile & (counts >= LEAST_FOR_RANDOM)], -1)
        uses, groups, items = np.zeros(len(pool)), list(by_stimulus.indices.items()), {}
        for word, own in (groups[number] for number in rng.permutation(len(groups))):
            stimulus, first, least = row_of[word], rows[own[0]], counts[own[-1]]
            if min(stimulus, first) < 0 or first == stimulus or stimulus in items or least > 2:
                continue
            given, place = np.unique(rows[own], return_inverse=True)
            hapaxes = given[(np.bincount(place, counts[own]) == least) & ~np.isin(given, (-1, stimulus, first))]
            distance = abs(level[pool] - level[first])
            cost = np.where(distance <= MATCHED, uses, len(groups)) + distance
            cost[np.isin(pool, given) | (pool == stimulus)] = np.inf
            if len(hapaxes) and counts[own[0]] > least and np.isfinite(cost).any():
                uses[cost.argmin()] += 1
                hapax = hapaxes[abs(level[hapaxes] - level[first]).argmin()]
                items[stimulus] = stimulus, first, hapax, pool[cost.argmin()]
        tags = None if lookup.unit == "lemma_pos" else lookup.pos
        names = [
            [space.words[row] + ("" if tags is None else f"_{tags[row]}") for row in item] for item in items.values()
        ]
        table = pd.DataFrame(names, columns=list(LEMMAS), dtype=object).assign(norm=self.name)
        return table.assign(in_test=table.index % 2 == 0).sort_values("stimulus.lemma", ignore_index=True)


def _content_rows(space: Space, words: set[str]) -> dict[str, int]:
    """Each word's row; -1 for an unknown word, a multiword, a number or a word of a closed class."""
    lookup, usable, closed = space.lookup, space.rows().filled, set()
    if lookup.pos is not None:
        usable = usable & np.isin(
            lookup.pos, [tag for tag in set(lookup.pos.tolist()) if universal(tag) in OPEN_CLASSES]
        )
    # A space of content words knows "will" only as a noun.
    if lookup.pos is None or lookup.settings.get("pos"):
        from bigspace.counting.settings import stop_list

        closed = set(stop_list(lookup.settings.get("language") or "en"))
    rows = zip(words, lookup.rows(words).tolist(), strict=True)
    return {word: row if usable[row] and ONE_WORD.fullmatch(word) and word not in closed else -1 for word, row in rows}


def is_usf(source: Source) -> bool:
    with open_file(source.path) as file:
        return bool(USF_HEADER.search(file.read(2000)))


def read_usf(sources: list[Source]) -> Norms:
    """Appendices A and D, each in any number of files. They are Latin-1 and quote nothing, and A is wrapped in HTML."""
    pairs = []
    for source in sources:
        has_counts = True
        for number, line in enumerate(read_text(source.path, "latin-1").splitlines(), 1):
            fields = [field.strip() for field in line.split(",")]
            if header := USF_HEADER.match(line.encode("latin-1")):
                has_counts = header[1].startswith(b"CUE")
            elif len(fields) > 1:
                count = "".join(fields[4:5]) if has_counts else "1"
                if not count.isdecimal():
                    raise BigspaceError(f"{source.path}, line {number}: the fifth field, #P, should be a count.")
                pairs.append((*fields[:2], int(count)))
    table = pd.DataFrame(pairs, columns=["stimulus", "response", "count"]).drop_duplicates()
    return Norms(sources[0].name if len(sources) == 1 else "USF", table)


def is_norms(source: Source) -> bool:
    """Once the user has named the task, two words and a number can be nothing else."""
    if source.options.task and len(source.textual) == 2 and len(source.numeric) == 1:
        return True
    return all(map(source.named, (STIMULUS, RESPONSE, COUNT)))


def read_norms(source: Source) -> Norms:
    named = [source.named(pattern)[:1] for pattern in (STIMULUS, RESPONSE, COUNT)]
    stimulus, response, count = [place for (place,) in named] if all(named) else [*source.textual, *source.numeric]
    for row, cell in enumerate(source.cells[count]):
        if not WHOLE.fullmatch(cell):
            raise source.fault(row, f"{cell!r} is no count. Give how many people gave the response, as in 1200.")
    pairs = source.words({"stimulus": stimulus, "response": response}, required=False)
    return Norms(source.name, pairs.assign(count=np.array(source.cells[count], float)))
