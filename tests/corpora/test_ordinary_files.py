import gzip
import textwrap
import threading
import unicodedata
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import fsspec
import pytest
import spacy
from reading import SKIP, SPLIT, Parsed, as_zip, in_every_format, read, write
from support import EXACT, cells, topical_text

from bigspace import load_config
from bigspace.corpus import shards
from bigspace.corpus.models import locate_model
from bigspace.corpus.sampling import parse_sample, sample
from bigspace.corpus.stage import prepare
from bigspace.progress import Reporter
from bigspace.store.location import Location

CLEAN = "The café isn't open. Its understanding owner left.\n\nA second paragraph follows the first one here."
SAVED_AS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "nfd": unicodedata.normalize("NFD", CLEAN),
    "colour codes": CLEAN.replace("owner", "\x1b[1;32mowner\x1b[0m"),
    "curly": CLEAN.replace("'", "’"),
    "no-break": CLEAN.replace(" ", "\xa0"),
    "soft hyphens": CLEAN.replace("understanding", "under\xadstand\xading"),
    "wrapped": "\n\n".join(textwrap.fill(part, 20) for part in CLEAN.split("\n\n")),
    "empty rows": "\n\n" + CLEAN.replace("\n\n", "\n \n\t\n\n") + "\n\n\n",
}
BLANK = {"parse.model": "blank:en"}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_text_is_the_same_however_it_was_saved(way):
    assert read({"a.txt": SAVED_AS[way]}, BLANK).tokens == read({"a.txt": CLEAN}, BLANK).tokens


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_other_encodings_are_read_when_named(encoding):
    files = {"a.txt": CLEAN.encode(encoding), "b.csv.gz": gzip.compress("text\nnaïve".encode(encoding))}
    parsed = read(files, SPLIT | {"corpus.encoding": encoding, "parse.shard_size": 11})
    assert parsed.column("form") == [*CLEAN.split(), "naïve"]


def test_stray_files_outputs_and_repeats_are_not_read(tmp_path):
    strays = [".DS_Store", ".ipynb_checkpoints/a-checkpoint.txt", "~$a.txt", "a.txt~", "Thumbs.db", "old.zarr/x.txt"]
    empty = dict.fromkeys(["e.txt", "e.csv", "e.jsonl.gz", "e.parquet", "e.zip", "e.xml", "old.zarr/zarr.json"], "")
    folder = write(tmp_path / "my data [1]", {"a (2) [x].TXT": "a b"} | dict.fromkeys(strays, "no") | empty)
    (folder / "link.txt").symlink_to(folder / "a (2) [x].TXT")
    (folder / "loop").symlink_to(folder)
    paths = [folder, folder / "a (2) [x].TXT", f"{folder}/**/*.txt", f"{folder}/*"]
    for options in ({}, {"corpus.format": "text"}, {}):
        assert Parsed(paths, folder / "parsed", SPLIT | options).units() == ["a b"]


def test_a_space_inside_the_corpus_folder_stays_up_to_date(build, tmp_path):
    write(tmp_path, {"a.txt": "a b c"})
    first = cells(build(tmp_path, EXACT, output=tmp_path / "out" / "space", until="count"))
    assert cells(build(tmp_path, EXACT, output=tmp_path / "out" / "space", until="count")) == first


def test_only_added_and_changed_files_are_parsed(tmp_path, monkeypatch):
    files = {f"{n}.jsonl": f'{{"text": "w{n} x", "f{n}": 1}}\n' for n in range(5)} | {"z.zip": as_zip({"m.txt": "m"})}
    folder = write(tmp_path / "in", files | {"4.jsonl": files["4.jsonl"] + "broken"})
    assert len(Parsed(folder, tmp_path / "out", SPLIT | SKIP).shards) == 1
    seen, split = [], shards.split_on_whitespace
    monkeypatch.setattr(shards, "split_on_whitespace", lambda texts: seen.extend(texts) or split(texts))
    steps = [({"1.jsonl": '{"text": "changed"}', "9.txt": "added"}, "2.jsonl"), ({}, "4.jsonl"), ({}, "9.txt")]
    for number, (changes, removed) in enumerate(steps):
        (write(folder, changes) / removed).unlink()
        seen.clear()
        updated = Parsed(folder, tmp_path / "out", SPLIT | SKIP)
        assert seen == ([b"changed", b"added"] if changes else [])
        fresh = Parsed(folder, tmp_path / f"fresh{number}", SPLIT | SKIP)
        assert sorted(updated.tokens, key=str) == sorted(fresh.tokens, key=str)
        given = [sorted(str({k: v for k, v in d.items() if v}) for d in p.documents) for p in (updated, fresh)]
        assert (given[0], updated.skipped) == (given[1], fresh.skipped)
    assert Parsed(folder, tmp_path / "out", SPLIT).made == 0


