"""The settings for turning scores into dense vectors."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from bigspace.config.base import Section


class ReduceConfig(Section):
    method: Literal["svd", "pca", "random_indexing", "nmf", "glove", "none"] = "svd"
    dim: PositiveInt = 300
    power: float = 0.0
    skip: NonNegativeInt = 0
    center: bool = True
    seed: NonNegativeInt = 0
    tolerance: Annotated[float, Field(ge=1e-5, lt=1)] | None = None
    nonzeros: PositiveInt = 8  # random_indexing
