"""The count stage. Each batch of shards is counted once, and a tree sums each block of rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from bigspace.config import fingerprint
from bigspace.corpus.parsed import Shard
from bigspace.counting.accumulate import add_blocks
from bigspace.counting.contexts.base import Counter
from bigspace.counting.labels import feature_table, term_table
from bigspace.counting.layout import Layout
from bigspace.counting.shuffle import reduce_section, regroup
from bigspace.counting.tally import plan_batches, run_batches
from bigspace.errors import BigspaceError
from bigspace.store.arrays import write_array, write_group, write_table
from bigspace.store.assembly import StagedBlock, block_cells, decode_block, encode_block, with_rows, write_matrix
from bigspace.store.location import Location
from bigspace.store.matrix import Block, balanced_ranges
from bigspace.store.spill import decode_arrays, encode_arrays, write_sections
from bigspace.tasks import Runner, add_arrays, task


@dataclass(frozen=True)
class Counted:
    """The staged matrix, and for each context its marginals, taken before anything was left out."""

    blocks: list[StagedBlock]
    row_sums: list[np.ndarray]
    column_sums: list[np.ndarray]  # also of the features that have no column
    totals: list[float]


def count(runner: Runner, layout: Layout, work: Location, trim: Callable[[Block], Block]) -> Counted:
    """`trim` may drop cells from each finished block."""
    counters, shards = layout.counters(), layout.lexicon.source.corpus.shards
    expected = sum(map(_expected_cells, counters)) + 1
    spread = min(4 * runner.slots, 1 + int(np.sum(expected)) // 2**20)
    ranges = balanced_ranges(np.asarray(expected), block_cells(runner), spread)
    work = work / fingerprint(ranges)
    partials = [_count_context(runner, layout, number, shards, ranges, work) for number in range(len(counters))]
    files, add = [file for files in partials for file in files], partial(_add_parts, layout.width)
    scales = runner.share(np.repeat(np.array(layout.scales, np.float64), np.diff(layout.first_columns)))
    merges, read = [], partial(_sum_encoded, layout.width, block_cells(runner))
    for number, parts in enumerate(regroup(runner, files, len(ranges), partial(_merge_encoded, read))):
        file, sums = work / f"block-{number}", reduce_section(parts, read, add)
        finished = file.exists()
        merges.append(task(StagedBlock.open, file) if finished else task(_stage, file, trim, sums=sums, scales=scales))
    marginals = [reduce_section((files, len(ranges)), _sum_marginals, add_arrays) for files in partials]
    results = runner.run("merge", merges + marginals, unit="blocks", sizes=[1] * len(merges) + [0] * len(marginals))
    sums_and_scales = list(zip(results[len(merges) :], layout.scales, strict=True))
    return Counted(
        results[: len(merges)],
        [rows[:-1] / scale for (rows, _), scale in sums_and_scales],
        [columns / scale for (_, columns), scale in sums_and_scales],
        [int(columns.sum()) / scale for (_, columns), scale in sums_and_scales],
    )


def _expected_cells(counter: Counter) -> np.ndarray:
    """For each row, how many distinct columns its pairs would hit if they were drawn at random."""
    rows, columns = counter.rows, counter.columns
    occurrences = rows.eligible[: rows.shown] * counter.lexicon.keep_rate(
        rows.frequency[: rows.shown], counter.settings
    )
    shares = columns.frequency * counter.lexicon.keep_rate(columns.frequency, counter.settings).astype(float)
    shares, repeats = np.unique(shares[: columns.shown] / shares.sum(), return_counts=True)
    draws = np.geomspace(1, 1e12, 80)
    distinct = -np.expm1(-np.outer(draws, shares)) @ repeats
    return np.interp(occurrences * counter.pairs_per_token, draws, distinct)


def _count_context(
    runner: Runner, layout: Layout, number: int, shards: Sequence[Shard], ranges: list[tuple[int, int]], work: Location
) -> list[Location]:
    counter, first_column = layout.counters()[number], int(layout.first_columns[number])
    batches, shared = plan_batches(runner, shards, counter.memory_cost), runner.share((counter, ranges))
    files = [work / fingerprint(number, [shard.name for shard in batch]) for batch in batches]
    run_batches(
        runner, "count", batches, lambda i, batch: task(_count_batch, batch, first_column, files[i], job=shared)
    )
    return files


def _count_batch(
    shards: Sequence[Shard], first_column: int, file: Location, job: tuple[Counter, list[tuple[int, int]]]
) -> None:
    if file.exists():
        return
    counter, ranges = job
    count_rows, shown = counter.load(shards), counter.rows.shown
    row_sums, column_sums = np.zeros(shown + 1, np.int64), np.zeros(counter.columns.numbers, np.int64)
    sections = []
    for start, stop in ranges:
        block = count_rows(start, stop, counter.columns.shown, row_sums[start:stop], column_sums)
        block.indices[:] += first_column
        sections.append(encode_block(block))
    count_rows(shown, shown + 1, 0, row_sums[shown:], column_sums)
    write_sections(file, [*sections, encode_arrays([row_sums, column_sums])])


def _sum_encoded(width: int, max_cells: int, sections: Iterable[bytes]) -> Block:
    held: list[Block] = []
    for section in sections:
        held.append(decode_block(section))
        if sum(len(part.data) for part in held[1:]) > max_cells:
            held = [add_blocks(held, width)]
    return _add_parts(width, held)


def _merge_encoded(read: Callable[[Iterable[bytes]], Block], sections: Iterable[bytes]) -> bytes:
    return encode_block(read(sections))


def _add_parts(width: int, parts: Sequence[Block]) -> Block:
    return add_blocks(parts, width) if len(parts) > 1 else parts[0]


def _sum_marginals(sections: Iterable[bytes]) -> list[np.ndarray]:
    return reduce(lambda *parts: add_arrays(parts), map(decode_arrays, sections))


def _stage(file: Location, trim: Callable[[Block], Block], sums: Block, scales: np.ndarray) -> StagedBlock:
    divisor = scales[0] if (scales == scales[0]).all() else scales[sums.indices]
    return StagedBlock.write(file, trim(sums.with_data(sums.data / divisor)))


def write_counts(
    runner: Runner, layout: Layout, counted: Counted, rows: np.ndarray, columns: np.ndarray, area: Location
) -> dict[str, Any]:
    """Writes `counts`, `terms`, `features` and `marginals`. The masks say which rows and columns stay."""
    blocks = counted.blocks
    if not (rows.all() and columns.all()):
        shared = runner.share(columns)
        subsets = [task(_subset, block, mask, columns=shared) for block, mask in with_rows(blocks, rows)]
        blocks = runner.run("select", subsets, unit="blocks")
    if not any(block.lengths.any() for block in blocks):
        raise BigspaceError(
            "The matrix is empty: no word has a context that counts. Give more text, widen context.boundary, "
            "or loosen the terms, features and select settings."
        )
    cells = write_matrix(runner, area / "counts", blocks, int(columns.sum()), np.float64)
    row_sums = np.column_stack(counted.row_sums)
    shown = [sums[: vocabulary.shown] for sums, vocabulary in zip(counted.column_sums, layout.columns, strict=True)]
    terms = term_table(layout) | {"marginal": row_sums.sum(axis=1)}
    features = feature_table(layout) | {"marginal": np.concatenate(shown)}
    for name, table, kept in (("terms", terms, rows), ("features", features, columns)):
        write_table(area / name, {column: values[kept] for column, values in table.items()})
    write_array(area / "marginals/rows", row_sums[rows], ["word", "context"])
    for number, sums in enumerate(counted.column_sums):
        write_array(area / f"marginals/columns_{number}", sums, [f"feature_{number}"])
    write_group(area / "marginals", {"totals": counted.totals})
    return {
        "groups": ["counts", "terms", "features", "marginals"],
        "terms": int(rows.sum()),
        "features": int(columns.sum()),
        "cells": cells,
        "totals": counted.totals,
    }


def _subset(staged: StagedBlock, rows: np.ndarray, columns: np.ndarray) -> StagedBlock:
    block = staged.read()
    block = block.where(block.per_cell(rows) & columns[block.indices])
    subset = Block.from_lengths(block.lengths[rows], (np.cumsum(columns) - 1)[block.indices], block.data)
    return StagedBlock.write(Location(f"{staged.location}-selected"), subset)
