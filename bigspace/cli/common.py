"""Arguments that several commands take, and printing rows."""

import csv
import json
import sys
import tomllib
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bigspace.errors import BigspaceError

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    TABLE = "table"
    TSV = "tsv"
    CSV = "csv"
    JSON = "json"


SpaceArgument = Annotated[str, typer.Argument(metavar="SPACE", help="A space that `bigspace build` made.")]
FormatOption = Annotated[Format, typer.Option("--format", help="How to print the rows.")]
ConfigOption = Annotated[str | None, typer.Option("--config", "-c", help="A TOML file or the name of a preset.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. VALUE is TOML or a bare word.")
]
WorkersOption = Annotated[int | None, typer.Option(help="Worker processes. By default one for each core.")]
MemoryOption = Annotated[str | None, typer.Option(metavar="SIZE", help="Memory for each worker, as in 3GB.")]
SchedulerOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def parse_value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        # A shell takes the quotes out of ["a", "b"].
        if text.startswith("[") and text.endswith("]"):
            return [parse_value(item.strip()) for item in text[1:-1].split(",")]
        return text


def parse_settings(assignments: Sequence[str] | None) -> dict[str, Any]:
    settings = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise BigspaceError(f"--set takes KEY=VALUE, as in --set reduce.dim=100, not {assignment!r}.")
        settings[key.strip()] = parse_value(value.strip())
    return settings


def print_rows(rows: "pd.DataFrame", form: Format, *, to_the_right: Sequence[str] = ()) -> None:
    """In a table, numbers and the columns `to_the_right` are aligned to the right."""
    names, records = list(map(str, rows.columns)), rows.astype(object).where(rows.notna(), None).to_numpy()
    if form is Format.JSON:
        keys = _distinct(names)
        print(json.dumps([dict(zip(keys, row, strict=True)) for row in records], ensure_ascii=False, indent=1))
    elif form is Format.TSV:
        csv.writer(sys.stdout, "excel-tab", lineterminator="\n").writerows([names, *records])
    elif form is Format.CSV:
        from bigspace.store.tables import format_rows

        print(format_rows([names, *records], ","), end="")
    else:
        aligned = [kind.kind in "iuf" or name in to_the_right for name, kind in zip(names, rows.dtypes, strict=True)]
        for line in zip(*map(_padded, names, records.T, aligned), strict=True):
            print("  ".join(line).rstrip())


def print_facts(facts: Mapping[str, Any], form: Format) -> None:
    import pandas as pd

    print_rows(pd.DataFrame(facts.items(), columns=["key", "value"]), form)


def _distinct(names: list[str]) -> list[str]:
    """A JSON object would keep only one of two columns of the same name."""
    keys: dict[str, None] = {}
    for name in names:
        while name in keys:
            name += "_"
        keys[name] = None
    return list(keys)


def _padded(name: str, values: Any, to_the_right: bool) -> list[str]:
    from rich.cells import cell_len

    cells = list(map(_cell, [name, *values]))
    width = max(map(cell_len, cells))
    gaps = (" " * (width - cell_len(cell)) for cell in cells)
    return [gap + cell if to_the_right else cell + gap for cell, gap in zip(cells, gaps, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.1e}"
    text = "" if value is None else str(value)
    # Words come from the web, and a terminal obeys escape codes.
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)
