"""Learning from labelled word pairs: a threshold, and weights over the latent dimensions."""

import numpy as np

from bigspace.evaluation.base import Model
from bigspace.query.rows import unit_rows

PENALTY = 1.0  # chosen, like the features, by cross-validation on the training set of CogALex-V


def best_threshold(scores: np.ndarray, related: np.ndarray) -> float:
    """The one with the highest F1, halfway between two scores."""
    levels, place = np.unique(-scores, return_inverse=True)
    hits, accepted = np.bincount(place, related).cumsum(), np.bincount(place).cumsum()
    best = (hits / (accepted + related.sum())).argmax()
    return -levels[best : best + 2].mean()


def pair_features(model: Model, rows: np.ndarray) -> np.ndarray:
    """For each dimension, the two words' product, which adds up to their cosine, and each word's own value."""
    if not model.space.is_reduced:
        return np.empty((len(rows), 0))
    first, second = (unit_rows(model.space.rows().take(side)) for side in np.maximum(rows, 0).T)
    return np.hstack([first * second, first, second])


def classify(features: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    """Multinomial logistic regression on standardised features, in which all classes weigh the same."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    mean, spread = features.mean(axis=0), features.std(axis=0)
    train, test = (
        np.column_stack([(part - mean) / np.where(spread > 0, spread, 1), np.ones(len(part))])
        for part in (features, unlabelled)
    )
    classes, gold, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    targets = np.eye(len(classes))[gold] / (sizes[gold, None] * len(classes))
    penalties = np.append(np.full(features.shape[1], PENALTY), 0)[:, None]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, len(classes))
        logs = log_softmax(train @ weights, axis=1)
        gradient = train.T @ (np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets) + penalties * weights
        return (penalties * weights**2).sum() / 2 - (targets * logs).sum(), gradient.ravel()

    best = minimize(loss, np.zeros(train.shape[1] * len(classes)), jac=True, method="L-BFGS-B").x
    return classes[(test @ best.reshape(-1, len(classes))).argmax(axis=1)]
