"""What a user may choose about an evaluation."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from bigspace.config.base import Names, Section
from bigspace.errors import BigspaceError, unknown


class Options(Section):
    """docs/evaluation.md explains each."""

    # reading
    task: str | None = None
    columns: Names | None = None
    encoding: str = "utf-8"
    # all tasks
    unknown: Literal["skip", "worst", "error"] | None = None
    metric: str = "cosine"
    rank: Literal["forward", "backward", "mean"] | None = None
    top: PositiveInt | None = None
    resamples: Annotated[int, Field(ge=0, le=100_000)] = 1000
    seed: NonNegativeInt = 0
    # single tasks
    threshold: float | None = None
    analogy: Literal["3cosmul", "3cosadd"] = "3cosmul"
    clustering: Literal["ward", "kmeans", "average", "complete", "pam"] = "ward"
    neighbors: Annotated[int, Field(ge=1, le=1000)] = 10
    split: Literal["test", "train", "all"] = "test"
    first_order: bool = True

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        for name in given.keys() - cls.model_fields.keys():
            raise unknown("option", name, cls.model_fields)
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].replace("Input should", "it should")
            raise BigspaceError(f"Invalid {first['loc'][0]} = {first['input']!r}: {reason}.") from None
