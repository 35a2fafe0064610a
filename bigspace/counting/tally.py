"""Counting strings across the corpus. The long tail of rare ones is summed in hash partitions."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed

from bigspace.config import fingerprint
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import Coded, hash_strings, pair_up
from bigspace.counting.shuffle import Parts, reduce_section, regroup
from bigspace.store.location import Location
from bigspace.store.spill import decode_table, encode_table, read_section, write_sections
from bigspace.tasks import Runner, pack, task

BYTES_PER_TOKEN = 64  # what a task needs for each token of its batch

# Tables that came through Dask may lie at any address, and Arrow's grouping would warn of each.
os.environ.setdefault("ACERO_ALIGNMENT_HANDLING", "reallocate")


def plan_batches(runner: Runner, shards: Sequence[Shard], cost: float = 1) -> list[list[Shard]]:
    """Runs of shards that fit in memory, in whole rounds of the workers. `cost` is memory against a window's."""
    total = sum(shard.tokens for shard in shards)
    fits = min(2**25, runner.task_memory // BYTES_PER_TOKEN) / cost
    count = int(np.ceil(max(total, 1) / fits / runner.slots)) * runner.slots
    largest = max((shard.tokens for shard in shards), default=0)
    return pack(shards, lambda shard: shard.tokens, max(2**16, min(fits, total / count + largest / 2)))


def run_batches(
    runner: Runner, label: str, batches: Sequence[Sequence[Shard]], make: Callable[[int, Sequence[Shard]], Delayed]
) -> list[Any]:
    sizes = [sum(shard.tokens for shard in batch) for batch in batches]
    return runner.run(label, [make(*numbered) for numbered in enumerate(batches)], unit="tokens", sizes=sizes)


def count_items(columns: dict[str, Coded], weights: np.ndarray | None = None) -> pa.Table:
    """The combinations of values in `columns`, with a `count` for each. They may repeat."""
    first, *others = columns.values()
    codes, size = first.codes, len(first.names)
    members = [np.arange(size)]
    for column in others:
        codes, earlier, own = pair_up(codes, column.codes)
        members, size = [*(member[earlier] for member in members), own], len(own)
    if weights is None:
        counts = np.bincount(codes, minlength=size)
    else:
        counts = np.zeros(size, np.int64)
        np.add.at(counts, codes, weights)
    seen = counts > 0
    values = {name: c.names.take(member[seen]) for (name, c), member in zip(columns.items(), members, strict=True)}
    return pa.table(values | {"count": counts[seen]})


def sum_counts(parts: Iterable[pa.Table]) -> pa.Table:
    held: list[pa.Table] = []
    for part in parts:
        held.append(part)
        if sum(map(len, held[1:])) > max(len(held[0]), 2**20):
            held = [_grouped(held)]
    return _grouped(held)


def _grouped(parts: list[pa.Table]) -> pa.Table:
    keys = [name for name in parts[0].column_names if name != "count"]
    sums = pa.concat_tables(parts).group_by(keys, use_threads=False).aggregate([("count", "sum")])
    # Arrow returns many slices of one buffer, and Dask would count the whole buffer for each.
    return sums.rename_columns({"count_sum": "count"}).select([*keys, "count"]).combine_chunks()


@dataclass(frozen=True)
class Tally:
    """Counts on disk, in partitions of the names."""

    partitions: list[Parts]
    total: int

    def collect(self, runner: Runner, label: str, finish: Callable[[pa.Table], Any]) -> list[Any]:
        """`finish` gets each partition's sums on a worker, and leaves out what the client need not hold."""
        sums = [reduce_section(parts, _sum_encoded, sum_counts) for parts in self.partitions]
        return runner.run(label, [task(_finish, finish, sums=part) for part in sums], unit="partitions")


def tally(
    runner: Runner,
    label: str,
    work: Location,
    shards: Sequence[Shard],
    count_shard: Callable[..., pa.Table],
    cost: float = 1,
    **shared: Any,
) -> Tally:
    """Sums `count_shard(shard, **shared)`, a table with `name`, other keys and `count`, over the corpus."""
    batches = plan_batches(runner, shards, cost)
    # Costly items, such as pairs, seldom repeat, so summing shrinks them less.
    partitions = max(runner.slots, int(len(batches) * cost**2 / 4)) if len(batches) > 1 else 1
    files = [work / fingerprint(label, partitions, [shard.name for shard in batch]) for batch in batches]
    totals = run_batches(
        runner, label, batches, lambda i, batch: task(_tally_batch, count_shard, batch, partitions, files[i], **shared)
    )
    return Tally(regroup(runner, files, partitions, _merge_encoded), sum(totals))


def _tally_batch(
    count_shard: Callable[..., pa.Table], shards: Sequence[Shard], partitions: int, file: Location, **shared: Any
) -> int:
    if not file.exists():
        sums = sum_counts(count_shard(shard, **shared) for shard in shards)
        partition = (hash_strings(sums["name"].combine_chunks()) % np.uint64(partitions)).astype(np.int64)
        order = np.argsort(partition, kind="stable")
        pieces = np.split(order, np.searchsorted(partition[order], np.arange(1, partitions)))
        total = str(pc.sum(sums["count"], min_count=0).as_py()).encode()
        write_sections(file, [*(encode_table(sums.take(piece)) for piece in pieces), total])
    return int(read_section(file, partitions))


def _sum_encoded(sections: Iterable[bytes]) -> pa.Table:
    return sum_counts(map(decode_table, sections))


def _merge_encoded(sections: Iterable[bytes]) -> pa.Buffer:
    return encode_table(_sum_encoded(sections))


def _finish(finish: Callable[[pa.Table], Any], sums: pa.Table) -> Any:
    return finish(sums)
