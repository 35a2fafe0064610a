"""Parsing in this process, which is quick enough for property tests, and one text in every raw format."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
import tarfile
import tempfile
import zipfile
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from dask import delayed

from bigspace import load_config
from bigspace.corpus.stage import parse, prepare
from bigspace.progress import Reporter
from bigspace.store.location import Location

SPLIT = {"parse.level": "whitespace"}
SKIP = {"corpus.on_error": "skip"}
COMPRESSORS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


class InProcess:
    """Stands in for the cluster."""

    slots, task_memory = 2, 2**31

    def share(self, value):
        return delayed(value, traverse=False)

    def run(self, label, graph, **_):
        return [task.compute(scheduler="synchronous") for task in graph]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


class Parsed:
    def __init__(self, paths, output, settings=None):
        config = load_config(settings, {"corpus.paths": paths})
        corpus, self.made = parse(*prepare(config, Location.of(output), Reporter(quiet=True)), InProcess)
        self.level, self.columns, self.shards, self.report = corpus.level, corpus.columns, corpus.shards, corpus.report
        opening = [shard for shard in corpus.shards if shard.continues == "nothing"]
        self.documents = [row for shard in opening for row in corpus.documents(shard).to_pylist()]
        ids = {row.pop("document"): row["id"] for row in self.documents}
        assert len(ids) == len(self.documents)
        names = ["document", "paragraph", "sentence", *corpus.columns]
        tokens = (token for shard in corpus.shards for token in corpus.tokens(shard, names).to_pylist())
        self.tokens = [token | {"document": ids[token["document"]]} for token in tokens]

    def column(self, name):
        return [token[name] for token in self.tokens]

    def units(self, unit="sentence"):
        runs = groupby(self.tokens, lambda token: (token["document"], token[unit]))
        return [" ".join(token["form"] for token in run) for _, run in runs]

    @property
    def skipped(self):
        return [(Path(record["source"]).name, record["line"]) for record in self.report["skipped_records"]]


def read(files, settings=None):
    """Parses a dict of file names and their texts or bytes."""
    with tempfile.TemporaryDirectory() as folder:
        return Parsed(write(Path(folder, "in"), files), Path(folder, "out"), settings)


def as_zip(files):
    with zipfile.ZipFile(sink := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return sink.getvalue()


def as_tar(files):
    with tarfile.open(fileobj=(sink := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else content.encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return sink.getvalue()


def as_table(rows, **dialect):
    csv.writer(sink := io.StringIO(), **dialect).writerows(rows)
    return sink.getvalue()


def as_parquet(columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def warc_record(kind, body, number=0):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Record-ID: <urn:x:{number}>\r\n"
    head += f"WARC-Target-URI: https://example.org/{number}\r\n"
    head += "Content-Type: application/http; msgtype=response\r\n" * (kind == "response")
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body + b"\r\n\r\n"


def response(body, number=0, status=200, headers="Content-Type: text/html; charset=utf-8"):
    return warc_record("response", f"HTTP/1.1 {status} X\r\n{headers}\r\n\r\n".encode() + body, number)


def web_page(paragraphs):
    body = "".join(f"<p>{html.escape(text)}</p>" for text in paragraphs)
    around = "<html><head><title>T</title><script>var x</script></head><body><nav><a href=/>Home</a></nav>"
    return f"{around}<main>{body}</main><footer>Imprint</footer></body></html>"


def wiki_dump(texts, head=""):
    page = "<page><title>T{0}</title><ns>0</ns><id>{0}</id>\n<revision><text>{1}</text></revision></page>\n"
    pages = "".join(page.format(number, html.escape(text)) for number, text in enumerate(texts))
    return f"<mediawiki>{head}\n{pages}</mediawiki>\n"


def in_every_format(texts):
    """Files in which each of `texts` is a paragraph."""
    rows = [("id", "text"), *enumerate(texts)]
    saved = {
        "a.txt": "\n\n".join(texts),
        "a.lines": "\r\n".join(texts),
        "a.jsonl": "\n".join(json.dumps({"text": text}) for text in texts),
        "a.json": json.dumps([{"text": text} for text in texts], indent=1),
        "a.parquet": as_parquet({"text": texts}),
        "a.csv": as_table(rows),
        "a.tsv": as_table(rows, dialect="excel-tab"),
        "a.html": web_page(texts),
        "a.warc.wet": b"".join(warc_record("conversion", text.encode(), n) for n, text in enumerate(texts)),
        "a.warc": b"".join(response(web_page([text]).encode(), n) for n, text in enumerate(texts)),
        "a.xml": wiki_dump(texts),
        "a.zip": as_zip({f"d/{number}.txt": text for number, text in enumerate(texts)}),
        "a.tar": as_tar({f"d/{number}.txt": text for number, text in enumerate(texts)}),
    }
    return {name: content if isinstance(content, bytes) else content.encode() for name, content in saved.items()}
