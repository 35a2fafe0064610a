"""Stanford's GloVe programs, from the folder that holds them."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import CORES, Run, run

# A record of `cooccur`. Words are numbered from 1 in the order of the vocabulary file.
CELL = [("row", "<i4"), ("column", "<i4"), ("count", "<f8")]


@dataclass(frozen=True)
class Glove:
    programs: Path
    work: Path
    memory: float = 8  # GB

    @property
    def vocabulary(self) -> Path:
        return self.work / "glove-vocabulary.txt"

    @property
    def cells(self) -> Path:
        return self.work / "glove-cells.bin"

    @property
    def vectors(self) -> Path:
        return self.work / "glove-vectors.txt"

    def count_words(self, text: Path, min_count: int = 5) -> Run:
        return run(self.programs / "vocab_count", "-min-count", min_count, stdin=text, stdout=self.vocabulary)

    def count_pairs(self, text: Path, window: int, *, harmonic: bool = True) -> Run:
        options = ("-window-size", window, "-distance-weighting", int(harmonic), "-memory", self.memory)
        files = ("-vocab-file", self.vocabulary, "-overflow-file", self.work / "overflow")
        return run(self.programs / "cooccur", *options, *files, stdin=text, stdout=self.cells)

    def fit(self, dim: int, iterations: int, x_max: float, *more: object) -> Run:
        """Shuffles the cells, and writes the sums of word and context vectors."""
        shuffled, temporary = self.work / "glove-shuffled.bin", self.work / "shuffle"
        shuffle = (self.programs / "shuffle", "-memory", self.memory, "-seed", 1, "-temp-file", temporary)
        options = ("-vector-size", dim, "-iter", iterations, "-x-max", x_max, "-threads", CORES, "-seed", 1)
        files = ("-input-file", shuffled, "-vocab-file", self.vocabulary, "-save-file", self.vectors.with_suffix(""))
        return run(*shuffle, stdin=self.cells, stdout=shuffled) + run(self.programs / "glove", *options, *files, *more)
