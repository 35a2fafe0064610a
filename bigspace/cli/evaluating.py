"""Commands that evaluate spaces."""

import typer

app = typer.Typer()
