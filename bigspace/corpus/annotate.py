"""Running spaCy over documents, with the result as columns."""

import gc
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import spacy
from spacy.language import Language
from spacy.tokenizer import Tokenizer
from spacy.tokens import Doc
from thinc.api import Model as Network

from bigspace.corpus.models import Model, blank_pipeline, locate_model
from bigspace.corpus.network import accelerate
from bigspace.corpus.pieces import cut_long_runs, normalize, paragraphs
from bigspace.corpus.rules import STATE, Rules
from bigspace.corpus.stepping import Stepper, can_step
from bigspace.corpus.tokens import Annotated, concatenate
from bigspace.tasks import pack

BATCH_CHARACTERS = 50_000  # about 10,000 tokens; larger batches cost memory and gain little
GROUP_CHARACTERS = 2**21  # so many are annotated before their results are packed
SUFFIX_WINDOW = 24
MAX_LEXEMES = 400_000  # spaCy never forgets a word; past this many, a fresh pipeline keeps memory flat

PARSERS = {"parser", "beam_parser"}
ENTITY_FINDERS = {"ner", "beam_ner", "entity_ruler", "span_ruler", "entity_linker"}
ATTRIBUTE_OF = {"form": "ORTH", "lemma": "LEMMA", "pos": "POS", "tag": "TAG", "relation": "DEP"}
STRUCTURE = ["SPACY", "SENT_START", "HEAD", "ENT_IOB", "ENT_TYPE"]

_lock = threading.Lock()  # a pipeline cannot be shared by a worker's threads


def load_pipeline(name: str, level: str) -> Language:
    """The pipeline with only the components that `level` needs, and a sentencizer if it has no parser."""
    if name.startswith("blank:"):
        nlp = blank_pipeline(name)
    else:
        folder = locate_model(name, lambda _: None)
        config = spacy.util.load_config(folder / "config.cfg")
        unwanted = {"entities": set(), "dependencies": ENTITY_FINDERS}.get(level, PARSERS | ENTITY_FINDERS)
        exclude = [
            component
            for component in config["nlp"]["pipeline"]
            if level == "tokens"
            or component in config["nlp"]["disabled"]
            or config["components"][component].get("factory") in unwanted
        ]
        nlp = spacy.load(folder, exclude=exclude)
    assigned = {what for pipe in nlp.pipe_names for what in nlp.get_pipe_meta(pipe).assigns}
    if "token.is_sent_start" not in assigned:
        nlp.add_pipe("sentencizer", first=True)
    return nlp


def _search_tail(search: Callable[..., Any]) -> Callable[[str], Any]:
    """The tokenizer strips suffixes one by one, and would search a row of emoji from its start for each."""

    def search_tail(text: str) -> Any:
        start = max(0, len(text) - SUFFIX_WINDOW)
        found = search(text, start)
        return search(text) if found and start and found.start() <= start + 1 else found

    return search_tail


