"""Sweeps, and the experiment scripts."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import EXACT, array, attributes, topical_text

import bigspace
from bigspace import BigspaceError, stages

JOBS = Path(__file__).parents[1] / "jobs"
GRID = {"reduce.dim": [4, 8], "context.left+context.right": [1, 3], "score.measure": ["ppmi", "frequency"]}


@pytest.fixture
def files(tmp_path):
    (tmp_path / "text.txt").write_text(topical_text(300, vocabulary=60))
    pairs = np.random.default_rng(0).integers(60, size=(150, 2))
    (tmp_path / "pairs.txt").write_text("".join(f"w{a} w{b} {int(a % 8 == b % 8)}\n" for a, b in pairs if a != b))
    return tmp_path / "text.txt", tmp_path / "sweep", tmp_path / "pairs.txt"


def test_a_sweep_runs_each_distinct_stage_once(files, build, client, monkeypatch):
    corpus, folder, pairs = files
    runs = Counter()

    def counted(name, original, *arguments, **options):
        runs[name] += 1
        return original(*arguments, **options)

    for name in ("count", "score", "reduce"):
        monkeypatch.setattr(stages, name, partial(counted, name, getattr(stages, name)))
    table = bigspace.sweep(corpus, folder, GRID, pairs, EXACT, client, quiet=True)
    assert runs == {"count": 2, "score": 4, "reduce": 8} and len(list(folder.glob("*.corpus"))) == 1
    assert {attributes(folder / space)["stages"]["reduce"]["decomposed"] for space in table["space"]} == {8}
    assert len(table) == 8 and set(table["metric"]) == {"spearman"}
    assert pd.read_csv(folder / "sweep.tsv", sep="\t")["value"].tolist() == pytest.approx(table["value"].tolist())
    assert (folder / "sweep.png").read_bytes().startswith(b"\x89PNG")

    assert bigspace.sweep(corpus, folder, GRID, pairs, EXACT, client, quiet=True).equals(table)
    assert runs.total() == 14

    # Sharing files changes neither the space that gave them nor the one that got them.
    for row in (table.iloc[3], table.iloc[4]):
        alone = build(corpus, EXACT | {key: row[joined] for joined in GRID for key in joined.split("+")})
        assert array(folder / row["space"], "vectors/vectors") == pytest.approx(
            array(alone, "vectors/vectors"), abs=1e-4
        )
        assert row["value"] == pytest.approx(bigspace.evaluate(alone, pairs).scores["value"][0], abs=1e-3)


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"reduce.dims": [4]}, "Did you mean reduce.dim"),
        ({"reduce.dim": [4, -1]}, "Invalid reduce.dim"),
        ({"score.measure": ["ppmi", "ppm"]}, "Did you mean ppmi"),
        ({"reduce.dim": 4}, "a list of values"),
        ({"cluster.workers": [1, 2]}, "does not change a space"),
        ({"reduce.dim": range(1, 200), "reduce.seed": range(200)}, "39800 settings"),
    ],
)
def test_a_wrong_grid_is_refused_before_any_work(files, grid, message):
    corpus, folder, pairs = files
    with pytest.raises(BigspaceError, match=message):
        bigspace.sweep(corpus, folder, grid, pairs, EXACT)
    assert not folder.exists()


def test_a_folder_of_the_users_is_left_alone(files):
    corpus, _, pairs = files
    with pytest.raises(BigspaceError, match="left alone"):
        bigspace.sweep(corpus, corpus.parent, GRID, pairs, EXACT)


def run(*arguments):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command(files, client):
    corpus, folder, pairs = files
    options = ["--set", "parse.level=whitespace", "--scheduler", client.scheduler.address, "--format", "json"]
    options += ["--scoring", "resamples=0"]
    grid = [
        "--grid",
        "context.weights=flat,[2,1,1,1,1]",
        "--grid",
        "reduce.dim=[4]",
        "--grid",
        "context.left+context.right=5",
    ]
    rows = json.loads(run("-m", "bigspace", "sweep", corpus, "-o", folder, "--test", pairs, *grid, *options))
    assert [(row["context.weights"], row["reduce.dim"]) for row in rows] == [("flat", 4), ([2, 1, 1, 1, 1], 4)]
    assert rows[0]["low"] is None
    assert rows[0]["value"] > 0.3 and rows[1]["difference"] == pytest.approx(rows[1]["value"] - rows[0]["value"])


@pytest.mark.parametrize(
    ("script", "option", "data", "expected"),
    [
        ("minimantics", "--test", ["similarity/wordsim353_combined.tab"], "log_likelihood"),
        ("free_association", "--norms", ["association/usf"], "combined"),
        ("cogalex", "--data", ["relations/cogalex5_train.tsv", "relations/cogalex5_test.tsv"], "dependency + window"),
    ],
)
def test_an_experiment_runs_on_a_small_corpus(shared_data, client, tmp_path, script, option, data, expected):
    corpus = shared_data / "formats" / "en_ewt-ud-dev.conllu"
    settings = ["--set", f"cluster.scheduler={client.scheduler.address}", "--set", "reduce.dim=10"]
    tests = [shared_data / "eval" / name for name in data]
    assert expected in run(JOBS / f"{script}.py", corpus, option, *tests, "-o", tmp_path / "out", *settings)
