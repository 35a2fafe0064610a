"""Truncated SVD, and PCA, which is the SVD of the matrix less its column means."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, hstack

from bigspace.config import fingerprint
from bigspace.errors import BigspaceError
from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.blocked import BlockedMatrix, Piece, Shift
from bigspace.reduction.checkpoint import Checkpoint
from bigspace.reduction.krylov import NOISE, basis_limit, leading_eigenvectors
from bigspace.reduction.tall import Tall
from bigspace.reduction.transpose import transpose
from bigspace.store.arrays import write_array, write_group
from bigspace.tasks import Runner

TOLERANCE = 0.01
SOLVED_DIRECTLY = 3000  # up to this many columns, the exact answer is as quick


def svd(job: Job, *, centred: bool = False) -> Reduced:
    runner, settings, (rows, columns) = job.runner, job.settings, job.scores.shape
    column_cells, column_sums, squares = job.column_moments
    means = column_sums / rows * centred
    shift = Shift(np.ones(rows), means) if centred else None
    pieces, size = job.pieces, columns
    wanted = settings.dim + settings.skip
    wide = columns > 1.25 * rows or rows <= _direct_size(wanted) < columns
    if wide:
        pieces, size = transpose(runner, pieces, column_cells, job.area / "work"), rows
        shift = shift and Shift(shift.by_column, shift.by_row)

    tolerance = settings.tolerance or TOLERANCE
    problem = fingerprint(job.space.stages["score"]["fingerprint"], centred, wide, tolerance, settings.seed)
    record: dict[str, Any] = {"groups": ["factors"], "decomposition": problem, "decomposed": wanted, "passes": 0}
    before = job.earlier.stages.get("reduce", {})
    reusable = before.get("decomposition") == problem and before["decomposed"] >= wanted
    iterates = not reusable and size > _direct_size(wanted)
    reserve = 4 * size * (basis_limit(size, wanted) + wanted if iterates else wanted) + 4 * pieces[-1].stop * wanted
    matrix = BlockedMatrix.spread(runner, pieces, size, reserve=reserve).shifted(shift)
    if reusable:
        values, short = (
            job.earlier.array("factors/singular_values"),
            Tall.read(runner, job.earlier.path("factors/short")),
        )
        record["decomposed"] = before["decomposed"]
    else:
        if iterates:
            checkpoint = Checkpoint(runner, job.area / "work/checkpoint")
            squared, short, record["passes"] = leading_eigenvectors(
                matrix, wanted, tolerance, settings.seed, checkpoint
            )
        else:
            squared, short = _exactly(runner, pieces, size, shift, wanted)
        values = np.sqrt(squared[squared > NOISE * max(squared[0], squares.sum() / size)])
    if len(values) <= settings.skip:
        raise BigspaceError(
            f"The matrix has rank {len(values)}, which leaves no dimension after reduce.skip = {settings.skip}. "
            "Give more text, or lower reduce.skip."
        )
    short.scale_columns(np.ones(len(values))).write(job.area / "factors/short", len(values), ["short", "factor"])
    write_array(job.area / "factors/singular_values", values, ["factor"])
    write_group(job.area / "factors")

    kept = values[settings.skip : wanted]
    short = short.scale_columns(np.ones(len(kept)), settings.skip)
    long = matrix.times(short.scale_columns(1 / kept), len(kept))
    left, right = (short, long) if wide else (long, short)
    weights = _signs(left) * kept**settings.power
    if not np.all((np.abs(weights) > 1e-18) & (np.abs(weights) < 1e18)):
        raise BigspaceError(f"reduce.power = {settings.power} takes the vectors out of range. Try 0 to 1.")
    basis = right.scale_columns(weights / kept)
    arrays = {"singular_values": kept}
    if centred:
        arrays["offset"] = basis.map(_weighted_sum, weights=basis.split(means)).total()
    record["variance_explained"] = min(1.0, float((kept**2).sum() / (squares.sum() - rows * means @ means)))
    if len(kept) < settings.dim:
        record["notes"] = [
            f"The matrix has rank {len(values)}, so vectors have {len(kept)} dimensions, not {settings.dim}."
        ]
    return Reduced(len(kept), left.scale_columns(weights), basis, arrays, record)


pca = partial(svd, centred=True)


def _direct_size(rank: int) -> int:
    return max(SOLVED_DIRECTLY, 2 * rank + 1024)


def _exactly(
    runner: Runner, pieces: Sequence[Piece], size: int, shift: Shift | None, rank: int
) -> tuple[np.ndarray, Tall]:
    parts = [partial(_gram, piece, size, shift.by_row[piece.start : piece.stop] if shift else None) for piece in pieces]
    (gram,) = runner.sum_over("svd", parts)
    if shift:  # the last row and column belong to `by_row`
        gram = gram[:-1] - np.outer(shift.by_column, gram[-1])
        gram = gram[:, :-1] - np.outer(gram[:, -1], shift.by_column)
    values, vectors = eigh(gram, driver="evd")
    return values[::-1][:rank], Tall.of(runner, vectors[:, ::-1][:, :rank].astype(np.float32))


def _gram(piece: Piece, size: int, extra_column: np.ndarray | None) -> list[np.ndarray]:
    block = piece.read()
    matrix = block.to_scipy(size).astype(np.float64)
    if extra_column is not None:
        matrix = hstack([matrix, csr_array(extra_column[:, None])], format="csr")
    # A sparse multiplication takes about 100 times as long as one within BLAS.
    if 100 * (block.lengths**2).sum() < len(block) * size**2:
        return [(matrix.T @ matrix).toarray()]
    slabs = (matrix[start : start + 2048].toarray() for start in range(0, len(block), 2048))
    return [sum((slab.T @ slab for slab in slabs), np.zeros(1))]


def _signs(left: Tall) -> np.ndarray:
    """Each dimension points toward the word that lies furthest along it; in a near tie, the first."""
    largest = np.max(left.map(_largest).gather(), axis=0)
    candidates = np.array(left.map(_first_near, largest * 0.999).gather())
    return np.sign(candidates[(candidates != 0).argmax(axis=0), np.arange(len(largest))])


def _largest(chunk: np.ndarray) -> np.ndarray:
    return np.maximum(chunk.max(axis=0), -chunk.min(axis=0))


def _first_near(threshold: np.ndarray, chunk: np.ndarray) -> np.ndarray:
    """In each column, the first entry that reaches `threshold` in size, or 0."""
    rows, columns = np.divmod(np.flatnonzero(np.abs(chunk) >= threshold), chunk.shape[1])
    found, first = np.unique(columns, return_index=True)
    entries = np.zeros(chunk.shape[1])
    entries[found] = chunk[rows[first], found]
    return entries


def _weighted_sum(chunk: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return weights @ chunk
