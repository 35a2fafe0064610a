import gzip
import json
import lzma
import random
from contextlib import suppress

import pytest
import spacy
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import (
    COMPRESSORS,
    SKIP,
    SPLIT,
    Parsed,
    as_parquet,
    as_tar,
    as_zip,
    in_every_format,
    read,
    warc_record,
    wiki_dump,
    write,
)
from support import EXACT, attributes, corpus_of, topical_text

import bigspace
from bigspace import BigspaceError
from bigspace.corpus.formats import base

NO_HEADS = "1\tDogs\tdog\tNOUN\t_\t_\t_\t_\t_\t_\n"


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.jsonl": '{"body": "a", "title": "b"}'}, SKIP, "corpus.text_field to one of: body, title"),
        ({"a.csv": "A title\nbody;title\na;b"}, {}, "corpus.text_field to one of: body, title"),
        ({"a.zip": as_zip({"a.parquet": as_parquet({"body": ["a"]})})}, SKIP, "a.zip/a.parquet.*one of: body"),
        ({"a.txt": "ok\ncafé".encode("latin-1")}, {}, "a.txt, line 2.*corpus.encoding"),
        ({"a.txt": "no byte order mark".encode("utf-16-le")}, {}, "a.txt.*corpus.encoding"),
        ({"a.csv": "text\na".encode("utf-16")}, {}, "a.csv.*corpus.encoding"),
        ({"a.txt": b"a\n\x81"}, {"corpus.encoding": "cp1252"}, "a.txt, line 2.*not valid cp1252"),
        ({"a.txt": "a"}, {"corpus.encoding": "hex"}, "no such encoding"),
        ({"a.txt": "a"}, {"corpus.format": "conlu"}, "Did you mean conllu"),
        ({"a.txt": "a"}, {"corpus.language": "eng"}, "Did you mean en"),
        ({"a.txt": "a"}, {"parse.model": "blank:qq"}, "blank:xx"),
        ({"a.txt": "a"}, {"parse.model": "blank:xx", "parse.level": "lemmas"}, "blank:xx gives no lemmas"),
        ({"a.txt": "a"}, {"parse.model": "blank:xx", "terms.unit": "lemma"}, "lemma column"),
        ({"a.conllu": NO_HEADS}, {"parse.level": "dependencies"}, "gives no dependencies.*parse.level = lemmas"),
        ({"a.conllu": NO_HEADS}, {"context.kind": "dependency"}, "head column"),
        ({"a.conllu": NO_HEADS}, {"corpus.min_length": 5}, "corpus.where"),
        ({"a.vrt": "a\tN"}, {"terms.unit": "lemma"}, "lemma column"),
        ({"a.vrt": "a\tN\tx\ty"}, {}, "corpus.columns"),
        ({"a.vrt": "a\tN"}, {"corpus.columns": "form,lema"}, "Did you mean lemma"),
        ({"a.xml": "<TEI></TEI>"}, {}, "not a MediaWiki dump"),
        ({"a.triples": "a b 1", "b.txt": "a"}, {}, "both triples and text"),
        ({"a.pdf": "x"}, {}, "no corpus files"),
        ({"a.txt": "", "b.jsonl": ""}, {}, "corpus is empty"),
        ({}, {"corpus.paths": "/no/such.txt"}, "does not exist"),
        ({}, {"corpus.paths": "/no/*.txt"}, "No file matches"),
    ],
)
def test_what_can_be_known_is_said_before_a_cluster_starts(tmp_path, monkeypatch, files, options, message):
    monkeypatch.setattr("distributed.LocalCluster.__init__", lambda *_, **__: pytest.fail("a cluster started"))
    with pytest.raises(BigspaceError, match=message):
        bigspace.build(None, tmp_path / "a.zarr", {"corpus.paths": write(tmp_path / "in", files)} | options, quiet=True)


WET = [warc_record("conversion", text, number) for number, text in enumerate((b"a", b"xx", b"b"))]


