"""spacy_pipe.py MODEL LEVEL PROCESSES JSONL OUTPUT BATCH_SIZE: plain `nlp.pipe`, a paragraph at a time."""

import json
import pickle
import sys

import numpy as np
import spacy

ATTRIBUTES = {"form": "ORTH", "lemma": "LEMMA", "pos": "POS", "tag": "TAG", "relation": "DEP", "head": "HEAD"}

if __name__ == "__main__":
    model, level, processes, source, output, batch_size = sys.argv[1:]
    nlp = spacy.load(model, exclude=["ner", "senter", *["parser"] * (level == "lemmas")])
    if level == "lemmas":
        nlp.add_pipe("sentencizer", first=True)
    with open(source, encoding="utf-8") as lines:
        paragraphs = (paragraph for line in lines for paragraph in json.loads(line)["text"].split("\n\n"))
        docs = nlp.pipe(paragraphs, batch_size=int(batch_size), n_process=int(processes))
        table = np.concatenate([doc.to_array(list(ATTRIBUTES.values())) for doc in docs])
    strings = {key: nlp.vocab.strings[key] for key in np.unique(table[:, :-1]).tolist()}
    with open(output, "wb") as file:
        pickle.dump((dict(zip(ATTRIBUTES, table.T, strict=True)), strings), file)
