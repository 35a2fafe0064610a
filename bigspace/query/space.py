"""A finished space, and everything that it can be asked."""

from typing import Any

from bigspace.query import association, clustering, collocation, composition, documents, explanation, pictures
from bigspace.query import concordance as concordances
from bigspace.query import export as exporting
from bigspace.query import pairs as word_pairs
from bigspace.query import similarity as similar
from bigspace.query import thesaurus as thesauri
from bigspace.query.base import BaseSpace
from bigspace.query.summary import describe
from bigspace.query.vector_files import store_vectors
from bigspace.store.location import Location, Path


class Space(BaseSpace):
    """A space on disk. It reads what a query needs, and needs no cluster. See docs/queries.md."""

    vector = similar.vector
    similarity = similar.similarity
    similarities = similar.similarities
    neighbors = similar.neighbors
    rank = similar.rank

    collocates = collocation.collocates
    sketch = collocation.sketch
    multiwords = collocation.multiwords
    associates = association.associates
    reverse_association = association.reverse_association

    profile = explanation.profile
    explain = explanation.explain
    concordance = concordances.concordance

    analogy = composition.analogy
    compose = composition.compose
    phrase_neighbors = composition.phrase_neighbors
    paraphrases = composition.paraphrases
    infer_vector = composition.infer_vector
    infer_neighbors = composition.infer_neighbors
    substitutes = composition.substitutes
    expand = composition.expand

    search_documents = documents.search_documents
    similar_documents = documents.similar_documents

    pairs = word_pairs.pairs
    thesaurus = thesauri.thesaurus
    clusters = clustering.clusters
    topics = clustering.topics
    export = exporting.export

    coordinates = pictures.coordinates
    spectrum = pictures.spectrum
    plot_map = pictures.plot_map
    plot_graph = pictures.plot_graph
    plot_profile = pictures.plot_profile
    plot_dendrogram = pictures.plot_dendrogram
    plot_spectrum = pictures.plot_spectrum

    def info(self) -> dict[str, Any]:
        """The corpus, each stage's figures, and the main settings."""
        return describe(self.store)


def open(path: Path) -> Space:
    """Opens the space at a path or an fsspec URL."""
    return Space(Location.of(path))


def import_vectors(path: Path, output: Path, *, limit: int | None = None) -> Space:
    """Stores a file of word2vec (text or binary), GloVe or fastText vectors as a space, and opens it.

    `limit` keeps only the first words, which in most files are the most frequent.
    """
    store_vectors(path, Location.of(output), limit)
    return open(output)
