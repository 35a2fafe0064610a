"""Each command prints what its method returns."""

import io
import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bigspace.cli import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words.txt").write_text("Cats\nhorse\nbus\ncar\n")
    (tmp_path / "pairs.csv").write_text("word1,word2,note\ndog,cat,=1+1\n")

    def command(line, space, status=0):
        monkeypatch.setattr(sys, "argv", ["bigspace", *shlex.split(line.replace("SPACE", space.store.location.url))])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.err if status else printed.out

    return command


LISTED = ["Cats", "horse", "bus", "car"]
COMMANDS = {
    "neighbors SPACE Dogs -n 2 --among words.txt --metric lin": lambda s: s.neighbors(
        "dog", 2, among=LISTED, metric="lin"
    ),
    "neighbors SPACE --list words.txt --unreduced --pos V": lambda s: s.unreduced().neighbors(LISTED, pos="VERB"),
    "similarity SPACE dog cat car --min-count 9": lambda s: s.rank("dog", ["cat", "car"], min_count=9),
    "similarity SPACE dog cat --matrix": lambda s: s.similarities(["dog", "cat"]).reset_index(),
    "pairs SPACE pairs.csv --columns 2,word1": lambda s: s.pairs("pairs.csv", columns=[2, 1]),
    "clusters SPACE -k 2 --list words.txt --method ward": lambda s: s.clusters(2, LISTED, method="ward"),
    "clusters SPACE -k 3 --min-count 9": lambda s: s.clusters(3, min_count=9),
    "collocates SPACE dog --window 0,2 --measure dice": lambda s: s.collocates("dog", window=(0, 2), measure="dice"),
    "multiwords SPACE --pos any -n 4": lambda s: s.multiwords(4, pos="any"),
    "associates SPACE dog": lambda s: s.associates("dog"),
    "profile SPACE dog -n 3": lambda s: s.profile("dog", 3),
    "explain SPACE dog cat": lambda s: s.explain("dog", "cat"),
    "concordance SPACE dog chase --all": lambda s: s.concordance("dog", "chase", None),
    "analogy SPACE dog chase cook --method 3cosadd": lambda s: s.analogy("dog", "chase", "cook", method="3cosadd"),
    "phrase SPACE the red dog": lambda s: s.phrase_neighbors("the red dog"),
    "paraphrases SPACE 'a dog' 'the cat' bus": lambda s: s.paraphrases("a dog", ["the cat", "bus"]),
    "infer SPACE wug 'The wug ate soup.'": lambda s: s.infer_neighbors("wug", "The wug ate soup."),
    "substitutes SPACE dog 'The dog ate.'": lambda s: s.substitutes("dog", "The dog ate."),
    "expand SPACE dog cat -n 4 --avoid bus": lambda s: s.expand(["dog", "cat"], 4, avoid=["bus"]),
    "reverse-association SPACE driver bus": lambda s: s.reverse_association(["driver", "bus"]),
}


def check(run, line, space, want):
    assert len(want)
    assert json.loads(run(f"{line} --format json", space)) == [
        pytest.approx(record) for record in json.loads(want.to_json(orient="records", double_precision=15))
    ]


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_prints_its_methods_rows(run, english, line):
    check(run, line, english, COMMANDS[line](english))


def test_commands_for_other_kinds_of_space(run, syntactic, rebuilt):
    check(run, "sketch SPACE ball -n 2", syntactic, syntactic.sketch("ball", 2))
    nmf = rebuilt({"context.kind": "region", "score.measure": "tf_idf", "reduce": {"method": "nmf", "dim": 4}})
    check(run, "search SPACE hot soup", nmf, nmf.search_documents("hot soup"))
    check(run, "similar-documents SPACE pets-1", nmf, nmf.similar_documents("pets-1"))
    check(run, "topics SPACE -n 3", nmf, topics := nmf.topics(3))
    assert topics["weight"].tolist() == (-np.sort(-nmf.store.array("vectors/vectors"), axis=0))[:3].T.ravel().tolist()


def test_formats(run, english):
    assert run("neighbors SPACE dog -n 1", english).split()[:4] == ["word", "neighbor", "similarity", "dog"]
    assert "'=1+1" in run("pairs SPACE pairs.csv --format csv", english)
    table = pd.read_csv(io.StringIO(run("vector SPACE Dogs 'red dog'", english)), sep="\t", index_col=0)
    np.testing.assert_allclose(table, [english.vector("dog"), english.compose("red dog")], rtol=1e-6)


@pytest.mark.parametrize(
    "line",
    [
        "plot map SPACE --group pets=dog,cat --group roads=car,bus -o out.svg",
        "plot graph SPACE dog -n 5 -o out.svg",
        "plot profile SPACE dog -o out.svg",
        "plot dendrogram SPACE dog --list words.txt -k 2 -o out.svg",
        "export SPACE out.txt --to glove",
        "thesaurus SPACE out.tsv --scheduler ADDRESS",
        "pairs SPACE pairs.csv -o out.csv",
    ],
)
def test_a_command_writes_its_file(run, english, client, tmp_path, line):
    assert run(line.replace("ADDRESS", client.scheduler.address), english) == ""
    assert "dog" in next(tmp_path.glob("out.*")).read_text()


def test_exported_vectors_are_imported_and_queried(run, english):
    run("export SPACE v.bin", english)
    run("import v.bin -o v.zarr", english)
    assert run("neighbors v.zarr dog", english) == run("neighbors SPACE dog", english)
    assert "import.dim" in run("info v.zarr", english)
    assert "running text" in run("collocates v.zarr dog", english, status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("neighbors SPACE rabit", "Did you mean rabbit"),
        ("neighbors SPACE", "at least one word"),
        ("neighbors SPACE dog --among lost.txt", "Cannot read"),
        ("collocates SPACE dog --window wide", "--window takes"),
        ("multiwords SPACE --among words.txt -o words.txt", "would change the input"),
        ("export SPACE out.xyz", "--to"),
        ("topics SPACE", "nmf"),
    ],
)
def test_a_mistake_gets_a_message(run, english, line, message):
    assert message in run(line, english, status=2)


def test_neighbors_imports_nothing_heavy(english):
    command = [sys.executable, "-X", "importtime", "-m", "bigspace", "neighbors", english.store.location.url, "Dogs"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert "zarr" in modules and not modules & {"spacy", "dask", "numba", "scipy", "matplotlib"}