def test_an_updated_space_equals_a_fresh_one(build, tmp_path):
    folder = write(tmp_path / "in", {f"{n}.txt": topical_text(20, seed=n) for n in range(4)})
    config = {"parse.level": "whitespace", "context": [{"subsample": 0.01}, {"kind": "region"}]}
    build(folder, config, output=tmp_path / "space.zarr", until="count")
    (write(folder, {"1.txt": topical_text(9, seed=7), "5.txt": topical_text(9, seed=8)}) / "2.txt").unlink()
    updated = build(folder, config, output=tmp_path / "space.zarr", until="count")
    assert cells(updated) == cells(build(folder, config, until="count"))


SAVED = in_every_format(TEXTS := topical_text(40).splitlines())


def test_every_format_is_read_from_a_url(tmp_path):
    store = fsspec.filesystem("memory")
    store.pipe({f"/{tmp_path.name}/sub/{name}": data for name, data in SAVED.items()})
    parsed = Parsed(f"memory://{tmp_path.name}/*/a.*", tmp_path, SPLIT | {"parse.shard_size": 900})
    assert sorted(parsed.units()) == sorted(TEXTS * len(SAVED))


def test_a_web_server_need_not_send_ranges(tmp_path):
    pytest.importorskip("aiohttp")
    handler = partial(SimpleHTTPRequestHandler, directory=write(tmp_path / "in", SAVED))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{name}" for name in ("a.txt", "a.zip", "a.parquet")]
        try:
            assert Parsed(urls, tmp_path / "out", SPLIT | {"parse.shard_size": 900}).units() == TEXTS * 3
        finally:
            server.shutdown()


@pytest.mark.parametrize("files", [1, 30])
def test_a_sample_tells_the_size_of_the_corpus(tmp_path, files):
    text = topical_text(3000 // files)
    write(tmp_path / "in", {f"{n}.txt.gz": gzip.compress(text.encode()) for n in range(files)})
    config = load_config(SPLIT, {"corpus.paths": tmp_path / "in"})
    job, sources = prepare(config, Location.of(tmp_path / "out"), Reporter(quiet=True))
    chosen = sample(job, sources, 20_000)
    tokens = parse_sample(replace(job, location=Location.of(tmp_path / "scratch")), chosen).token_count
    assert chosen.share < 0.3
    assert tokens / chosen.share == pytest.approx(len(text.split()) * files, rel=0.1)


def test_german_is_parsed_with_its_own_model():
    text = "Der Hund jagte eine Katze. Sie schläft jetzt im Garten."
    parsed = read({"a.txt": text}, {"parse.model": "de_core_news_sm"})
    expected = spacy.load(locate_model("de_core_news_sm", print), exclude=["ner"])(text)
    assert parsed.column("lemma") == [token.lemma_ for token in expected]
    assert parsed.column("relation") == [token.dep_ for token in expected]
    assert (parsed.column("lemma")[2], parsed.column("relation")[1], len(parsed.units())) == ("jagen", "sb", 2)


@pytest.mark.parametrize("model", ["blank:xx", "blank:fi"])
def test_a_language_without_a_model_gets_tokens_and_sentences(model):
    parsed = read({"a.txt": "Koira näki kissan. Kissa juoksi!"}, {"parse.model": model})
    assert (parsed.level, parsed.units()) == ("tokens", ["Koira näki kissan .", "Kissa juoksi !"])
