"""Reading through decompressors, so that damage and bombs end in a message."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import struct
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from bigspace.corpus.formats.base import Broken, Reading, wrong_encoding
from bigspace.errors import BigspaceError

DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
DAMAGE = (EOFError, ValueError, struct.error, lzma.LZMAError, zlib.error, tarfile.TarError, zipfile.BadZipFile)
ALWAYS_ALLOWED = 64 * 2**20  # a file may expand to so many bytes, however small it is
STEP = 2**18


@contextmanager
def translated_errors(url: str, line: Callable[[], int | None] = lambda: None) -> Iterator[None]:
    """Damage is `Broken`, and can be skipped. A failing disk or network cannot, as it may pass."""
    try:
        yield
    except (*DAMAGE, OSError, pa.ArrowException) as error:
        if isinstance(error, OSError) and (error.errno or type(error) not in (OSError, gzip.BadGzipFile)):
            raise BigspaceError(f"Cannot read {url}: {error}.") from None
        reason = " ".join(str(error).split()).rstrip(".")
        raise Broken(f"the file is damaged or cut off ({reason}). Replace or remove it.", line()) from None


def check_expansion(expanded: int, stored: int, reading: Reading) -> None:
    limit = reading.settings.max_expansion
    if expanded > max(ALWAYS_ALLOWED, limit * stored):
        raise BigspaceError(
            f"{reading.url} expands to over {limit:g} times its size, as a decompression bomb does; text expands "
            "3 to 20 times. Remove the file, or raise corpus.max_expansion."
        )


class Guarded(io.RawIOBase):
    """A stream that gives all it can before it raises `Broken`, and tells `spend` of every byte."""

    def __init__(self, inner: Any, url: str, spend: Callable[[int], None]) -> None:
        self._read = getattr(inner, "read1", inner.read)
        self._url, self._spend = url, spend
        self._failure: Broken | None = None

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        pieces = []
        try:
            with translated_errors(self._url):
                while size and not self._failure and (piece := self._read(STEP if size < 0 else min(size, STEP))):
                    pieces.append(piece)
                    self._spend(len(piece))
                    size -= len(piece)
        except Broken as failure:
            self._failure = failure
        if self._failure and not pieces:
            raise self._failure
        return b"".join(pieces)


class Transcoded:
    """A stream in `corpus.encoding`, as UTF-8. A byte without a meaning becomes invalid UTF-8, for `clean` to find."""

    def __init__(self, inner: Any, reading: Reading) -> None:
        self._inner, self._settings = inner, reading.settings
        self._decoder = codecs.getincrementaldecoder(reading.settings.encoding)("surrogateescape")

    def read(self, size: int) -> bytes:
        while True:
            block = self._inner.read(size)
            try:
                text = self._decoder.decode(block, final=not block)
                if text or not block:
                    return text.encode(errors="surrogatepass")
            except UnicodeError:
                raise Broken(wrong_encoding(self._settings)) from None


@contextmanager
def seekable(stream: Any) -> Iterator[Any]:
    """The stream, or a temporary copy of it for formats whose index is at the end."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        yield copy
