"""Reading bigspace's output without bigspace, and small corpora."""

import numpy as np
import pyarrow.parquet as pq
import zarr
from scipy.sparse import csr_array

# Every word counts, and every occurrence.
EXACT = {"parse.level": "whitespace", "terms.min_count": 1, "context.subsample": 0}
EXACT |= {"context.left": 5, "context.right": 5, "score.measure": "ppmi"}

STORY = (
    "The dog chased the cat. It was a red dog, and there is no cat that isn't afraid of it.\n\n"
    "The ball was thrown by the children. They picked up the balls in the garden of Mary Smith.\n\n"
    "Let's go: we're gonna visit New York on January 5, 2020 at 3:30 pm. It is 25 km away and costs $40.\n\n"
    "Dogs chase cats. See https://example.org/dogs for 12 more dogs."
)


def array(space, name):
    return zarr.open_array(f"{space}/{name}", mode="r")[:]


def attributes(space):
    return zarr.open_group(space, mode="r", use_consolidated=False).attrs.asdict()


def matrix(space, name="counts"):
    shape = zarr.open_group(f"{space}/{name}", mode="r").attrs["shape"]
    return csr_array(tuple(array(space, f"{name}/{part}") for part in ("data", "indices", "indptr")), shape)


def words(space, side="terms"):
    return array(space, f"{side}/word").tolist()


def cells(space, name="counts"):
    """{(row word, column word): value}"""
    rows, columns, found = words(space), words(space, "features"), matrix(space, name).tocoo()
    return {(rows[i], columns[j]): value for i, j, value in zip(*found.coords, found.data.tolist(), strict=True)}


def row(space, word, name="counts"):
    return {context: value for (target, context), value in cells(space, name).items() if target == word}


def marginals(space, side):
    return dict(zip(words(space, side), array(space, f"{side}/marginal").tolist(), strict=True))


def corpus_of(space):
    return space.with_suffix(".corpus")


def token_rows(space):
    """The tokens in the order of the text, a dict each."""
    shards = attributes(space)["corpus"]["shards"]
    tables = (pq.read_table(corpus_of(space) / "tokens" / f"{shard['name']}.parquet") for shard in shards)
    return [token for table in tables for token in table.to_pylist()]


def topical_text(lines, vocabulary=200, topics=8, seed=0):
    """Lines of Zipfian words w0, w1, ...; word i belongs mostly to the topic i % topics."""
    rng = np.random.default_rng(seed)
    numbers = np.arange(vocabulary)
    chances = np.array([np.where(numbers % topics == topic, 30, 1) / (numbers + 10) for topic in range(topics)])
    totals = np.cumsum(chances / chances.sum(axis=1, keepdims=True), axis=1)
    drawn = (np.searchsorted(totals[rng.integers(topics)], rng.random(rng.integers(5, 25))) for _ in range(lines))
    return "".join(" ".join(f"w{number}" for number in line) + "\n" for line in drawn)


def as_triples(counts):
    """A dense matrix as a triples file, with rows r0, r1, ... and columns c0, c1, ..."""
    return "".join(f"r{i}\tc{j}\t{counts[i, j].item()!r}\n" for i, j in zip(*np.nonzero(counts), strict=True))


def in_given_order(space, name, shape):
    """A matrix built from `as_triples`, dense and back in its own order."""
    dense = np.zeros(shape)
    for (target, context), value in cells(space, name).items():
        dense[int(target[1:]), int(context[1:])] = value
    return dense
