"""Counts made elsewhere: lines of `target context count`, parted by tabs, commas, semicolons or spaces."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import CorpusConfig
from bigspace.corpus.formats.base import Chunk, Document, Format, Origin, decode, split_lines
from bigspace.corpus.pieces import normalize
from bigspace.errors import BigspaceError

COLUMNS = ("target", "context", "count")
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
HEADER_LINES = 5


def _layout(separator: str) -> str:
    """A line's pattern. A field may be quoted as spreadsheets do it."""
    if separator == " ":
        return rf'^\s*(?P<target>"[^"]+"|\S+) +(?P<context>"[^"]+"|\S+) +(?P<count>{NUMBER})\s*$'
    field = rf'"(?:[^"]|"")+"|[^{separator} ](?:[^{separator}]*[^{separator} ])?'
    gap = f" *{separator} *"
    return rf'^ *(?P<target>{field}){gap}(?P<context>{field}){gap}"?(?P<count>{NUMBER})"?[\s{separator}]*$'


def read_triples(chunk: Chunk, origin: Origin, settings: CorpusConfig) -> pa.Table:
    lines = pc.split_pattern(pa.array([normalize(decode(chunk, origin, settings))]), "\n").values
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
    if (broken := pc.index(fields[header:].is_null(), True).as_py()) >= 0:
        line = chunk.line + filled[header + broken].as_py()
        raise BigspaceError(
            f"{origin.url}, line {line}: expected a target, a context and a count of 0 or more with a decimal "
            f"point, but found {lines[header + broken].as_py()[:80]!r}."
        )
    targets, contexts, counts = fields[header:].flatten()
    return pa.table([_unquoted(targets), _unquoted(contexts), counts.cast(pa.float64())], names=COLUMNS)


def _no_text(chunk: Chunk, origin: Origin, _: CorpusConfig) -> Iterator[Document]:
    """Each chunk is a document, so that `corpus.where` can choose by `source`."""
    yield Document("", origin.name, chunk.line)


def _unquoted(words: pa.Array) -> pa.Array:
    encoded = words.dictionary_encode()
    inner = pc.replace_substring(pc.utf8_slice_codeunits(encoded.dictionary, 1, -1), '""', '"')
    names = pc.if_else(pc.match_substring_regex(encoded.dictionary, '^".+"$'), inner, encoded.dictionary)
    return names.take(encoded.indices)


TRIPLES = Format((".triples",), split_lines, _no_text)
