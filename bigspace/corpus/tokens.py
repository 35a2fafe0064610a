"""The token and document tables of one shard: their columns, and how they are written as Parquet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

POSITION_COLUMNS = ("document", "paragraph", "sentence")
_LEMMAS = ("form", "space", "lemma", "pos", "tag")
COLUMNS_AT_LEVEL = {
    "whitespace": ("form", "space"),
    "tokens": ("form", "space"),
    "lemmas": _LEMMAS,
    "dependencies": (*_LEMMAS, "head", "relation"),
    "entities": (*_LEMMAS, "head", "relation", "entity"),
    "triples": ("target", "context", "count"),
}


@dataclass
class Annotated:
    """The tokens of some documents, before they are numbered.

    `columns` has an entry a token. The three `*_starts` give the index of each unit's first token;
    `document_starts` has an entry for empty documents too.
    """

    columns: dict[str, pa.Array]
    document_starts: np.ndarray
    paragraph_starts: np.ndarray
    sentence_starts: np.ndarray


def token_table(annotated: Annotated, keys: np.ndarray, first_number: int) -> pa.Table:
    """Adds each token's document key, and the numbers of its paragraph and sentence in that document.

    The first document's numbers begin at `first_number`, the others' at 0.
    """
    size = len(next(iter(annotated.columns.values())))
    document_starts = annotated.document_starts
    positions = {"document": np.repeat(keys, np.diff(document_starts, append=size))}
    for name, starts in (("paragraph", annotated.paragraph_starts), ("sentence", annotated.sentence_starts)):
        document = np.searchsorted(document_starts, starts, side="right") - 1
        numbers = np.arange(len(starts)) - np.searchsorted(starts, document_starts)[document]
        numbers[document == 0] += first_number
        positions[name] = np.repeat(numbers, np.diff(starts, append=size))
    return pa.table(positions | annotated.columns)


def document_table(rows: Sequence[tuple[int, str, str, Mapping[str, Any]]]) -> pa.Table:
    """From rows of key, id, source and the input's other fields."""
    keys, ids, sources, fields = zip(*rows, strict=True) if rows else ((), (), (), ())
    columns = {
        "document": pa.array(keys, pa.int64()),
        "id": pa.array(ids, pa.string()),
        "source": pa.array(sources, pa.string()),
    }
    for name in dict.fromkeys(name for record in fields for name in record):
        values = [record.get(name) for record in fields]
        if any(value is not None for value in values):
            columns[f"input_{name}" if name in columns else name] = _field_array(values)
    return pa.table(columns)


def _field_array(values: list[Any]) -> pa.Array:
    """Nested and mixed values become JSON text, which every shard can agree on."""
    try:
        array = pa.array(values)
        if not pa.types.is_nested(array.type):
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    as_text = [v if isinstance(v, str | None) else json.dumps(v, default=str) for v in values]
    return pa.array(as_text, pa.string())


def to_parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    counters = [name for name in POSITION_COLUMNS if name in table.column_names]
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=1,
        row_group_size=2**23,
        use_dictionary=[name for name in table.column_names if name not in counters],
        column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        dictionary_pagesize_limit=2**28,
        write_statistics=False,
        write_page_checksum=True,
    )
    return sink.getvalue()
