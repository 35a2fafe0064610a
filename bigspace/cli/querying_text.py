"""Commands that lead back to contexts, sentences and documents."""

from functools import partial
from typing import Annotated, Any

import typer

from bigspace.cli import query_options as q
from bigspace.cli.common import Format, FormatOption, SchedulerOption, SpaceArgument, print_rows

app = typer.Typer()
command = partial(app.command, rich_help_panel="Contexts and text")


@command()
@q.filtered
def collocates(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    n: q.Count = 20,
    word_file: q.WordFile = None,
    measure: q.Measure = "log_likelihood",
    window: q.Window = None,
    min_observed: q.MinObserved = 1,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the words that occur near each WORD, with observed and expected frequencies."""
    options = {"measure": measure, "window": q.parse_window(window), "min_observed": min_observed}
    print_rows(q.opened(context).collocates(q.given_words(context), n, **options, **q.filters(context)), form)


@command()
def sketch(
    context: typer.Context,
    space: SpaceArgument,
    word: q.Word,
    n: q.Count = 5,
    relations: Annotated[int, typer.Option(min=1, help="How many relations, the commonest first.")] = 12,
    measure: q.Measure = "log_likelihood",
    min_observed: q.MinObserved = 1,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print a word's collocates by grammatical relation, from a dependency space."""
    print_rows(q.opened(context).sketch(word, n, measure=measure, relations=relations, min_observed=min_observed), form)


@command()
@q.filtered
def multiwords(
    context: typer.Context,
    space: SpaceArgument,
    n: q.Count = 100,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Also write a list for terms.multiwords.")
    ] = None,
    measure: q.Measure = "log_likelihood",
    min_observed: q.MinObserved = 5,
    scheduler: SchedulerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the strongest pairs of adjacent content words (--pos any for all words)."""
    opened, filters = q.opened(context), q.filters(context)
    with q.client_of(scheduler) as client:
        print_rows(
            opened.multiwords(n, output=output, client=client, measure=measure, min_observed=min_observed, **filters),
            form,
        )


@command()
@q.filtered
def associates(
    context: typer.Context,
    space: SpaceArgument,
    word: q.Word,
    n: q.Count = 10,
    measure: q.Measure = "log_likelihood",
    window: q.Window = None,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Rank a word's collocates and neighbours together."""
    print_rows(
        q.opened(context).associates(word, n, measure=measure, window=q.parse_window(window), **q.filters(context)),
        form,
    )


@command()
def profile(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    n: q.Count = 20,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the contexts with the highest scores in each WORD's vector."""
    print_rows(q.opened(context).profile(q.given_words(context), n), form)


@command()
def explain(
    context: typer.Context,
    space: SpaceArgument,
    first: q.Word,
    second: q.Word,
    n: q.Count = 20,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the shared contexts that make two words similar."""
    print_rows(q.opened(context).explain(first, second, n), form)


@command()
def concordance(
    context: typer.Context,
    space: SpaceArgument,
    word: q.Word,
    near: Annotated[
        str | None, typer.Argument(metavar="[CONTEXT]", help="A word in the same sentence, or a column of the space.")
    ] = None,
    n: q.Count = 20,
    every: Annotated[bool, typer.Option("--all", help="Print every occurrence.")] = False,
    window: q.Window = None,
    width: Annotated[int, typer.Option(min=5, help="Characters to each side, in a table.")] = 50,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the corpus sentences with WORD, or with WORD and one of its contexts."""
    rows = q.opened(context).concordance(word, near, None if every else n, window=q.parse_window(window))
    if form is Format.TABLE:
        rows = rows.assign(
            left=[text[-width:] for text in rows["left"]], right=[text[:width] for text in rows["right"]]
        )
    print_rows(rows, form, to_the_right=["left"])


@command()
def search(
    context: typer.Context,
    space: SpaceArgument,
    query: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    n: q.Count = 10,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the documents nearest to a text, in a word-by-document space."""
    print_rows(_shortened(q.note_unknown(q.opened(context).search_documents(" ".join(query), n)), form), form)


@command()
def similar_documents(
    context: typer.Context,
    space: SpaceArgument,
    document: Annotated[str, typer.Argument(metavar="ID")],
    n: q.Count = 10,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Find the documents nearest to one of a word-by-document space."""
    print_rows(_shortened(q.opened(context).similar_documents(document, n), form), form)


def _shortened(rows: Any, form: Format) -> Any:
    return rows.assign(text=[text and text[:80] for text in rows["text"]]) if form is Format.TABLE else rows
