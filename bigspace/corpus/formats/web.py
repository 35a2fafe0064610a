"""Web pages: HTML files, crawls in WARC, and Common Crawl's extracts of them in WET."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from bigspace.corpus.formats.base import (
    BOM,
    MAX_RECORD_BYTES,
    Broken,
    Chunk,
    Continues,
    Cut,
    Document,
    Format,
    Reading,
    as_utf8,
    clean,
    count_lines,
    split_stream,
    wrong_encoding,
)
from bigspace.corpus.formats.text import split_nothing
from bigspace.errors import require

EXTRACTOR = "resiliparse.extract.html2text"
MAX_PAGE_BYTES = 32 * 2**20
MAX_NESTING = 2000  # extraction takes time in the square of it, and of the number of a tag's attributes
CONTAINER_TAG = re.compile(r"<(/?)(?!(?:p|li|d[dt]|t[dhr]|option|[bh]r|img|input|meta|link|area|a)\b)([a-z]\w*+)")
ENDLESS_TAG = re.compile(r"""<[a-zA-Z][^\s<>]*+(?:\s++(?:[^\s<>"']++|"[^"]*+"|'[^']*+')++){10000}""")
DECLARED_ENCODING = re.compile(rb"<meta[^>]*charset\s*=\s*[\"']?([\w-]+)", re.IGNORECASE)

RECORD_START = re.compile(rb"WARC/\d\.\d+\r?\n")
RECORD_HEAD = re.compile(rb"WARC/\d\.\d+\r?\n((?:[^\r\n]{1,65536}+\r?\n){1,200}+)\r?\n")
RECORD_END = re.compile(rb"\s*+(?=WARC/|\Z)")
FIELD_OF_HEADER = {"warc-target-uri": "url", "warc-date": "date", "warc-identified-content-language": "language"}


def _paragraph_per_line(text: str, reading: Reading) -> bytes:
    return as_utf8(text.replace("\n", "\n\n"), reading)


def _is_past_limits(html: str) -> bool:
    if len(html) > MAX_PAGE_BYTES or ENDLESS_TAG.search(html):
        return True
    opened: list[str] = []
    counts: Counter[str] = Counter()
    for closes, name in CONTAINER_TAG.findall(html.lower()) if html.count("<") > MAX_NESTING else ():
        if not closes:
            opened.append(name)
            counts[name] += 1
            if len(opened) > MAX_NESTING:
                return True
        elif still_open := counts[name]:
            while counts[name] == still_open:
                counts[opened.pop()] -= 1
    return False


def _page(html: str, identity: str, line: int, fields: dict[str, str], reading: Reading) -> Iterator[Document]:
    extractor = require(EXTRACTOR, "web")
    from resiliparse.parse.html import HTMLTree

    if _is_past_limits(html):
        reading.count("Pages left out for being too large or too deeply nested")
        return
    tree = HTMLTree.parse(html)
    text = extractor.extract_plain_text(tree, main_content=True, list_bullets=False, alt_texts=False)
    if text.strip():
        yield Document(_paragraph_per_line(text, reading), identity, line, fields | {"title": tree.title or None})
    elif html.strip():
        reading.count("Pages left out for having no main text")


def _read_html(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    declared = DECLARED_ENCODING.search(chunk.data[:1024])
    if declared and reading.settings.encoding == "utf-8" and not chunk.data.startswith(BOM):
        name = require("resiliparse.parse.encoding", "web").map_encoding_to_html5(declared[1].decode())
        try:
            chunk = Chunk(chunk.data.decode("utf-8" if name.startswith("utf") else name).encode())
        except (UnicodeError, LookupError):
            raise Broken(wrong_encoding(reading.settings.model_copy(update={"encoding": name}))) from None
    return _page(clean(chunk, reading).decode(), reading.name, 1, {}, reading)


class Record(NamedTuple):
    """`end` is where the next record starts. A broken record has no `headers`."""

    start: int
    end: int
    headers: dict[str, str] | None = None
    body: slice = slice(0)


def _records(data: bytes | bytearray, *, complete: bool) -> Iterator[Record]:
    """Unless `data` is `complete`, stops at a record that may go on beyond it."""
    start = leading.end() if (leading := RECORD_END.match(data)) else 0
    while start < len(data):
        record = None
        if head := RECORD_HEAD.match(data, start):
            pairs = (line.partition(":") for line in head[1].decode(errors="replace").split("\n"))
            headers = {name.strip().lower(): value.strip() for name, _, value in pairs}
            if re.fullmatch(r"[0-9]{1,15}", length := headers.get("content-length", "")):
                body = slice(head.end(), head.end() + int(length))
                if not complete and int(length) <= MAX_RECORD_BYTES and body.stop + 16 > len(data):
                    return
                if body.stop <= len(data) and (gap := RECORD_END.match(data, body.stop)):
                    record = Record(start, gap.end(), headers, body)
        if record is None:
            following = RECORD_START.search(data, start + 1)
            record = Record(start, following.start() if following else len(data))
        if not complete and record.end == len(data):
            return
        yield record
        start = record.end


def _cut_between_records(buffer: bytearray, size: int, _: Continues) -> Cut:
    return next(((record.end, "nothing") for record in _records(buffer, complete=False) if record.end >= size), None)


def _split_crawl(stream: BinaryIO, size: int, _: Reading) -> Iterator[Chunk]:
    return split_stream(stream, size, _cut_between_records)


def _fetched_page(record: bytes) -> str | None:
    """The HTML of a successful response, in the encoding that the server or the page names."""
    encodings = require("resiliparse.parse.encoding", "web")
    from fastwarc.warc import WarcRecord

    response = WarcRecord.from_bytes(record)
    response.parse_http(auto_decode="all")
    if not response.http_headers or response.http_headers.status_code != 200:
        return None
    if "html" not in (response.http_content_type or "").lower():
        return None
    page = response.reader.read(MAX_PAGE_BYTES + 1)
    if len(page) > MAX_PAGE_BYTES:
        return " " * len(page)  # not decoded, yet long enough for `_page` to count it as too large
    return encodings.bytes_to_str(page, response.http_charset or encodings.detect_encoding(page, from_html_meta=True))


def _read_crawl(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    data, line = chunk.data, chunk.line
    for start, end, headers, body in _records(data, complete=True):
        if headers is None:
            reading.reject(line, "not a whole WARC record: its header is damaged, or its Content-Length is wrong.")
        else:
            fields = {
                name: headers[header].strip("<>") for header, name in FIELD_OF_HEADER.items() if header in headers
            }
            identity = headers.get("warc-record-id", "").strip("<>") or f"{reading.name}:{line}"
            kind = headers.get("warc-type", "").lower()
            try:
                if kind == "conversion":
                    yield Document(_paragraph_per_line(data[body].decode(), reading), identity, line, fields)
                elif kind == "response" and (html := _fetched_page(data[start:end])) is not None:
                    yield from _page(html, identity, line, fields, reading)
                elif kind in ("response", "resource"):
                    reading.count("WARC records left out for being no HTML page with status 200")
            except (OSError, ValueError, LookupError) as error:
                reading.reject(line, f"the record's content cannot be decoded ({error}).")
        line += count_lines(data[start:end])


HTML = Format("html?|xhtml", split_nothing, _read_html, libraries=(EXTRACTOR,))
WET = Format("wet", _split_crawl, _read_crawl, binary=True)
WARC = Format("warc", _split_crawl, _read_crawl, binary=True, libraries=(EXTRACTOR,))
