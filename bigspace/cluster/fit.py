"""Refusing a build that its disk or its workers cannot hold."""

import os
import shutil
from dataclasses import dataclass

from bigspace.config import ReduceConfig
from bigspace.errors import BigspaceError
from bigspace.progress import in_bytes
from bigspace.reduction.krylov import basis_limit
from bigspace.reduction.product import PANEL
from bigspace.store.location import Location
from bigspace.tasks import LIBRARY_MEMORY

# Dask spills dense factors to disk. Past this multiple of the memory it would do little else.
MOST_SPILLED = 4
OVERRIDE = "Set cluster.check_fit = false to try anyway."


@dataclass(frozen=True)
class Memory:
    """Bytes that each worker needs however many there are, and bytes of dense factors that they share."""

    each: float
    shared: float

    @classmethod
    def to_reduce(cls, settings: ReduceConfig, rows: float, columns: float) -> "Memory":
        if settings.method == "none":
            return cls(LIBRARY_MEMORY, 0)
        short, dim = min(rows, columns), min(settings.dim + settings.skip, rows, columns)
        shared = 4 * dim * (rows + columns)
        if settings.method not in ("svd", "pca"):
            return cls(LIBRARY_MEMORY, shared)
        basis = max(0, basis_limit(int(short), int(dim)))
        return cls(LIBRARY_MEMORY + 3 * 4 * PANEL * short, shared + 4 * basis * short)

    def check(self, workers: int, memory: float) -> None:
        smaller = "terms.max_size and features.max_size"
        if self.each > memory:
            raise BigspaceError(
                f"This build cannot fit: each worker needs {in_bytes(self.each)} for the reduce stage and has "
                f"{in_bytes(memory)}. Raise cluster.memory (--memory), or lower {smaller}. {OVERRIDE}"
            )
        if self.shared > MOST_SPILLED * workers * memory:
            raise BigspaceError(
                f"This build cannot fit: the reduce stage holds {in_bytes(self.shared)}, and the workers have "
                f"{in_bytes(workers * memory)} in all. Raise cluster.memory or cluster.workers, or lower reduce.dim or "
                f"{smaller}. {OVERRIDE}"
            )


def free_disk(location: Location) -> tuple[int, int] | None:
    """The device that `location` will be on, and its free bytes. None for an object store."""
    if not location.is_local:
        return None
    path = location.url
    while not os.path.exists(path):
        path = os.path.dirname(path)
    return os.stat(path).st_dev, shutil.disk_usage(path).free


def check_disk(location: Location, needed: float, remedy: str) -> None:
    if (disk := free_disk(location)) and needed > disk[1]:
        raise BigspaceError(
            f"This build cannot fit: {location} needs {in_bytes(needed)}, and its disk has {in_bytes(disk[1])} free. "
            f"{remedy} {OVERRIDE}"
        )
