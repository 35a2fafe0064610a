"""The settings for turning scores into dense vectors."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from bigspace.config.base import Section


class ReduceConfig(Section):
    method: Literal["svd", "pca", "random_indexing", "nmf", "glove", "none"] = "svd"
    dim: PositiveInt = 300
    center: bool | None = None
    seed: NonNegativeInt = 0
    tolerance: Annotated[float, Field(ge=1e-5, lt=1)] | None = None
    # svd, pca
    power: float = 0.0
    skip: NonNegativeInt = 0
    refit: NonNegativeInt = 0
    # random_indexing
    nonzeros: PositiveInt = 8
    # nmf, glove
    iterations: PositiveInt | None = None
    # nmf
    loss: Literal["frobenius", "kl"] = "frobenius"
    # glove
    x_max: PositiveFloat = 100.0
    alpha: Annotated[NonNegativeFloat, Field(le=1)] = 0.75
    # glove, refit
    add_contexts: bool = True

    @property
    def centers(self) -> bool:
        return self.method != "nmf" if self.center is None else self.center

    def for_shape(self, rows: int, columns: int) -> Self:
        """With nearly all dimensions kept, a power of 0 would leave every word equally far from every other."""
        unchosen = self.method in ("svd", "pca") and not self.refit and not {"dim", "power"} & self.model_fields_set
        return self.model_copy(update={"power": 1.0}) if unchosen and min(rows, columns) < 3 * self.dim else self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.method == "nmf" and self.center:
            raise ValueError("center would make the vectors of nmf negative; set reduce.center = false")
        for key in ("power", "skip"):
            unused = (0, type(self).model_fields[key].default)
            if getattr(self, key) not in unused and (self.method in ("nmf", "glove") or self.refit):
                user = "refit" if self.refit else self.method
                raise ValueError(f"{key} acts on singular values, and {user} has none; set reduce.{key} = 0")
        if self.refit and self.method not in ("svd", "none"):
            raise ValueError(f"refit follows svd, not {self.method}; set reduce.refit = 0")
        return self
