"""Resuming and updating, the command line, presets, and use from scripts and notebooks."""

import asyncio
import json
import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support import EXACT, STORY, attributes, cells, corpus_of, topical_text, words

import bigspace
from bigspace.config import load_config, presets

STAGES = ["parse", "vocabulary", "count", "score", "reduce"]


def command(*arguments, cwd=None):
    return subprocess.run(
        [sys.executable, "-m", "bigspace", *map(str, arguments)], capture_output=True, text=True, cwd=cwd
    )


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text(topical_text(100))
    return tmp_path / "texts"


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({}, []),
        ({"cluster.memory": "5GB"}, []),
        ({"reduce.dim": 5}, STAGES[4:]),
        ({"score.shift": 2}, STAGES[3:]),
        ({"select.min_cell": 2}, STAGES[2:]),
        ({"terms.min_count": 2}, STAGES[1:]),
    ],
)
def test_a_changed_key_redoes_only_what_follows(build, corpus, capsys, change, redone):
    space = build(corpus, EXACT)
    shards = written(corpus_of(space) / "tokens")
    build(corpus, EXACT | change, output=space, quiet=False)
    summary = [line.split() for line in capsys.readouterr().err.splitlines() if line.startswith("  ")]
    assert [line[0] for line in summary if line[1] != "reused"] == redone
    assert written(corpus_of(space) / "tokens") == shards
    assert cells(space, "scores") == cells(build(corpus, EXACT | change), "scores")


def test_until_stops_and_a_later_build_goes_on(build, corpus, tmp_path):
    for number, stage in enumerate(STAGES):
        space = build(corpus, EXACT, output=tmp_path / "s.zarr", until=stage)
        assert list(attributes(space)["stages"]) == STAGES[: number + 1]
    build(corpus, EXACT, output=space, until="count")
    assert len(bigspace.open(space).neighbors("w0")) == 10


def test_only_new_files_are_parsed_and_other_spaces_keep_their_shards(build, corpus, tmp_path):
    config = EXACT | {"parse.output": tmp_path / "shared"}
    first = build(corpus, config)
    before = written(tmp_path / "shared/tokens")
    (corpus / "b.txt").write_text("a new w0")
    second = build(corpus, config)
    assert before.items() < written(tmp_path / "shared/tokens").items()
    assert cells(second) == cells(build(corpus, EXACT)) == cells(build(tmp_path / "shared", EXACT))

    (corpus / "a.txt").unlink()
    assert words(build(corpus, config, output=second)) == ["a", "new", "w0"]
    assert len(pq.read_table(tmp_path / "shared/tokens")) == 3
    (shard,) = attributes(first)["corpus"]["shards"]
    assert len(pq.read_table(tmp_path / f"shared/retired/tokens/{shard['name']}.parquet")) == shard["tokens"]


def test_a_failed_build_leaves_the_earlier_space_and_keeps_its_own_stages(build, corpus, capsys):
    space = build(corpus, EXACT)
    earlier, changed = cells(space), EXACT | {"context.left": 1}
    with pytest.raises(bigspace.BigspaceError, match="Every score is 0"):
        build(corpus, changed | {"score.shift": 1e9}, output=space)
    assert cells(space) == earlier
    assert len(bigspace.open(space).neighbors("w0")) == 10
    build(corpus, changed, output=space, quiet=False)
    assert "count      reused" in capsys.readouterr().err
    assert cells(space) == cells(build(corpus, changed))
    assert not (space / ".staging").exists()


def test_a_folder_of_the_users_is_never_written_to(build, corpus):
    before = written(corpus)
    with pytest.raises(bigspace.BigspaceError, match="left alone"):
        build(corpus, EXACT, output=corpus)
    with pytest.raises(bigspace.BigspaceError, match="left alone"):
        build(corpus, EXACT | {"parse.output": corpus})
    assert written(corpus) == before


