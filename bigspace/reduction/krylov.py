"""The leading eigenvectors of AᵀA by a randomized block Krylov method (block Lanczos with restarts).

The spectra of association matrices are flat. Power iteration then converges slowly, and gives other
neighbours than the exact SVD; keeping every iterate as a basis does not (Musco & Musco 2015).
The basis stays on the workers, and the client sees only matrices as wide as the basis is.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from bigspace.errors import BigspaceError
from bigspace.reduction.blocked import BlockedMatrix
from bigspace.reduction.checkpoint import Checkpoint
from bigspace.reduction.product import PANEL
from bigspace.reduction.tall import Tall, uniform

MAX_RESTARTS = 50
# Below this share of the largest eigenvalue, float32 products are noise.
NOISE = 1e-10
STEEP = 1e-3
GAIN_OF_A_PASS = 0.65  # what is left of the worst residual, in a flat spectrum


def basis_limit(size: int, rank: int) -> int:
    """Columns of the basis before a restart. It follows from the problem alone, as the result must."""
    roomy = 5 * rank if size <= 250_000 else 3 * rank
    return min(max(roomy, rank + 8 * PANEL), size - 2 * PANEL) // PANEL * PANEL


def leading_eigenvectors(
    matrix: BlockedMatrix, rank: int, tolerance: float, seed: int, checkpoint: Checkpoint | None = None
) -> tuple[np.ndarray, Tall, int]:
    """Eigenvalues, eigenvectors, and the passes over the matrix until every relative residual met `tolerance`."""
    runner, limit = matrix.runner, basis_limit(matrix.width, rank)
    basis: list[Tall] = []
    projected = np.zeros((0, 0))  # the upper triangle of basisᵀ AᵀA basis
    coupled = 1  # how many of the last blocks the next product has large components along
    passes = restarts = 0
    check_at = 4 * rank
    if checkpoint and (saved := checkpoint.load()):
        state, (*basis, block) = saved
        projected, (coupled, passes, restarts, check_at) = state["projected"], state["counters"]
        runner.reporter.note(f"Resuming the SVD after {passes} passes.")
    else:
        block = _orthonormal(Tall.make(runner, matrix.width, _start, seed), basis, 0, seed)[0]
    # BLAS threads keep spinning after each of the client's small products, on cores that workers need.
    with threadpool_limits(1), runner.reporter.bar("svd", max(1, limit // PANEL - passes), "passes") as advance:
        while True:
            if checkpoint and basis and checkpoint.due():
                state = {"projected": projected, "counters": [coupled, passes, restarts, check_at]}
                *basis, block = checkpoint.save(state, [*basis, block], [PANEL] * (len(basis) + 1))
                matrix.respread()
            basis.append(block)
            passes += 1
            block, column, remainder = _orthonormal(matrix.gram_times(block), basis, coupled, seed + passes)
            projected = np.pad(projected, (0, len(column) - len(projected)))
            projected[:, -PANEL:], coupled, size = column, 2, len(column)
            advance(1)
            if size < min(check_at, limit):
                continue
            keep = -(-(rank + (limit - rank) // 4) // PANEL) * PANEL  # in a restart
            leading = (size - (keep if size >= limit else rank), size - 1)
            values, vectors = (part[..., ::-1] for part in eigh(projected, lower=False, subset_by_index=leading))
            last = vectors[-PANEL:, :rank]
            residuals = np.sqrt(np.maximum(np.einsum("ij,ij->j", last, remainder @ last), 0))
            real = values[:rank] > NOISE * values[0]
            worst = np.max(residuals[real] / values[:rank][real], initial=0)
            if worst <= tolerance:
                found = _combine(basis, vectors[:, :rank])
                if values[rank - 1] < STEEP * values[0]:
                    return *_polished(matrix, found, rank), passes
                return values[:rank], found, passes
            # Solving the small problem is serial work, so passes that are unlikely to be the last skip it.
            check_at = size + PANEL * int(np.ceil(np.log(tolerance / worst) / np.log(GAIN_OF_A_PASS)))
            if size >= limit:
                if (restarts := restarts + 1) > MAX_RESTARTS:
                    raise BigspaceError(f"The SVD is stuck at a residual of {worst:.1g}. Raise reduce.tolerance.")
                basis = [_combine(basis, vectors[:, first : first + PANEL]) for first in range(0, keep, PANEL)]
                projected, coupled, check_at = np.diag(values[:keep]), len(basis) + 1, check_at - size + keep


def _polished(matrix: BlockedMatrix, vectors: Tall, rank: int) -> tuple[np.ndarray, Tall]:
    """AᵀA in float32 blurs small eigenvalues. A times the vectors, squared in float64, does not."""
    values, rotation = eigh(matrix.times(vectors, rank).map(_gram).total())
    return values[::-1], vectors.map(_times, rotation[:, ::-1].astype(np.float32))


def _gram(chunk: np.ndarray) -> np.ndarray:
    exact = chunk.astype(np.float64)
    return exact.T @ exact


def _times(small: np.ndarray, chunk: np.ndarray) -> np.ndarray:
    return chunk @ small


def _start(seed: int, start: int, stop: int) -> np.ndarray:
    return uniform(seed, PANEL, start, stop) - np.float32(0.5)


def _pieces(basis: Sequence[Tall], chunks: int) -> list[list[object]]:
    return [[block.chunks[i] for block in basis] for i in range(chunks)]


def _orthonormal(block: Tall, basis: Sequence[Tall], coupled: int, seed: int) -> tuple[Tall, np.ndarray, np.ndarray]:
    """`block` made orthonormal to `basis`; its components along `basis`; the Gram matrix of what remained.

    The large components are removed first. Then rounds against the whole basis follow, until one has
    lost few digits; one is the rule.
    """
    whole = _pieces(basis, len(block.chunks))
    column = np.zeros((len(basis) * PANEL, PANEL))
    if coupled:
        near = _pieces(basis[-coupled:], len(block.chunks))
        along = block.map(_project, False, basis=near).total()
        column[-len(along) :] = along
        block = block.map(_subtract, along, None, basis=near)
    remainder = None
    for attempt in range(10):
        products = block.map(_project, True, basis=whole).total()
        along, gram = products[:-PANEL], products[-PANEL:]
        rest = gram - along.T @ along
        if remainder is None:
            column, remainder = column + along, rest
        values, vectors = np.linalg.eigh(rest)
        largest = max(np.diag(gram).max(), 1e-60)
        # Directions too small to measure beside the others are magnified now, and measured next round.
        weak = values < 1e-6 * largest
        scales = np.maximum(values, 1e-6 * largest) ** -0.5
        block = block.map(_subtract, along, vectors * scales @ vectors.T, basis=whole)
        if values[0] > 1e-2 * largest:
            break
        if weak.any() and attempt >= 2:  # the matrix has nothing more in those directions
            noise = Tall.make(block.runner, block.bounds[-1], _start, seed + 2**32 * attempt)
            mixer = vectors[:, weak] @ vectors[:, weak].T * np.sqrt(12 / block.bounds[-1])
            block = block.map(_add_noise, mixer, noise=noise.chunks)
    assert remainder is not None
    return block, column, remainder


def _project(with_itself: bool, chunk: np.ndarray, basis: Sequence[np.ndarray]) -> np.ndarray:
    return np.vstack([piece.T @ chunk for piece in [*basis, *[chunk] * with_itself]], dtype=np.float64)


def _subtract(
    along: np.ndarray, mixer: np.ndarray | None, chunk: np.ndarray, basis: Sequence[np.ndarray]
) -> np.ndarray:
    rest = _accumulate(chunk.copy(), -along, basis)
    return rest if mixer is None else rest @ mixer.astype(np.float32)


def _add_noise(mixer: np.ndarray, chunk: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return chunk + noise @ mixer.astype(np.float32)


def _combine(basis: Sequence[Tall], weights: np.ndarray) -> Tall:
    return basis[0].map(_combination, weights.astype(np.float32), basis=_pieces(basis, len(basis[0].chunks)))


def _combination(weights: np.ndarray, chunk: np.ndarray, basis: Sequence[np.ndarray]) -> np.ndarray:
    return _accumulate(np.zeros((len(chunk), weights.shape[1]), np.float32), weights, basis)


def _accumulate(total: np.ndarray, weights: np.ndarray, basis: Sequence[np.ndarray]) -> np.ndarray:
    """Adds the basis times `weights`, a few rows at a time so that the sum stays in the cache."""
    parts = weights.astype(np.float32).reshape(len(basis), PANEL, total.shape[1])
    step = 2**16 // total.shape[1] + 64
    product = np.empty((step, total.shape[1]), np.float32)
    for start in range(0, len(total), step):
        rows = total[start : start + step]
        for piece, part in zip(basis, parts, strict=True):
            rows += np.matmul(piece[start : start + step], part, out=product[: len(rows)])
    return total
