"""Commands that plan, submit, watch and check builds."""

import typer

app = typer.Typer()
