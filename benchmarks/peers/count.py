"""count.py PEER TEXT OUTPUT [DIM]: a flat 5+5 window over the words seen 5 times, or with DIM, hyperhyper's vectors."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np


def split(lines: list[str]) -> list[list[str]]:
    return [list(map(sys.intern, line.split())) for line in lines]


def with_vectorizers(texts: list[list[str]]) -> tuple[Any, list[str]]:
    from vectorizers import TokenCooccurrenceVectorizer

    # Counting one side and adding the transpose is quicker than counting both.
    counter = TokenCooccurrenceVectorizer(
        min_occurrences=5, window_orientations="after", normalize_windows=False, n_threads=2, coo_initial_memory="2 GiB"
    )
    after = counter.fit_transform(texts)
    return after + after.T, sorted(counter.token_label_dictionary_, key=counter.token_label_dictionary_.get)


def hyperhyper_corpus(texts: list[list[str]], folder: Path) -> tuple[Any, list[str]]:
    import hyperhyper
    from hyperhyper.corpus import Vocab

    # Its own filter counts documents, not tokens.
    frequency = Counter(word for text in texts for word in text)
    words = [word for word, count in frequency.most_common() if count >= 5]
    vocabulary = Vocab([words], keep_n=len(words))
    corpus = hyperhyper.Corpus.from_sents(texts, vocabulary, preproc_func=list)
    return hyperhyper.Bunch(folder, corpus), vocabulary.tokens


if __name__ == "__main__":
    peer, output = sys.argv[1], Path(sys.argv[3])
    texts = split(Path(sys.argv[2]).read_text(encoding="utf-8").splitlines())
    if peer == "vectorizers":
        counts, words = with_vectorizers(texts)
    else:
        bunch, words = hyperhyper_corpus(texts, output.with_suffix(""))
        del texts
        if sys.argv[4:]:
            from gensim.models import KeyedVectors

            vectors = bunch.svd_matrix("scikit", dim=int(sys.argv[4]), window=5, subsample_factor=1e-4)[0]
            result = KeyedVectors(vectors.shape[1])
            result.add_vectors(words, vectors[: len(words)])
            result.save_word2vec_format(output, binary=True)
            sys.exit()
        counts = bunch.pair_counts(window=5, dynamic_window=None, subsample=None)
    cells = counts.tocoo()
    np.savez(output, words=words, row=cells.row, column=cells.col, count=cells.data)
