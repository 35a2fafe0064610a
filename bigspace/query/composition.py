"""Arithmetic on vectors: analogies, phrases, new words, substitutes and lexicons."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError, unknown
from bigspace.query.base import BaseSpace, Words, as_list
from bigspace.query.rows import dense, has_values, unit_rows
from bigspace.query.search import how_many
from bigspace.query.texts import no_known_word, terms_in

METHODS = ("weighted", "additive", "multiplicative")
SMOOTHING = 1e-4  # the a of the weight a / (a + p) in Arora, Liang and Ma (2017)
REACH = 10  # the words to each side that are taken for a word's context


def analogy(
    space: BaseSpace, a: str, b: str, c: str, n: int = 10, *, method: str = "3cosmul", **filters: Any
) -> pd.DataFrame:
    """The best x in "`a` is to `b` as `c` is to x", by 3cosmul or 3cosadd, as `word` and `score`."""
    rows, search = space.find([a, b, c]), space.search()
    space.require_vectors(rows, search.rows)
    return _listed(space, "score", *search.analogies(rows, n, space.candidates(**filters), method))


def _listed(space: BaseSpace, column: str, found: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"word": space.names(found[found >= 0]), column: values[found >= 0]})


def compose(space: BaseSpace, texts: Words, *, method: str = "weighted") -> np.ndarray:
    """The vector of a phrase or sentence, or for a list of them a row each. Unknown words are passed over.

    `method` is additive (the sum of the words' vectors), weighted (the mean of their unit vectors, with
    less weight for frequent words) or multiplicative (what all the words' contexts have in common).
    """
    vectors = np.array([_composed(space, text, method)[0] for text in as_list(texts)])
    return vectors[0] if isinstance(texts, str) else vectors


def _composed(space: BaseSpace, text: str, method: str) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The vector, the rows that went into it, and the words that have no vector."""
    if method not in METHODS:
        raise unknown("method", method, METHODS)
    words, rows = _terms_with_vectors(space, text)
    missing, rows = [word for word, row in zip(words, rows, strict=True) if row < 0], rows[rows >= 0]
    if not len(rows):
        raise no_known_word(text)
    if method == "multiplicative":
        vector = _product(space, rows)
    else:
        vector = _weighted_mean(space, rows) if method == "weighted" else space.rows().take(rows).sum(axis=0)
    if not vector.any():
        raise BigspaceError(f"The words of {text[:60]!r} have no context in common. Use the method weighted.")
    return vector.astype(np.float32), rows, missing


def _terms_with_vectors(space: BaseSpace, text: str) -> tuple[list[str], np.ndarray]:
    """As `terms_in`, with -1 also for a term that has no vector."""
    words, rows = terms_in(space.lookup, text)
    rows[rows >= 0] = np.where(has_values(space.rows(unit_length=True).take(rows[rows >= 0])), rows[rows >= 0], -1)
    return words, rows


def _weighted_mean(space: BaseSpace, rows: np.ndarray) -> np.ndarray:
    rows, repeats = np.unique(rows, return_counts=True)
    if (frequency := space.lookup.frequency) is None:  # by Zipf's law, as files list the commonest words first
        shares = 1 / ((rows + 1) * np.log(len(space) + 1))
    else:
        shares = frequency[rows] / (space.store.stages["vocabulary"]["words"] or frequency.sum())
    weights = repeats * SMOOTHING / (SMOOTHING + shares)
    return (weights / weights.sum()).astype(np.float32) @ space.rows(unit_length=True).take(rows)


def _product(space: BaseSpace, rows: np.ndarray) -> np.ndarray:
    """The signs of an SVD are arbitrary, so there the scores are multiplied and the result is folded in."""
    folds = space.is_reduced and space.is_linear
    source, product = space.rows("scores") if folds else space.rows(), np.ones(1)
    for row in rows:
        vector = dense(source.take([row])).astype(np.float64)
        product = unit_rows(product * vector) * np.linalg.norm(vector)
    return space.fold_in(product[0]) if folds and product.any() else product[0]


def _nearest(
    space: BaseSpace, vector: np.ndarray, n: int, exclude: np.ndarray, filters: dict[str, Any]
) -> pd.DataFrame:
    search = space.search()
    query = search.rows.as_queries(vector[None])
    return _listed(
        space, "similarity", *search.nearest(query, n, space.candidates(**filters), np.unique(exclude)[None])
    )


def phrase_neighbors(
    space: BaseSpace, text: str, n: int = 10, *, method: str = "weighted", **filters: Any
) -> pd.DataFrame:
    """The words nearest to a phrase, without its own, as `word` and `similarity`.

    `attrs["unknown"]` lists the words of the phrase that have no vector.
    """
    vector, rows, missing = _composed(space, text, method)
    table = _nearest(space, vector, n, rows, filters)
    table.attrs["unknown"] = missing
    return table


def paraphrases(space: BaseSpace, text: str, others: Words, *, method: str = "weighted") -> pd.DataFrame:
    """The cosine of `text` with each of `others`, as `text`, `similarity` and the `unknown` words passed over."""
    vector, _, missing = _composed(space, text, method)
    lines = []
    for other in as_list(others):
        theirs, _, unknown_words = _composed(space, other, method)
        cosine = unit_rows(np.array([vector, theirs], np.float64)).prod(axis=0).sum()
        lines.append((other, np.clip(cosine, -1, 1), " ".join(dict.fromkeys(missing + unknown_words))))
    return pd.DataFrame(lines, columns=["text", "similarity", "unknown"])


def _context_of(space: BaseSpace, word: str, sentences: Iterable[str]) -> np.ndarray:
    """The rows of the words near `word`, wherever it stands in the sentences."""
    own, own_rows = terms_in(space.lookup, word)
    found, seen, inflected = [], False, re.compile(re.escape(word) + ".{0,4}", re.IGNORECASE)
    for sentence in sentences:
        words, rows = _terms_with_vectors(space, sentence)
        is_own = np.isin([each.lower() for each in words], [each.lower() for each in own])
        is_own |= np.isin(rows, own_rows[own_rows >= 0])
        # An unknown word has no table of forms, so a short ending may follow it.
        is_own |= (rows < 0) & np.array([bool(inflected.fullmatch(each)) for each in words], bool)
        near = (abs(np.arange(len(rows))[:, None] - np.flatnonzero(is_own)) <= REACH).any(axis=1)
        found.append(rows[near & ~is_own & (rows >= 0)])
        seen |= bool(is_own.any())
    if not seen:
        raise BigspaceError(f"{word!r} does not occur in the text. Give sentences that contain it.")
    if not len(context := np.concatenate(found)):
        raise BigspaceError(f"No word near {word!r} is in this space. Give longer sentences.")
    return context


def infer_vector(space: BaseSpace, word: str, sentences: Words) -> np.ndarray:
    """A vector for a word that the space need not know, from the words around it in example sentences."""
    return _weighted_mean(space, _context_of(space, word, as_list(sentences)))


def infer_neighbors(space: BaseSpace, word: str, sentences: Words, n: int = 10, **filters: Any) -> pd.DataFrame:
    """The words nearest to `infer_vector`, without those that went into it, as `word` and `similarity`."""
    context = _context_of(space, word, as_list(sentences))
    return _nearest(space, _weighted_mean(space, context), n, np.append(context, space.lookup.rows([word])), filters)


def substitutes(space: BaseSpace, word: str, sentence: str, n: int = 10, **filters: Any) -> pd.DataFrame:
    """Words that could stand for `word` in `sentence`, by default of its part of speech.

    `score` is the geometric mean of `similarity`, the cosine with the word, and `fit`, the cosine with its context.
    """
    row, search = space.lookup.reading(word), space.search()
    rows = np.array([row]) if row >= 0 else space.find(word)
    context = _context_of(space, word, [sentence])
    vectors = np.vstack([dense(space.take(rows, search.rows)), unit_rows(_weighted_mean(space, context)[None])])
    cosines = search.closeness(search.rows.as_queries(vectors))
    if space.lookup.pos is not None and not filters.get("pos"):
        filters["pos"] = str(space.lookup.pos[rows[0]])
    among = space.candidates(**filters)
    scores = np.sqrt(np.maximum(cosines, 0).prod(axis=0)) * (1 if among is None else among)
    scores[np.append(rows, context)] = 0
    best = np.argsort(-scores, kind="stable")[: how_many(n, int(np.count_nonzero(scores)))]
    return pd.DataFrame(
        {"word": space.names(best), "score": scores[best], "similarity": cosines[0, best], "fit": cosines[1, best]}
    )


def expand(
    space: BaseSpace, seeds: Words, n: int = 50, *, avoid: Words = (), rounds: int = 5, **filters: Any
) -> pd.DataFrame:
    """Grows `seeds` into a lexicon of `n` more words, as `word`, `similarity` and the `round` that found it.

    Each round adds the words nearest to a centre in which the seeds keep half the weight, so that the list
    does not drift. A word that is nearer to the centre of `avoid` than to that one is never added.
    """
    search, among = space.search(), space.candidates(**filters)
    rows = np.unique(space.find(seeds))
    barred = space.find(avoid) if (avoid := as_list(avoid)) else rows[:0]

    def cosines(*groups: np.ndarray) -> np.ndarray:
        means = [space.take(group, search.rows).mean(axis=0) for group in groups if len(group)]
        centre = unit_rows(np.sum(means, axis=0, keepdims=True, dtype=np.float32))
        return search.closeness(search.rows.as_queries(centre))[0]

    floor = cosines(barred) if len(barred) else np.full(len(space), -np.inf)
    floor[np.append(rows, barred)] = np.inf
    if among is not None:
        floor[~among] = np.inf
    if rounds < 1:
        raise BigspaceError(f"A lexicon grows in at least 1 round, not {rounds}.")
    found, tables = rows[:0], []
    for number, share in enumerate(np.array_split(np.arange(how_many(n, len(space))), min(rounds, n)), 1):
        scores = cosines(rows, found)
        allowed = np.flatnonzero(scores > floor)
        best = allowed[np.argsort(-scores[allowed], kind="stable")[: len(share)]]
        found, floor[best] = np.append(found, best), np.inf
        tables.append(_listed(space, "similarity", best, scores[best]).assign(round=number))
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
