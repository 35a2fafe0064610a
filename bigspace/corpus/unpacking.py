"""One pass over an input file, through its compression and the members of archives, that cuts it into chunks."""

import tarfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from bigspace.corpus.formats import FORMATS
from bigspace.corpus.formats.base import Broken, Chunk, Reading
from bigspace.corpus.formats.streams import (
    DECOMPRESSORS,
    Guarded,
    Transcoded,
    check_expansion,
    seekable,
    translated_errors,
)
from bigspace.corpus.sources import ARCHIVES, WEB, Source, identify, is_included, is_stray

MAX_DEPTH = 3  # of archives in archives
TAR_OVERHEAD = 2048  # headers and padding for each member, which compress to nearly nothing


class Found(NamedTuple):
    reading: Reading
    format: str
    chunk: Chunk


class _StrictHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        """`tarfile` takes a damaged or missing header for the end of the archive."""
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if isinstance(error, tarfile.EOFHeaderError):  # type: ignore[attr-defined]
                raise
            raise tarfile.ReadError(error) from None


class Unpacker:
    """Iterates over the chunks of `source`. `position` is how much of the stored file has been read."""

    def __init__(self, source: Source, size: int, reading: Reading) -> None:
        self.source, self.size, self.reading = source, size, reading
        self.position = 0
        self._expanded: Counter[int] = Counter()  # for each layer of compression or archive

    def __iter__(self) -> Iterator[Found]:
        source = self.source
        if source.is_empty:
            if source.format == "text":
                yield Found(self.reading, source.format, Chunk(b""))
            return
        with source.open() as self._file:
            stream = Guarded(self._file, source.url, lambda _: None) if source.url.startswith(WEB) else self._file
            for found in self._chunks(stream, source.format, source.compression, self.reading, 0):
                self.position = self._file.tell()
                yield found

    def _guarded(self, stream: Any, layer: int, reading: Reading) -> Guarded:
        def spend(size: int) -> None:
            self._expanded[layer] += size
            check_expansion(self._expanded[layer], self._file.tell(), reading)

        return Guarded(stream, reading.url, spend)

    def _chunks(self, stream: Any, form: str, compression: str | None, reading: Reading, depth: int) -> Iterator[Found]:
        try:
            if compression:
                stream = self._guarded(DECOMPRESSORS[compression](stream), 2 * depth, reading)
            if form in ARCHIVES:
                yield from self._members(stream, form, reading, depth)
                return
            if reading.settings.encoding != "utf-8" and not FORMATS[form].binary:
                stream = Transcoded(stream, reading)
            for chunk in FORMATS[form].split(stream, self.size, reading):
                yield Found(reading, form, chunk)
        except Broken as error:
            reading.reject(error.line, error.reason)

    def _members(self, stream: Any, kind: str, reading: Reading, depth: int) -> Iterator[Found]:
        if depth == MAX_DEPTH:
            raise Broken(f"archives lie more than {MAX_DEPTH} deep in each other. Unpack them.")
        seen: Counter[str] = Counter()
        for path, open_member in _zip_members(stream, reading) if kind == "zip" else _tar_members(stream, reading):
            self._expanded[2 * depth] -= TAR_OVERHEAD
            form, compression = identify(path, reading.settings)
            if any(map(is_stray, path.split("/"))) or not is_included(path, form, reading.settings):
                continue
            if form is None:
                reading.count("Files in archives passed over for having no known format")
                continue
            seen[path] += 1  # an archive may hold a name twice
            path = path.removeprefix("./") + (f" ({seen[path]})" if seen[path] > 1 else "")
            inner = replace(reading, member=f"{reading.member}/{path}" if reading.member else path, name=path)
            try:
                with translated_errors(inner.url):
                    member = open_member()
            except Broken as error:
                inner.reject(None, error.reason)
                continue
            with member:
                yield from self._chunks(
                    self._guarded(member, 2 * depth + 1, inner), form, compression, inner, depth + 1
                )


def _zip_members(stream: Any, reading: Reading) -> Iterator[tuple[str, Any]]:
    def supported(function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RuntimeError as error:  # a password, or a compression that Python lacks
            raise Broken(f"it cannot be unpacked here ({error}). Unpack the archive first.") from None

    with seekable(stream) as file, translated_errors(reading.url), supported(zipfile.ZipFile, file) as archive:
        for member in sorted(archive.infolist(), key=lambda member: member.header_offset):
            if member.header_offset < 0:
                raise zipfile.BadZipFile("a member lies before the start")
            if not member.filename.endswith("/"):
                yield (
                    member.filename,
                    partial(supported, archive.open, member.filename if member.flag_bits & 1 else member),
                )


def _tar_members(stream: Any, reading: Reading) -> Iterator[tuple[str, Any]]:
    with translated_errors(reading.url):
        with tarfile.open(fileobj=stream, mode="r|", tarinfo=_StrictHeader) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                if member.isfile():
                    yield member.name, partial(archive.extractfile, member)
                elif member.islnk() or member.issym():
                    reading.count("Links in archives passed over")
        while stream.read(2**20):  # the checksum of a compressed archive is at its end
            pass
