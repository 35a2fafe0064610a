import gzip
import json
import re
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import (
    COMPRESSORS,
    SPLIT,
    Parsed,
    as_parquet,
    as_table,
    as_tar,
    as_zip,
    in_every_format,
    read,
    response,
    warc_record,
    web_page,
    wiki_dump,
)
from support import EXACT, cells, topical_text

from bigspace.corpus.formats.wikitext import plain_text
from bigspace.corpus.pieces import normalize
from bigspace.corpus.spans import PADDING, encode_spans
from bigspace.corpus.whitespace import split_on_whitespace

TEXTS = [*topical_text(30).splitlines(), 'Größe, "quoted"; it\'s 1 < 2 & 日本語']
SAVED = in_every_format(TEXTS)


@pytest.mark.parametrize("name", SAVED)
def test_every_format_and_compression_gives_the_same_tokens(name):
    for extension, compress in COMPRESSORS.items():
        size = 9000 if name in ("a.zip", "a.tar", "a.warc") else 1200
        parsed = read({(name + extension).upper(): compress(SAVED[name])}, SPLIT | {"parse.shard_size": size})
        assert parsed.units() == TEXTS


def test_every_format_gives_the_same_counts(build):
    once = cells(build({"a.txt": SAVED["a.txt"]}, EXACT, until="count"))
    together = cells(build(SAVED, EXACT | {"parse.shard_size": 3000}, until="count"))
    assert together == {cell: count * len(SAVED) for cell, count in once.items()}


def test_archives_hold_any_format_compressed_or_nested():
    strays = {"__MACOSX/._a.txt": "no", ".DS_Store": "no", "a.png": "no"}
    members = {"a.jsonl.gz": gzip.compress(SAVED["a.jsonl"]), "b.parquet": SAVED["a.parquet"], "c.zip": SAVED["a.zip"]}
    for name, data in {"x.zip": as_zip(members | strays), "x.tgz": gzip.compress(as_tar(members | strays))}.items():
        parsed = read({name: data}, SPLIT)
        assert parsed.units() == TEXTS * 3
        assert parsed.documents[-1]["source"].endswith(f"{name}/c.zip/d/30.txt")
        assert parsed.report["omitted"] == {"Files in archives passed over for having no known format": 1}
        assert read({name: data}, SPLIT | {"corpus.include": "*.parquet"}).units() == TEXTS


@given(st.lists(st.text(st.sampled_from("ab\0é") | st.characters(codec="utf-8"), max_size=30)), st.integers(1, 3))
def test_spans_are_coded_like_their_strings(strings, times):
    strings = (strings + [f"{number:0{number % 20}}" for number in range(300)]) * times
    ends = np.cumsum([len(string.encode()) for string in strings])
    data = np.frombuffer("".join(strings).encode() + PADDING, np.uint8)
    coded = encode_spans(data, np.append(0, ends[:-1]), ends)
    assert coded.to_pylist() == strings
    assert len(coded.dictionary) == len(set(strings))


@given(
    st.lists(st.text("ab \t\r\n\0\x1c\x85\xa0\xad\u2003\u200b\u2019\u3000\ufeffe\u0301日😀", max_size=30), min_size=1)
)
def test_the_whitespace_level_splits_as_python_does(texts):
    tokens = split_on_whitespace([text.encode() for text in texts])
    documents = [[line.split() for line in normalize(text).split("\n") if line.split()] for text in texts]
    lines = [line for document in documents for line in document]
    assert tokens.columns["form"].to_pylist() == [word for line in lines for word in line]
    assert np.diff(tokens.sentence_starts, append=len(tokens)).tolist() == list(map(len, lines))
    assert np.diff(tokens.document_starts, append=len(tokens)).tolist() == [sum(map(len, d)) for d in documents]


FIELDS = st.text('ab ,;"\n|é', max_size=12).map(lambda text: f"x{text}")


@settings(max_examples=50)
@given(st.lists(st.tuples(FIELDS, FIELDS), min_size=1, max_size=6), st.sampled_from(",;\t"), st.integers(1, 90))
def test_tables_give_what_the_csv_module_wrote(rows, separator, size):
    table = as_table([("note", "text"), *rows], delimiter=separator)
    parsed = read({"a.csv": table}, SPLIT | {"parse.shard_size": size})
    assert [document["note"] for document in parsed.documents] == [note.strip() for note, _ in rows]
    assert [unit.split() for unit in parsed.units("document")] == [text.split() for _, text in rows]


