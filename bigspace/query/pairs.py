"""Adding a space's measures to a user's table of word pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError, unknown
from bigspace.query.base import BaseSpace
from bigspace.query.cooccurrence import association, check_measure, cooccurrences
from bigspace.query.origin import NoText, Window, sides
from bigspace.scoring.measures import Cells
from bigspace.store.location import Path
from bigspace.store.tables import NUMBER, read_table, refuse_overwriting, write_rows

# Headers that name the two words, in lower case and without spaces or underscores.
USUAL_COLUMNS = [
    ("word1", "word2"),
    ("w1", "w2"),
    ("worda", "wordb"),
    ("prime", "target"),
    ("prime", "targetword"),
    ("cue", "target"),
    ("cue", "response"),
    ("stimulus", "response"),
    ("first", "second"),
    ("item1", "item2"),
]

Columns = Sequence[str | int] | None


def pairs(
    space: BaseSpace,
    table: Path | pd.DataFrame,
    output: Path | None = None,
    *,
    columns: Columns = None,
    metric: str = "cosine",
    measure: str = "log_likelihood",
    window: Window | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """A table of word pairs with all its rows and columns, and the space's measures of each pair after them.

    These are `term1` and `term2` (what the words were taken for), `similarity` or `distance`, `rank_forward`,
    `rank_backward`, `observed`, `expected` and `association` (as for `collocates`), `frequency1`, `frequency2`,
    and `missing`, the reason for any empty value.

    Parameters
    ----------
    table : a DataFrame, or a CSV or TSV file, whose fields stay text.
    output : a CSV or TSV file to write too.
    columns : the two that hold the words, by name or by number from 1, if the table does not tell.
    """
    check_measure(measure)
    separator = None
    if output:
        space.check_output(output)
    if isinstance(table, pd.DataFrame):
        given = table
    else:
        if output:
            refuse_overwriting(output, table)
        read = read_table(table, encoding=encoding)
        given, separator = _with_header(space, read.rows, columns), read.separator
    first, second = (
        ["" if pd.isna(word) else str(word) for word in given.iloc[:, place]] for place in _word_columns(given, columns)
    )
    added = _measures(space, first, second, metric, measure, window).set_axis(given.index)
    taken = {str(name).lower() for name in given.columns}
    while clashes := [name for name in added.columns if name in taken]:
        added = added.rename(columns={name: f"{name}_bigspace" for name in clashes})
    result = pd.concat([given, added], axis=1)
    if output:
        semicolons = separator == ";" and str(output).lower().endswith(".csv")
        fields = result.astype(object).where(result.notna(), None).to_numpy()
        if semicolons:  # a spreadsheet that saves these expects decimal commas
            fields = [
                [str(value).replace(".", ",") if isinstance(value, float) else value for value in row] for row in fields
            ]
        write_rows(output, [result.columns, *fields], ";" if semicolons else None)
    return result


def plain_name(name: Any) -> str:
    """A column's name in lower case, with nothing but its letters and digits."""
    return "".join(filter(str.isalnum, str(name).lower()))


def _with_header(space: BaseSpace, rows: list[list[str]], columns: Columns) -> pd.DataFrame:
    """A first row is data if it has a number or, in two columns without numbers, a word of the space."""
    top, names = rows[0], set(map(plain_name, rows[0]))
    is_named = any(names >= set(usual) for usual in USUAL_COLUMNS)
    is_named |= any(not str(column).isdecimal() and plain_name(column) in names for column in columns or ())
    has_numbers = [any(NUMBER.fullmatch(field.strip()) for field in row) for row in rows[:20]]
    is_data = has_numbers[0] or (
        not any(has_numbers) and any(space.lookup.match(field).rows for field in top) and len(top) == 2
    )
    if is_named or not is_data:
        return pd.DataFrame(rows[1:], columns=top, dtype=object)
    return pd.DataFrame(rows, columns=[f"column{number + 1}" for number in range(len(top))], dtype=object)


