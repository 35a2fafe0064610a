"""Regions, dependencies, pair patterns, several contexts and triples, each against a naive count."""

import json
from collections import Counter
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask.sizeof import sizeof
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import EXACT, STORY, array, attributes, cells, corpus_of, marginals, matrix, row, words

from bigspace import BigspaceError
from bigspace.counting.tally import sum_counts

lines = st.lists(st.sampled_from([*"aabbcdef", "."]), min_size=1, max_size=9)
documents = st.lists(st.lists(lines, min_size=1, max_size=4), min_size=1, max_size=4)


def as_jsonl(texts):
    records = ({"id": f"d{i}", "text": "\n".join(map(" ".join, text))} for i, text in enumerate(texts))
    return {"a.jsonl": "\n".join(map(json.dumps, records))}


@settings(max_examples=15)
@given(documents, st.sampled_from(["document", "paragraph", "sentence"]), st.integers(1, 2))
def test_regions(build, texts, region, min_count):
    frequency = Counter(word for text in texts for line in text for word in line)
    expected = Counter(
        (word, f"d{i}" if region == "document" else f"d{i}#{region[0]}{j}")
        for i, text in enumerate(texts)
        for j, line in enumerate(text)
        for word in line
        if word != "." and frequency[word] >= min_count
    )
    assume(expected)
    config = {"context.kind": "region", "context.region": region, "terms.min_count": min_count}
    assert cells(build(as_jsonl(texts), EXACT | config | {"parse.shard_size": 40}, until="count")) == expected


def test_documents_with_one_id_stay_apart_and_map_back(build):
    corpus = {"a.jsonl": '{"id": 1, "text": "x x y"}', "b.jsonl": '{"id": 1, "text": "x z"}'}
    space = build(corpus, EXACT | {"context.kind": "region"}, until="count")
    assert words(space, "features") == ["1", "1"]
    assert matrix(space).toarray().tolist() == [[2, 1], [1, 0], [0, 1]]
    table = pq.read_table(corpus_of(space) / "documents").to_pydict()
    source_of = dict(zip(table["document"], table["source"], strict=True))
    assert [source_of[key][-7:] for key in array(space, "features/document")] == ["a.jsonl", "b.jsonl"]


def test_cosine_and_manhattan_of_binary_sentence_rows_are_association_measures(build):
    rng = np.random.default_rng(0)
    sentences = [rng.choice(list("abcdefg"), rng.integers(1, 6)).tolist() for _ in range(80)]
    corpus = {"a.txt": "\n".join(map(" ".join, sentences))}
    config = EXACT | {"context.kind": "region", "context.region": "sentence", "score.measure": "binary"}
    plain, scaled = (build(corpus, config | {"score.normalize": norm}, until="score") for norm in ("none", "l1"))
    binary, shares = (dict(zip(words(s), matrix(s, "scores").toarray(), strict=True)) for s in (plain, scaled))
    for a in binary:
        for b in binary:
            o, r, c = (sum(set(wanted) <= set(sentence) for sentence in sentences) for wanted in ((a, b), a, b))
            cosine = binary[a] @ binary[b] / np.linalg.norm(binary[a]) / np.linalg.norm(binary[b])
            assert cosine == pytest.approx(o / (r * c) ** 0.5, abs=1e-6)
            assert np.abs(shares[a] - shares[b]).sum() == pytest.approx(2 - 2 * min(o / r, o / c), abs=1e-5)


@settings(max_examples=15)
@given(documents, st.integers(0, 2), st.integers(0, 2), st.sampled_from([None, ["a", "b", "c"], ["a:b", "c:a"]]))
def test_pair_patterns(build, texts, min_gap, extra, listed):
    expected = Counter()
    for line in ([word for word in line if word != "."] for text in texts for line in text):
        for i in range(len(line)):
            for j in range(i + 1 + min_gap, min(len(line), i + 2 + min_gap + extra)):
                for a, b, ends in ((line[i], line[j], "XY"), (line[j], line[i], "YX")):
                    if not listed or {a, b} <= set(listed) or f"{a}:{b}" in listed:
                        expected[f"{a}:{b}", " ".join([ends[0], *line[i + 1 : j], ends[1]])] += 1
    assume(expected)
    config = {"context": {"kind": "pair_pattern", "min_gap": min_gap, "max_gap": min_gap + extra}, "terms.list": listed}
    assert cells(build(as_jsonl(texts), EXACT | config, until="count")) == expected


