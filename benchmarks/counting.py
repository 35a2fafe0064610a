"""Tokenised text to counts, window 5, beside GloVe's tools, vectorizers and hyperhyper."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from benchmarks.harness import arguments, build, peer, report
from benchmarks.stanford import CELL, Glove
from benchmarks.stored import stored_matrix, stored_words
from benchmarks.texts import FLAT_WINDOW, write_tokenised


def differing_cells(space: Path, words: Sequence[str], cells: Any) -> int:
    """`cells` has the arrays `row`, `column` and `count`, whose numbers are places in `words`."""
    ours, number_of = stored_matrix(space, "counts"), {word: i for i, word in enumerate(stored_words(space))}
    numbers = np.array([number_of.get(word, -1) for word in words], np.int32)
    theirs = coo_array((cells["count"], (numbers[cells["row"]], numbers[cells["column"]])), ours.shape)
    return int((ours != theirs.tocsr()).nnz)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL")
    parser.add_argument("--glove", type=Path, required=True, help="the folder of Stanford's programs")
    parser.add_argument("--peers", nargs="*", default=["vectorizers", "hyperhyper"])
    with arguments(parser) as given:
        text, space, glove = given.work / "text.txt", given.work / "counts.zarr", Glove(given.glove, given.work)
        tokens = write_tokenised(given.files, text)
        ours = build(text, space, FLAT_WINDOW, "--until", "count")
        again = build(space.with_suffix(".corpus"), given.work / "again.zarr", FLAT_WINDOW, "--until", "count")
        words, pairs = glove.count_words(text), glove.count_pairs(text, 5, harmonic=False)
        vocabulary = ["", *(line.split()[0] for line in glove.vocabulary.read_text(encoding="utf-8").splitlines())]
        wrong = differing_cells(space, vocabulary, np.fromfile(glove.cells, CELL))
        rows = [
            {"tool": "bigspace, from its parsed corpus", **again.figures},
            {"tool": "cooccur", **pairs.against(again)},
            {"tool": "bigspace", **ours.figures},
            {"tool": "vocab_count + cooccur", **(words + pairs).against(ours), "cells that differ": wrong},
        ]
        for name in given.peers:
            theirs = peer("count", name, text, given.work / f"{name}.npz")
            with np.load(given.work / f"{name}.npz") as cells:
                wrong = differing_cells(space, cells["words"].tolist(), cells)
            rows.append({"tool": name, **theirs.against(ours), "cells that differ": wrong})
        report(f"{__doc__} {tokens:,} tokens, {stored_matrix(space, 'counts').nnz:,} cells.", rows)


if __name__ == "__main__":
    main()
