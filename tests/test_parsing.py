import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from support import EXACT, STORY, attributes, cells, corpus_of, token_rows, topical_text

from bigspace.corpus.models import locate_model
from bigspace.corpus.pieces import LONG_PARAGRAPH, paragraphs


def plain_spacy(exclude=()):
    return spacy.load(locate_model("en_core_web_sm", print), exclude=exclude)


def as_spacy_has_it(nlp, text):
    return [
        {
            "paragraph": number,
            "form": token.text,
            "space": bool(token.whitespace_),
            "lemma": token.lemma_,
            "pos": token.pos_,
            "tag": token.tag_,
            "head": token.head.i - token.i,
            "relation": token.dep_,
            "entity": f"{token.ent_iob_}-{token.ent_type_}" if token.ent_type_ else "O",
            "starts": bool(token.is_sent_start),
        }
        for number, doc in enumerate(nlp.pipe(text.split("\n\n")))
        for token in doc
    ]


def assert_annotated_like(space, expected):
    tokens = token_rows(space)
    for before, token in zip([None, *tokens], tokens, strict=False):
        token["starts"] = not before or before["sentence"] != token["sentence"]
    columns = set(tokens[0]) - {"document", "sentence"}
    assert [{c: token[c] for c in columns} for token in tokens] == [{c: t[c] for c in columns} for t in expected]
    return columns - {"paragraph", "starts"}


@pytest.mark.parametrize(
    ("level", "exclude", "columns"),
    [
        ("tokens", ["parser", "ner"], "form space"),
        ("lemmas", ["parser", "ner"], "form space lemma pos tag"),
        ("dependencies", ["ner"], "form space lemma pos tag head relation"),
        ("entities", [], "form space lemma pos tag head relation entity"),
    ],
)
def test_each_level_gives_spacys_own_annotation(build, level, exclude, columns):
    nlp = plain_spacy(exclude)
    if "parser" in exclude:
        nlp.add_pipe("sentencizer")
    space = build({"a.txt": STORY}, {"parse.level": level}, until="parse")
    assert assert_annotated_like(space, as_spacy_has_it(nlp, STORY)) == set(columns.split())


def test_real_text_is_annotated_as_by_spacy(build, shared_data, threaded_client):
    lines = pa.input_stream(shared_data / "wiki/wiki-05.jsonl.zst").read(120_000).splitlines()[:-1]
    text = "\n\n".join(json.loads(line)["text"] for line in lines)
    text = "\n\n".join(" ".join(part.split()) for part in text.split("\n\n") if part.isascii())
    space = build({"a.txt": text}, {"parse.shard_size": "20kB"}, until="parse", on=threaded_client)
    expected = as_spacy_has_it(plain_spacy(["ner"]), text)
    columns = ("form", "lemma", "pos", "tag", "head", "relation")
    same = [all(a[c] == b[c] for c in columns) for a, b in zip(token_rows(space), expected, strict=True)]
    assert sum(same) / len(same) >= 0.999


@pytest.mark.parametrize(
    "pattern",
    [
        [{"LOWER": "red"}, {"TAG": "NN"}, {"IS_PUNCT": True}],
        [{"LOWER": "the", "IS_SENT_START": True}],
        [{"LOWER": "the"}, {"OP": "?"}, {"LOWER": "cat"}],
    ],
)
def test_a_pipeline_with_other_rules_still_gives_its_own_answer(build, tmp_path, pattern):
    nlp = plain_spacy(["ner"])
    nlp.get_pipe("attribute_ruler").add([pattern], {"LEMMA": "marked"})
    nlp.to_disk(tmp_path / "model")
    expected = as_spacy_has_it(nlp, STORY)
    assert any(token["lemma"] == "marked" for token in expected)
    assert_annotated_like(build({"a.txt": STORY}, {"parse.model": tmp_path / "model"}, until="parse"), expected)


def test_many_small_files_make_few_shards(build):
    space = build({f"{i // 100}/{i}.txt": f"w{i} x" for i in range(2000)}, EXACT, until="parse")
    assert len(attributes(space)["corpus"]["shards"]) <= 3
    assert len(pq.read_table(corpus_of(space) / "documents")) == 2000


def test_documents_keep_their_ids_and_fields(build):
    records = [{"id": 7, "text": "a b", "year": 1999, "tags": ["x"]}, {"text": "", "source": "web"}]
    space = build({"a.jsonl": "\n\n".join(map(json.dumps, records))}, EXACT, until="parse")
    documents = pq.read_table(corpus_of(space) / "documents").to_pydict()
    assert documents["id"] == ["7", "a.jsonl:3"]
    assert (documents["year"], documents["tags"]) == ([1999, None], ['["x"]', None])
    assert documents["input_source"] == [None, "web"]
    assert {token["document"] for token in token_rows(space)} == {documents["document"][0]}


def test_a_book_on_one_line_loses_nothing(build):
    book = " ".join(f"Sentence number {i} is here." for i in range(45_000))
    assert len(book) > 1_000_000  # spaCy's own limit
    tokens = token_rows(build({"a.txt": book}, {"parse.level": "tokens"}, until="parse"))
    assert "".join(token["form"] + " " * token["space"] for token in tokens) == book
    assert {token["paragraph"] for token in tokens} == {0}
    assert tokens[-1]["sentence"] == 45_000 - 1


def test_a_text_without_blank_lines_is_shared_out_with_the_same_counts(build):
    corpus = {"a.txt": topical_text(9000).replace("\n", ".\n")}
    config = {"parse.level": "tokens", "context": [{}, {"kind": "region", "region": "sentence"}]}
    whole, cut = (build(corpus, config | {"parse.shard_size": size}, until="count") for size in ("1MB", "20kB"))
    assert [shard["continues"] for shard in attributes(cut)["corpus"]["shards"]].count("paragraph") >= 3
    assert cells(whole) == cells(cut)


@given(
    st.lists(
        st.tuples(st.sampled_from(["word ", "End. ", "x", " ", "a.\n", "\n", "。"]), st.integers(1, 9000)), max_size=6
    )
)
def test_pieces_are_bounded_and_keep_every_character(runs):
    text = "".join(piece * times for piece, times in runs)
    pieces = [piece for paragraph in paragraphs(text, by_line=False) for piece in paragraph]
    assert all(0 < len(piece) <= LONG_PARAGRAPH and "  " not in piece for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())
