"""The parsed corpus on disk, and reading its shards. docs/format.md describes the folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bigspace.errors import BigspaceError
from bigspace.store.location import Location

MANIFEST = "bigspace-corpus.json"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Shard:
    """An immutable pair of Parquet files, named by the fingerprint of its input and settings.

    A shard may go on with the document, or the very paragraph, of the shard before it. `shift` is what
    to add to that document's stored paragraph and sentence numbers to make them run on without a gap.
    """

    name: str
    tokens: int
    documents: int
    continues: str = "nothing"
    shift: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class ParsedCorpus:
    location: Location
    level: str
    model: str | None
    language: str | None
    columns: tuple[str, ...]
    shards: tuple[Shard, ...]

    @classmethod
    def open(cls, location: Location) -> Self | None:
        """None if `location` is not a parsed corpus."""
        manifest = read_manifest(location)
        if manifest is not None and "shards" not in manifest:
            raise BigspaceError(f"{location} is not fully parsed. Run the build that began it again.")
        return None if manifest is None else cls.from_dict(location, manifest)

    @classmethod
    def from_dict(cls, location: Location, values: dict[str, Any]) -> Self:
        shards = tuple(Shard(**shard | {"shift": tuple(shard["shift"])}) for shard in values["shards"])
        return cls(location, values["level"], values["model"], values["language"], tuple(values["columns"]), shards)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"location": self.location.url}

    @property
    def token_count(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    def tokens(self, shard: Shard, columns: Sequence[str]) -> pa.Table:
        """The shard's tokens, each column in one piece, text columns as dictionaries."""
        table = self._read("tokens", shard, columns).unify_dictionaries().combine_chunks()
        for name, shift in zip(("paragraph", "sentence"), shard.shift, strict=True):
            if shift and name in columns:
                numbers = np.add(table[name].to_numpy(), shift)
                table = table.set_column(table.column_names.index(name), name, pa.array(numbers))
        return table

    def documents(self, shard: Shard) -> pa.Table:
        """The documents that have tokens in the shard, or begin there."""
        return self._read("documents", self.opening(shard), None)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {shard.name: position for position, shard in enumerate(self.shards)}

    def position(self, shard: Shard) -> int:
        return self._positions[shard.name]

    def opening(self, shard: Shard) -> Shard:
        """The shard in which this one's first document begins."""
        position = self.position(shard)
        while self.shards[position].continues != "nothing":
            position -= 1
        return self.shards[position]

    def _read(self, table: str, shard: Shard, columns: Sequence[str] | None) -> pa.Table:
        for folder in (self.location, self.location / "retired"):
            file = folder / table / f"{shard.name}.parquet"
            try:
                parquet = pq.ParquetFile(pa.BufferReader(file.read()), page_checksum_verification=True)
            except FileNotFoundError:
                continue
            except pa.ArrowException as error:
                raise _damaged(file, error) from None
            try:
                return parquet.read(columns and list(columns), use_threads=False)
            except (pa.ArrowException, OSError) as error:
                raise _damaged(file, error) from None
        raise BigspaceError(
            f"The parsed corpus {self.location} lacks {table}/{shard.name}.parquet. "
            "Build again from the original files to restore it."
        )


def read_manifest(location: Location) -> dict[str, Any] | None:
    manifest = (location / MANIFEST).read_json()
    if manifest and manifest["format_version"] > FORMAT_VERSION:
        raise BigspaceError(f"{location} was written by a newer bigspace. Upgrade bigspace to read it.")
    return manifest


def write_manifest(location: Location, corpus: ParsedCorpus | None) -> None:
    """Without `corpus`, marks the folder as bigspace's but unfinished."""
    (location / MANIFEST).write_json({"format_version": FORMAT_VERSION} | (corpus.to_dict() if corpus else {}))


def _damaged(file: Location, error: Exception) -> BigspaceError:
    return BigspaceError(f"{file} is damaged ({error}). Delete it and build again to restore it.")
