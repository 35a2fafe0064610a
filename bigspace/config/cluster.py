"""The settings for where a build runs. None of them changes its result."""

from pydantic import PositiveInt

from bigspace.config.base import Section, Size


class ClusterConfig(Section):
    workers: PositiveInt | None = None
    memory: Size | None = None
    scheduler: str | None = None
