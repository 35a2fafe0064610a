"""Every setting, with its type and default. docs/configuration.md explains them."""

import codecs
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_serializer,
    field_validator,
    model_validator,
)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | dict | BaseModel) else value


def _as_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(_as_names)]
WordList = str | list[str]  # a file with a word on each line, or the words themselves
Unit = Literal["form", "lower", "stem", "lemma", "lemma_pos"]
Region = Literal["sentence", "paragraph", "document"]
TokenClass = Literal["number", "date", "time", "measure", "url"]
Size = Annotated[ByteSize, Field(gt=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CorpusConfig(Section):
    paths: Annotated[list[str], BeforeValidator(_as_list)] = []
    format: str | None = None
    encoding: str = "utf-8"
    text_field: str = "text"
    id_field: str = "id"
    paragraphs: Literal["blank_line", "line"] = "blank_line"
    # These two choose among parsed documents, so changing them parses nothing again.
    where: str | None = None
    deduplicate: Literal["none", "documents", "sentences"] = "none"

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("no such encoding; try utf-8, cp1252, latin-1 or utf-16") from None


class ParseConfig(Section):
    level: Literal["whitespace", "tokens", "lemmas", "dependencies", "entities"] = "dependencies"
    model: str = "en_core_web_sm"
    output: str | None = None
    shard_size: Size | None = None


class WordsConfig(Section):
    """Which words get a row (`terms`) or a column (`features`)."""

    unit: Unit | None = None
    min_count: PositiveInt | None = None
    max_size: PositiveInt | None = None
    pos: Names | None = None
    stopwords: bool | WordList | None = None
    list: WordList | None = None


class TermsConfig(WordsConfig):
    """Also how tokens become words, for rows and columns alike."""

    punctuation: bool = False
    language: str | None = None
    classes: Annotated[list[TokenClass], BeforeValidator(_as_names)] = []
    entities: Literal["none", "merge", "type"] = "none"
    multiwords: WordList | None = None
    particles: bool = False


Weights = Literal["flat", "linear", "harmonic"] | list[NonNegativeFloat]


class ContextConfig(Section):
    kind: Literal["window", "sentence", "region", "dependency", "pair_pattern"] = "window"
    weight: PositiveFloat = 1.0
    subsample: Annotated[float, Field(ge=0, le=1)] | None = None
    seed: NonNegativeInt = 0
    # window
    left: Annotated[int, Field(ge=0, le=1000)] = 5
    right: Annotated[int, Field(ge=0, le=1000)] = 5
    weights: Weights = "linear"
    boundary: Region = "paragraph"
    skipped: Literal["gap", "close"] = "close"
    columns: Literal["word", "direction", "position"] = "word"
    # region
    region: Region = "document"
    # dependency
    typed: bool = True
    direction: Literal["both", "dependents", "heads"] = "both"
    relations: Names | None = None
    collapse_prepositions: bool = True
    normalize_passives: bool = True
    path_length: Annotated[int, Field(ge=1, le=4)] = 1
    # pair_pattern
    min_gap: NonNegativeInt = 1
    max_gap: Annotated[int, Field(ge=0, le=8)] = 3

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        reach = max(self.left, self.right)
        if self.kind == "window" and reach == 0:
            raise ValueError("left and right are both 0, so the window is empty")
        if self.kind == "window" and isinstance(self.weights, list):
            if len(self.weights) != reach:
                raise ValueError(
                    f"weights lists {len(self.weights)} values but the window reaches {reach} words; "
                    "give one weight for each distance, nearest first"
                )
            if not any(self.weights):
                raise ValueError("all weights are 0")
        if self.min_gap > self.max_gap:
            raise ValueError("min_gap is greater than max_gap")
        return self


class SelectConfig(Section):
    band: tuple[NonNegativeFloat, PositiveFloat] | None = None
    min_cell: NonNegativeFloat = 0
    top_contexts: PositiveInt | None = None
    by: Literal["variance", "chi_squared", "information_gain", "odds_ratio"] | None = None
    keep: PositiveInt | None = None
    label: str | None = None
    min_row_cells: NonNegativeInt = 0
    min_column_cells: NonNegativeInt = 0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.by is None) != (self.keep is None):
            raise ValueError("by and keep go together: the criterion, and how many features to keep")
        if self.label and self.by in (None, "variance"):
            raise ValueError("label needs by = chi_squared, information_gain or odds_ratio")
        return self


class ScoreConfig(Section):
    measure: str | Callable[..., Any] = "ppmi"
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


class ReduceConfig(Section):
    method: Literal["svd", "pca", "random_indexing", "nmf", "glove", "none"] = "svd"
    dim: PositiveInt = 300
    power: float = 0.0
    skip: NonNegativeInt = 0
    center: bool = True
    seed: NonNegativeInt = 0
    tolerance: Annotated[float, Field(ge=1e-5, lt=1)] | None = None
    nonzeros: PositiveInt = 8  # random_indexing


class ClusterConfig(Section):
    workers: PositiveInt | None = None
    memory: Size | None = None
    scheduler: str | None = None


class Config(Section):
    output: str | None = None
    corpus: CorpusConfig = CorpusConfig()
    parse: ParseConfig = ParseConfig()
    terms: TermsConfig = TermsConfig()
    features: WordsConfig = WordsConfig()
    context: Annotated[list[ContextConfig], BeforeValidator(_as_list), Field(min_length=1)] = [
        ContextConfig()
    ]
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
