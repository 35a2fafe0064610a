"""Finding the input files, and telling their formats from their names."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from typing import Any, BinaryIO, NamedTuple

from bigspace.config import CorpusConfig
from bigspace.corpus.formats import FORMATS, format_of
from bigspace.corpus.formats.streams import DECOMPRESSORS
from bigspace.corpus.parsed import MANIFEST
from bigspace.errors import BigspaceError, unknown
from bigspace.store.location import Location

ARCHIVES = ("zip", "tar")
SHORT_NAMES = {".tgz": ".tar.gz", ".tbz2": ".tar.bz2", ".txz": ".tar.xz", ".zstd": ".zst"}
OUTPUT_MARKERS = ("zarr.json", MANIFEST)
STRAY_NAMES = {"__MACOSX", "Thumbs.db", "desktop.ini", "Icon\r", "_SUCCESS", "_metadata", "_common_metadata"}
WEB = ("http://", "https://")

Entry = dict[str, Any]  # what fsspec says of a file or folder


class Source(NamedTuple):
    """An input file. `name` is its path below the folder that the user named."""

    url: str
    name: str
    format: str  # or a kind of archive
    compression: str | None
    size: int
    version: str  # changes when the file does

    @property
    def is_empty(self) -> bool:
        return not self.size and not self.url.startswith(WEB)  # a web server need not tell the size

    def reads_in_place(self, settings: CorpusConfig) -> bool:
        """Whether a chunk of the file is a range of its bytes that can be fetched on its own."""
        if self.compression or self.format in ARCHIVES or self.url.startswith(WEB):
            return False
        form = FORMATS[self.format]
        return not form.rewrites and (form.binary or settings.encoding == "utf-8")

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        location = Location(self.url)
        try:
            if location.is_local:
                file = open(self.url, "rb")  # noqa: SIM115
            else:  # not every web server sends ranges
                file = location.fs.open(location.path, "rb", **{"block_size": 0} if self.url.startswith(WEB) else {})
        except OSError as error:
            raise BigspaceError(f"Cannot read {self.url}: {error.strerror or error}.") from None
        with file:
            yield file


def identify(name: str, settings: CorpusConfig) -> tuple[str | None, str | None]:
    """The format or kind of archive of a file called `name`, and its compression."""
    stem, extension = os.path.splitext(name.rpartition("/")[2].lower())
    plain, compression = stem + SHORT_NAMES.get(extension, extension), None
    if plain.endswith(tuple(DECOMPRESSORS)):
        plain, compression = os.path.splitext(plain)
    archive = os.path.splitext(plain)[1][1:]
    return archive if archive in ARCHIVES else settings.format or format_of(plain), compression


def is_stray(name: str) -> bool:
    """Whether a file or folder was left by a system or an editor."""
    return (name.startswith((".", "~$")) and name not in (".", "..")) or name.endswith("~") or name in STRAY_NAMES


def is_included(name: str, form: str | None, settings: CorpusConfig) -> bool:
    """`corpus.include` chooses among the files of folders and archives, by path or by last name."""
    names = (name.lower(), name.lower().rpartition("/")[2])
    patterns = settings.include
    return not patterns or form in ARCHIVES or any(fnmatch(one, p.lower()) for p in patterns for one in names)


def find_sources(settings: CorpusConfig, outputs: Sequence[Location] = ()) -> tuple[list[Source], list[str]]:
    """The files behind `settings.paths`, each once, and those in folders that have no known format."""
    if settings.format and settings.format not in FORMATS:
        raise unknown("corpus.format", settings.format, FORMATS)
    sources: dict[str, Source] = {}
    passed_over = []
    in_outputs = tuple(f"{output}/" for output in outputs)
    for path in settings.paths:
        for url, name, entry, named in _expand(path):
            form, compression = identify(name, settings)
            if not named and (url.startswith(in_outputs) or not is_included(name, form, settings)):
                continue
            if form:
                sources.setdefault(url, Source(url, name, form, compression, entry["size"] or 0, _version(entry)))
            elif named:
                raise BigspaceError(
                    f"Cannot tell the format of {path} from its name. "
                    f"Set corpus.format to one of: {', '.join(FORMATS)}."
                )
            else:
                passed_over.append(url)
    if not sources:
        hint = f" Set corpus.format to read files such as {passed_over[0]}." if passed_over else ""
        among = " that match corpus.include" if settings.include else ""
        raise BigspaceError(f"Found no corpus files{among} in {', '.join(settings.paths)}.{hint}")
    return [sources[url] for url in sorted(sources)], passed_over


def _expand(path: str) -> Iterator[tuple[str, str, Entry, bool]]:
    """(URL, name, entry, whether the user named this very file) for a file, folder or glob."""
    location = Location.of(path)
    fs, named = location.fs, location.exists()
    if named:
        entry = fs.info(location.path)
        if entry["type"] != "directory":
            name = re.sub(r"\?.*", "", path) if path.startswith(WEB) else path
            yield location.url, os.path.basename(name.rstrip("/")), entry, True
            return
    elif not glob.has_magic(path):
        raise BigspaceError(f"{path} does not exist.")
    folder = location.path
    pattern: list[str] = []
    while not named and glob.has_magic(folder) and not fs.exists(folder):  # brackets may be part of a folder's name
        folder, last = os.path.split(folder)
        pattern.insert(0, last)
    found = False
    for match in _matches(fs, {"name": folder, "type": "directory"}, pattern):
        found, is_folder = True, _is_folder(fs, match)
        above = match["name"].rstrip("/") if is_folder else os.path.dirname(match["name"])
        for entry in _files_below(fs, match) if is_folder else [match]:
            url, name = entry["name"], entry["name"].removeprefix(above).lstrip("/")
            if location.is_local and (entry.get("islink") or entry.get("linked")):
                url = os.path.realpath(url)
                if not os.path.exists(url):
                    raise BigspaceError(f"{entry['name']} is a link to {url}, which does not exist.")
                entry = fs.info(url)
            yield url if location.is_local else fs.unstrip_protocol(url), name, entry, False
    if not found:
        raise BigspaceError(f"No file matches {path}.")


def _is_folder(fs: Any, entry: Entry) -> bool:
    return entry["type"] == "directory" or bool(entry.get("islink") and fs.isdir(entry["name"]))


def _children(fs: Any, parent: Entry) -> list[Entry]:
    """Nothing for an output of bigspace's, or for a link to a folder above."""
    folder, above = parent["name"].rstrip("/"), parent.get("above", ())
    try:
        entries = {entry["name"].rstrip("/").rpartition("/")[2]: entry for entry in fs.ls(folder or "/", detail=True)}
    except (FileNotFoundError, NotADirectoryError):
        return []
    if os.path.realpath(folder) in above or any(name in entries for name in OUTPUT_MARKERS):
        return []
    trail = {"above": (*above, os.path.realpath(folder)), "linked": parent.get("islink") or parent.get("linked")}
    return [e | trail for name, e in entries.items() if not is_stray(name) and e["name"].rstrip("/") != folder]


def _files_below(fs: Any, folder: Entry) -> Iterator[Entry]:
    for entry in _children(fs, folder):
        yield from _files_below(fs, entry) if _is_folder(fs, entry) else [entry]


def _matches(fs: Any, entry: Entry, pattern: Sequence[str]) -> Iterator[Entry]:
    if not pattern or pattern == ["**"]:
        yield entry
    elif _is_folder(fs, entry):
        if pattern[0] == "**":
            yield from _matches(fs, entry, pattern[1:])
        for child in _children(fs, entry):
            name = child["name"].rstrip("/").rpartition("/")[2]
            if pattern[0] == "**":
                yield from _matches(fs, child, pattern)
            elif name == pattern[0] or fnmatch(name, pattern[0]):
                yield from _matches(fs, child, pattern[1:])


def _version(entry: Entry) -> str:
    keys = ("ETag", "etag", "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "created")
    return next((str(entry[key]) for key in keys if entry.get(key)), "")
