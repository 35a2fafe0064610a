"""Pairs of words as rows, and the words between them in a sentence as their context."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import Coded, concatenate
from bigspace.counting.contexts.events import EventKind, Events
from bigspace.counting.lexicon import Lexicon

PAIR_SEPARATOR = ":"


def _events(lexicon: Lexicon, shard: Shard, settings: ContextConfig) -> Events:
    """Each meeting of a and b counts twice: for a:b as "X ... Y", and for b:a as "Y ... X"."""
    encoded = lexicon.encode(shard, settings, ["document", "sentence"])
    words = encoded.words
    tokens = np.flatnonzero(words.is_word)
    terms = Coded(encoded.terms[tokens], lexicon.terms.names)
    between = words.terms(lexicon.source.config.features.unit)[tokens].distinct()
    sentences = words.unit_of("sentence")[tokens]
    is_target = (terms.codes >= 0) & (terms.codes < lexicon.terms.shown)
    pairs, patterns, places = [], [], []
    for gap in range(settings.min_gap, settings.max_gap + 1):
        span = gap + 1
        firsts = np.flatnonzero(is_target[:-span] & is_target[span:] & (sentences[:-span] == sentences[span:]))
        middle = Coded(np.zeros(len(firsts), np.int32), pa.array([""]))
        for step in range(1, span):
            middle = middle.join(between[firsts + step], " ")
        for (left, right), (opening, closing) in (((0, span), "XY"), ((span, 0), "YX")):
            pairs.append(terms[firsts + left].join(terms[firsts + right], PAIR_SEPARATOR))
            patterns.append(Coded(middle.codes, pc.binary_join_element_wise(opening, middle.names, f" {closing}", "")))
            places.append(tokens[firsts])
    return Events(concatenate(pairs), concatenate(patterns), words, np.concatenate(places))


KIND = EventKind(_events, lambda settings: 2 * (settings.max_gap - settings.min_gap + 1), own_rows=True)
