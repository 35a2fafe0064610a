"""Planning shards: large files are cut, small ones packed together, and earlier plans are kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self

import pyarrow as pa

from bigspace.config import fingerprint
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import Chunk, Continues, Reading
from bigspace.corpus.job import ParseJob
from bigspace.corpus.omissions import Ledger
from bigspace.corpus.sources import ARCHIVES, Source
from bigspace.corpus.unpacking import Found, Unpacker
from bigspace.tasks import Runner, pack, task

ASSUMED_COMPRESSION = 4
SCAN_STEP = 2**19  # a file is scanned fastest in chunks that stay in the cache
COST_OF_A_FILE = 1000  # in bytes of text


class Part(NamedTuple):
    """A chunk of a file, or of a `member` of an archive. With no `start` it is the whole file, not yet looked at."""

    source: Source
    size: int
    format: str
    member: str = ""
    name: str = ""
    start: int | None = None
    line: int = 1
    continues: Continues = "nothing"
    opened: int = 1
    runs_on: bool = False
    header: Any = None
    copy: tuple[str, int, int] | None = None  # a file in the corpus's `chunks`, and a range of its bytes

    @classmethod
    def of(cls, source: Source, found: Found, start: int) -> Self:
        reading, form, chunk = found
        return cls(source, len(chunk.data), form, reading.member, reading.name, start, *chunk[1:])

    @property
    def subject(self) -> str:
        return f"{self.source.url}/{self.member}".rstrip("/") + f" from line {self.line}" * (self.line > 1)

    def reading(self, job: ParseJob, ledger: Ledger) -> Reading:
        return Reading(self.source.url, self.member, self.name or self.source.name, job.config, ledger, job.columns)

    def chunk(self, job: ParseJob) -> Chunk:
        if self.copy:
            data = (job.location / "chunks" / self.copy[0]).read(*self.copy[1:]) if self.size else b""
            if job.model and data:
                data = pa.decompress(data, self.size, "zstd", asbytes=True)
        else:
            with self.source.open() as file:
                file.seek(self.start or 0)
                data = file.read(self.size)
        return Chunk(data, self.line, self.continues, self.opened, self.runs_on, self.header)


@dataclass(frozen=True)
class Group:
    """Files and the shards that hold them and nothing else: one file in several, or several in one.

    `ledger` has what was passed over as they were cut. A `donor` is a finished shard that holds them among others.
    """

    sources: Sequence[Source]
    shards: dict[str, list[Part]]
    ledger: Ledger
    include: Sequence[Any] = ()  # how the members of archives were chosen
    donor: str | None = None

    @classmethod
    def of(
        cls, files: Sequence["Split"], shards: Iterable[list[Part]], job: ParseJob, donor: str | None = None
    ) -> Self:
        settings, sources = job.settings_name, [file.source for file in files]
        named = {fingerprint(settings, [part[:-1] for part in parts]): parts for parts in shards if parts}
        ledger = {url: omitted for file in files for url, omitted in file.ledger.items()}
        return cls(sources, named, ledger, _member_choice(sources, job), donor)

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        sources = [Source(*fields) for fields in values["sources"]]
        shards = {name: [Part(sources[n], *rest) for n, *rest in parts] for name, parts in values["shards"].items()}
        return cls(sources, shards, values["ledger"], values["include"], values["donor"])

    def to_dict(self) -> dict[str, Any]:
        number = {source: n for n, source in enumerate(self.sources)}
        shards = {name: [(number[part.source], *part[1:]) for part in parts] for name, parts in self.shards.items()}
        return vars(self) | {"shards": shards}


class Split(NamedTuple):
    source: Source
    parts: list[Part]
    ledger: Ledger

    @property
    def cost(self) -> int:
        return sum(map(_cost, self.parts))


def _cost(part: Part) -> int:
    return part.size + COST_OF_A_FILE


def _member_choice(sources: Sequence[Source], job: ParseJob) -> list[Any]:
    has_archive = any(source.format in ARCHIVES for source in sources)
    return [job.config.corpus.include, job.config.corpus.format] if has_archive else []


def plan_shards(
    job: ParseJob, sources: Sequence[Source], parsed: set[str], runner: Callable[[], Runner]
) -> list[Group]:
    """Groups that cover `sources` once each. `parsed` names the shards that are finished."""
    record = job.location / "plans" / f"{job.settings_name}.json"
    copies = set((job.location / "chunks").names())

    def can_go_on(group: Group) -> bool:
        waiting = [part for name, parts in group.shards.items() if name not in parsed for part in parts]
        needed = {part.copy[0] for part in waiting if part.copy}
        return not waiting or (not group.donor and needed <= copies and bool(needed or parsed & set(group.shards)))

    earlier = list(filter(can_go_on, map(Group.from_dict, record.read_json() or [])))
    usable = [group for group in reversed(earlier) if group.include == _member_choice(group.sources, job)]
    uncovered = set(sources)
    kept, new = [], []
    for group in usable:
        if uncovered.issuperset(group.sources):
            uncovered -= set(group.sources)
            kept.append(group)
    for group in usable:
        if len(group.shards) == 1 and parsed.issuperset(group.shards) and not uncovered.isdisjoint(group.sources):
            new.append(_remainder(group, uncovered, job))
            uncovered -= set(group.sources)
    if uncovered:
        new += _plan_anew([source for source in sources if source in uncovered], job, runner())
    if new:
        record.write_json([group.to_dict() for group in earlier + new])
    return sorted(kept + new, key=lambda group: min(source.url for source in group.sources))


def _remainder(group: Group, wanted: set[Source], job: ParseJob) -> Group:
    """What is still wanted of a packed shard in which other files have changed or gone."""
    ((donor, parts),) = group.shards.items()
    staying = [source for source in group.sources if source in wanted]
    files = [Split(s, [], {s.url: group.ledger[s.url]} if s.url in group.ledger else {}) for s in staying]
    return Group.of(files, [[part for part in parts if part.source in wanted]], job, donor)


def _plan_anew(sources: Sequence[Source], job: ParseJob, runner: Runner) -> list[Group]:
    size = job.config.parse.shard_size or _shard_size(sum(map(_expected_cost, sources)), job, runner)
    whole = {source for source in sources if source.size <= size and source.reads_in_place(job.config.corpus)}
    batches = pack((s for s in sources if s not in whole), _expected_cost, size)
    shared = runner.share(job)
    results = runner.run(
        "split",
        [task(_split_files, batch, size, job=shared) for batch in batches],
        unit="bytes",
        sizes=[sum(source.size for source in batch) for batch in batches],
        subjects=[batch[0].url + " and other files" * (len(batch) > 1) for batch in batches],
    )
    files = [Split(source, [Part(source, source.size, source.format)], {}) for source in sources if source in whole]
    groups, small = [], []
    for file in chain(files, *results):
        if len(shards := _shards_of(file.parts, size)) > 1:
            groups.append(Group.of([file], shards, job))
        else:
            small.append(file)
    for packed in pack(small, lambda file: file.cost, size):
        groups.append(Group.of(packed, [[part for file in packed for part in file.parts]], job))
    return groups


def _shards_of(parts: Sequence[Part], size: int) -> list[list[Part]]:
    """The parts of one file in shards. Those of a document that spans several stand alone."""
    return pack(parts, lambda part: size + 1 if part.runs_on or part.continues != "nothing" else _cost(part), size)


def _expected_cost(source: Source) -> int:
    packed = (
        source.compression or source.format == "zip" or (source.format in FORMATS and FORMATS[source.format].rewrites)
    )
    return source.size * (ASSUMED_COMPRESSION if packed else 1) + COST_OF_A_FILE


def _shard_size(total: int, job: ParseJob, runner: Runner) -> int:
    """Several shards for each worker, each little enough to fit in memory and to lose in a crash."""
    if job.model:
        smallest, each, usual = 2**16, 20, max(2**22, total // (200 * runner.slots))
    else:
        smallest, each, usual = 2**20, 6, 2**25
    return min(max(smallest, total // (each * runner.slots)), usual, 2**28, runner.task_memory // 48)


class Copies:
    """Keeps chunks that cannot be read in place later, small ones many to a file."""

    def __init__(self, job: ParseJob, name: str, size: int) -> None:
        self.job, self.name, self.size = job, name, size
        self.held: list[Any] = []
        self.files = self.filled = 0

    def add(self, data: bytes) -> tuple[str, int, int]:
        # Beside spaCy compression costs nothing, and it keeps a large corpus from filling the disk.
        self.held.append(pa.compress(data, "zstd") if self.job.model else data)
        start, self.filled = self.filled, self.filled + len(self.held[-1])
        place = (f"{self.name}-{self.files}", start, self.filled)
        if 2 * self.filled >= self.size:
            self.flush()
        return place

    def flush(self) -> None:
        if self.held:
            (self.job.location / "chunks" / f"{self.name}-{self.files}").write(*self.held)
            self.held, self.files, self.filled = [], self.files + 1, 0


def _can_join(first: Part, second: Part) -> bool:
    """Whether both lie in one document, or both hold whole documents."""
    return first.runs_on or (first.continues == "nothing" and not second.runs_on)


def _split_files(sources: Sequence[Source], size: int, job: ParseJob) -> list[Split]:
    copies = Copies(job, fingerprint(job.settings_name, sources, _member_choice(sources, job), size), size)
    files = [Split(source, [], {}) for source in sources]
    for source, parts, ledger in files:
        in_place, start = source.reads_in_place(job.config.corpus), 0
        step = min(size, SCAN_STEP) if in_place else size
        for found in Unpacker(source, step, Reading(source.url, "", source.name, job.config, ledger)):
            part = Part.of(source, found, start if parts and parts[-1].member == found.reading.member else 0)
            start = (part.start or 0) + part.size
            if in_place and parts and parts[-1].size + part.size <= size and _can_join(parts[-1], part):
                parts[-1] = parts[-1]._replace(size=parts[-1].size + part.size, runs_on=part.runs_on)
            else:
                parts.append(part if in_place else part._replace(copy=copies.add(found.chunk.data)))
    copies.flush()
    return files
