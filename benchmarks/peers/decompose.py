"""decompose.py PEER MATRIX DIM OUTPUT: the left singular vectors of a matrix in SciPy's file format."""

import sys
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix, load_npz


def svds(matrix: csr_matrix, dim: int) -> tuple[Any, Any]:
    from scipy.sparse.linalg import svds

    return svds(matrix, dim, rng=0, return_singular_vectors="u")[:2]


def randomized_svd(matrix: csr_matrix, dim: int) -> tuple[Any, Any]:
    from sklearn.utils.extmath import randomized_svd

    return randomized_svd(matrix, dim, random_state=0)[:2]


def svd_compressed(matrix: csr_matrix, dim: int) -> tuple[Any, Any]:
    import dask
    import dask.array

    # Its default iterator loses the small singular values in float32. Seven rounds are scikit-learn's default.
    chunked = dask.array.from_array(matrix, chunks=(len(matrix.indptr) // 8, -1), asarray=False)
    factors = dask.array.linalg.svd_compressed(chunked, dim, iterator="QR", n_power_iter=7, seed=0, coerce_signs=False)
    return dask.compute(*factors[:2], num_workers=2)


def lsi(matrix: csr_matrix, dim: int) -> tuple[Any, Any]:
    from gensim.models import LsiModel

    words = dict(enumerate(map(str, range(matrix.shape[0]))))
    model = LsiModel(matrix.tocsc(), dim, words, power_iters=4, dtype=np.float32, random_seed=0)
    return model.projection.u, model.projection.s


PEERS = {function.__name__: function for function in (svds, randomized_svd, svd_compressed, lsi)}

if __name__ == "__main__":
    vectors, values = PEERS[sys.argv[1]](csr_matrix(load_npz(sys.argv[2])), int(sys.argv[3]))
    np.savez(sys.argv[4], vectors=vectors, values=np.sort(values)[::-1])
