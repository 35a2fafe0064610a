"""From a sparse matrix of scores to dense word vectors."""
