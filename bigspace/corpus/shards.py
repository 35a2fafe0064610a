"""Making one shard: reading and annotating its parts, or copying their rows from an earlier shard."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.filters import passes
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import Broken, Document, Reading
from bigspace.corpus.job import ParseJob
from bigspace.corpus.omissions import Ledger
from bigspace.corpus.parsed import read_shard_table
from bigspace.corpus.pieces import MAX_TOKEN
from bigspace.corpus.sharding import Part
from bigspace.corpus.tokens import Annotated, concatenate, document_table, to_parquet, token_table, valid_text
from bigspace.corpus.whitespace import split_on_whitespace
from bigspace.errors import DamagedError
from bigspace.store.location import Location

TABLES = ("tokens", "documents")


def first_number(part: Part) -> int:
    """A shard cannot know how many sentences came before it, only that they were fewer than the bytes."""
    return 0 if part.continues == "nothing" else part.start or 0


def marker_of(job: ParseJob, name: str) -> Location:
    """Written last, with the shard's figures and its ledger."""
    return job.location / "shards" / f"{name}.json"


def make_shard(name: str, parts: Sequence[Part], donor: str | None = None, *, job: ParseJob) -> dict[str, Any]:
    """Returns what its marker says."""
    files = [job.location / table / f"{name}.parquet" for table in TABLES]
    if (figures := marker_of(job, name).read_json()) and all(file.exists() for file in files):
        return figures  # a finished task runs again when its worker dies
    *tables, figures = _copied(job, parts, donor) if donor else _parsed(job, parts)
    for file, table in zip(files, tables, strict=True):
        file.write(to_parquet(table))
    figures |= {"tokens": len(tables[0]), "documents": len(tables[1])}
    marker_of(job, name).write_json(figures)
    return figures


def _copied(job: ParseJob, parts: Sequence[Part], donor: str) -> tuple[pa.Table, pa.Table, dict[str, Any]]:
    try:
        tokens, documents = (read_shard_table(job.location, table, donor) for table in TABLES)
    except DamagedError:
        marker_of(job, donor).remove()  # the next plan parses these files again
        raise
    sources = pa.array({valid_text(part.reading(job, {}).url) for part in parts}, pa.string())
    documents = documents.filter(pc.is_in(documents["source"], sources))
    tokens = tokens.filter(pc.is_in(tokens["document"], documents["document"].combine_chunks()))
    # Dictionaries and fields keep no trace of the files that are gone.
    columns = [c.cast(pa.string()).dictionary_encode() if pa.types.is_dictionary(c.type) else c for c in tokens.columns]
    fields = [name for name in documents.column_names[3:] if documents[name].null_count == len(documents)]
    files = {part.source.url for part in parts}
    ledger = {url: omitted for url, omitted in marker_of(job, donor).read_json()["ledger"].items() if url in files}
    return pa.table(columns, schema=tokens.schema), documents.drop_columns(fields), {"ledger": ledger}


def _parsed(job: ParseJob, parts: Sequence[Part]) -> tuple[pa.Table, pa.Table, dict[str, Any]]:
    ledger: Ledger = {}
    read: list[tuple[Reading, Document]] = []
    batches: list[Annotated] = []
    for is_raw, run in groupby(parts, lambda part: bool(FORMATS[part.format].read)):
        before = len(read)
        for part in run:
            reading = part.reading(job, ledger)
            try:
                found = _raw_documents(job, part, reading) if is_raw else _annotated(job, part, reading, batches)
                read.extend((reading, document) for document in found)
            except Broken as error:
                reading.reject(error.line, error.reason)
        if is_raw and len(read) > before:
            batches.append(_annotate(job, read[before:]))
    annotated = concatenate(batches) if batches else Annotated.empty(job.columns)
    rows = []
    for _, of_part in groupby(read, lambda pair: id(pair[0])):
        readings, documents = zip(*of_part, strict=True)
        url, file_key = valid_text(readings[0].url), _file_key(readings[0])
        rows += [(file_key + document.line, document.id, url, document.fields) for document in documents]
    if parts[0].runs_on and not rows:  # all of the beginning of a long document was skipped
        rows = [(_file_key(reading) + parts[0].opened, reading.name, valid_text(reading.url), {})]
        annotated.document_starts = np.zeros(1, np.int64)
    tokens = token_table(annotated, np.array([row[0] for row in rows], np.int64), first_number(parts[0]))
    figures = {"paragraphs": len(annotated.paragraph_starts), "sentences": len(annotated.sentence_starts)}
    return tokens, document_table(rows if parts[0].continues == "nothing" else []), figures | {"ledger": ledger}


def _file_key(reading: Reading) -> int:
    """A document's key is this plus its line."""
    return int.from_bytes(blake2b(valid_text(reading.url).encode(), digest_size=8).digest()) >> 2


def _raw_documents(job: ParseJob, part: Part, reading: Reading) -> Iterator[Document]:
    if not job.model and job.level != "whitespace":
        raise Broken("it is raw text in a corpus that began as another kind. Choose files with corpus.include.")
    documents = FORMATS[part.format].read(part.chunk(job), reading)  # type: ignore[misc]
    return (document for document in documents if passes(document, reading))


def _annotated(job: ParseJob, part: Part, reading: Reading, batches: list[Annotated]) -> list[Document]:
    """The part's documents. Their tokens are added to `batches`."""
    documents, tokens = FORMATS[part.format].read_tokens(part.chunk(job), reading)  # type: ignore[misc]
    if lacking := [name for name in job.columns if name not in tokens.columns]:
        if not len(tokens):
            return []
        raise Broken(
            f"the {lacking[0]} column is missing from here on, though the rest of the corpus has it. "
            "Lower parse.level, or choose files with corpus.include.",
            part.line,
        )
    tokens.columns = {name: tokens.columns[name] for name in job.columns}
    batches.append(tokens)
    return documents


def _annotate(job: ParseJob, read: Sequence[tuple[Reading, Document]]) -> Annotated:
    texts = [document.text for _, document in read]
    for _, document in read:
        document.text = b""
    if not job.model:
        return split_on_whitespace(texts)
    from bigspace.corpus.annotate import annotate  # spaCy takes long to import

    def note_cut(number: int) -> None:
        read[number][0].count(f"Cuts made in runs of over {MAX_TOKEN:,} characters without a space")

    by_line = job.config.corpus.paragraphs == "line"
    return annotate(texts, job.model, job.level, job.columns, paragraph_per_line=by_line, note_cut=note_cut)
