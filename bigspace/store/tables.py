"""Users' small delimited tables, as spreadsheets and people save them. Every field stays text."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any
from uuid import uuid4

import fsspec

from bigspace.errors import BigspaceError
from bigspace.store.location import Location, Path

SEPARATORS = ("\t", ";", ",", "|", " ")  # the earlier wins a tie: 7,5 may be a number
SAMPLE_ROWS = 200
WORD_HEADERS = ("word", "words", "term", "terms", "lemma", "stimulus")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    """Equally long `rows`, with the header if there is one, and the line of the file on which each ends."""

    rows: list[list[str]]
    lines: list[int]
    separator: str


@contextmanager
def open_file(path: Path) -> Iterator[IO[bytes]]:
    """A local or remote file, decompressed if its name says so."""
    location = Location.of(path)
    try:
        file = location.fs.open(location.path, "rb", compression="infer")
    except OSError as error:
        raise BigspaceError(f"Cannot read {path} ({error.strerror or 'no such file'}). Check the name.") from None
    with file:
        yield file


@contextmanager
def create_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that replaces `path` only once it is complete, compressed if its name says so."""
    location = Location.of(path)
    if location.is_local and os.path.isdir(location.url):
        raise BigspaceError(f"{path} is a folder. Name a file to write.")
    partial = Location(f"{location.url}.{uuid4().hex[:8]}.partial")
    compression = fsspec.utils.infer_compression(location.url)
    try:
        partial.fs.makedirs(os.path.dirname(partial.path), exist_ok=True)
        with partial.fs.open(partial.path, "wb") as raw, fsspec.compression.compr[compression](raw, mode="w") as file:
            yield file
        partial.move_to(location)
    finally:
        partial.remove()


def read_text(path: Path, encoding: str = "utf-8") -> str:
    with open_file(path) as file:
        try:
            return file.read().decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise BigspaceError(f"{path} is not {encoding} text. Save it as CSV or text in UTF-8.") from None
        except LookupError:
            raise BigspaceError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None


def read_table(path: Path, *, encoding: str = "utf-8") -> Table:
    """The table without empty rows and without any title above it."""
    return parse_table(read_text(path, encoding), str(path))


def parse_table(text: str, name: str, *, separator: str | None = None, separators: Sequence[str] = SEPARATORS) -> Table:
    if declared := re.match(r"sep=(.)\r?\n", text):  # Excel's own hint
        separator, text = separator or declared[1], "\n" + text[declared.end() :]
    separator = separator or max(separators, key=lambda candidate: _fit(text, candidate))
    try:
        numbered = _split(text, separator)
    except csv.Error as error:
        raise BigspaceError(f"{name} has a quotation mark that is not closed or not doubled ({error}).") from None
    if not numbered:
        raise BigspaceError(f"{name} is empty.")
    width = _usual_width(numbered)[0]
    start = next((i for i, (_, row) in enumerate(numbered) if not _is_title(row, width, separator)), 0)
    lines, rows = zip(*numbered[start:], strict=True)
    width = max(map(len, rows))
    while not any(len(row) >= width and row[width - 1].strip() for row in rows):
        width -= 1
    return Table([row[:width] + [""] * (width - len(row)) for row in rows], list(lines), separator)


def _split(text: str, separator: str, limit: int | None = None) -> list[tuple[int, list[str]]]:
    def rows(**options: Any) -> list[tuple[int, list[str]]]:
        lines: Iterable[str] = io.StringIO(text, newline="")
        if separator == " ":
            lines = (line.strip(" \r\n") for line in lines)
        reader = csv.reader(lines, delimiter=separator, strict=True, **options)
        return list(islice(((reader.line_num, row) for row in reader if "".join(row).strip()), limit))

    try:
        return rows(skipinitialspace=separator != "\t")
    except csv.Error:
        if separator in ",;":
            raise
        return rows(skipinitialspace=separator == " ", quoting=csv.QUOTE_NONE)  # such files often quote nothing


