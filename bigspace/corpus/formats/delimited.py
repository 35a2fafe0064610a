"""CSV and TSV: a document a row, with the text in one of its columns."""

import csv
import io
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from typing import BinaryIO, NamedTuple

from bigspace.corpus.formats.base import (
    MAX_RECORD_BYTES,
    Broken,
    Chunk,
    Continues,
    Cut,
    Document,
    Format,
    Reading,
    clean,
    documents_from_records,
    find_field,
    no_text_field,
    split_stream,
)

HEADER_BYTES = 2**16
HEADER_LINES = 30


class Header(NamedTuple):
    separator: str
    names: list[str]
    lines: int  # up to the first row of data


def _rows(lines: Sequence[str], header: Header, start: int) -> Iterator[tuple[int, int, list[str] | None]]:
    """Where each row starts and ends, and its fields or None if its quotation marks are wrong.

    A row whose quoted field is still open at the last line ends beyond it.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    separator, width = header.separator, len(header.names)
    while start < len(lines):
        end = start + 1
        literal = lines[start].rstrip("\r\n").split(separator)
        row: list[str] | None = literal
        if '"' in lines[start]:
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=separator, strict=True, skipinitialspace=separator != "\t")
            try:
                row, end = next(reader), start + reader.line_num
            except csv.Error as error:
                row, end = None, len(lines) + 1 if "end of data" in str(error) else end
            # Many TSV files quote nothing: there, a quotation mark is a letter like any other.
            if separator == "\t" and (row is None or (len(literal) == width and "\t" in "".join(row))):
                row, end = literal, end if end > len(lines) else start + 1
        yield start, end, row
        start = start + 1 if end > len(lines) else end


def _find_header(data: bytes, separators: str, reading: Reading) -> Header:
    """The first row that names the text column. What stands above it is a title."""
    settings = reading.settings
    text = data[:HEADER_BYTES].decode("utf-8-sig", "replace")
    lines = list(islice(io.StringIO(text, newline=""), HEADER_LINES))
    seen = []
    for number, line in enumerate(lines):
        for separator in separators:
            _, _, row = next(_rows([line], Header(separator, [], 0), 0))
            seen.append(Header(separator, [name.strip() for name in row or []], number + 1))
    if settings.columns:
        fitting = [header.separator for header in seen if len(header.names) == len(settings.columns)]
        seen = [Header(max(separators, key=fitting.count), settings.columns, 0)]
    named = [header for header in seen if find_field(header.names, settings.text_field) is not None]
    if not named and text.strip():
        clean(Chunk(data[: data.rfind(b"\n", 0, HEADER_BYTES) + 1]), reading)  # the encoding may be to blame
        # A header has few spaces, and as many fields as any row.
        likeliest = max(seen, key=lambda h: min(2, sum(map(bool, h.names))) - any(n.count(" ") > 3 for n in h.names))
        hint = "" if settings.columns else " If the file has no header, name its columns in corpus.columns."
        raise Broken(no_text_field(filter(None, likeliest.names), settings) + hint, likeliest.lines or None)
    if not named:
        return Header(separators[0], [settings.text_field], 0)
    header = named[0]
    if [name.casefold() for name in header.names].count(settings.text_field.casefold()) > 1:
        raise Broken(f"two columns are named {settings.text_field!r}. Rename one.", header.lines)
    return header


def _split(separators: str, stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    header: Header | None = None
    top = True

    def find_cut(buffer: bytearray, size: int, _: Continues) -> Cut:
        nonlocal header
        header = header or _find_header(bytes(buffer[:HEADER_BYTES]), separators, reading)
        # In Latin-1 a character is a byte. The window spares a small chunk the reading of the whole buffer.
        for window in (2 * size + HEADER_BYTES, len(buffer)):
            lines = io.StringIO(buffer[:window].decode("latin-1"), newline="").readlines()[:-1]
            ends = list(accumulate(map(len, lines)))
            for _start, end, _row in _rows(lines, header, header.lines if top else 0):
                if end > len(lines):
                    if window >= len(buffer) > size + MAX_RECORD_BYTES // 2:
                        continue  # the quotation mark is never closed
                    break
                if ends[end - 1] >= size:
                    return ends[end - 1], "nothing"
        return None

    for chunk in split_stream(stream, size, find_cut):
        yield chunk._replace(header=header)
        top = False


def _records(separators: str, chunk: Chunk, reading: Reading) -> Iterator[tuple[int, dict[str, str | None]]]:
    data = clean(chunk, reading)
    header = Header(*chunk.header) if chunk.header else _find_header(data, separators, reading)
    lines = io.StringIO(data.decode(), newline="\n").readlines()
    names = [name or f"column{number}" for number, name in enumerate(header.names, 1)]
    needed = names.index(find_field(names, reading.settings.text_field) or names[0]) + 1
    for start, _, row in _rows(lines, header, header.lines if chunk.line == 1 else 0):
        line = chunk.line + start
        if row is None:
            reading.reject(line, 'a quotation mark is not closed, or one inside a field is not doubled ("").')
        elif len(row) > len(names) and "".join(row[len(names) :]).strip():
            reading.reject(
                line,
                f"the row has {len(row)} fields but the header has {len(names)}. "
                f"Put quotation marks around a field that holds {header.separator!r}.",
            )
        elif any(map(str.strip, row)) and [field.strip("\ufeff ") for field in row] != header.names:
            if len(row) < needed:
                reading.reject(line, f"the row has {len(row)} field(s) but the text is in column {needed}.")
            else:
                yield line, {name: field.strip() or None for name, field in zip(names, row, strict=False)}


def _read(separators: str, chunk: Chunk, reading: Reading) -> Iterator[Document]:
    return documents_from_records(_records(separators, chunk, reading), reading)


def _format(names: str, separators: str) -> Format:
    return Format(names, partial(_split, separators), partial(_read, separators))


CSV = _format("csv", ",;\t|")
TSV = _format("tsv|tab", "\t,;|")
