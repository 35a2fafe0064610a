"""The settings for reading and parsing a corpus."""

import codecs
from typing import Annotated, Literal

from pydantic import BeforeValidator, field_validator

from bigspace.config.base import Section, Size, as_list


class CorpusConfig(Section):
    paths: Annotated[list[str], BeforeValidator(as_list)] = []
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
