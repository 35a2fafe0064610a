"""Parquet: a document a row, with the text in one of its columns."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from bigspace.corpus.formats.base import (
    Broken,
    Chunk,
    Document,
    Format,
    Reading,
    documents_from_records,
    find_field,
    no_text_field,
)
from bigspace.corpus.formats.streams import check_expansion, seekable, translated_errors

ROWS_AT_A_TIME = 64


def _split(stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    """By rows, since one row group may be the whole file."""
    held: list[pa.RecordBatch] = []
    held_bytes = total = 0
    row = 1
    with seekable(stream) as source, translated_errors(reading.url, lambda: row if row > 1 else None):
        if not (stored := source.seek(0, 2)):
            return
        file = pq.ParquetFile(source, buffer_size=2**20, page_checksum_verification=True)
        if find_field(names := file.schema_arrow.names, reading.settings.text_field) is None:
            raise Broken(no_text_field(names, reading.settings))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_expansion(sum(group.total_byte_size for group in groups), stored, reading)
        for batch in file.iter_batches(batch_size=ROWS_AT_A_TIME, use_threads=False):
            held.append(batch := _plain(batch))
            held_bytes += batch.nbytes
            check_expansion(total + held_bytes, stored, reading)
            if held_bytes >= size:
                yield _chunk(held, row)
                row, total = row + sum(map(len, held)), total + held_bytes
                held, held_bytes = [], 0
        if held:
            yield _chunk(held, row)


def _plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Without dictionaries, so that its size says how much text it holds."""
    columns = [column.dictionary_decode() if pa.types.is_dictionary(column.type) else column for column in batch]
    return pa.record_batch(columns, names=batch.schema.names)


def _chunk(batches: list[pa.RecordBatch], row: int) -> Chunk:
    table, sink = pa.Table.from_batches(batches).combine_chunks(), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return Chunk(sink.getvalue().to_pybytes(), row)


def _read(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    try:
        rows = pa.ipc.open_stream(chunk.data).read_all().to_pylist()
    except (ValueError, OverflowError, pa.ArrowException) as error:
        raise Broken(f"the rows from here on hold a value that cannot be read ({error}).", chunk.line) from None
    return documents_from_records(enumerate(rows, chunk.line), reading)


PARQUET = Format("parquet|pq", _split, _read, binary=True, rewrites=True)
