"""Text that is tokenised already: spaces part tokens, and each line is a sentence and a paragraph."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.pieces import normalize
from bigspace.corpus.spans import NOT_PLAIN, PADDING, each, encode_spans, respell
from bigspace.corpus.tokens import Annotated
from bigspace.jit import kernel

IS_SPACE = np.array([normalize(chr(point)).isspace() for point in range(0x3001)])  # none lies beyond
SPACE, LETTER, LINE_END, MAY_BEGIN_SPACE = range(4)


def _byte_kinds() -> np.ndarray:
    kinds = np.full(256, LETTER, np.uint8)
    for point in np.flatnonzero(IS_SPACE):
        kinds[chr(point).encode()[0]] = SPACE if point < 128 else MAY_BEGIN_SPACE
    kinds[list(b"\r\n")] = LINE_END
    return kinds


KINDS = _byte_kinds()


def tokenize(texts: Sequence[bytes]) -> tuple[pa.DictionaryArray, np.ndarray, np.ndarray]:
    """The normalised tokens, and how many of them come before each line and before each text."""
    data = np.frombuffer(b"\n".join([*texts, PADDING]), np.uint8)
    # Pages that are never written cost no memory.
    edges, lines = np.empty(len(data) + 1, np.uint32), np.empty(len(data) + 1, np.uint32)
    edge_count, line_count = _find_tokens(data, KINDS, IS_SPACE, edges, lines)
    starts, ends, line_starts = edges[0:edge_count:2], edges[1:edge_count:2], lines[:line_count].astype(np.int64)
    forms = respell(encode_spans(data, starts, ends), normalize, NOT_PLAIN)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 1
    text_starts = _count_below(starts, np.cumsum(lengths) - lengths)
    if pc.any(is_empty := pc.equal(forms.dictionary, "")).as_py():  # a soft hyphen on its own
        dropped = each(forms, is_empty)
        forms, empty = forms.filter(~dropped), np.flatnonzero(dropped)
        line_starts, text_starts = (counts - np.searchsorted(empty, counts) for counts in (line_starts, text_starts))
    return forms, line_starts, text_starts


def sentence_per_line(columns: dict[str, pa.Array], line_starts: np.ndarray, text_starts: np.ndarray) -> Annotated:
    space = np.ones(len(columns["form"]), bool)
    starts = line_starts[np.diff(line_starts, append=len(space)) > 0]
    space[starts - 1] = False
    spaces = pa.Array.from_buffers(pa.bool_(), len(space), [None, pa.py_buffer(np.packbits(space, bitorder="little"))])
    return Annotated(columns | {"space": spaces}, text_starts, starts, starts)


def split_on_whitespace(texts: Sequence[bytes]) -> Annotated:
    forms, line_starts, text_starts = tokenize(texts)
    return sentence_per_line({"form": forms}, line_starts, text_starts)


@kernel
def _count_below(starts: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """NumPy's own would copy `starts`."""
    return np.searchsorted(starts, positions)


@kernel
def _find_tokens(
    data: np.ndarray, kinds: np.ndarray, is_space: np.ndarray, edges: np.ndarray, line_starts: np.ndarray
) -> tuple[int, int]:
    """Writes each token's start and end to `edges`, without a branch for ordinary bytes."""
    one = np.uint64(1)
    at = count = inside = np.uint64(0)
    line_starts[0], lines = 0, 1
    while at < np.uint64(len(data)):
        kind = np.uint64(kinds[data[at]])
        edges[count] = at
        if kind > one:
            if kind == LINE_END:
                kind = np.uint64(SPACE)
                line_starts[lines] = (count + one) >> one
                lines += 1
            else:
                lead, second, third = int(data[at]), data[at + one] & 63, data[at + one + one] & 63
                point = (lead & 31) << 6 | second if lead < 0xE0 else (lead & 15) << 12 | second << 6 | third
                kind = np.uint64(SPACE if point < len(is_space) and is_space[point] else LETTER)
                at += np.uint64(1 if lead < 0xE0 else 2)
        count += kind ^ inside
        inside = kind
        at += one
    return int(count), lines
