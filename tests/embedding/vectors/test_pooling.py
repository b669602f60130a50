"""The default pooling, and the queries that weigh words as it does."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe, WordVectors
from tests.stored.cases import CASES, unpickle
from tests.stored.write import read

THINGS = ["guitar", "piano", "onion", "tomato", "horse", "bicycle"]
VERBS = ["playing", "playing", "slicing", "slicing", "riding", "riding"]
TEXTS = [
    f"the {who} is {verb} the {thing} in the {place}"
    for who in ("man", "woman", "boy", "girl")
    for verb, thing in zip(VERBS, THINGS, strict=True)
    for place in ("park", "street", "garden")
]


def fit(texts=TEXTS, **options):
    glove = SimplerGloVe(**{"n_components": 10, "random_state": 0, **options})
    return make_pipeline(CooccurrenceVectorizer(), glove).fit(texts)


@pytest.fixture(scope="module")
def model():
    return fit()


def reference(words):
    """Return each word's weighted vector, and the whitening."""
    V, p = words.vectors.astype(float), words.word_counts / words.word_counts.sum()
    lengths = np.linalg.norm(V, axis=1)
    U = V * (np.sqrt(np.log(1 + 1 / p)) / np.maximum(lengths, np.median(lengths)))[:, None]
    moment = U.T @ (p[:, None] * U)
    return U, np.linalg.inv(moment / moment.diagonal().mean() + 2 * np.eye(V.shape[1]))


def test_vectors_importance_and_keywords_follow_the_reference(model):
    words, text = model[-1].word_vectors_, "the man is playing the guitar guitar"
    U, whitening = reference(words)
    counts = model[0].transform([text]).toarray()[0]
    tf = np.where(counts > 0, 1 + np.log(counts.clip(1)), 0)
    (expected,) = normalize([tf @ U @ whitening])
    assert_allclose(model.transform([text])[0], expected, atol=1e-5)
    assert_allclose(words.importance(), np.linalg.norm(U, axis=1), rtol=1e-5)
    assert words.importance("the") == words.importance(["man", "the"])[1] == words.importance()[0]
    scores = dict(zip(words.words[counts > 0], (U @ whitening @ expected)[counts > 0], strict=True))
    found = words.keywords(text)
    assert dict(found) == pytest.approx(scores, abs=1e-5)
    assert [word for word, _ in found] == sorted(scores, key=scores.get, reverse=True)
    assert words.keywords(text.split(), 2) == found[:2]
    assert words.keywords("unknown") == []


def test_content_words_outweigh_stop_words(model):
    words = model[-1].word_vectors_
    assert words.importance(THINGS).min() > words.importance(["the", "is", "in"]).max()
    assert {words.keywords(text, 1)[0][0] for text in TEXTS}.isdisjoint({"the", "is", "in"})
    a, b, c = model.transform(
        ["the man is playing the guitar", "playing guitar", "the girl is in the"]
    )
    assert a @ b > a @ c


@pytest.mark.parametrize("pooling", ["information", "idf", "mean", "sum"])
@pytest.mark.parametrize("norm", ["l2", None])
def test_a_served_text_gets_the_vector_of_training(pooling, norm, tmp_path):
    model = fit([*TEXTS, "alone"], pooling=pooling, norm=norm, subwords=(3, 5))
    texts = ["the man is playing the guitar", "a giutar and bicycles", "alone", "", "?"]
    model[-1].word_vectors_.save(tmp_path / "words")
    served = WordVectors.load(tmp_path / "words", mmap=True).as_transformer()
    assert_allclose(served.transform(texts), model.transform(texts), atol=1e-6)
    assert_allclose(served.transform(texts[1:2])[0], model.transform(texts)[1], atol=1e-6)


