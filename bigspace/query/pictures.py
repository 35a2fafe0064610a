"""Figures of a space. Each function returns a Matplotlib figure, and saves it if there is a `path`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError
from bigspace.query.base import BaseSpace, Words
from bigspace.query.clustering import check_cluster_count, hierarchy
from bigspace.query.explanation import profile
from bigspace.query.figures import COLORS, drawing
from bigspace.query.placement import MARKER, in_plane, label_points, least_stress
from bigspace.query.search import at_least_one
from bigspace.store.location import Path

MOST_LABELS = 500
MARKERS = "osD^v"
TITLES = {"mds": "MDS", "tsne": "t-SNE", "pca": "Principal component"}

Groups = Words | Mapping[str, Words]


def _check_word_count(count: int, least: int) -> None:
    if not least <= count <= MOST_LABELS:
        raise BigspaceError(f"This picture takes {least} to {MOST_LABELS} different words, not {count:,}.")


def _grouped(space: BaseSpace, words: Groups, neighbors: int, filters: dict[str, Any]) -> dict[int, str]:
    """Each row's group. Without named groups, a word and its neighbours form one."""
    named = words if isinstance(words, Mapping) else {"": words}
    groups: dict[int, str] = {}
    for name, members in named.items():
        for row in space.find(members).tolist():
            groups.setdefault(row, str(name) or (space.words[row] if neighbors else ""))
    rows, search = np.array(list(groups)), space.search()
    _check_word_count(len(rows), 1)
    space.require_vectors(rows, search.rows)
    among = space.candidates(**filters)
    if neighbors:
        found, cosines = search.neighbors(rows, neighbors, among)
        for place in np.argsort(-cosines, axis=None)[: np.count_nonzero(found >= 0)]:
            groups.setdefault(int(found.flat[place]), groups[rows[place // found.shape[1]]])
    return groups


def coordinates(
    space: BaseSpace, words: Groups, *, method: str = "mds", neighbors: int = 0, seed: int = 0, **filters: Any
) -> pd.DataFrame:
    """The points of `plot_map`, as `word`, `group`, `x` and `y`."""
    groups = _grouped(space, words, neighbors, filters)
    _check_word_count(len(groups), 3)
    rows = np.array(list(groups))
    x, y = in_plane(space.search().cross(rows, rows), method.lower().replace("-", ""), seed).T
    return pd.DataFrame({"word": space.names(rows), "group": list(groups.values()), "x": x, "y": y})


def plot_map(
    space: BaseSpace,
    words: Groups,
    path: Path | None = None,
    *,
    method: str = "mds",
    neighbors: int = 0,
    seed: int = 0,
    **filters: Any,
) -> Any:
    """A map on which similar words lie close together, by mds, tsne or pca.

    `words` is a list, or a mapping from the names of groups to lists. `neighbors` adds as many of each word.
    """
    points = coordinates(space, words, method=method, neighbors=neighbors, seed=seed, **filters)
    with drawing(path, _figure_size(points["word"].tolist())) as figure:
        axes, title = figure.subplots(), TITLES[method.lower().replace("-", "")]
        axes.set(xticks=[], yticks=[], xlabel=f"{title} 1", ylabel=f"{title} 2")
        axes.spines[:].set(visible=True, color="0.7")
        _scatter(axes, points, set(points["group"]) if neighbors else set())
    return figure


def _figure_size(words: list[str]) -> tuple[float, float]:
    """A text column wide, or as much larger as the labels need."""
    width = max(6.5, np.sqrt(sum(len(word) + 2 for word in words)) / 5.2, max(map(len, words)) / 8)
    return width, width * 0.75


def _scatter(axes: Any, points: pd.DataFrame, stressed: set[str]) -> None:
    groups, handles = list(dict.fromkeys(points["group"])), []
    color_of = {group: COLORS[number % len(COLORS)] for number, group in enumerate(groups)}
    for number, group in enumerate(groups):
        mine, marker = points[points["group"] == group], MARKERS[number % len(MARKERS)]
        handles += axes.plot(mine["x"], mine["y"], marker, color=color_of[group], markersize=MARKER, zorder=3)
    if len(groups) > 1 and not stressed >= set(groups):
        axes.figure.legend(
            handles, groups, loc="outside lower center", ncols=min(len(groups), 5), markerscale=1.5, handletextpad=0
        )
    axes.margins(0.08)
    axes.set_aspect("equal", adjustable="datalim")
    styles = [
        {
            "size": 8,
            "color": color_of[group] if len(groups) > 1 else "black",
            "weight": "bold" if word in stressed else "normal",
            "zorder": 4,
        }
        for word, group in zip(points["word"], points["group"], strict=True)
    ]
    label_points(axes, points[["x", "y"]].to_numpy(), points["word"].tolist(), styles)


def plot_graph(
    space: BaseSpace, words: Words, path: Path | None = None, *, n: int = 25, links: int = 3, **filters: Any
) -> Any:
    """The `n` neighbours of each word, each joined to the `links` nearest words in the picture.

    The strongest further links that make the graph connected are drawn too. Thicker lines are higher cosines.
    """
    from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path

    groups = _grouped(space, words, at_least_one(n), filters)
    _check_word_count(len(groups), 3)
    rows = np.array(list(groups))
    cosines = space.search().cross(rows, rows).astype(np.float64)
    lengths = 1.1 - cosines
    np.fill_diagonal(lengths, 0)
    linked = minimum_spanning_tree(lengths).toarray() > 0
    np.put_along_axis(linked, np.argsort(lengths, axis=1)[:, 1 : links + 1], True, axis=1)
    linked = np.triu(linked | linked.T, 1)
    paths = shortest_path(lengths * linked, directed=False)
    places = least_stress(paths, np.divide(1, paths**2, out=np.zeros_like(paths), where=paths > 0))
    points = pd.DataFrame(
        {"word": space.names(rows), "group": list(groups.values()), "x": places[:, 0], "y": places[:, 1]}
    )
    with drawing(path, _figure_size(points["word"].tolist())) as figure:
        from matplotlib.collections import LineCollection

        axes, strengths = figure.subplots(), cosines[linked]
        widths = 0.3 + 1.3 * (strengths - strengths.min()) / (np.ptp(strengths) or 1)
        axes.add_collection(
            LineCollection(list(places[np.argwhere(linked)]), colors="0.82", linewidths=widths, zorder=0)
        )
        axes.set_axis_off()
        _scatter(axes, points, set(groups.values()))
    return figure


def plot_profile(space: BaseSpace, words: Words, path: Path | None = None, *, n: int = 20) -> Any:
    """Bars for the `n` strongest contexts of a word, or of up to 6 words side by side."""
    tables = list(profile(space, words, n).drop_duplicates().groupby("word", sort=False))
    if len(tables) > 6 or n > 100:
        raise BigspaceError("A profile shows up to 100 contexts of up to 6 words.")
    bars = max(len(table) for _, table in tables)
    with drawing(path, (max(4, 2.8 * len(tables)), 0.9 + 0.17 * bars)) as figure:
        for axes, (word, table) in zip(
            figure.subplots(1, len(tables), sharex=True, squeeze=False)[0], tables, strict=True
        ):
            axes.barh(range(len(table)), table["score"], height=0.7)
            axes.set_yticks(
                range(len(table)), [name if len(name) <= 30 else f"{name[:29]}…" for name in table["context"]]
            )
            axes.set(
                title=word,
                xlabel=f"Score ({space.store.attributes['config']['score']['measure']})",
                ylim=(bars - 0.4, -0.6),
            )
            axes.tick_params(axis="y", length=0)
    return figure


def plot_dendrogram(
    space: BaseSpace, words: Words, path: Path | None = None, *, method: str = "average", k: int | None = None
) -> Any:
    """A tree of the words by average, complete or ward linkage, in which `k` clusters get colours."""
    from scipy.cluster.hierarchy import dendrogram, optimal_leaf_ordering

    rows = np.array(list(_grouped(space, words, 0, {})))
    _check_word_count(len(rows), 2)
    if k is not None:
        check_cluster_count(k, len(rows))
    distances = 1 - space.search().cross(rows, rows)[np.triu_indices(len(rows), 1)].astype(np.float64)
    links = optimal_leaf_ordering(hierarchy(space, rows, method), distances)
    tree = dendrogram(
        links, no_plot=True, color_threshold=links[1 - k, 2] if k and k > 1 else 0, above_threshold_color="0.3"
    )
    with drawing(path, (5, 0.8 + 0.16 * len(rows))) as figure:
        axes = figure.subplots()
        for across, heights, color in zip(tree["icoord"], tree["dcoord"], tree["color_list"], strict=True):
            axes.plot(
                heights, across, color=color if color == "0.3" else COLORS[(int(color[1:]) - 1) % 6], linewidth=0.9
            )
        axes.set_yticks(5 + 10 * np.arange(len(rows)), space.names(rows[tree["leaves"]]))
        name = "Ward's distance" if method == "ward" else f"Cosine distance ({method} linkage)"
        axes.set(xlabel=name, xlim=(0, None), ylim=(10 * len(rows), 0))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    return figure


def spectrum(space: BaseSpace) -> pd.DataFrame:
    """The singular values of the kept dimensions, and the share of the matrix's variance up to each."""
    if not space.store.has("vectors/singular_values"):
        raise BigspaceError("Only a space reduced by svd or pca has singular values.")
    values, skipped = space.store.array("vectors/singular_values"), space.store.attributes["config"]["reduce"]["skip"]
    shares = np.cumsum(values**2) / np.sum(values**2) * space.store.stages["reduce"]["variance_explained"]
    return pd.DataFrame(
        {"dimension": skipped + np.arange(1, len(values) + 1), "singular_value": values, "variance": shares}
    )


def plot_spectrum(space: BaseSpace, path: Path | None = None) -> Any:
    """The singular values, beside the variance that they explain."""
    table = spectrum(space)
    with drawing(path, (6.5, 2.8)) as figure:
        left, right = figure.subplots(1, 2)
        for axes, values, name in (
            (left, table["singular_value"], "Singular value"),
            (right, 100 * table["variance"], "Variance explained (%)"),
        ):
            axes.plot(table["dimension"], values, marker="o" if len(table) <= 50 else None, markersize=3)
            axes.set(xlabel="Dimension", ylabel=name, ylim=(0, None))
            axes.xaxis.get_major_locator().set_params(integer=True)
    return figure
