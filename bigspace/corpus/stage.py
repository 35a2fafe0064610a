"""The parse stage: every shard that is not in the parsed corpus yet is read, annotated and written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa

from bigspace.config import Config, fingerprint
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import Origin
from bigspace.corpus.formats.triples import read_triples
from bigspace.corpus.models import Model, describe_model
from bigspace.corpus.parsed import FORMAT_VERSION, ParsedCorpus, Shard, read_manifest, write_manifest
from bigspace.corpus.pieces import normalize
from bigspace.corpus.sharding import Part, plan_shards
from bigspace.corpus.sources import Source, find_sources
from bigspace.corpus.tokens import COLUMNS_AT_LEVEL, Annotated, document_table, to_parquet, token_table
from bigspace.corpus.whitespace import split_on_whitespace
from bigspace.errors import BigspaceError
from bigspace.progress import Reporter
from bigspace.store.location import Location
from bigspace.store.matrix import offsets
from bigspace.tasks import Runner, task

TABLES = ("tokens", "documents")


@dataclass(frozen=True)
class ParseJob:
    """What every shard of a corpus is parsed with."""

    location: Location
    config: Config
    level: str
    model: Model | None

    @property
    def columns(self) -> tuple[str, ...]:
        return COLUMNS_AT_LEVEL[self.level]

    @property
    def settings_name(self) -> str:
        return fingerprint(
            FORMAT_VERSION,
            self.config.corpus.model_dump(exclude={"paths", "format", "where", "deduplicate"}),
            {"level": self.level, "shard_size": self.config.parse.shard_size},
            self.model and (self.model.digest, version("spacy").split(".")[:2]),
        )


def prepare(config: Config, location: Location, reporter: Reporter) -> tuple[ParseJob, list[Source]]:
    """Finds the files and the model, and refuses what is sure to fail. Writes no output."""
    sources, passed_over = find_sources(config.corpus)
    if passed_over:
        reporter.note(
            f"Passing over {len(passed_over)} file(s) of no known format, such as {passed_over[0]}. "
            "Set corpus.format to read every file."
        )
    if read_manifest(location) is None and any(not name.startswith(".") for name in location.names()):
        raise BigspaceError(
            f"{location} exists and is not a parsed corpus, so it is left alone. Set parse.output to another folder."
        )
    formats = {source.format for source in sources}
    if "triples" in formats and len(formats) > 1:
        raise BigspaceError("The corpus has both triples and text. Build a space from one or the other.")
    level = "triples" if "triples" in formats else config.parse.level
    model = None if level in ("whitespace", "triples") else describe_model(config.parse.model, reporter.note)
    return ParseJob(location, config, level, model), sources


def parse(job: ParseJob, sources: Sequence[Source], runner: Callable[[], Runner]) -> tuple[ParsedCorpus, int]:
    """The parsed corpus, and how many of its shards had to be parsed now."""
    location, level = job.location, job.level
    if read_manifest(location) is None:
        write_manifest(location, None)
    parsed = _stems(location / "shards")
    for table in TABLES:
        parsed &= _stems(location / table) | _stems(location / "retired" / table)
    groups = plan_shards(sources, location, job.settings_name, job.config, parsed, runner)
    planned = {name: parts for group in groups for name, parts in group.shards.items()}
    waiting = {name: parts for name, parts in planned.items() if name not in parsed}
    if waiting:
        write_manifest(location, None)
    _keep_only(location, set(planned))
    if waiting:
        runner().run(
            "parse",
            [task(_parse_shard, job, name, parts) for name, parts in waiting.items()],
            unit="bytes",
            sizes=[sum(part.size for part in parts) for parts in waiting.values()],
        )
    model = job.model
    shards = _describe(location, planned)
    corpus = ParsedCorpus(location, level, model and model.name, model and model.language, job.columns, shards)
    write_manifest(location, corpus)
    (location / "chunks").remove()
    return corpus, len(waiting)


def _stems(folder: Location) -> set[str]:
    return {name.partition(".")[0] for name in folder.names()} - {""}


def _keep_only(location: Location, wanted: set[str]) -> None:
    """Other tools read whole folders, so shards that only earlier spaces use wait in `retired`."""
    for table in TABLES:
        current, retired = location / table, location / "retired" / table
        for name in _stems(current) - wanted:
            (current / f"{name}.parquet").move_to(retired / f"{name}.parquet")
        for name in _stems(retired) & wanted:
            (retired / f"{name}.parquet").move_to(current / f"{name}.parquet")


def _describe(location: Location, planned: dict[str, list[Part]]) -> tuple[Shard, ...]:
    shards = []
    paragraphs = sentences = 0  # of the open document, in the shards so far
    for name, parts in planned.items():
        counts = (location / "shards" / f"{name}.json").read_json()
        first = parts[0]
        if first.continues == "nothing":
            paragraphs = sentences = 0
        paragraphs -= first.continues == "paragraph"
        shift = (paragraphs - _first_number(first), sentences - _first_number(first))
        shards.append(Shard(name, counts["tokens"], counts["documents"], first.continues, shift))
        paragraphs += counts["paragraphs"]
        sentences += counts["sentences"]
    return tuple(shards)


def _first_number(part: Part) -> int:
    """A shard cannot know how many sentences came before it, only that they were fewer than the bytes."""
    return 0 if part.continues == "nothing" else part.start or 0


def _parse_shard(job: ParseJob, name: str, parts: Sequence[Part]) -> None:
    location, config, settings_name = job.location, job.config, job.settings_name
    marker = location / "shards" / f"{name}.json"
    files = {table: location / table / f"{name}.parquet" for table in TABLES}
    if marker.exists() and all(file.exists() for file in files.values()):
        return  # a finished task runs again when its worker dies
    texts: list[str] = []
    rows: list[tuple[int, str, str, dict[str, Any]]] = []
    triples = []
    for part in parts:
        source = part.source
        chunk = part.read(location, settings_name, config)
        file_key = int(fingerprint(source.url), 16) % 2**62
        origin = Origin(source.url, source.name)
        if job.level == "triples":
            triples.append(read_triples(chunk, origin, config.corpus))
        for document in FORMATS[source.format].read(chunk, origin, config.corpus):
            texts.append(normalize(document.text))
            rows.append((file_key + document.line, document.id, source.url, document.fields))
    if job.model:
        from bigspace.corpus.annotate import annotate  # spaCy takes long to import

        by_line = config.corpus.paragraphs == "line"
        annotated = annotate(texts, job.model, config.parse.level, paragraph_per_line=by_line)
    elif triples:
        starts = offsets([len(table) for table in triples])[:-1]
        columns = pa.concat_tables(triples)
        encoded = {name: columns[name].combine_chunks().dictionary_encode() for name in ("target", "context")}
        annotated = Annotated(encoded | {"count": columns["count"]}, starts, starts, starts)
    else:
        annotated = split_on_whitespace(texts)
    tokens = token_table(annotated, np.array([row[0] for row in rows], np.int64), _first_number(parts[0]))
    documents = document_table(rows if parts[0].continues == "nothing" else [])
    files["tokens"].write(to_parquet(tokens))
    files["documents"].write(to_parquet(documents))
    marker.write_json(
        {
            "tokens": len(tokens),
            "documents": len(documents),
            "paragraphs": len(annotated.paragraph_starts),
            "sentences": len(annotated.sentence_starts),
        }
    )
    for part in parts:
        if part.copied:
            part.copy_in(location, settings_name).remove()