@pytest.mark.parametrize("size", [1, 10**6])
@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.jsonl", '{"text": "a"}\n{"text": \n{"text": "b"}', 2),
        ("a.jsonl", '{"text": "a"}\n\n{"body": "x"}\n{"text": "b"}', 3),
        ("a.jsonl", '{"text": "a"}\n' + "[" * 100_000 + '\n{"text": "b"}', 2),
        ("a.txt", b"a\n\xe9\nb", 2),
        ("a.csv", "id,text\n1,a\n2,x,y\n3,b", 3),
        ("a.csv", 'id,text\n1,a\n2,"x\n3,b', 3),
        ("a.parquet", None, None),
        ("a.wet", WET[0] + WET[1].replace(b"Length: 2", b"Length: 9") + WET[2], 9),
        ("a.xml", wiki_dump(["a", "x", "b"]).replace("x</text>", "x"), 4),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_broken_record_is_named_or_skipped(name, content, line, size):
    files = {name: content} if content else {name: b"PAR1 cut off", "b.txt": "a\nb"}
    with pytest.raises(BigspaceError, match=f"{name}{f', line {line}' if line else ''}: .*corpus.on_error"):
        read(files, SPLIT | {"parse.shard_size": size})
    parsed = read(files, SPLIT | SKIP | {"parse.shard_size": size})
    assert (parsed.units(), parsed.skipped) == (["a", "b"], [(name, line)])


@pytest.mark.parametrize("extension", [".gz", ".xz"])
def test_a_truncated_file_gives_its_whole_lines_and_the_first_that_is_lost(extension):
    text = topical_text(1000)
    files = {f"a.lines{extension}": COMPRESSORS[extension](text.encode())[:-2000]}
    parsed = read(files, SPLIT | SKIP)
    ((name, line),) = parsed.skipped
    assert 500 < line < 1000
    assert parsed.units() == text.splitlines()[: line - 1]
    with pytest.raises(BigspaceError, match=f"{name}, line {line}: the file is damaged or cut off"):
        read(files, SPLIT)


MEMBERS = {"a.txt": "a", "b.txt": "b"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tar", as_tar(MEMBERS)[:1024]),
        ("a.tar", as_tar(MEMBERS)[:1200]),
        ("a.tar", as_tar(MEMBERS)[:1536]),
        ("a.tgz", gzip.compress(as_tar(MEMBERS))[:-4]),
        ("a.zip", as_zip(MEMBERS)[:-30]),
        ("a.txt.zst", COMPRESSORS[".zst"](b"a b c" * 99)[:-3]),
        ("a.txt.bz2", COMPRESSORS[".bz2"](b"a b c" * 99)[:-3]),
    ],
    ids=lambda value: value if isinstance(value, str) else len(value),
)
def test_a_truncated_archive_never_passes_for_a_whole_one(name, content):
    with pytest.raises(BigspaceError, match=f"{name}.*damaged or cut off"):
        read({name: content}, SPLIT)


def test_finished_shards_outlast_an_error(tmp_path):
    lines = [json.dumps({"text": line}) for line in topical_text(300).splitlines()]
    folder = write(tmp_path / "in", {"a.jsonl": "\n".join([*lines, "{"])})
    options = SPLIT | {"parse.shard_size": 3000}
    for _ in range(2):  # what an earlier build skipped is an error still
        with pytest.raises(BigspaceError, match="line 301"):
            Parsed(folder, tmp_path / "out", options)
        parsed = Parsed(folder, tmp_path / "out", options | SKIP)
        assert parsed.made <= 1 < len(parsed.shards)


def test_what_is_skipped_is_in_the_store_and_the_summary(build, capsys):
    space = build({"a.jsonl": '{"text": "a b"}\nnot json'}, EXACT | SKIP, until="count", quiet=False)
    record = attributes(space)["stages"]["parse"]
    assert (record["skipped"], record["skipped_records"][0]["line"]) == (1, 2)
    assert json.loads((corpus_of(space) / "skipped.jsonl").read_text()) == record["skipped_records"][0]
    assert "a.jsonl, line 2: not valid JSON" in capsys.readouterr().err


EMOJI = "".join(random.Random(0).choices([chr(point) for point in range(0x1F600, 0x1F640)], k=13_000))


@pytest.mark.parametrize(
    ("junk", "cuts"),
    [(f"https://example.org/{EMOJI}", 12), ("a" * 300_000, 270), ("b" * 5000, 4)],
    ids=lambda value: str(value)[:5],
)
def test_long_runs_are_cut_and_counted_with_nothing_lost(junk, cuts):
    parsed = read({"a.txt": f"before {junk} after"}, {"parse.model": "blank:en"})
    assert "".join(parsed.column("form")) == f"before{junk}after"
    assert max(map(len, parsed.column("form"))) <= 1000
    assert list(parsed.report["omitted"].values()) == [cuts]


