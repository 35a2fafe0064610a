"""Choosing the cells, columns and rows that a counted matrix keeps."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.config import SelectConfig
from bigspace.corpus.parsed import Shard
from bigspace.counting.coded import Coded
from bigspace.counting.contexts.base import Counter
from bigspace.counting.layout import Layout
from bigspace.counting.matrix import Counted
from bigspace.counting.tally import count_items, tally
from bigspace.counting.where import check_fields
from bigspace.errors import BigspaceError
from bigspace.jit import kernel
from bigspace.scoring.criteria import CRITERIA, Criterion
from bigspace.scoring.measures import Cells
from bigspace.store.assembly import StagedBlock, with_rows
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.tasks import Runner, add_arrays, task, tree


def trim_cells(settings: SelectConfig, block: Block) -> Block:
    if settings.min_cell:
        block = block.where(block.data >= settings.min_cell)
    if settings.top_contexts:
        block = block.where(_largest(block.indptr, block.data, settings.top_contexts))
    return block


@kernel
def _largest(indptr: np.ndarray, data: np.ndarray, count: int) -> np.ndarray:
    """Marks each row's `count` largest cells; of equal ones, those in the first columns."""
    keep = np.ones(len(data), np.bool_)
    for row in range(len(indptr) - 1):
        values = data[indptr[row] : indptr[row + 1]]
        if len(values) > count:
            least = np.sort(values)[-count]
            ties = count - (values > least).sum()
            for cell, value in enumerate(values):
                ties -= value == least
                keep[indptr[row] + cell] = value > least or (value == least and ties >= 0)
    return keep


