"""What a format provides: cutting a stream into chunks, and reading the documents of a chunk."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from bigspace.config import Config, CorpusConfig
from bigspace.corpus.omissions import Ledger, Omitted, Skipped, stop_at
from bigspace.corpus.tokens import Annotated

MAX_RECORD_BYTES = 128 * 2**20
BOM = b"\xef\xbb\xbf"
LINE_END = re.compile(rb"\n|\r(?=[^\n])")
SURROGATE = re.compile("[\ud800-\udfff]")
# Without a byte order mark, UTF-16 passes for UTF-8 with a NUL beside every letter.
UTF_16 = re.compile(rb"(?:[^\0]\0){6}|(?:\0[^\0]){6}")
NO_TEXT_FIELD = "Set corpus.text_field to one of"

# What a chunk carries on from the chunk before it.
Continues = Literal["nothing", "document", "paragraph"]


class Broken(Exception):
    """The rest of a stream or chunk cannot be read."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        self.reason, self.line = reason, line


class Chunk(NamedTuple):
    """A stretch of a file that can be read on its own."""

    data: bytes
    line: int = 1  # the number of its first line or row
    continues: Continues = "nothing"
    opened: int = 1  # the first line of the latest chunk that continues nothing
    runs_on: bool = False  # whether the next chunk continues it
    header: Any = None  # what the format must know of the file's beginning, as JSON values


@dataclass(slots=True)
class Document:
    """`text` is valid UTF-8. `line` is where its record starts, and tells it from the file's other documents."""

    text: bytes
    id: str
    line: int
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reading:
    """The file, or member of an archive, that is being read. `name` is for documents without an id.

    `columns` is what the corpus keeps of an annotated file, or None while that is being found out.
    """

    file: str
    member: str
    name: str
    config: Config
    ledger: Ledger
    columns: Sequence[str] | None = None

    @property
    def settings(self) -> CorpusConfig:
        return self.config.corpus

    @property
    def url(self) -> str:
        return f"{self.file}/{self.member}" if self.member else self.file

    @property
    def _omitted(self) -> Omitted:
        return self.ledger.setdefault(self.file, Omitted(skipped=[], counts={}))

    def reject(self, line: int | None, reason: str) -> None:
        """Stops the build, or with `corpus.on_error = "skip"` lists the record."""
        record = Skipped(source=self.url, line=line, reason=reason)
        if self.settings.on_error == "stop":
            raise stop_at(record)
        self._omitted["skipped"].append(record)

    def count(self, what: str, times: int = 1) -> None:
        """For the summary, as in "Redirects left out"."""
        counts = self._omitted["counts"]
        counts[what] = counts.get(what, 0) + times


@dataclass(frozen=True)
class Format:
    """Raw text has `read`. Annotated text has `read_tokens`, which gives every column that the chunk has."""

    names: str  # a pattern for how the names of its files end
    split: Callable[[BinaryIO, int, Reading], Iterator[Chunk]]
    read: Callable[[Chunk, Reading], Iterable[Document]] | None = None
    read_tokens: Callable[[Chunk, Reading], tuple[list[Document], Annotated]] | None = None
    guess_columns: Callable[[Chunk, Reading], list[str]] | None = None
    binary: bool = False  # corpus.encoding does not apply
    rewrites: bool = False  # its chunks are not byte ranges of the file
    libraries: tuple[str, ...] = ()  # of the extra `web`


Cut = tuple[int, Continues] | None
FindCut = Callable[[bytearray, int, Continues], Cut]


def split_stream(stream: BinaryIO, size: int, find_cut: FindCut) -> Iterator[Chunk]:
    """Chunks of about `size` bytes.

    `find_cut(buffer, size, continues)` says where the next chunk should begin, or None to see more of the file.
    """
    buffer = bytearray()
    line = opened = 1
    continues: Continues = "nothing"
    failure = None

    def cut_off(end: int, then: Continues) -> Chunk:
        nonlocal line, opened, continues
        chunk = Chunk(bytes(memoryview(buffer)[:end]), line, continues, opened, then != "nothing")
        del buffer[:end]
        line, continues = line + count_lines(chunk.data), then
        opened = line if then == "nothing" else opened
        return chunk

    try:
        # Reads double while no cut shows, which keeps the repeated search linear.
        while block := stream.read(min(max(size + 2**18 - len(buffer), len(buffer)), 2**25)):
            buffer += block
            while (len(buffer) > size or continues != "nothing") and (cut := find_cut(buffer, size, continues)):
                yield cut_off(*cut)
            if len(buffer) > size + MAX_RECORD_BYTES:
                raise Broken(
                    f"over {MAX_RECORD_BYTES >> 20} MB follow without the end of a record or paragraph, so the "
                    "file cannot be read from here on. Check corpus.format, or break the text into lines."
                )
    except Broken as error:
        failure = error
        del buffer[buffer.rfind(b"\n", 0, size if len(buffer) > size + MAX_RECORD_BYTES else None) + 1 :]
    if buffer:
        yield cut_off(len(buffer), "nothing")
    if failure:
        raise Broken(failure.reason, line)


