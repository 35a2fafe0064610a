"""Reading all of a space and of its parsed corpus against their checksums."""

from contextlib import suppress

import pandas as pd

from bigspace.damage import damage_by_stage, damaged_shards
from bigspace.errors import storage_errors_explained
from bigspace.query.origin import find_corpus
from bigspace.store.integrity import SUSPECT
from bigspace.store.location import Location, Path
from bigspace.store.space import SpaceStore


def verify(space: Path) -> pd.DataFrame:
    """A row for each damaged `file`, with its `problem` and its `stage`; none if all is well.

    The next build of the space makes those stages again. A parsed corpus that has been deleted is no damage.
    """
    location = Location.of(space)
    with storage_errors_explained(location):
        store = SpaceStore.open(location)
        corpus = find_corpus(store)
        found = {"parse": list(damaged_shards(corpus).values()) if corpus else []}
        found |= damage_by_stage(store, thorough=True)
        rows = [(damage.file.url, damage.problem, stage) for stage, damages in found.items() for damage in damages]
        if rows:
            with suppress(OSError):  # whoever cannot write here cannot repair it either
                (location / SUSPECT).write_json(rows)
    return pd.DataFrame(rows, columns=["file", "problem", "stage"])
