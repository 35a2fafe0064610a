"""The terms in a text that a user types. The space's own table of forms lemmatises it, so no parser is loaded."""

import re
import unicodedata
from itertools import groupby

import numpy as np

from bigspace.corpus.pieces import normalize
from bigspace.errors import BigspaceError
from bigspace.query.lookup import Lookup

LONGEST_MULTIWORD = 5
CLITIC = re.compile(r"(?i)(?<=\w)(n't|'(?:s|re|ve|ll|d|m))$")


def _is_punctuation(character: str) -> bool:
    return unicodedata.category(character).startswith("P") and character != "_"


def tokenize(lookup: Lookup, text: str) -> list[str]:
    """Cuts at white space, and at punctuation unless the space knows the piece with it, as it may "U.S."."""
    tokens = []
    for chunk in normalize(text).split():
        core = chunk.strip("".join(filter(_is_punctuation, chunk)))
        if not core:
            continue
        for piece in filter(None, CLITIC.split(core)):
            if "." in piece and f"{piece}." in chunk and lookup.reading(f"{piece}.") >= 0:
                tokens.append(f"{piece}.")
            elif lookup.reading(piece) >= 0:
                tokens.append(piece)
            else:
                tokens += ["".join(run) for is_mark, run in groupby(piece, _is_punctuation) if not is_mark]
    return tokens


def terms_in(lookup: Lookup, text: str) -> tuple[list[str], np.ndarray]:
    """The words of the text, with the space's multiword terms as one, and each one's row or -1."""
    tokens, words, rows, start = tokenize(lookup, text), [], [], 0
    while start < len(tokens):
        for stop in range(min(len(tokens), start + (LONGEST_MULTIWORD if lookup.has_multiwords else 1)), start, -1):
            word = " ".join(tokens[start:stop])
            if (row := lookup.reading(word)) >= 0:
                break
        words.append(word)
        rows.append(row)
        start = stop
    return words, np.array(rows, np.int64)


def no_known_word(text: str) -> BigspaceError:
    return BigspaceError(f"No word of {text[:60]!r} has a vector in this space. Try other words.")
