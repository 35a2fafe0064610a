"""The settings for where a build runs. None of them changes its result. docs/clusters.md explains them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from bigspace.config.base import Section, Size, as_list


def _as_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    from dask.utils import parse_timedelta

    try:
        return parse_timedelta(value.replace("min", "m") if value.endswith("min") else value)
    except (KeyError, IndexError, ValueError):
        raise ValueError('give seconds, or a time such as "90s", "5min" or "2h"') from None


Seconds = Annotated[float, BeforeValidator(_as_seconds), Field(ge=0)]
Line = Annotated[str, Field(pattern=r"^[^\r\n]+$")]  # these are written into job scripts
Lines = Annotated[list[Line], BeforeValidator(as_list)]
Walltime = Annotated[str, Field(pattern=r"^[\d:-]+$")]

BATCH_KEYS = ("cores", "min_workers", "queue", "account", "interface", "directives", "prologue")


class ClusterConfig(Section):
    workers: PositiveInt | None = None
    memory: Size | None = None
    scheduler: str | None = None
    timeout: Annotated[Seconds, Field(ge=1)] = 60
    checkpoint: Seconds = 300
    check_fit: bool = True
    # batch systems
    kind: Literal["local", "slurm", "pbs", "sge"] = "local"
    cores: PositiveInt = 1
    min_workers: NonNegativeInt | None = None
    queue: Line | None = None
    account: Line | None = None
    walltime: Walltime = "04:00:00"
    interface: Line | None = None
    directives: Lines = []
    prologue: Lines = []
    queue_timeout: Seconds = 86400
    driver_memory: Size = Field(default="8GB", validate_default=True)  # type: ignore[assignment]
    driver_walltime: Walltime = "24:00:00"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.kind == "local":
            for key in BATCH_KEYS:
                if getattr(self, key) != ClusterConfig.model_fields[key].default:
                    raise ValueError(f"{key} is for a batch system, so set kind to slurm, pbs or sge")
        if self.workers and (self.min_workers or 0) > self.workers:
            raise ValueError("min_workers is greater than workers")
        return self

    @property
    def uses_batch_system(self) -> bool:
        """A scheduler that is named goes first."""
        return self.kind != "local" and not self.scheduler
