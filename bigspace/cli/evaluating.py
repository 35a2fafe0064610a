"""Commands that evaluate spaces."""

import re
import sys
from typing import Annotated, Any

import typer

import bigspace
from bigspace.cli.common import (
    ConfigOption,
    Format,
    FormatOption,
    MemoryOption,
    SchedulerOption,
    SetOption,
    SpaceArgument,
    WorkersOption,
    parse_settings,
    parse_value,
    print_rows,
)
from bigspace.errors import BigspaceError

app = typer.Typer()


def _option(text: str, metavar: str | None = None, panel: str = "Scoring") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


TASK_NAMES = (
    "ratings, priming, choice, analogy, clustering, thesaurus, free_association, reverse_association, relations"
)
Task = Annotated[str | None, _option(f"If the layout does not tell: {TASK_NAMES}.", "NAME", "Reading")]
Columns = Annotated[str | None, _option("The columns to read, by name or number, as in 1,2,5.", "LIST", "Reading")]
Encoding = Annotated[str, _option("The encoding of the files.", "NAME", "Reading")]
Unknown = Annotated[
    str | None,
    _option("Items with unknown words: skip (the default), worst (the default for relations) or error.", "HOW"),
]
Metric = Annotated[str, _option("A similarity or distance, as for `neighbors`.", "NAME")]
Rank = Annotated[str | None, _option("Score pairs by neighbour rank: forward, backward or mean.", "WHICH")]
Top = Annotated[int | None, _option("Know only the N commonest words.", "N")]
Resamples = Annotated[int, _option("Bootstrap samples, for intervals and tests.", "N")]
Seed = Annotated[int, _option("For the bootstrap, clustering, folds and items from norms.", "N")]
Threshold = Annotated[
    float | None, _option("Ratings: average precision above this. Default: the median.", "X", "Tasks")
]
Analogy = Annotated[str, _option("Analogies: 3cosmul or 3cosadd.", "METHOD", "Tasks")]
Clustering = Annotated[str, _option("Clustering: ward, kmeans, average, complete or pam.", "METHOD", "Tasks")]
Neighbors = Annotated[int, _option("Thesaurus: the neighbours of each word.", "N", "Tasks")]
Split = Annotated[str, _option("Free association: test, train or all.", "HALF", "Tasks")]
FirstOrder = Annotated[bool, _option("Association: also use first-order measures.", None, "Tasks")]


def _scoring_options(context: typer.Context) -> dict[str, Any]:
    from bigspace.evaluation.options import Options

    return {name: value for name, value in context.params.items() if name in Options.model_fields}


@app.command()
def evaluate(
    context: typer.Context,
    space: SpaceArgument,
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Test sets as published, or folders of them.")],
    against: Annotated[
        list[str] | None, typer.Option(metavar="SPACE", help="Compare with this space too, on the common vocabulary.")
    ] = None,
    details: Annotated[
        str | None, typer.Option(metavar="FILE", help="Write each item's result, as CSV or TSV.")
    ] = None,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="Draw scores against ratings.")] = None,
    form: FormatOption = Format.TABLE,
    task: Task = None,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    unknown: Unknown = None,
    metric: Metric = "cosine",
    rank: Rank = None,
    top: Top = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    threshold: Threshold = None,
    analogy: Analogy = "3cosmul",
    clustering: Clustering = "ward",
    neighbors: Neighbors = 10,
    split: Split = "test",
    first_order: FirstOrder = True,
    helper: Annotated[list[str] | None, _option("Relations: learn from this space too.", "SPACE", "Tasks")] = None,
) -> None:
    """Score a space on test sets, with coverage and 95% intervals."""
    from bigspace.evaluation.reading import list_files
    from bigspace.query.figures import figure_format
    from bigspace.store.tables import refuse_overwriting, write_rows

    for output in filter(None, (details, plot)):
        refuse_overwriting(output, space, *(against or []), *(helper or []), *list_files(files))
    if plot:
        figure_format(plot)
    result = bigspace.evaluate([space, *(against or [])], files, helpers=helper or [], **_scoring_options(context))
    print_rows(result.scores, form)
    for note in result.notes:
        print(note, file=sys.stderr)
    if details:
        items = result.items
        write_rows(details, [list(items), *items.itertuples(index=False)])
    if plot:
        result.plot(plot)


@app.command()
def association_items(
    space: SpaceArgument,
    files: Annotated[list[str], typer.Argument(metavar="NORMS...", help="Association norms, such as EAT or USF.")],
    reverse: Annotated[bool, typer.Option("--reverse", help="Make items of five cues and an answer.")] = False,
    form: FormatOption = Format.TSV,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    seed: Annotated[int, typer.Option(help="For the RANDOM responses and the split.")] = 0,
) -> None:
    """Print test items in the manner of FAST, made from norms with this space's lemmas and frequencies."""
    items = bigspace.association_items(space, files, reverse=reverse, columns=columns, encoding=encoding, seed=seed)
    print_rows(items, form)


@app.command()
def sweep(
    context: typer.Context,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FOLDER", help="For the spaces, table and plot.")],
    grid: Annotated[
        list[str],
        typer.Option(metavar="KEY=A,B,...", help="A setting and its values. KEY+KEY=A,B changes two together."),
    ],
    test: Annotated[list[str], typer.Option(metavar="FILE", help="A test set, or a folder of them.")],
    corpus: Annotated[list[str] | None, typer.Argument(metavar="CORPUS...", help="As for `build`.")] = None,
    config: ConfigOption = None,
    settings: SetOption = None,
    all_metrics: Annotated[bool, typer.Option("--all-metrics", help="Not just each test set's main one.")] = False,
    plot: Annotated[str | None, typer.Option(metavar="FILE", help="By default FOLDER/sweep.png.")] = None,
    form: FormatOption = Format.TABLE,
    workers: WorkersOption = None,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress.")] = False,
    scoring: Annotated[
        list[str] | None,
        _option("Another reading or scoring option of `evaluate`, as in analogy=3cosadd.", "OPTION=VALUE"),
    ] = None,
    top: Top = None,
    unknown: Unknown = None,
    task: Task = None,
) -> None:
    """Build and score a space for every combination of settings. Stages that two have in common run once."""
    values = {}
    for entry in grid:
        key, equals, listed = map(str.strip, entry.partition("="))
        if not equals or not listed or key in values:
            raise BigspaceError(
                f"--grid takes each key once, with its values, as in reduce.dim=100,300. Mend {entry!r}."
            )
        found = [parse_value(item.strip()) for item in re.split(r",(?![^\[]*\])", listed)]  # not within brackets
        # The values may stand in brackets too.
        values[key] = found[0] if len(found) == 1 and isinstance(found[0], list) else found
    cluster = {"cluster.workers": workers, "cluster.memory": memory, "cluster.scheduler": scheduler}
    overrides = parse_settings(settings) | {key: value for key, value in cluster.items() if value is not None}
    loaded = bigspace.load_config(config, overrides)
    options = _scoring_options(context) | {
        key.replace("-", "_"): value for key, value in parse_settings(scoring).items()
    }
    table = bigspace.sweep(
        corpus, output, values, test, loaded, all_metrics=all_metrics, plot=plot, quiet=quiet, **options
    )
    print_rows(table.drop(columns="space") if form is Format.TABLE else table, form)
