"""Zarr arrays and groups as bigspace writes them: checksummed, with every chunk present."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from bigspace.errors import DamagedError
from bigspace.store.location import Location

CHUNK_ELEMENTS = 2**20
CHUNK_WORDS = 2**17


class _StrictStore(WrapperStore):  # type: ignore[type-arg]
    """Zarr reads a missing chunk as zeros; here it is an error."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        value = await self._store.get(key, prototype, byte_range)
        if value is None and key.startswith("c/"):
            raise ValueError(f"chunk {key} is missing")
        return value


def zarr_store(location: Location, *, read_only: bool = False) -> LocalStore | FsspecStore:
    if location.is_local:
        return LocalStore(location.url, read_only=read_only)
    return FsspecStore.from_url(location.url, {"use_listings_cache": False}, read_only=read_only)


def write_group(location: Location, attributes: Mapping[str, Any] | None = None) -> None:
    (location / "zarr.json").write_json({"zarr_format": 3, "node_type": "group", "attributes": attributes or {}})


def read_attributes(location: Location) -> dict[str, Any] | None:
    """None if there is no group or array at `location`."""
    metadata = (location / "zarr.json").read_json()
    return None if metadata is None else metadata.get("attributes", {})


def create_array(
    location: Location, shape: Sequence[int], dtype: Any, dimensions: Sequence[str], *, resume: bool = False
) -> int:
    """An empty array, chunked along its first dimension. Returns the rows in a chunk.

    With `resume`, an array of this shape that is there already keeps its chunks.
    """
    width = max(1, int(np.prod(shape[1:])))
    rows = CHUNK_WORDS if dtype is str else CHUNK_ELEMENTS // width
    rows = max(1, min(rows, shape[0]))
    if resume and ((location / "zarr.json").read_json() or {}).get("shape") == list(shape):
        return rows
    dense = len(shape) == 2 and dtype == np.float32  # vectors and factors do not compress
    zarr.create_array(
        zarr_store(location),
        shape=tuple(shape),
        dtype=dtype,
        chunks=(rows, *(max(1, size) for size in shape[1:])),
        compressors=[*([] if dense else [BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")]), Crc32cCodec()],
        dimension_names=dimensions,
        overwrite=True,
    )
    return rows


def _open(location: Location, mode: Literal["r", "r+"]) -> Any:
    store = _StrictStore(zarr_store(location, read_only=True)) if mode == "r" else zarr_store(location)
    return zarr.open_array(store, mode=mode, zarr_format=3)


def write_rows(location: Location, start: int, values: np.ndarray) -> None:
    """Parallel writers must each own whole chunks: Zarr loses data silently otherwise."""
    array = _open(location, "r+")
    stop, chunk = start + len(values), array.chunks[0]
    if start % chunk or (stop % chunk and stop != array.shape[0]):
        raise ValueError(f"rows {start}:{stop} of {location} are not whole chunks")
    array.with_config({"write_empty_chunks": True})[start:stop] = values


def write_array(location: Location, values: np.ndarray, dimensions: Sequence[str]) -> None:
    create_array(location, values.shape, str if values.dtype.kind in "OUT" else values.dtype, dimensions)
    write_rows(location, 0, values)


def write_table(
    location: Location, columns: Mapping[str, np.ndarray], attributes: Mapping[str, Any] | None = None
) -> None:
    """A group of equally long arrays. The first one's name is their dimension, as xarray expects."""
    for name, values in columns.items():
        write_array(location / name, values, [next(iter(columns))])
    write_group(location, attributes)


def array_shape(location: Location) -> tuple[int, ...]:
    try:
        return tuple(_open(location, "r").shape)
    except (ValueError, FileNotFoundError) as error:
        raise damaged(location, error) from None


def read_array(location: Location, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
    try:
        return _open(location, "r").oindex[rows]
    except (ValueError, RuntimeError, FileNotFoundError) as error:
        raise damaged(location, error) from None


def damaged(location: Location, reason: object) -> DamagedError:
    error = DamagedError(
        f"{location} is damaged ({reason}). Run `bigspace verify` on the space, and then its build again to repair it."
    )
    error.array = location.url
    return error
