"""Reading test sets, as they are published and as users save their own."""

import pytest

from bigspace import BigspaceError
from bigspace.evaluation.norms import Norms
from bigspace.evaluation.options import Options
from bigspace.evaluation.reading import read


@pytest.fixture
def parsed(tmp_path):
    def run(text, **options):
        (tmp_path / "set.txt").write_bytes(text.encode())
        return read(tmp_path / "set.txt", Options.of(options))

    return run


def test_every_published_file_has_its_published_size(shared_data):
    found = {each.name: each for each in read(shared_data / "eval", Options())}
    sizes = {
        name: (type(each).__name__, each.pairs["stimulus"].nunique() if isinstance(each, Norms) else len(each.items))
        for name, each in found.items()
    }
    assert sizes == {
        "questions-words.txt": ("Analogies", 19544),
        "eat_stimulus_response.tsv.gz": ("Norms", 8210),
        "USF": ("Norms", 5018),
        "spp_assoc-related.csv": ("Ratings", 1661),
        "spp_assoc-unrelated.csv": ("Ratings", 1661),
        "spp_assoc-related.csv+spp_assoc-unrelated.csv:choice": ("Choice", 1658),
        "ESSLLI08_Nouns.tsv": ("Clustering", 44),
        "ap.csv": ("Clustering", 402),
        "battig.csv": ("Clustering", 5231),
        "bless.csv": ("Clustering", 200),
        "esslli2008_verbs.csv": ("Clustering", 45),
        "BLESS.txt": ("Relations", 26554),
        "cogalex5_test.tsv": ("Relations", 3054 + 4260),
        "EN-RG-65.txt": ("Ratings", 65),
        "MEN_dataset_lemma_form.dev": ("Ratings", 2000),
        "MEN_dataset_lemma_form.test": ("Ratings", 1000),
        "MEN_dataset_lemma_form_full": ("Ratings", 3000),
        "MEN_dataset_natural_form_full": ("Ratings", 3000),
        "SimLex-999.txt": ("Ratings", 999),
        "SimVerb-3000-test.txt": ("Ratings", 3000),
        "SimVerb-3500.txt": ("Ratings", 3500),
        "SimVerb-500-dev.txt": ("Ratings", 500),
        "wordsim353_combined.tab": ("Ratings", 353),
        "wordsim353_relatedness.txt": ("Ratings", 252),
        "wordsim353_similarity.txt": ("Ratings", 203),
    }
    assert found["SimLex-999.txt"].items.iloc[0].tolist() == ["old", "new", "A", 1.58]
    assert found["questions-words.txt"].items["section"].nunique() == 14
    assert found["BLESS.txt"].items.iloc[0, :3].tolist() == ["alligator-n", "aggressive-j", "ATTRI"]


@pytest.mark.parametrize(
    "text",
    [
        "cat\tdog\t7.5\nnull\tNA\t1\ncar\tbus\t6\n",
        "cat dog 7.5\r\n\r\nnull  NA 1\r\ncar bus 6",
        "\ufeffWord 1;Word 2;Rating\ncat;dog;7,5\n;;\nnull;NA;1\ncar;bus;6\n",
        'My ratings of 2020\n\nleft,right,judged\n"cat","dog","7.5"\nnull,NA,1\ncar,bus,6\n',
        "id,prime,target,sd,mean\n1,cat,dog,0.1,7.5\n2,null,NA,0.2,1\n3,car,bus,0.1,6\n",
        "1\tcat\tdog\t7.5\n2\tnull\tNA\t1\n3\tcar\tbus\t6\n",
        "# a comment\n# Word 1\tWord 2\tHuman (mean)\ncat\tdog\t7.5\nnull\tNA\t1\ncar\tbus\t6\n",
        "Word 1\tWord 2\tHuman (mean)\t1\t2\ncat\tdog\t7.5\t7\t8\nnull\tNA\t1\t1\t1\ncar\tbus\t6\t5\t7\n",
    ],
)
def test_ratings_however_they_are_saved(parsed, text):
    (dataset,) = parsed(text)
    assert dataset.items.to_numpy().tolist() == [["cat", "dog", 7.5], ["null", "NA", 1], ["car", "bus", 6]]


