"""The parse stage: every shard that is not in the parsed corpus yet is read, annotated and written."""

from collections.abc import Callable, Sequence
from typing import Any

from bigspace.corpus.job import ParseJob, prepare
from bigspace.corpus.omissions import SKIPPED_FILE, Omissions, stop_at
from bigspace.corpus.parsed import ParsedCorpus, Shard, read_manifest, write_manifest
from bigspace.corpus.sharding import Group, plan_shards
from bigspace.corpus.shards import TABLES, first_number, make_shard, marker_of
from bigspace.corpus.sources import Source
from bigspace.store.location import Location, on_threads
from bigspace.tasks import Runner, task

__all__ = ["ParseJob", "parse", "prepare"]


def parse(job: ParseJob, sources: Sequence[Source], runner: Callable[[], Runner]) -> tuple[ParsedCorpus, int]:
    """The parsed corpus, and how many of its shards had to be made now."""
    location = job.location
    if read_manifest(location) is None:
        write_manifest(location, None)
    parsed = _stems(location / "shards")
    for table in TABLES:
        parsed &= _stems(location / table) | _stems(location / "retired" / table)
    groups = plan_shards(job, sources, parsed, runner)
    waiting = [(name, parts, g.donor) for g in groups for name, parts in g.shards.items() if name not in parsed]
    if waiting:
        write_manifest(location, None)
    _keep_only(location, {name for group in groups for name in group.shards})
    made = []
    if waiting:
        shared = runner().share(job)
        made = runner().run(
            "parse",
            [task(make_shard, *shard, job=shared) for shard in waiting],
            unit="bytes",
            sizes=[1 if donor else sum(part.size for part in parts) for _, parts, donor in waiting],
            subjects=[parts[0].subject + " and other files" * (len(parts) > 1) for _, parts, _ in waiting],
        )
    corpus = publish(job, groups, {name: figures for (name, _, _), figures in zip(waiting, made, strict=True)})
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


def publish(job: ParseJob, groups: Sequence[Group], markers: dict[str, Any]) -> ParsedCorpus:
    """Writes the manifest of the groups' finished shards. `markers` has those that need not be read."""
    others = [name for group in groups for name in group.shards if name not in markers]
    markers = markers | dict(on_threads(lambda name: (name, marker_of(job, name).read_json()), others))
    location, model = job.location, job.model
    omissions = Omissions(group.ledger for group in groups)
    shards = []
    paragraphs = sentences = 0  # of the open document, in the shards so far
    for name, (first, *_) in (shard for group in groups for shard in group.shards.items()):
        figures = markers[name]
        omissions.add(figures["ledger"])
        if first.continues == "nothing":
            paragraphs = sentences = 0
        paragraphs -= first.continues == "paragraph"
        shift = (paragraphs - first_number(first), sentences - first_number(first))
        shards.append(Shard(name, figures["tokens"], figures["documents"], first.continues, shift))
        paragraphs += figures.get("paragraphs", 0)
        sentences += figures.get("sentences", 0)
    if omissions.skipped and job.config.corpus.on_error == "stop":
        raise stop_at(omissions.skipped[0])  # an earlier build skipped it
    if omissions.skipped:
        (location / SKIPPED_FILE).write(*omissions.listing())
    else:
        (location / SKIPPED_FILE).remove()
    model_name, language = (model.name, model.language) if model else (None, None)
    report = omissions.report(location.url)
    corpus = ParsedCorpus(location, job.level, model_name, language, job.columns, tuple(shards), report)
    write_manifest(location, corpus)
    return corpus
