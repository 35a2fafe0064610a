"""Parquet: a document a row, with the text in one of its columns."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from bigspace.config import Config, CorpusConfig
from bigspace.corpus.formats.base import Chunk, Document, Format, Origin, document_from_record
from bigspace.errors import BigspaceError


def _split(stream: BinaryIO, size: int, origin: Origin, _: Config) -> Iterator[Chunk]:
    """By rows, since one row group may be the whole file."""
    file = pq.ParquetFile(stream if stream.seekable() else pa.BufferReader(stream.read()), buffer_size=2**20)
    held: list[pa.RecordBatch] = []
    held_bytes, row = 0, 1
    for batch in file.iter_batches(batch_size=64, use_threads=False):
        held.append(batch)
        held_bytes += batch.nbytes
        if held_bytes >= size:
            yield _chunk(held, row)
            row += sum(map(len, held))
            held, held_bytes = [], 0
    if held:
        yield _chunk(held, row)


def _chunk(batches: list[pa.RecordBatch], row: int) -> Chunk:
    sink = pa.BufferOutputStream()
    # Plain values, so that the chunk's size says how much text it holds.
    pq.write_table(pa.Table.from_batches(batches), sink, compression="none", use_dictionary=False)
    return Chunk(sink.getvalue().to_pybytes(), row)


def _read(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> Iterator[Document]:
    try:
        rows = pq.ParquetFile(pa.BufferReader(chunk.data)).read(use_threads=False).to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise BigspaceError(f"Cannot read {origin.url} as Parquet: {error}") from None
    for number, record in enumerate(rows, chunk.line):
        yield document_from_record(record, number, origin, settings)


PARQUET = Format((".parquet", ".pq"), _split, _read, binary=True)
