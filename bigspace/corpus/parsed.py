"""The parsed corpus on disk, and reading its shards. docs/format.md describes the folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bigspace.errors import BigspaceError, DamagedError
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
    report: dict[str, Any] = field(default_factory=dict, compare=False)  # of what was skipped, left out or cut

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
        described = (values["level"], values["model"], values["language"], tuple(values["columns"]))
        return cls(location, *described, shards, values.get("report", {}))

    def to_dict(self) -> dict[str, Any]:
        values = asdict(self) | {"location": self.location.url}
        del values["report"]
        return values

    @property
    def token_count(self) -> int:
        return sum(shard.tokens for shard in self.shards)

    def tokens(self, shard: Shard, columns: Sequence[str]) -> pa.Table:
        """The shard's tokens, each column in one piece, text columns as dictionaries."""
        table = read_shard_table(self.location, "tokens", shard.name, columns).unify_dictionaries().combine_chunks()
        for name, shift in zip(("paragraph", "sentence"), shard.shift, strict=True):
            if shift and name in columns:
                numbers = np.add(table[name].to_numpy(), shift)
                table = table.set_column(table.column_names.index(name), name, pa.array(numbers))
        return table

    def documents(self, shard: Shard) -> pa.Table:
        """The documents that have tokens in the shard, or begin there."""
        return read_shard_table(self.location, "documents", self.opening(shard).name)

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


def read_shard_table(corpus: Location, table: str, name: str, columns: Sequence[str] | None = None) -> pa.Table:
    for folder in (corpus, corpus / "retired"):
        file = folder / table / f"{name}.parquet"
        try:
            # From a disk, only the wanted columns are read.
            source = pa.OSFile(file.url) if file.is_local else pa.BufferReader(file.read())
        except FileNotFoundError:
            continue
        try:
            with source:
                parquet = pq.ParquetFile(source, page_checksum_verification=True)
                return parquet.read(columns and list(columns), use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise DamagedError(f"{file} is damaged ({error}). Run `bigspace verify` and build again.") from None
    raise DamagedError(
        f"The parsed corpus {corpus} lacks {table}/{name}.parquet. Build again from the original files to restore it."
    )


def read_manifest(location: Location) -> dict[str, Any] | None:
    manifest = (location / MANIFEST).read_json()
    if manifest and manifest["format_version"] > FORMAT_VERSION:
        raise BigspaceError(f"{location} was written by a newer bigspace. Upgrade bigspace to read it.")
    return manifest


def write_manifest(location: Location, corpus: ParsedCorpus | None) -> None:
    """Without `corpus`, marks the folder as bigspace's but unfinished."""
    described = corpus.to_dict() | {"report": corpus.report} if corpus else {}
    (location / MANIFEST).write_json({"format_version": FORMAT_VERSION} | described)
