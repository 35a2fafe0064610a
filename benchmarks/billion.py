"""Synthetic text of up to a billion tokens: time, memory and disk by stage, and a check of the counts."""

import argparse
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.harness import CORES, arguments, build, report
from benchmarks.stored import store, stored_words
from benchmarks.synthetic import MIN_COUNT, RANKS, WINDOW, PowerLaw, TextModel, read_ranks, window_pairs
from benchmarks.texts import FLAT_WINDOW, write_tokenised
from bigspace.pipeline import STAGES

TOKENS_PER_FILE = 10**7


def fit_model(files: Sequence[Path], work: Path) -> tuple[TextModel, PowerLaw, PowerLaw]:
    """Counts the first file, the first two, and so on."""
    folder, space, sizes = work / "real", work / "real.zarr", []
    folder.mkdir()
    for number, file in enumerate(files):
        write_tokenised([file], folder / f"{number}.txt")
        build(folder, space, FLAT_WINDOW, "--until", "count")
        stages = store(space).stages
        sizes.append((stages["parse"]["tokens"], stages["count"]["terms"], stages["count"]["cells"]))
    tokens, words, cells = zip(*sizes, strict=True)
    curves = PowerLaw.fit(tokens, words), PowerLaw.fit(tokens, cells)
    lengths = np.array(
        [line.count(b" ") + 1 for text in sorted(folder.iterdir()) for line in text.read_bytes().splitlines()]
    )
    model = TextModel.fit(store(space).array("terms/frequency"), lengths, *curves)
    print(f"Words: {curves[0]}. Cells: {curves[1]}. Spread {model.spread:.2f}, cohesion {model.cohesion:.2f}.")
    return model, *curves


def check_counts(folder: Path, space: Path) -> None:
    """The sum of all cells against arithmetic on the lines' lengths, and three rows against a scan of the text."""
    files, frequency = sorted(folder.iterdir()), np.zeros(RANKS, np.int64)
    for file in files:
        frequency += np.bincount(read_ranks(np.fromfile(file, np.uint8)), minlength=RANKS)
    rank_of_row = read_ranks(np.frombuffer((" ".join(stored_words(space)) + " ").encode(), np.uint8).copy())
    chosen = {row: Counter[int]() for row in (300, len(rank_of_row) // 10, len(rank_of_row) - 1)}
    pairs, is_kept = 0, frequency >= MIN_COUNT
    for file in files:
        ranks = read_ranks(np.fromfile(file, np.uint8))
        ranks = np.append(0, ranks[is_kept[ranks]])
        pairs += window_pairs(np.diff(np.flatnonzero(ranks == 0)) - 1)
        for row, found in chosen.items():
            for step in (-1, 1):
                places = np.flatnonzero(ranks == rank_of_row[row])
                for _ in range(WINDOW):
                    places = (places + step)[ranks[places + step] != 0]
                    found.update(ranks[places].tolist())
    counts = store(space).matrix("counts")
    if (total := sum(block.data.sum() for _, block in counts.blocks())) != pairs:
        raise SystemExit(f"The cells add up to {total}, not {pairs}")
    for row, found in chosen.items():
        stored = counts.rows(row, row + 1)
        if dict(zip(rank_of_row[stored.indices].tolist(), stored.data.tolist(), strict=True)) != found:
            raise SystemExit(f"Row {row} differs from the scan")
    print(f"The cells add up to {pairs:,}, as they should, and the rows {list(chosen)} equal the scan.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="JSONL files of about equal size, to fit the model to")
    parser.add_argument("--tokens", nargs="*", type=float, default=[1e7, 1e8, 1e9])
    parser.add_argument("--documents", nargs="*", type=float, default=[2.5e5, 1e6], help="for LSA")
    with arguments(parser) as given:
        model, words, cells = fit_model(given.files, given.work)
        for tokens in map(int, given.tokens):
            folder, space = given.work / str(tokens) / "text", given.work / str(tokens) / "space.zarr"
            folder.mkdir(parents=True)
            seeds = range(tokens // TOKENS_PER_FILE)
            with ThreadPoolExecutor(CORES) as pool:
                list(
                    pool.map(
                        model.write, [folder / f"{i:03}.txt" for i in seeds], [TOKENS_PER_FILE] * len(seeds), seeds
                    )
                )
            runs = {stage: build(folder, space, FLAT_WINDOW, "--until", stage, disk=folder.parent) for stage in STAGES}
            counted = store(space).stages["count"]
            report(
                f"{tokens:,} tokens, {counted['terms']:,} words (curve: {words(tokens):,.0f}), "
                f"{counted['cells']:,} cells (curve: {cells(tokens):,.0f}). Disk includes the text.",
                [{"stage": stage, **run.figures} for stage, run in runs.items()],
            )
            check_counts(folder, space)
        for documents in map(int, given.documents):
            text, space = given.work / f"{documents}.lines", given.work / f"{documents}.zarr"
            model.write(text, int(1.001 * documents * model.line_lengths.mean()), seed=0)
            run = build(text, space, {"parse.level": "whitespace"}, "-c", "lsa")
            report("LSA", [{"documents": store(space).stages["count"]["features"], **run.figures}])


if __name__ == "__main__":
    main()
