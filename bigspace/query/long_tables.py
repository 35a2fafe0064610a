"""Writing tables that are too long to hold, batch by batch, as Parquet or delimited text."""

from collections.abc import Iterable, Mapping, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.store.location import Path
from bigspace.store.tables import as_text, create_file, is_csv


def write_lines(file: IO[bytes], fields: Sequence[pa.Array | np.ndarray], separator: str) -> None:
    """Numbers get the fewest digits that read back as the same number."""
    texts = [pc.cast(field, pa.string()) for field in fields]
    lines = pc.binary_join_element_wise(pc.binary_join_element_wise(*texts, separator), "", "\n")
    if len(lines):
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def write_long(
    path: Path, names: Mapping[str, Sequence[str] | None], batches: Iterable[Sequence[np.ndarray]], *, parquet: bool
) -> None:
    """A column that has `names` comes as numbers among them. Only a CSV file is made safe for spreadsheets."""
    separator = "," if is_csv(path) else "\t"

    def field(word: str) -> str:
        word = as_text(word) if separator == "," else word
        needs_quotes = word != word.strip(" ") or any(sign in word for sign in (separator, '"', "\n", "\r"))
        return '"{}"'.format(word.replace('"', '""')) if needs_quotes else word

    labels = [
        None if words is None else pa.array(words if parquet else list(map(field, words)), pa.string())
        for words in names.values()
    ]
    filled = (
        [values if words is None else words.take(values) for words, values in zip(labels, batch, strict=True)]
        for batch in batches
    )
    if parquet:
        write_parquet(path, (pa.table(columns, list(names)) for columns in filled))
        return
    with create_file(path) as file:
        file.write(f"{separator.join(names)}\n".encode("utf-8-sig" if separator == "," else "utf-8"))
        for columns in filled:
            write_lines(file, columns, separator)


def write_parquet(path: Path, tables: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    tables = iter(tables)
    first = next(tables)
    texts = [field.name for field in first.schema if field.type == pa.string()]
    with (
        create_file(path) as file,
        pq.ParquetWriter(file, first.schema, compression="zstd", use_dictionary=texts) as writer,
    ):
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
