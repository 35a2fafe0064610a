"""Parsing a little of a corpus in this process, to estimate what all of it will take."""

from collections.abc import Sequence
from typing import NamedTuple

from bigspace.corpus.formats.base import Reading
from bigspace.corpus.job import ParseJob
from bigspace.corpus.parsed import ParsedCorpus
from bigspace.corpus.sharding import Copies, Group, Part
from bigspace.corpus.shards import make_shard
from bigspace.corpus.sources import Source
from bigspace.corpus.stage import publish
from bigspace.corpus.unpacking import Unpacker

MOST_FILES = 8
# Decompressors read ahead, so how far a file has been read says little before this many bytes.
GAUGED_BYTES = 2**23


class Sample(NamedTuple):
    """`share` estimates what fraction of the corpus the `parts` and their `data` are."""

    parts: list[Part]
    data: list[bytes]
    share: float


def sample(job: ParseJob, sources: Sequence[Source], size: int) -> Sample:
    """About `size` bytes of input, from the beginnings of files that lie evenly through the corpus."""
    stored = sum(source.size for source in sources)
    wanted = min(len(sources), max(MOST_FILES, size * len(sources) // max(stored, 1)))
    parts: list[Part] = []
    data: list[bytes] = []
    seen_stored = seen_unpacked = 0.0
    for source in (sources[number * len(sources) // wanted] for number in range(wanted)):
        quota, unpacked, start = max(size // min(wanted, MOST_FILES), 1), 0, len(parts)
        chunks = Unpacker(source, quota, Reading(source.url, "", source.name, job.config, {}))
        for found in chunks:
            if unpacked < 0.9 * quota and (found.chunk.continues == "nothing" or len(parts) == start):
                parts.append(Part.of(source, found, 0))
                data.append(found.chunk.data)
            unpacked += len(found.chunk.data)
            if unpacked > quota and source.reads_in_place(job.config.corpus):
                unpacked = source.size
                break
            if unpacked > quota + GAUGED_BYTES:
                unpacked = unpacked * source.size // max(chunks.position, 1)
                break
        seen_stored, seen_unpacked = seen_stored + source.size, seen_unpacked + unpacked
    total = seen_unpacked * stored / seen_stored if seen_stored else seen_unpacked
    return Sample(parts, data, min(1.0, sum(map(len, data)) / total) if total else 1.0)


def parse_sample(job: ParseJob, chosen: Sample) -> ParsedCorpus:
    """The sample as a corpus of one shard in `job.location`, which should be a scratch folder."""
    copies = Copies(job, "sample", 0)
    parts = [part._replace(copy=copies.add(data)) for part, data in zip(chosen.parts, chosen.data, strict=True)]
    group = Group.of([], [parts], job)
    for name in group.shards:
        make_shard(name, parts, job=job)
    return publish(job, [group], {})