def test_the_command_line_from_text_to_neighbours(corpus, tmp_path):
    (tmp_path / "job.toml").write_text('output = "s.zarr"\n[corpus]\npaths = ["texts"]\n[cluster]\nworkers = 1\n')
    built = command("build", "-c", tmp_path / "job.toml", "--set", "parse.level=whitespace")
    assert (built.returncode, built.stdout) == (0, "")
    assert "Dashboard: http://127.0.0.1:" in built.stderr
    rows = json.loads(command("neighbors", tmp_path / "s.zarr", "W8", "-n", 5, "--format", "json").stdout)
    assert [list(row) for row in rows] == [["word", "neighbor", "similarity"]] * 5
    assert all(int(row["neighbor"][1:]) % 8 == 0 for row in rows)  # w8's own topic, from 100 lines
    assert "reduce.power\t1.0\n" in command("info", tmp_path / "s.zarr", "--format", "tsv").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("build texts -o s.zarr --set context.lfet=2", "Did you mean context.left?"),
        ("build texts -o s.zarr --set reduce.dim=many", "reduce.dim = 'many'"),
        ("build texts -o s.zarr --set score.measure=pmmi", "Did you mean"),
        ("build texts -o s.zarr -c lssa", "Did you mean lsa?"),
        ("build absent -o s.zarr", "absent does not exist"),
        ("build texts", "-o space.zarr"),
        ("neighbors texts dog", "not a bigspace space"),
    ],
)
def test_mistakes_get_one_short_message(corpus, tmp_path, arguments, message):
    result = command(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert sorted(os.listdir(tmp_path)) == ["texts"]


def test_help_and_neighbours_import_no_heavy_library(build, corpus):
    space = build(corpus, EXACT)
    for arguments in (["--help"], ["neighbors", str(space), "w0"]):
        trace = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "bigspace", *arguments],
            capture_output=True,
            text=True,
            check=True,
        )
        imported = {line.rpartition("|")[2].strip() for line in trace.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & {"spacy", "dask", "distributed", "numba"}


def test_a_script_needs_no_main_guard_and_its_environment_is_left_alone(corpus, tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, bigspace\n"
        "before = os.environ.get('MKL_NUM_THREADS')\n"
        "def mine(o, r, c, n): return o / r\n"
        "config = {'parse.level': 'whitespace', 'score.measure': mine}\n"
        "space = bigspace.build(['texts'], 's.zarr', config, workers=1)\n"
        "print(len(space.neighbors('w0')), os.environ.get('MKL_NUM_THREADS') == before)\n"
    )
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "10 True\n", result.stderr


def test_building_inside_an_event_loop_as_a_notebook_does(corpus, tmp_path):
    async def cell():
        return bigspace.build(corpus, tmp_path / "s.zarr", EXACT, workers=1, quiet=True)

    assert len(asyncio.run(cell()).neighbors("w0")) == 10


def test_overrides_reach_every_context_or_one():
    config = load_config({"context": [{"left": 1}, {"kind": "dependency"}]}, {"context.seed": 3, "context.1.weight": 2})
    assert [(c.left, c.seed, c.weight) for c in config.context] == [(1, 3, 1), (3, 3, 2)]


@pytest.fixture(scope="module")
def parsed(build):
    nouns = ["dog", "cat", "ball", "garden", "child"]
    sentences = [
        f"The {a} {link} the {b}." for a in nouns for b in nouns for link in ("of", "sees", "is near") if a < b
    ]
    return corpus_of(build({"a.txt": STORY, **{f"{i}.txt": text for i, text in enumerate(sentences)}}, until="parse"))


@pytest.mark.parametrize("name", presets())
def test_every_preset_gives_neighbours(build, parsed, name):
    space = bigspace.open(build(parsed, name))
    neighbours = space.neighbors("cat:dog" if name == "pair-pattern" else "dog", 3)
    assert len(neighbours) == 3
    assert neighbours["similarity"].between(-1.001, 1.001).all()
