"""The settings for reading and parsing a corpus."""

import codecs
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, StringConstraints, field_validator

from bigspace.config.base import Names, Section, Size, as_list


class CorpusConfig(Section):
    paths: Annotated[list[str], BeforeValidator(as_list)] = []
    include: Names = []
    format: Annotated[str, StringConstraints(to_lower=True, strip_whitespace=True)] | None = None
    encoding: str = "utf-8"
    text_field: str = "text"
    id_field: str = "id"
    columns: Names = []
    document_tag: Annotated[str, Field(pattern=r"^[A-Za-z_][\w.:-]*$")] | None = None
    tag_separator: Annotated[str, Field(pattern=r"^\S+$")] = "/"
    paragraphs: Literal["blank_line", "line"] = "blank_line"
    language: Names = []
    min_length: NonNegativeInt = 0
    on_error: Literal["stop", "skip"] = "stop"
    max_expansion: Annotated[float, Field(ge=1)] = 200
    # These two choose among parsed documents, so changing them parses nothing again.
    where: str | None = None
    deduplicate: Literal["none", "documents", "sentences"] = "none"

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "a".encode(name)  # also refuses codecs that are not for text, such as hex
        except (LookupError, ValueError):
            raise ValueError("no such encoding; try utf-8, cp1252, latin-1 or utf-16") from None
        return codecs.lookup(name).name.removesuffix("-sig")

    @property
    def has_filters(self) -> bool:
        return bool(self.language or self.min_length)


class ParseConfig(Section):
    level: Literal["whitespace", "tokens", "lemmas", "dependencies", "entities"] | None = None
    model: str = "en_core_web_sm"
    output: str | None = None
    shard_size: Annotated[Size, Field(le=2**30)] | None = None