@pytest.mark.parametrize("columns", ["y,x,late", "2,1,4"])
def test_columns_can_be_named(parsed, columns):
    (dataset,) = parsed("x,y,early,late\ncat,dog,1,2\ncar,bus,3,4\n", columns=columns)
    assert dataset.items.to_numpy().tolist() == [["dog", "cat", 2], ["bus", "car", 4]]


@pytest.mark.parametrize(
    "text",
    [
        "big | large | red | old | wet\nfast | quick | sad | dry | tall\n",
        "target,correct,distract1,distract2,distract3\nbig,large,red,old,wet\nfast,quick,sad,dry,tall\n",
        "question,a,b,c,d,answer\nbig,red,large,old,wet,B\nfast,sad,dry,tall,quick,d\n",
        "question,a,b,c,d,answer\nbig,red,large,old,wet,2\nfast,sad,dry,tall,quick,4\n",
        "word,option1,option2,option3,option4,answer\nbig,red,large,old,wet,large\nfast,sad,dry,tall,quick,quick\n",
    ],
)
def test_layouts_of_multiple_choice(parsed, text):
    (dataset,) = parsed(text)
    assert list(map(" ".join, dataset.items.to_numpy())) == ["big large red old wet", "fast quick sad dry tall"]


@pytest.mark.parametrize(
    ("text", "task"),
    [
        ("word\tsynonym\nbig\tlarge\nbig\thuge\nlarge\tbig\n", None),
        ("word\tsynonyms\nbig\tlarge, huge\nlarge\tbig\n", None),
        ("synonym,word,note\nlarge,big,seen\nhuge,big,\nbig,large,seen\n", None),
        ("big,large,huge\nlarge,big\nlonely\n", "thesaurus"),
        ("big large huge\nlarge big\n", "thesaurus"),
    ],
)
def test_layouts_of_a_thesaurus(parsed, text, task):
    (dataset,) = parsed(text, task=task)
    assert dataset.items.to_numpy().tolist() == [["big", "large"], ["big", "huge"], ["large", "big"]]


def test_wordnets_own_files(parsed):
    text = "  1 A notice\n00000001 00 s 02 Big(a) 0 large 1 001 & 00000002 a 0000 | of size\n"
    text += "00000002 00 a 01 red 0 000 |\n"
    (dataset,) = parsed(text)
    assert dataset.items.to_numpy().tolist() == [["big", "large", "a"], ["large", "big", "a"]]


def test_the_fast_table_is_split_by_norm_and_half(parsed):
    header = "norm,stimulus,FIRST,n_first,in_test,stimulus.lemma,FIRST.lemma,HAPAX.lemma,RANDOM.lemma\n"
    rows = "USF,cats,dogs,9,TRUE,cat_N,dog_N,fur_N,tax_N\nUSF,x,y,8,FALSE,a_N,b_N,c_N,d_N\n"
    rows += "EAT,x,y,7,TRUE,e_N,f_N,g_N,h_N\n"
    eat, usf = parsed(header + rows)
    assert (eat.name, usf.name) == ("set.txt:EAT", "set.txt:USF")
    assert usf.items.to_numpy().tolist() == [["cat_N", "dog_N", "fur_N", "tax_N"]]
    assert len(parsed(header + rows, split="all")[1].items) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("word1,word2,score\n", "no items"),
        ("cat dog 1\ncar bus 2\nsun moon high\n", "line 3: 'high' is not a number"),
        ("cat dog 1x\ncar bus 2\nsun moon 3\n", "line 1: '1x' is not a number"),
        ("cat;dog;1.5\ncar;bus;1,250\n", "line 2: '1,250'"),
        ("cat,dog,1\ncar,,2\n", "line 2: word2 is empty"),
        ("cat,dog,1,5\ncar,bus,2,5\n", "write it as 7.5"),
        ("cat\tdog\t1\t5\ncar\tbus\t2\t5\n", "--columns"),
        ("cat dog\ncar bus\n", "--task"),
        ("man king woman queen\nbig small hot cold\n", "--task"),
        (": family\nman king woman queen\nboy girl son\n", "line 3: an analogy has 4 words"),
        ("word,class\ncat,animal\ndog,\ncar,thing\n", "line 3: the word has no class"),
        ("stimulus,response,count\ncat,dog,0.5\n", "is no count"),
        ("Some of CUE, Some of RESPONSE, Some of PROBAB\nCAT, FUR, .008\n", "Cue_Target_Pairs"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_explained(parsed, text, message):
    with pytest.raises(BigspaceError, match=message):
        parsed(text)
