"""Documents, paragraphs or sentences as contexts."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import Coded
from bigspace.counting.contexts.events import EventKind, Events
from bigspace.counting.lexicon import Lexicon

# Two documents may have one id. While counting, a name ends with this and the document's key.
KEY_SEPARATOR = "\0"


def _events(lexicon: Lexicon, shard: Shard, settings: ContextConfig) -> Events:
    unit = settings.region
    encoded = lexicon.encode(shard, settings, ["document", unit])
    words, starts = encoded.words, encoded.words.starts(unit)[:-1]
    documents = lexicon.source.corpus.documents(shard)
    keys = pa.array(words.numbers("document")[starts])
    names = documents["id"].take(pc.index_in(keys, documents["document"])).combine_chunks()
    if unit != "document":
        numbers = pa.array(words.numbers(unit)[starts]).cast(pa.string())
        names = pc.binary_join_element_wise(names, numbers, f"#{unit[0]}")
    names = pc.binary_join_element_wise(names, keys.cast(pa.string()), KEY_SEPARATOR)
    tokens = np.flatnonzero(encoded.terms >= 0)
    return Events(encoded.terms[tokens], Coded(words.unit_of(unit)[tokens], names), words, tokens)


def split_names(names: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Regions' names as users see them, and their documents' keys."""
    parts = pc.split_pattern(names, KEY_SEPARATOR, max_splits=1, reverse=True)
    return pc.list_element(parts, 0), pc.list_element(parts, 1).cast(pa.int64()).to_numpy()


KIND = EventKind(_events, lambda _: 1, rare_features=True)
