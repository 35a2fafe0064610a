"""The command line: argument parsing and printing, nothing else.

Commands import what they need when they run, so that `--help` answers at once.
"""

import gc
import sys
from typing import Annotated

import typer

from bigspace import __version__
from bigspace.cli import building, corpora, evaluating, operating, querying
from bigspace.errors import BigspaceError, redact, storage_errors_explained

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (building, querying, evaluating, corpora, operating):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"bigspace {__version__}")
        raise typer.Exit


@app.callback()
def options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Build count-based word spaces from corpora of any size, and ask them things."""


def main() -> None:
    try:
        with storage_errors_explained():
            app(prog_name="bigspace")
    except (BigspaceError, OSError) as error:
        print(f"Error: {redact(str(error))}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # else Python searches all that was imported for garbage before it exits
