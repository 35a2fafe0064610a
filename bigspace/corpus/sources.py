"""Finding the input files, and opening them as streams of UTF-8."""

import bz2
import codecs
import errno
import glob
import gzip
import io
import lzma
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO

import pyarrow as pa

from bigspace.config import CorpusConfig
from bigspace.corpus.formats import FORMATS, format_of
from bigspace.corpus.formats.base import wrong_encoding
from bigspace.errors import BigspaceError, unknown
from bigspace.store.location import Location

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: io.BufferedReader(pa.CompressedInputStream(file, "zstd")),
}
OUTPUT_MARKERS = ("zarr.json", "bigspace-corpus.json")


@dataclass(frozen=True)
class Source:
    """An input file. `name` is its path below the folder that the user named."""

    url: str
    name: str
    format: str
    size: int
    version: str  # changes when the file does

    @property
    def compression(self) -> str | None:
        extension = os.path.splitext(self.url)[1].lower()
        return extension if extension in DECOMPRESSORS else None

    def needs_decoding(self, settings: CorpusConfig) -> bool:
        """Whether offsets in the opened stream differ from offsets in the file."""
        return bool(self.compression) or self._is_transcoded(settings)

    def _is_transcoded(self, settings: CorpusConfig) -> bool:
        return settings.encoding != "utf-8" and not FORMATS[self.format].binary

    @contextmanager
    def open(self, settings: CorpusConfig) -> Iterator[BinaryIO]:
        try:
            with Location(self.url).open() as file:
                stream: Any = DECOMPRESSORS[self.compression](file) if self.compression else file
                if self._is_transcoded(settings):
                    stream = codecs.EncodedFile(stream, "utf-8", settings.encoding)
                yield stream
        except UnicodeError:
            raise wrong_encoding(self.url, settings) from None
        except (OSError, EOFError, lzma.LZMAError, zlib.error, pa.ArrowInvalid) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:  # from a write of the caller's
                raise
            raise BigspaceError(f"Cannot read {self.url}: {error}. Replace or remove the file.") from None


def find_sources(settings: CorpusConfig) -> tuple[list[Source], list[str]]:
    """The files behind `settings.paths`, each once, and those in folders that have no known format."""
    if settings.format and settings.format not in FORMATS:
        raise unknown("corpus.format", settings.format, FORMATS)
    sources: dict[str, Source] = {}
    passed_over = []
    for path in settings.paths:
        for url, name, details, named in _expand(path):
            stem, extension = os.path.splitext(url.lower())
            plain_name = stem if extension in DECOMPRESSORS else url.lower()
            format_name = settings.format or format_of(os.path.basename(plain_name))
            if format_name:
                sources.setdefault(url, Source(url, name, format_name, details["size"], _version(details)))
            elif named:
                raise BigspaceError(
                    f"Cannot tell the format of {path} from its name. "
                    f"Set corpus.format to one of: {', '.join(FORMATS)}."
                )
            else:
                passed_over.append(url)
    if not sources:
        hint = f" Set corpus.format to read files such as {passed_over[0]}." if passed_over else ""
        raise BigspaceError(f"Found no corpus files in {', '.join(settings.paths)}.{hint}")
    return [sources[url] for url in sorted(sources)], passed_over


def _expand(path: str) -> Iterator[tuple[str, str, dict[str, Any], bool]]:
    """(URL, name, details, whether the user named this very file) for a file, folder or glob."""
    location = Location.of(path)
    fs = location.fs
    named = location.exists()
    matches = [location.path] if named else fs.glob(location.path) if glob.has_magic(path) else []
    if not matches:
        raise BigspaceError(f"No file matches {path}." if glob.has_magic(path) else f"{path} does not exist.")
    for match in matches:
        is_folder = fs.isdir(match)
        if not named and _is_hidden(os.path.basename(match)):
            continue
        for found, details in _walk(fs, match) if is_folder else [(match, fs.info(match))]:
            name = found.removeprefix(match.rstrip("/") + "/") if is_folder else os.path.basename(found)
            if details.get("islink"):
                found = os.path.realpath(found)
                details = fs.info(found)
            yield (found if location.is_local else fs.unstrip_protocol(found), name, details, named and not is_folder)


def _walk(fs: Any, folder: str, above: Sequence[str] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
    entries = {entry["name"].rstrip("/"): entry for entry in fs.ls(folder, detail=True)}
    if os.path.realpath(folder) in above or any(f"{folder}/{name}" in entries for name in OUTPUT_MARKERS):
        return
    for path, entry in entries.items():
        if _is_hidden(os.path.basename(path)) or path == folder:
            continue
        if entry["type"] == "directory" or (entry.get("islink") and fs.isdir(path)):
            yield from _walk(fs, path, (*above, os.path.realpath(folder)))
        else:
            yield path, entry


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "_SUCCESS", "_metadata", "_common_metadata")


def _version(details: dict[str, Any]) -> str:
    keys = ("ETag", "etag", "mtime", "LastModified", "last_modified", "updated", "created")
    return next((str(details[key]) for key in keys if details.get(key)), "")