def _usual_width(numbered: Sequence[tuple[int, list[str]]]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    return max(Counter(len(row) for _, row in numbered).items(), key=lambda item: item[::-1])


def _fit(text: str, separator: str) -> float:
    """The share of rows that `separator` cuts into the usual number of fields."""
    try:
        sample = _split(text, separator, SAMPLE_ROWS)
    except csv.Error:
        return 0.5
    if not sample:
        return 0
    width, rows = _usual_width(sample)
    # Spaces are in every title and many fields, so they separate only if nothing else does.
    return 0 if width < 2 else rows / len(sample) * (0.3 if separator == " " else 1)


def _is_title(row: list[str], width: int, separator: str) -> bool:
    if sum(bool(field.strip()) for field in row) < min(2, width) or row[0].startswith("# "):
        return True
    if separator == " ":
        return len(row) != width
    return len(row) < width and not any(NUMBER.fullmatch(field) for field in row[2:]) and " " in "".join(row)


def as_text(field: str) -> str:
    """`field` such that a spreadsheet shows it, and does not run it as a formula."""
    runs = field.startswith(("=", "+", "-", "@", "\t", "\r")) and len(field) > 1 and not NUMBER.fullmatch(field)
    return f"'{field}" if runs else field


def read_words(path: Path) -> list[str]:
    """A word list: a word a line, or a column of a CSV or TSV file. Lines that begin with "# " are comments."""
    text = read_text(path)
    if re.search(r"\.[ct]sv(\.\w+)?$", str(path).lower()):
        words = _word_column(parse_table(text, str(path), separators=SEPARATORS[:3]).rows, str(path))
    else:
        words = [line.strip().partition("\t")[0] for line in re.split("[\r\n]", text)]
    if not (words := [word.strip() for word in words if word.strip() and not word.startswith("# ")]):
        raise BigspaceError(f"{path} lists no words. Write a word on each line.")
    return words


def _word_column(rows: list[list[str]], name: str) -> list[str]:
    """What stands under a header such as "word", or else the first column that is not all numbers."""
    for number, row in enumerate(rows[: 1 if len(rows[0]) == 1 else 3]):
        is_header = not any(NUMBER.fullmatch(field.strip()) for field in row)
        for place, field in enumerate(row):
            if is_header and field.strip().lower() in WORD_HEADERS:
                return [below[place] for below in rows[number + 1 :]]
    has_numbers = [any(NUMBER.fullmatch(field.strip()) for field in row[1:]) for row in rows]
    rows = rows[len(rows) > 1 and not has_numbers[0] and all(has_numbers[1:]) :]  # a header of other names
    for column in zip(*rows, strict=True):
        if len(rows[0]) == 1 or not all(NUMBER.fullmatch(field.strip() or "0") for field in column):
            return list(column)
    raise BigspaceError(f'{name} has only numbers. Put the words in a column headed "word".')


def format_rows(rows: Iterable[Iterable[Any]], separator: str = "\t") -> str:
    """Delimited text that is safe to open in a spreadsheet. None and NaN are empty fields."""
    text = io.StringIO()
    fields = ([as_text(v) if isinstance(v, str) else "" if v != v else v for v in row] for row in rows)
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(fields)
    return text.getvalue()


def write_rows(path: Path, rows: Iterable[Iterable[Any]], separator: str | None = None) -> None:
    """Writes a table, header first. A .csv file gets commas, and the mark by which Excel knows UTF-8."""
    usual_separator, encoding = (",", "utf-8-sig") if is_csv(path) else ("\t", "utf-8")
    with create_file(path) as file:
        file.write(format_rows(rows, separator or usual_separator).encode(encoding))


def is_csv(path: Path) -> bool:
    return bool(re.search(r"\.csv(\.\w+)?$", str(path).lower()))


def refuse_overwriting(output: Path, *inputs: Path) -> None:
    """Raises if `output` is one of `inputs`, or lies in one that is a folder."""
    target = Location.of(output).url
    for given in map(Location.of, inputs):
        is_link = all(map(os.path.exists, (target, given.url))) and os.path.samefile(target, given.url)
        if is_link or f"{target}/".startswith(f"{given.url}/"):
            raise BigspaceError(f"Writing {output} would change the input {given}. Choose another output.")