def parsed_corpus(folder, sentences):
    """A parsed corpus as docs/format.md describes it, from sentences of (word, head from 1, relation)."""
    tokens = [
        {"document": 0, "paragraph": 0, "sentence": s, "form": word, "space": True, "relation": relation}
        | {"head": head - 1 - i if head else 0}
        for s, sentence in enumerate(sentences)
        for i, (word, head, relation) in enumerate(sentence)
    ]
    for name, rows in (("tokens", tokens), ("documents", [{"document": 0, "id": "a", "source": "a"}])):
        (folder / name).mkdir()
        pq.write_table(pa.Table.from_pylist(rows), folder / name / "a.parquet")
    shard = {"name": "a", "tokens": len(tokens), "documents": 1, "continues": "nothing", "shift": [0, 0]}
    manifest = {"format_version": 1, "level": "dependencies", "model": None, "language": "en", "shards": [shard]}
    (folder / "bigspace-corpus.json").write_text(json.dumps(manifest | {"columns": ["form", "head", "relation"]}))
    return folder


@st.composite
def trees(draw):
    order = draw(st.permutations(range(1, draw(st.integers(2, 7)) + 1)))
    heads = {node: draw(st.sampled_from(order[:i])) if i else 0 for i, node in enumerate(order)}
    labels = st.sampled_from(["nsubj", "obj", "amod", "nmod:poss"])
    return [(draw(st.sampled_from("abcd")), heads[node], draw(labels)) for node in sorted(order)]


@settings(max_examples=25)
@given(
    st.lists(trees(), min_size=1, max_size=4),
    st.fixed_dictionaries(
        {
            "kind": st.just("dependency"),
            "typed": st.booleans(),
            "direction": st.sampled_from(["both", "dependents", "heads"]),
            "relations": st.sampled_from([None, ["nsubj", "obj"], ["nmod", "amod"]]),
            "path_length": st.integers(1, 3),
        }
    ),
    st.sampled_from([None, ["a", "b"]]),
)
def test_dependency_paths(build, tmp_path_factory, sentences, context, listed):
    everything = Counter()
    for sentence in sentences:
        arcs = []
        for node, (_, head, label) in enumerate(sentence):
            if head and label.split(":")[0] in (context["relations"] or label):
                arcs += [(head - 1, node, label)] * (context["direction"] != "heads")
                arcs += [(node, head - 1, f"{label}-1")] * (context["direction"] != "dependents")
        paths = [([node], []) for node in range(len(sentence))]
        for _ in range(context["path_length"]):
            paths = [([*p, b], [*ls, name]) for p, ls in paths for a, b, name in arcs if a == p[-1] and b not in p]
            for path, labels in paths:
                kind = "+".join(labels) + "/" if context["typed"] else ""
                everything[sentence[path[0]][0], kind + sentence[path[-1]][0]] += 1
    expected = {cell: count for cell, count in everything.items() if not listed or cell[1][-1] in listed}
    assume(expected)
    corpus = parsed_corpus(tmp_path_factory.mktemp("trees"), sentences)
    space = build(corpus, {"context": context, "terms.min_count": 1, "features.list": listed}, until="count")
    assert cells(space) == expected
    for word, marginal in marginals(space, "terms").items():
        assert marginal == sum(count for (target, _), count in everything.items() if target == word)


PASSIVE = "ball was thrown by children in garden"
SPACY_STYLE = [3, 3, 0, 3, 4, 3, 6], "nsubjpass auxpass ROOT agent pobj prep pobj"
UD_STYLE = [3, 3, 0, 5, 3, 7, 3], "nsubj:pass aux:pass root case obl:agent case obl"


