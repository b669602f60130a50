import pickle
import re
from importlib.resources import files

import pandas as pd
import pytest
from sklearn.base import clone

from sklearn_sglove import io, load_coreference_model

from ...parses import SIBLINGS, clusters, parsed, spacy

FOUND = [["Ann", "her", "She"], ["her brother", "him"]]


@pytest.fixture
def nlp():
    nlp = spacy.blank("en")
    nlp.add_pipe("sglove_coreference")
    return nlp


@pytest.fixture(scope="module")
def english():
    nlp = pytest.importorskip("en_core_web_sm").load()
    nlp.add_pipe("sglove_coreference")
    return nlp


def test_every_way_to_call_the_model_agrees():
    model, table = load_coreference_model(), io.mentions(parsed(SIBLINGS))
    labels = [0, 1, 0, 0, 1]
    assert model.cluster(table).tolist() == clone(model).fit_predict(table).tolist() == labels
    assert model.stream().add(table).tolist() == labels
    both = pd.concat([table, table.assign(document="other")])
    assert model.predict(both).tolist() == labels + [label + 2 for label in labels]


def test_the_component_replaces_its_own_spans_only(nlp):
    doc = parsed(SIBLINGS, nlp.vocab)
    doc.spans["mine"], doc.spans["coref_clusters_7"] = [doc[:1]], [doc[:2]]
    assert list(nlp(doc).spans) == ["mine", "coref_clusters_1", "coref_clusters_2"]
    assert clusters(doc)[1:] == FOUND
    assert not nlp("").spans


def test_further_training_is_saved_with_the_pipeline(nlp, tmp_path):
    doc = parsed(SIBLINGS, nlp.vocab)
    doc.spans["coref_clusters_1"] = [doc[0:1], doc[2:3]]
    table = pd.concat(io.mentions(doc, document=name) for name in range(100))
    model = nlp.get_pipe("sglove_coreference").clusterer
    model.set_params(learning_rate=3).fit(table, table["entity"])
    nlp.to_disk(tmp_path)
    fresh = spacy.blank("en")
    fresh.add_pipe("sglove_coreference")
    assert clusters(fresh(parsed(SIBLINGS, fresh.vocab))) == FOUND
    copies = spacy.load(tmp_path), fresh.from_bytes(nlp.to_bytes()), pickle.loads(pickle.dumps(nlp))
    for copy in copies:
        assert clusters(copy(parsed(SIBLINGS, copy.vocab))) == [["Ann", "her"]]


def test_a_name_keeps_its_cluster_from_section_to_section(nlp, monkeypatch):
    filler = [f"word{k}/NN/ROOT/0 ././punct/0" for k in range(150)]
    sentences = [*SIBLINGS, *filler, *SIBLINGS]
    for size in 39, 52, 79, 1000:
        monkeypatch.setattr("sklearn_sglove._spacy.SECTION", size)
        assert clusters(nlp(parsed(sentences, nlp.vocab)))[0] == FOUND[0] * 2


def test_the_file_is_small_and_holds_no_sentence():
    folder = files("sklearn_sglove.linking._left_link._models")
    content = (folder / "coreference.sglove").read_bytes()
    assert len(content) < 2_000_000
    assert not re.search(rb"[A-Za-z]{2,}( [A-Za-z]{2,}){2}", content)
    assert "OntoGUM" in (folder / "NOTICE.txt").read_text()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ann met her brother. She hugged him.", FOUND),
        ("Mia and Leo built a raft. They sank it.", [["Mia and Leo", "They"], ["a raft", "it"]]),
        ("Tom Reed rang.\n\n  Reed said he was late.", [["Tom Reed", "Reed", "he"]]),
        ("Hi Tom,\n\nI read it. I am glad.", [["I", "I"]]),
        (" \n", []),
    ],
)
def test_plain_text(english, text, expected):
    assert clusters(english(text)) == expected


# spaCy forks, and the test runner has threads.
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_several_processes(english):
    texts = ["Ann met her brother. She hugged him.", "", "Tom lost his hat."] * 2
    found = [clusters(doc) for doc in english.pipe(texts, n_process=2, batch_size=1)]
    assert found == [FOUND, [], [["Tom", "his"]]] * 2
