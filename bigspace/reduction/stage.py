"""The reduce stage: runs a method, and finishes and writes its vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.glove import glove
from bigspace.reduction.nmf import nmf
from bigspace.reduction.random_indexing import random_indexing
from bigspace.reduction.refit import refitted_svd
from bigspace.reduction.svd import pca, svd
from bigspace.store.arrays import write_array, write_group

METHODS: dict[str, Callable[[Job], Reduced]] = {
    "svd": svd,
    "pca": pca,
    "random_indexing": random_indexing,
    "nmf": nmf,
    "glove": glove,
}


def reduce(job: Job) -> dict[str, Any]:
    if job.settings.method == "none":
        return {"groups": []}
    reduced = (refitted_svd if job.settings.refit else METHODS[job.settings.method])(job)
    arrays, target = reduced.arrays, job.area / "vectors"
    # A word without any context has no vector, and is marked by zeros.
    source = job.counts if job.settings.method == "glove" else job.scores
    has_contexts = reduced.rows.split(np.diff(source.indptr) > 0)
    rows = reduced.rows.map(_cleaned, job.settings.centers, has_contexts=has_contexts)
    if job.settings.centers:
        sums, counts = zip(*rows.map(_sum_and_count).gather(), strict=True)
        mean = (np.sum(sums, axis=0) / max(1, sum(counts))).astype(np.float32)
        if mean @ mean > 1 - 1e-5:  # all point one way, and nothing would be left
            mean[:] = 0
        rows, arrays = rows.map(_centred, mean), arrays | {"mean": mean}
    rows.write(target / "vectors", reduced.dim, ["word", "dim"])
    reduced.basis.write(target / "basis", reduced.dim, ["feature", "dim"])
    write_array(target / "word", job.space.array("terms/word"), ["word"])
    for name, values in arrays.items():
        write_array(target / name, values, ["dim"])
    write_group(target)
    return reduced.record | {"groups": ["vectors", *reduced.record.get("groups", [])], "dim": reduced.dim}


def _cleaned(to_unit_length: bool, chunk: np.ndarray, has_contexts: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", chunk, chunk, dtype=np.float64)) if to_unit_length else np.ones(len(chunk))
    factors = np.divide(1, lengths, out=np.zeros(len(chunk)), where=has_contexts & (lengths > 1e-30))
    return chunk * factors.astype(np.float32)[:, None]


def _sum_and_count(chunk: np.ndarray) -> tuple[np.ndarray, int]:
    return chunk.sum(axis=0, dtype=np.float64), int(chunk.any(axis=1).sum())


def _centred(mean: np.ndarray, chunk: np.ndarray) -> np.ndarray:
    return chunk - np.outer(chunk.any(axis=1), mean)
