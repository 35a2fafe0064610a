"""Scoring rows of counts. The score stage uses this for blocks, and queries for rows that they fold in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from bigspace.config import ScoreConfig
from bigspace.errors import BigspaceError, unknown
from bigspace.scoring.custom import custom_measure, load_function
from bigspace.scoring.measures import MEASURES, Cells, Measure
from bigspace.scoring.weights import WEIGHTINGS, Weighting
from bigspace.store.arrays import read_attributes, write_array, write_group
from bigspace.store.location import Location
from bigspace.store.matrix import Block
from bigspace.store.space import SpaceStore

TRANSFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda x: x,
    "log": lambda x: np.sign(x) * np.log1p(np.abs(x)),
    "root": lambda x: np.sign(x) * np.sqrt(np.abs(x)),
    "sigmoid": np.tanh,
}
NORM_POWERS = {"l1": 1, "l2": 2}
STORED_ARRAYS = ("marginals", "column_weights", "column_norms")


def find_measure(settings: ScoreConfig) -> Measure | Weighting:
    """The measure that `settings` names, or an error if the other settings do not go with it."""
    name = settings.measure
    if callable(name) or ":" in name:
        if settings.shift not in (None, 1):
            raise BigspaceError("score.shift does not apply to a measure of your own. Subtract it in the function.")
        return custom_measure(name if callable(name) else load_function(name))
    known: dict[str, Measure | Weighting] = {**MEASURES, **WEIGHTINGS}
    if name not in known:
        raise unknown("score.measure", name, known)
    # Plain counts ignore the two, so that one key turns any config into a count of frequencies.
    for key, value, field in (("smoothing", settings.smoothing, "smoothing"), ("shift", settings.shift, "shifts")):
        if value not in (None, 1) and not getattr(known[name], field, None) and name not in ("frequency", "binary"):
            others = ", ".join(other for other, measure in MEASURES.items() if getattr(measure, field))
            raise BigspaceError(f"score.{key} does not apply to {name}. Set it to 1, or choose one of: {others}.")
    return known[name]


def smoothed(marginals: np.ndarray, among: np.ndarray, settings: ScoreConfig) -> np.ndarray:
    """Column marginals raised to the smoothing exponent, and scaled so that those `among` keep their sum."""
    default = getattr(find_measure(settings), "smoothing", None)
    exponent = (settings.smoothing or default) if default else 1
    return marginals if exponent == 1 else marginals**exponent * (among.sum() / (among**exponent).sum())


@dataclass(frozen=True)
class ContextScores:
    """What scoring needs to know of one context's columns, which are `first` to `stop`."""

    first: int
    weight: float
    marginals: np.ndarray  # smoothed
    total: float
    words_are_rows: bool
    column_weights: np.ndarray | None = None  # the global weights of tf-idf or log-entropy
    column_norms: np.ndarray | None = None

    @property
    def stop(self) -> int:
        return self.first + len(self.marginals)

    def own_cells(self, block: Block) -> Block:
        return block.columns(self.first, self.stop)


@dataclass(frozen=True)
class Scorer:
    settings: ScoreConfig
    contexts: Sequence[ContextScores]

    @cached_property
    def measure(self) -> Measure | Weighting:
        return find_measure(self.settings)

    @classmethod
    def load(cls, space: SpaceStore, settings: ScoreConfig) -> Self:
        """The scorer that made the space's scores."""
        contexts = []
        for number, record in enumerate((read_attributes(space.path("scoring")) or {})["contexts"]):
            paths = {name: f"scoring/{name}_{number}" for name in STORED_ARRAYS}
            arrays: dict[str, Any] = {name: space.array(path) for name, path in paths.items() if space.has(path)}
            contexts.append(ContextScores(**record, **arrays))
        return cls(settings, contexts)

    def save(self, location: Location) -> None:
        records = []
        for number, context in enumerate(self.contexts):
            records.append({name: value for name, value in vars(context).items() if name not in STORED_ARRAYS})
            for name in STORED_ARRAYS:
                if (values := getattr(context, name)) is not None:
                    write_array(location / f"{name}_{number}", values, [f"feature_{number}"])
        write_group(location, {"contexts": records})

    def __call__(self, counts: Block, row_marginals: np.ndarray) -> Block:
        """`row_marginals` has a row for each row of `counts`, and a column for each context."""
        scores = np.empty(len(counts.data), np.float32)
        for context, block in zip(self.contexts, self.unnormalized(counts, row_marginals), strict=True):
            values = block.data
            if context.column_norms is not None:
                values = values / context.column_norms[block.indices]
            if power := NORM_POWERS.get(self.settings.normalize):
                values = values / block.per_cell(norms(block.row_sums(np.abs(values) ** power), power))
            alone = len(self.contexts) == 1
            place = slice(None) if alone else (counts.indices >= context.first) & (counts.indices < context.stop)
            scores[place] = values if context.weight == 1 else values * context.weight
        return counts.with_data(scores).where(scores != 0)

    def unnormalized(self, counts: Block, row_marginals: np.ndarray) -> Iterator[Block]:
        """Each context's transformed scores."""
        settings, measure = self.settings, self.measure
        for context, marginals in zip(self.contexts, row_marginals.T, strict=True):
            block = context.own_cells(counts)
            if isinstance(measure, Weighting):
                values = measure.local(block.data) * _global_weights(measure, block, context)
            else:
                cells = Cells(block.data, block.per_cell(marginals), context.marginals[block.indices], context.total)
                values = measure.function(cells)
                if measure.shifts and settings.shift != 1:
                    values = values - np.log(settings.shift)
                if not (measure.signed if settings.signed is None else settings.signed):
                    values = np.maximum(values, 0)
            yield block.with_data(TRANSFORMS[settings.transform](values))


def norms(sums_of_powers: np.ndarray, power: int) -> np.ndarray:
    """1 for an empty vector, which dividing then leaves alone."""
    return np.where(sums_of_powers > 0, sums_of_powers ** (1 / power), 1)


def _global_weights(weighting: Weighting, block: Block, context: ContextScores) -> np.ndarray:
    if context.column_weights is not None:
        return context.column_weights[block.indices]
    sums = np.array([block.row_sums(values) for values in weighting.summands(block.data)])
    return block.per_cell(weighting.overall(sums, len(context.marginals)))
