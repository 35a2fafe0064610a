"""Commands that compare words, and with them all other commands that read a space."""

import sys
from functools import partial
from typing import Annotated

import typer

import bigspace
from bigspace.cli import exchanging, plotting, querying_phrases, querying_text
from bigspace.cli import query_options as q
from bigspace.cli.common import Format, FormatOption, SchedulerOption, SpaceArgument, print_facts, print_rows
from bigspace.errors import BigspaceError

app = typer.Typer()
command = partial(app.command, rich_help_panel="Similar words")
for commands in (querying_text, querying_phrases, exchanging):
    app.add_typer(commands.app)
app.add_typer(plotting.app, name="plot", rich_help_panel="Pictures and files")


@app.command()
def info(space: SpaceArgument, form: FormatOption = Format.TABLE) -> None:
    """Print what a space holds, and how it was made."""
    print_facts(bigspace.open(space).info(), form)


@command()
@q.filtered
def neighbors(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    n: q.Count = 10,
    word_file: q.WordFile = None,
    metric: q.Metric = "cosine",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the words most similar to each WORD."""
    print_rows(q.opened(context).neighbors(q.given_words(context), n, metric=metric, **q.filters(context)), form)


@command()
@q.filtered
def similarity(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    word_file: q.WordFile = None,
    matrix: Annotated[bool, typer.Option("--matrix", help="Compare every word with every other.")] = False,
    metric: q.Metric = "cosine",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compare the first WORD with each of the others, with neighbour ranks."""
    opened, words = q.opened(context), q.given_words(context)
    if len(words) < 2:
        raise BigspaceError("Give at least two words.")
    if matrix:
        print_rows(opened.similarities(words, metric=metric).reset_index(allow_duplicates=True), form)
    else:
        print_rows(opened.rank(words[0], words[1:], metric=metric, **q.filters(context)), form)


@command()
def pairs(
    context: typer.Context,
    space: SpaceArgument,
    table: Annotated[str, typer.Argument(metavar="FILE", help="A CSV or TSV file with two words in each row.")],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Write a CSV or TSV file.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B", help="The words' columns, by name or number.")] = None,
    metric: q.Metric = "cosine",
    measure: q.Measure = "log_likelihood",
    window: q.Window = None,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="The encoding of FILE.")] = "utf-8",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Add similarity, ranks, association and frequencies to a table of word pairs."""
    named = None if columns is None else [name.strip() for name in columns.split(",")]
    rows = q.opened(context).pairs(
        table, output, columns=named, metric=metric, measure=measure, window=q.parse_window(window), encoding=encoding
    )
    if output:
        print(
            f"Wrote {len(rows):,} rows to {output}; {(rows.iloc[:, -1] != '').sum():,} lack a value.", file=sys.stderr
        )
    else:
        print_rows(rows, form)


@command()
@q.filtered
def thesaurus(
    context: typer.Context,
    space: SpaceArgument,
    output: Annotated[str, typer.Argument(metavar="FILE", help="A .parquet, .tsv or .csv file.")],
    n: q.Count = 10,
    metric: q.Metric = "cosine",
    unreduced: q.Unreduced = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Write the exact nearest neighbours of every word."""
    opened = q.opened(context)
    with q.client_of(scheduler) as client:
        opened.thesaurus(output, n, metric=metric, client=client, **q.filters(context))
    print(f"Wrote {output}.", file=sys.stderr)


@command()
@q.filtered
def clusters(
    context: typer.Context,
    space: SpaceArgument,
    k: Annotated[int, typer.Option("-k", min=1, help="The number of clusters.")],
    words: q.Words = None,
    word_file: q.WordFile = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="kmeans, pam, ward, average or complete.")] = "kmeans",
    seed: q.Seed = 0,
    unreduced: q.Unreduced = False,
    scheduler: SchedulerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Sort some words, or else the whole vocabulary, into clusters."""
    opened, chosen = q.opened(context), q.given_words(context) if words or word_file else None
    with q.client_of(scheduler) as client:
        print_rows(opened.clusters(k, chosen, method=method, seed=seed, client=client, **q.filters(context)), form)


@command()
def topics(
    context: typer.Context,
    space: SpaceArgument,
    n: q.Count = 10,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the weightiest words of each topic of an NMF space."""
    print_rows(q.opened(context).topics(n), form)
