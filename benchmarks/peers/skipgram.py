"""skipgram.py TEXT OUTPUT: gensim's skip-gram, in its mode that keeps both cores busy."""

import sys

from gensim.models import Word2Vec

if __name__ == "__main__":
    settings = {"sg": 1, "vector_size": 300, "window": 5, "negative": 5, "sample": 1e-4, "epochs": 5, "min_count": 5}
    model = Word2Vec(corpus_file=sys.argv[1], workers=2, **settings)
    model.wv.save_word2vec_format(sys.argv[2], binary=True)
