"""Counts made elsewhere: each row of the corpus is a target, a context and an amount."""

import numpy as np

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.contexts.events import EventKind, Events
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.words import Words


def _events(lexicon: Lexicon, shard: Shard, _: ContextConfig) -> Events:
    source = lexicon.source
    table = Words(source.corpus.tokens(shard, ["document", "target", "context", "count"]), source.config.terms)
    chosen = source.chosen(shard, table)
    rows = np.arange(len(table)) if chosen is None else np.flatnonzero(chosen)
    targets, contexts = table.text("target")[rows], table.text("context")[rows]
    return Events(targets, contexts, table, rows, amounts=table.numbers("count")[rows])


KIND = EventKind(_events, lambda _: 2, own_rows=True, rare_features=True)
