"""The Minimantics recipe on WordSim-353, and the same profiles under other association measures.

python jobs/minimantics.py CORPUS... --test wordsim353_combined.tab -o FOLDER
"""

import argparse

import bigspace
from bigspace.cli.common import parse_settings
from bigspace.evaluation.api import words_of

RECIPE = {
    "terms": {"unit": "lemma", "pos": "content", "min_count": 5, "stopwords": False},
    "features": {"pos": "content"},
    "context": [
        {"left": 4, "right": 4, "weights": "flat", "boundary": "sentence", "skipped": "gap", "subsample": 0},
    ],
    "select": {"min_cell": 2, "top_contexts": 500},
    "score": {"smoothing": 1, "shift": 1, "transform": "none", "normalize": "none"},
    "reduce": {"method": "none"},
}
# The first value of each is the recipe's own.
GRID = {
    "score.measure": ["pmi", "ppmi", "npmi", "local_mi", "t_score", "log_likelihood", "dice", "frequency"],
    "score.marginals": ["matrix", "corpus"],
}

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("corpus", nargs="+", help="files, folders or URLs, or a parsed corpus")
parser.add_argument("--test", required=True, help="WordSim-353, or other ratings")
parser.add_argument("-o", "--output", required=True, help="a folder for the spaces, the table and the plot")
parser.add_argument("--set", action="append", metavar="KEY=VALUE", help="change a setting")
arguments = parser.parse_args()

config = bigspace.load_config(RECIPE, {"terms.list": words_of(arguments.test)} | parse_settings(arguments.set))
table = bigspace.sweep(arguments.corpus, arguments.output, GRID, arguments.test, config, unknown="skip")
columns = [*GRID, "value", "low", "high", "covered", "total", "difference", "p"]
print(table[columns].rename(columns={"value": "spearman"}).round(3).to_string(index=False))
