"""The parse stage on one core for each format, from the file to Parquet, without spaCy."""

import argparse
import time
from itertools import islice
from pathlib import Path

from benchmarks import harness, texts
from bigspace import load_config
from bigspace.corpus.formats import FORMATS
from bigspace.corpus.pieces import normalize
from bigspace.corpus.sources import identify
from bigspace.corpus.stage import parse, prepare
from bigspace.progress import Reporter
from bigspace.store.location import Location
from tests.reading import InProcess, in_every_format

ROUNDS = 2  # the first loads the libraries and kernels


def measure(file: Path, work: Path) -> dict[str, object]:
    form = FORMATS.get(identify(file.name, load_config().corpus)[0] or "")
    level = None if form and form.read_tokens else "whitespace"
    config = load_config({"corpus.paths": file, "parse.level": level, "parse.shard_size": "32MiB"})
    for number in range(ROUNDS):
        job, sources = prepare(config, Location.of(work / f"{file.name}.{number}"), Reporter(quiet=True))
        started = time.process_time()
        tokens = parse(job, sources, InProcess)[0].token_count
        seconds = time.process_time() - started
    return {"file": file.name, "tokens": tokens, "M tokens a CPU-second": round(tokens / seconds / 1e6, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="JSONL, whose first documents are saved in every raw format")
    parser.add_argument("files", type=Path, nargs="*", help="other files, such as CoNLL-U and dumps")
    parser.add_argument("--documents", type=int, default=2000)
    with harness.arguments(parser) as given:
        documents = [
            " ".join(normalize(" ".join(parts)).split())
            for parts in islice(texts.documents([given.texts]), given.documents)
        ]
        saved = in_every_format(documents)
        saved["a.pos"] = "".join("/X ".join(text.split()) + "/X\n" for text in documents).encode()
        for name, data in saved.items():
            (given.work / name).write_bytes(data)
        files = [*(given.work / name for name in saved), *given.files]
        harness.report("Readers", [measure(file, given.work) for file in files])


if __name__ == "__main__":
    main()
