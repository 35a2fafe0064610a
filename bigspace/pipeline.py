"""The order of the stages, and doing only those whose inputs or settings have changed."""

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from distributed import Client

from bigspace import __version__
from bigspace.cluster import connect
from bigspace.config import Config, ConfigLike, fingerprint, load_config
from bigspace.corpus.parsed import ParsedCorpus
from bigspace.corpus.stage import parse, prepare
from bigspace.counting.census import build_vocabulary
from bigspace.counting.layout import Layout
from bigspace.counting.matrix import count, write_counts
from bigspace.counting.settings import resolve
from bigspace.errors import BigspaceError, unknown
from bigspace.progress import MemoryWatch, Reporter
from bigspace.query.space import Space
from bigspace.query.summary import closing_summary
from bigspace.reduction.base import Job
from bigspace.reduction.stage import reduce
from bigspace.scoring.custom import behaviour, load_function
from bigspace.scoring.scorer import find_measure
from bigspace.scoring.selection import select, trim_cells
from bigspace.scoring.stage import score
from bigspace.store.location import Location
from bigspace.store.space import SIGNATURE, SpaceStore
from bigspace.tasks import Runner

STAGES = ("parse", "vocabulary", "count", "score", "reduce")
LIBRARIES = ("dask", "numba", "numpy", "pyarrow", "scipy", "spacy", "zarr")

Path = str | os.PathLike[str]
Record = dict[str, Any]


