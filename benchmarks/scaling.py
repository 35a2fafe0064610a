"""Two workers against one, by the stages' own clocks, which leave out the cluster's start."""

import argparse
from pathlib import Path

from benchmarks.harness import arguments, build, report
from benchmarks.stored import store
from benchmarks.texts import FLAT_WINDOW, write_sample, write_tokenised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL")
    parser.add_argument("--words", type=int, default=3_000_000, help="how many of them spaCy parses")
    with arguments(parser) as given:
        sample, text = given.work / "sample.jsonl", given.work / "text.txt"
        write_sample(given.files, sample, given.words)
        write_tokenised(given.files, text)
        seconds = {}
        for workers in (1, 2):
            parsed, counted = given.work / f"parsed-{workers}.zarr", given.work / f"counted-{workers}.zarr"
            build(sample, parsed, {}, "--until", "parse", "--workers", workers)
            build(text, counted, FLAT_WINDOW, "--workers", workers)
            stages = store(counted).stages | store(parsed).stages
            seconds[workers] = {stage: stages[stage]["seconds"] for stage in ("parse", "count", "reduce")}
        pairs = ((stage, one, seconds[2][stage]) for stage, one in seconds[1].items())
        report(__doc__, [{"stage": s, "one": one, "two": two, "ratio": round(one / two, 2)} for s, one, two in pairs])


if __name__ == "__main__":
    main()
