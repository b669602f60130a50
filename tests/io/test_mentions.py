import subprocess
import sys

import pandas as pd
import pytest

from sklearn_sglove import io

from ..parses import SIBLINGS, parsed, spacy


def test_the_table_has_the_columns_of_a_coreference_file():
    table = io.mentions(parsed(SIBLINGS), document="tale")
    assert table.iloc[:, :6].to_dict("list") == {
        "document": ["tale"] * 5,
        "sentence": [0, 0, 0, 1, 1],
        "start": [0, 2, 2, 5, 7],
        "end": [1, 4, 3, 6, 8],
        "text": ["Ann", "her brother", "her", "She", "him"],
        "entity": [None] * 5,
    }
    assert table["gender"].fillna("").tolist() == ["female", "", "female", "female", "male"]
    assert table["subject"].fillna(-1).tolist() == [-1, 0, 0, -1, 5]
    assert set(table["animacy"]) == {"person"}


@pytest.mark.parametrize(
    ("sentence", "texts"),
    [
        (
            "Ann/NNP/nsubj/3 and/CC/cc/0 Bob/NNP/conj/0 left/VBD/ROOT/3",
            ["Ann and Bob", "Ann", "Bob"],
        ),
        (
            "the/DT/det/1 Lees/NNPS/poss/4 '/POS/case/1 tea/NN/compound/4 pot/NN/ROOT/4",
            ["the Lees ' tea pot", "the Lees '"],
        ),
        (
            "a/DT/det/1 fish/NN/ROOT/1 (/-LRB-/punct/1 cod/NN/appos/1 )/-RRB-/punct/1 !/./punct/1",
            ["a fish ( cod )", "cod"],
        ),
        (
            "this/DT/nsubj/1 is/VBZ/ROOT/1 \n/_SP/dep/1 what/WP/attr/1 good/JJ/acomp/1",
            ["this"],
        ),
    ],
)
def test_boundaries(sentence, texts):
    assert io.mentions(parsed([sentence]))["text"].tolist() == texts


def test_a_quotation_that_resumes_keeps_its_number_and_has_its_speaker():
    said = (
        "\"/``/punct/4 I/PRP/nsubj/2 go/VBP/ccomp/4 \"/''/punct/4 said/VBD/ROOT/4 Bob/NNP/nsubj/4"
    )
    doc = parsed([f"{said} “/``/punct/4 me/PRP/dobj/4 ”/''/punct/4", said])
    table = io.mentions(doc)
    assert table["quote"].fillna(-1).tolist() == [0, -1, 0, 1, -1]
    assert table["outer_subject"].dropna().tolist() == [5, 14]


def test_a_name_lends_its_gender_to_the_surname_and_its_word_to_the_acronym():
    doc = parsed(
        [
            "Mary/NNP/compound/1 Okoro/NNP/ROOT/1",
            "Okoro/NNP/ROOT/0",
            "Water/NNP/compound/1 Board/NNP/ROOT/1",
            "WB/NNP/ROOT/0",
        ]
    )
    table = io.mentions(doc)
    assert table["gender"][:2].tolist() == ["female", "female"]
    assert table["lemma"].tolist() == ["okoro", "okoro", "board", "board"]


def test_true_clusters_are_matched_by_their_words_or_else_their_head():
    doc = parsed(SIBLINGS)
    doc.spans["coref_clusters_1"] = [doc[0:1], doc[5:6]]
    doc.spans["coref_clusters_2"] = [doc[3:4], doc[7:8]]
    doc.spans["other"] = [doc[2:3], doc[5:6]]
    entities = io.mentions(doc)["entity"].tolist()
    assert entities[:2] == entities[3:] == [0, 1]
    assert entities[2] > 1


def test_a_chain_of_phrases_makes_no_quadratic_text():
    links = " ".join(f"of/IN/prep/{k} ends/NNS/pobj/{k + 1}" for k in range(0, 600, 2))
    table = io.mentions(parsed([f"ends/NNS/ROOT/0 {links}"]))
    assert len(table) == 301
    assert (table["end"] - table["start"]).max() <= 80


@pytest.mark.parametrize("role", ["nsubj", "appos"])
def test_a_word_with_many_children_is_not_read_again_for_each(role):
    class Counting(spacy.tokens.Doc):
        n_reads = 0

        def __getitem__(self, key):
            Counting.n_reads += 1
            return super().__getitem__(key)

    n = 500
    tags, deps = ["NN"] * (n + 1), ["ROOT", *[role] * n]
    doc = Counting(
        spacy.blank("en").vocab, ["milk"] * (n + 1), tags=tags, deps=deps, heads=[0] * (n + 1)
    )
    assert len(io.mentions(doc)) == n + 1
    assert n < Counting.n_reads < 50 * n


def test_a_text_without_mentions_has_all_columns():
    columns = io.mentions(parsed(SIBLINGS)).columns
    for doc in spacy.blank("en")(""), parsed(["Go/VB/ROOT/0"]):
        assert io.mentions(doc).columns.equals(columns)
        assert io.mentions(doc).empty


@pytest.mark.parametrize("name", [2**60 + 1, "tale", ("tale", 1)])
def test_a_text_without_mentions_spoils_no_joined_table(name):
    doc = parsed(SIBLINGS)
    doc.spans["coref_clusters_1"] = [doc[0:1], doc[5:6]]
    table = io.mentions(doc, document=name)
    joined = pd.concat([table, io.mentions(parsed(["Go/VB/ROOT/0"]), document=name)])
    assert joined["document"].tolist() == [name] * 5
    assert joined.select_dtypes("number").equals(table.select_dtypes("number"))


def test_the_tag_of_white_space_does_not_pass_for_a_tagger():
    with pytest.raises(ValueError, match="needs the tagger"):
        io.mentions(parsed(["\n/_SP/dep/1 Ann//nsubj/2 left//ROOT/2"]))
    assert io.mentions(parsed(["\n/_SP/ROOT/0"])).empty


def test_documents_that_cannot_be_read():
    with pytest.raises(ValueError, match="python -m spacy download en_core_web_sm"):
        io.mentions(spacy.blank("en")("Ann left."))
    with pytest.raises(ValueError, match="English pipeline of spaCy"):
        io.mentions(parsed(["See/VB/root/0 it/PRP/obj/0"]))
    with pytest.raises(ValueError, match="English only"):
        io.mentions(parsed(SIBLINGS, spacy.blank("de").vocab))
    for other in ["Ann left."], parsed(SIBLINGS)[:3]:
        with pytest.raises(TypeError, match="must be a spaCy Doc"):
            io.mentions(other)


@pytest.mark.parametrize(
    ("hide", "command"),
    [
        ("sys.modules['spacy'] = None", "pip install spacy"),
        ("import spacy; spacy.util.is_package = lambda name: False", "spacy download en_core"),
    ],
)
def test_the_error_has_the_install_command(hide, command):
    code = f"import sys; {hide}; from sklearn_sglove import io; io.mentions('Ann left.')"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert command in run.stderr.splitlines()[-1]
