"""The settings for turning counts into scores."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, field_serializer

from bigspace.config.base import Section


class ScoreConfig(Section):
    measure: str | Callable[..., Any] = "tempered_root"
    smoothing: Annotated[float, Field(gt=0, le=1)] | None = None
    shift: PositiveFloat = 1.0
    signed: bool | None = None
    transform: Literal["none", "log", "root", "sigmoid"] = "none"
    normalize: Literal["none", "l1", "l2"] = "none"
    normalize_columns: Literal["none", "l1", "l2"] = "none"
    marginals: Literal["corpus", "matrix"] = "corpus"

    @field_serializer("measure", when_used="json")
    def _name_of(self, measure: str | Callable[..., Any]) -> str:
        if isinstance(measure, str):
            return measure
        return f"{measure.__module__}:{getattr(measure, '__qualname__', type(measure).__name__)}"
