"""A user's own measure: a function of the arrays o, r, c and the number n."""

import importlib
import inspect
import os
import runpy
from collections.abc import Callable
from typing import Any

import numpy as np

from bigspace.config import fingerprint
from bigspace.errors import BigspaceError
from bigspace.scoring.measures import Cells, Measure


def load_function(name: str) -> Callable[..., Any]:
    """From "module:function" or "file.py:function"."""
    where, _, attribute = name.rpartition(":")
    try:
        if where.endswith(".py"):
            return runpy.run_path(os.path.expanduser(where))[attribute]
        return getattr(importlib.import_module(where), attribute)
    except (OSError, ImportError, AttributeError, KeyError, ValueError, SyntaxError) as error:
        raise BigspaceError(f"score.measure: cannot load the function {name} ({error!r}).") from None


def custom_measure(function: Callable[..., Any]) -> Measure:
    def apply(cells: Cells) -> np.ndarray:
        scores = np.asarray(function(cells.o, cells.r, cells.c, cells.n), np.float64)
        if scores.shape != cells.o.shape or not np.isfinite(scores).all():
            raise BigspaceError("score.measure: the function must return one finite number for each cell.")
        return scores

    return Measure(apply, smoothing=1)


def behaviour(function: Callable[..., Any]) -> str:
    """Changes when the function does, through its source or through any value that it reads."""
    o = np.geomspace(1, 1e7, 400).round()
    factors = np.random.default_rng(0).lognormal(3, 2, (2, len(o))) + 1
    try:
        probe = function(o, o * factors[0], o * factors[1], float(2 * (o * factors).max()))
    except Exception as error:
        raise BigspaceError(f"score.measure: calling the function with (o, r, c, n) failed: {error!r}") from error
    try:
        source = inspect.getsource(function)
    except (OSError, TypeError):
        source = None
    return fingerprint(source, np.asarray(probe, np.float32).tobytes().hex())
