"""Intermediate files that one task writes and many read a section of."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numcodecs import Blosc

from bigspace.errors import DamagedError
from bigspace.store.location import Location

_CODEC = Blosc(cname="lz4", clevel=5, shuffle=Blosc.SHUFFLE)


def write_sections(location: Location, sections: Iterable[Any]) -> None:
    """The file starts with each section's offset, end and checksum."""
    pieces = list(sections)
    index = np.empty((len(pieces), 3), np.int64)
    sizes = np.array([len(piece) for piece in pieces], np.int64)
    index[:, 1] = index.nbytes + np.cumsum(sizes)
    index[:, 0] = index[:, 1] - sizes
    index[:, 2] = [zlib.crc32(piece) for piece in pieces]
    location.write(index.tobytes(), *pieces)


def read_section(location: Location, number: int) -> bytes:
    return read_sections(location, number, 1)[0]


def read_sections(location: Location, first: int, count: int) -> list[bytes]:
    entries = location.read(24 * first, 24 * (first + count)).ljust(24 * count, b"\xff")
    starts, stops, checksums = np.frombuffer(entries, np.int64).reshape(count, 3).T.tolist()
    data = location.read(starts[0], stops[-1]) if 0 <= starts[0] < stops[-1] < starts[0] + 2**40 else b""
    sections = [data[start - starts[0] : stop - starts[0]] for start, stop in zip(starts, stops, strict=True)]
    if list(map(zlib.crc32, sections)) != checksums:
        location.remove()
        raise DamagedError(f"The intermediate file {location} was damaged. Run the same command again.")
    return sections


def encode_arrays(arrays: Sequence[np.ndarray]) -> bytes:
    """One-dimensional arrays, compressed."""
    bodies = [_CODEC.encode(np.ascontiguousarray(array)) if len(array) else b"" for array in arrays]
    header = [len(arrays)]
    for array, body in zip(arrays, bodies, strict=True):
        header += [ord(array.dtype.char), len(array), len(body)]
    return b"".join([np.array(header, np.int64).tobytes(), *bodies])


def decode_arrays(data: bytes) -> list[np.ndarray]:
    count = int(np.frombuffer(data, np.int64, 1)[0])
    position = 8 + 24 * count
    arrays = []
    for kind, length, size in np.frombuffer(data, np.int64, 3 * count, 8).reshape(-1, 3).tolist():
        arrays.append(np.empty(length, chr(kind)))
        if length:
            _CODEC.decode(memoryview(data)[position : position + size], arrays[-1])
        position += size
    return arrays


def encode_table(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue()


def decode_table(data: bytes) -> pa.Table:
    return pa.ipc.open_stream(data, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()
