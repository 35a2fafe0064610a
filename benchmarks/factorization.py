"""The time that NMF takes to reach scikit-learn's loss, and GloVe to reach Stanford's."""

import argparse
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import save_npz

from benchmarks.harness import Run, arguments, build, peer, report
from benchmarks.stanford import CELL, Glove
from benchmarks.stored import store, stored_matrix

X_MAX, ALPHA = 100, 0.75
WORDS = 10_000  # for GloVe
CELLS_AT_ONCE = 2**12

Rows = list[dict[str, Any]]


def estimates(cells: Any, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right.T at the stored cells."""
    batches = (np.array_split(side, 1 + cells.nnz // CELLS_AT_ONCE) for side in cells.coords)
    return np.concatenate([np.einsum("ij,ij->i", left[i], right[j]) for i, j in zip(*batches, strict=True)])


def nmf_loss(loss: str, cells: Any, left: np.ndarray, right: np.ndarray) -> float:
    values, left, right = (array.astype(float) for array in (cells.data, left, right))
    found = estimates(cells, left, right)
    if loss == "frobenius":
        return (values @ values + np.vdot(left.T @ left, right.T @ right)) / 2 - values @ found
    # As in scikit-learn, whose estimate of a stored cell can be 0.
    found = np.maximum(found, np.finfo(np.float32).eps)
    return values @ (np.log(values / found) - 1) + left.sum(axis=0) @ right.sum(axis=0)


def glove_loss(cells: Any, left: np.ndarray, right: np.ndarray) -> float:
    """The last column of each factor is its bias."""
    found = estimates(cells, left[:, :-1], right[:, :-1]) + left[cells.row, -1] + right[cells.col, -1]
    return np.minimum(cells.data / X_MAX, 1) ** ALPHA @ (found - np.log(cells.data)) ** 2


def record(space: Path) -> dict[str, Any]:
    return store(space).stages["reduce"]


def race(reduce: Callable[[Mapping[str, Any]], Run], space: Path, target: float, limit: int) -> Run:
    """Finds the iterations that reach `target`, which are the same every time, and times a run of that many."""
    reduce({"reduce.iterations": limit, "reduce.tolerance": 2e-5})
    enough = next((n for n, loss in enumerate(record(space)["losses"], 1) if loss <= target), limit)
    return reduce({"reduce.iterations": enough, "reduce.tolerance": 1e-5})


def compared(name: str, theirs: Run, iterations: int, target: float, ours: Run, space: Path, loss: float) -> Rows:
    return [
        {"tool": "bigspace", "iterations": record(space)["iterations"], "loss": round(loss), **ours.against(ours)},
        {"tool": name, "iterations": iterations, "loss": round(target), **theirs.against(ours)},
    ]


def builder(given: argparse.Namespace, space: Path, preset: str, settings: Mapping[str, Any]) -> Callable[..., Run]:
    """Runs all stages before `reduce`, and gives a function that runs that one with further settings."""
    chosen = {"corpus.where": given.where} if given.where else {}
    fixed = chosen | {"reduce.dim": given.dim, "reduce.center": "false", **settings}
    build(given.corpus, space, fixed, "-c", preset, "--until", "score")
    return lambda more: build(given.corpus, space, fixed | more, "-c", preset)


def compare_nmf(loss: str, given: argparse.Namespace) -> None:
    space, matrix, result = (given.work / name for name in ("nmf.zarr", "scores.npz", "result.npz"))
    reduce = builder(given, space, "nmf-topics", {"reduce.loss": loss})
    scores, limit = stored_matrix(space, "scores"), getattr(given, f"{loss}_iterations")
    save_npz(matrix, scores, compressed=False)
    measure = partial(nmf_loss, loss, scores.tocoo())
    theirs = peer("nmf", matrix, given.dim, loss, limit, result)
    with np.load(result) as found:
        target, iterations = measure(found["left"], found["right"]), int(found["iterations"])
    ours = race(reduce, space, target, limit)
    reached = measure(*(store(space).array(f"vectors/{name}") for name in ("vectors", "basis")))
    title = f"NMF, {loss} loss: {scores.shape[0]:,} by {scores.shape[1]:,}, {scores.nnz:,} cells."
    report(title, compared("scikit-learn", theirs, iterations, target, ours, space, reached))


def compare_glove(given: argparse.Namespace) -> None:
    space, glove, limit = given.work / "glove.zarr", Glove(given.glove, given.work, memory=2), given.glove_iterations
    settings = {"reduce.x_max": X_MAX, "reduce.alpha": ALPHA, "reduce.add_contexts": "false"}
    reduce = builder(given, space, "glove", settings | {"terms.max_size": WORDS, "features.max_size": WORDS})
    cells = stored_matrix(space, "counts").tocoo()
    np.rec.fromarrays([cells.row + 1, cells.col + 1, cells.data], CELL).tofile(glove.cells)
    glove.vocabulary.write_text("".join(f"w{number} 1\n" for number in range(cells.shape[0])))
    theirs = glove.fit(given.dim, limit, X_MAX, "-binary", 1)
    target = glove_loss(cells, *np.fromfile(glove.vectors.with_suffix(".bin")).reshape(2, -1, given.dim + 1))
    ours = race(reduce, space, target, 2 * limit)
    parts = (("vectors", "word_bias"), ("basis", "feature_bias"))
    reached = glove_loss(cells, *(np.column_stack([store(space).array(f"vectors/{n}") for n in p]) for p in parts))
    title = f"GloVe: {cells.shape[0]:,} words, {cells.nnz:,} cells."
    report(title, compared("Stanford", theirs, limit, target, ours, space, reached))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a parsed corpus, with parts of speech")
    parser.add_argument("--where", help="corpus.where")
    parser.add_argument("--glove", type=Path, help="the folder of Stanford's programs; without it, NMF alone")
    parser.add_argument("--dim", type=int, default=50)
    for name, iterations in (("frobenius", 100), ("kl", 50), ("glove", 5)):
        parser.add_argument(f"--{name}-iterations", type=int, default=iterations, help="the peer's; 0 skips it")
    with arguments(parser) as given:
        for loss in ("frobenius", "kl"):
            if getattr(given, f"{loss}_iterations"):
                compare_nmf(loss, given)
        if given.glove and given.glove_iterations:
            compare_glove(given)


if __name__ == "__main__":
    main()
