"""XML dumps of Wikipedia and other MediaWiki sites: a document an article."""

import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.etree import ElementTree

from bigspace.corpus.formats.base import Broken, Chunk, Document, Format, Reading, as_utf8, clean, splitter
from bigspace.corpus.formats.wikitext import plain_text

PAGE_START = re.compile(rb"<page[\s>]")
PAGE_END = re.compile(rb"</page>[ \t\r]*+\n")
CATEGORY_NAME = re.compile(rb"<namespace key=[\"']14[\"'][^<>]*>([^<]+)<")
HEADER_BYTES = 2**16


def _category_name(data: bytes) -> str:
    """What the wiki's language calls categories, from the beginning of the file."""
    if b"<mediawiki" not in data[:HEADER_BYTES] and data.strip():
        raise Broken(
            "this XML is not a MediaWiki dump. Set corpus.format to vertical, html or text, "
            "or choose other files with corpus.include."
        )
    found = CATEGORY_NAME.search(data, 0, HEADER_BYTES)
    return found[1].decode(errors="replace") if found else "Category"


def _split(stream: BinaryIO, size: int, reading: Reading) -> Iterator[Chunk]:
    header = None
    for chunk in splitter(PAGE_END)(stream, size, reading):
        header = header or _category_name(chunk.data)
        yield chunk._replace(header=header)


def _read(chunk: Chunk, reading: Reading) -> Iterator[Document]:
    data = clean(chunk, reading)
    category = chunk.header or _category_name(data)
    starts = [found.start() for found in PAGE_START.finditer(data)]
    line, counted, key = chunk.line, 0, 0
    for start, following in zip(starts, [*starts[1:], len(data)], strict=False):
        line, counted = line + data.count(b"\n", counted, start), start
        end = data.rfind(b"</page>", start, following)
        try:
            page = ElementTree.fromstring(data[start : following if end < 0 else end + len(b"</page>")])
        except ElementTree.ParseError as error:
            reason = str(error).rpartition(": line")[0]
            reading.reject(line, f"the page that starts here is cut off or is not well-formed XML ({reason}).")
            continue
        revision = (page.findall("revision") or [page])[-1]
        markup = revision.findtext("text") or ""
        if page.find("redirect") is not None or markup[:100].lstrip().upper().startswith("#REDIRECT"):
            reading.count("Redirects left out")
        elif (page.findtext("ns") or "0").strip() != "0":
            reading.count("Pages left out for being no articles")
        else:
            key = max(key + 1, line)  # pages may share a line
            fields = {"title": page.findtext("title"), "timestamp": revision.findtext("timestamp")}
            identity = (page.findtext("id") or f"{reading.name}:{line}").strip()
            yield Document(as_utf8(plain_text(markup, category), reading), identity, key, fields)


WIKIPEDIA = Format(r"xml(?:-p\d+p\d+)?", _split, _read)
