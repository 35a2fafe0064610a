"""Finding documents in a word-by-document space."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bigspace.errors import BigspaceError, unknown
from bigspace.query.base import BaseSpace
from bigspace.query.metrics import METRICS
from bigspace.query.origin import find_corpus, text_between
from bigspace.query.rows import Rows, row_sums
from bigspace.query.search import Found, Search, how_many
from bigspace.query.texts import no_known_word, terms_in
from bigspace.store.matrix import Block

OPENING_TOKENS = 30


def search_documents(space: BaseSpace, query: str, n: int = 10) -> pd.DataFrame:
    """The documents nearest to a text, as `document`, `similarity` and their opening `text`.

    The query is weighted like a document and, in an SVD or PCA space, folded in. `attrs["unknown"]` lists
    its words that the space lacks.
    """
    _require_documents(space)
    words, rows = terms_in(space.lookup, query)
    known, counts = np.unique(rows[rows >= 0], return_counts=True)
    if not len(known) or not (weights := _query_scores(space, known, counts.astype(np.float64))).any():
        raise no_known_word(query)
    documents = weights @ space.rows("scores").take(known)  # the query's product with each
    if latent := _latent(space):
        # With A = U S V', the query's place among the rows of V S^P is q' U S^(P-1) = q' A V S^(P-2).
        vector = np.sum(
            [documents[start : start + len(block)] @ block for start, block, _ in space.rows("vectors/basis").blocks()],
            axis=0,
        )
        if space.store.has("vectors/offset"):
            vector -= weights.sum() * space.store.array("vectors/offset")
        found = latent.nearest((vector / latent.rows.scale)[None], n)
    else:
        found = _best(documents / np.linalg.norm(weights), _column_products(space)[1], n)
    table = _table(space, found)
    table.attrs["unknown"] = [word for word, row in zip(words, rows, strict=True) if row < 0]
    return table


def similar_documents(space: BaseSpace, document: str, n: int = 10) -> pd.DataFrame:
    """The documents nearest to the one with this id, as for `search_documents`."""
    _require_documents(space)
    columns = np.flatnonzero(space.features == str(document))
    if not len(columns):
        if len(space.features) <= 20:
            raise unknown("document", str(document), space.features)
        raise BigspaceError(f"No document has the id {document!r}. Ids look like {space.features[0]!r}.")
    if len(columns) > 1:
        raise BigspaceError(
            f"{len(columns)} documents have the id {document!r}. Build with distinct ids, or search by its text."
        )
    if latent := _latent(space):
        return _table(space, latent.neighbors(columns, n))
    products, lengths = _column_products(space, int(columns[0]))
    own, lengths[columns] = lengths[columns[0]], 0
    return _table(space, _best(products / (own or 1), lengths * bool(own), n))


def _require_documents(space: BaseSpace) -> None:
    if [context["kind"] for context in space.contexts] != ["region"] or not space.store.has("features/document"):
        raise BigspaceError("This needs a word-by-document space. Build one with -c lsa, or context.kind = region.")


def _latent(space: BaseSpace) -> Search | None:
    """Over the documents' vectors, which are the rows of the basis times the singular values."""
    if not (space.is_reduced and space.is_linear and space.store.has("vectors/singular_values")):
        return None
    scale = space.store.array("vectors/singular_values").astype(np.float32)
    return Search(Rows(space.store, "vectors/basis", unit_length=True, scale=scale), METRICS["cosine"])


def _query_scores(space: BaseSpace, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The scores that the words would have in one more column, with the rest of the matrix as it is."""
    from bigspace.config import ScoreConfig
    from bigspace.scoring.scorer import NORM_POWERS, TRANSFORMS, Scorer, norms, smoothed
    from bigspace.scoring.weights import Weighting

    settings = ScoreConfig.model_validate(space.store.attributes["config"]["score"])
    scorer, stored = Scorer.load(space.store, settings), space.rows("counts").take(rows)
    block, (context,) = Block(stored.indptr, stored.indices, stored.data), scorer.contexts
    marginals = (
        space.store.array("marginals/rows")[rows]
        if settings.marginals == "corpus"
        else block.row_sums(block.data)[:, None]
    )
    if isinstance(measure := scorer.measure, Weighting):
        sums = np.array([block.row_sums(values) for values in measure.summands(block.data)])
        transform: Any = TRANSFORMS[settings.transform]
        scores = transform(measure.local(counts) * measure.overall(sums, len(context.marginals)))
    else:
        length = smoothed(counts.sum(keepdims=True), space.store.array("marginals/columns_0"), settings)
        column = Block(np.arange(len(rows) + 1), np.zeros(len(rows), np.int32), counts)
        scores = next(Scorer(settings, [replace(context, marginals=length)]).unnormalized(column, marginals)).data
    if power := NORM_POWERS.get(settings.normalize):
        values = next(scorer.unnormalized(block, marginals)).data
        values = values if context.column_norms is None else values / context.column_norms[block.indices]
        scores = scores / norms(row_sums(stored, abs(values) ** power), power)
    return scores


def _column_products(space: BaseSpace, column: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each column's product with this one, and its length."""
    products, squares = np.zeros((2, len(space.features)))
    for _, block, _ in space.rows("scores").blocks():
        products += block[:, [column]].toarray().ravel().astype(np.float64) @ block
        squares += np.bincount(block.indices, block.data**2, len(squares))
    return products, np.sqrt(squares)


def _best(products: np.ndarray, lengths: np.ndarray, n: int) -> Found:
    """Documents that share no word are not found."""
    columns = np.flatnonzero((lengths > 0) & (products != 0))
    cosines = np.clip(products[columns] / lengths[columns], -1, 1)
    order = np.argsort(-cosines, kind="stable")[: how_many(n, len(columns))]
    return columns[order], cosines[order]


def _table(space: BaseSpace, found: Found) -> pd.DataFrame:
    columns, values = (part[found[0] >= 0] for part in found)
    names = space.features[columns]
    return pd.DataFrame({"document": names, "similarity": values, "text": _openings(space, columns, names)})


def _openings(space: BaseSpace, columns: np.ndarray, names: np.ndarray) -> list[str | None]:
    """None where the parsed corpus is gone."""
    texts: list[str | None] = [None] * len(columns)
    corpus, unit = find_corpus(space.store), space.contexts[0]["region"]
    keys = space.store.array("features/document")[columns]
    for shard in corpus.shards if corpus else ():
        assert corpus
        waiting = [i for i in np.flatnonzero(np.isin(keys, corpus.documents(shard)["document"])) if texts[i] is None]
        if not waiting:
            continue
        tokens = corpus.tokens(shard, list({"document", unit, "form", "space"}))
        for i in waiting:
            inside = tokens["document"].to_numpy() == keys[i]
            if unit != "document":
                inside &= tokens[unit].to_numpy() == int(re.split(r"\D", names[i])[-1])
            if len(places := np.flatnonzero(inside)[:OPENING_TOKENS]):
                texts[i] = text_between(tokens, places[:1], places[-1:] + 1)[0].as_py()
    return texts
