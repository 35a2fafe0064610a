"""All settings as one model. docs/configuration.md explains them."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from bigspace.config.base import Section, as_list
from bigspace.config.cluster import ClusterConfig
from bigspace.config.corpus import CorpusConfig, ParseConfig
from bigspace.config.counting import ContextConfig, SelectConfig, TermsConfig, WordsConfig
from bigspace.config.reduction import ReduceConfig
from bigspace.config.scoring import ScoreConfig


class Config(Section):
    output: str | None = None
    corpus: CorpusConfig = CorpusConfig()
    parse: ParseConfig = ParseConfig()
    terms: TermsConfig = TermsConfig()
    features: WordsConfig = WordsConfig()
    context: Annotated[list[ContextConfig], BeforeValidator(as_list), Field(min_length=1)] = [ContextConfig()]
    select: SelectConfig = SelectConfig()
    score: ScoreConfig = ScoreConfig()
    reduce: ReduceConfig = ReduceConfig()
    cluster: ClusterConfig = ClusterConfig()

    @model_validator(mode="after")
    def _rows_are_shared(self) -> Self:
        kinds = {context.kind for context in self.context}
        if "pair_pattern" in kinds and len(self.context) > 1:
            raise ValueError("a pair_pattern context has pairs as rows, so it cannot stand beside another")
        return self

    def to_dict(self) -> dict[str, Any]:
        """As JSON values, in the shape of a config file: a single context is a table, not a list."""
        values = self.model_dump(mode="json")
        if len(self.context) == 1:
            values["context"] = values["context"][0]
        return values
