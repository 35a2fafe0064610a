"""A file or folder on a local disk or in an object store."""

import errno
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, Self
from uuid import uuid4

import fsspec

from bigspace.errors import BigspaceError, has_credentials, require

BUILD_FOLDER = ".bigspace-build"  # inside an output: the lease and the status of an unfinished build
THREADS = 8  # requests to an object store at a time

# Decompressors ask a stream again at its end, and aiohttp would log a stack trace each time.
logging.getLogger("aiohttp.internal").setLevel(logging.ERROR)

Path = str | os.PathLike[str]
Spread = Callable[[Callable[[str], Any], Sequence[str]], Any]  # does as `on_threads` does, perhaps elsewhere


@dataclass(frozen=True)
class Location:
    """Holds an absolute path or URL and nothing else, so that it means the same on every worker."""

    url: str

    @classmethod
    def of(cls, path: Path) -> Self:
        text = os.fspath(path).removeprefix("file://")
        if has_credentials(text):
            raise BigspaceError(
                f"{text} has credentials in it, and URLs are written into the store and the logs. Put them in the "
                "environment of every machine, as AWS_ACCESS_KEY_ID or FSSPEC_FTP_PASSWORD, or in fsspec's config."
            )
        return cls(text.rstrip("/") if "://" in text else os.path.realpath(os.path.expanduser(text)))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.url}/{name}")

    def __str__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return os.path.basename(self.url)

    @property
    def fs(self) -> fsspec.AbstractFileSystem:
        if self.is_local:
            return fsspec.filesystem("file")
        return self._resolved()[0]

    @property
    def path(self) -> str:
        return self.url if self.is_local else self._resolved()[1]

    def _resolved(self) -> tuple[fsspec.AbstractFileSystem, str]:
        if self.url.startswith("s3://"):
            require("s3fs", "s3")
        try:
            # Other processes write here too, so a remembered listing would go stale.
            return fsspec.url_to_fs(self.url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise BigspaceError(f"Cannot use {self.url}: {error}") from None

    def relative_to(self, other: "Location") -> str | None:
        """A path from `other` to here, which still holds when a folder with both in it is moved."""
        return os.path.relpath(self.url, other.url) if self.is_local and other.is_local else None

    def exists(self) -> bool:
        return self.fs.exists(self.path)

    def names(self) -> list[str]:
        """What the folder holds; nothing if it does not exist."""
        try:
            return sorted(os.path.basename(path.rstrip("/")) for path in self.fs.ls(self.path, detail=False))
        except FileNotFoundError:
            return []

    def files(self) -> dict[str, dict[str, Any]]:
        """Every file below the folder, by its path from here, with fsspec's details."""
        found = self.fs.find(self.path, detail=True)
        return {path.removeprefix(f"{self.path}/"): details for path, details in found.items()}

    def open(self) -> BinaryIO:
        return self.fs.open(self.path, "rb")

    def read(self, start: int | None = None, stop: int | None = None) -> bytes:
        return self.fs.cat_file(self.path, start=start, end=stop)

    def write(self, *pieces: Any) -> None:
        """Writes the bytes-like `pieces`, whole or not at all."""
        if not self.is_local:
            self.fs.pipe_file(self.path, b"".join(pieces))
            return
        folder = os.path.dirname(self.url)
        os.makedirs(folder, exist_ok=True)
        unfinished = os.path.join(folder, f".{uuid4().hex}.partial")
        try:
            with open(unfinished, "wb") as file:
                file.writelines(pieces)
            os.replace(unfinished, self.url)
        except BaseException:
            with suppress(OSError):
                os.remove(unfinished)
            raise

    def read_json(self) -> Any:
        """The file's value, or None if there is no such file."""
        try:
            return json.loads(self.read())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value).encode())

    def remove(self) -> None:
        # fsspec's `rm` would read brackets and stars in a name as a pattern.
        if not self.is_local:
            on_threads(self.fs.rm_file, self.fs.find(self.path))
        elif os.path.isdir(self.url):
            # The tasks of a killed build may still be writing here; the next build removes what they leave.
            shutil.rmtree(self.url, onerror=_unless_changing)
        else:
            with suppress(FileNotFoundError, NotADirectoryError):
                os.remove(self.url)

    def remove_partial_files(self, sparing: str | None = None) -> None:
        """Removes what writers left when they were killed, but not from the folder named `sparing`."""
        for folder, _, names in os.walk(self.url) if self.is_local else ():
            for name in filter(is_partial, names) if os.path.basename(folder) != sparing else ():
                (Location(folder) / name).remove()

    def move_to(self, target: "Location", spread: Spread | None = None) -> None:
        """A rename on a disk. In an object store, file by file, metadata last; calling again resumes."""
        if self.is_local:
            os.makedirs(os.path.dirname(target.url), exist_ok=True)
            os.replace(self.url, target.url)
            return
        paths, move = self.fs.find(self.path), partial(self._move_file, target)
        (spread or on_threads)(move, [path for path in paths if not path.endswith("zarr.json")])
        on_threads(move, [path for path in paths if path.endswith("zarr.json")])

    def _move_file(self, target: "Location", path: str) -> None:
        moved = target.path + path.removeprefix(self.path)
        try:
            self.fs.cp_file(path, moved)
            self.fs.rm_file(path)
        except FileNotFoundError:
            if not self.fs.exists(moved):  # else this is the second run of a task
                raise


def is_partial(name: str) -> bool:
    """Whether this is the name of a file that `Location.write`, or Zarr, has not finished."""
    return bool(re.search(r"\.[0-9a-f]{32}\.partial$", name))


def on_threads(function: Callable[[str], Any], names: Sequence[str]) -> list[Any]:
    with ThreadPoolExecutor(THREADS) as threads:
        return list(threads.map(function, names))


def _unless_changing(_: object, __: object, raised: Any) -> None:
    if raised[1].errno not in (errno.ENOENT, errno.ENOTEMPTY):
        raise raised[1]
