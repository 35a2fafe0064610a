"""The benchmarks' inputs, from JSONL files that have a `text` field."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from bigspace.corpus.pieces import normalize

WORD = re.compile("[0-9a-zß-öø-ɏ]+")
# What every peer can count: lines are never crossed, and rare words are removed first.
FLAT_WINDOW = {
    "parse.level": "whitespace",
    "terms.unit": "form",
    "terms.min_count": 5,
    "context.left": 5,
    "context.right": 5,
    "context.weights": "flat",
    "context.subsample": 0,
}


def documents(files: Sequence[Path]) -> Iterator[list[str]]:
    """Each document's paragraphs."""
    for file in files:
        with io.TextIOWrapper(pa.input_stream(file), encoding="utf-8") as lines:
            for line in lines:
                yield [part for part in json.loads(line)["text"].split("\n\n") if part.strip()]


def write_tokenised(files: Sequence[Path], target: Path) -> int:
    """Lower-case words, a paragraph a line. Returns the number of tokens."""
    tokens = 0
    with target.open("w", encoding="utf-8") as output:
        for paragraphs in documents(files):
            for words in filter(None, (WORD.findall(paragraph.lower()) for paragraph in paragraphs)):
                tokens += len(words)
                output.write(" ".join(words) + "\n")
    return tokens


def write_sample(files: Sequence[Path], target: Path, words: int) -> None:
    """The first documents, with the spacing and quotes that bigspace would give spaCy."""
    with target.open("w", encoding="utf-8") as output:
        for paragraphs in documents(files):
            text = "\n\n".join(" ".join(normalize(paragraph).split()) for paragraph in paragraphs)
            output.write(json.dumps({"text": text}) + "\n")
            if (words := words - len(text.split())) <= 0:
                return
