"""SVD of a PPMI matrix, 300 dimensions, beside SciPy, scikit-learn, Dask and gensim."""

import argparse
from pathlib import Path

import numpy as np
from scipy.sparse import save_npz

from benchmarks.harness import arguments, build, peer, report
from benchmarks.peers.decompose import PEERS
from benchmarks.stored import store, stored_matrix
from benchmarks.texts import FLAT_WINDOW, write_tokenised

DIM = 300
SETTINGS = FLAT_WINDOW | {
    "score.measure": "ppmi",
    "score.smoothing": 0.75,
    "reduce.dim": DIM,
    "reduce.power": 0,
    "reduce.skip": 0,
    "reduce.center": "false",
}


def neighbours(vectors: np.ndarray, rows: np.ndarray) -> list[set[int]]:
    """The 10 nearest by cosine."""
    unit = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
    similarities = unit[rows] @ unit.T
    similarities[np.arange(len(rows)), rows] = -2
    return [set(nearest) for nearest in np.argpartition(similarities, -10)[:, -10:].tolist()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL")
    parser.add_argument("--peers", nargs="*", default=list(PEERS)[1:], help="besides svds, whose result is the truth")
    with arguments(parser) as given:
        text, space, matrix = (given.work / name for name in ("text.txt", "space.zarr", "scores.npz"))
        write_tokenised(given.files, text)
        build(text, space, SETTINGS, "--until", "score")
        scores = stored_matrix(space, "scores")
        save_npz(matrix, scores, compressed=False)
        runs = {"bigspace": build(text, space, SETTINGS)}
        results = {"bigspace": [store(space).array(f"vectors/{name}") for name in ("vectors", "singular_values")]}
        for name in ["svds", *given.peers]:
            runs[name] = peer("decompose", name, matrix, DIM, given.work / "result.npz")
            with np.load(given.work / "result.npz") as result:
                results[name] = [result["vectors"], result["values"]]
        sample = np.random.default_rng(0).choice(np.flatnonzero(np.diff(scores.indptr)), 1000, replace=False)
        true_neighbours, true_values, rows = neighbours(results["svds"][0], sample), results["svds"][1], []
        for name, (vectors, values) in results.items():
            shared = [len(a & b) / 10 for a, b in zip(neighbours(vectors, sample), true_neighbours, strict=True)]
            agreement = {"overlap": np.mean(shared), "worst value error": np.abs(values / true_values - 1).max()}
            rows.append({"tool": name, **runs[name].against(runs["bigspace"]), **agreement})
        report(f"{__doc__} {scores.shape[0]:,} words, {scores.nnz:,} cells.", rows)


if __name__ == "__main__":
    main()
