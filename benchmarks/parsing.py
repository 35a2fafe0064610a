"""Parsing, beside spaCy's own `nlp.pipe` on two processes."""

import argparse
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.harness import CORES, arguments, build, peer, report
from benchmarks.texts import write_sample
from bigspace.corpus.models import locate_model
from bigspace.corpus.parsed import ParsedCorpus
from bigspace.store.location import Location


def share_identical(corpus: Path, theirs: Path) -> tuple[int, float]:
    """The number of tokens, and the share of them that agree in every attribute that was asked for."""
    parsed = ParsedCorpus.open(Location.of(corpus))
    assert parsed
    columns, strings = pickle.loads(theirs.read_bytes())
    names = [name for name in columns if name in parsed.columns]
    ours = pa.concat_tables(parsed.tokens(shard, names) for shard in parsed.shards)
    if len(ours) != len(columns["form"]):
        raise SystemExit(f"bigspace has {len(ours)} tokens, and spaCy {len(columns['form'])}")
    same = np.ones(len(ours), bool)
    for name in names:
        values = columns[name].astype(np.int32) if name == "head" else [strings[key] for key in columns[name].tolist()]
        same &= np.array(values, object) == ours[name].to_numpy()
    return len(ours), float(same.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL")
    parser.add_argument("--words", type=int, default=3_000_000)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[16, 64, 256], help="the peer gets its best")
    with arguments(parser) as given:
        sample, theirs = given.work / "sample.jsonl", given.work / "spacy.pickle"
        write_sample(given.files, sample, given.words)
        write_sample(given.files, trial := given.work / "trial.jsonl", given.words // 15)
        model, rows = locate_model("en_core_web_sm", print), []
        for level in ("dependencies", "lemmas"):
            space = given.work / f"{level}.zarr"
            ours = build(sample, space, {"parse.level": level}, "--until", "parse")
            pipe = partial(peer, "spacy_pipe", model, level, CORES, OMP_NUM_THREADS=1)
            trials = {size: pipe(trial, theirs, size) for size in given.batch_sizes}
            print(f"Seconds by batch size: { {size: round(run.seconds, 1) for size, run in trials.items()} }")
            best = min(trials, key=lambda size: trials[size].seconds)
            plain = pipe(sample, theirs, best)
            tokens, identical = share_identical(space.with_suffix(".corpus"), theirs)
            rows += [
                {"level": level, "tool": "bigspace", **ours.figures, "tokens": tokens, "identical": identical},
                {"level": level, "tool": f"nlp.pipe, batches of {best}", **plain.against(ours)},
            ]
        report(__doc__, rows)


if __name__ == "__main__":
    main()
