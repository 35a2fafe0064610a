"""Files with a token on each line and its annotation in columns: what CoNLL-U and vertical text share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.formats.base import Chunk, Continues, Cut, Document, Reading, clean
from bigspace.corpus.pieces import normalize
from bigspace.corpus.spans import NOT_PLAIN, PADDING, each, encode_spans, matches, respell
from bigspace.corpus.tokens import COLUMNS_AT_LEVEL, Annotated
from bigspace.errors import BigspaceError, unknown
from bigspace.jit import kernel

UNSET = "_"
NO_LEMMA = r"^(_|<unknown>|\(unknown\))$"
ALIASES = {"word": "form", "id": "index", "deprel": "relation"}


class Grid:
    """A chunk's lines and their tab-separated fields."""

    def __init__(self, chunk: Chunk, reading: Reading) -> None:
        self.data = np.frombuffer(b"\n".join([clean(chunk, reading), PADDING]), np.uint8)
        # Pages that are never written cost no memory.
        self._starts, first = np.empty(len(self.data), np.uint32), np.empty(len(self.data), np.uint32)
        self._first = first[: _find_fields(self.data[: -len(PADDING)], self._starts, first) + 1]
        self.widths = np.diff(self._first)
        self.first_bytes = self.data[self._starts[self._first[:-1]]]

    def lines(self, rows: np.ndarray) -> pa.DictionaryArray:
        return encode_spans(self.data, self._starts[self._first[rows]], self._starts[self._first[rows + 1]] - 1)

    def raw(self, rows: np.ndarray, place: int) -> pa.DictionaryArray:
        """One field of each line in `rows`; the last, of a line that is too short."""
        return encode_spans(self.data, *_field_spans(self._starts, self._first, rows, place))

    def text(self, rows: np.ndarray, place: int) -> pa.DictionaryArray:
        return respell(self.raw(rows, place), _tidied, NOT_PLAIN)

    def numbers(self, rows: np.ndarray, place: int) -> np.ndarray:
        """-1 where the field is no whole number."""
        column = self.raw(rows, place)
        names = pc.utf8_trim_whitespace(column.dictionary)
        return each(column, pc.if_else(pc.match_substring_regex(names, r"^\d{1,9}$"), names, "-1").cast(pa.int64()))

    def blank(self) -> np.ndarray:
        """For each line, whether it holds nothing but white space."""
        is_blank = self.first_bytes <= ord(" ")
        is_blank[is_blank] = matches(self.lines(np.flatnonzero(is_blank)), r"^\s*$")
        return is_blank


@kernel
def _find_fields(data: np.ndarray, starts: np.ndarray, first: np.ndarray) -> int:
    """Writes where each field starts and each line's first field, both with one more. Returns the number of lines."""
    fields = lines = np.uint64(1)
    starts[0] = first[0] = 0
    for at in range(len(data)):
        byte = data[at]
        starts[fields], first[lines] = at + 1, fields
        fields += np.uint64((byte == 9) | (byte == 10))
        lines += np.uint64(byte == 10)
    return int(np.int64(lines)) - 1


@kernel
def _field_spans(starts: np.ndarray, first: np.ndarray, rows: np.ndarray, place: int) -> tuple[np.ndarray, np.ndarray]:
    begins, ends = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint32)
    for i, row in enumerate(rows):
        number = min(first[row] + place, first[row + 1] - 1)
        begins[i], ends[i] = starts[number], starts[number + 1] - 1
    return begins, ends


@dataclass
class Layout:
    """The lines that are tokens, and those at which something new begins. `faults` marks broken tokens."""

    rows: np.ndarray
    documents: dict[int, dict[str, Any]]  # with their fields
    paragraphs: np.ndarray
    sentences: np.ndarray
    faults: list[tuple[np.ndarray, str]] = field(default_factory=list)

    def starts(self, *marks: np.ndarray) -> np.ndarray:
        """The tokens that come first after `marks`, or in their document."""
        is_start = np.zeros(len(self.rows) + 1, bool)
        is_start[np.searchsorted(self.rows, np.concatenate([np.array([0, *self.documents]), *marks]))] = True
        return np.flatnonzero(is_start[:-1])

    def sentence_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """For each token, the first token of its sentence and the sentence's length."""
        starts = self.starts(self.paragraphs, self.sentences)
        lengths = np.diff(starts, append=len(self.rows))
        return np.repeat(starts, lengths), np.repeat(lengths, lengths)

    def head_offsets(self, heads: np.ndarray, numbers: np.ndarray | None) -> pa.Array:
        """`heads` holds 0 for a root, else one of the tokens' `numbers`, which by default count from 1."""
        first, length = self.sentence_bounds()
        tokens = np.arange(len(heads))
        numbers = tokens - first + 1 if numbers is None else numbers
        offsets = np.where(heads == 0, 0, heads - numbers)
        targets = np.clip(tokens + offsets, first, first + length - 1)
        is_wrong = (heads != 0) & ((heads < 0) | (targets != tokens + offsets) | (numbers[targets] != heads))
        self.faults.append((is_wrong, "the head is no word of this sentence. To do without, set parse.level = lemmas."))
        return pa.array(offsets.astype(np.int32))


