"""Commands that work on parsed corpora."""

import typer

app = typer.Typer()
