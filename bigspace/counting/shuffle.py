"""Summing the sections of many batches' files. Section i of every file belongs to the same sum."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from dask.delayed import Delayed

from bigspace.store.location import Location
from bigspace.store.spill import read_section, read_sections, write_sections
from bigspace.tasks import Runner, task, tree

FILES_PER_TASK = 32
MOST_FILES = 4 * FILES_PER_TASK

# The files that hold the parts of one sum, and the number of its section in them.
Parts = tuple[Sequence[Location], int]


def regroup(
    runner: Runner, files: Sequence[Location], sections: int, merge: Callable[[Iterable[bytes]], Any]
) -> list[Parts]:
    """Where the parts of each of the first `sections` sums are, after `merge` has made them few.

    Files and sections both grow with the corpus, so reading each section of each file would take
    quadratic time. In a round here, a task reads a band of sections from some files, and writes their sums.
    """
    groups = [(files, sections)]
    while len(groups[0][0]) > MOST_FILES:
        tasks = []
        following: list[tuple[Sequence[Location], int]] = []
        for members, count in groups:
            for band in np.array_split(np.arange(count), min(count, FILES_PER_TASK)):
                sums = [Location(f"{first}-{band[0]}") for first in members[::FILES_PER_TASK]]
                for some, target in zip(_some_at_a_time(members), sums, strict=True):
                    tasks.append(task(_merge_band, merge, some, int(band[0]), len(band), target))
                following.append((sums, len(band)))
        runner.run("regroup", tasks)
        groups = following
    return [(members, section) for members, count in groups for section in range(count)]


def reduce_section(parts: Parts, read: Callable[[Iterable[bytes]], Any], combine: Callable[..., Any]) -> Delayed:
    """A tree whose leaves call `read` on some of the sections, and whose other nodes call `combine(parts=...)`."""
    files, section = parts
    return tree(combine, [task(read_parts, read, (some, section)) for some in _some_at_a_time(files)])


def _some_at_a_time(files: Sequence[Location]) -> list[Sequence[Location]]:
    return [files[first : first + FILES_PER_TASK] for first in range(0, len(files), FILES_PER_TASK)]


def read_parts(read: Callable[[Iterable[bytes]], Any], parts: Parts) -> Any:
    files, section = parts
    return read(read_section(file, section) for file in files)


def _merge_band(
    merge: Callable[[Iterable[bytes]], Any], files: Sequence[Location], first: int, count: int, target: Location
) -> None:
    if not target.exists():
        write_sections(target, map(merge, zip(*(read_sections(file, first, count) for file in files), strict=True)))
