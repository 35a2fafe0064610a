"""Other tools read bigspace's output: the code in docs/format.md runs, and without bigspace."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import STORY, corpus_of

import bigspace
from bigspace.store.arrays import create_array, write_array, write_group, write_rows
from bigspace.store.location import Location
from bigspace.store.matrix import StoredMatrix

CHECKS = """
import sys, numpy as np
assert "bigspace" not in sys.modules
row = list(terms.word.values).index("dog")
assert int(terms.frequency.sel(word="dog")) == tokens["lemma"].to_pylist().count("dog") >= 3
assert counts.shape == (terms.sizes["word"], features.sizes["word"]) and counts.has_sorted_indices
assert (counts.dtype, scores.dtype, dog.dtype) == (np.float64, np.float32, np.float32)
assert np.array_equal(counts.sum(axis=1).A1, terms.marginal)
assert np.array_equal(vectors[row].compute(), dog) and dog.values.any()
assert documents["id"].to_pylist() == ["a.txt"] and len(frame) == len(tokens)
assert settings["context"]["left"] == 3
"""


@pytest.fixture(scope="module")
def space(build):
    return build({"a.txt": STORY})


def test_the_documented_lines_read_a_space_and_its_corpus(space):
    manual = (Path(__file__).parents[1] / "docs/format.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL))
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", code + CHECKS], cwd=space.parent, check=True)
    assert corpus_of(space).is_dir()


@pytest.mark.parametrize("harm", [Path.unlink, lambda chunk: chunk.write_bytes(b"\1" + chunk.read_bytes()[1:])])
def test_a_missing_or_changed_chunk_is_an_error(space, tmp_path, harm):
    shutil.copytree(space, tmp_path / "s.zarr")
    harm(tmp_path / "s.zarr/vectors/vectors/c/0/0")
    with pytest.raises(bigspace.BigspaceError, match="damaged"):
        bigspace.open(tmp_path / "s.zarr").neighbors("dog")


def test_cells_are_addressed_past_two_to_the_31(tmp_path):
    """Only the last chunk of a matrix of over 2^32 cells is written."""
    location, start = Location.of(tmp_path), 2**32
    write_group(location, {"shape": [2, 2**31 - 1]})
    write_array(location / "indptr", np.array([0, start + 1, start + 3]), ["row_start"])
    for name, values in (("indices", np.array([9, 5, 2**31 - 2], np.int32)), ("data", np.array([1, 2, 2.0**40 + 1]))):
        create_array(location / name, [start + 3], values.dtype, ["cell"])
        write_rows(location / name, start, values)
    block = StoredMatrix(location).rows(1, 2)
    assert (block.indices.tolist(), block.data.tolist()) == ([5, 2**31 - 2], [2, 2**40 + 1])