@pytest.mark.parametrize(
    ("tree", "normalize", "collapse", "expected"),
    [
        (SPACY_STYLE, True, True, "dobj/ball aux/was nsubj/children prep_in/garden"),
        (UD_STYLE, True, True, "obj/ball aux/was nsubj/children prep_in/garden"),
        (SPACY_STYLE, False, True, "nsubjpass/ball auxpass/was prep_by/children prep_in/garden"),
        (UD_STYLE, False, True, "nsubj:pass/ball aux:pass/was prep_by/children prep_in/garden"),
        (SPACY_STYLE, True, False, "dobj/ball aux/was nsubj/children prep/in"),
        (UD_STYLE, False, False, "nsubj:pass/ball aux:pass/was obl:agent/children obl/garden"),
    ],
)
def test_passives_and_prepositions_in_both_schemes(build, tmp_path, tree, normalize, collapse, expected):
    corpus = parsed_corpus(tmp_path, [list(zip(PASSIVE.split(), tree[0], tree[1].split(), strict=True))])
    context = {"kind": "dependency", "normalize_passives": normalize, "collapse_prepositions": collapse}
    space = build(corpus, {"context": context}, until="count")
    assert row(space, "thrown") == dict.fromkeys(expected.split(), 1)
    assert bool(row(space, "in")) != collapse


def test_dependencies_of_text_that_spacy_parsed(build):
    space = build({"a.txt": STORY}, {"context.kind": "dependency"}, until="count")
    assert row(space, "throw") == {"dobj/ball": 1, "aux/be": 1, "nsubj/child": 1}


def test_contexts_are_scored_apart_and_stand_side_by_side(build):
    corpus, config = {"a.txt": STORY}, {"score.normalize": "l2"}
    contexts = [{"left": 1, "weights": "harmonic"}, {"kind": "dependency"}, {"kind": "region", "region": "sentence"}]
    weighted = [context | {"weight": weight} for context, weight in zip(contexts, (1, 0.5, 2), strict=True)]
    joint = build(corpus, config | {"context": weighted}, until="score")
    apart = [build(corpus, config | {"context": context}, until="score") for context in contexts]
    expected = [matrix(space, "scores").toarray() * weight for space, weight in zip(apart, (1, 0.5, 2), strict=True)]
    np.testing.assert_allclose(matrix(joint, "scores").toarray(), np.hstack(expected), rtol=1e-6)
    np.testing.assert_array_equal(matrix(joint).toarray(), np.hstack([matrix(space).toarray() for space in apart]))
    assert words(joint, "features") == [word for space in apart for word in words(space, "features")]
    assert [number for number, _ in groupby(array(joint, "features/context"))] == [0, 1, 2]


@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Dog", "a b", "NA", ","]), st.sampled_from(["x", "y;z", '"']), st.integers(1, 2**40)
        ),
        min_size=1,
        max_size=20,
    ),
    st.sampled_from(["", "target\tcontext\tcount\n", "My counts\n\ntarget\tcontext\tf\r\n"]),
)
def test_triples_add_up(build, triples, header):
    expected = Counter()
    for target, context, count in triples:
        expected[target, context] += count
    text = header + "".join(f"{target}\t{context}\t{count}\n" for target, context, count in triples)
    space = build({"a.tsv": text}, {"corpus.format": "triples", "parse.shard_size": 80}, until="count")
    assert cells(space) == expected
    assert attributes(space)["stages"]["count"]["totals"] == [expected.total()]


@pytest.mark.parametrize("separator", [" ", ",", ";", "\t"])
def test_triples_with_fractions_and_other_separators(build, separator):
    text = "dog bark 0.1\ndog bark 0.2\ncat purr 1e-3\ncat bark 0\n".replace(" ", separator)
    assert cells(build({"a.triples": text}, until="count")) == {("dog", "bark"): 0.3, ("cat", "purr"): 0.001}


@pytest.mark.parametrize("line", ["a\tb\t-1", "a\tb", "a\tb\tmany", "a\tb\tnan"])
def test_a_broken_triple_is_named(build, line):
    with pytest.raises(BigspaceError, match="line 3"):
        build({"a.triples": f"a\tb\t1\n\n{line}\n"})


def test_dask_sees_the_true_size_of_a_large_tally():
    """It refuses a task whose inputs seem larger than the worker's memory."""
    names = pa.array(np.arange(500_000)).cast(pa.string())
    sums = sum_counts([pa.table({"name": names, "count": np.ones(len(names), np.int64)})])
    assert sizeof(sums) < 2 * sums.nbytes
