from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe
from sklearn_sglove.pairs import Similarity
from tests.pairs.common import all_pairs, column, fit, load, reference, values

TEXTS = ["red fox", "red red hen", "blue fox and hen", "?", "fox"]


def cosines(vectors):
    empty = np.asarray(abs(vectors).sum(axis=1)).ravel() == 0
    cosine = cosine_similarity(vectors)
    return reference(lambda i, j: (cosine[i, j], empty[i] or empty[j]), len(cosine))


@pytest.mark.parametrize("train_as", [np.array, sp.csr_array])
@pytest.mark.parametrize("given_as", [np.array, sp.csc_matrix, lambda X: X * 1e200])
def test_cosine_of_a_matrix(train_as, given_as):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(15, 30)) * (rng.random((15, 30)) < 0.3)
    X[3] = 0
    assert_allclose(values(Similarity(), given_as(X), train_as(X)), cosines(X), atol=1e-6)


def test_text_reaches_a_vectorizer_as_documents():
    vectorizer = TfidfVectorizer()
    found = values(Similarity("a", vectorizer), column([*TEXTS, None]))
    assert not hasattr(vectorizer, "vocabulary_")
    assert_allclose(found, cosines(vectorizer.fit(TEXTS).transform([*TEXTS, ""])), atol=1e-6)


def test_token_lists():
    X = column(text.split() for text in TEXTS)
    expected = cosines(CountVectorizer(analyzer=str.split).fit_transform(TEXTS))
    assert_allclose(values(Similarity("a", CountVectorizer(analyzer=list)), X), expected, atol=1e-6)


def test_vectors_in_cells():
    X = np.random.default_rng(0).normal(size=(5, 4))
    found = values(Similarity("a"), column([*X, None]))
    assert_allclose(found, cosines(np.vstack([X, np.zeros(4)])), atol=1e-6)
    with pytest.raises(ValueError, match="vectors of 4 numbers"):
        values(Similarity("a"), column([[1.0]]), train=column(X))


@pytest.mark.parametrize("library", [pd, pl])
def test_column_transformer_gets_a_frame_also_from_dicts(library):
    if sklearn.__version__.startswith("1.8") and not hasattr(library.DataFrame, "__dataframe__"):
        pytest.skip("scikit-learn 1.8's ColumnTransformer cannot select from this library's frames")
    data = {"text": TEXTS, "n": [1, 2, 3, 4, 5]}
    transformer = make_column_transformer((CountVectorizer(), "text"), ("passthrough", ["n"]))
    dicts = pd.DataFrame(data).to_dict("records")
    found = values(Similarity(["text", "n"], transformer), dicts, train=library.DataFrame(data))
    assert_allclose(found, cosines(transformer.fit_transform(pd.DataFrame(data))), atol=1e-6)


def test_list_of_columns_is_two_dimensional():
    found = values(Similarity(["a"], OneHotEncoder()), column("xyx"))
    assert found[:, 0].tolist() == [0, 1, 0]


def add_batch_size(X):
    return X + 1e-3 * len(X)


@pytest.mark.parametrize("transformer", [PCA(20), FunctionTransformer(add_batch_size)])
@pytest.mark.parametrize("n_train", [25, 40])
def test_batch_size_changes_no_bit(transformer, n_train):
    X = np.random.default_rng(0).normal(size=(40, 50))
    features = fit([Similarity(transformer=transformer)], X[:n_train])
    whole = all_pairs(load(features, X))
    assert_array_equal(all_pairs(load(features, *np.split(X, [1, 2, 9]))), whole)


def test_batches_are_used_where_they_are_safe_or_asked_for():
    safe = Similarity("a", TfidfVectorizer())
    assert not fit([safe], column(TEXTS)).features[0].row_by_row_
    asked = Similarity(0, FunctionTransformer(add_batch_size), row_by_row=False)
    assert not fit([asked], [[1.0], [2.0]]).features[0].row_by_row_


@pytest.mark.parametrize(
    ("feature", "X", "message"),
    [
        (Similarity("a", TfidfVectorizer()), column([None]), "every value of a is missing"),
        (Similarity(["a"], TfidfVectorizer(token_pattern=".")), pd.DataFrame({"a": TEXTS}), "name"),
        (Similarity(), sp.csr_array([[np.inf]]), "infinity"),
    ],
)
def test_unusable_input(feature, X, message):
    with pytest.raises(ValueError, match=message):
        values(feature, X)


@pytest.mark.parametrize(
    ("cells", "transformer"),
    [
        ([dict(Counter(text.split())) for text in TEXTS], DictVectorizer()),
        ([text.encode() for text in ["café noir", "caf noir", "thé"]], CountVectorizer()),
    ],
)
def test_dicts_and_bytes_reach_the_transformer_as_they_are(cells, transformer):
    found = values(Similarity("a", transformer), column(cells))
    assert_allclose(found, cosines(transformer.fit_transform(cells)), atol=1e-6)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_pipeline_gives_the_cosines_of_its_vectors(frozen):
    pipeline = make_pipeline(CooccurrenceVectorizer(), SimplerGloVe(3, random_state=0)).fit(TEXTS)
    feature = Similarity("a", FrozenEstimator(pipeline) if frozen else pipeline)
    found = values(feature, column(TEXTS), train=column(["other words"] if frozen else TEXTS))
    assert_allclose(found, cosines(pipeline.transform(TEXTS)), atol=1e-6)


def test_a_transformer_must_keep_its_width():
    feature = Similarity(
        "a", FunctionTransformer(CountVectorizer().fit_transform), row_by_row=False
    )
    with pytest.raises(ValueError, match="2 columns, but 5 in training"):
        values(feature, column(["red", "fox"]), train=column(TEXTS))


@pytest.mark.parametrize(
    "options", [{}, {"sublinear_tf": True}, {"binary": True, "use_idf": False}]
)
def test_words_that_a_vectorizer_never_saw_count_as_the_rarest(options):
    train = ["the red hen", "the red fox", "the sky", "the the fox"]
    texts = ["the comet comet red", "comet fox", "the ferry hen"]
    vectorizer = TfidfVectorizer(max_df=0.9, **options)
    found = values(Similarity("a", vectorizer), column(texts), train=column(train))
    words = ["comet", "ferry", "fox", "hen", "red", "sky"]
    vectors = TfidfVectorizer(vocabulary=words, **options).fit(train).transform(texts).toarray()
    assert_allclose(found[:, 0], reference(lambda i, j: vectors[i] @ vectors[j], 3), rtol=1e-5)
