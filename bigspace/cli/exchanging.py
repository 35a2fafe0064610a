"""Commands that take spaces to and from other tools."""

import sys
from functools import partial
from typing import Annotated

import typer

import bigspace
from bigspace.cli import query_options as q
from bigspace.cli.common import SpaceArgument

app = typer.Typer()
command = partial(app.command, rich_help_panel="Pictures and files")


@command()
def export(
    context: typer.Context,
    space: SpaceArgument,
    output: Annotated[str, typer.Argument(metavar="FILE")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT", help="word2vec, word2vec-binary, glove, matrix-market, triples, parquet or projector."
        ),
    ] = None,
    matrix: Annotated[str | None, typer.Option(metavar="NAME", help="vectors, scores or counts.")] = None,
) -> None:
    """Write a space for other tools."""
    print(f"Wrote {', '.join(q.opened(context).export(output, to, matrix=matrix))}.", file=sys.stderr)


@command("import")
def import_vectors(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="Vectors of word2vec (text or binary), GloVe or fastText (.vec).")
    ],
    output: Annotated[str, typer.Option("--output", "-o", metavar="SPACE", help="The Zarr store to write.")],
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Keep only the first N words.")] = None,
) -> None:
    """Store other tools' vectors as a space, to query and evaluate them."""
    from bigspace.query.summary import figures

    record = bigspace.import_vectors(file, output, limit=limit).store.stages["import"]
    print(f"Wrote {output}: {figures('import', record)}.", *record["notes"], file=sys.stderr)
