"""JSON Lines: an object a line, with the text in one of its fields."""

import json
from collections.abc import Iterator

from bigspace.config import CorpusConfig
from bigspace.corpus.formats.base import (
    Chunk,
    Document,
    Format,
    Origin,
    document_from_record,
    numbered_lines,
    split_lines,
)
from bigspace.errors import BigspaceError


def _read(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> Iterator[Document]:
    for number, line in numbered_lines(chunk, origin, settings):
        try:
            record = json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise BigspaceError(f"{origin.url}, line {number}, is not a JSON object: {error}.") from None
        if not isinstance(record, dict):
            raise BigspaceError(f"{origin.url}, line {number}, is not a JSON object.")
        yield document_from_record(record, number, origin, settings)


JSONL = Format((".jsonl", ".ndjson", ".json"), split_lines, _read)
