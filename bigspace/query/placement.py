"""Placing words in a plane, and their labels where they cover nothing."""

from typing import Any

import numpy as np

from bigspace.errors import BigspaceError, require, unknown

METHODS = ("mds", "tsne", "pca")
PADDING = 1.2  # points, as are all lengths of a label
MARKER = 3
FAR = 7  # a label further than this from its point gets a line to it


def in_plane(cosines: np.ndarray, method: str, seed: int = 0) -> np.ndarray:
    """Two coordinates for each of some unit vectors, given their cosines with each other."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    distances = np.sqrt(np.maximum(2 - 2 * cosines.astype(np.float64), 0))
    np.fill_diagonal(distances, 0)
    start = _principal(distances)
    if method == "tsne":
        settings = {"perplexity": min(30, max(1, (len(start) - 1) / 3)), "init": start * 1e-4 / (start.std() or 1)}
        method = "exact" if len(start) < 200 else "barnes_hut"
        tsne = require("sklearn.manifold", "plots").TSNE(
            metric="precomputed", method=method, random_state=seed, **settings
        )
        return tsne.fit_transform(distances).astype(np.float64)
    # Squaring gives 1 - cosine, whose wider range draws groups apart where all distances are near √2.
    return start if method == "pca" else least_stress(distances**2 / 2, np.ones_like(distances))


def _principal(distances: np.ndarray) -> np.ndarray:
    """Classical scaling, which for Euclidean distances is PCA."""
    squares = distances**2
    values, vectors = np.linalg.eigh((squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2)
    points = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0))
    return points * np.where(points[abs(points).argmax(axis=0), [0, 1]] < 0, -1, 1)


def least_stress(distances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Points whose distances fit these by weighted least squares (de Leeuw's SMACOF)."""
    from scipy.spatial.distance import cdist

    # Words with the same distances to all others would start on one spot, and stay there.
    points = _principal(distances) + np.random.default_rng(0).normal(0, 1e-6, (len(distances), 2))
    inverse, stress = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, 1e-10, hermitian=True), np.inf
    for _ in range(500):
        actual = cdist(points, points)
        before, stress = stress, (weights * (actual - distances) ** 2).sum()
        if stress > before * (1 - 1e-6):
            break
        pulls = np.divide(weights * distances, actual, out=np.zeros_like(actual), where=actual > 0)
        points = inverse @ (pulls.sum(axis=1)[:, None] * points - pulls @ points)
    return points


def label_points(axes: Any, points: np.ndarray, labels: list[str], styles: list[dict[str, Any]]) -> None:
    """Puts each label on the nearest spot that is free of labels and points. Nothing may move afterwards."""
    figure = axes.figure
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    scale = 72 / figure.dpi
    anchors, (low, high) = axes.transData.transform(points) * scale, axes.bbox.get_points() * scale
    centres, halves = list(anchors), [np.full(2, MARKER / 2 + 0.3)] * len(anchors)
    crowding = (np.linalg.norm(anchors[:, None] - anchors, axis=2) < 25).sum(axis=1)
    for i in np.argsort(-crowding, kind="stable"):
        text = axes.annotate(
            labels[i], points[i], (0, 0), textcoords="offset points", ha="center", va="center", **styles[i]
        )
        half = text.get_window_extent().size * scale * 0.52 + PADDING / 2
        offset, gap = _free_spot(anchors[i], half, np.array(centres), np.array(halves), low, high)
        text.set_position(offset)
        centres.append(anchors[i] + offset)
        halves.append(half)
        if gap > FAR:
            end = axes.transData.inverted().transform((anchors[i] + offset - np.clip(offset, -half, half)) / scale)
            axes.plot(*np.transpose([points[i], end]), color="0.6", linewidth=0.4, zorder=1, scalex=False, scaley=False)


def _free_spot(
    anchor: np.ndarray, half: np.ndarray, centres: np.ndarray, halves: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, float]:
    """The offset of a label's centre, and the gap that it leaves. Above, below, right and left are tried first."""
    angles = np.pi / 16 * np.r_[8, 24, 0, 16, 4:32:8, 2:32:4, 1:32:2]
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    edge = directions / abs(directions).max(axis=1, keepdims=True) * half
    for gap in np.arange(MARKER / 2 + 0.5, np.linalg.norm(high - low), 2):
        spots = anchor + edge + directions * gap
        covers = (abs(spots[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        if len(free := np.flatnonzero(~covers & ((spots - half >= low) & (spots + half <= high)).all(axis=1))):
            return spots[free[0]] - anchor, gap
    raise BigspaceError("The labels do not fit into the picture. Draw fewer or shorter words.")
