"""Leaving out documents that are short or in another language, before they are parsed."""

from bigspace.config import CorpusConfig
from bigspace.corpus.formats.base import Document, Reading
from bigspace.corpus.pieces import normalize
from bigspace.errors import BigspaceError, require, unknown

DETECTOR = "resiliparse.parse.lang"
JUDGED_CHARACTERS = 3000


def check_filters(settings: CorpusConfig, annotated_file: str | None) -> None:
    if settings.has_filters and annotated_file:
        raise BigspaceError(
            f"corpus.language and corpus.min_length filter raw text, but {annotated_file} is not raw. "
            "Choose its documents with corpus.where."
        )
    for code in settings.language:
        if code not in (known := require(DETECTOR, "web").supported_langs()):
            raise unknown("corpus.language", code, known)


def passes(document: Document, reading: Reading) -> bool:
    settings = reading.settings
    if not settings.has_filters:
        return True
    text = normalize(document.text.decode()).strip()
    # Every run of white space counts as one character, however the file spells it.
    if sum(len(word) + 1 for word in text.split(None, settings.min_length)) <= settings.min_length:
        reading.count("Documents left out for being shorter than corpus.min_length")
        return False
    if settings.language:
        start = max(0, len(text) - JUDGED_CHARACTERS) // 2  # a page begins and ends with menus
        judged = " ".join(text[start : start + JUDGED_CHARACTERS].split())
        if require(DETECTOR, "web").detect_fast(judged)[0] not in settings.language:
            reading.count("Documents left out for not being in corpus.language")
            return False
    return True
