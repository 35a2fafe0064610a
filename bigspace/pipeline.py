"""`build`: what is asked for is checked, and workers are made ready, before the stages' libraries are imported."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from bigspace.config import Config, ConfigLike, load_config
from bigspace.errors import BigspaceError, unknown
from bigspace.forking import fork_server

if TYPE_CHECKING:
    from distributed import Client

    from bigspace.query.space import Space

STAGES = ("parse", "vocabulary", "count", "score", "reduce")

Path = str | os.PathLike[str]


def build(
    corpus: Path | Sequence[Path] | None = None,
    output: Path | None = None,
    config: ConfigLike = None,
    client: "Client | None" = None,
    *,
    until: str = "reduce",
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> "Space":
    """Builds a space, or brings it up to date, and opens it.

    Parameters
    ----------
    corpus : files, folders, globs or fsspec URLs, or one parsed corpus. By default `corpus.paths`.
    output : the Zarr store to write. By default the config's `output`.
    config : a TOML file, the name of a preset, a `Config`, or a mapping with nested or dotted keys.
    client : a Dask client to run on. Without it or `scheduler`, a local cluster runs for the build.
    until : the last stage to run: parse, vocabulary, count, score or reduce.
    workers, memory : the local cluster's processes, and the memory of each, as in "3GB".
    scheduler : the address of a running Dask scheduler, or its scheduler file.
    quiet : print no progress.

    Examples
    --------
    >>> space = build(["corpus/"], "space.zarr", {"context.left": 2, "context.right": 2})  # doctest: +SKIP
    >>> space.neighbors("dog")  # doctest: +SKIP
    """
    settings = complete(config, corpus, output, workers=workers, memory=memory, scheduler=scheduler)
    stages = stages_until(until)
    with nullcontext() if client else head_start(settings):
        from bigspace.stages import run_stages

        return run_stages(settings, stages, client, quiet=quiet)


def head_start(config: Config) -> AbstractContextManager[object]:
    """Prepares workers in the background, if they will run on this machine."""
    return nullcontext() if config.cluster.scheduler or config.cluster.uses_batch_system else fork_server()


def complete(config: ConfigLike, corpus: Path | Sequence[Path] | None, output: Path | None, **cluster: Any) -> Config:
    """`config` with those of the arguments that are given laid over it. It must then name a corpus and an output."""
    given: Mapping[str, Any] = {
        "corpus.paths": corpus if corpus is None or isinstance(corpus, str | os.PathLike) else list(corpus) or None,
        "output": output,
        **{f"cluster.{key}": value for key, value in cluster.items()},
    }
    settings = load_config(config, {key: value for key, value in given.items() if value is not None})
    if not settings.corpus.paths:
        raise BigspaceError("No corpus is named. Give files or folders, or set corpus.paths.")
    if not settings.output:
        raise BigspaceError("No output is named. Give one, as in -o space.zarr.")
    return settings


def stages_until(last: str) -> Sequence[str]:
    """The stages after parsing."""
    if last not in STAGES:
        raise unknown("stage", last, STAGES)
    return STAGES[1 : STAGES.index(last) + 1]
