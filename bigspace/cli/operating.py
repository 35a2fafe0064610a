"""Commands that plan, submit, watch and check builds."""

import sys
from typing import Annotated, Any

import typer

import bigspace
from bigspace.cli.building import CorpusArgument, OutputOption, UntilOption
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
    print_facts,
    print_rows,
)
from bigspace.errors import BigspaceError

app = typer.Typer()
models = typer.Typer(no_args_is_help=True, help="Get spaCy models ready.")
app.add_typer(models, name="model")


def _in_words(name: str, value: int) -> str:
    from bigspace.progress import duration, in_bytes

    if name.startswith(("disk.", "memory.")):
        return in_bytes(value)
    return duration(value) if name.startswith("seconds.") else f"{int(float(f'{value:.3g}')):,}"


@app.command()
def plan(
    corpus: CorpusArgument = None,
    output: OutputOption = None,
    config: ConfigOption = None,
    settings: SetOption = None,
    until: UntilOption = "reduce",
    workers: WorkersOption = None,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Estimate a build's size, disk, memory and time from a sample, and say whether it fits."""
    loaded = bigspace.load_config(config, parse_settings(settings))
    found = bigspace.plan(corpus, output, loaded, until=until, workers=workers, memory=memory, scheduler=scheduler)
    figures = found.figures()
    if form is Format.TABLE:
        figures = {name.replace("seconds.", "time."): _in_words(name, value) for name, value in figures.items()}
    print_facts(figures, form)
    found.check()


@app.command()
def submit(
    corpus: CorpusArgument = None,
    output: OutputOption = None,
    config: ConfigOption = None,
    settings: SetOption = None,
    until: UntilOption = "reduce",
    workers: WorkersOption = None,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Start a build that goes on after this terminal closes. Follow it with `status`, stop it with `cancel`."""
    loaded = bigspace.load_config(config, parse_settings(settings))
    cluster: dict[str, Any] = {"workers": workers, "memory": memory, "scheduler": scheduler}
    print_facts(bigspace.submit(corpus, output, loaded, until=until, **cluster), form)


@app.command()
def status(
    space: SpaceArgument,
    wait: Annotated[bool, typer.Option("--wait", help="Until the build ends; exit with 1 unless it finished.")] = False,
    form: FormatOption = Format.TABLE,
) -> None:
    """Show how the build of SPACE is getting on."""
    facts = bigspace.status(space, wait=wait)
    print_facts(facts, form)
    if wait and facts["state"] != "finished":
        raise typer.Exit(1)


@app.command()
def cancel(space: SpaceArgument, form: FormatOption = Format.TABLE) -> None:
    """Stop the build of SPACE. Finished work is kept, and the same build command resumes."""
    print_facts(bigspace.cancel(space), form)


@app.command()
def verify(space: SpaceArgument, form: FormatOption = Format.TABLE) -> None:
    """Check every chunk of SPACE, and every shard of its parsed corpus, against its checksum."""
    damage = bigspace.verify(space)
    if len(damage) or form is not Format.TABLE:
        print_rows(damage, form)
    if len(damage):
        raise BigspaceError(f"{len(damage)} file(s) are damaged. Run the build of {space} again to repair them.")
    print(f"{space} is intact.", file=sys.stderr)


@models.command()
def fetch(
    name: Annotated[str, typer.Argument(help="A spaCy model.")] = "en_core_web_sm",
    to: Annotated[str | None, typer.Option(metavar="FOLDER", help="Also copy it here, for parse.model.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Also send it to this scheduler's workers.")
    ] = None,
) -> None:
    """Fetch a spaCy model for machines that are offline, and print its folder."""
    from bigspace.operation.provisioning import fetch_model
    from bigspace.progress import Reporter

    print(fetch_model(name, Reporter(), to=to, scheduler=scheduler))
