"""A test set's file: its text, its header if it has one, and what its columns hold."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError, unknown
from bigspace.evaluation.options import Options
from bigspace.query.pairs import plain_name
from bigspace.store.tables import NUMBER, Table, parse_table, read_text

MISSING = {"", "na", "n/a", "nan", "null", "#n/a", "-", "."}
SAMPLE_ROWS = 500
# Above columns of words, a header is known by one name that is no word, or by mostly such words as these.
NO_WORD = re.compile(r"(word|distract|distractor|cue|choice|option|synonym|class)\d|(stimulus|first)lemma|targetword")
COLUMN_NAME = re.compile(
    r"[a-f]|w[12]|word|term|target|question|stimulus|cue|prime|response|answer|correct|distractor|class|category"
    r"|related|unrelated|relation|label|synonyms?|headword|first|hapax|random|pos|section|score|rating"
)


@dataclass
class Source:
    path: str
    name: str
    options: Options

    @cached_property
    def text(self) -> str:
        return unicodedata.normalize("NFC", read_text(self.path, self.options.encoding))

    @cached_property
    def table(self) -> Table:
        return parse_table(self.text, self.path)

    @cached_property
    def _has_header(self) -> bool:
        first, *rest = self.table.rows[:SAMPLE_ROWS]
        names = [plain_name(cell) for cell in first if cell.strip()]
        usual = sum(bool(COLUMN_NAME.fullmatch(name)) for name in names) > max(1, len(names) / 2)
        if (usual or any(map(NO_WORD.fullmatch, names))) and not any(NUMBER.fullmatch(cell.strip()) for cell in first):
            return True
        below = zip(first, zip(*rest, strict=True), strict=False)
        return any(_mostly_numbers(cells) and _is_name(top) for top, cells in below)

    @cached_property
    def _chosen(self) -> list[int]:
        """The table's columns that the user named, or else all."""
        first = self.table.rows[0]
        if not self.options.columns:
            return list(range(len(first)))
        places = {str(place + 1): place for place in range(len(first))}
        places |= {name.strip().lower(): place for place, name in enumerate(first)}
        for name in self.options.columns:
            if name.lower() not in places:
                raise unknown(f"column of {self.name}", name, places)
        return [places[name.lower()] for name in self.options.columns]

    @cached_property
    def header(self) -> list[str]:
        """Empty if columns go by their order, as they do once the user has chosen them."""
        return [name.strip() for name in self.table.rows[0]] if self._has_header and not self.options.columns else []

    @cached_property
    def _start(self) -> int:
        return int(self._has_header or not all(name.isdecimal() for name in self.options.columns or ()))

    @cached_property
    def cells(self) -> list[list[str]]:
        """Column by column, below the header."""
        if not (rows := self.table.rows[self._start :]):
            raise BigspaceError(f"{self.path} has a header but no items.")
        return [[row[place].strip() for row in rows] for place in self._chosen]

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of numbers, but for one that only numbers the rows."""
        return [
            place
            for place, cells in enumerate(self.cells)
            if _mostly_numbers(cells[:SAMPLE_ROWS]) and not (place == 0 and self._is_index)
        ]

    @cached_property
    def textual(self) -> list[int]:
        return [
            place for place, cells in enumerate(self.cells) if any(cells) and not _mostly_numbers(cells[:SAMPLE_ROWS])
        ]

    @property
    def _is_index(self) -> bool:
        if self.header:
            return plain_name(self.header[0]) in ("", "id", "index", "item", "no", "nr", "pair")
        return all(map(str.isdecimal, self.cells[0])) and len(set(self.cells[0])) == len(self.cells[0])

    def named(self, pattern: str) -> list[int]:
        """The columns whose names match, in lower case and without spaces or punctuation."""
        return [place for place, name in enumerate(self.header) if re.fullmatch(pattern, plain_name(name))]

    @property
    def named_pair(self) -> list[int]:
        """The columns word1 and word2, or nothing."""
        first, second = (self.named(f"(word|w|term)[{ends}]") for ends in ("1a", "2b"))
        return [first[0], second[0]] if first and second else []

    def words(self, columns: Mapping[str, int], *, required: bool = True) -> pd.DataFrame:
        for name, place in columns.items():
            if required and "" in self.cells[place]:
                raise self.fault(self.cells[place].index(""), f"{name} is empty. Fill it in, or remove the line.")
        return pd.DataFrame({name: self.cells[place] for name, place in columns.items()}, dtype=object)

    def numbers(self, place: int) -> np.ndarray:
        """NaN for a missing value."""
        cells = self.cells[place]
        has_points = any("." in cell and NUMBER.fullmatch(cell) for cell in cells)
        for row, cell in enumerate(cells):
            if not _is_number_or_missing(cell) or (has_points and "," in cell):
                raise self.fault(row, f"{cell!r} is not a number. Write it as in 1234.5, or leave it empty.")
        values = np.array([np.nan if cell.lower() in MISSING else float(cell.replace(",", ".")) for cell in cells])
        for row in np.flatnonzero(np.isinf(values)).tolist():
            raise self.fault(row, f"{cells[row]} is too large.")
        return values

    def fault(self, row: int, problem: str) -> BigspaceError:
        return BigspaceError(f"{self.path}, line {self.table.lines[self._start + row]}: {problem}")

    def misfit(self, layout: str) -> BigspaceError:
        return BigspaceError(f"{self.path} should have {layout}. Name those columns, in that order, with --columns.")


def _is_number_or_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING or bool(NUMBER.fullmatch(cell.strip()))


def _is_name(cell: str) -> bool:
    """A faulty number in the first row must not turn that row into a header."""
    return not (_is_number_or_missing(cell) or re.search(r"^\s*\d|\d[.,]\d|!$", cell))


def _mostly_numbers(cells: Sequence[str]) -> bool:
    present = [cell.strip() for cell in cells if cell.strip().lower() not in MISSING]
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in present) > len(present)
