"""Commands that read spaces."""

from typing import Annotated

import typer

import bigspace
from bigspace.cli.common import Format, FormatOption, SpaceArgument, print_rows

app = typer.Typer()


@app.command()
def neighbors(
    space: SpaceArgument,
    words: Annotated[list[str], typer.Argument(metavar="WORD...")],
    n: Annotated[int, typer.Option("-n", min=1, help="Neighbours for each word.")] = 10,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the words most similar to each WORD."""
    print_rows(bigspace.open(space).neighbors(words, n), form)


@app.command()
def info(space: SpaceArgument, form: FormatOption = Format.TABLE) -> None:
    """Print what a space holds, and how it was made."""
    import pandas as pd

    print_rows(pd.DataFrame(bigspace.open(space).info().items(), columns=["key", "value"]), form)
