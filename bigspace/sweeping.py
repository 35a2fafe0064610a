"""Building and scoring a space for each point of a grid of settings."""

import itertools
import operator
import os
import re
import shutil
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import pandas as pd
from distributed import Client

from bigspace.cluster import connect
from bigspace.config import Config, ConfigLike, fingerprint, load_config
from bigspace.errors import BigspaceError
from bigspace.evaluation.api import run
from bigspace.evaluation.base import main_metrics
from bigspace.evaluation.options import Options
from bigspace.evaluation.plots import curves
from bigspace.evaluation.reading import Files, list_files, read
from bigspace.pipeline import STAGES, build, complete
from bigspace.progress import Reporter
from bigspace.query.figures import figure_format
from bigspace.query.metrics import find_metric
from bigspace.scoring.scorer import find_measure
from bigspace.stages import stage_settings
from bigspace.store.location import Location, Path
from bigspace.store.tables import refuse_overwriting, write_rows

MOST_SETTINGS = 1000
MARKER = ".bigspace-sweep"


@dataclass
class _Point:
    values: dict[str, Any]
    config: Config
    location: Location

    @cached_property
    def stages(self) -> list[str]:
        """Two points share as many stages as these have in common at the start."""
        config = self.config
        # The last of them stands for a decomposition, which outlives a change of dim, skip or power.
        decomposition = config.reduce.model_dump(include={"method", "seed", "tolerance"})
        parts = *(stage_settings(config, stage) for stage in STAGES[1:-1]), decomposition
        return [_parse_fingerprint(config), *map(fingerprint, parts)]

    def shares_with(self, other: "_Point") -> int:
        return [*map(operator.eq, self.stages, other.stages), False].index(False)


def _parse_fingerprint(config: Config) -> str:
    return fingerprint(config.corpus.model_dump(exclude={"where", "deduplicate"}), config.parse)


def sweep(
    corpus: Path | Sequence[Path] | None,
    output: Path,
    grid: Mapping[str, Sequence[Any]],
    tests: Files,
    config: ConfigLike = None,
    client: Client | None = None,
    *,
    all_metrics: bool = False,
    plot: Path | None = None,
    quiet: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Builds a space for each combination of the values in `grid`, and compares them all with the first.

    The folder `output` gets the spaces, the table that is returned as sweep.tsv, and the plot as sweep.png.

    Parameters
    ----------
    corpus, config, client, quiet : as for `build`.
    grid : the values of each key. Keys joined by "+" change together.
    tests, options : as for `evaluate`.
    all_metrics : keep more than each test set's main metric.
    plot : a file to draw in place of sweep.png.

    Examples
    --------
    >>> grid = {"context.left+context.right": [2, 5, 10], "reduce.power": [0, 1]}
    >>> sweep("corpus/", "sweep/", grid, "SimLex-999.txt")  # doctest: +SKIP
    """
    # Whatever can be wrong is found before the first build.
    folder, chosen, reporter = Location.of(output), Options.of(options), Reporter(quiet=quiet)
    points, test_sets = _points(corpus, config, grid, folder), read(tests, chosen)
    find_metric(chosen.metric)
    if plot:
        figure_format(plot)
        refuse_overwriting(plot, *list_files(tests))
    if folder.names() and not (folder / MARKER).exists():
        raise BigspaceError(f"{output} exists and is not a sweep's folder, so it is left alone. Choose another output.")
    (folder / MARKER).write(b"")
    with connect(points[0].config.cluster, reporter, client) as runner:
        _build_all(points, runner.client, reporter, quiet)
    result = run({point.location.name: point.location.url for point in points}, test_sets, chosen)
    scores = result.scores if len(points) > 1 else result.scores.assign(space=points[0].location.name)
    if not all_metrics:
        scores = main_metrics(scores)
    settings = pd.DataFrame([point.values for point in points], [point.location.name for point in points], dtype=object)
    table = scores.join(settings, on="space")[[*grid, *scores.columns.drop("space"), "space"]].reset_index(drop=True)
    write_rows((folder / "sweep.tsv").url, [list(table), *table.itertuples(index=False)])
    for note in result.notes:
        reporter.note(note)
    try:
        curves(table, list(grid), plot or (folder / "sweep.png").url)
    except BigspaceError as error:
        reporter.note(f"There is no plot. {error}")
    return table


def _points(
    corpus: Path | Sequence[Path] | None, base: ConfigLike, grid: Mapping[str, Sequence[Any]], folder: Location
) -> list[_Point]:
    keys = [key.strip() for joined in grid for key in joined.split("+")]
    if corpus and "corpus.paths" in keys:
        raise BigspaceError("The corpus is named twice: on its own, and in the grid. Take one of the two out.")
    for key in keys:
        if key == "output" or key.startswith("cluster."):
            raise BigspaceError(f"{key} does not change a space, so there is nothing to compare. Take it off the grid.")
        if keys.count(key) > 1:
            raise BigspaceError(f"{key} is in the grid twice. List all its values in one place.")
    if not grid or not all(
        isinstance(each, Sized) and len(each) and not isinstance(each, str) for each in grid.values()
    ):
        raise BigspaceError('A grid needs a list of values for each key, as in {"reduce.dim": [100, 300]}.')
    if (count := prod(map(len, grid.values()))) > MOST_SETTINGS:
        raise BigspaceError(
            f"The grid has {count} settings, and a sweep takes {MOST_SETTINGS}. Vary fewer keys at once."
        )
    points = {}
    for combination in itertools.product(*grid.values()):
        values = dict(zip(grid, combination, strict=True))
        overrides = {key.strip(): value for joined, value in values.items() for key in joined.split("+")}
        label = re.sub(r"[^\w.=,+-]+", "_", ",".join(f"{key}={value}" for key, value in values.items()), flags=re.ASCII)
        location = folder / f"{label[:120]}-{fingerprint(repr(values))[:6]}.zarr"
        config = complete(load_config(base, overrides), corpus, location.url)
        find_measure(config.score)
        if not config.parse.output:
            config = load_config(
                config, {"parse.output": (folder / f"parsed-{_parse_fingerprint(config)[:8]}.corpus").url}
            )
        points[location] = _Point(values, config, location)
    return list(points.values())


def _build_all(points: Sequence[_Point], client: Client, reporter: Reporter, quiet: bool) -> None:
    """Each space starts as a copy of the finished one that is most like it, so a build does only what differs."""
    finished: list[_Point] = []
    # The largest decomposition comes first, since it serves the smaller ones.
    order = sorted(points, key=lambda one: (not one.location.exists(), -one.config.reduce.dim - one.config.reduce.skip))
    for number, point in enumerate(order, 1):
        reporter.note(f"Setting {number} of {len(order)}: " + ", ".join(f"{k} = {v}" for k, v in point.values.items()))
        donor = max(finished, key=point.shares_with, default=None)
        if donor and point.shares_with(donor) > 1 and not point.location.exists():
            _copy(donor.location, point.location)
        build(config=point.config, client=client, quiet=quiet)
        finished.append(point)


def _copy(source: Location, target: Location) -> None:
    """On a disk the two share their files, which a build replaces but never changes."""
    partial = Location(f"{target}.partial")
    partial.remove()
    for path in source.fs.find(source.path):
        if "/." not in (name := path.removeprefix(source.path)):  # dot folders belong to a running build
            (_link if source.is_local else source.fs.cp_file)(path, partial.path + name)
    partial.move_to(target)


def _link(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    if not source.endswith(".json"):
        with suppress(OSError):  # not every file system has hard links
            os.link(source, target)
            return
    shutil.copyfile(source, target)
