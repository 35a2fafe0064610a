"""How tokens become terms, and which text is counted. A word-by-document row's sum is the word's frequency."""

import itertools
import json
from collections import Counter

import pytest
import Stemmer
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXACT, STORY, array, attributes, cells, corpus_of, row, token_rows, words

from bigspace import BigspaceError


def frequencies(space):
    return dict(zip(words(space), array(space, "terms/frequency").tolist(), strict=True))


@pytest.fixture(scope="module")
def story(build):
    space = build({"a.txt": STORY}, {"parse.level": "entities"}, until="parse")
    tokens = [token for token in token_rows(space) if token["form"] not in ".,:"]
    return tokens, lambda config, until="vocabulary": build(corpus_of(space), config, until=until)


@pytest.mark.parametrize(
    ("unit", "spell"),
    [
        ("form", lambda token: token["form"]),
        ("lower", lambda token: token["form"].lower()),
        ("stem", lambda token: Stemmer.Stemmer("english").stemWord(token["form"].lower())),
        ("lemma", lambda token: token["lemma"].lower()),
        ("lemma_pos", lambda token: f"{token['lemma'].lower()}_{token['pos']}"),
    ],
)
def test_units_and_their_order(story, unit, spell):
    tokens, build = story
    space, expected = build({"terms.unit": unit}), Counter(map(spell, tokens))
    assert frequencies(space) == expected
    assert words(space) == sorted(expected, key=lambda word: (-expected[word], word))


def test_pos_filters_choose_tokens_and_move_no_position(story):
    tokens, build = story
    window = {"context.left": 1, "context.right": 1, "context.boundary": "document"}
    space = build(window | {"terms.pos": "content", "features.pos": ["det", "ADP"], "features.unit": "form"}, "count")
    content = ("NOUN", "PROPN", "VERB", "ADJ", "ADV")
    assert cells(space) == Counter(
        (a["lemma"].lower(), b["form"])
        for pair in itertools.pairwise(tokens)
        for a, b in (pair, pair[::-1])
        if a["pos"] in content and b["pos"] in ("DET", "ADP")
    )
    assert attributes(space)["stages"]["count"]["totals"] == [2 * (len(tokens) - 1)]
    assert dict(zip(words(space), array(space, "terms/pos"), strict=True))["dog"] == "NOUN"


def test_stop_lists_word_lists_and_punctuation(story, tmp_path):
    _, build = story
    assert {"the", "be", "it"} <= set(words(build({}))) - set(words(build({"terms.stopwords": True})))
    (tmp_path / "list.txt").write_bytes(b"\xef\xbb\xbf# pets\r\nDog \r\n\r\ncat\t3\r\n")
    assert set(words(build({"terms.list": tmp_path / "list.txt"}))) == {"dog", "cat"}
    assert words(build({"terms.list": ["dog"], "terms.unit": "lemma_pos"})) == ["dog_NOUN"]
    assert "The" not in words(build({"terms.stopwords": ["the"], "terms.unit": "form"}))
    assert frequencies(build({"terms.punctuation": True}))[","] == 2


def test_class_tags(story):
    _, build = story
    found = frequencies(build({"terms.classes": ["number", "date", "time", "measure", "url"]}))
    tags = {word: count for word, count in found.items() if word.startswith("<")}
    assert tags == {"<date>": 1, "<time>": 1, "<measure>": 2, "<url>": 1, "<number>": 1}
    assert not {"january", "pm", "km", "$"} & set(found)
    assert frequencies(build({"terms.classes": "number"}))["<number>"] == 5


def test_entities(story):
    _, build = story
    merged, typed = (frequencies(build({"terms.entities": how})) for how in ("merge", "type"))
    assert (merged["new_york"], merged["mary_smith"], typed["<GPE>"], typed["<PERSON>"]) == (1, 1, 1, 1)
    assert "york" not in merged | typed
    space = build({"terms.entities": "merge", "context.kind": "dependency"}, "count")
    assert row(space, "new_york") == {"dobj-1/visit": 1}


