"""Commands that make spaces."""

from typing import Annotated

import typer

import bigspace
from bigspace.cli.common import ConfigOption, MemoryOption, SchedulerOption, SetOption, WorkersOption, parse_settings
from bigspace.errors import unknown

app = typer.Typer()


@app.command()
def build(
    corpus: Annotated[
        list[str] | None, typer.Argument(metavar="CORPUS...", help="Files, folders, globs or URLs, or a parsed corpus.")
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="SPACE", help="The Zarr store to write.")
    ] = None,
    config: ConfigOption = None,
    settings: SetOption = None,
    until: Annotated[
        str, typer.Option(metavar="STAGE", help="Stop after parse, vocabulary, count, score or reduce.")
    ] = "reduce",
    workers: WorkersOption = None,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress.")] = False,
) -> None:
    """Build a space from a corpus. The same command again resumes it, or brings it up to date."""
    loaded = bigspace.load_config(config, parse_settings(settings))
    bigspace.build(
        corpus, output, loaded, until=until, workers=workers, memory=memory, scheduler=scheduler, quiet=quiet
    )


@app.command()
def presets(name: Annotated[str | None, typer.Argument(help="Print this preset, to save and edit.")] = None) -> None:
    """List the presets, or print one."""
    from bigspace.config import presets

    texts = {preset: path.read_text(encoding="utf-8") for preset, path in presets().items()}
    if name is None:
        for preset, text in texts.items():
            print(f"{preset:<17}{text.splitlines()[0].removeprefix('# ')}")
    elif name in texts:
        print(texts[name], end="")
    else:
        raise unknown("preset", name, texts)