class Annotator:
    def __init__(self, nlp: Language, columns: Sequence[str]) -> None:
        self.nlp, self.columns = nlp, columns
        self.rules = Rules(nlp)
        # Chinese, Japanese and Thai have segmenters of their own, and need no spaces.
        self.needs_spaces = isinstance(nlp.tokenizer, Tokenizer)
        if isinstance(nlp.tokenizer, Tokenizer):
            nlp.tokenizer.max_cache_size = MAX_LEXEMES
            if isinstance(getattr(nlp.tokenizer.suffix_search, "__self__", None), re.Pattern):
                nlp.tokenizer.suffix_search = _search_tail(nlp.tokenizer.suffix_search)
        self.steps: list[Callable[[list[Doc]], list[Doc]]] = []
        for name, component in nlp.pipeline:
            if isinstance(network := getattr(component, "model", None), Network):
                accelerate(network)
            if name not in self.rules.names:
                self.steps.append(Stepper(component) if can_step(component) else partial(self._apply, name))

    def _apply(self, name: str, docs: list[Doc]) -> list[Doc]:
        others = [other for other in self.nlp.pipe_names if other != name]
        return list(self.nlp.pipe(docs, batch_size=len(docs), disable=others))

    def annotate(self, pieces: Sequence[str]) -> Annotated:
        """Each piece as a document."""
        # The parser steps through a batch's pieces together, so it is quickest when they are equally long.
        order = sorted(range(len(pieces)), key=lambda number: len(pieces[number]))
        batches = [self._run(batch) for batch in pack((pieces[i] for i in order), len, BATCH_CHARACTERS)]

        def as_run(name: str) -> np.ndarray:
            return np.concatenate([batch.pop(name) for batch in batches] or [np.empty(0, np.int32)])

        rank = np.argsort(order)
        lengths = as_run("lengths")
        piece_starts = np.concatenate([[0], np.cumsum(lengths[rank])])
        moved_by = (np.cumsum(lengths) - lengths)[rank] - piece_starts[:-1]
        in_text_order = np.arange(piece_starts[-1]) + np.repeat(moved_by, lengths[rank])

        def joined(name: str) -> np.ndarray:
            return as_run(name)[in_text_order]

        starts_sentence = joined("starts_sentence").astype(bool)
        starts_sentence[piece_starts[:-1]] = True
        columns = {name: self._column(name, joined(name)) for name in self.columns}
        return Annotated(columns, piece_starts[:-1], piece_starts[:-1], np.flatnonzero(starts_sentence))

    def _run(self, pieces: list[str]) -> dict[str, np.ndarray]:
        docs = list(map(self.nlp.make_doc, pieces))
        for step in self.steps:
            docs = step(docs)
        lengths = [len(doc) for doc in docs]
        table = np.concatenate([doc.to_array(STRUCTURE + STATE) for doc in docs])
        space, starts, head, iob, entity = table[:, : len(STRUCTURE)].T
        state = self.rules.apply(table[:, len(STRUCTURE) :], lengths)
        values = {name: state[:, STATE.index(attribute)] for name, attribute in ATTRIBUTE_OF.items()}
        # The lowest bit says whether a token begins its entity.
        values |= {"space": space != 0, "head": head.astype(np.int32), "entity": entity << 1 | (iob == 3)}
        kept = {name: values[name].copy() for name in self.columns}
        return kept | {"starts_sentence": starts == 1, "lengths": np.array(lengths)}

    def _column(self, name: str, values: np.ndarray) -> pa.Array:
        if name in ("space", "head"):
            return pa.array(values.astype(bool if name == "space" else np.int32))
        strings = self.nlp.vocab.strings
        encoded = pa.array(values).dictionary_encode()
        keys = encoded.dictionary.to_pylist()
        if name == "entity":
            labels = {label for group in self.nlp.pipe_labels.values() for label in group}
            label_of = {strings[label] << 1 & 2**64 - 1: label for label in labels}
            words = [("B-" if key & 1 else "I-") + label_of[key & ~1] if key > 1 else "O" for key in keys]
        else:
            words = [strings[key] for key in keys]
        return pa.DictionaryArray.from_arrays(encoded.indices, pa.array(words, pa.string()))


@lru_cache(maxsize=1)
def _annotator(model: Model, level: str, columns: tuple[str, ...]) -> Annotator:
    return Annotator(load_pipeline(model.name, level), columns)


def annotate(
    texts: Sequence[bytes],
    model: Model,
    level: str,
    columns: tuple[str, ...],
    *,
    paragraph_per_line: bool,
    note_cut: Callable[[int], None],
) -> Annotated:
    """Annotates with this process's one copy of the pipeline. `note_cut` is told of each cut in a text's long run."""
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"\[W108\]")  # a lemmatizer's word on untagged tokens
        needs_spaces = _annotator(model, level, columns).needs_spaces
        pieces: list[str] = []
        first_piece_of_document, first_piece_of_paragraph = [], []
        for number, text in enumerate(texts):
            first_piece_of_document.append(len(pieces))
            for paragraph in paragraphs(normalize(text.decode()), by_line=paragraph_per_line):
                first_piece_of_paragraph.append(before := len(pieces))
                pieces += [part for piece in paragraph for part in cut_long_runs(piece)] if needs_spaces else paragraph
                for _ in range(len(pieces) - before - len(paragraph)):
                    note_cut(number)
        groups = []
        for group in pack(pieces, len, GROUP_CHARACTERS):
            if len(_annotator(model, level, columns).nlp.vocab) > MAX_LEXEMES:
                _annotator.cache_clear()
                gc.collect()
            groups.append(_annotator(model, level, columns).annotate(group))
    whole = concatenate(groups) if groups else Annotated.empty(columns)
    piece_starts = np.append(whole.document_starts, len(whole))
    starts = piece_starts[first_piece_of_document], piece_starts[first_piece_of_paragraph]
    return Annotated(whole.columns, *starts, whole.sentence_starts)
