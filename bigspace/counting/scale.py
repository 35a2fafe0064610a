"""Turning the amounts of triples into integers, so that they too are summed exactly."""

import numpy as np

from bigspace.corpus.parsed import ParsedCorpus, Shard
from bigspace.errors import BigspaceError
from bigspace.tasks import Runner, task


def triples_scale(runner: Runner, corpus: ParsedCorpus) -> int:
    """1 for whole counts, else the highest power of ten with which their sum cannot overflow."""
    shared = runner.share(corpus)
    surveys = runner.run(
        "read triples", [task(_survey, shard, corpus=shared) for shard in corpus.shards], unit="shards"
    )
    total = sum(amount for amount, _ in surveys)
    if total >= 2**62:
        raise BigspaceError("The counts add up to over 4e18, which cannot be summed exactly. Scale them down.")
    return 1 if all(whole for _, whole in surveys) else 10 ** int(np.log10(2**62 / max(total, 1)))


def _survey(shard: Shard, corpus: ParsedCorpus) -> tuple[float, bool]:
    counts = corpus.tokens(shard, ["count"])["count"].to_numpy()
    return float(counts.sum()), bool((counts == np.rint(counts)).all())
