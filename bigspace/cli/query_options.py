"""Arguments that several query commands take."""

import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bigspace
from bigspace.errors import BigspaceError

if TYPE_CHECKING:
    import pandas as pd


def _filter(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Which words may be found")


FILTERS = {
    "pos": Annotated[str | None, _filter("Parts of speech, as in NOUN,ADJ or content.", "TAGS")],
    "min_count": Annotated[int | None, _filter("The lowest frequency.", "N")],
    "max_count": Annotated[int | None, _filter("The highest frequency.", "N")],
    "among": Annotated[str | None, _filter("A list of candidates, a word a line.", "FILE")],
}

Word = Annotated[str, typer.Argument(metavar="WORD")]
Words = Annotated[list[str] | None, typer.Argument(metavar="WORD...", show_default=False)]
WordFile = Annotated[str | None, typer.Option("--list", metavar="FILE", help="Read the words from a file, one a line.")]
Count = Annotated[int, typer.Option("-n", min=1, help="How many results.")]
Unreduced = Annotated[bool, typer.Option("--unreduced", help="Use the sparse scores, not the reduced vectors.")]
Metric = Annotated[
    str,
    typer.Option(
        metavar="NAME",
        help="cosine, angle, dot, euclidean, manhattan, chebyshev, minkowski:P; "
        "on the sparse scores jaccard, lin, jensen_shannon, inclusion.",
    ),
]
Measure = Annotated[str, typer.Option(metavar="NAME", help="An association measure, such as pmi, log_dice or t_score.")]
Window = Annotated[str | None, typer.Option(metavar="N|L,R", help="Words to each side, or to the left and the right.")]
MinObserved = Annotated[int, typer.Option(metavar="N", help="Leave out pairs seen less often.")]
Seed = Annotated[int, typer.Option(min=0, help="For the random start.")]


def opened(context: typer.Context) -> "bigspace.Space":
    # A query makes next to no cycles, and searching its libraries for them takes a tenth of its time.
    gc.disable()
    context.call_on_close(gc.enable)
    context.call_on_close(gc.freeze)
    space = bigspace.open(context.params["space"])
    given = context.params
    for word in [
        *(given.get("words") or []),
        *filter(None, map(given.get, ("word", "first", "second", "a", "b", "c"))),
    ]:
        if lemma := space.lookup.hidden_by(word):
            print(f"Note: {word!r} is taken as a name. For the common word, type {lemma}.", file=sys.stderr)
    return space.unreduced() if context.params.get("unreduced") else space


def filtered(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options that `filters` reads."""

    @wraps(command)
    def run(**given: Any) -> None:
        command(**{name: value for name, value in given.items() if name not in FILTERS})

    own = signature(command)
    added = (Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind) for name, kind in FILTERS.items())
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | FILTERS
    return run


def filters(context: typer.Context) -> dict[str, Any]:
    given = {name: context.params.get(name) for name in FILTERS}
    return given | {"among": given["among"] and listed(context, given["among"])}


def listed(context: typer.Context, path: str) -> list[str]:
    """The words of a file, which the command's output must not replace."""
    from bigspace.store.tables import read_words, refuse_overwriting

    if output := context.params.get("output"):
        refuse_overwriting(output, path)
    return read_words(path)


def given_words(context: typer.Context) -> list[str]:
    path = context.params.get("word_file")
    return [*(context.params["words"] or []), *(listed(context, path) if path else [])]


def parse_window(text: str | None) -> Any:
    if text is None:
        return None
    sizes = [size.strip() for size in text.split(",")]
    if len(sizes) > 2 or not all(map(str.isdecimal, sizes)):
        raise BigspaceError(f"--window takes a number, or two as in 0,3; not {text!r}.")
    return int(sizes[0]), int(sizes[-1])


def note_unknown(table: "pd.DataFrame") -> "pd.DataFrame":
    if words := table.attrs["unknown"]:
        print(f"Not in the space, and so left out: {', '.join(dict.fromkeys(words))}", file=sys.stderr)
    return table


@contextmanager
def client_of(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    from bigspace.cluster import connect
    from bigspace.config import ClusterConfig
    from bigspace.progress import Reporter

    with connect(ClusterConfig(scheduler=scheduler), Reporter(quiet=True)) as runner:
        yield runner.client
