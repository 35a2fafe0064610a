"""Draws the first table of docs/performance.md, which has the times beside the peers."""

from itertools import dropwhile, takewhile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

PAGE = Path(__file__).parents[1] / "docs/performance.md"


def first_table(text: str) -> list[dict[str, str]]:
    lines = takewhile(str.strip, dropwhile(lambda line: not line.startswith("|"), text.splitlines()))
    header, _, *rows = ([cell.strip(" *") for cell in line.strip("|").split("|")] for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    rows = first_table(PAGE.read_text(encoding="utf-8"))
    places, ratios = np.arange(len(rows)), [float(row["Ratio"]) for row in rows]
    figure, axes = plt.subplots(figsize=(8.5, 0.55 * len(rows) + 1), layout="constrained")
    axes.barh(places, ratios, 0.6, color="#3b75af")
    axes.axvline(1, color="black", linewidth=0.8)
    for place, (row, ratio) in enumerate(zip(rows, ratios, strict=True)):
        label = f"{ratio:g}×  ({row['bigspace, s']} s against {row['Peer, s']} s)"
        axes.annotate(label, (ratio, place), (5, 0), textcoords="offset points", va="center")
    axes.set_yticks(places, [f"{row['Job']}\nagainst {row['Peer']}".replace("`", "") for row in rows])
    axes.set(xlim=(0, 1.75 * max(ratios)), xlabel="Times as fast as the peer, on two cores, start-up included")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(PAGE.with_suffix(".png"), dpi=110)


if __name__ == "__main__":
    main()
