"""Writing a parsed corpus for other tools: as CoNLL-U, or as a sentence a line."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bigspace.corpus.parsed import ParsedCorpus
from bigspace.corpus.tokens import POSITION_COLUMNS
from bigspace.errors import BigspaceError, unknown
from bigspace.query.origin import find_corpus, refuse_overwriting_corpus
from bigspace.query.parallel import spread
from bigspace.store.location import Location, Path
from bigspace.store.space import SpaceStore
from bigspace.store.tables import create_file, refuse_overwriting

UNITS = ("form", "lower", "lemma")
TOKENS_AT_A_TIME = 2**19


def export_corpus(corpus: Path, file: Path, to: str | None = None, *, unit: str = "form", force: bool = False) -> int:
    """Writes a parsed corpus, or that of a space, and returns the number of tokens.

    Parameters
    ----------
    file : compressed if its name ends in .gz, .bz2 or .xz.
    to : "conllu" or "text" (a sentence a line). By default CoNLL-U if the file's name has .conll in it.
    unit : how text spells each token: form, lower, or lemma (in lower case, as spaces have it).
    force : replace an existing file, unless the corpus was made from it.
    """
    parsed, target = _open(Location.of(corpus)), Location.of(file)
    to = to or ("conllu" if ".conll" in target.name.lower() else "text")
    if to not in WRITERS:
        raise unknown("corpus format", to, WRITERS)
    if unit not in UNITS:
        raise unknown("unit", unit, UNITS)
    if (needed := "lemma" if unit == "lemma" else "form") not in parsed.columns:
        raise BigspaceError(f"{parsed.location} has no {needed}s to export: it has {', '.join(parsed.columns)}.")
    refuse_overwriting(file, corpus)
    refuse_overwriting_corpus(file, parsed)
    if target.exists() and not force:
        raise BigspaceError(f"{file} exists. Choose another name, or replace it with --force.")
    with create_file(file) as output:
        for lines in spread(partial(WRITERS[to], unit), _stretches(parsed)):
            output.write(lines.buffers()[2][: np.frombuffer(lines.buffers()[1], np.int32)[len(lines)]])
    return parsed.token_count


def _open(location: Location) -> ParsedCorpus:
    if corpus := ParsedCorpus.open(location):
        return corpus
    if not (location / "zarr.json").exists():
        raise BigspaceError(
            f"{location} is neither a parsed corpus nor a space. Parse text first, with bigspace build --until parse."
        )
    if corpus := find_corpus(SpaceStore.open(location)):
        return corpus
    raise BigspaceError(f"The parsed corpus of {location} is gone, or it never had one. Name the corpus's folder.")


class Stretch(NamedTuple):
    """Whole sentences, few enough that their text fits one array."""

    tokens: pa.Table
    begins: dict[str, np.ndarray]  # for each token, whether a document, paragraph or sentence begins with it
    ends_sentence: np.ndarray
    documents: pa.Table
    sentences_before: int


def _stretches(corpus: ParsedCorpus) -> Iterator[Stretch]:
    last, before = dict.fromkeys(POSITION_COLUMNS, -1), 0
    for shard in (shard for shard in corpus.shards if shard.tokens):
        table, documents = corpus.tokens(shard, [*POSITION_COLUMNS, *corpus.columns]), corpus.documents(shard)
        begins, changes = {}, np.zeros(len(table), bool)
        for unit in POSITION_COLUMNS:
            numbers = table[unit].to_numpy()
            begins[unit] = changes = changes | (np.diff(numbers, prepend=last[unit]) != 0)
            last[unit] = numbers[-1]
        starts, ends = np.append(np.flatnonzero(changes), len(table)), np.append(changes[1:], True)
        cuts = np.unique([*starts[np.searchsorted(starts, range(0, len(table), TOKENS_AT_A_TIME))], len(table)])
        for part in map(slice, cuts[:-1].tolist(), cuts[1:].tolist()):
            own = {unit: marks[part] for unit, marks in begins.items()}
            yield Stretch(table[part], own, ends[part], documents, before)
            before += int(own["sentence"].sum())


def _spelled(table: pa.Table, column: str, spell: Callable[[pa.Array], pa.Array] | None = None) -> Any:
    """A column as plain strings, with _ for what is unset."""
    if column not in table.column_names:
        return "_"
    coded = table[column].chunk(0)
    names = spell(coded.dictionary) if spell else coded.dictionary
    return pc.if_else(pc.equal(names, ""), "_", names).take(coded.indices)


def _text(unit: str, stretch: Stretch) -> pa.Array:
    def spell(names: pa.Array) -> pa.Array:
        if unit != "form":
            from bigspace.counting.coded import lower  # with numba, which the other exports do without

            names = lower(names)
        return pc.replace_substring(names, " ", "_")

    words = _spelled(stretch.tokens, "lemma" if unit == "lemma" else "form", spell)
    return pc.binary_join_element_wise(words, pc.if_else(stretch.ends_sentence, "\n", " "), "")


def _document_comments(documents: pa.Table, keys: np.ndarray) -> list[str]:
    comments = []
    for fields in documents.take(pc.index_in(keys, documents["document"])).to_pylist():
        lines = [f"newdoc id = {fields['id']}"]
        lines += [f"meta::{name} = {value}" for name, value in list(fields.items())[3:] if value is not None]
        comments.append("".join(f"# {' '.join(line.split())}\n" for line in lines))
    return comments


def _conllu(_: str, stretch: Stretch) -> pa.Array:
    table, begins, ends, documents, before = stretch
    join = pc.binary_join_element_wise
    starts = np.flatnonzero(begins["sentence"])
    numbers = np.arange(len(table)) + 1 - starts[np.cumsum(begins["sentence"]) - 1]
    forms, space = _spelled(table, "form"), table["space"].chunk(0)
    heads: Any = "_"
    if "head" in table.column_names:
        offsets = table["head"].to_numpy()
        heads = pa.array(np.where(offsets == 0, 0, numbers + offsets)).cast(pa.string())
    misc = pc.if_else(space, "_", "SpaceAfter=No")
    if "entity" in table.column_names:
        misc = join("NER=", _spelled(table, "entity"), pc.if_else(space, "", "|SpaceAfter=No"), "")

    spaced = join(forms, pc.if_else(pc.and_not(space, ends), " ", ""), "")
    sentences = pc.binary_join(pa.ListArray.from_arrays(np.append(starts, len(table)).astype(np.int32), spaced), "")
    opening = table["document"].to_numpy()[begins["document"]]
    above = pa.array(["", *_document_comments(documents, opening)], pa.string())
    above = above.take(np.where(begins["document"], np.cumsum(begins["document"]), 0)[starts])
    sentence_ids = pa.array(before + np.arange(len(starts)) + 1).cast(pa.string())
    paragraph = pc.if_else(begins["paragraph"][starts], "# newpar\n", "")
    comments = join(above, paragraph, "# sent_id = ", sentence_ids, "\n# text = ", sentences, "\n", "")
    comments = pc.replace_with_mask(pa.repeat("", len(table)), pa.array(begins["sentence"]), comments)

    lemma, pos, tag = (_spelled(table, name) for name in ("lemma", "pos", "tag"))
    if "tag" not in table.column_names:
        pos, tag = tag, pos  # a corpus's own tags are not universal
    relations = _spelled(table, "relation", lambda names: pc.if_else(pc.equal(names, "ROOT"), "root", names))
    lines = join(pa.array(numbers).cast(pa.string()), forms, lemma, pos, tag, "_", heads, relations, "_", misc, "\t")
    return join(comments, lines, pc.if_else(ends, "\n\n", "\n"), "")


WRITERS = {"conllu": _conllu, "text": _text}
