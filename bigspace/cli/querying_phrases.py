"""Commands that combine words."""

from functools import partial
from typing import Annotated, Any

import typer

from bigspace.cli import query_options as q
from bigspace.cli.common import Format, FormatOption, SpaceArgument, print_rows

app = typer.Typer()
command = partial(app.command, rich_help_panel="Combining words")

Text = Annotated[str, typer.Argument(metavar="TEXT", help="In quotes.")]
Composition = Annotated[str, typer.Option(metavar="NAME", help="weighted, additive or multiplicative.")]


@command()
@q.filtered
def analogy(
    context: typer.Context,
    space: SpaceArgument,
    a: Annotated[str, typer.Argument()],
    b: Annotated[str, typer.Argument()],
    c: Annotated[str, typer.Argument()],
    n: q.Count = 10,
    method: Annotated[str, typer.Option(metavar="NAME", help="3cosmul or 3cosadd.")] = "3cosmul",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """A is to B as C is to what?"""
    print_rows(q.opened(context).analogy(a, b, c, n, method=method, **q.filters(context)), form)


@command()
@q.filtered
def phrase(
    context: typer.Context,
    space: SpaceArgument,
    text: Annotated[list[str], typer.Argument(metavar="TEXT...")],
    n: q.Count = 10,
    method: Composition = "weighted",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the words nearest to a phrase or sentence."""
    print_rows(
        q.note_unknown(q.opened(context).phrase_neighbors(" ".join(text), n, method=method, **q.filters(context))), form
    )


@command()
def paraphrases(
    context: typer.Context,
    space: SpaceArgument,
    text: Text,
    others: Annotated[list[str], typer.Argument(metavar="OTHER...", help="Each in quotes.")],
    method: Composition = "weighted",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Compare a phrase or sentence with others."""
    print_rows(q.opened(context).paraphrases(text, others, method=method), form)


@command()
def vector(
    context: typer.Context,
    space: SpaceArgument,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="Words, or phrases in quotes.")],
    method: Composition = "weighted",
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TSV,
) -> None:
    """Print the vector of each word, phrase or sentence."""
    import pandas as pd

    opened = q.opened(context)
    vectors = [opened.vector(text) if text in opened else opened.compose(text, method=method) for text in texts]
    names = [f"dim{i}" for i in range(len(vectors[0]))] if opened.is_reduced else opened.features
    print_rows(pd.DataFrame(vectors, pd.Index(texts, name="text"), names).reset_index(allow_duplicates=True), form)


@command()
@q.filtered
def infer(
    context: typer.Context,
    space: SpaceArgument,
    word: q.Word,
    words: Annotated[list[str] | None, typer.Argument(metavar="SENTENCE...", help="Each in quotes.")] = None,
    word_file: Annotated[
        str | None, typer.Option("--list", metavar="FILE", help="Read the sentences from a file, one a line.")
    ] = None,
    n: q.Count = 10,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print the neighbours of a new word, from sentences that use it."""
    print_rows(q.opened(context).infer_neighbors(word, q.given_words(context), n, **q.filters(context)), form)


@command()
@q.filtered
def substitutes(
    context: typer.Context,
    space: SpaceArgument,
    word: q.Word,
    sentence: Text,
    n: q.Count = 10,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print words that could stand for WORD in a sentence."""
    del context.params["word"]  # it is read as in running text, and so never taken for a name
    print_rows(q.opened(context).substitutes(word, sentence, n, **q.filters(context)), form)


@command()
@q.filtered
def expand(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    n: q.Count = 50,
    word_file: q.WordFile = None,
    avoid: Annotated[
        list[str] | None, typer.Option(metavar="WORD", help="Keep away from this word. May be repeated.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, help="The steps in which the list grows.")] = 5,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Grow a list of seed words into a lexicon."""
    print_rows(
        q.opened(context).expand(q.given_words(context), n, avoid=avoid or [], rounds=rounds, **q.filters(context)),
        form,
    )


@command()
@q.filtered
def reverse_association(
    context: typer.Context,
    space: SpaceArgument,
    words: q.Words = None,
    n: q.Count = 10,
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="combined (the default), collocation or similarity.")
    ] = None,
    measure: q.Measure = "log_likelihood",
    window: q.Window = None,
    unreduced: q.Unreduced = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Print what several words bring to mind together, as wheel, driver and bus do car."""
    options: dict[str, Any] = {"method": method, "measure": measure, "window": q.parse_window(window)}
    print_rows(q.opened(context).reverse_association(q.given_words(context), n, **options, **q.filters(context)), form)