def splitter(record_end: re.Pattern[bytes], then: Continues = "nothing") -> Callable[..., Iterator[Chunk]]:
    """A `Format.split` that cuts after matches of `record_end`."""

    def find_cut(buffer: bytearray, size: int, _: Continues) -> Cut:
        found = record_end.search(buffer, size)
        return (found.end(), then) if found else None

    return lambda stream, size, _: split_stream(stream, size, find_cut)


split_lines = splitter(LINE_END)
split_document_at_lines = splitter(LINE_END, "document")


def count_lines(data: bytes) -> int:
    ends = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # several times as fast as bytes.count
    return ends + (data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0)


def is_utf8(data: bytes) -> bool:
    """Several times as fast as decoding."""
    ends = pa.py_buffer(np.array([0, len(data)]))
    try:
        pa.Array.from_buffers(pa.large_string(), 1, [None, ends, pa.py_buffer(data)]).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def clean(chunk: Chunk, reading: Reading) -> bytes:
    """The chunk as valid UTF-8, with every kind of line end as \\n. Lines in another encoding are rejected."""
    data = chunk.data.removeprefix(BOM)
    if UTF_16.match(data) or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Broken(wrong_encoding(reading.settings, "utf-16"), chunk.line)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.isascii() or is_utf8(data):
        return data
    lines = data.split(b"\n")
    for number, line in enumerate(lines):
        if not (line.isascii() or is_utf8(line)):
            reading.reject(chunk.line + number, wrong_encoding(reading.settings))
            lines[number] = b""
    return b"\n".join(lines)


def wrong_encoding(settings: CorpusConfig, examples: str = "cp1252, latin-1 or utf-16") -> str:
    return f"the text is not valid {settings.encoding}. Set corpus.encoding to the file's encoding, such as {examples}."


def numbered_lines(data: bytes, first: int) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank."""
    for number, line in enumerate(data.split(b"\n"), first):
        if line and not line.isspace():
            yield number, line


def as_utf8(text: str, reading: Reading) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:  # half an emoji, as JSON can spell it
        text, count = SURROGATE.subn(" ", text)
        reading.count("Lone surrogates read as spaces", count)
        return text.encode()


def find_field(names: Iterable[str], wanted: str) -> str | None:
    """The first of `names` that is `wanted` but for letter case and spaces around it."""
    return next((name for name in names if name.strip().casefold() == wanted.casefold()), None)


def no_text_field(names: Iterable[str], settings: CorpusConfig) -> str:
    found = ", ".join(name if name.isprintable() and len(name) < 40 else repr(name[:40]) for name in names)
    return f"there is no field {settings.text_field!r}. {NO_TEXT_FIELD}: {found[:1000]}."


def documents_from_records(records: Iterable[tuple[int, Mapping[str, Any]]], reading: Reading) -> Iterator[Document]:
    """From numbered records of named fields, as JSON objects and table rows are."""
    text_field, id_field = reading.settings.text_field, reading.settings.id_field
    for line, record in records:
        fields = dict(record)
        name = text_field if text_field in fields else find_field(fields, text_field)
        if name is None:
            reading.reject(line, no_text_field(fields, reading.settings))
        elif not isinstance(text := fields.pop(name), str | None):
            reading.reject(line, f"the field {name!r} holds {type(text).__name__}, not text. Check corpus.text_field.")
        else:
            given = fields.pop(id_field if id_field in fields else find_field(fields, id_field), None)  # type: ignore[arg-type]
            identity = f"{reading.name}:{line}" if given is None else str(given)
            yield Document(as_utf8(text or "", reading), identity, line, fields)
