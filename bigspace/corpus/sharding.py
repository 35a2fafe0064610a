"""Planning shards: large files are cut, small ones packed together, and earlier plans are kept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from bigspace.config import Config, fingerprint
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import Chunk, Continues, Origin
from bigspace.corpus.sources import Source
from bigspace.store.location import Location
from bigspace.tasks import Runner, pack, task

ASSUMED_COMPRESSION = 4
COST_OF_A_FILE = 1000  # in bytes of text


@dataclass(frozen=True)
class Part:
    """A whole file, or a chunk of one. A `copied` chunk was decompressed into the corpus folder."""

    source: Source
    size: int
    start: int | None = None
    line: int = 1
    continues: Continues = "nothing"
    copied: bool = False

    def copy_in(self, corpus: Location, settings_name: str) -> Location:
        return corpus / "chunks" / fingerprint(settings_name, asdict(self))

    def read(self, corpus: Location, settings_name: str, config: Config) -> Chunk:
        if self.copied:
            data = self.copy_in(corpus, settings_name).read()
        else:
            with self.source.open(config.corpus) as stream:
                if self.start:
                    stream.seek(self.start)
                data = stream.read() if self.start is None else stream.read(self.size)
        return Chunk(data, self.line, self.continues)


@dataclass(frozen=True)
class Group:
    """Files and the shards that hold them and nothing else: one file in several, or several in one."""

    shards: dict[str, list[Part]]

    @classmethod
    def of(cls, shards: Iterable[list[Part]], settings_name: str) -> Self:
        return cls({fingerprint(settings_name, [asdict(part) for part in parts]): parts for parts in shards})

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        def part(fields: dict[str, Any]) -> Part:
            return Part(**fields | {"source": Source(**fields["source"])})

        return cls({name: list(map(part, parts)) for name, parts in values["shards"].items()})

    @property
    def sources(self) -> set[Source]:
        return {part.source for parts in self.shards.values() for part in parts}


def plan_shards(
    sources: Sequence[Source],
    corpus: Location,
    settings_name: str,
    config: Config,
    parsed: set[str],
    runner: Callable[[], Runner],
) -> list[Group]:
    """Groups that cover `sources` once each. `parsed` names the shards that are finished."""
    record = corpus / "plans" / f"{settings_name}.json"
    copies = set((corpus / "chunks").names())

    def can_go_on(group: Group) -> bool:
        waiting = [part for name, parts in group.shards.items() if name not in parsed for part in parts]
        needed = {part.copy_in(corpus, settings_name).name for part in waiting if part.copied}
        return needed <= copies and bool(needed or parsed.intersection(group.shards))

    earlier = list(filter(can_go_on, map(Group.from_dict, record.read_json() or [])))
    uncovered = set(sources)
    kept = []
    for group in reversed(earlier):
        if group.sources <= uncovered:
            uncovered -= group.sources
            kept.append(group)
    if uncovered:
        new = _plan_anew([s for s in sources if s in uncovered], corpus, settings_name, config, runner())
        record.write_json([asdict(group) for group in earlier + new])
        kept += new
    return sorted(kept, key=lambda group: min(source.url for source in group.sources))


def _plan_anew(
    sources: Sequence[Source], corpus: Location, settings_name: str, config: Config, runner: Runner
) -> list[Group]:
    size = config.parse.shard_size or _shard_size(sum(map(_expected_size, sources)), config, runner)

    def is_whole(source: Source) -> bool:
        return source.size <= size and _reads_in_place(source, config)

    batches = pack((s for s in sources if not is_whole(s)), lambda s: _expected_size(s) + COST_OF_A_FILE, size)
    results = runner.run(
        "split",
        [task(_split_files, batch, size, corpus, settings_name, config) for batch in batches],
        unit="bytes",
        sizes=[sum(source.size for source in batch) for batch in batches],
    )
    files = [[Part(source, source.size)] for source in sources if is_whole(source)]
    files += [parts for result in results for parts in result]
    packs = pack((parts[0] for parts in files if len(parts) == 1), lambda p: p.size + COST_OF_A_FILE, size)
    cut = [Group.of(([part] for part in parts), settings_name) for parts in files if len(parts) > 1]
    return cut + [Group.of([parts], settings_name) for parts in packs]


def _reads_in_place(source: Source, config: Config) -> bool:
    return not source.needs_decoding(config.corpus) and not FORMATS[source.format].binary


def _expected_size(source: Source) -> int:
    packed = source.compression or FORMATS[source.format].binary
    return source.size * (ASSUMED_COMPRESSION if packed else 1)


def _shard_size(total: int, config: Config, runner: Runner) -> int:
    """Several shards for each worker, each little enough to fit in memory and to lose in a crash."""
    if config.parse.level == "whitespace":
        smallest, usual = 2**20, 2**25
    else:
        smallest, usual = 2**16, max(2**22, total // (200 * runner.slots))
    return min(max(smallest, total // (6 * runner.slots)), usual, runner.task_memory // 48)


def _split_files(
    sources: Sequence[Source], size: int, corpus: Location, settings_name: str, config: Config
) -> list[list[Part]]:
    return [_split_file(source, size, corpus, settings_name, config) for source in sources]


def _split_file(source: Source, size: int, corpus: Location, settings_name: str, config: Config) -> list[Part]:
    """One pass over the file. Chunks that cannot be read in place later are copied out."""
    copied = not _reads_in_place(source, config)
    parts: list[Part] = []
    start = 0
    with source.open(config.corpus) as stream:
        for chunk in FORMATS[source.format].split(stream, size, Origin(source.url, source.name), config):
            part = Part(source, len(chunk.data), start, chunk.line, chunk.continues, copied)
            if copied:
                part.copy_in(corpus, settings_name).write(chunk.data)
            parts.append(part)
            start += part.size
    return parts or [Part(source, 0)]
