"""Remembering what spaCy's attribute ruler and lemmatizer do to each kind of token.

What is safe to remember is read off the pipeline, so any other pipeline still gives spaCy's answer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from spacy.lang.en.lemmatizer import EnglishLemmatizer
from spacy.language import Language
from spacy.matcher import Matcher
from spacy.pipeline import AttributeRuler, EntityRecognizer, Lemmatizer
from spacy.tokens import Doc

from bigspace.corpus.memo import Memo

# All that a rule may read or write, besides what follows from a token's spelling.
STATE: Any = ["ORTH", "NORM", "TAG", "POS", "MORPH", "DEP", "LEMMA"]
SPELLING = {
    *("ORTH", "TEXT", "NORM", "LOWER", "SHAPE", "PREFIX", "SUFFIX", "LENGTH", "LIKE_NUM", "LIKE_URL"),
    *("IS_SPACE", "IS_PUNCT", "IS_ALPHA", "IS_DIGIT", "IS_LOWER", "IS_UPPER", "IS_TITLE", "IS_STOP"),
}


class Rules:
    """The rule components that end a pipeline, applied to arrays with a row of `STATE` for each token.

    Rules about one token are run once for each distinct state. That run also notes, a bit for each,
    which places in the patterns of several tokens the state fits; the few tokens that complete such a
    pattern go through the untouched components.
    """

    def __init__(self, nlp: Language) -> None:
        self.vocab = nlp.vocab
        self.names = _closing_rule_components(nlp)
        self.components: list[Any] = [nlp.get_pipe(name) for name in self.names]
        for component in self.components:
            if isinstance(component, Lemmatizer) and "lemma_index" in component.lookups:
                index = component.lookups.get_table("lemma_index")  # lists of words, searched from their start
                for pos, words in list(index.items()):
                    index[pos] = frozenset(words)
        self.sequences: list[range] = []  # for each longer pattern, the bits of its places
        self.places = Matcher(nlp.vocab)
        self.for_one_token = [self._without_sequences(component) for component in self.components]
        self.memo = Memo(self._learn, capacity=500_000)

    def _without_sequences(self, component: Any) -> Any:
        if not isinstance(component, AttributeRuler):
            return component
        ruler = AttributeRuler(self.vocab)
        for rule in _rules_of(component):
            for pattern in rule["patterns"]:
                if len(pattern) == 1:
                    ruler.add([pattern], rule["attrs"], rule["index"])
                    continue
                self.sequences.append(range(len(self.places), len(self.places) + len(pattern)))
                for bit, place in zip(self.sequences[-1], pattern, strict=True):
                    self.places.add(f"place {bit}", [[place]])
        return ruler if ruler.patterns else lambda doc: doc

    def _doc(self, states: Any) -> Doc:
        words = [self.vocab.strings[key] for key in states[:, 0].tolist()]
        return Doc(self.vocab, words=words).from_array(STATE[1:], states[:, 1:].copy())

    def _learn(self, states: np.ndarray) -> np.ndarray:
        doc = self._doc(states)
        fits = np.zeros(len(doc), np.uint64)
        for key, token, _ in self.places(doc, allow_missing=True) if self.sequences else []:
            fits[token] |= np.uint64(1 << int(self.vocab.strings[key].split()[1]))
        return np.column_stack([_run(self.for_one_token, doc), fits])

    def apply(self, before: np.ndarray, doc_lengths: Sequence[int]) -> np.ndarray:
        if not self.components:
            return before
        learned = self.memo(before)
        after, fits = learned[:, :-1], learned[:, -1]
        doc_of = np.repeat(np.arange(len(doc_lengths)), doc_lengths)
        tied_to_next = np.zeros(len(before) + 1, bool)
        for bits in self.sequences:
            starts = np.arange(len(before) - len(bits) + 1)
            for place, bit in enumerate(bits):
                starts = starts[fits[starts + place] >> bit & 1 == 1]
            starts = starts[doc_of[starts] == doc_of[starts + len(bits) - 1]]
            for place in range(len(bits) - 1):
                tied_to_next[starts + place] = True
        for first, last in np.flatnonzero(np.diff(tied_to_next, prepend=False)).reshape(-1, 2):
            after[first : last + 1] = _run(self.components, self._doc(before[first : last + 1]))
        return after


def _rules_of(ruler: Any) -> list[dict[str, Any]]:
    return ruler.patterns


def _run(components: Sequence[Any], doc: Doc) -> np.ndarray:
    for component in components:
        component(doc)
    return doc.to_array(STATE)


def _closing_rule_components(nlp: Language) -> list[str]:
    remaining = list(nlp.pipeline)
    while remaining and _ignores_rules(remaining[-1][1]):
        remaining.pop()
    names: list[str] = []
    if remaining and type(remaining[-1][1]) in (Lemmatizer, EnglishLemmatizer):
        names.append(remaining.pop()[0])
    if remaining and _is_plain_ruler(remaining[-1][1]):
        names.insert(0, remaining[-1][0])
    return names


def _is_plain_ruler(component: Any) -> bool:
    if type(component) is not AttributeRuler:
        return False
    patterns = [pattern for rule in _rules_of(component) for pattern in rule["patterns"]]
    read = {str(key).upper() for pattern in patterns for place in pattern for key in place}
    written = {str(key).upper() for rule in _rules_of(component) for key in rule["attrs"]}
    places = sum(len(pattern) for pattern in patterns if len(pattern) > 1)
    return read <= SPELLING.union(STATE) and written <= set(STATE) - SPELLING and places <= 64


def _ignores_rules(component: Any) -> bool:
    """Whether the component gives the same answer when it runs before the rules."""
    if type(component) is not EntityRecognizer:
        return False
    extractors = [node for node in component.model.walk() if node.name == "extract_features"]
    return all(set(node.attrs["columns"]) <= SPELLING | {"SPACY"} for node in extractors)
