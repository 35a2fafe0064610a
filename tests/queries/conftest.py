import json

import numpy as np
import pytest
from support import STORY, corpus_of, topical_text

import bigspace

THEMES = {
    "pets": ("dog cat horse rabbit", "chased followed", "ball mouse bird", "garden field"),
    "roads": ("driver mechanic student", "repaired parked", "car bus truck", "street city"),
    "food": ("cook waiter child", "ate cooked", "bread soup apple", "kitchen restaurant"),
}


@pytest.fixture(scope="session")
def topical(build):
    """Words w0 to w199, in which word i belongs to the topic i % 8, counted with weights and subsampling."""
    texts = {f"{seed}.txt": topical_text(1000, seed=seed) for seed in range(3)}
    settings = {"parse.level": "whitespace", "parse.shard_size": 40_000, "reduce.dim": 8, "terms.min_count": 60}
    return bigspace.open(build(texts, settings))


@pytest.fixture(scope="session")
def english_path(build):
    rng = np.random.default_rng(0)
    records = [{"id": "story", "text": f"{STORY} I saw the saw. They saw a duck, and we duck."}]
    for number in range(8):
        for theme, slots in THEMES.items():
            sentences = (
                "The {} {} the {} in the {}.".format(*(rng.choice(slot.split()) for slot in slots)) for _ in range(8)
            )
            records.append({"id": f"{theme}-{number}", "text": " ".join(sentences)})
    corpus = {"texts.jsonl": "".join(json.dumps(record) + "\n" for record in records)}
    return build(corpus, {"terms.min_count": 1, "reduce.dim": 6, "reduce.power": 1})


@pytest.fixture(scope="session")
def english(english_path):
    return bigspace.open(english_path)


@pytest.fixture(scope="session")
def rebuilt(build, english_path):
    """rebuilt(settings) is another space from the English corpus."""
    return lambda settings: bigspace.open(build(corpus_of(english_path), {"terms.min_count": 1} | settings))


@pytest.fixture(scope="session")
def syntactic(rebuilt):
    return rebuilt({"context.kind": "dependency", "reduce.method": "none"})


@pytest.fixture
def imported(tmp_path):
    """imported(words, vectors) is a space of these vectors."""

    def make(words, vectors):
        lines = (" ".join([word, *map(str, vector)]) + "\n" for word, vector in zip(words, vectors, strict=True))
        (tmp_path / "given.txt").write_text("".join(lines), encoding="utf-8")
        return bigspace.import_vectors(tmp_path / "given.txt", tmp_path / "given.zarr")

    return make
