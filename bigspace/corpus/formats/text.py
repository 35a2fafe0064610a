"""Plain text: a document a file (`text`) or a document a line (`lines`)."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from bigspace.corpus.formats.base import (
    Chunk,
    Continues,
    Cut,
    Document,
    Format,
    Reading,
    clean,
    numbered_lines,
    split_document_at_lines,
    split_lines,
    split_stream,
)
from bigspace.corpus.pieces import LONG_PARAGRAPH

BLANK_LINE = re.compile(rb"\n[ \t\r]*\n|\r[ \t]*\r(?=[^\n])")
SENTENCE_AT_LINE_END = re.compile(rb"[.!?][\"')\]]?[ \t]*(?:\r?\n|\r(?=[^\n]))")
# So many bytes without a blank line are a long paragraph, whatever the script.
MARGIN = 8 * LONG_PARAGRAPH


def _cut_between_pieces(buffer: bytearray, start: int, _: Continues) -> Cut:
    """Cuts only where the text would be cut for spaCy anyway, so that shards change no annotation."""
    inside = SENTENCE_AT_LINE_END.search(buffer, start + MARGIN)
    if blank := BLANK_LINE.search(buffer, start, inside.end() + MARGIN if inside else len(buffer)):
        return blank.end(), "document"
    return (inside.end(), "paragraph") if inside and inside.end() + MARGIN <= len(buffer) else None


def split_nothing(stream: BinaryIO, size: int, _: Reading) -> Iterator[Chunk]:
    return split_stream(stream, size, lambda *_: None)


def _split_text(stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    if reading.settings.has_filters:  # they judge whole documents
        return split_nothing(stream, size, reading)
    if reading.config.parse.level == "whitespace" or reading.settings.paragraphs == "line":
        return split_document_at_lines(stream, size, reading)
    return split_stream(stream, size, _cut_between_pieces)


def _read_text(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    yield Document(clean(chunk, reading), reading.name, 1)


def _read_lines(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    for number, line in numbered_lines(clean(chunk, reading), chunk.line):
        yield Document(line, f"{reading.name}:{number}", number)


TEXT = Format("txt|text|md", _split_text, _read_text)
LINES = Format("lines", split_lines, _read_lines)
