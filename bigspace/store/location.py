"""A file or folder on a local disk or in an object store."""

import json
import os
from dataclasses import dataclass
from typing import Any, BinaryIO, Self
from uuid import uuid4

import fsspec


@dataclass(frozen=True)
class Location:
    """Holds an absolute path or URL and nothing else, so that it means the same on every worker."""

    url: str

    @classmethod
    def of(cls, path: str | os.PathLike[str]) -> Self:
        text = os.fspath(path).removeprefix("file://")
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
        # Other processes write here too, so a remembered listing would go stale.
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    @property
    def path(self) -> str:
        return self.url if self.is_local else fsspec.url_to_fs(self.url)[1]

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
        partial = os.path.join(folder, f".{uuid4().hex}.partial")
        with open(partial, "wb") as file:
            file.writelines(pieces)
        os.replace(partial, self.url)

    def read_json(self) -> Any:
        """The file's value, or None if there is no such file."""
        try:
            return json.loads(self.read())
        except (FileNotFoundError, NotADirectoryError):
            return None

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value).encode())

    def remove(self) -> None:
        if not self.exists():
            return
        # Unlike `rm` with a path, these two read no brackets or stars in a name as a pattern.
        if self.is_local:
            self.fs.rm([self.path], recursive=True)
        else:
            for path in self.fs.find(self.path):
                self.fs.rm_file(path)

    def move_to(self, target: "Location") -> None:
        """A rename on a disk. In an object store, file by file, metadata last; calling again resumes."""
        if self.is_local:
            os.makedirs(os.path.dirname(target.url), exist_ok=True)
            os.replace(self.url, target.url)
            return
        for path in sorted(self.fs.find(self.path), key=lambda path: path.endswith("zarr.json")):
            self.fs.cp_file(path, target.path + path.removeprefix(self.path))
            self.fs.rm_file(path)
