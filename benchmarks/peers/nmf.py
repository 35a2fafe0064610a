"""nmf.py MATRIX DIM LOSS ITERATIONS OUTPUT: scikit-learn's NMF of a matrix in SciPy's file format."""

import sys

import numpy as np
from scipy.sparse import load_npz
from sklearn.decomposition import NMF

SOLVERS = {"frobenius": {"solver": "cd"}, "kl": {"solver": "mu", "beta_loss": "kullback-leibler"}}

if __name__ == "__main__":
    matrix, dim, loss, iterations, output = sys.argv[1:]
    model = NMF(int(dim), max_iter=int(iterations), random_state=0, **SOLVERS[loss])
    left = model.fit_transform(load_npz(matrix))
    np.savez(output, left=left, right=model.components_.T, iterations=model.n_iter_)
