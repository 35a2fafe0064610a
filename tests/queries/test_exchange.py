"""Export, import and the thesaurus, read back by other libraries."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors
from support import cells, matrix

import bigspace
from bigspace import BigspaceError
from bigspace.query import thesaurus
from bigspace.query.vector_files import escape, unescape

AWKWARD = [
    "new york",
    "a\xa0b",
    "\xa0",
    "null",
    "NA",
    "nan",
    "=1+2",
    "Apollo 11",
    "3",
    'say "x"',
    "a,b",
    "␣",
    "a\tb",
    "#",
]


@pytest.fixture
def awkward(imported):
    return imported(map(escape, AWKWARD), np.random.default_rng(0).normal(size=(len(AWKWARD), 4)).astype(np.float32))


@pytest.mark.parametrize("reduced", [True, False])
@pytest.mark.parametrize(
    ("to", "options"), [("word2vec", {}), ("word2vec-binary", {"binary": True}), ("glove", {"no_header": True})]
)
def test_gensim_loads_the_exports_and_finds_the_same_neighbours(topical, tmp_path, to, options, reduced):
    space = topical if reduced else topical.unreduced()
    (file,) = space.export(tmp_path / "vectors", to)
    theirs = KeyedVectors.load_word2vec_format(file, **options)
    assert theirs.index_to_key == space.words
    assert np.array_equal(theirs.vectors, space.vector(space.words))
    assert [word for word, _ in theirs.most_similar("w5")] == space.neighbors("w5")["neighbor"].tolist()


@pytest.mark.parametrize("name", ["a.vec", "a.bin", "a.glove", "a.txt.gz", "a.bin.bz2"])
def test_awkward_words_survive_a_round_trip(awkward, tmp_path, name):
    back = bigspace.import_vectors(*awkward.export(tmp_path / name), tmp_path / "back.zarr")
    assert back.words == AWKWARD
    assert np.array_equal(back.vector(AWKWARD), awkward.vector(AWKWARD))
    options = {"binary": ".bin" in name, "no_header": ".glove" in name}
    assert list(map(unescape, KeyedVectors.load_word2vec_format(tmp_path / name, **options).index_to_key)) == AWKWARD


@given(st.text(" \t\n\r\v\f␣␉␛a\xa0"))
def test_escapes_can_be_undone(word):
    assert unescape(escape(word)) == word and len(escape(word).encode().split()) == bool(word)


def test_awkward_words_in_tables(awkward, tmp_path):
    vectors = awkward.vector(AWKWARD)
    table = pd.read_parquet(*awkward.export(tmp_path / "a.parquet"))
    assert table["word"].tolist() == AWKWARD and np.array_equal(np.stack(table["vector"]), vectors)
    table = pd.read_csv(*awkward.export(tmp_path / "a.tsv", "triples"), sep="\t", keep_default_na=False)
    assert table["word"][::4].tolist() == AWKWARD and np.array_equal(table["value"].astype("f4"), vectors.ravel())
    numbers, labels = awkward.export(tmp_path / "p.tsv", "projector")
    assert np.array_equal(np.loadtxt(numbers, np.float32, delimiter="\t"), vectors)
    with open(labels, encoding="utf-8") as lines:
        assert [unescape(line[:-1]) for line in lines] == AWKWARD
    awkward.thesaurus(tmp_path / "t.csv", 1)
    with open(tmp_path / "t.csv", encoding="utf-8-sig") as lines:
        assert [row["word"] for row in csv.DictReader(lines)] == [word.replace("=", "'=") for word in AWKWARD]


def test_sparse_exports_equal_the_stored_matrices(english, build, tmp_path):
    path = english.store.location.url
    file, rows, columns = english.export(tmp_path / "m.mtx")
    assert (scipy.io.mmread(file).astype(np.float32) != matrix(path, "scores")).nnz == 0
    for labels, want in ((rows, english.words), (columns, english.features.tolist())):
        with open(labels, encoding="utf-8") as lines:
            assert lines.read().splitlines() == want
    table = pd.read_parquet(*english.export(tmp_path / "c.parquet", matrix="counts"))
    assert {(word, context): value for word, context, value in table.values} == cells(path)
    english.export(tmp_path / "c.triples", matrix="counts")
    assert cells(build(tmp_path / "c.triples", until="count")) == cells(path)


@pytest.mark.parametrize(
    "content",
    [
        b"3 2\nthe 1 2 \nat home 3 4 \nnan 5e-1 -6 \n",
        b"\xef\xbb\xbfthe 1 2\r\n\r\nat home 3 4\r\nnan .5 -6",
        b"the\t1\t2\nat home\t3\t4\nnan\t0.5\t-6\nthe\t7\t8\n",
    ],
)
def test_files_of_other_tools_are_imported(tmp_path, content):
    (tmp_path / "v.gz").write_bytes(gzip.compress(content))
    space = bigspace.import_vectors(tmp_path / "v.gz", tmp_path / "v.zarr")
    assert space.words == ["the", "at home", "nan"]
    assert space.vector(space.words).tolist() == [[1, 2], [3, 4], [0.5, -6]]
    assert bigspace.import_vectors(tmp_path / "v.gz", tmp_path / "v.zarr", limit=2).words == ["the", "at home"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\rb 3 4\r", "carriage returns"),
        (b"", "not in the format"),
        (b"just some text\n", "not in the format"),
        (b"3 2\na 1 2\nb 3 4\n", "announces 3"),
        (b"2 2\na 1 2\nb 3\n", "does not have 2 numbers"),
        (b"a 1.5 2.5 3.5\nb 3.5 4.5\nc 1.5 2.5 3.5\n", "does not have"),
        (b"a 1 2\nb nan 4\n", "NaN"),
        (b"a 1 2\n\xe9 3 4\n", "UTF-8"),
    ],
)
def test_broken_files_are_refused_and_the_earlier_space_stays(imported, tmp_path, content, message):
    space = imported(["x"], [[1, 2]])
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(BigspaceError, match=message):
        bigspace.import_vectors(tmp_path / "bad", space.store.location.url)
    assert bigspace.open(space.store.location.url).words == ["x"]


def test_inputs_are_never_overwritten(awkward, topical, tmp_path):
    for path in (tmp_path / "given.txt", tmp_path / "given.zarr/zarr.json"):
        with pytest.raises(BigspaceError, match="would change"):
            awkward.export(path, "glove")
    with pytest.raises(BigspaceError, match="left alone"):
        bigspace.import_vectors(tmp_path / "given.txt", topical.store.location.url)


@pytest.mark.parametrize("metric", ["cosine", "manhattan"])
@pytest.mark.parametrize("how", ["symmetric", "sparse", "cluster"])
def test_the_thesaurus_equals_scikit_learns(topical, client, tmp_path, monkeypatch, how, metric):
    monkeypatch.setattr(thesaurus, "BAND", 30)
    monkeypatch.setattr(thesaurus, "MOST_IN_BATCH", 300)
    space = topical.unreduced() if how == "sparse" else topical
    words = np.array(space.words)[space.candidates(max_count=400)]
    distances, found = (
        NearestNeighbors(n_neighbors=4, metric=metric).fit(space.vector(words).astype(float)).kneighbors()
    )
    space.thesaurus(
        tmp_path / "t.parquet", 4, metric=metric, client=client if how == "cluster" else None, max_count=400
    )
    table = pd.read_parquet(tmp_path / "t.parquet")
    assert table["word"].tolist() == np.repeat(words, 4).tolist() and table["rank"].tolist() == [1, 2, 3, 4] * len(
        words
    )
    assert (table["neighbor"] == words[found.ravel()]).mean() > 0.99  # near ties may swap in float32
    np.testing.assert_allclose(
        1 - table["similarity"] if metric == "cosine" else table["distance"], distances.ravel(), 1e-5, 1e-6
    )


def test_no_output_replaces_a_text_of_the_corpus(topical):
    text = Path(topical.store.location.url).parent / "corpus/0.txt"
    before = text.read_bytes()
    for write in (topical.export, lambda path: topical.multiwords(output=path)):
        with pytest.raises(BigspaceError, match="made from"):
            write(text)
    assert text.read_bytes() == before
