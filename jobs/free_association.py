"""The table of FAST (Evert & Lapesa 2021): spaces, first-order measures and their combination on free association.

python jobs/free_association.py CORPUS... --norms eat.tsv usf/ -o FOLDER
python jobs/free_association.py CORPUS... --items FAST.tsv -o FOLDER
"""

import argparse
from pathlib import Path

import pandas as pd

import bigspace
from bigspace.cli.common import parse_settings
from bigspace.evaluation.api import paired_test

WINDOW = {"weights": "flat", "boundary": "sentence", "skipped": "gap", "subsample": 0}
MODEL = {
    "terms": {"unit": "lemma_pos", "pos": "content", "min_count": 10, "stopwords": False},
    "features": {"pos": "content"},
    "context": [WINDOW],  # real frequencies, so the first-order measures come from the same counts
    "score": {"measure": "simple_ll", "smoothing": 1, "transform": "log", "normalize": "l2", "marginals": "corpus"},
    "reduce": {"method": "svd", "dim": 300, "skip": 0, "refit": 0, "center": False},
}
METRICS = ["accuracy", "soft_accuracy", "log_rank"]

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("corpus", nargs="+", help="files, folders or URLs, or a parsed corpus")
source = parser.add_mutually_exclusive_group(required=True)
source.add_argument("--norms", nargs="+", help="association norms, to make items from")
source.add_argument("--items", help="finished items, such as the published table")
parser.add_argument("-o", "--output", required=True, type=Path, help="a folder for the spaces and the items")
parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a setting")
arguments = parser.parse_args()

items, scores, gains = arguments.items, [], []
for window in (2, 10):
    for power in (1, 0):  # the second reuses the first one's decomposition
        settings = {"context.left": window, "context.right": window, "reduce.power": power}
        settings |= {"parse.output": arguments.output / "parsed.corpus"} | parse_settings(arguments.set)
        config = bigspace.load_config(MODEL, settings)
        space = bigspace.build(arguments.corpus, arguments.output / f"window-{window}.zarr", config)
        if items is None:
            items = arguments.output / "made-items.tsv"
            bigspace.association_items(space, arguments.norms).to_csv(items, sep="\t", index=False)
            print("These items are made from the norms. They are not the published ones.")
        result = bigspace.evaluate(space, items, first_order=power == 0, unknown="skip", split="test")
        parts = result.scores["metric"].str.partition(":")
        models = parts[2].replace("", f"space, P = {power}")
        scores.append(result.scores.assign(window=window, metric=parts[0], model=models))

    # Does the combination beat each of its two parts?
    for name, details in result.details.items():
        known = details[details["covered"]]
        for part, suffix in (("space", ""), ("mi2", ":mi2")):
            tests = {
                "accuracy": paired_test(known["correct:combined"], known[f"correct{suffix}"]),
                "soft_accuracy": paired_test(1 / known["rank:combined"], 1 / known[f"rank{suffix}"]),
            }
            gains += [{"dataset": name, "window": window, "over": part, "metric": key} | tests[key] for key in tests]

for name, own in pd.concat(scores).groupby("dataset"):
    print(f"\n{name}: {own['covered'].min()} of {own['total'].max()} items")
    print(own.pivot_table("value", ["window", "model"], "metric", sort=False)[METRICS].round(3).to_string())
print("\nThe gain of the combination")
print(pd.DataFrame(gains).round(3).to_string(index=False))
