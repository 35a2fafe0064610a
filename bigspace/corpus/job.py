"""Settling, before any work starts, what a corpus's files are parsed with and which columns it gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import islice

from bigspace.config import Config, fingerprint
from bigspace.corpus.filters import check_filters
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import NO_TEXT_FIELD, Broken, Reading
from bigspace.corpus.models import Model, describe_model
from bigspace.corpus.omissions import Ledger, Omissions, describe
from bigspace.corpus.parsed import FORMAT_VERSION, read_manifest
from bigspace.corpus.sources import ARCHIVES, Source, find_sources
from bigspace.corpus.tokens import COLUMNS_AT_LEVEL, DEFINING_COLUMN
from bigspace.corpus.unpacking import Found, Unpacker
from bigspace.errors import BigspaceError, require
from bigspace.progress import Reporter
from bigspace.store.location import Location

SAMPLE_BYTES = 2**15
SAMPLED_FILES = 4  # of each format
SAMPLED_CHUNKS = 12  # of each archive
# These choose files or documents, or say when to give up: a finished shard stays right when they change.
NOT_PARSED_WITH = {"paths", "where", "deduplicate", "on_error", "max_expansion"}


@dataclass(frozen=True)
class ParseJob:
    """What every shard of a corpus is parsed with. Without a `model`, raw text is split at white space."""

    location: Location
    config: Config
    level: str
    columns: tuple[str, ...]
    model: Model | None

    @property
    def settings_name(self) -> str:
        return fingerprint(
            FORMAT_VERSION,
            self.config.corpus.model_dump(exclude=NOT_PARSED_WITH | {"include", "format"}),
            {"level": self.level, "columns": self.columns, "shard_size": self.config.parse.shard_size},
            self.model and (self.model.digest, version("spacy").split(".")[:2]),
        )


def prepare(config: Config, location: Location, reporter: Reporter) -> tuple[ParseJob, list[Source]]:
    """Finds the files and the model, and refuses what is sure to fail. Writes no output."""
    if read_manifest(location) is None and any(not name.startswith(".") for name in location.names()):
        raise BigspaceError(
            f"{location} exists and is not a parsed corpus, so it is left alone. Set parse.output to another folder."
        )
    sources, passed_over = find_sources(config.corpus, [Location.of(config.output)] if config.output else [])
    if passed_over:
        reporter.note(
            f"Passing over {len(passed_over)} file(s) of no known format, such as {passed_over[0]}. "
            "Set corpus.format to read every file."
        )
    if all(source.is_empty for source in sources):
        raise BigspaceError(f"The corpus is empty: its {len(sources)} file(s), such as {sources[0].url}, have 0 bytes.")
    ledger: Ledger = {}
    samples = list(_sample(sources, config, ledger))
    formats = [FORMATS[name] for name in {file.format for file in sources} - {*ARCHIVES} | {s.format for s in samples}]
    for library in {library for form in formats for library in form.libraries}:
        require(library, "web")
    config = _with_columns(config, samples, reporter)
    offers = _read_samples(samples, config, ledger)
    check_filters(config.corpus, next(iter(offers), None))
    model = None
    if any(form.read for form in formats) or not offers:
        if offers:
            reporter.note(f"The corpus has raw text beside annotated files such as {next(iter(offers))}.")
        if config.parse.level != "whitespace" and not any("count" in columns for columns in offers.values()):
            model = describe_model(config.parse.model, reporter.note)
        offers[f"The spaCy pipeline {config.parse.model}"] = model.columns if model else COLUMNS_AT_LEVEL["tokens"]
    level = _level(config.parse.level, offers, most="dependencies" if model else "entities")
    columns = tuple(name for name in COLUMNS_AT_LEVEL[level] if all(name in has for has in offers.values()))
    if model is None and config.parse.level is None and level != "triples":
        # What an annotated corpus has is kept, such as tags without lemmas.
        columns = tuple(name for name in COLUMNS_AT_LEVEL["entities"] if all(name in has for has in offers.values()))
    return ParseJob(location, config, level, columns, model), sources


def _sample(sources: Sequence[Source], config: Config, ledger: Ledger) -> Iterator[Found]:
    """The beginnings of a few files of each format."""
    for form in dict.fromkeys(source.format for source in sources):
        files = [source for source in sources if source.format == form and not source.is_empty]
        places = {place * (len(files) - 1) // (SAMPLED_FILES - 1) for place in range(SAMPLED_FILES)}
        for source in (files[place] for place in sorted(places) if files):
            chunks = Unpacker(source, SAMPLE_BYTES, Reading(source.url, "", source.name, config, ledger))
            # The first chunk may hold no more than a header.
            yield from islice(chunks, SAMPLED_CHUNKS if form in ARCHIVES else 2)


def _with_columns(config: Config, samples: Sequence[Found], reporter: Reporter) -> Config:
    """A layout that is read off one file holds for all, since a short file gives no evidence of its own."""
    for reading, form, chunk in sorted(samples, key=lambda sample: -len(sample.chunk.data)):
        guess = FORMATS[form].guess_columns
        try:
            if guess and not config.corpus.columns and (names := guess(chunk, reading)):
                reporter.note(f"Reading the columns of {reading.url} as {', '.join(names)}. See corpus.columns.")
                return config.model_copy(update={"corpus": config.corpus.model_copy(update={"columns": names})})
        except Broken as error:
            reading.reject(error.line, error.reason)
    return config


def _read_samples(samples: Sequence[Found], config: Config, ledger: Ledger) -> dict[str, Sequence[str]]:
    """The columns of each annotated file. Raises if the samples show that the settings are wrong."""
    offers: dict[str, Sequence[str]] = {}
    has_read = False
    for sampled, name, chunk in samples:
        form, reading = FORMATS[name], replace(sampled, config=config)
        try:
            if form.read:
                has_read |= bool(list(islice(form.read(chunk, reading), 3)))
            elif form.read_tokens and len(tokens := form.read_tokens(chunk, reading)[1]):
                offers.setdefault(reading.url, list(tokens.columns))
        except Broken as error:
            reading.reject(error.line, error.reason)
    for record in [] if has_read else Omissions([ledger]).skipped:
        if NO_TEXT_FIELD in record["reason"]:
            raise BigspaceError(describe(record))
    return offers


def _level(asked: str | None, offers: dict[str, Sequence[str]], most: str) -> str:
    """The level asked for, or else the highest up to `most` that every file and the model can give."""
    has_counts = ["count" in columns for columns in offers.values()]
    if any(has_counts):
        if not all(has_counts):
            raise BigspaceError("The corpus has both triples and text. Build a space from one or the other.")
        return "triples"
    lacking = {level: [who for who in offers if column not in offers[who]] for level, column in DEFINING_COLUMN.items()}
    levels = list(DEFINING_COLUMN)
    possible = [level for level in levels[: levels.index(most) + 1] if not lacking[level]]
    if asked and lacking.get(asked):
        raise BigspaceError(
            f"{lacking[asked][0]} gives no {asked}, which parse.level = {asked} asks for. Set parse.level = "
            f"{possible[-1]}, or choose other files, corpus.columns or parse.model."
        )
    return asked or possible[-1]
