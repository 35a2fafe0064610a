import gzip
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import SKIP, SPLIT, Parsed, read, write
from support import STORY, cells, corpus_of

import bigspace
from bigspace import BigspaceError

CONLLU = (
    """\
# newdoc id = d1
# meta::year = 1999
# text = Don't go.
1-2 Don't _ _ _ _ _ _ _ _
1 Do do AUX VB _ 3 aux _ _
2 n’t not PART RB _ 3 advmod _ _
3 go _ VERB VB _ 0 root _ SpaceAfter=No
3.1 went go VERB VB _ _ _ 3:conj _
4 . . PUNCT . _ 3 punct _ _

1 # # SYM NN _ 0 root _ _
""".replace(" ", "\t")
    .replace("#\tn", "# n")
    .replace("#\tm", "# m")
    .replace("#\tte", "# te")
)


def test_conllu_has_ranges_empty_nodes_and_comments():
    parsed = read({"a.conllu": CONLLU})
    assert parsed.units() == ["Do n't go .", "#"]
    assert parsed.column("lemma") == ["do", "not", "go", ".", "#"]
    assert parsed.column("head") == [2, 1, 0, -1, 0]
    assert parsed.column("space") == [False, True, False, True, True]
    assert (parsed.level, parsed.documents[0]["id"], parsed.documents[0]["year"]) == ("dependencies", "d1", "1999")


@st.composite
def sentences(draw):
    forms = draw(
        st.lists(st.sampled_from(["a", "é", "#", "<", "<b>", "1", "a b", "&", "long" * 5]), min_size=1, max_size=4)
    )
    return [(form, draw(st.integers(0, len(forms)))) for form in forms]


def some(items):
    return st.lists(items, min_size=1, max_size=3)


CORPORA = some(some(some(sentences())))
PUKWAC = {"corpus.columns": "word,lemma,pos,id,head,deprel"}


def written(corpus):
    """The corpus as CoNLL-U and as vertical text, and its tokens."""
    conllu, vertical, tokens = [], ["<corpus>"], []
    for d, document in enumerate(corpus):
        conllu.append(f"# newdoc id = d{d}")
        vertical.append(f'<text id="d{d}">')
        s = 0
        for p, paragraph in enumerate(document):
            conllu.append("# newpar")
            vertical.append("<p>")
            for sentence in paragraph:
                vertical.append(f'<s n="{s}">')
                for n, (form, head) in enumerate(sentence, 1):
                    conllu.append(f"{n}\t{form}\t{form}!\tX\tX\t_\t{head}\tr{n}\t_\t_")
                    vertical.append(f"{form}\t{form}!\tX\t{n}\t{head}\tr{n}".replace("&", "&amp;"))
                    tokens.append((f"d{d}", p, s, form, f"{form}!", "X", head and head - n, f"r{n}"))
                conllu.append("")
                vertical.append("</s>")
                s += 1
            vertical.append("</p>")
        vertical.append("</text>")
    return {"a.conllu": conllu, "a.vrt": [*vertical, "</corpus>"]}, tokens


@settings(max_examples=60)
@given(CORPORA, st.sampled_from(["a.conllu", "a.vrt"]), st.sampled_from(["\n", "\r\n", "\n\n"]), st.integers(1, 600))
def test_annotation_is_read_as_written_whatever_the_shards(corpus, name, line_end, size):
    files, tokens = written(corpus)
    with patch("bigspace.corpus.sharding.SCAN_STEP", 40):
        parsed = read({name: line_end.join(files[name])}, PUKWAC | {"parse.shard_size": size})
    columns = ("document", "paragraph", "sentence", "form", "lemma", "pos", "head", "relation")
    assert list(zip(*map(parsed.column, columns), strict=True)) == tokens
    assert len(parsed.documents) == len(corpus)


@settings(max_examples=20)
@given(corpus=CORPORA, size=st.integers(50, 600))
def test_an_export_reads_back_the_same(tmp_path_factory, corpus, size):
    folder = write(tmp_path_factory.mktemp("export"), {"a.conllu": "\n".join(written(corpus)[0]["a.conllu"])})
    first = Parsed(folder / "a.conllu", folder / "first", {"parse.shard_size": size})
    bigspace.export_corpus(folder / "first", folder / "b.conllu.gz")
    assert Parsed(folder / "b.conllu.gz", folder / "second").tokens == first.tokens


def test_a_long_document_is_shared_out_and_counted_alike(build):
    files, _ = written([[[[("a", 0), ("b", 1)]]], [[[(f"w{i}", 0), ("c", 1)] for i in range(20)]] * 2, [[[("d", 0)]]]])
    contexts = [{"boundary": "document"}, {}, {"kind": "region", "region": "paragraph"}]
    config = {"context": contexts, "corpus.deduplicate": "documents"}
    corpus = {"a.conllu": "\n".join(files["a.conllu"])}
    assert len(read(corpus, {"parse.shard_size": 300}).shards) > 5
    whole, cut = (cells(build(corpus, config | {"parse.shard_size": size}, until="count")) for size in (300, 10**6))
    assert whole == cut


