"""Commands that work on parsed corpora."""

import sys
from typing import Annotated

import typer

import bigspace

app = typer.Typer()


@app.command()
def export_corpus(
    corpus: Annotated[str, typer.Argument(metavar="CORPUS", help="A parsed corpus, or a space built from one.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="Compressed if it ends in .gz, .bz2 or .xz.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="FORMAT", help="conllu, or text with a sentence a line. By default as FILE ends."),
    ] = None,
    unit: Annotated[str, typer.Option(metavar="NAME", help="For text: form, lower or lemma.")] = "form",
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write a parsed corpus as CoNLL-U, or as a sentence a line."""
    tokens = bigspace.export_corpus(corpus, file, to, unit=unit, force=force)
    print(f"Wrote {tokens:,} tokens to {file}.", file=sys.stderr)
