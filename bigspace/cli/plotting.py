"""Commands that draw."""

from typing import Annotated

import typer

from bigspace.cli import query_options as q
from bigspace.cli.common import SpaceArgument
from bigspace.errors import BigspaceError

app = typer.Typer(help="Draw a map, graph, profile, dendrogram or spectrum.", no_args_is_help=True)

Output = Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")]


@app.command("map")
@q.filtered
def word_map(
    context: typer.Context,
    space: SpaceArgument,
    output: Output,
    words: q.Words = None,
    word_file: q.WordFile = None,
    groups: Annotated[
        list[str] | None,
        typer.Option("--group", metavar="NAME=A,B,...", help="Words that share a colour. May be repeated."),
    ] = None,
    neighbors: Annotated[
        int, typer.Option("--neighbors", "-n", min=0, help="Add this many neighbours of each word.")
    ] = 0,
    method: Annotated[str, typer.Option(metavar="NAME", help="mds, tsne or pca.")] = "mds",
    seed: q.Seed = 0,
    unreduced: q.Unreduced = False,
) -> None:
    """A map on which similar words lie close together."""
    named = {"": q.given_words(context)} if words or word_file or not groups else {}
    for group in groups or []:
        name, equals, members = group.partition("=")
        if not equals:
            raise BigspaceError(f"--group takes a name and words, as in pets=dog,cat; not {group!r}.")
        named[name] = named.get(name, []) + [word.strip() for word in members.split(",") if word.strip()]
    q.opened(context).plot_map(named, output, method=method, neighbors=neighbors, seed=seed, **q.filters(context))


@app.command()
@q.filtered
def graph(
    context: typer.Context,
    space: SpaceArgument,
    output: Output,
    words: q.Words = None,
    word_file: q.WordFile = None,
    n: q.Count = 25,
    links: Annotated[int, typer.Option(min=0, help="Join each word to this many of the nearest.")] = 3,
    unreduced: q.Unreduced = False,
) -> None:
    """The neighbours of each WORD, and the links among them."""
    q.opened(context).plot_graph(q.given_words(context), output, n=n, links=links, **q.filters(context))


@app.command()
def profile(
    context: typer.Context, space: SpaceArgument, output: Output, words: q.Words = None, n: q.Count = 20
) -> None:
    """Bars for the strongest contexts of each WORD."""
    q.opened(context).plot_profile(q.given_words(context), output, n=n)


@app.command()
def dendrogram(
    context: typer.Context,
    space: SpaceArgument,
    output: Output,
    words: q.Words = None,
    word_file: q.WordFile = None,
    k: Annotated[int | None, typer.Option("-k", min=1, help="Colour this many clusters.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="average, complete or ward.")] = "average",
    unreduced: q.Unreduced = False,
) -> None:
    """A tree of the words."""
    q.opened(context).plot_dendrogram(q.given_words(context), output, method=method, k=k)


@app.command()
def spectrum(context: typer.Context, space: SpaceArgument, output: Output) -> None:
    """The singular values, and the variance that they explain."""
    q.opened(context).plot_spectrum(output)