def select(
    runner: Runner, settings: SelectConfig, layout: Layout, counted: Counted, work: Location
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows and the columns that stay."""
    rows, columns = np.ones(layout.rows.shown, bool), np.ones(layout.width, bool)
    for number, counter in enumerate(layout.counters() if settings.by and settings.keep else []):
        criterion, first = CRITERIA[str(settings.by)], int(layout.first_columns[number])
        mask = columns[first : first + counter.columns.shown]
        if not settings.label:
            merits = _against_rows(runner, criterion, counted, number, first, len(mask))
        else:
            if counter.settings.kind == "region":
                mask = rows  # the words are what tells documents apart
            merits = _against_label(runner, criterion, counter, settings.label, len(mask), work / str(number))
        # Rounded, so that the order of summing decides no tie.
        mask[np.argsort(-merits.astype(np.float32), kind="stable")[settings.keep :]] = False
    if settings.min_row_cells or settings.min_column_cells:
        rows, columns = _until_stable(runner, settings, counted.blocks, rows, columns)
    return rows, columns


def _gather(criterion: Criterion, cells: Cells, columns: np.ndarray, width: int) -> np.ndarray:
    gathered = np.full(width, criterion.start)
    criterion.combine.at(gathered, columns, criterion.cell(cells))
    return gathered


def _combine(criterion: Criterion, parts: Sequence[np.ndarray]) -> np.ndarray:
    return criterion.combine.reduce(parts)


def _against_rows(
    runner: Runner, criterion: Criterion, counted: Counted, number: int, first: int, width: int
) -> np.ndarray:
    """The table is the context's part of the matrix as it stands, with its own sums as marginals."""

    def own(staged: StagedBlock) -> Block:
        return staged.read().columns(first, first + width)

    def column_sums(staged: StagedBlock) -> list[np.ndarray]:
        block = own(staged)
        return [np.bincount(block.indices, block.data, width)]

    def merits(staged: StagedBlock, sums: list[np.ndarray]) -> np.ndarray:
        block = own(staged)
        cells = Cells(block.data, block.per_cell(block.row_sums(block.data)), sums[0][block.indices], sums[0].sum())
        return _gather(criterion, cells, block.indices, width)

    sums = tree(add_arrays, [task(column_sums, block) for block in counted.blocks])
    gathered = tree(partial(_combine, criterion), [task(merits, block, sums=sums) for block in counted.blocks])
    (totals,), values = runner.run("rank features", [sums, gathered], unit="passes")
    return criterion.finish(values, totals, totals.sum(), len(counted.row_sums[number]))


def _against_label(
    runner: Runner, criterion: Criterion, counter: Counter, label: str, width: int, work: Location
) -> np.ndarray:
    """The table says how often each feature occurs in the documents of each label."""
    corpus = counter.lexicon.source.corpus
    check_fields(corpus, [label], "select.label")
    count = partial(_count_by_label, label, width)
    counted = tally(runner, "tally labels", work, corpus.shards, count, counter=runner.share(counter))
    if not counted.total:
        raise BigspaceError(f"select.label: no counted text has a value for {label!r}.")

    def column_sums(table: pa.Table) -> np.ndarray:
        return np.bincount(table["column"].to_numpy(), table["count"].to_numpy(), width + 1)

    totals = np.sum(counted.collect(runner, "sum labels", column_sums), axis=0)

    def merits(table: pa.Table) -> np.ndarray:
        labels, columns = Coded.of(table["name"]).codes, table["column"].to_numpy()
        counts = table["count"].to_numpy().astype(np.float64)
        cells = Cells(counts, np.bincount(labels, counts)[labels], totals[columns], totals.sum())
        return _gather(criterion, cells, columns, width + 1)

    values = _combine(criterion, counted.collect(runner, "rank features", merits))
    return criterion.finish(values, totals, totals.sum(), 0)[:width]


def _count_by_label(label: str, width: int, shard: Shard, counter: Counter) -> pa.Table:
    """Features that have no column are counted together, as the column `width`."""
    if counter.settings.kind == "region":
        encoded = counter.lexicon.encode(shard, counter.settings, ["document"])
        words, tokens = encoded.words, np.flatnonzero(encoded.terms >= 0)
        columns = encoded.terms[tokens]
    else:
        words, tokens, columns = counter.occurrences(shard)
    documents = counter.lexicon.source.corpus.documents(shard)
    values: Any = documents[label] if label in documents.column_names else pa.nulls(len(documents))
    keys = pa.array(words.numbers("document")[words.starts("document")[:-1]])
    names = values.cast(pa.string()).take(pc.index_in(keys, documents["document"]))
    labels = Coded.of(names.fill_null(""))[words.unit_of("document")[tokens]]
    table = count_items({"name": labels, "column": Coded(np.minimum(columns, width), pa.array(np.arange(width + 1)))})
    return table.filter(pc.not_equal(table["name"], ""))


def _until_stable(
    runner: Runner, settings: SelectConfig, blocks: Sequence[StagedBlock], rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Dropping a thin row can leave a column thin, and so on."""
    while True:
        shared = runner.share(columns)
        surveys = [task(_survey, settings.min_row_cells, *pair, columns=shared) for pair in with_rows(blocks, rows)]
        column_cells = tree(add_arrays, [task(_column_cells, survey=survey) for survey in surveys])
        kept_rows = [task(_kept_rows, survey=survey) for survey in surveys]
        *kept, (cells,) = runner.run("drop thin rows", [*kept_rows, column_cells])
        rows, remaining = np.concatenate(kept), columns & (cells >= settings.min_column_cells)
        if np.array_equal(remaining, columns):
            return rows, columns
        columns = remaining


def _survey(least: int, staged: StagedBlock, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    """The rows that have enough cells in `columns`, and how many cells those rows give each column."""
    block = staged.read()
    rows = rows & (block.row_sums(columns[block.indices]) >= least)
    return [rows, np.bincount(block.indices[block.per_cell(rows)], minlength=len(columns))]


def _kept_rows(survey: list[np.ndarray]) -> np.ndarray:
    return survey[0]


def _column_cells(survey: list[np.ndarray]) -> list[np.ndarray]:
    return survey[1:]