@settings(max_examples=40)
@given(
    st.lists(st.text("ab é\n}{WARC/1.0", max_size=20).map(lambda text: f"x{text}"), min_size=1, max_size=5),
    st.sampled_from(["a.txt", "a.jsonl", "a.json", "a.parquet", "a.tsv", "a.warc.wet", "a.zip", "a.tar"]),
    st.integers(1, 300),
)
def test_the_size_of_shards_changes_nothing(texts, name, size):
    files = {name: in_every_format(texts)[name]}
    whole = read(files, SPLIT)
    with patch("bigspace.corpus.sharding.SCAN_STEP", 10):
        cut = read(files, SPLIT | {"parse.shard_size": size})
    assert whole.column("form") == " ".join(texts).split()
    assert cut.tokens == whole.tokens


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", '\ufeffsep=;\r\nMy survey;;\r\n;;\r\n ID ; Text ;\r\n7;a, b;\r\n;;\r\n\r\n8;"""c"" d";\r\n', {}),
        ("a.csv", 'id,text\r7,"a, b"\rid,text\r8, """c"" d"', {}),
        ("a.tsv", 'id\ttext\n7\ta, b\n8\t"c" d\n', {}),
        ("a.tsv", '7\ta, b\n8\t"c" d\n', {"corpus.columns": "id,text"}),
        ("a.json", '{\n "id": 7,\n "Text": "a, b"\n}\n{\n "id": 8,\n "text": "\\"c\\" d"\n}', {}),
        (
            "a.jsonl",
            '{"n": 7, "raw": "a, b"}\n{"n": 8, "raw": "\\"c\\" d"}',
            {"corpus.text_field": "raw", "corpus.id_field": "n"},
        ),
    ],
)
def test_tables_as_people_save_them(name, content, options):
    parsed = read({name: content}, SPLIT | options)
    assert (parsed.units(), [document["id"] for document in parsed.documents]) == (["a, b", '"c" d'], ["7", "8"])


def test_a_tsv_file_that_quotes_nothing_keeps_its_rows_apart():
    assert read({"a.tsv": 'id\ttext\n1\t"Go\n2\tnow"\n3\t"open\n'}, SPLIT).units() == ['"Go', 'now"', '"open']


def test_c4_and_fineweb_keep_their_fields():
    c4 = json.dumps({"text": "a b\nc", "timestamp": "2019-04-25", "url": "https://example.org"}).encode()
    fineweb = as_parquet({"text": ["d"], "id": ["<urn:1>"], "language_score": [0.5]})
    files = {"c4-train.00000-of-01024.json.gz": gzip.compress(c4), "fineweb.parquet": fineweb}
    parsed = read(files, {"parse.model": "blank:en", "corpus.paragraphs": "line"})
    assert parsed.units("paragraph") == ["a b", "c", "d"]
    assert parsed.documents[0]["url"] == "https://example.org"
    assert (parsed.documents[1]["id"], parsed.documents[1]["language_score"]) == ("<urn:1>", 0.5)


def test_a_crawl_gives_the_main_text_of_its_pages():
    page = web_page(["Grüße aus Köln"])
    packed = gzip.compress(page.encode())
    records = [
        warc_record("warcinfo", b"software: x"),
        response(page.encode("latin-1"), 1, headers="Content-Type: text/html; charset=ISO-8859-1"),
        response(packed, 2, headers="Content-Type: text/html\r\nContent-Encoding: gzip"),
        response(page.encode(), 3, status=404),
        response(b"%PDF", 4, headers="Content-Type: application/pdf"),
    ]
    parsed = read({"a.warc.gz": b"".join(map(gzip.compress, records))}, SPLIT)
    assert parsed.units() == ["Grüße aus Köln"] * 2
    assert [parsed.documents[1][key] for key in ("id", "url", "title")] == ["urn:x:2", "https://example.org/2", "T"]
    assert parsed.report["omitted"] == {"WARC records left out for being no HTML page with status 200": 2}


