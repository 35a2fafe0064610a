"""Making and saving figures in one style, without touching Matplotlib's global state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bigspace.errors import BigspaceError, require
from bigspace.store.location import Path
from bigspace.store.tables import create_file

FORMATS = ("png", "svg", "pdf")
# Okabe and Ito's colours, which the colour-blind tell apart, without their yellow.
COLORS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#7F7F7F"]
STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a word with dollar signs is no formula
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "bigspace",
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


def figure_format(path: Path) -> str:
    suffix = str(path).rpartition(".")[2].lower()
    if suffix not in FORMATS:
        raise BigspaceError(f"Cannot tell the picture format of {path}. End its name with .png, .svg or .pdf.")
    return suffix


@contextmanager
def drawing(path: Path | None, size: tuple[float, float] = (6.5, 4)) -> Iterator[Any]:
    """Yields an empty Matplotlib figure of `size` inches, and then saves it if there is a `path`."""
    suffix = path and figure_format(path)
    matplotlib = require("matplotlib", "plots")
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE | {"axes.prop_cycle": matplotlib.cycler(color=COLORS)}):
        figure = Figure(size, layout="constrained")
        FigureCanvasAgg(figure)
        yield figure
        if path:
            with create_file(path) as file:
                figure.savefig(file, format=suffix, dpi=300)
