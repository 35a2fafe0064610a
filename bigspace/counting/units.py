"""How a token, or an entry of a word list, is spelled in each `terms.unit`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.counting.coded import lower
from bigspace.errors import BigspaceError

POS_SEPARATOR = "_"


def stemmer(language: str | None) -> Any:
    import Stemmer

    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:
        known = ", ".join(Stemmer.algorithms())
        raise BigspaceError(f"No Snowball stemmer for {language!r}. Set terms.language to one of: {known}.") from None


def source_column(unit: str | None) -> str:
    return "lemma" if unit in ("lemma", "lemma_pos") else "form"


def spell(names: pa.Array, unit: str | None, language: str | None) -> pa.Array:
    """Forms or lemmas as the unit has them, short of a part of speech."""
    if unit == "form":
        return names
    if unit == "stem":
        return pa.array(stemmer(language).stemWords(lower(names).to_pylist()), pa.string())
    return lower(names)


def listed(terms: pa.Array, entries: Sequence[str], unit: str | None, language: str | None) -> np.ndarray:
    """Which terms a word list names."""
    return _among(_readings(terms, unit), _spellings(entries, unit, language))


def unmatched(entries: Sequence[str], terms: pa.Array, unit: str | None, language: str | None) -> list[str]:
    """The entries of a word list that name none of `terms`."""
    found = _among(_spellings(entries, unit, language), _readings(terms, unit))
    return [entry for entry, is_found in zip(entries, found, strict=True) if not is_found]


def _spellings(entries: Sequence[str], unit: str | None, language: str | None) -> list[pa.Array]:
    given = pa.array(entries, pa.string())
    joined = pc.replace_substring(given, " ", "_")
    return [given, joined, spell(joined, unit, language)]


def _readings(terms: pa.Array, unit: str | None) -> list[pa.Array]:
    return [terms, lower(terms), without_pos(terms)] if unit == "lemma_pos" else [terms]


def _among(variants: list[pa.Array], others: list[pa.Array]) -> np.ndarray:
    known = pa.concat_arrays(others)
    return np.any([np.asarray(pc.is_in(variant, known)) for variant in variants], axis=0)


def without_pos(terms: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(terms, f"{POS_SEPARATOR}[^{POS_SEPARATOR}]*$", "")
