"""A build with the default settings: each stage's time, and the memory while spaCy parses."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness import WORKERS, arguments, bigspace, report
from benchmarks.stored import store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    with arguments(parser) as given:
        space = given.work / "space.zarr"
        command = ("build", *given.files, "-o", space, *WORKERS)
        parsing = bigspace(*command, "--until", "parse")
        tenths = [round(part.max() / 1e9, 2) for part in np.array_split(np.array(parsing.memory), 10)]
        print(f"Parsing: {parsing.figures}. The peak GB in each tenth of that time: {', '.join(map(str, tenths))}")
        print(f"The other stages: {bigspace(*command).figures}")
        shown = ("seconds", "tokens", "documents", "terms", "cells", "passes")
        stages = store(space).stages.items()
        report(__doc__, [{"stage": name} | {key: record.get(key, "") for key in shown} for name, record in stages])


if __name__ == "__main__":
    main()
