"""Finding damage in a space: missing or corrupted chunks and metadata."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bigspace.errors import DamagedError
from bigspace.store.arrays import read_array
from bigspace.store.location import BUILD_FOLDER, THREADS, Location

# `verify` leaves this behind, so that the next build reads everything as well.
SUSPECT = f"{BUILD_FOLDER}/damaged.json"


@dataclass(frozen=True)
class Damage:
    file: Location
    problem: str


def seal(group: Location) -> str:
    """Changes when a file of the group is removed or rewritten. It costs one listing, and no reading."""
    files = sorted((name, at["size"], str(at.get("ETag") or at.get("mtime"))) for name, at in group.files().items())
    return hashlib.blake2b(repr(files).encode(), digest_size=10).hexdigest()


def find_damage(space: Location, group: str) -> list[Damage]:
    """Reads all of a published group, or of one in a staging area."""
    listed = ((space / "zarr.json").read_json() or {}).get("consolidated_metadata") or {}
    nodes = {group} | {path for path in listed.get("metadata", {}) if path.startswith(f"{group}/")}
    nodes |= {os.path.dirname(f"{group}/{name}") for name in (space / group).files() if name.endswith("zarr.json")}
    found: list[Damage] = []
    chunks: list[tuple[Location, str, slice]] = []
    for node in sorted(nodes):
        try:
            chunks += _chunks(space / node)
        except (ValueError, KeyError, TypeError):
            file = space / node / "zarr.json"
            found.append(Damage(file, "corrupted" if file.exists() else "missing"))
    with ThreadPoolExecutor(THREADS) as threads:
        return found + list(filter(None, threads.map(lambda chunk: _check(*chunk), chunks)))


def _chunks(node: Location) -> Iterator[tuple[Location, str, slice]]:
    metadata = (node / "zarr.json").read_json()
    if metadata["node_type"] == "array" and all(shape := metadata["shape"]):
        rows = metadata["chunk_grid"]["configuration"]["chunk_shape"][0]
        for number, start in enumerate(range(0, shape[0], rows)):
            yield node, f"c/{number}{'/0' * (len(shape) - 1)}", slice(start, start + 1)


def _check(array: Location, key: str, rows: slice) -> Damage | None:
    try:
        read_array(array, rows)
    except DamagedError:
        return Damage(array / key, "corrupted" if (array / key).exists() else "missing")
    return None
