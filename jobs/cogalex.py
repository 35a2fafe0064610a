"""CogALex-V with a dependency space, a window space, and both together.

python jobs/cogalex.py CORPUS... --data cogalex5_train.tsv cogalex5_test.tsv -o FOLDER
"""

import argparse
from pathlib import Path

import pandas as pd

import bigspace
from bigspace.cli.common import parse_settings

MODEL = {
    "terms": {"unit": "lemma", "pos": "content", "min_count": 10, "stopwords": False},
    "features": {"pos": "content", "min_count": 10, "max_size": 120_000},
    "score": {"measure": "simple_ll", "smoothing": 1, "transform": "log", "normalize": "l2", "marginals": "corpus"},
    "reduce": {"method": "svd", "dim": 300, "power": 0, "skip": 0, "refit": 0, "center": False},
}
CONTEXTS = {
    "dependency": {"kind": "dependency", "typed": True, "direction": "both", "path_length": 1, "subsample": 0},
    "window": {"left": 4, "right": 4, "weights": "flat", "boundary": "sentence", "skipped": "gap", "subsample": 0},
}

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("corpus", nargs="+", help="files, folders or URLs, or a corpus parsed with dependencies")
parser.add_argument("--data", nargs=2, required=True, metavar=("TRAIN", "TEST"), help="named ...train and ...test")
parser.add_argument("-o", "--output", required=True, type=Path, help="a folder for the spaces")
parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a setting")
arguments = parser.parse_args()

spaces = {}
for name, context in CONTEXTS.items():
    settings = {"context": [context], "parse.output": arguments.output / "parsed.corpus"}
    config = bigspace.load_config(MODEL, settings | parse_settings(arguments.set))
    spaces[name] = bigspace.build(arguments.corpus, arguments.output / f"{name}.zarr", config)

results = {}
for names in (["dependency"], ["window"], ["dependency", "window"]):
    first, *helpers = (spaces[name] for name in names)
    results[" + ".join(names)] = bigspace.evaluate(first, arguments.data, helpers=helpers, unknown="worst").scores
table = pd.concat(results, names=["spaces"]).reset_index(0)
table[["value", "low", "high"]] *= 100
print(table[["spaces", "metric", "value", "low", "high", "covered", "total"]].round(1).to_string(index=False))
