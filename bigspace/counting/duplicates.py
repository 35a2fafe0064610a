"""Finding repeated documents or sentences across the whole corpus. The first of each is kept."""

from collections.abc import Iterable, Sequence

import numpy as np

from bigspace.corpus.parsed import Shard
from bigspace.counting.hashing import mix
from bigspace.counting.lexicon import sentence_hashes
from bigspace.counting.shuffle import Parts, read_parts, regroup
from bigspace.counting.tally import plan_batches, run_batches
from bigspace.counting.words import WordSource
from bigspace.store.assembly import StagedBlock, write_matrix
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.store.spill import decode_arrays, encode_arrays, write_sections
from bigspace.tasks import Runner, task


def find_duplicates(runner: Runner, source: WordSource, work: Location, target: Location) -> int:
    """Writes a matrix with a row for each shard, whose columns are its repeated units. Returns their number.

    Hashes go to partitions, where the repeats show; their places then go back to their batches.
    """
    shards = source.corpus.shards
    batches, shared = plan_batches(runner, shards), runner.share(source)
    count = len(batches)
    hashed, repeats, blocks = ([work / f"{name}-{i}" for i in range(count)] for name in ("hash", "repeat", "block"))
    firsts = [source.corpus.position(batch[0]) for batch in batches] + [len(shards)]
    run_batches(runner, "hash", batches, lambda i, batch: task(_hash, batch, count, hashed[i], source=shared))
    partitions = enumerate(regroup(runner, hashed, count, _joined))
    runner.run("compare", [task(_repeats, parts, firsts, repeats[i]) for i, parts in partitions], unit="partitions")
    returned = enumerate(regroup(runner, repeats, count, _joined))
    staged = runner.run(
        "collect", [task(_collect, parts, firsts[i : i + 2], blocks[i]) for i, parts in returned], unit="batches"
    )
    return write_matrix(runner, target, staged, max(shard.tokens for shard in shards), np.int8)


def _unit_hashes(source: WordSource, shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the shard's sentences or parts of documents, and whether `corpus.where` leaves each."""
    words = source.read(shard, ["document", "sentence"])
    hashes, starts = sentence_hashes(words), words.starts("sentence")[:-1]
    if source.config.corpus.deduplicate == "documents" and len(words):
        # A sum, so that the parts of a long document can be hashed apart.
        placed = mix(hashes + words.numbers("sentence")[starts].astype(np.uint64))
        documents = words.starts("document")[:-1]
        hashes, starts = np.add.reduceat(placed, np.searchsorted(starts, documents)), documents
    return hashes, np.ones(len(starts), bool) if words.chosen is None else words.chosen[starts]


def _hash(shards: Sequence[Shard], partitions: int, file: Location, source: WordSource) -> None:
    corpus, whole_documents = source.corpus, source.config.corpus.deduplicate == "documents"
    found = [(np.empty(0, np.uint64), np.empty(0, np.int64))]
    for shard in shards:
        if whole_documents and shard.continues != "nothing":
            continue
        hashes, chosen = _unit_hashes(source, shard)
        position = corpus.position(shard)
        for later in corpus.shards[position + 1 :] if whole_documents else ():
            if later.continues == "nothing":
                break
            rest, also = _unit_hashes(source, later)
            hashes, chosen = np.append(hashes, rest).sum(keepdims=True), np.array([chosen.any() or also.any()])
        found.append((hashes[chosen], position << 32 | np.flatnonzero(chosen)))
    hashes, places = map(np.concatenate, zip(*found, strict=True))
    partition = hashes % np.uint64(partitions)
    order = np.argsort(partition, kind="stable")
    pieces = np.split(order, np.searchsorted(partition[order], np.arange(1, partitions, dtype=np.uint64)))
    write_sections(file, (encode_arrays([hashes[piece], places[piece]]) for piece in pieces))


def _arrays(sections: Iterable[bytes]) -> list[np.ndarray]:
    return [np.concatenate(pieces) for pieces in zip(*map(decode_arrays, sections), strict=True)]


def _joined(sections: Iterable[bytes]) -> bytes:
    return encode_arrays(_arrays(sections))


def _repeats(parts: Parts, firsts: Sequence[int], file: Location) -> None:
    hashes, places = read_parts(_arrays, parts)
    repeated = np.delete(places, np.unique(hashes, return_index=True)[1])
    by_batch = np.split(repeated, np.searchsorted(repeated >> 32, firsts[1:-1]))
    write_sections(file, (encode_arrays([piece]) for piece in by_batch))


def _collect(parts: Parts, shard_range: Sequence[int], file: Location) -> StagedBlock:
    places = np.sort(read_parts(_arrays, parts)[0])
    lengths = np.bincount((places >> 32) - shard_range[0], minlength=shard_range[1] - shard_range[0])
    return StagedBlock.write(file, Block.from_lengths(lengths, places & 0xFFFFFFFF, np.ones(len(places), np.int8)))
