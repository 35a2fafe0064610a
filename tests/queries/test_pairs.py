"""Users' tables of pairs, and reading tables and word lists as people save them."""

import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bigspace import BigspaceError
from bigspace.store.tables import format_rows, parse_table, read_words

TABLE = (
    "item,Prime,Target,similarity,note\n"
    '007,Dogs,chased,1.50,"a, b"\n'
    "008,dog,xyzzy,NA,=A1\n009,,null,,\n007,dog,soup,2,\n"
)


def test_every_row_and_column_is_kept_and_each_gap_explained(english, tmp_path):
    (tmp_path / "in.csv").write_text(TABLE)
    table = english.pairs(tmp_path / "in.csv", tmp_path / "out.csv", measure="pmi")
    given_rows = list(csv.reader(TABLE.splitlines()))
    assert [list(table)[:5], *table.iloc[:, :5].values.tolist()] == given_rows
    assert table["missing"].tolist() == [
        "",
        "unknown: xyzzy",
        "empty word; unknown: null",
        "never seen together, so no pmi",
    ]
    first, ranks = table.iloc[0], english.rank("dog", "chase").iloc[0]
    assert first[["similarity_bigspace", "rank_forward", "rank_backward"]].tolist() == ranks.iloc[2:5].tolist()
    collocate = english.collocates("dog", among=["chase"], measure="pmi").iloc[0]
    assert first[["observed", "expected", "association"]].tolist() == pytest.approx(collocate.iloc[2:].tolist())
    assert table["frequency1"][1] == len(english.concordance("dog", n=None)) and table["observed"][3] == 0
    assert table.loc[1:2, ["similarity_bigspace", "rank_forward", "observed", "frequency2"]].isna().all(axis=None)
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert written.iloc[:, :5].values.tolist() == [
        [field.replace("=", "'=") for field in row] for row in given_rows[1:]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "dog,cat\ncar,bus\n",
        "dog cat 7.5\ncar bus 3\n",
        "\ufeffStimuli, list 2\r\n\r\nno;left word;right word;rt\r\n1;DOG;Cat;1,5\r\n;;;\r\n2;car;bus;2,5\r\n",
        "condition\tWord 1\tWord 2\nrelated\t dog\tcat \nrelated\tcar\tbus",
        "noun,other\ndog,cat\ncar,bus\n",
    ],
)
def test_tables_as_people_save_them(english, tmp_path, text):
    (tmp_path / "in.csv").write_bytes(text.encode())
    assert english.pairs(tmp_path / "in.csv")[["term1", "term2"]].values.tolist() == [["dog", "cat"], ["car", "bus"]]


def test_unclear_columns_are_asked_for_and_the_input_is_safe(english, tmp_path):
    (tmp_path / "in.csv").write_text("kind;x;y\nnear;dog;cat\n")
    with pytest.raises(BigspaceError, match="--columns"):
        english.pairs(tmp_path / "in.csv")
    with pytest.raises(BigspaceError, match="would change the input"):
        english.pairs(tmp_path / "in.csv", tmp_path / "in.csv", columns=["x", "y"])
    table = english.pairs(tmp_path / "in.csv", tmp_path / "out.csv", columns=["Y", 2])
    assert table["term1"].tolist() == ["cat"]
    assert pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",")["similarity"][0] == pytest.approx(
        table["similarity"][0]
    )


def test_a_table_without_rows_gets_the_columns(english, tmp_path):
    (tmp_path / "in.csv").write_text("prime,target\n")
    assert english.pairs(tmp_path / "in.csv", tmp_path / "out.csv").shape == (0, 13)


def test_imported_vectors_say_why_they_have_no_counts(imported):
    table = imported(["a", "b"], [[1, 0], [1, 1]]).pairs(
        pd.DataFrame({"x": ["a"], "y": ["b"]}, index=[7]), metric="angle"
    )
    assert table.loc[7, "distance"] == pytest.approx(45)
    assert table.loc[7, "missing"] == "imported vectors have no counts"


FIELD = st.text('aé ,;"\t\n', max_size=4).map("a{}z".format)


@given(st.lists(st.tuples(FIELD, FIELD, st.integers(0, 9).map(str)).map(list), min_size=1), st.sampled_from("\t,;"))
def test_a_written_table_reads_back(rows, separator):
    rows = [["a", "b", "c"], *rows]
    assert parse_table(format_rows(rows, separator), "table", separator=separator).rows == rows


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "\ufeff# animals\r\nNA\r\n\r\n sea lion \t12\r\n"),
        ("list.csv", "Word;count\nNA;1\nsea lion;2\n"),
        ("list.csv", "NA\nsea lion\n"),
        ("list.csv", "Counts,Items\nfrequency,word\n1,NA\n2,sea lion\n"),
        ("list.tsv", "no\tanimal\tcount\n1\tNA\t5\n2\tsea lion\t7\n"),
    ],
)
def test_word_lists(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert read_words(tmp_path / name) == ["NA", "sea lion"]


def test_a_pair_that_feature_selection_dropped_is_still_observed(rebuilt):
    flat = {"context.weights": "flat", "context.subsample": 0, "select.min_cell": 5, "reduce.method": "none"}
    table = rebuilt(flat).pairs(pd.DataFrame({"word1": ["duck"], "word2": ["we"]}))
    assert table["observed"].tolist() == [2]  # "a duck, and we duck"