def _tidied(names: str) -> str:
    return "\n".join([" ".join(name.split()) or UNSET for name in normalize(names).split("\n")])


def wants(reading: Reading, column: str) -> bool:
    return column in (reading.columns or COLUMNS_AT_LEVEL[reading.config.parse.level or "entities"])


def column_places(names: Sequence[str], known: Sequence[str]) -> dict[str, int]:
    """Where `corpus.columns` puts each column."""
    places: dict[str, int] = {}
    for place, given in enumerate(names):
        name = ALIASES.get(given.lower(), given.lower())
        if name not in (*known, UNSET):
            raise unknown("name in corpus.columns", given, [*known, UNSET])
        if name != UNSET and places.setdefault(name, place) != place:
            raise BigspaceError(f"corpus.columns names {name} twice. Write _ for a column that is not needed.")
    if "form" not in places or ("head" in places) != ("relation" in places):
        raise BigspaceError("corpus.columns must name form, and head and relation both or neither.")
    if "tag" in places and "pos" not in places:
        places["pos"] = places.pop("tag")
    return places


def fill_lemmas(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """A word whose lemma is unknown is its own."""
    if "lemma" not in columns or not (missing := matches(columns["lemma"], NO_LEMMA)).any():
        return columns
    both = pa.concat_arrays([columns["lemma"], columns["form"].filter(missing)])
    picked = np.arange(len(missing))
    picked[missing] = np.arange(len(missing), len(both))
    return columns | {"lemma": both.take(picked)}


def assemble(
    layout: Layout, columns: dict[str, pa.Array], chunk: Chunk, reading: Reading
) -> tuple[list[Document], Annotated]:
    """The documents and tokens, without the sentences that have a fault."""
    if chunk.continues != "nothing":
        layout.documents = {}
    fields_at = layout.documents
    if len(layout.rows) and (not fields_at or layout.rows[0] < min(fields_at)):
        fields_at = {-1: {"id": reading.name}} | fields_at
    if any(is_wrong.any() for is_wrong, _ in layout.faults):
        sentence_of = layout.sentence_bounds()[0]
        fault_of = np.select([is_wrong for is_wrong, _ in layout.faults], range(len(layout.faults)), -1)
        faulty = np.flatnonzero(fault_of >= 0)
        sentences, first = np.unique(sentence_of[faulty], return_index=True)
        for token in faulty[first]:
            reading.reject(chunk.line + int(layout.rows[token]), layout.faults[fault_of[token]][1])
        kept = ~np.isin(sentence_of, sentences)
        layout.rows = layout.rows[kept]
        columns = {name: column.filter(kept) for name, column in columns.items()}
    documents: list[Document] = []
    for row, fields in fields_at.items():
        line = chunk.line + row
        identity = fields.pop(reading.settings.id_field, None) or fields.pop("id", None) or f"{reading.name}:{line}"
        # A document that is cut into chunks has one key in all of them.
        documents.append(Document(b"", identity, line if documents else chunk.opened, fields))
    sentence_starts = layout.starts(layout.paragraphs, layout.sentences)
    paragraph_starts = sentence_starts if reading.settings.paragraphs == "line" else layout.starts(layout.paragraphs)
    document_starts = np.searchsorted(layout.rows, np.array(list(fields_at), np.int64))
    return documents, Annotated(fill_lemmas(columns), document_starts, paragraph_starts, sentence_starts)


def gap_pattern(markup: bytes) -> re.Pattern[bytes]:
    """For the lines between two tokens, each of which is blank or matches `markup`."""
    line = rb"(?:%s|[ \t\r]*+)\n" % markup
    return re.compile(rb"\n(?!%s)[^\n]*+(\n(?:%s)*+)(?=([^\n]*+)\n)" % (line, line))


def cut_between_sentences(
    buffer: bytearray,
    size: int,
    continues: Continues,
    document: re.Pattern[bytes],
    gap: re.Pattern[bytes],
    classify: Callable[[bytes, bytes], Continues | None],
) -> Cut:
    """Cuts between documents. One that is longer than a chunk gets chunks that hold no other.

    `document` matches the line end before a document's first line. `classify` is given a gap and the
    line after it, and says what a chunk that began there would continue, or None inside a sentence.
    """
    inner: Cut = None
    position, limit = size, len(buffer)
    while not inner and (found := gap.search(buffer, position)):
        position = found.end() - 1
        if then := "nothing" if document.search(found[1]) else classify(found[1], found[2]):
            inner, limit = (found.start(1) + 1, then), found.end()
    starts = [found.start() + 1 for found in document.finditer(buffer, 0, limit)]
    if starts:
        return starts[-1 if continues == "nothing" else 0], "nothing"
    return inner
