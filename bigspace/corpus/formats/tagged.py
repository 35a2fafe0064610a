"""Tagged text such as `The/DT dog/NN`: a sentence a line, a document a file."""

import numpy as np
import pyarrow as pa

from bigspace.corpus.formats.base import Chunk, Document, Format, Reading, clean, split_document_at_lines
from bigspace.corpus.formats.grid import column_places, fill_lemmas
from bigspace.corpus.spans import each, renamed
from bigspace.corpus.tokens import Annotated
from bigspace.corpus.whitespace import sentence_per_line, tokenize


def _read(chunk: Chunk, reading: Reading) -> tuple[list[Document], Annotated]:
    separator = reading.settings.tag_separator
    names = reading.settings.columns or ["form", "pos"]
    tokens, line_starts, _ = tokenize([clean(chunk, reading)])
    parts = [token.rsplit(separator, len(names) - 1) for token in tokens.dictionary.to_pylist()]
    is_whole = [len(fields) == len(names) and all(fields) for fields in parts]
    if not all(is_whole):
        broken = np.flatnonzero(~each(tokens, is_whole))
        lines, first = np.unique(np.searchsorted(line_starts, broken, side="right") - 1, return_index=True)
        for line, token in zip(lines.tolist(), tokens.take(broken[first]).to_pylist(), strict=True):
            reading.reject(
                chunk.line + line,
                f"{token[:40]!r} is not {separator.join(names)}. Check corpus.tag_separator and corpus.columns.",
            )
        lengths = np.diff(line_starts, append=len(tokens))
        tokens = tokens.filter(np.repeat(~np.isin(np.arange(len(lengths)), lines), lengths))
        lengths[lines] = 0
        line_starts = np.cumsum(lengths) - lengths
    columns = {}
    for name, place in column_places(names, ("form", "lemma", "pos", "tag")).items():
        # The Penn Treebank writes 1\/2/CD.
        values = [fields[place].replace("\\/", "/") if place < len(fields) else "_" for fields in parts]
        columns[name] = renamed(tokens, pa.array(values, pa.string()))
    annotated = sentence_per_line(fill_lemmas(columns), line_starts, np.zeros(1, np.int64))
    return [Document(b"", reading.name, 1)], annotated


TAGGED = Format("tagged|pos", split_document_at_lines, read_tokens=_read)
