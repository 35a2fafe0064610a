"""Tokenised text to vectors of 300 dimensions, beside gensim's skip-gram and hyperhyper."""

import argparse
from pathlib import Path

import bigspace
from benchmarks.harness import arguments, build, peer, report
from benchmarks.texts import write_tokenised


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL")
    parser.add_argument("--ratings", nargs="+", type=Path, required=True, help="test sets, to compare the vectors")
    with arguments(parser) as given:
        work, text = given.work, given.work / "text.txt"
        tokens = write_tokenised(given.files, text)
        runs = {
            "bigspace": build(text, work / "bigspace.zarr", {"parse.level": "whitespace"}),
            "hyperhyper": peer("count", "hyperhyper", text, work / "hyperhyper.bin", 300),
            "skip-gram": peer("skipgram", text, work / "skip-gram.bin"),
        }
        rows = [{"tool": name, **run.against(runs["bigspace"])} for name, run in runs.items()]
        report(f"{__doc__} {tokens:,} tokens.", rows)
        for name in list(runs)[1:]:
            bigspace.import_vectors(work / f"{name}.bin", work / f"{name}.zarr")
        scores = bigspace.evaluate({name: work / f"{name}.zarr" for name in runs}, given.ratings).scores
        table = scores[scores["metric"] == "spearman"].pivot(index="space", columns="dataset", values="value")
        report("Spearman's rho", table.assign(mean=table.mean(axis=1)).round(3).reset_index().to_dict("records"))


if __name__ == "__main__":
    main()
