"""The input formats. A new one is a module with a `Format`, and an entry here."""

from bigspace.corpus.formats import jsonl, parquet, text, triples
from bigspace.corpus.formats.base import Format

FORMATS: dict[str, Format] = {
    "text": text.TEXT,
    "lines": text.LINES,
    "jsonl": jsonl.JSONL,
    "parquet": parquet.PARQUET,
    "triples": triples.TRIPLES,
}


def format_of(file_name: str) -> str | None:
    """The format that a lower-case file name, less its compression, stands for. No extension means text."""
    if "." not in file_name:
        return "text"
    return next((name for name, form in FORMATS.items() if file_name.endswith(form.extensions)), None)
