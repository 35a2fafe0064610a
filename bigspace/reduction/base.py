"""What a reduction method gets, and what it gives."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bigspace.config import ReduceConfig
from bigspace.reduction.blocked import Piece, stored_pieces
from bigspace.reduction.tall import Tall
from bigspace.store.location import Location
from bigspace.store.matrix import StoredMatrix
from bigspace.store.space import SpaceStore
from bigspace.tasks import Runner, add_arrays, task, tree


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
        moments = [task(_moments, piece, self.scores.shape[1]) for piece in self.pieces]
        return self.runner.gather(self.runner.client.compute([tree(add_arrays, moments)], optimize_graph=False))[0]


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
    columns, values = block.indices.astype(np.intp), block.data.astype(np.float64)
    return [np.bincount(columns, weights, width) for weights in (None, values, values**2)]
