"""Syntactic contexts: the words that a path of dependencies leads to.

The labels of spaCy's English pipelines and those of Universal Dependencies are both understood.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import ContextConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.accumulate import index_by_row
from bigspace.counting.coded import Coded, concatenate, lower
from bigspace.counting.contexts.base import FEATURE_SEPARATOR
from bigspace.counting.contexts.events import EventKind, Events
from bigspace.counting.lexicon import Lexicon
from bigspace.counting.words import Words
from bigspace.store.matrix import offsets

INVERSE = "-1"
ACTIVE_OF_PASSIVE = {
    "nsubjpass": "dobj",
    "csubjpass": "ccomp",
    "auxpass": "aux",
    "nsubj:pass": "obj",
    "csubj:pass": "ccomp",
    "aux:pass": "aux",
    "obl:agent": "nsubj",
}


def _tree(words: Words, settings: ContextConfig) -> tuple[np.ndarray, np.ndarray, Coded]:
    """The edges that count, as dependents, heads and labels."""
    heads, labels = words.heads(), words.text("relation")
    linked = words.is_word & (heads != np.arange(len(words)))

    # Each noun that has a preposition, which is its head in spaCy's scheme and its dependent in UD's.
    objects = np.flatnonzero(labels.isin(["pobj", "pcomp"]) & labels.isin(["prep", "agent", "dative"])[heads])
    markers = np.flatnonzero(labels.isin(["case"]) & labels.isin(["nmod", "obl", "obl:agent", "obl:arg"])[heads])
    marked, first = np.unique(heads[markers], return_index=True)
    nouns = np.concatenate([objects, marked])
    prepositions = np.concatenate([heads[objects], markers[first]])
    governors = np.concatenate([heads[heads[objects]], heads[marked]])

    is_agent = labels[prepositions].isin(["agent"]) | labels[nouns].isin(["obl:agent"])
    is_agent &= settings.normalize_passives
    collapsed = is_agent | settings.collapse_prepositions
    heads[nouns[collapsed]] = governors[collapsed]
    linked[prepositions[collapsed]] = False
    names = words.text("form")[prepositions].compact().map(_preposition_labels)
    names = names.replace(np.flatnonzero(is_agent), Coded(np.zeros(1, np.int32), pa.array(["nsubj"])))
    labels = labels.replace(nouns[collapsed], names[collapsed])

    dependents = np.flatnonzero(linked & words.is_word[heads])
    labels = labels[dependents].compact()
    if settings.normalize_passives:
        labels = labels.map(_active_labels)
    if settings.relations:
        families = labels.map(lambda names: pc.replace_substring_regex(names, "[:_].*", ""))
        wanted = labels.isin(settings.relations) | families.isin(settings.relations)
        dependents, labels = dependents[wanted], labels[wanted]
    return dependents, heads[dependents], labels.distinct()


def _active_labels(labels: pa.Array) -> pa.Array:
    return pa.array([ACTIVE_OF_PASSIVE.get(label, label) for label in labels.to_pylist()], pa.string())


def _preposition_labels(forms: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise("prep", pc.replace_substring(lower(forms), FEATURE_SEPARATOR, ""), "_")


def _events(lexicon: Lexicon, shard: Shard, settings: ContextConfig) -> Events:
    encoded = lexicon.encode(shard, settings, ["document", "head", "relation"])
    dependents, heads, labels = _tree(encoded.words, settings)
    inverse = labels.map(lambda names: pc.binary_join_element_wise(names, INVERSE, ""))
    ways = {"dependents": (heads, dependents, labels), "heads": (dependents, heads, inverse)}
    arcs = [way for name, way in ways.items() if settings.direction in (name, "both")]
    sources, targets = (np.concatenate([arc[end] for arc in arcs]) for end in (0, 1))
    steps = concatenate([arc[2] for arc in arcs])

    paths = [(sources, targets, steps)]
    if settings.path_length > 1:
        first_arc, by_source = index_by_row(sources, len(encoded.words))
        before = sources
        for _ in range(settings.path_length - 1):
            origins, ends, names = paths[-1]
            ways_on = np.diff(first_arc)[ends]
            path = np.repeat(np.arange(len(ends)), ways_on)
            arc = by_source[np.arange(len(path)) + (first_arc[ends] - offsets(ways_on)[:-1])[path]]
            forward = targets[arc] != before[path]
            path, arc = path[forward], arc[forward]
            paths.append((origins[path], targets[arc], names[path].join(steps[arc], "+")))
            before = ends[path]

    origins, ends = (np.concatenate([path[end] for path in paths]) for end in (0, 1))
    counted = np.flatnonzero((encoded.terms >= 0)[origins] & (encoded.features >= 0)[ends])
    origins, numbers = origins[counted], encoded.features[ends[counted]]
    vocabulary = lexicon.features
    features = Coded(np.where(numbers < len(vocabulary), numbers, numbers - len(vocabulary)), vocabulary.names)
    if settings.typed:
        features = concatenate([path[2] for path in paths])[counted].join(features, FEATURE_SEPARATOR)
    else:
        features = features.compact()
    return Events(encoded.terms[origins], features, encoded.words, origins, eligible=numbers < vocabulary.shown)


KIND = EventKind(_events, lambda settings: 2 * 3 ** (settings.path_length - 1), word_features=True)
