"""Arguments that several commands take, and printing rows."""

import csv
import json
import sys
import tomllib
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bigspace.errors import BigspaceError

if TYPE_CHECKING:
    import pandas as pd


class Format(StrEnum):
    TABLE = "table"
    TSV = "tsv"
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


def print_rows(rows: "pd.DataFrame", form: Format) -> None:
    records = rows.astype(object).where(rows.notna(), None)
    if form is Format.JSON:
        print(json.dumps(records.to_dict("records"), ensure_ascii=False, indent=1))
    elif form is Format.TSV:
        csv.writer(sys.stdout, "excel-tab", lineterminator="\n").writerows([rows.columns, *records.to_numpy()])
    else:
        _print_table(rows, records)


def _print_table(rows: "pd.DataFrame", records: "pd.DataFrame") -> None:
    from rich.cells import cell_len

    columns = []
    for name in rows.columns:
        cells = [str(name), *map(_cell, records[name])]
        width = max(map(cell_len, cells))
        padded = [(cell, " " * (width - cell_len(cell))) for cell in cells]
        columns.append([gap + cell if rows[name].dtype.kind in "iuf" else cell + gap for cell, gap in padded])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value == 0 or abs(value) >= 0.001 else f"{value:.1e}"
    text = "" if value is None else str(value)
    # Words come from the web, and a terminal obeys escape codes.
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in text)
