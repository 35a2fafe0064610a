"""Plain text: a document a file (`text`) or a document a line (`lines`)."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from bigspace.config import Config, CorpusConfig
from bigspace.corpus.formats.base import (
    Chunk,
    Continues,
    Document,
    Format,
    Origin,
    cut_at_line_end,
    decode,
    numbered_lines,
    split_lines,
    split_stream,
)
from bigspace.corpus.pieces import LONG_PARAGRAPH

BLANK_LINE = re.compile(rb"\n[ \t\r]*\n|\r[ \t]*\r(?=[^\n])")
SENTENCE_AT_LINE_END = re.compile(rb"[.!?][\"')\]]?[ \t]*(?:\r?\n|\r(?=[^\n]))")
# So many bytes without a blank line are a long paragraph, whatever the script.
MARGIN = 8 * LONG_PARAGRAPH


def _cut_between_lines(buffer: bytearray, start: int) -> tuple[int, Continues] | None:
    cut = cut_at_line_end(buffer, start)
    return (cut[0], "document") if cut else None


def _cut_between_pieces(buffer: bytearray, start: int) -> tuple[int, Continues] | None:
    """Cuts only where the text would be cut for spaCy anyway, so that shards change no annotation."""
    inside = SENTENCE_AT_LINE_END.search(buffer, start + MARGIN)
    if blank := BLANK_LINE.search(buffer, start, inside.end() + MARGIN if inside else len(buffer)):
        return blank.end(), "document"
    return (inside.end(), "paragraph") if inside and inside.end() + MARGIN <= len(buffer) else None


def _split_text(stream: BinaryIO, size: int, origin: Origin, config: Config) -> Iterator[Chunk]:
    by_line = config.parse.level == "whitespace" or config.corpus.paragraphs == "line"
    return split_stream(stream, size, origin, _cut_between_lines if by_line else _cut_between_pieces)


def _read_text(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> Iterator[Document]:
    yield Document(decode(chunk, origin, settings), origin.name, 1)


def _read_lines(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> Iterator[Document]:
    for number, line in numbered_lines(chunk, origin, settings):
        yield Document(line, f"{origin.name}:{number}", number)


TEXT = Format((".txt", ".text", ".md"), _split_text, _read_text)
LINES = Format((".lines",), split_lines, _read_lines)
