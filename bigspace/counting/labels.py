"""The `terms` and `features` groups, which say what the rows and columns are."""

import numpy as np

from bigspace.counting.contexts.region import split_names
from bigspace.counting.layout import Layout
from bigspace.counting.vocabulary import Vocabulary

Table = dict[str, np.ndarray]


def term_table(layout: Layout) -> Table:
    table = _table(layout, layout.rows)
    return table if layout.pos is None else table | {"pos": layout.pos}


def feature_table(layout: Layout) -> Table:
    contexts = layout.lexicon.source.config.context
    tables = [_table(layout, columns) for columns in layout.columns]
    for number, (context, table, columns) in enumerate(zip(contexts, tables, layout.columns, strict=True)):
        table["context"] = np.full(columns.shown, number, np.int32)
        if context.kind == "region" and "count" not in layout.lexicon.source.corpus.columns:
            names, table["document"] = split_names(columns.names[: columns.shown])
            table["word"] = names.to_numpy(zero_copy_only=False)
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: np.concatenate([t.get(name, np.full(len(t["word"]), -1)) for t in tables]) for name in names}


def _table(layout: Layout, vocabulary: Vocabulary) -> Table:
    frequency = vocabulary.eligible[: vocabulary.shown]
    if "count" in layout.lexicon.source.corpus.columns and layout.scales[0] != 1:
        frequency = frequency / layout.scales[0]
    return {"word": vocabulary.names[: vocabulary.shown].to_numpy(zero_copy_only=False), "frequency": frequency}
