"""Random Indexing: a word's vector is the sum of its features' index vectors, weighted by their scores."""

import numpy as np
import pyarrow as pa

from bigspace.counting.coded import hash_strings
from bigspace.reduction.base import Job, Reduced
from bigspace.reduction.blocked import BlockedMatrix
from bigspace.reduction.tall import Tall, random_bits
from bigspace.store.arrays import read_array
from bigspace.store.location import Location


def random_indexing(job: Job) -> Reduced:
    runner, settings, width = job.runner, job.settings, job.scores.shape[1]
    nonzeros = min(settings.nonzeros, settings.dim)
    basis = Tall.make(runner, width, _index_vectors, job.space.path("features"), settings.seed, settings.dim, nonzeros)
    reserve = 4 * settings.dim * sum(job.scores.shape)
    with runner.reporter.bar("project", job.scores.cells, "cells") as advance:
        rows = BlockedMatrix.spread(runner, job.pieces, width, reserve=reserve).times(basis, settings.dim)
        advance(job.scores.cells)
    # The root mean square by which a squared length is off, in expectation (Achlioptas 2003).
    return Reduced(settings.dim, rows, basis, record={"distortion": float(np.sqrt(2 / settings.dim))})


def _index_vectors(features: Location, seed: int, dim: int, nonzeros: int, start: int, stop: int) -> np.ndarray:
    """+1 or -1 at a random place in each of `nonzeros` equal stretches, from the seed and the feature alone."""
    names, contexts = (read_array(features / name, slice(start, stop)) for name in ("word", "context"))
    bits = random_bits(seed, hash_strings(pa.array(names.tolist(), pa.string())) + contexts.astype(np.uint64), nonzeros)
    edges = np.arange(nonzeros + 1) * dim // nonzeros
    places = edges[:-1] + (bits >> np.uint64(1)).astype(np.int64) % np.diff(edges)
    vectors = np.zeros((stop - start, dim), np.float32)
    np.put_along_axis(vectors, places, np.where(bits & np.uint64(1), 1, -1), axis=1)
    return vectors
