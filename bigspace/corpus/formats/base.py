"""What a format provides: cutting a stream into chunks, and reading the documents of a chunk."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal

from bigspace.config import Config, CorpusConfig
from bigspace.errors import BigspaceError

MAX_RECORD_BYTES = 128 * 2**20
LINE_END = re.compile(rb"\n|\r(?=[^\n])")

# What a chunk carries on from the chunk before it.
Continues = Literal["nothing", "document", "paragraph"]


@dataclass(frozen=True)
class Chunk:
    """A stretch of a file that can be read on its own. `line` is the number of its first line or row."""

    data: bytes
    line: int = 1
    continues: Continues = "nothing"


@dataclass(slots=True)
class Document:
    """`line` is where its record starts, and tells it from the file's other documents."""

    text: str
    id: str
    line: int
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """The file that a chunk is from: `url` for messages, `name` for documents without an id."""

    url: str
    name: str


@dataclass(frozen=True)
class Format:
    extensions: tuple[str, ...]
    split: Callable[[BinaryIO, int, Origin, Config], Iterator[Chunk]]
    read: Callable[[Chunk, Origin, CorpusConfig], Iterator[Document]]
    binary: bool = False  # has no text encoding, and its chunks are not byte ranges of the file


FindCut = Callable[[bytearray, int], tuple[int, Continues] | None]


def cut_at_line_end(buffer: bytearray, start: int) -> tuple[int, Continues] | None:
    found = LINE_END.search(buffer, start)
    return (found.end(), "nothing") if found else None


def split_stream(stream: BinaryIO, size: int, origin: Origin, find_cut: FindCut) -> Iterator[Chunk]:
    """Chunks of a little over `size` bytes. `find_cut(buffer, start)` gives the first cut from `start` on."""
    buffer = bytearray()
    line = 1
    continues: Continues = "nothing"
    # Reads double while no cut shows, which keeps the repeated search linear.
    while block := stream.read(min(max(size + 2**18, len(buffer)), 2**25)):
        buffer += block
        while len(buffer) > size and (cut := find_cut(buffer, size)):
            data = bytes(memoryview(buffer)[: cut[0]])
            del buffer[: cut[0]]
            yield Chunk(data, line, continues)
            line, continues = line + count_lines(data), cut[1]
        if len(buffer) > size + MAX_RECORD_BYTES:
            raise BigspaceError(
                f"{origin.url}, from line {line}: over {MAX_RECORD_BYTES >> 20} MB without the end of a "
                "record or paragraph. Check corpus.format, or break the text into lines."
            )
    if buffer:
        yield Chunk(bytes(buffer), line, continues)


def split_lines(stream: BinaryIO, size: int, origin: Origin, _: Config) -> Iterator[Chunk]:
    return split_stream(stream, size, origin, cut_at_line_end)


def count_lines(data: bytes) -> int:
    return data.count(b"\n") + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def decode(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> str:
    """The chunk's text, with every kind of line end as \\n."""
    try:
        text = chunk.data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = chunk.line + count_lines(chunk.data[: error.start])
        raise wrong_encoding(f"{origin.url}, line {line},", settings) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def numbered_lines(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> Iterator[tuple[int, str]]:
    """The lines that are not blank."""
    for number, line in enumerate(decode(chunk, origin, settings).split("\n"), chunk.line):
        if line and not line.isspace():
            yield number, line


def wrong_encoding(place: str, settings: CorpusConfig) -> BigspaceError:
    return BigspaceError(
        f"{place} is not valid {settings.encoding}. Set corpus.encoding to the file's encoding, "
        "such as cp1252, latin-1 or utf-16."
    )


def document_from_record(record: Mapping[str, Any], line: int, origin: Origin, settings: CorpusConfig) -> Document:
    """A document from named fields, as JSON objects and table rows have them."""
    fields = dict(record)
    if settings.text_field not in fields:
        raise BigspaceError(
            f"{origin.url}, record {line}, has no field {settings.text_field!r}. "
            f"Set corpus.text_field to one of: {', '.join(fields)}."
        )
    text = fields.pop(settings.text_field)
    if not isinstance(text, str | None):
        raise BigspaceError(
            f"{origin.url}, record {line}: the field {settings.text_field!r} holds "
            f"{type(text).__name__}, not text. Check corpus.text_field."
        )
    given = fields.pop(settings.id_field, None)
    return Document(text or "", f"{origin.name}:{line}" if given is None else str(given), line, fields)
