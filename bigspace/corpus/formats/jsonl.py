"""JSON objects with the text in one of their fields: one on each line, in an array, or indented."""

import json
import re
from collections.abc import Iterator
from typing import Any

from bigspace.corpus.formats.base import (
    Broken,
    Chunk,
    Document,
    Format,
    Reading,
    clean,
    documents_from_records,
    numbered_lines,
    splitter,
)

# Inside an object or an array, a comma would stand between the braces.
BETWEEN_OBJECTS = re.compile(rb"\}[ \t]*+[\r\n]\s*+(?=\{)")
SPREAD_OVER_LINES = re.compile(rb"\s*+(?:\[\s*+[{\]]|\{[ \t]*+\n\s*+\")")
SPACE = re.compile(r"\s*")
DECODER = json.JSONDecoder(strict=False)


def _reason(error: Exception) -> str:
    return f"not valid JSON ({getattr(error, 'msg', error)})."


def _line_values(data: bytes, first: int, reading: Reading) -> Iterator[tuple[int, Any]]:
    for number, line in numbered_lines(data, first):
        try:
            # Files that were joined end to end keep their byte order marks.
            yield number, DECODER.decode(line.decode().removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            reading.reject(number, _reason(error))


def _spread_values(text: str, line: int) -> Iterator[tuple[int, Any]]:
    """The items of an array are numbered from 1, as they may share a line."""
    first = line
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(DECODER.decode(text), first)
            return
        counted = end = 0
        while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            line, counted = line + text.count("\n", counted, start), start
            value, end = DECODER.raw_decode(text, start)
            yield line, value
    except (ValueError, RecursionError) as error:
        raise Broken(_reason(error), first + getattr(error, "lineno", 1) - 1) from None


def _records(chunk: Chunk, reading: Reading) -> Iterator[tuple[int, dict[str, Any]]]:
    data = clean(chunk, reading)
    spread = SPREAD_OVER_LINES.match(data)
    for line, value in _spread_values(data.decode(), chunk.line) if spread else _line_values(data, chunk.line, reading):
        if isinstance(value, dict):
            yield line, value
        else:
            reading.reject(line, 'not a JSON object such as {"text": "..."}.')


def _read(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    return documents_from_records(_records(chunk, reading), reading)


JSONL = Format("jsonl|ndjson|json", splitter(BETWEEN_OBJECTS), _read)