def test_particles_and_listed_multiwords_match_inflected_text(story):
    _, build = story
    found = frequencies(build({"terms.particles": True, "terms.multiwords": ["chase cat", "New York"]}))
    assert (found["pick_up"], found["chase_cat"], found["new_york"]) == (1, 1, 1)
    assert not {"pick", "up"} & set(found)


@settings(max_examples=15)
@given(
    st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=10), min_size=1, max_size=5),
    st.lists(st.lists(st.sampled_from("abc"), min_size=2, max_size=4), min_size=1, max_size=4),
)
def test_multiwords_are_matched_longest_first_from_the_left(build, lines, phrases):
    expected = Counter()
    for rest in lines:
        while rest:
            length = max((len(phrase) for phrase in phrases if rest[: len(phrase)] == phrase), default=1)
            expected["_".join(rest[:length])] += 1
            rest = rest[length:]
    config = EXACT | {"terms.multiwords": list(map(" ".join, phrases))}
    assert frequencies(build({"a.txt": "\n".join(map(" ".join, lines))}, config, until="vocabulary")) == expected


@settings(max_examples=15)
@given(
    st.lists(st.lists(st.sampled_from(["a b", "b a", "a b c", "d"]), min_size=1, max_size=3), min_size=2, max_size=7),
    st.sampled_from(["documents", "sentences"]),
    st.sampled_from([None, 3]),
)
def test_duplicates_are_dropped_across_files_and_shards(build, texts, unit, shard_size):
    units = ["\n".join(text) for text in texts] if unit == "documents" else [line for text in texts for line in text]
    corpus = {f"{i}.txt": "\n".join(text) for i, text in enumerate(texts)}
    space = build(corpus, EXACT | {"corpus.deduplicate": unit, "parse.shard_size": shard_size}, until="vocabulary")
    assert frequencies(space) == Counter(" ".join(set(units)).split())
    assert attributes(space)["stages"]["vocabulary"]["duplicates"] == len(units) - len(set(units))


RECORDS = [
    {"text": "a", "year": 1850, "party": "Whig", "spoken": True},
    {"text": "b", "year": 1950, "party": "Democratic", "spoken": False},
    {"text": "c", "year": 2000, "first name": "George"},
]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("year >= 1900", "bc"),
        ("1800 < year < 2000 and not spoken", "b"),
        ("party in ['Whig', 'Tory'] or field('first name') == 'George'", "ac"),
        ("party != 'Whig'", "b"),
        ("'emo' in party", "b"),
        ("spoken == true", "a"),
    ],
)
@pytest.mark.parametrize("shard_size", [None, 10])
def test_where_selects_documents(build, condition, expected, shard_size):
    config = EXACT | {"corpus.where": condition, "parse.shard_size": shard_size}
    assert words(build({"a.jsonl": "\n".join(map(json.dumps, RECORDS))}, config, until="vocabulary")) == list(expected)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"corpus.where": "yaer > 3"}, "no document has a field 'yaer'.*year"),
        ({"corpus.where": "year = 3"}, "not a condition"),
        ({"corpus.where": "__import__('os').getcwd()"}, "not a condition"),
        ({"corpus.where": "year > 3000"}, "selects no text"),
        ({"corpus.where": "year > 'x'"}, "different types"),
        ({"terms.unit": "lemma"}, "parse.level = lemmas"),
        ({"context.kind": "dependency"}, "parse.level = dependencies"),
        ({"terms.min_count": 9}, "vocabulary is empty.*now 9"),
        ({"terms.list": "no-such-file.txt"}, "terms.list takes a file.*Cannot read"),
        ({"terms.unit": "stem", "terms.language": "xx"}, "No Snowball stemmer"),
    ],
)
def test_settings_that_cannot_work_say_why(build, config, message):
    with pytest.raises(BigspaceError, match=message):
        build({"a.jsonl": "\n".join(map(json.dumps, RECORDS))}, EXACT | config)
