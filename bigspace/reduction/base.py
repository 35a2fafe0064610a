"""What a reduction method gets, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from bigspace.config import ReduceConfig
from bigspace.jit import kernel
from bigspace.reduction.blocked import Piece, stored_pieces
from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.matrix import StoredMatrix
from bigspace.store.space import SpaceStore
from bigspace.tasks import Runner


@dataclass(frozen=True)
class Job:
    """`space` has the stages so far, `earlier` is what was stored before this build, `area` is for output."""

    runner: Runner
    settings: ReduceConfig
    space: SpaceStore
    earlier: SpaceStore
    area: Location

    @cached_property
    def scores(self) -> StoredMatrix:
        return self.space.matrix("scores")

    @cached_property
    def counts(self) -> StoredMatrix:
        return self.space.matrix("counts")

    @cached_property
    def pieces(self) -> list[Piece]:
        return stored_pieces(self.runner, self.scores)

    @cached_property
    def column_moments(self) -> list[np.ndarray]:
        """Of the scores in each column: their number, their sum and their sum of squares."""
        return self.runner.sum_over("survey", [partial(_moments, piece, self.scores.shape[1]) for piece in self.pieces])


@dataclass(frozen=True)
class Reduced:
    """`rows` has a vector of `dim` numbers for each word.

    `basis` has one for each feature. For a linear method, a row of scores times the basis, less
    `arrays["offset"]` if there is one, is that row's vector. Otherwise `record["linear"]` is false, and a row's
    vector and a feature's are the two factors of their cell. `arrays` have a value for each dimension.
    `record` goes into the stage's record: figures, `notes` for the user, and further `groups` written.
    """

    dim: int
    rows: Tall
    basis: Tall
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    record: dict[str, Any] = field(default_factory=dict)


def _moments(piece: Piece, width: int) -> list[np.ndarray]:
    block = piece.read()
    return list(_sum_powers(block.indices, block.data, width).T)


@kernel
def _sum_powers(columns: np.ndarray, values: np.ndarray, width: int) -> np.ndarray:
    sums = np.zeros((width, 3))
    for cell in range(len(values)):
        column, value = np.uint64(columns[cell]), np.float64(values[cell])
        sums[column, 0] += 1
        sums[column, 1] += value
        sums[column, 2] += value * value
    return sums
