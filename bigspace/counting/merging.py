"""Groups of tokens that count as one word: classes, named entities, multiwords and particle verbs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import TermsConfig
from bigspace.counting.classes import find_classes
from bigspace.counting.coded import Coded, lower
from bigspace.counting.tokens import Tokens
from bigspace.jit import kernel
from bigspace.store.matrix import offsets

PARTICLE_RELATIONS = ["prt", "compound:prt", "svp"]


@dataclass(frozen=True)
class Merges:
    """Group i is `members[starts[i]:starts[i + 1]]` and takes the place of its token `heads[i]`.

    Its word is `tags[i]`, or where that is null, its members' words joined by underscores.
    """

    members: np.ndarray
    starts: np.ndarray
    heads: np.ndarray
    tags: pa.Array

    def join(self, words: Coded) -> Coded:
        groups = pa.ListArray.from_arrays(self.starts.astype(np.int32), words[self.members].strings())
        return words.replace(self.heads, Coded.of(pc.binary_join(groups, "_")))

    def tag(self, words: Coded) -> Coded:
        return words.replace(self.heads[np.asarray(self.tags.is_valid())], Coded.of(self.tags.drop_null()))


def find_merges(tokens: Tokens, settings: TermsConfig) -> Merges | None:
    """A token joins one group at most: classes go first, then entities, multiwords and particles."""
    found: list[tuple[np.ndarray, np.ndarray, pa.Array]] = []
    taken = np.zeros(len(tokens), bool)

    def add_spans(starts: np.ndarray, stops: np.ndarray, tags: pa.Array) -> None:
        free = _claim(starts, stops, taken)
        starts, lengths = starts[free], (stops - starts)[free]
        members = np.arange(lengths.sum()) + np.repeat(starts - offsets(lengths)[:-1], lengths)
        found.append((members, lengths, tags.filter(free)))

    if settings.classes:
        starts, stops, tags = find_classes(tokens, settings.classes)
        add_spans(starts, stops, pa.array(tags, pa.string()))
    if settings.entities != "none":
        starts, stops, types = _entities(tokens)
        add_spans(starts, stops, types if settings.entities == "type" else pa.nulls(len(types), pa.string()))
    if settings.multiwords:
        starts, stops = _multiwords(tokens, settings.multiwords)
        add_spans(starts, stops, pa.nulls(len(starts), pa.string()))
    if settings.particles:
        pairs = _particle_verbs(tokens, taken)
        found.append((pairs.ravel(), np.full(len(pairs), 2), pa.nulls(len(pairs), pa.string())))
    if not any(len(members) for members, _, _ in found):
        return None
    members, lengths = (np.concatenate([group[i] for group in found]) for i in (0, 1))
    starts = offsets(lengths)
    return Merges(members, starts, _heads(tokens, members, starts), pa.concat_arrays([g[2] for g in found]))


@kernel
def _claim(starts: np.ndarray, stops: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """Marks, from the left, the spans that overlap nothing taken."""
    free = np.zeros(len(starts), np.bool_)
    for span in range(len(starts)):
        if not taken[starts[span] : stops[span]].any():
            taken[starts[span] : stops[span]] = free[span] = True
    return free


def _heads(tokens: Tokens, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The member whose syntactic head is outside its group; without a parse, the last."""
    if not tokens.has("head"):
        return members[starts[1:] - 1]
    group_of = np.full(len(tokens), -1)
    group_of[members] = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    steps = tokens.numbers("head")[members]
    tops = members[(steps == 0) | (group_of[members + steps] != group_of[members])]
    heads = members[starts[1:] - 1]
    groups, first = np.unique(group_of[tops], return_index=True)
    heads[groups] = tops[first]
    return heads


def _entities(tokens: Tokens) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    labels = tokens.text("entity")
    starts = np.flatnonzero(labels.each(lambda names: pc.starts_with(names, "B-")))
    not_inside = np.flatnonzero(np.append(~labels.each(lambda names: pc.starts_with(names, "I-")), True))
    types = labels[starts].map(lambda names: pc.replace_substring_regex(names, "^B-(.*)", r"<\1>"))
    return starts, not_inside[np.searchsorted(not_inside, starts, "right")], types.strings()


def _multiwords(tokens: Tokens, entries: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The longest entry that starts at each token, matched in lower case on forms or on lemmas."""
    phrases = [re.split(r"[ _]+", entry.lower()) for entry in entries]
    sentence = np.append(tokens.unit_of("sentence"), -1)
    longest = np.zeros(len(tokens), np.int64)
    for column in filter(tokens.has, ("form", "lemma")):
        words = tokens.text(column).map(lower)
        starts, so_far = np.arange(len(tokens)), words
        for length in range(1, max(map(len, phrases))):
            beginnings = [" ".join(phrase[:length]) for phrase in phrases if len(phrase) > length]
            going_on = so_far.isin(beginnings) & (sentence[starts] == sentence[starts + length])
            starts = starts[going_on]
            so_far = so_far[going_on].join(words[starts + length], " ")
            whole = starts[so_far.isin([" ".join(phrase) for phrase in phrases if len(phrase) == length + 1])]
            longest[whole] = np.maximum(longest[whole], length + 1)
    starts = np.flatnonzero(longest)
    return starts, starts + longest[starts]


def _particle_verbs(tokens: Tokens, taken: np.ndarray) -> np.ndarray:
    """Rows of (verb, its first particle)."""
    particles = np.flatnonzero(tokens.text("relation").isin(PARTICLE_RELATIONS) & ~taken)
    verbs, first = np.unique(particles + tokens.numbers("head")[particles], return_index=True)
    return np.column_stack([verbs, particles[first]])[~taken[verbs] & ~np.isin(verbs, particles)]
