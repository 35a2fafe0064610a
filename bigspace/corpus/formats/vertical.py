"""Vertical text of the Corpus Workbench: a token a line, and XML tags on lines of their own."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO
from xml.sax.saxutils import unescape

import numpy as np
import pyarrow as pa

from bigspace.corpus.formats.base import Chunk, Continues, Cut, Document, Format, Reading, split_stream
from bigspace.corpus.formats.grid import (
    Grid,
    Layout,
    assemble,
    column_places,
    cut_between_sentences,
    gap_pattern,
    wants,
)
from bigspace.corpus.spans import matches, respell
from bigspace.corpus.tokens import Annotated
from bigspace.errors import BigspaceError

KNOWN_COLUMNS = ("form", "lemma", "pos", "tag", "index", "head", "relation")
DOCUMENT_TAGS = "text|doc|document|article"
TAG = r"</?[A-Za-z_?!][^\t\n ]*(?: [^\n]*)?>"  # a token such as <b> has a tab before any space
NAME_END = r"[\s/>]"
ATTRIBUTE = re.compile(r"""\s([^\s=]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s>]++))""")
GAP = gap_pattern(rb"(?=[^\n]*>[ \t\r]*+\n)</?[A-Za-z_?!][^\t\n ]*+(?: [^\n]*+|(?<=[>\r])[\t\r]*+)")
LEMMA_LIKENESS = 0.3  # of lemmas, at least this share are spelled as their words are


def _decoded(text: str) -> str:
    return unescape(text, {"&quot;": '"', "&apos;": "'", "&#39;": "'"})


def _document_tag(data: bytes | bytearray, reading: Reading) -> str | None:
    """The first that the text has, as one may lie inside another."""
    if reading.settings.document_tag:
        return re.escape(reading.settings.document_tag)
    found = re.search(rf"<({DOCUMENT_TAGS})(?: |>\s*\n)".encode(), data)
    return found and found[1].decode()


def _split(stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    tag = None

    def find_cut(buffer: bytearray, size: int, continues: Continues) -> Cut:
        nonlocal tag
        tag = tag or _document_tag(buffer, reading)
        sentence_mark = rf"\n</?s{NAME_END}".encode()
        if not re.search(sentence_mark, buffer):
            sentence_mark = rb"\n[ \t\r]*\n"

        def classify(gap: bytes, _: bytes) -> Continues | None:
            if re.search(rf"\n</?p{NAME_END}".encode(), gap):
                return "document"
            if re.search(sentence_mark, gap):
                return "document" if reading.settings.paragraphs == "line" else "paragraph"
            return None

        document = re.compile(rf"\n<(?:{tag or DOCUMENT_TAGS})(?: |>[ \t\r]*\n)".encode())
        return cut_between_sentences(buffer, size, continues, document, GAP, classify)

    for chunk in split_stream(stream, size, find_cut):
        yield chunk._replace(header=tag)


def _layout(grid: Grid, chunk: Chunk, reading: Reading) -> tuple[Layout, np.ndarray]:
    """Also the lines of `<g/>`, which glues two tokens together."""
    is_tag, is_blank = grid.first_bytes == ord("<"), grid.blank()
    is_tag[is_tag] = matches(grid.lines(np.flatnonzero(is_tag)), rf"^{TAG}\s*$")
    tag_rows = np.flatnonzero(is_tag)
    tags = grid.lines(tag_rows)
    documents: dict[int, dict[str, Any]] = {}
    if name := chunk.header or _document_tag(chunk.data, reading):
        opens = matches(tags, rf"^<{name}( |>\s*$)")
        for row, tag in zip(tag_rows[opens].tolist(), tags.filter(opens).cast(pa.string()).to_pylist(), strict=True):
            documents[row] = {key: _decoded("".join(value)) for key, *value in ATTRIBUTE.findall(tag)}
    paragraphs, sentences, glue = (tag_rows[matches(tags, f"^</?{name}{NAME_END}")] for name in "psg")
    rows = np.flatnonzero(~is_tag & ~is_blank)
    return Layout(rows, documents, paragraphs, sentences if len(sentences) else np.flatnonzero(is_blank)), glue


def _guess_columns(chunk: Chunk, reading: Reading) -> list[str]:
    """Word and tag, lemma or both in either order; then number, head and relation, as in PukWaC."""
    grid = Grid(chunk, reading)
    rows = _layout(grid, chunk, reading)[0].rows[:5000]
    if not len(rows):
        return []
    width = int(np.bincount(grid.widths[rows]).argmax())
    rows = rows[grid.widths[rows] == width]
    while width > 1 and matches(grid.raw(rows, width - 1), r"^\s*$").all():
        width -= 1
    fields = [[name.lower() for name in grid.text(rows, place).to_pylist()] for place in range(min(width, 3))]
    words = [token for token in zip(*fields, strict=True) if token[0].isalpha()]
    likeness = [sum(token[place] == token[0] for token in words) / max(len(words), 1) for place in range(len(fields))]
    names = ["form"] + ["lemma" if share >= LEMMA_LIKENESS else "pos" for share in likeness[1:]]
    if width == 6 and (grid.numbers(rows, 3) >= 0).all():
        names += ["index", "head", "relation"]
    spaced = width == 1 and sum(" " in form for form in fields[0]) > len(rows) / 2
    if len(set(names)) < width or spaced or (grid.numbers(rows, 0) >= 0).mean() > 0.9:
        example = grid.lines(rows[:1])[0].as_py()[:200]
        raise BigspaceError(
            f"{reading.url}: cannot tell what the tab-separated columns of {example!r} are. Name them in order, as "
            f"in corpus.columns = form,pos,lemma; the names are {', '.join(KNOWN_COLUMNS)}, and _ for any other."
        )
    return names


def _read(chunk: Chunk, reading: Reading) -> tuple[list[Document], Annotated]:
    names = reading.settings.columns or _guess_columns(chunk, reading) or ["form"]
    places = column_places(names, KNOWN_COLUMNS)
    grid = Grid(chunk, reading)
    layout, glue = _layout(grid, chunk, reading)
    rows = layout.rows
    expected = (
        f"expected a tag, or {len(names)} fields with tabs between them: {', '.join(names)}. Check corpus.columns."
    )
    layout.faults.append((grid.widths[rows] <= max(places.values()), expected))
    space = np.ones(len(rows) + 1, bool)
    space[np.searchsorted(rows, glue)] = False
    columns = {"space": pa.array(space[1:])}
    for name in ("form", "lemma", "pos", "tag", "relation"):
        if name in places and wants(reading, name):
            columns[name] = respell(grid.text(rows, places[name]), _decoded, "&")
    if "relation" in columns:
        numbers = grid.numbers(rows, places["index"]) if "index" in places else None
        columns["head"] = layout.head_offsets(grid.numbers(rows, places["head"]), numbers)
    return assemble(layout, columns, chunk, reading)


VERTICAL = Format("vrt|vert|vertical", _split, read_tokens=_read, guess_columns=_guess_columns)
