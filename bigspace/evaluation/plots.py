"""Pictures of results: scores against ratings, and a sweep's scores against its settings."""

from collections.abc import Mapping, Sequence
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from bigspace.evaluation.base import main_metrics
from bigspace.query.figures import COLORS, drawing
from bigspace.store.location import Path

PANEL = 3.2, 2.8  # inches
PANELS_ACROSS = 3
MARKERS = "os^Dv"


def _size(panels: int) -> tuple[float, float]:
    return PANEL[0] * min(panels, PANELS_ACROSS), PANEL[1] * ceil(panels / PANELS_ACROSS)


def _panels(figure: Any, count: int) -> list[Any]:
    return [figure.add_subplot(ceil(count / PANELS_ACROSS), min(count, PANELS_ACROSS), n + 1) for n in range(count)]


def scatter(
    scores: pd.DataFrame, details: Mapping[str, pd.DataFrame], golds: Mapping[str, str], path: Path | None
) -> Any:
    """A panel for each test set in `golds`, which names its column of ratings, and each space."""
    results = main_metrics(scores[scores["dataset"].isin(list(golds))]).to_dict("records")
    with drawing(path, _size(len(results))) as figure:
        for axes, result in zip(_panels(figure, len(results)), results, strict=True):
            items, gold = details[result["dataset"]], golds[result["dataset"]]
            items = items[items["space"] == result["space"]] if "space" in result else items
            known, size = items["covered"], np.clip(4000 / len(items), 2, 16)
            axes.scatter(items.loc[known, gold], items.loc[known, "score"], size, alpha=0.55, linewidths=0)
            if result["unknown"] == "worst":
                axes.scatter(items.loc[~known, gold], items.loc[~known, "score"], size, marker="x", linewidths=0.6)
            summary = f"ρ = {result['value']:.3f}, {result['covered']} of {result['total']} pairs"
            axes.set_title(f"{fill(result['dataset'], 40)}\n{summary}", fontsize=9)
            axes.set(xlabel=gold, ylabel=fill(f"score in {result.get('space', 'the space')}", 40))
    return figure


def curves(table: pd.DataFrame, keys: Sequence[str], path: Path | None) -> Any:
    """A panel for each test set and metric. The first key runs along x, and the others make the lines."""
    along, *others = keys
    labels = table[list(keys)].map(str)
    ticks = list(labels[along].unique())
    line = labels[others].apply(", ".join, axis=1) if others else pd.Series("", table.index)
    panels, lines = list(table.groupby(["dataset", "metric"], sort=False)), list(line.unique())
    width, height = _size(len(panels))
    across = max(1, int(width * 12) // (max(map(len, lines)) + 8))
    with drawing(path, (width, height + bool(others) * (0.3 + 0.2 * ceil(len(lines) / across)))) as figure:
        for axes, ((dataset, metric), rows) in zip(_panels(figure, len(panels)), panels, strict=True):
            for number, name in enumerate(lines):
                own = rows[line[rows.index] == name]
                x = labels.loc[own.index, along].map(ticks.index) + 0.3 * ((number + 0.5) / len(lines) - 0.5)
                color, marker = COLORS[number % len(COLORS)], MARKERS[number // len(COLORS) % len(MARKERS)]
                axes.vlines(x, own["low"], own["high"], color, alpha=0.4, linewidth=1)
                axes.plot(x, own["value"], color=color, marker=marker, markersize=4, linewidth=1.2, label=name)
            slanted = {"rotation": 30, "ha": "right"} if len("  ".join(ticks)) > 35 else {}
            axes.set_xticks(range(len(ticks)), ticks, **slanted)
            axes.set_title(fill(dataset, 40), fontsize=9)
            axes.set(xlabel=along, ylabel=metric)
        if others:
            handles = axes.get_legend_handles_labels()
            figure.legend(*handles, loc="outside lower center", ncols=across, title=", ".join(others))
    return figure