def test_a_stored_model_keeps_its_pooling_and_hands_it_to_its_vectors():
    models = [unpickle(data) for name, data in read("0.2.0").items() if name.endswith(".pickle")
              and name.startswith(("glove", "pipeline")) and name[:-7] in CASES]  # fmt: skip
    models = [m for m in models if isinstance(m, SimplerGloVe) and hasattr(m, "word_vectors_")]
    assert {"idf", "mean"} <= {model.pooling for model in models}
    for model in models:
        if model.context_ == "window":
            tokens = [list(model.word_vectors_)[:5]]
            expected = model.transform(CooccurrenceVectorizer().fit_transform(tokens))
            served = model.word_vectors_.as_transformer(vectorizer=CooccurrenceVectorizer())
            assert_allclose(served.transform(tokens), expected, atol=1e-6)


@pytest.mark.parametrize("subwords", [None, (3, 6)])
def test_categories_of_one_word_differ(subwords):
    alone = ["nurse", "teacher", "plumber"]
    model = fit([*alone, "police officer", "fire officer"] * 5, n_components=100, subwords=subwords)
    vectors = model.transform([*alone, "fire officer"])
    assert_allclose(vectors @ vectors.T, np.eye(4), atol=0.6)
    if subwords:
        assert (model.transform(["nursse"]) @ vectors.T).argmax() == 0


def test_a_column_with_nothing_but_categories():
    colours = pd.DataFrame({"colour": ["red", "green", "blue"] * 3})
    with pytest.warns(UserWarning, match="taken as categories"):
        model, again = fit(colours, n_components=100), fit(colours[1:3], n_components=100)
    vectors = model.transform(colours[:3])
    assert_allclose(vectors @ vectors.T, np.eye(3), atol=0.3)
    assert model[-1].word_vectors_.most_similar("red") == []
    assert again.transform(colours[1:2])[0] @ vectors[1] > 0.9


def test_several_columns_of_text_are_one_text_a_row():
    table = pd.DataFrame({"title": THINGS * 12, "body": TEXTS, "year": 2020})
    table.loc[3, "title"] = None
    joined = [" ".join(str(cell) for cell in row if not pd.isna(cell)) for row in table.to_numpy()]
    glove = SimplerGloVe(10, random_state=0)
    columns = make_column_transformer((make_pipeline(CooccurrenceVectorizer(), glove), list(table)))
    expected = fit(joined).transform(joined)
    assert_array_equal(columns.fit_transform(table), expected)
    short = pd.DataFrame({"title": ["piano"], "body": ["boy"], "year": 2020})
    served = columns.transformers_[0][1][-1].word_vectors_.as_transformer()
    for each in columns, served:
        assert_allclose(each.transform(short), fit(joined).transform(["piano boy 2020"]), atol=1e-6)


def test_subwords_are_stored_compactly():
    words = fit(n_components=500, subwords=(3, 6))[-1].word_vectors_
    stored = pickle.dumps(words)
    assert len(stored) < 2 * words.vectors.nbytes
    assert len(pickle.dumps(pickle.loads(stored))) == len(stored)
    assert_array_equal(pickle.loads(stored)["slicings"], words["slicings"])


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([["green tea cup", "red paper bag"], ["red paper bag", "green tea cup"]]),
        pd.DataFrame({"tea": [2, 0, 0, 1], "jam": [1, 0, 2, 0], "saw": [0, 3, 1, 0]}),
    ],
)
def test_a_served_row_of_a_table_of_items_gets_the_vector_of_its_fit(table):
    model = fit(table)
    served = model[-1].word_vectors_.as_transformer()
    rows = [served.transform(table[k : k + 1])[0] for k in range(len(table))]
    assert_allclose(rows, model.transform(table), atol=1e-6)


def test_a_vector_that_is_assigned_to_a_lone_word_is_used_as_it_is():
    model = fit([*TEXTS, "solo"], pooling="mean", norm=None)
    words = model[-1].word_vectors_
    words.vectors = 2 * words.vectors
    assert model.transform(["solo"]).any()
    words.vectors = np.ones_like(words.vectors)
    assert_allclose(model.transform(["solo"]), 1)
