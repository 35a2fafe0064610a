"""Reading a space whole, to compare it with a peer's result."""

from pathlib import Path
from typing import Any

from bigspace.store.location import Location
from bigspace.store.space import SpaceStore


def store(space: Path) -> SpaceStore:
    return SpaceStore.open(Location.of(space))


def stored_words(space: Path) -> list[str]:
    return store(space).array("terms/word").tolist()


def stored_matrix(space: Path, name: str) -> Any:
    matrix = store(space).matrix(name)
    return matrix.rows(0, matrix.shape[0]).to_scipy(matrix.shape[1])