def test_long_words_below_the_limit_are_tokenised_as_by_spacy():
    text = f"wait{'.' * 60} see:{EMOJI[:80]} ({'very-' * 20}long's), {'9' * 40}km https://example.org/{'a/' * 40}x)."
    expected = [token.text for token in spacy.blank("en")(text)]
    assert read({"a.txt": text}, {"parse.model": "blank:en"}).column("form") == expected


@pytest.mark.parametrize("options", [SPLIT, {"parse.model": "blank:en"}])
def test_nul_bytes_and_lone_surrogates_part_words(options):
    parsed = read({"a.jsonl": '{"id": "\\ud800", "text": "a\\u0000b\\ud83dc\0d", "\\udc00": "\\udc00"}'}, options)
    assert parsed.units() == ["a b c d"]
    assert parsed.report["omitted"] == {"Lone surrogates read as spaces": 1}


def test_a_record_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(base, "MAX_RECORD_BYTES", 2**20)
    with pytest.raises(BigspaceError, match=r"a\.lines, line 2: over 1 MB follow without the end"):
        read({"a.lines": "a\n" + "x " * 2**21}, SPLIT | {"parse.shard_size": 1})


@pytest.mark.parametrize("name", ["a.txt.xz", "a.txt.gz", "a.zip"])
def test_a_decompression_bomb_is_refused_even_when_skipping(name):
    block = b"a b\n" * 2**18
    bombs = {
        "a.txt.xz": lambda: lzma.compress(block, preset=0) * 10_000,
        "a.txt.gz": lambda: gzip.compress(block) * 3000,
    }
    content = bombs.get(name, lambda: as_zip({"a.txt": block * 70}))()
    with pytest.raises(BigspaceError, match=r"decompression bomb.*corpus\.max_expansion"):
        read({name: content}, SPLIT | SKIP)


SEEDS = in_every_format(["Dogs [[bark]] {{x}}", 'Cats, "é"']) | {
    "a.conllu": b"# newdoc\n1-2\tab\t_\t_\t_\t_\t_\t_\t_\t_\n"
    + b"1\ta\ta\tX\tX\t_\t2\tr\t_\t_\n2\tb\tb\tX\tX\t_\t0\tr\t_\t_\n\n" * 2,
    "a.vrt": b'<text id="a">\n<s>\na\ta\tN\t1\t2\tr\nb\tb\tV\t2\t0\tr\n</s>\n</text>\n' * 2,
    "a.pos": b"a/N b/V\nc/N\n",
    "a.triples": b"target\tcontext\tcount\na\tb\t1\nc\td\t2.5\n",
}
EDITS = st.tuples(
    st.floats(0, 1), st.integers(0, 9), st.binary(max_size=3) | st.sampled_from([b"\n", b"\t", b'"', b"<"])
)


@settings(max_examples=150)
@given(st.sampled_from(sorted(SEEDS)), st.lists(EDITS, min_size=1, max_size=3), st.sampled_from([20, 10**6]))
def test_damage_ends_in_a_message_or_a_corpus(name, edits, size):
    data = bytearray(SEEDS[name].rstrip(b"\0") + b"\0" * 1100 * (name == "a.tar") + b"\0\0\0\0\0" * (name == "a.zip"))
    for place, length, inserted in edits:
        data[int(place * len(data)) : int(place * len(data)) + length] = inserted
    options = SKIP | {"parse.shard_size": size} | ({} if name in ("a.conllu", "a.vrt", "a.pos") else SPLIT)
    with suppress(BigspaceError):
        assert all(token.get("form", "x") for token in read({name: bytes(data)}, options).tokens)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("output\xa0= 'a'", "no-break"),
        ("output = “a”", "straight"),
        (r'output = "C:\Users"', "single"),
        ("output = a", "needs"),
    ],
)
def test_a_config_that_is_not_toml_gets_its_line_and_a_hint(tmp_path, line, hint):
    with pytest.raises(BigspaceError, match=rf"line 2.*output.*\n.*{hint}"):
        bigspace.load_config(write(tmp_path, {"a.toml": f"# mine\n{line}\n"}) / "a.toml")


@pytest.mark.parametrize("junk", ["<div></x>" * 10**5, f"<p {'a=1 ' * 10**5}>"], ids=["deep", "attributes"])
def test_a_page_past_the_limits_is_left_out_and_counted(junk):
    parsed = read({"a.html": f"{junk}no", "b.html": "<div><font>yes</div>" * 3000}, SPLIT)
    assert parsed.column("form") == ["yes"] * 3000
    assert parsed.report["omitted"] == {"Pages left out for being too large or too deeply nested": 1}
