"""Filling in the settings that depend on the corpus or on files, before any work is done."""

from collections.abc import Sequence
from typing import Any

from bigspace.config import Config, WordsConfig
from bigspace.corpus.pieces import normalize
from bigspace.counting.units import stemmer
from bigspace.counting.where import fields_in
from bigspace.errors import BigspaceError, unknown
from bigspace.store.tables import read_words

CONTENT_POS = ["ADJ", "ADV", "NOUN", "PROPN", "VERB"]
FUNCTION_POS = ["ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ"]
POS_GROUPS = {"content": CONTENT_POS, "function": FUNCTION_POS}
UNIVERSAL_POS = [*CONTENT_POS, *FUNCTION_POS, "INTJ", "NUM", "PUNCT", "SYM", "X"]
LEVEL_WITH = {"lemma": "lemmas", "pos": "lemmas", "head": "dependencies", "entity": "entities"}


def resolve(config: Config, columns: Sequence[str], corpus_language: str | None) -> Config:
    """`config` with units chosen and word lists read, or an error if the corpus lacks what it needs."""
    language = config.terms.language or corpus_language or "en"
    unit = config.terms.unit or ("lemma" if "lemma" in columns else "lower")
    if "count" in columns:  # triples are taken as they are spelled
        unit = "form"
    terms = config.terms.model_copy(update={"unit": unit, "language": language})
    follows = ("unit", "stopwords")
    inherited = {key: getattr(terms, key) for key in follows if getattr(config.features, key) is None}
    features = config.features.model_copy(update=inherited)
    multiwords = {"multiwords": _word_list(terms.multiwords, "terms.multiwords")}
    config = config.model_copy(
        update={
            "terms": terms.model_copy(update=_read_lists(terms, "terms", language) | multiwords),
            "features": features.model_copy(update=_read_lists(features, "features", language)),
        }
    )
    _check_columns(config, columns)
    if config.corpus.where:
        fields_in(config.corpus.where)
    return config


def _read_lists(words: WordsConfig, section: str, language: str) -> dict[str, Any]:
    if words.unit == "stem":
        stemmer(language)
    stopwords = stop_list(language) if words.stopwords is True else words.stopwords or None
    return {
        "stopwords": _word_list(stopwords, f"{section}.stopwords") or False,
        "list": _word_list(words.list, f"{section}.list"),
        "pos": words.pos and sorted({tag for name in words.pos for tag in _pos_tags(name)}),
    }


def _pos_tags(name: str) -> list[str]:
    return POS_GROUPS.get(name.lower()) or [name.upper() if name.upper() in UNIVERSAL_POS else name]


def stop_list(language: str) -> list[str]:
    from spacy.util import get_lang_class

    try:
        return list(get_lang_class(language).Defaults.stop_words)
    except ImportError:
        raise BigspaceError(f"spaCy has no stop list for {language!r}. Check terms.language.") from None


def _word_list(source: str | list[str] | None, key: str) -> list[str] | None:
    if source is None:
        return None
    try:
        words = read_words(source) if isinstance(source, str) else source
    except BigspaceError as error:
        raise BigspaceError(
            f'{key} takes a file with a word on each line, or a list such as ["dog"]. {error}'
        ) from None
    return sorted({" ".join(normalize(word).split()) for word in words})


def _check_columns(config: Config, columns: Sequence[str]) -> None:
    needs = []
    for section, words in (("terms", config.terms), ("features", config.features)):
        if words.unit in ("lemma", "lemma_pos"):
            needs.append((f"{section}.unit = {words.unit}", "lemma"))
        if words.pos or words.unit == "lemma_pos":
            needs.append((f"{section}.pos" if words.pos else f"{section}.unit = lemma_pos", "pos"))
        # A corpus that spaCy parsed has universal tags; one annotated elsewhere may have its own.
        for tag in words.pos or []:
            if "tag" in columns and tag not in UNIVERSAL_POS:
                raise unknown(f"{section}.pos", tag, [*POS_GROUPS, *UNIVERSAL_POS])
    if config.terms.entities != "none":
        needs.append(("terms.entities", "entity"))
    if config.terms.particles:
        needs.append(("terms.particles", "head"))
    if any(context.kind == "dependency" for context in config.context):
        needs.append(("context.kind = dependency", "head"))
    for setting, column in needs:
        if column not in columns:
            raise BigspaceError(
                f"{setting} needs the corpus's {column} column, which it lacks. "
                f"Parse raw text with parse.level = {LEVEL_WITH[column]}, or change that setting."
            )
    if "count" in columns and (len(config.context) > 1 or config.corpus.deduplicate != "none"):
        raise BigspaceError("Triples are counts already: they take no [[context]] blocks or corpus.deduplicate.")


def default_min_count(words: int) -> int:
    """5, or less for a corpus under 10,000 words, of which 5 would leave next to nothing."""
    return max(1, min(5, words // 2000))


def default_subsample(words: int) -> float:
    """1e-4, but never so low that a word seen 100 times is thinned out."""
    return min(1.0, max(1e-4, 100 / max(words, 1)))
