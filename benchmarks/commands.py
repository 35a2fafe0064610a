"""Every command as a whole process, and then in this one, where it takes the time of the methods that it calls."""

import argparse
import io
import shlex
import shutil
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import bigspace
from benchmarks import harness
from bigspace.cli import app

# Spaces for the commands that need another kind.
SPECIAL = {
    "lsa": {"reduce.dim": 100},
    "dependency": {"reduce.method": "none"},
    "nmf-topics": {"terms.max_size": 5000, "reduce.dim": 20},
}
COMMANDS = """
--help
presets
model fetch
info {space}
status {space}
verify {space}
plan {corpus}
build {corpus} -o {space}
neighbors {space} city
neighbors {space} city --unreduced
similarity {space} city town
vector {space} city
analogy {space} man king woman
phrase {space} old city
paraphrases {space} 'old city' 'new town'
infer {space} zorp 'the zorp has a river and many people'
substitutes {space} city 'the city has a river'
expand {space} city town
collocates {space} city
collocates {space} the
sketch {dependency} city
multiwords {space}
associates {space} city
reverse-association {space} city river
profile {space} city
explain {space} city town
concordance {space} city
concordance {space} city river --all
search {lsa} city river
similar-documents {lsa} {document}
topics {nmf-topics}
pairs {space} {tests}/similarity/wordsim353_combined.tab
clusters {space} -k 20
thesaurus {space} {out}/thesaurus.parquet
plot map {space} city war -n 20 -o {out}/map.png
plot graph {space} city -o {out}/graph.png
plot profile {space} city -o {out}/profile.png
plot dendrogram {space} city town war king -o {out}/tree.png
plot spectrum {space} -o {out}/spectrum.png
export {space} {out}/vectors.bin
export {space} {out}/vectors.vec
export {space} {out}/counts.parquet --matrix counts
import {work}/vectors.bin -o {out}/imported.zarr
export-corpus {corpus} {out}/corpus.txt
export-corpus {corpus} {out}/corpus.conllu
evaluate {space} {tests}/similarity/SimLex-999.txt
evaluate {space} {tests}/analogy/questions-words.txt
"""


def in_this_process(arguments: list[str]) -> float:
    started = time.perf_counter()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        app(arguments, standalone_mode=False)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", type=Path, help="English, built with the defaults, with its parsed corpus beside it")
    parser.add_argument("test_sets", type=Path, help="a folder with similarity/ and analogy/")
    parser.add_argument("--only", nargs="+", help="time only these commands")
    with harness.arguments(parser) as given:
        work, corpus = given.work, given.space.with_suffix(".corpus")
        lines = [line for line in COMMANDS.strip().splitlines() if not given.only or line.split()[0] in given.only]
        places = {"space": given.space, "corpus": corpus, "tests": given.test_sets, "work": work, "out": work / "out"}
        for preset, settings in SPECIAL.items():
            if any(f"{{{preset}}}" in line for line in lines):
                places[preset] = work / f"{preset}.zarr"
                harness.build(corpus, places[preset], settings, "-c", preset)
        document = "lsa" in places and bigspace.open(places["lsa"]).features[0]
        bigspace.open(given.space).export(work / "vectors.bin")
        rows = []
        for line in lines:
            arguments, seconds = [part.format(document=document, **places) for part in shlex.split(line)], []
            for timed in (lambda command: harness.bigspace(*command).seconds, in_this_process):
                places["out"].mkdir()
                seconds.append(round(timed(arguments), 2))
                shutil.rmtree(places["out"])
            rows.append({"command": line, "process s": seconds[0], "methods s": seconds[1]})
        harness.report(__doc__, rows)


if __name__ == "__main__":
    main()
