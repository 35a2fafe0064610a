"""Time to vectors of 300 dimensions, and their scores, beside skip-gram and GloVe on the same tokens."""

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import bigspace
from benchmarks.harness import arguments, build, peer, report
from bigspace.corpus.parsed import ParsedCorpus
from bigspace.counting.settings import resolve
from bigspace.counting.words import WordSource
from bigspace.store.location import Location
from bigspace.store.matrix import offsets

RATINGS = ["wordsim353_combined.tab", "MEN_dataset_natural_form_full", "SimLex-999.txt", "SimVerb-3500.txt"]
# Settings were chosen on the other items of these sets.
HELD_OUT = ["MEN_dataset_lemma_form.test", "SimVerb-3000-test.txt"]
# Stanford's own program would take three minutes for each iteration.
GLOVE = {"context.left": 5, "context.right": 5, "reduce.add_contexts": "true"}


def write_terms(corpus: Path, target: Path) -> None:
    """The tokens that the default settings count, a paragraph a line."""
    parsed = ParsedCorpus.open(Location.of(corpus))
    assert parsed
    source = WordSource(parsed, resolve(bigspace.load_config(), parsed.columns, parsed.language))
    with target.open("w", encoding="utf-8") as output:
        for shard in parsed.shards:
            words = source.read(shard, ["document", "paragraph"])
            starts = offsets(words.is_word)[words.starts("paragraph")].astype(np.int32)
            lines = pa.ListArray.from_arrays(starts, words.terms(source.config.terms.unit)[words.is_word].strings())
            output.writelines(f"{line}\n" for line in pc.binary_join(lines, " ").to_pylist() if line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="parsed, with dependencies")
    parser.add_argument("test_sets", type=Path, help="a folder with similarity/ and analogy/")
    parser.add_argument("--skip-gram", type=Path, help="its vectors from an earlier run, which saves most of the time")
    with arguments(parser) as given:
        work, text = given.work, given.work / "terms.txt"
        write_terms(given.corpus, text)
        files = {name: work / f"{name}.bin" for name in ("skip-gram", "default", "best", "GloVe")}
        runs = {} if given.skip_gram else {"skip-gram": peer("skipgram", text, files["skip-gram"])}
        files["skip-gram"] = given.skip_gram or files["skip-gram"]
        runs["default"] = build(given.corpus, work / "default.zarr", {})
        runs["best"] = build(given.corpus, work / "best.zarr", {}, "-c", "best")
        runs["GloVe"] = build(given.corpus, work / "GloVe.zarr", GLOVE, "-c", "glove")
        report(__doc__, [{"tool": name, **run.figures} for name, run in runs.items()])

        # All are read back as plain vectors, so that bigspace's knowledge of inflected forms gives it no edge.
        for name in ("default", "best", "GloVe"):
            bigspace.open(work / f"{name}.zarr").export(files[name], to="word2vec-binary")
        spaces = {name: bigspace.import_vectors(file, work / f"{name}-imported.zarr") for name, file in files.items()}
        sets = [given.test_sets / "similarity" / name for name in (*RATINGS, *HELD_OUT)]
        result = bigspace.evaluate(spaces, [*sets, given.test_sets / "analogy/questions-words.txt"], top=30_000)
        scores = result.scores[result.scores["metric"].isin(["spearman", "accuracy"])]
        report("Scores", scores.round(3).to_dict("records"))
        print("Mean:", scores[scores["dataset"].isin(RATINGS)].groupby("space")["value"].mean().round(3).to_dict())
        analogies = result.details["questions-words.txt"].groupby("space")
        held_out = {name: float(items[1::2].query("covered")["correct"].mean()) for name, items in analogies}
        print("Every second analogy, held out:", held_out)


if __name__ == "__main__":
    main()