@pytest.mark.parametrize(
    ("lines", "columns"),
    [
        ("Dogs|bark", ""),
        ("Dogs N|bark V", "pos"),
        ("Dogs dog|bark bark", "lemma"),
        ("Dogs N dog|bark V bark", "lemma pos"),
        ("Dogs dog N|bark bark V", "lemma pos"),
        ("Dogs dog N 1 2 SBJ|bark bark V 2 0 ROOT", "lemma pos head relation"),
    ],
)
def test_usual_vertical_layouts_need_no_setting(lines, columns):
    parsed = read({"a.vrt": "<s>\n" + lines.replace(" ", "\t").replace("|", "\n") + "\n</s>\n"})
    first = {"form": "Dogs", "space": True, "lemma": "dog", "pos": "N", "head": 1, "relation": "SBJ"}
    assert list(parsed.columns) == ["form", "space", *columns.split()]
    assert all(parsed.tokens[0][name] == first[name] for name in parsed.columns)


def test_vertical_text_with_chosen_columns_and_tag():
    text = "<post id='p' by=\"A &amp; B\">\nx\tZorks\t<unknown>\n<g/>\nx\t!\t!\n\nx\tran\trun\n</post>\n"
    parsed = read({"a.vrt": text}, {"corpus.columns": "_,form,lemma", "corpus.document_tag": "post"})
    assert (parsed.units(), parsed.column("lemma")) == (["Zorks !", "ran"], ["Zorks", "!", "run"])
    assert (parsed.column("space"), parsed.documents[0]["by"]) == ([False, True, True], "A & B")


@settings(max_examples=30)
@given(
    some(some(st.tuples(st.text("aé/_", min_size=1), st.sampled_from(["N", "$."])))),
    st.sampled_from("/_"),
    st.integers(1, 50),
)
def test_tagged_text_is_read_as_written(lines, separator, size):
    text = "\n".join(" ".join(separator.join(token) for token in line) for line in lines)
    parsed = read({"a.pos": text}, {"corpus.tag_separator": separator, "parse.shard_size": size})
    assert parsed.units() == [" ".join(form for form, _ in line) for line in lines]
    assert parsed.column("pos") == [tag for line in lines for _, tag in line]


@pytest.mark.parametrize(
    ("name", "text", "line", "left"),
    [
        ("a.conllu", CONLLU.replace("3\taux", "9\taux"), 5, ["#"]),
        ("a.conllu", CONLLU.replace("4\t.", "5\t."), 9, ["#"]),
        ("a.conllu", CONLLU[:-9], 11, ["Do n't go ."]),
        ("a.vrt", "<s>\na\tN\nb\n</s>\n<s>\nc\tN\nd\tV\n</s>", 3, ["c d"]),
        ("a.pos", "a/N\nb/N c\nd/N", 2, ["a", "d"]),
    ],
)
def test_a_broken_sentence_is_named_or_skipped(name, text, line, left):
    with pytest.raises(BigspaceError, match=f"{name}, line {line}: "):
        read({name: text})
    parsed = read({name: text}, SKIP)
    assert (parsed.skipped, parsed.units()) == ([(name, line)], left)


def test_raw_and_annotated_files_keep_the_columns_that_both_have():
    parsed = read({"a.conllu": CONLLU, "b.txt": "x y", "c.pos": "z/N"}, SPLIT)
    assert (parsed.units(), parsed.columns) == (["Do n't go .", "#", "x y", "z"], ("form", "space"))


@pytest.mark.parametrize(
    ("name", "counts"), [("en_ewt-ud-dev.conllu", (318, 2001, 25_147)), ("tagesschau-mini.vrt.gz", (169, 5253, 84_881))]
)
def test_real_corpora_have_their_published_sizes(shared_data, tmp_path, name, counts):
    parsed = Parsed(shared_data / "formats" / name, tmp_path, {"parse.shard_size": "100kB"})
    assert (len(parsed.documents), len(parsed.units()), len(parsed.tokens)) == counts


def test_a_parsed_corpus_gives_the_same_counts_after_export(build, tmp_path):
    config = {"context": [{}, {"kind": "dependency"}], "terms.unit": "lemma_pos", "terms.entities": "merge"}
    space = build({"a.txt": STORY, "b.txt": "The dogs slept."}, config | {"parse.level": "entities"}, until="count")
    bigspace.export_corpus(space, tmp_path / "a.conllu")
    assert cells(build(tmp_path / "a.conllu", config, until="count")) == cells(space)
    bigspace.export_corpus(corpus_of(space), tmp_path / "a.txt.gz", unit="lemma")
    lines = gzip.decompress((tmp_path / "a.txt.gz").read_bytes()).decode().splitlines()
    assert (lines[0], lines[-1]) == ("the dog chase the cat .", "the dog sleep .")


def test_an_export_overwrites_no_input(tmp_path):
    write(tmp_path, {"a.txt": "a b", "mine.txt": "keep"})
    Parsed(tmp_path / "a.txt", tmp_path / "parsed", SPLIT)
    with pytest.raises(BigspaceError, match="made from"):
        bigspace.export_corpus(tmp_path / "parsed", tmp_path / "a.txt", force=True)
    with pytest.raises(BigspaceError, match="--force"):
        bigspace.export_corpus(tmp_path / "parsed", tmp_path / "mine.txt")
    with pytest.raises(BigspaceError, match="no lemmas"):
        bigspace.export_corpus(tmp_path / "parsed", tmp_path / "b.txt", unit="lemma")
    assert ((tmp_path / "a.txt").read_text(), (tmp_path / "mine.txt").read_text()) == ("a b", "keep")
