"""Saving the state of an iterative method now and then, so that a killed build resumes from there."""

import io
import json
import time
from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import numpy as np

from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.spill import read_section, write_sections
from bigspace.tasks import Runner

State = dict[str, Any]  # JSON values and NumPy arrays
SECONDS_BEFORE_REGROUPING = 20


class Checkpoint:
    """Dense matrices are written once each. What `save` returns reads them back on the present workers.

    That puts workers that joined late to use, and spares Dask from repeating every iteration so far when
    a worker dies.
    """

    def __init__(self, runner: Runner, folder: Location) -> None:
        self.runner, self.folder = runner, folder
        self._stored: list[tuple[Tall, str]] = []
        self._obsolete: set[str] = set()
        self._saved_at = time.monotonic()

    def due(self) -> bool:
        elapsed = time.monotonic() - self._saved_at
        return elapsed >= self.runner.settings.checkpoint or (
            elapsed > SECONDS_BEFORE_REGROUPING and self.runner.workers_changed()
        )

    def load(self) -> tuple[State, list[Tall]] | None:
        file = self.folder / "state"
        if not file.exists():
            return None
        names, state = json.loads(read_section(file, 0))
        state |= np.load(io.BytesIO(read_section(file, 1)))
        return state, self._read(names)

    def save(self, state: State, matrices: Sequence[Tall], widths: Sequence[int]) -> list[Tall]:
        names = []
        for matrix, width in zip(matrices, widths, strict=True):
            name = next((name for stored, name in self._stored if stored is matrix), None)
            if name is None:
                # Under a new name, since the tasks of a killed build may still be writing.
                name = uuid4().hex
                matrix.write(self.folder / name, width, ["row", "column"])
            names.append(name)
        arrays, packed = {key: value for key, value in state.items() if isinstance(value, np.ndarray)}, io.BytesIO()
        np.savez(packed, allow_pickle=False, **arrays)
        values = {key: value for key, value in state.items() if key not in arrays}
        write_sections(self.folder / "state", [json.dumps([names, values]).encode(), packed.getvalue()])
        # One interval late, as the caller's old futures may still be recomputed from them.
        for name in self._obsolete:
            (self.folder / name).remove()
        self._obsolete = set(self.folder.names()) - {"state", *names}
        self.runner.refresh()
        self._saved_at = time.monotonic()
        return self._read(names)

    def _read(self, names: Sequence[str]) -> list[Tall]:
        self._stored = [(Tall.read(self.runner, self.folder / name), name) for name in names]
        return [matrix for matrix, _ in self._stored]
