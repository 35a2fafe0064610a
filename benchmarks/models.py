"""Every preset on one parsed corpus, and what a counted pair costs in each kind of context."""

import argparse
from pathlib import Path

from distributed import Client

import bigspace
from benchmarks.harness import CORES, arguments, build, report
from bigspace.cluster import connect
from bigspace.config import presets
from bigspace.progress import Reporter

CONTEXTS = {
    "window": {"weights": "flat"},  # so that the cells add up to the number of pairs
    "window, directed": {"weights": "flat", "columns": "direction"},
    "sentence": {"kind": "sentence"},
    "region": {"kind": "region"},
    "dependency": {"kind": "dependency"},
    "pair_pattern": {"kind": "pair_pattern"},
}


def time_presets(corpus: Path, names: list[str], work: Path) -> None:
    rows = []
    for name in names:
        run = build(corpus, work / f"{name}.zarr", {}, "-c", name)
        word = "father:son" if name == "pair-pattern" else "dog"
        neighbors = bigspace.open(work / f"{name}.zarr").neighbors(word, 5)["neighbor"]
        rows.append({"preset": name, **run.figures, "neighbours": f"{word}: {', '.join(neighbors)}"})
    report("Presets", rows)


def time_contexts(corpus: Path, work: Path, client: Client) -> None:
    """By the stages' own clocks, on workers that have loaded their libraries."""
    rows = []
    for number, name in enumerate(["window", *CONTEXTS]):
        config = {"context": CONTEXTS[name]}
        space = bigspace.build(corpus, work / f"{number}.zarr", config, client, until="count", quiet=True)
        seconds = {stage: space.store.stages[stage]["seconds"] for stage in ("vocabulary", "count")}
        pairs = space.store.stages["count"]["totals"][0]
        rows.append({"context": name, "pairs": pairs, **seconds, "ns a pair": round(seconds["count"] / pairs * 1e9)})
    report("Contexts", rows[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="parsed, with dependencies")
    parser.add_argument("--presets", nargs="*", default=list(presets()))
    with arguments(parser) as given:
        time_presets(given.corpus, given.presets, given.work)
        cluster = bigspace.load_config({"cluster": {"workers": CORES, "memory": "3GB"}}).cluster
        with connect(cluster, Reporter(quiet=True)) as runner:
            time_contexts(given.corpus, given.work, runner.client)


if __name__ == "__main__":
    main()
