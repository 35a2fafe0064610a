"""Writing a space's vectors, scores or counts in the formats that other tools read."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.errors import BigspaceError, unknown
from bigspace.query.base import BaseSpace
from bigspace.query.long_tables import write_lines, write_long, write_parquet
from bigspace.query.parallel import slices, spread
from bigspace.query.rows import Rows, dense, sparse
from bigspace.query.vector_files import escape
from bigspace.store.location import Path
from bigspace.store.tables import create_file

MATRICES = {"vectors": "vectors/vectors", "scores": "scores", "counts": "counts"}
MOST_DENSE_CELLS = 2**31
CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class _Export:
    space: BaseSpace
    source: Rows
    path: str

    @property
    def columns(self) -> list[str]:
        return (
            [f"dim{i}" for i in range(self.source.shape[1])] if self.source.is_dense else self.space.features.tolist()
        )

    def beside(self, suffix: str) -> str:
        return f"{os.path.splitext(self.path)[0]}{suffix}"

    def vectors(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Row numbers and their dense vectors. A word without a vector is left out."""
        for start, block, filled in self.source.blocks():
            rows = np.flatnonzero(filled)
            for part in slices(len(rows), max(1, CELLS_AT_ONCE // block.shape[1])):
                yield start + rows[part], dense(block[rows[part]]).astype("<f4", copy=False)

    def cells(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        for start, block, _ in self.source.blocks():
            cells = sparse(block).tocoo()
            for part in slices(cells.nnz, CELLS_AT_ONCE):
                yield start + cells.row[part].astype(np.int64), cells.col[part], cells.data[part]

    def header(self) -> bytes:
        return f"{np.count_nonzero(self.source.filled)} {self.source.shape[1]}\n".encode()

    def word2vec(self) -> list[str]:
        return self._text(self.header(), " ")

    def glove(self) -> list[str]:
        return self._text(b"", " ")

    def _text(self, header: bytes, separator: str) -> list[str]:
        words = [pa.array(map(escape, self.space.words), pa.string())] if separator == " " else []

        def joined(vectors: np.ndarray) -> pa.Array:
            ends = np.arange(len(vectors) + 1, dtype=np.int32) * vectors.shape[1]
            return pc.binary_join(pa.ListArray.from_arrays(ends, pc.cast(vectors.ravel(), pa.string())), separator)

        with create_file(self.path) as file:
            file.write(header)
            for rows, vectors in self.vectors():
                numbers = pa.concat_arrays(list(spread(joined, [vectors[part] for part in slices(len(rows), 512)])))
                write_lines(file, [*(column.take(rows) for column in words), numbers], separator)
        return [self.path]

    def word2vec_binary(self) -> list[str]:
        with create_file(self.path) as file:
            file.write(self.header())
            for rows, vectors in self.vectors():
                records = zip(self.space.names(rows), vectors, strict=True)
                file.write(b"".join(b"%s %s\n" % (escape(word).encode(), vector.tobytes()) for word, vector in records))
        return [self.path]

    def projector(self) -> list[str]:
        """The projector wants a header only if the metadata has several columns."""
        rows, lookup = np.flatnonzero(self.source.filled), self.space.lookup
        facts = {
            name: values[rows].tolist()
            for name, values in (("frequency", lookup.frequency), ("pos", lookup.pos))
            if values is not None
        }
        lines = [["word", *facts]] * bool(facts) + [
            [escape(word, spaces=False), *rest]
            for word, *rest in zip(self.space.names(rows), *facts.values(), strict=True)
        ]
        return [
            *self._text(b"", "\t"),
            _write_text(self.beside(".metadata.tsv"), ["\t".join(map(str, line)) for line in lines]),
        ]

    def matrix_market(self) -> list[str]:
        count = sum(
            np.count_nonzero(block) if self.source.is_dense else block.nnz for _, block, _ in self.source.blocks()
        )
        rows, columns = self.source.shape
        with create_file(self.path) as file:
            file.write(f"%%MatrixMarket matrix coordinate real general\n{rows} {columns} {count}\n".encode())
            for row, column, value in self.cells():
                write_lines(file, [row + 1, column + 1, value], " ")
        labels = {".rows.txt": self.space.words, ".columns.txt": self.columns}
        return [
            self.path,
            *(
                _write_text(self.beside(name), [escape(word, spaces=False) for word in words])
                for name, words in labels.items()
            ),
        ]

    def triples(self, *, parquet: bool = False) -> list[str]:
        write_long(
            self.path, {"word": self.space.words, "context": self.columns, "value": None}, self.cells(), parquet=parquet
        )
        return [self.path]

    def parquet(self) -> list[str]:
        if not self.source.is_dense:
            return self.triples(parquet=True)
        tables = (
            pa.table(
                {
                    "word": self.space.names(rows),
                    "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
                }
            )
            for rows, vectors in self.vectors()
        )
        write_parquet(self.path, tables)
        return [self.path]


def _write_text(path: str, lines: list[str]) -> str:
    with create_file(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())
    return path


@dataclass(frozen=True)
class _Format:
    write: Callable[[_Export], list[str]]
    suffixes: tuple[str, ...] = ()
    cells: str = "all"  # which it writes: all, the "nonzero" ones, or "either"


FORMATS = {
    "word2vec": _Format(_Export.word2vec, (".vec", ".w2v", ".txt")),
    "word2vec-binary": _Format(_Export.word2vec_binary, (".bin",)),
    "glove": _Format(_Export.glove, (".glove",)),
    "matrix-market": _Format(_Export.matrix_market, (".mtx",), "nonzero"),
    "triples": _Format(_Export.triples, (".triples", ".csv"), "nonzero"),
    "parquet": _Format(_Export.parquet, (".parquet",), "either"),
    "projector": _Format(_Export.projector),
}


def export(space: BaseSpace, path: Path, to: str | None = None, *, matrix: str | None = None) -> list[str]:
    """Writes the space for other tools, and returns the names of the files.

    Parameters
    ----------
    to : word2vec, word2vec-binary, glove, matrix-market, triples, parquet or projector. By default the
        end of `path` tells.
    matrix : vectors, scores or counts. By default the vectors, but the scores for matrix-market and triples.
    """
    path = os.fspath(path)
    suffix = os.path.splitext(path.lower().removesuffix(".gz").removesuffix(".bz2"))[1]
    name = to.lower().replace("_", "-") if to else suffix[1:]
    found = FORMATS.get(name) or next((each for each in FORMATS.values() if f".{name}" in each.suffixes), None)
    if found is None:
        raise (
            unknown("format", to, FORMATS)
            if to
            else BigspaceError(f"Say which format to write with --to: {', '.join(FORMATS)}.")
        )
    if matrix is None:
        matrix = "vectors" if space.is_reduced and not (found.cells == "nonzero" and space.contexts) else "scores"
    if matrix not in MATRICES:
        raise unknown("matrix", matrix, MATRICES)
    space.check_output(path)
    source = Rows(space.store, MATRICES[matrix], memory=0)
    rows, columns = source.shape
    if found.cells == "all" and not source.is_dense and rows * columns > MOST_DENSE_CELLS:
        raise BigspaceError(
            f"That format lists every zero too, {rows:,} x {columns:,} numbers. Use matrix-market, triples or parquet."
        )
    return found.write(_Export(space, source, path))