def _word_columns(table: pd.DataFrame, columns: Columns) -> list[int]:
    names = list(map(plain_name, table.columns))
    if columns is not None:
        if isinstance(columns, str) or len(columns) != 2:
            raise BigspaceError("Name two columns, as in --columns prime,target.")
        return [_place(table, column) for column in columns]
    for usual in USUAL_COLUMNS:
        if all(names.count(name) == 1 for name in usual):
            return [names.index(name) for name in usual]
    texts = [
        place
        for place in range(len(names))
        if 2 * sum(isinstance(v, str) and any(map(str.isalpha, v)) and v != "NA" for v in table.iloc[:, place])
        > len(table)
    ]
    if len(names) == 2 or len(texts) == 2:
        return [0, 1] if len(names) == 2 else texts
    raise BigspaceError(
        f"Cannot tell which two of these columns hold the words: {', '.join(map(str, table.columns))}. "
        "Name them or give their numbers, as in --columns 2,3."
    )


def _place(table: pd.DataFrame, column: str | int) -> int:
    for names, wanted in (
        (list(table.columns), str(column)),
        (list(map(plain_name, table.columns)), plain_name(column)),
    ):
        if wanted in names:
            return names.index(wanted)
    if str(column).isdecimal() and 1 <= int(column) <= table.shape[1]:
        return int(column) - 1
    raise unknown("column", str(column), map(str, table.columns))


def _measures(
    space: BaseSpace, first: list[str], second: list[str], metric: str, measure: str, window: Window | None
) -> pd.DataFrame:
    search, lookup = space.search(metric), space.lookup
    rows = lookup.rows(first + second, commonest=False)
    left, right = rows.reshape(2, -1)
    problems = [_problem(space, word, row, search.rows.filled) for word, row in zip(first + second, rows, strict=True)]
    counts, no_counts = _association(space, left, right, measure, window)
    forward, backward = search.ranks(rows, np.append(right, left)).reshape(2, -1)
    frequency = (
        np.full(len(rows), np.nan) if lookup.frequency is None else np.where(rows >= 0, lookup.frequency[rows], np.nan)
    )
    terms = np.where(rows >= 0, np.array(space.names(rows), object), None)  # type: ignore[call-overload]
    reasons = zip(problems[: len(left)], problems[len(left) :], no_counts, strict=True)
    return pd.DataFrame(
        {
            "term1": terms[: len(left)],
            "term2": terms[len(left) :],
            search.metric.column: search.paired(left, right),
            "rank_forward": _whole(forward),
            "rank_backward": _whole(backward),
            "observed": _whole(counts[0]),
            "expected": counts[1],
            "association": counts[2],
            "frequency1": _whole(frequency[: len(left)]),
            "frequency2": _whole(frequency[len(left) :]),
            "missing": ["; ".join(dict.fromkeys(filter(None, each))) for each in reasons],
        }
    )


def _whole(values: np.ndarray) -> Any:
    return values if (np.nan_to_num(values) % 1).any() else pd.array(values, "Int64")


def _problem(space: BaseSpace, word: str, row: int, filled: np.ndarray) -> str:
    if row >= 0:
        return "" if filled[row] else f"no contexts: {word}"
    if not word.strip():
        return "empty word"
    readings = space.lookup.match(word).rows
    return f"ambiguous: {word} ({' or '.join(space.names(readings))})" if readings else f"unknown: {word}"


def _association(
    space: BaseSpace, left: np.ndarray, right: np.ndarray, measure: str, window: Window | None
) -> tuple[np.ndarray, np.ndarray]:
    """Observed, expected and association as three rows, and why a pair of known words lacks any of them."""
    values, reasons = np.full((3, len(left)), np.nan), np.full(len(left), "", object)
    known = np.flatnonzero((left >= 0) & (right >= 0))
    if window is not None:
        sides(window)  # refuses a bad one even where nothing is counted
    if not space.contexts:
        reasons[:] = "imported vectors have no counts"
    elif len(known):
        distinct, rows = np.unique(left[known], return_inverse=True)
        try:
            counted = cooccurrences(space, distinct, window)
        except NoText:
            reasons[known] = "no parsed corpus to count in"
            return values, reasons
        observed = counted.counts[rows, right[known]].astype(np.float64)
        cells = Cells(observed, counted.row_totals[rows], counted.column_totals[right[known]], counted.total)
        with np.errstate(all="ignore"):
            scores = association(cells, measure)
        values[:, known] = observed, cells.e, np.where(np.isfinite(scores), scores, np.nan)
        reasons[known[~np.isfinite(scores)]] = f"never seen together, so no {measure}"
        uncounted = known[cells.c == 0]
        values[:, uncounted], reasons[uncounted] = np.nan, "the second word is not counted as a context"
    return values, reasons