def test_a_page_is_read_in_the_encoding_that_it_declares():
    page = web_page(["Привет мир"]).replace("<head>", '<head><meta charset="koi8-r">')
    assert read({"a.htm": page.encode("koi8-r")}, SPLIT).units() == ["Привет мир"]


def test_filters_leave_out_and_count():
    english = "The children went down to the river in the morning, and they stayed there until it was dark."
    german = "Die Kinder gingen am Morgen zum Fluss hinunter und blieben dort, bis es dunkel geworden war."
    files = {"a.lines": f"{english}\nThe end.\n{german}\n", "b.txt": f"{german}\n" * 5}
    parsed = read(files, SPLIT | {"corpus.language": "en", "corpus.min_length": 20, "parse.shard_size": 100})
    assert parsed.units() == [english]
    assert sorted(parsed.report["omitted"].values()) == [1, 2]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("'''A''' [[b|c]] [[dog]]s [[Star Trek: Voyager]]", "A c dogs Star Trek: Voyager"),
        ("a {{x|{{y}}|[[z]]}} b<ref name=n/> c<ref>{{cite}} d</ref><!-- e -->", "a b c"),
        ("a [[File:X.jpg|thumb|see [[b]] [http://example.org c]]] d [[de:A]] [[Category:B|c]]", "a d"),
        ("a\n{| class=x\n|-\n| b {{c\n|}} \n{|\n|d\n|}\n|}\ne", "a e"),
        ("== A ==\n* b\n#: c [https://example.org d] x<sup>2</sup>&nbsp;&amp; <math>\\pi</math>", "A b c d x2 &"),
        ("<nowiki>[[a]]</nowiki> ({{IPA}}; ) b<br/>c __NOTOC__", "[[a]] b c"),
    ],
)
def test_wiki_markup_is_removed(markup, text):
    assert " ".join(plain_text(markup).split()) == text


WORDS = st.text("abé", min_size=1, max_size=3)
HIDING = ["{{t|%s}}", "<ref>%s</ref>", "[[File:a.png|%s]]"]
SHOWING = ["[[t|%s]]", "''%s''", "<small>%s</small>"]


@given(st.lists(st.tuples(WORDS, st.lists(st.sampled_from(HIDING + SHOWING), max_size=4, unique=True))))
def test_nested_markup_shows_a_word_unless_a_layer_hides_it(items):
    marked = []
    for word, layers in items:
        for layer in layers:
            word = layer % word
        marked.append(word)
    assert plain_text(" ".join(marked)).split() == [word for word, layers in items if not set(layers) & set(HIDING)]


def test_a_dump_gives_articles_only():
    head = '<siteinfo><namespace key="14" case="first-letter">Kategorie</namespace></siteinfo>'
    dump = wiki_dump(["Talk", "#REDIRECT [[A]]", "Ein Hund [[Kategorie:Tier|H]]"], head).replace("<ns>0", "<ns>1", 1)
    parsed = read({"dewiki-pages-articles1.xml-p1p297012": dump}, SPLIT | {"parse.shard_size": 50})
    assert (parsed.units(), parsed.documents[0]["id"], parsed.documents[0]["title"]) == (["Ein Hund"], "2", "T2")
    assert parsed.report["omitted"] == {"Pages left out for being no articles": 1, "Redirects left out": 1}


@pytest.mark.parametrize(
    ("name", "documents", "redirects"),
    [("enwiki-pages-articles-shortened.xml.bz2", 106, 100), ("enwiki-table-markup.xml.bz2", 5, None)],
)
def test_real_dumps(shared_data, tmp_path, name, documents, redirects):
    parsed = Parsed(shared_data / "formats" / name, tmp_path, SPLIT)
    assert (len(parsed.documents), parsed.report["omitted"].get("Redirects left out")) == (documents, redirects)
    left_over = [form for form in parsed.column("form") if re.search(r"\[\[|\]\]|\{\{|\}\}|\||'''|<ref|==|&\w+;", form)]
    assert len(left_over) < len(parsed.tokens) / 10_000


def test_a_real_wet_file(shared_data, tmp_path):
    (document,) = Parsed(shared_data / "formats/whirlwind.warc.wet.gz", tmp_path, SPLIT).documents
    assert document["url"] == "https://an.wikipedia.org/wiki/Escopete"
