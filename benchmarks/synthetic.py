"""Tokenised text of any length, from a seeded model whose vocabulary and cells grow like a real corpus's.

A word is a rank, drawn from the real frequencies and past them from the power law that the growth of the
vocabulary implies. Each line has a topic. Ranks form groups, which widen with the rank, and each member of a
group belongs to other topics; with the chance `cohesion`, a word gives way to its group's member for the topic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from scipy.stats import poisson

from bigspace.jit import kernel

MIN_COUNT = 5
WINDOW = 5
RANKS = 2**24
EDGES = np.unique(np.geomspace(1, RANKS, 24 * 16 + 1).round().astype(np.int64))  # ranks between two are as likely
SYLLABLES = np.frombuffer("".join(map("".join, product("bdgklmnt", "aeio"))).encode(), np.uint8).reshape(32, 2)


@dataclass(frozen=True)
class PowerLaw:
    factor: float
    exponent: float

    @classmethod
    def fit(cls, tokens: Sequence[int], values: Sequence[int]) -> Self:
        exponent, intercept = np.polyfit(np.log(tokens), np.log(values), 1)
        return cls(np.exp(intercept), exponent)

    def __str__(self) -> str:
        return f"{self.factor:.4g} N^{self.exponent:.4f}"

    def __call__(self, tokens: float) -> float:
        return self.factor * tokens**self.exponent


def window_pairs(lengths: np.ndarray) -> int:
    """Ordered pairs within the window, in lines of these lengths."""
    return 2 * sum(int(np.maximum(lengths - distance, 0).sum()) for distance in range(1, WINDOW + 1))


@dataclass(frozen=True)
class TextModel:
    shares: np.ndarray  # of the tokens, for the ranks between two edges
    line_lengths: np.ndarray
    spread: float = 0  # a group has about rank ** spread members
    cohesion: float = 0

    @classmethod
    def fit(cls, frequencies: np.ndarray, line_lengths: np.ndarray, words: PowerLaw, cells: PowerLaw) -> Self:
        ranks, tokens = np.sqrt(EDGES[:-1] * (EDGES[1:] - 1)), line_lengths.sum()
        real = np.interp(ranks, np.arange(1, len(frequencies) + 1), frequencies / tokens)
        tail = (MIN_COUNT - 0.5) * (words.factor / ranks) ** (1 / words.exponent)
        shares = np.where(ranks < len(frequencies) / 4, real, tail) * np.diff(EDGES)
        grid = product(np.linspace(0.3, 1, 15), np.linspace(0.3, 0.95, 14))
        models = [replace(cls(shares / shares.sum(), line_lengths), spread=s, cohesion=c) for s, c in grid]
        return min(models, key=lambda model: max(abs(np.log(model.cells(n) / cells(n))) for n in (1e7, 1e8, 1e9)))

    @property
    def group_sizes(self) -> np.ndarray:
        return 2 ** (self.spread * np.log2(EDGES[:-1]).astype(int)).astype(int)

    def cells(self, tokens: float) -> float:
        """How many are to be expected."""
        chance = self.shares / np.diff(EDGES)
        counted = np.diff(EDGES) * poisson.sf(MIN_COUNT - 1, tokens * chance)
        by_chance = np.outer(chance, chance) * tokens * window_pairs(self.line_lengths) / self.line_lengths.sum()
        topics, both = np.minimum.outer(self.group_sizes, self.group_sizes), self.cohesion**2
        apart, together = (-np.expm1(-by_chance * (1 - both + boost)) for boost in (0, both * topics))
        return counted @ (together / topics + apart * (1 - 1 / topics)) @ counted

    def write(self, target: Path, tokens: int, seed: int) -> None:
        random = np.random.default_rng(seed)
        ends = np.cumsum(random.choice(self.line_lengths, int(1.5 * tokens / self.line_lengths.mean())))
        lengths = np.diff([0, *ends[ends < tokens], tokens])
        _text(lengths, np.cumsum(self.shares), self.group_sizes, self.cohesion, random).tofile(target)


@kernel
def _text(
    lengths: np.ndarray, totals: np.ndarray, groups: np.ndarray, cohesion: float, random: np.random.Generator
) -> np.ndarray:
    text, filled = np.empty(11 * lengths.sum(), np.uint8), 0
    for length in lengths:
        topic = int(random.random() * RANKS)
        for _ in range(length):
            band = np.searchsorted(totals[:-1], random.random())
            rank = EDGES[band] + int(random.random() * (EDGES[band + 1] - EDGES[band]))
            if random.random() < cohesion:
                rank ^= (rank ^ topic) & (groups[band] - 1)
            while rank:
                text[filled], text[filled + 1] = SYLLABLES[rank & 31]
                filled, rank = filled + 2, rank >> 5
            text[filled] = 32
            filled += 1
        text[filled - 1] = 10
    return text[:filled]


@kernel
def read_ranks(text: np.ndarray) -> np.ndarray:
    """The ranks that a text spells, with a 0 after each line."""
    digit_of = np.zeros((128, 128), np.int32)
    for digit, (consonant, vowel) in enumerate(SYLLABLES):
        digit_of[consonant, vowel] = digit
    ranks, filled, at, shift = np.zeros(len(text), np.int32), 0, 0, 0
    while at < len(text):
        if text[at] > 32:
            ranks[filled] |= digit_of[text[at], text[at + 1]] << shift
            at, shift = at + 2, shift + 5
        else:
            filled += 1 + (text[at] == 10)
            at, shift = at + 1, 0
    return ranks[:filled]
