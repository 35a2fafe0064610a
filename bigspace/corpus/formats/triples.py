"""Counts made elsewhere: lines of `target context count`, parted by tabs, commas, semicolons or spaces."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.formats.base import Chunk, Document, Format, Reading, clean, split_lines
from bigspace.corpus.pieces import normalize
from bigspace.corpus.spans import respell
from bigspace.corpus.tokens import Annotated

NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
HEADER_LINES = 5


def _layout(separator: str) -> str:
    """A line's pattern. A field may be quoted as spreadsheets do it."""
    if separator == " ":
        return rf'^\s*(?P<target>"[^"]+"|\S+) +(?P<context>"[^"]+"|\S+) +(?P<count>{NUMBER})\s*$'
    field = rf'"(?:[^"]|"")+"|[^{separator} ](?:[^{separator}]*[^{separator} ])?'
    gap = f" *{separator} *"
    return rf'^ *(?P<target>{field}){gap}(?P<context>{field}){gap}"?(?P<count>{NUMBER})"?[\s{separator}]*$'


def _read(chunk: Chunk, reading: Reading) -> tuple[list[Document], Annotated]:
    """Each chunk is a document, so that `corpus.where` can choose by `source`."""
    lines = pc.split_pattern(pa.array([normalize(clean(chunk, reading).decode())]), "\n").values
    filled = pc.indices_nonzero(pc.match_substring_regex(lines, r"[^\s,;]"))
    lines = lines.take(filled)

    def fitting(separator: str) -> int:
        return pc.sum(pc.match_substring_regex(lines[:1000], _layout(separator)), min_count=0).as_py()

    fields = pc.extract_regex(lines, _layout(max("\t;, ", key=fitting)))
    # A title or header comes first, and has no number where the count would be.
    header = 0
    while chunk.line == 1 and header < min(HEADER_LINES, len(lines)) and not fields[header].is_valid:
        if pc.match_substring_regex(lines[header], rf"[\t;,]\s*-?{NUMBER}\s*$|^\S+ \S+ -{NUMBER}$").as_py():
            break
        header += 1
    if header == len(lines):
        header = 0
    counts = pc.struct_field(fields, "count").cast(pa.float64())
    is_sound = pc.is_finite(counts).fill_null(False).to_numpy(zero_copy_only=False, writable=True)
    for broken in np.flatnonzero(~is_sound[header:]) + header:
        reading.reject(
            chunk.line + filled[broken].as_py(),
            "expected a target, a context and a count of 0 or more with a decimal point, "
            f"but found {lines[broken].as_py()[:80]!r}.",
        )
    targets, contexts, _ = fields.filter(is_sound).flatten()
    columns = {"target": _unquoted(targets), "context": _unquoted(contexts), "count": counts.filter(is_sound)}
    starts = np.zeros(1, np.int64)
    return [Document(b"", reading.name, chunk.line)], Annotated(columns, starts, starts, starts)


def _unquoted(words: pa.Array) -> pa.Array:
    return respell(words.dictionary_encode(), lambda lines: re.sub('(?m)^"|"$', "", lines).replace('""', '"'), '^".+"$')


TRIPLES = Format("triples", split_lines, read_tokens=_read)
