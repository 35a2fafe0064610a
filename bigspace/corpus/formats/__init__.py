"""The input formats. A new one is a module with a `Format`, and an entry here."""

import re

from bigspace.corpus.formats import (
    conllu,
    delimited,
    jsonl,
    parquet,
    tagged,
    text,
    triples,
    vertical,
    web,
    wikipedia,
)
from bigspace.corpus.formats.base import Format

FORMATS: dict[str, Format] = {
    "text": text.TEXT,
    "lines": text.LINES,
    "jsonl": jsonl.JSONL,
    "parquet": parquet.PARQUET,
    "csv": delimited.CSV,
    "tsv": delimited.TSV,
    "html": web.HTML,
    "wet": web.WET,
    "warc": web.WARC,
    "wikipedia": wikipedia.WIKIPEDIA,
    "conllu": conllu.CONLLU,
    "vertical": vertical.VERTICAL,
    "tagged": tagged.TAGGED,
    "triples": triples.TRIPLES,
}
_NAMES = re.compile("|".join(rf"\.(?P<{name}>{form.names})$" for name, form in FORMATS.items()))


def format_of(file_name: str) -> str | None:
    """The format that a lower-case file name, less its compression, stands for. No extension means text."""
    if "." not in file_name:
        return "text"
    found = _NAMES.search(file_name)
    return found.lastgroup if found else None