def build(
    corpus: Path | Sequence[Path] | None = None,
    output: Path | None = None,
    config: ConfigLike = None,
    client: Client | None = None,
    *,
    until: str = "reduce",
    workers: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Space:
    """Builds a space, or brings it up to date, and opens it.

    Parameters
    ----------
    corpus : files, folders, globs or fsspec URLs, or one parsed corpus. By default `corpus.paths`.
    output : the Zarr store to write. By default the config's `output`.
    config : a TOML file, the name of a preset, a `Config`, or a mapping with nested or dotted keys.
    client : a Dask client to run on. Without it or `scheduler`, a local cluster runs for the build.
    until : the last stage to run: parse, vocabulary, count, score or reduce.
    workers, memory : the local cluster's processes, and the memory of each, as in "3GB".
    quiet : print no progress.

    Examples
    --------
    >>> space = build(["corpus/"], "space.zarr", {"context.left": 2, "context.right": 2})  # doctest: +SKIP
    >>> space.neighbors("dog")  # doctest: +SKIP
    """
    given: Mapping[str, Any] = {
        "corpus.paths": corpus if corpus is None or isinstance(corpus, str | os.PathLike) else list(corpus) or None,
        "output": output,
        "cluster.workers": workers,
        "cluster.memory": memory,
        "cluster.scheduler": scheduler,
    }
    settings = load_config(config, {key: value for key, value in given.items() if value is not None})
    if until not in STAGES:
        raise unknown("stage", until, STAGES)
    if not settings.corpus.paths:
        raise BigspaceError("No corpus is named. Give files or folders, or set corpus.paths.")
    if not settings.output:
        raise BigspaceError("No output is named. Give one, as in -o space.zarr.")
    reporter, location = Reporter(quiet=quiet), Location.of(settings.output)
    with ExitStack() as stack:
        # Started on first need: a mistake in the settings, or nothing to do, costs no cluster.
        runner = cache(lambda: stack.enter_context(connect(settings.cluster, reporter, client)))
        job = _Build(settings, location, reporter, runner, stack.enter_context(MemoryWatch()))
        job.run(STAGES[1 : STAGES.index(until) + 1])
    space = Space(location)
    reporter.note(closing_summary(space.store, job.done))
    return space


class _Build:
    def __init__(
        self, config: Config, location: Location, reporter: Reporter, runner: Callable[[], Runner], watch: MemoryWatch
    ) -> None:
        self.config, self.reporter, self.runner, self.watch = config, reporter, runner, watch
        self.earlier = SpaceStore.for_writing(location)
        self.space = SpaceStore(location, SIGNATURE | {"stages": {}})
        self.done: list[str] = []  # the stages that this run worked on

    def run(self, stages: Sequence[str]) -> None:
        self._check_measure()
        self.corpus, record = self._parse()
        name = record["fingerprint"]
        unchanged = self._stored("parse").get("fingerprint") == name
        self.space = self.space.with_stage("parse", self._stored("parse") if unchanged else record)
        for stage in stages:
            name = fingerprint(name, stage, self._settings_of(stage))
            if unchanged := unchanged and self._stored(stage).get("fingerprint") == name:
                self.space = self.space.with_stage(stage, self._stored(stage))
            else:
                self._run_stage(stage, name)
        # Parsing alone replaces no vectors: they stay true to the shards that they list.
        if self.space.staged or not (unchanged or (not stages and self.earlier.groups)):
            self.space.attributes.update(self._description())
            self.space.publish()

    def _stored(self, stage: str) -> Record:
        return self.earlier.stages.get(stage, {})

    @contextmanager
    def _measured(self, record: Record) -> Iterator[None]:
        started = time.monotonic()
        self.watch.reset()
        yield
        record.update(seconds=round(time.monotonic() - started, 2), peak_memory=self.watch.peak)

    def _check_measure(self) -> None:
        measure = self.config.score.measure
        find_measure(self.config.score)
        if isinstance(measure, str) and ":" in measure:
            measure = load_function(measure)
        # The function itself travels to the workers, which need not see its file.
        self.score_config = self.config.score.model_copy(update={"measure": measure})
        self.own_measure = None if isinstance(measure, str) else behaviour(measure)

    def _parse(self) -> tuple[ParsedCorpus, Record]:
        config, record = self.config, {}
        given = [ParsedCorpus.open(Location.of(path)) for path in config.corpus.paths]
        if corpus := next(filter(None, given), None):
            if len(given) > 1:
                raise BigspaceError(f"{corpus.location} is a parsed corpus, so it must be the only input.")
            self.config = resolve(config, corpus.columns, corpus.language)
        else:
            beside = self.space.location.url.removesuffix(".zarr") + ".corpus"
            location = Location.of(config.parse.output or beside)
            if f"{location}/".startswith(f"{self.space.location}/"):
                raise BigspaceError("parse.output must lie outside the space, since many spaces may share it.")
            job, sources = prepare(config, location, self.reporter)
            self.config = resolve(config, job.columns, job.model and job.model.language)
            with self._measured(record):
                corpus, parsed = parse(job, sources, self.runner)
            self.done += ["parse"] * bool(parsed)
        if not corpus.token_count:
            raise BigspaceError("The corpus is empty. Check the files, corpus.format and corpus.text_field.")
        return corpus, record | {
            "fingerprint": fingerprint([shard.name for shard in corpus.shards]),
            "groups": [],
            "tokens": corpus.token_count,
            "documents": sum(shard.documents for shard in corpus.shards),
        }

    def _settings_of(self, stage: str) -> Any:
        config = self.config
        contexts = [context.model_dump(exclude={"weight"}) for context in config.context]
        choice = config.corpus.model_dump(include={"where", "deduplicate"})
        return {
            "vocabulary": (choice, config.terms, config.features, contexts, config.select.band),
            "count": config.select,
            "score": (config.score, self.own_measure, [context.weight for context in config.context]),
            "reduce": config.reduce,
        }[stage]

    def _run_stage(self, stage: str, name: str) -> None:
        area = self.space.staging_area(f"{stage}-{name}")
        record = (area / "finished.json").read_json()
        if record is None:
            runner, record = self.runner(), {"fingerprint": name}
            with self._measured(record):
                record |= getattr(self, f"_{stage}")(runner, area)
            (area / "finished.json").write_json(record)
            (area / "work").remove()
            self.done.append(stage)
        self.space = self.space.with_stage(stage, record, area)

    def _vocabulary(self, runner: Runner, area: Location) -> Record:
        return build_vocabulary(runner, self.config, self.corpus, area)

    def _count(self, runner: Runner, area: Location) -> Record:
        layout, selection = Layout.load(self.space, self.config, self.corpus), self.config.select
        counted = count(runner, layout, area / "work", partial(trim_cells, selection))
        return write_counts(runner, layout, counted, *select(runner, selection, layout, counted, area / "work"), area)

    def _score(self, runner: Runner, area: Location) -> Record:
        return score(runner, self.config.model_copy(update={"score": self.score_config}), self.space, area)

    def _reduce(self, runner: Runner, area: Location) -> Record:
        return reduce(Job(runner, self.config.reduce, self.space, self.earlier, area))

    def _description(self) -> Record:
        config, corpus = self.config.to_dict(), self.corpus
        if corpus.level != "triples":
            config["parse"] |= {"level": corpus.level, "model": corpus.model or config["parse"]["model"]}
        return {
            "config": config,
            "corpus": corpus.to_dict() | {"beside": corpus.location.relative_to(self.space.location)},
            "versions": {"bigspace": __version__} | {name: version(name) for name in LIBRARIES},
        }
