"""CoNLL-U, the format of Universal Dependencies."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.formats.base import Chunk, Continues, Document, Format, Reading, split_stream
from bigspace.corpus.formats.grid import UNSET, Grid, Layout, assemble, cut_between_sentences, gap_pattern, wants
from bigspace.corpus.spans import each, matches, renamed
from bigspace.corpus.tokens import Annotated

ID, FORM, LEMMA, UPOS, XPOS, _, HEAD, DEPREL, _, MISC = range(10)
NEW_DOCUMENT = r"#[ \t]*newdoc\b"
NEW_PARAGRAPH = r"#[ \t]*newpar\b"
FIELD = re.compile(r"#\s*(?:newdoc\s+(id)|meta::([^=]+))\s*=(.*)")
NO_WORD = r"^\s*(\d{1,9})([-.])(\d{1,9})\s*$"  # a multiword range, or an empty node
FIRST_WORD = re.compile(rb" *(?:1 *\t|1-|0\.)")
GAP = gap_pattern(rb"#[^\n]*+")


def _split(stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    def classify(gap: bytes, following: bytes) -> Continues | None:
        if len(gap) == 1 or not FIRST_WORD.match(following):
            return None
        by_sentence = reading.settings.paragraphs == "line"
        return "document" if by_sentence or re.search(rf"\n{NEW_PARAGRAPH}".encode(), gap) else "paragraph"

    document = re.compile(rf"\n{NEW_DOCUMENT}".encode())
    return split_stream(stream, size, partial(cut_between_sentences, document=document, gap=GAP, classify=classify))


def _documents(grid: Grid, comments: np.ndarray) -> tuple[dict[int, dict[str, Any]], np.ndarray]:
    """The lines that begin documents, with their fields, and those that begin paragraphs."""
    lines = grid.lines(comments)
    documents: dict[int, dict[str, Any]] = {}
    fields: dict[str, Any] = {}
    chosen = matches(lines, rf"^{NEW_DOCUMENT}|^#\s*meta::")
    for row, line in zip(comments[chosen].tolist(), lines.filter(chosen).cast(pa.string()).to_pylist(), strict=True):
        if re.match(NEW_DOCUMENT, line, re.ASCII):
            fields = documents[row] = {}
        if found := FIELD.match(line):
            fields[(found[1] or found[2]).strip()] = found[3].strip()
    return documents, comments[matches(lines, f"^{NEW_PARAGRAPH}")]


def _spaces(grid: Grid, rows: np.ndarray, misc: pa.DictionaryArray, others: np.ndarray) -> pa.Array:
    """The words of a multiword token have no space between them, and its own line says what follows it."""
    space = ~matches(misc, "SpaceAfter=No")
    ids = grid.raw(others, ID)
    parts = [re.match(NO_WORD, name) for name in ids.dictionary.to_pylist()]
    lengths = each(ids, [min(int(p[3]) - int(p[1]) + 1, 100) if p and p[2] == "-" else 0 for p in parts])
    first, after = np.searchsorted(rows, others), ~matches(grid.raw(others, MISC), "SpaceAfter=No")
    for place in range(int(lengths.max(initial=0))):
        inside = (place < lengths) & (first + place < len(rows))
        space[first[inside] + place] = after[inside] & (lengths[inside] == place + 1)
    return pa.array(space)


def _read(chunk: Chunk, reading: Reading) -> tuple[list[Document], Annotated]:
    grid = Grid(chunk, reading)
    is_comment = grid.first_bytes == ord("#")
    rows = np.flatnonzero(~is_comment & ~grid.blank())
    numbers = grid.numbers(rows, ID)
    is_other = numbers < 0
    is_other[is_other] = matches(grid.raw(rows[is_other], ID), NO_WORD)
    others, rows, numbers = rows[is_other], rows[~is_other], numbers[~is_other]

    layout = Layout(rows, *_documents(grid, np.flatnonzero(is_comment)), sentences=rows[numbers == 1])
    layout.faults += [
        (grid.widths[rows] <= MISC, "a word's line in CoNLL-U has 10 fields, with tabs between them."),
        (numbers != np.arange(len(rows)) - layout.sentence_bounds()[0] + 1, "the words are not numbered 1, 2, 3, ..."),
    ]
    forms, misc = grid.text(rows, FORM), grid.raw(rows, MISC)
    columns = {"form": forms, "space": _spaces(grid, rows, misc, others)}
    is_word = ~matches(forms, f"^{UNSET}$")

    def is_given(column: pa.DictionaryArray) -> bool:
        return not is_word.any() or bool((is_word & ~matches(column, f"^{UNSET}$")).any())

    if wants(reading, "lemma") and is_given(lemmas := grid.text(rows, LEMMA)):
        columns["lemma"] = lemmas
    if wants(reading, "pos"):
        universal, own = grid.text(rows, UPOS), grid.text(rows, XPOS)
        columns |= {"pos": universal, "tag": own} if is_given(universal) else {"pos": own} if is_given(own) else {}
    if wants(reading, "head") and ((heads := grid.numbers(rows, HEAD)) >= 0).any():
        columns |= {"head": layout.head_offsets(heads, None), "relation": grid.text(rows, DEPREL)}
    entities = pc.struct_field(pc.extract_regex(misc.dictionary, r"(?:^|\|)NER=(?P<label>[^|\s]+)"), 0)
    if "entity" in (reading.columns or ()) or entities.null_count < len(entities):
        columns["entity"] = renamed(misc, entities.fill_null("O"))
    return assemble(layout, columns, chunk, reading)


CONLLU = Format("conllu|conll", _split, read_tokens=_read)
