"""The exact nearest neighbours of every word."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace
from bigspace.query.best import Best
from bigspace.query.long_tables import write_long
from bigspace.query.parallel import slices, spread
from bigspace.query.search import ROWS_AT_ONCE, Search, how_many, without
from bigspace.store.location import Path

BAND = 1024  # a tile of this many rows and columns stays in the processor's cache
MOST_HELD = 2**25  # results, when all words are answered at once
MOST_IN_BATCH = 2**22
FILE_ENDING = re.compile(r"\.(parquet|[ct]sv(\.\w+)?)$", re.IGNORECASE)  # only text may be compressed

Batch = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, their neighbours, and the metric's values


def thesaurus(
    space: BaseSpace,
    output: Path | None = None,
    n: int = 10,
    *,
    metric: str = "cosine",
    client: Any = None,
    **filters: Any,
) -> pd.DataFrame | None:
    """The `n` nearest neighbours of every word, as `word`, `neighbor`, `similarity` or `distance`, and `rank`.

    Parameters
    ----------
    output : a .parquet, .tsv or .csv file, written batch by batch. Without it, the table is returned.
    client : a Dask client to run on. By default this process uses all cores.
    filters : as for `candidates`; they choose the words and their neighbours alike.
    """
    if output and not FILE_ENDING.search(str(output)):
        raise BigspaceError(f"Cannot tell the format of {output}. End its name with .parquet, .tsv or .csv.")
    if output:
        space.check_output(output)
    search, among = space.search(metric), space.candidates(**filters)
    rows = np.flatnonzero(search.rows.filled if among is None else search.rows.filled & among)
    if len(rows) < 2:
        raise BigspaceError("A thesaurus needs at least two words with vectors. Loosen the filters.")
    k = how_many(n, len(rows) - 1)
    if (
        client is None
        and search.metric.symmetric
        and search.rows.is_dense
        and search.rows.fits
        and len(rows) * k <= MOST_HELD
    ):
        batches = _by_symmetry(search, rows, k)
    else:
        parts = [rows[part] for part in slices(len(rows), max(1, min(ROWS_AT_ONCE, MOST_IN_BATCH // k)))]
        work = partial(_batch, search, k, among)
        batches = map(work, parts) if client is None else spread(work, parts, client)
    columns = (
        [
            np.repeat(asked, k),
            found.ravel(),
            values.ravel().astype(np.float32),
            np.tile(np.arange(1, k + 1, dtype=np.int32), len(asked)),
        ]
        for asked, found, values in batches
    )
    names = {"word": space.words, "neighbor": space.words, search.metric.column: None, "rank": None}
    if output:
        write_long(output, names, columns, parquet=str(output).lower().endswith(".parquet"))
        return None
    asked, found, *numbers = map(np.concatenate, zip(*columns, strict=True))
    words = np.array(space.words, object)
    return pd.DataFrame(dict(zip(names, [words[asked], words[found], *numbers], strict=True)))


def _batch(search: Search, k: int, among: np.ndarray | None, rows: np.ndarray) -> Batch:
    return rows, *search.neighbors(rows, k, among)


def _by_symmetry(search: Search, rows: np.ndarray, k: int) -> Iterator[Batch]:
    """Each tile of scores serves its rows and its columns, which halves the arithmetic."""
    bands = [rows[part] for part in slices(len(rows), BAND)]
    vectors, best = [search.rows.take(band) for band in bands], [Best(len(band), k + 1) for band in bands]

    def sweep(number: int) -> None:
        for other in range(number, len(bands)):
            scores = search.metric.cross(vectors[number], vectors[other])
            best[number].offer(scores, bands[other])
            if other != number:
                best[other].offer(scores.T, bands[number])

    # A band is complete once it and all before it have been swept.
    for number, _ in enumerate(spread(sweep, range(len(bands)))):
        found, scores = without(*best[number].result(), bands[number][:, None], k)
        yield bands[number], found, search.metric.value(scores)
