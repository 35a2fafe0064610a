"""Queries side by side with gensim and scikit-learn, on random vectors."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from gensim.models import KeyedVectors
from sklearn.neighbors import NearestNeighbors

import bigspace
from benchmarks import harness

K = 10


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def row(task: str, peer: str, ours: float, theirs: float, same: Any) -> dict[str, Any]:
    figures = {"bigspace s": round(ours, 5), "peer s": round(theirs, 5), "ratio": round(theirs / ours, 2)}
    return {"task": task, "peer": peer, **figures, "same neighbours": round(float(np.mean(same)), 5)}


def against_gensim(space: bigspace.Space, theirs: KeyedVectors) -> list[dict[str, Any]]:
    words = space.words[:: max(1, len(space) // 1000)][:1000]
    space.neighbors(words[0]), theirs.most_similar(words[0])  # both load and measure their vectors once
    # Each answers a run of queries, so that neither finds the processor's cache full of the other's vectors.
    ours = median(timed(space.neighbors, word, K)[0] for word in words[:200])
    answers = [timed(theirs.most_similar, word, None, K) for word in words]
    together, table = min((timed(space.neighbors, words, K) for _ in range(3)), key=lambda run: run[0])
    same = table["neighbor"] == [word for _, found in answers for word, _ in found]
    seconds = [each for each, _ in answers]
    return [
        row("one query", "gensim", ours, median(seconds), same),
        row(f"{len(words):,} queries", "gensim", together, sum(seconds), same),
    ]


def against_scikit_learn(space: bigspace.Space, vectors: np.ndarray, work: Path, share: float) -> list[dict[str, Any]]:
    """On unit vectors the Euclidean metric gives the cosine's neighbours, by scikit-learn's quicker path."""
    ours, _ = timed(space.thesaurus, work / "thesaurus.parquet", K)
    count, unit = int(len(vectors) * share), vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    found, rows = pd.read_parquet(work / "thesaurus.parquet")["neighbor"][: count * K], []
    for metric in ("cosine", "euclidean"):
        model = NearestNeighbors(n_neighbors=K + 1, algorithm="brute", metric=metric, n_jobs=-1).fit(unit)
        seconds, (_, theirs) = timed(model.kneighbors, unit[:count])
        same = found == space.names(theirs[:, 1:].ravel())
        rows.append(row("thesaurus", f"scikit-learn, {metric}", ours, seconds * len(vectors) / count, same))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--dim", type=int, default=300)
    parser.add_argument(
        "--share",
        type=float,
        default=1,
        help="time scikit-learn on this share of the words, and scale; 0 leaves out the thesaurus",
    )
    with harness.arguments(parser) as given:
        theirs = KeyedVectors(given.dim)
        vectors = np.random.default_rng(0).standard_normal((given.words, given.dim), np.float32)
        theirs.add_vectors([f"w{number}" for number in range(given.words)], vectors)
        theirs.save_word2vec_format(given.work / "vectors.bin", binary=True)
        space = bigspace.import_vectors(given.work / "vectors.bin", given.work / "vectors.zarr")
        rows = against_gensim(space, theirs)
        rows += against_scikit_learn(space, vectors, given.work, given.share) if given.share else []
        harness.report(f"{K} neighbours among {given.words:,} x {given.dim} vectors", rows)


if __name__ == "__main__":
    main()
