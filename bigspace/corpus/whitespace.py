"""Text that is tokenised already: spaces part tokens, and each line is a sentence and a paragraph."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.tokens import Annotated


def split_on_whitespace(texts: Sequence[str]) -> Annotated:
    documents = pc.split_pattern(pa.array(texts, pa.string()), "\n")
    lines = pc.utf8_split_whitespace(documents.values)
    forms = lines.values
    line_starts = lines.offsets.to_numpy()
    # Blank lines, and space at either end of a line, leave empty strings.
    empty = np.flatnonzero(np.diff(np.frombuffer(forms.buffers()[1], np.int32, len(forms) + 1)) == 0)
    if len(empty):
        forms = forms.filter(pc.not_equal(forms, ""))
        line_starts = line_starts - np.searchsorted(empty, line_starts)
    starts = line_starts[:-1][np.diff(line_starts) > 0]
    space = np.ones(len(forms), bool)
    space[starts - 1] = False
    columns = {"form": forms.dictionary_encode(), "space": pa.array(space)}
    return Annotated(columns, line_starts[documents.offsets.to_numpy()[:-1]], starts, starts)
