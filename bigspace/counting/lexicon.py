"""The words of a space, and a shard's tokens as their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bigspace.config import ContextConfig, WordsConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import hash_strings
from bigspace.counting.hashing import draw, hash_runs
from bigspace.counting.settings import default_subsample
from bigspace.counting.vocabulary import Vocabulary
from bigspace.counting.words import Words, WordSource


@dataclass(frozen=True)
class Encoded:
    """Each token's number among the terms and among the feature words, or -1 where it is not counted."""

    words: Words
    terms: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class Lexicon:
    """`total` is the number of words in the corpus, rare and stop-listed ones included."""

    source: WordSource
    terms: Vocabulary
    features: Vocabulary
    total: int

    def subsample(self, context: ContextConfig) -> float:
        if "count" in self.source.corpus.columns:
            return 0.0
        if context.subsample is not None:
            return context.subsample
        return default_subsample(self.total) if context.kind == "window" else 0.0

    def keep_rate(self, frequency: np.ndarray, context: ContextConfig) -> np.ndarray:
        """The chance that subsampling keeps an occurrence of a word of this frequency."""
        if not (threshold := self.subsample(context)):
            return np.ones(len(frequency), np.float32)
        return np.minimum(1, np.sqrt(threshold * self.total / np.maximum(frequency, 1))).astype(np.float32)

    def encode(self, shard: Shard, context: ContextConfig, columns: Sequence[str] = ()) -> Encoded:
        config = self.source.config
        sampled = 0 < self.subsample(context) < 1
        words = self.source.read(shard, [*columns, *(("document", "sentence") if sampled else ())])

        def numbers(vocabulary: Vocabulary, side: WordsConfig) -> np.ndarray:
            eligible = words.text("pos").isin(side.pos) if side.pos else None
            return _only(words.is_word, vocabulary.encode(words.terms(side.unit), eligible))

        terms = numbers(self.terms, config.terms)
        alike = self.features is self.terms and (config.features.unit, config.features.pos) == (
            config.terms.unit,
            config.terms.pos,
        )
        features = terms if alike else numbers(self.features, config.features)
        if sampled:
            kept = self._sample(words, terms, features, context)
            terms = _only(kept, terms)
            features = terms if alike else _only(kept, features)
        return Encoded(words, terms, features)

    def _sample(self, words: Words, terms: np.ndarray, features: np.ndarray, context: ContextConfig) -> np.ndarray:
        """Decided by the seed, the sentence's text and the place in it, and so the same in any shard."""

        def rates(vocabulary: Vocabulary, numbers: np.ndarray) -> np.ndarray:
            rate = self.keep_rate(vocabulary.frequency, context)
            return np.concatenate([rate, rate, np.zeros(1, np.float32)])[numbers]

        rate = rates(self.terms, terms)
        if features is not terms:
            rate = np.where(terms >= 0, rate, rates(self.features, features))
        starts = words.starts("sentence")
        return draw(sentence_hashes(words), starts, context.seed) < rate


def _only(kept: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """-1 for the others. `np.where` would branch on each, and take several times as long."""
    return numbers | kept.view(np.int8) - np.int8(1)


def sentence_hashes(words: Words) -> np.ndarray:
    return hash_runs(words.text("form").each(hash_strings), words.starts("sentence"))
