"""The order of the stages, and doing only those whose inputs or settings have changed."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from distributed import Client

from bigspace import __version__
from bigspace.cluster import connect
from bigspace.cluster.fit import Memory, check_disk
from bigspace.cluster.preflight import Needs, some_files
from bigspace.config import Config, fingerprint
from bigspace.corpus.parsed import MANIFEST, ParsedCorpus
from bigspace.corpus.stage import parse, prepare
from bigspace.counting.census import build_vocabulary
from bigspace.counting.layout import Layout
from bigspace.counting.matrix import count, write_counts
from bigspace.counting.settings import resolve
from bigspace.damage import damage_by_stage, forget_damaged_shards
from bigspace.errors import BigspaceError, DamagedError, storage_errors_explained
from bigspace.progress import MemoryWatch, Reporter
from bigspace.query.space import Space
from bigspace.query.summary import closing_summary
from bigspace.reduction.base import Job
from bigspace.reduction.stage import reduce
from bigspace.scoring.custom import behaviour, load_function
from bigspace.scoring.scorer import find_measure
from bigspace.scoring.selection import select, trim_cells
from bigspace.scoring.stage import score
from bigspace.store.integrity import SUSPECT
from bigspace.store.lease import Lease
from bigspace.store.location import BUILD_FOLDER, Location, on_threads
from bigspace.store.space import SIGNATURE, STAGING, SpaceStore, check_writable
from bigspace.tasks import Runner, pack, task

LIBRARIES = ("dask", "numba", "numpy", "pyarrow", "scipy", "spacy", "zarr")
FILES_PER_TASK = 200
LEAST_PARSED_SIZE = 0.1  # of the input's; ordinary text gives several times as much

Record = dict[str, Any]


def run_stages(settings: Config, stages: Sequence[str], client: Client | None, *, quiet: bool) -> Space:
    """Parses, and then runs `stages`."""
    reporter, location = Reporter(quiet=quiet), Location.of(settings.output or "")
    with ExitStack() as stack:
        stack.enter_context(storage_errors_explained(location))
        check_writable(location)
        lease = stack.enter_context(Lease(location, reporter, settings.cluster.timeout))
        stack.enter_context(storage_errors_explained(location))  # so that the lease records it in these words
        needs = Needs(claims=[lease.claim], logs=beside(location, ".workers"))
        # Started on first need: a mistake in the settings, or nothing to do, costs no cluster.
        runner = cache(lambda: stack.enter_context(connect(settings.cluster, reporter, client, needs)))
        job = _Build(settings, lease, needs, runner, stack.enter_context(MemoryWatch()))
        job.run(stages)
    space = Space(location)
    reporter.note(closing_summary(space.store, job.done))
    return space


def stage_settings(config: Config, stage: str) -> Any:
    """What a stage's result depends on, besides the stages before it and the code of a user's own measure."""
    contexts = [context.model_dump(exclude={"weight"}) for context in config.context]
    choice = config.corpus.model_dump(include={"where", "deduplicate"})
    return {
        "vocabulary": (choice, config.terms, config.features, contexts, config.select.band),
        "count": config.select,
        "score": (config.score, [context.weight for context in config.context]),
        "reduce": config.reduce,
    }[stage]


def beside(space: Location, suffix: str) -> str:
    """A local path for logs: beside the space, or in the working directory if that is in an object store."""
    return os.path.abspath((space.url if space.is_local else space.name).removesuffix(".zarr") + suffix)


def given_corpus(config: Config) -> ParsedCorpus | None:
    """The input, if it is parsed already."""
    given = [ParsedCorpus.open(Location.of(path)) for path in config.corpus.paths]
    corpus = next(filter(None, given), None)
    if corpus and len(given) > 1:
        raise BigspaceError(f"{corpus.location} is a parsed corpus, so it must be the only input.")
    return corpus


def parse_location(config: Config, space: Location) -> Location:
    location = Location.of(config.parse.output or space.url.removesuffix(".zarr") + ".corpus")
    if f"{location}/".startswith(f"{space}/"):
        raise BigspaceError("parse.output must lie outside the space, since many spaces may share it.")
    return location


class _Build:
    def __init__(
        self, config: Config, lease: Lease, needs: Needs, runner: Callable[[], Runner], watch: MemoryWatch
    ) -> None:
        self.given = self.config = config
        self.lease, self.needs, self.runner, self.watch = lease, needs, runner, watch
        self.location, self.reporter = lease.location, lease.reporter
        self.done: list[str] = []  # the stages that this run worked on

    def run(self, stages: Sequence[str]) -> None:
        self._check_measure()
        try:
            self._attempt(stages, thorough=(self.location / SUSPECT).exists())
        except DamagedError as error:
            self.reporter.note(f"Found damage, so everything is checked and what is needed is made again: {error}")
            _, staged, inside = error.array.partition(f"{self.location / STAGING}/")
            if staged:
                (self.location / STAGING / inside.partition("/")[0]).remove()
            self._attempt(stages, thorough=True)

    def _attempt(self, stages: Sequence[str], *, thorough: bool) -> None:
        self.earlier = SpaceStore.for_writing(self.location)
        self.space = SpaceStore(self.location, SIGNATURE | {"stages": {}})
        self.damaged = set(damage_by_stage(self.earlier, thorough=thorough))
        self.corpus, record = self._parse(thorough)
        name = record["fingerprint"]
        unchanged = self._stored("parse").get("fingerprint") == name
        self.space = self.space.with_stage("parse", self._stored("parse") if unchanged else record)
        for stage in stages:
            if stage == "reduce":
                shape = (self.space.stages["count"][side] for side in ("terms", "features"))
                self.config = self.config.model_copy(update={"reduce": self.config.reduce.for_shape(*shape)})
            name = fingerprint(name, stage, stage_settings(self.config, stage), stage == "score" and self.own_measure)
            unchanged = unchanged and self._stored(stage).get("fingerprint") == name
            if unchanged and stage not in self.damaged:
                self.space = self.space.with_stage(stage, self._stored(stage))
                continue
            if unchanged:
                self.reporter.note(f"The {stage} stage's result is damaged, and is made again.")
            self._run_stage(stage, name, reduces="reduce" in stages)
        self._finish(stages, unchanged)

    def _finish(self, stages: Sequence[str], unchanged: bool) -> None:
        self.lease.confirm()
        if unchanged and self.space.staged:  # a repair, which leaves later stages as they are
            for stage, record in self.earlier.stages.items():
                if stage not in self.space.stages:
                    self.space = self.space.with_stage(stage, record)
            self.space.attributes.update(self.earlier.attributes | {"stages": self.space.stages})
            self.space.publish(self._spread)
        # Parsing alone replaces no vectors: they stay true to the shards that they list.
        elif not unchanged and (stages or not self.earlier.groups):
            self.space.attributes.update(self._description())
            self.space.publish(self._spread)
        elif "reduce" in stages:
            (self.location / STAGING).remove()
        if self.damaged <= set(stages):
            (self.location / SUSPECT).remove()

    def _spread(self, function: Callable[[str], Any], files: Sequence[str]) -> None:
        """An object store has to copy each file of a large matrix, which is too much for the client alone."""
        runs = pack(files, lambda _: 1, FILES_PER_TASK)
        if len(runs) > 1 and self.done:  # else there may be no cluster, and the space would wait for one
            self.runner().run("publish", [task(on_threads, function, run) for run in runs])
        else:
            on_threads(function, files)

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

    def _parse(self, thorough: bool) -> tuple[ParsedCorpus, Record]:
        record: Record = {}
        self.reporter.facts["stage"] = "parse"
        if corpus := given_corpus(self.given):
            self.config = resolve(self.given, corpus.columns, corpus.language)
        else:
            corpus = self._parse_files(record, thorough)
        self.needs.files, self.needs.model = {(corpus.location / MANIFEST).url: None}, None
        if not corpus.token_count:
            raise BigspaceError("The corpus is empty. Check the files, corpus.format and corpus.text_field.")
        record |= corpus.report
        return corpus, record | {
            "fingerprint": fingerprint([shard.name for shard in corpus.shards]),
            "groups": [],
            "tokens": corpus.token_count,
            "documents": sum(shard.documents for shard in corpus.shards),
        }

    def _parse_files(self, record: Record, thorough: bool) -> ParsedCorpus:
        location, needs = parse_location(self.given, self.location), self.needs
        job, sources = prepare(self.given, location, self.reporter)
        self.config = resolve(self.given, job.columns, job.model.language if job.model else None)
        if self.given.cluster.check_fit and not location.exists():
            least = LEAST_PARSED_SIZE * sum(source.size for source in sources)
            check_disk(location, least, "That is the least it may take. Set parse.output to a larger disk.")
        needs.files, needs.model = some_files({source.url: source.size for source in sources}), job.model
        # Builds of several spaces may share the corpus, and then take turns.
        with Lease(location, self.reporter, self.given.cluster.timeout, wait=True) as lease, self._measured(record):
            needs.claims = [self.lease.claim, lease.claim]
            corpus, parsed = parse(job, sources, self.runner)
            if thorough and forget_damaged_shards(corpus):
                corpus, parsed = parse(job, sources, self.runner)
            location.remove_partial_files(sparing=BUILD_FOLDER)
            needs.claims = [self.lease.claim]
        self.done += ["parse"] * bool(parsed)
        return corpus

    def _run_stage(self, stage: str, name: str, *, reduces: bool) -> None:
        self.reporter.facts.update(stage=stage, progress=None)
        area = self.space.staging_area(f"{stage}-{name}")
        record = (area / "finished.json").read_json()
        if record is None:
            runner, record = self.runner(), {"fingerprint": name}
            # Finished blocks are of use only to a run that cuts the work up the same way.
            division = area / "work/division.json"
            division.write_json(runner.refresh(None if stage == "reduce" else division.read_json()))
            if reduces and self.config.cluster.check_fit:
                self._check_memory(runner)
            with self._measured(record):
                record |= getattr(self, f"_{stage}")(runner, area)
            runner.watchdog.look()  # checks the workers that joined last
            (area / "finished.json").write_json(record)
            (area / "work").remove()
            self.done.append(stage)
        self.space = self.space.with_stage(stage, record, area)

    def _check_memory(self, runner: Runner) -> None:
        """As soon as the shape of the matrix is known."""
        select, stages = self.config.select, self.space.stages
        may_shrink = select.keep or select.min_row_cells or select.min_column_cells
        if shape := stages.get("count") or (not may_shrink and stages.get("vocabulary")):
            workers = max(runner.planned, len(runner.watchdog.workers))
            Memory.to_reduce(self.config.reduce, shape["terms"], shape["features"]).check(workers, runner.worker_memory)

    def _vocabulary(self, runner: Runner, area: Location) -> Record:
        return build_vocabulary(runner, self.config, self.corpus, area)

    def _count(self, runner: Runner, area: Location) -> Record:
        layout, selection = Layout.load(self.space, self.config, self.corpus), self.config.select
        counted = count(runner, layout, area / "work", partial(trim_cells, selection))
        return write_counts(runner, layout, counted, *select(runner, selection, layout, counted, area / "work"), area)

    def _score(self, runner: Runner, area: Location) -> Record:
        return score(runner, self.config.model_copy(update={"score": self.score_config}), self.space, area)

    def _reduce(self, runner: Runner, area: Location) -> Record:
        earlier = self.earlier.with_stage("reduce", {"groups": []}) if "reduce" in self.damaged else self.earlier
        return reduce(Job(runner, self.config.reduce, self.space, earlier, area))

    def _description(self) -> Record:
        config, corpus = self.config.to_dict(), self.corpus
        del config["cluster"]  # it changes no result, and a job's prologue may hold credentials
        if corpus.level != "triples":
            config["parse"] |= {"level": corpus.level, "model": corpus.model or config["parse"]["model"]}
        return {
            "config": config,
            "corpus": corpus.to_dict() | {"beside": corpus.location.relative_to(self.space.location)},
            "versions": {"bigspace": __version__} | {name: version(name) for name in LIBRARIES},
        }
