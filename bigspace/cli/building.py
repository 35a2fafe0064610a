"""Commands that make spaces."""

import signal
import sys
from typing import Annotated

import typer

import bigspace
from bigspace.cli.common import ConfigOption, MemoryOption, SchedulerOption, SetOption, WorkersOption, parse_settings
from bigspace.errors import RESUME, unknown

app = typer.Typer()

CorpusArgument = Annotated[
    list[str] | None, typer.Argument(metavar="CORPUS...", help="Files, folders, globs or URLs, or a parsed corpus.")
]
OutputOption = Annotated[str | None, typer.Option("--output", "-o", metavar="SPACE", help="The Zarr store to write.")]
UntilOption = Annotated[
    str, typer.Option(metavar="STAGE", help="Stop after parse, vocabulary, count, score or reduce.")
]


@app.command()
def build(
    corpus: CorpusArgument = None,
    output: OutputOption = None,
    config: ConfigOption = None,
    settings: SetOption = None,
    until: UntilOption = "reduce",
    workers: WorkersOption = None,
    memory: MemoryOption = None,
    scheduler: SchedulerOption = None,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress.")] = False,
) -> None:
    """Build a space from a corpus. The same command again resumes it, or brings it up to date."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # how a batch system or a container ends it
    try:
        from bigspace.pipeline import complete, head_start

        loaded = bigspace.load_config(config, parse_settings(settings))
        loaded = complete(loaded, corpus, output, workers=workers, memory=memory, scheduler=scheduler)
        with head_start(loaded):
            from bigspace.operation.planning import refuse_if_hopeless

            refuse_if_hopeless(loaded, until, quiet=quiet)
            bigspace.build(config=loaded, until=until, quiet=quiet)
    except KeyboardInterrupt:
        print(f"Interrupted. {RESUME}", file=sys.stderr)
        raise typer.Exit(130) from None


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
