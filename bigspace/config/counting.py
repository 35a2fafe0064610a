"""The settings that decide the rows, columns and cells of the count matrix."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from bigspace.config.base import Names, Section, as_names

WordList = str | list[str]  # a file with a word on each line, or the words themselves
Unit = Literal["form", "lower", "stem", "lemma", "lemma_pos"]
Region = Literal["sentence", "paragraph", "document"]
TokenClass = Literal["number", "date", "time", "measure", "url"]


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
    classes: Annotated[list[TokenClass], BeforeValidator(as_names)] = []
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
    left: Annotated[int, Field(ge=0, le=1000)] = 3
    right: Annotated[int, Field(ge=0, le=1000)] = 3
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
