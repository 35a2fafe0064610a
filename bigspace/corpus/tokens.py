"""The token and document tables of one shard: their columns, and how they are written as Parquet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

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
# The column that makes each level what it is. Its other columns are kept where the input or the model has them.
DEFINING_COLUMN = {"tokens": "form", "lemmas": "lemma", "dependencies": "head", "entities": "entity"}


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

    @classmethod
    def empty(cls, columns: Sequence[str]) -> Self:
        types = {"space": pa.bool_(), "head": pa.int32(), "count": pa.float64()}
        text, none = pa.dictionary(pa.int32(), pa.string()), np.empty(0, np.int64)
        return cls({name: pa.array([], types.get(name, text)) for name in columns}, none, none, none)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


def concatenate(parts: Sequence[Annotated]) -> Annotated:
    if len(parts) == 1:
        return parts[0]
    before = np.cumsum([0, *map(len, parts)])
    columns = {name: pa.concat_arrays([part.columns[name] for part in parts]) for name in parts[0].columns}
    starts = (
        np.concatenate([getattr(part, name) + offset for part, offset in zip(parts, before, strict=False)])
        for name in ("document_starts", "paragraph_starts", "sentence_starts")
    )
    return Annotated(columns, *starts)


def token_table(annotated: Annotated, keys: np.ndarray, first_number: int) -> pa.Table:
    """Adds each token's document key, and the numbers of its paragraph and sentence in that document.

    The first document's numbers begin at `first_number`, the others' at 0.
    """
    size, document_starts = len(annotated), annotated.document_starts
    positions = {"document": np.repeat(keys, np.diff(document_starts, append=size))}

    def numbered(starts: np.ndarray) -> np.ndarray:
        document = np.searchsorted(document_starts, starts, side="right") - 1
        numbers = np.arange(len(starts)) - np.searchsorted(starts, document_starts)[document]
        numbers[document == 0] += first_number
        return np.repeat(numbers, np.diff(starts, append=size))

    positions["paragraph"] = numbered(annotated.paragraph_starts)
    same = annotated.sentence_starts is annotated.paragraph_starts
    positions["sentence"] = positions["paragraph"] if same else numbered(annotated.sentence_starts)
    table = pa.table(positions | annotated.columns)
    # Parquet is much quicker with columns that are declared to have no gaps.
    return pa.table(table.columns, schema=pa.schema(column.with_nullable(False) for column in table.schema))


def document_table(rows: Sequence[tuple[int, str, str, Mapping[str, Any]]]) -> pa.Table:
    """From rows of key, id, source and the input's other fields."""
    keys, ids, sources, fields = zip(*rows, strict=True) if rows else ((), (), (), ())
    columns = {
        "document": pa.array(keys, pa.int64()),
        "id": _strings(ids),
        "source": _strings(sources),
    }
    for name in dict.fromkeys(name for record in fields for name in record):
        values = [record.get(name) for record in fields]
        if any(value is not None for value in values):
            columns[valid_text(f"input_{name}" if name in columns else name)] = _field_array(values)
    return pa.table(columns)


def _field_array(values: list[Any]) -> pa.Array:
    """Nested and mixed values become JSON text, which every shard can agree on."""
    try:
        array = pa.array(values)
        if not pa.types.is_nested(array.type):
            return array
    except (pa.ArrowException, OverflowError, UnicodeError):
        pass
    return _strings([v if isinstance(v, str | None) else json.dumps(v, default=str) for v in values])


def _strings(values: Sequence[str | None]) -> pa.Array:
    try:
        return pa.array(values, pa.string())
    except UnicodeError:
        return pa.array([value and valid_text(value) for value in values], pa.string())


def valid_text(text: str) -> str:
    """With an escape for each lone surrogate, as JSON and the names of files may have them."""
    return text.encode(errors="backslashreplace").decode()


def to_parquet(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    counters = [name for name in POSITION_COLUMNS if name in table.column_names]
    pq.write_table(
        table,
        sink,
        compression="zstd",
        compression_level=1,
        row_group_size=2**23,
        write_batch_size=2**14,
        use_dictionary=[name for name in table.column_names if name not in counters],
        column_encoding=dict.fromkeys(counters, "DELTA_BINARY_PACKED"),
        dictionary_pagesize_limit=2**28,
        write_statistics=False,
        write_page_checksum=True,
    )
    return sink.getvalue()
