import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.cooccurrence._text import _documents

from ...reference import random_documents
from .common import spelled

TEXTS = ["", *(" ".join(tokens) for tokens in random_documents(0, n_words=30)), "w2", ""]


@pytest.mark.parametrize(
    "limits", [{}, {"min_df": 2, "max_df": 0.5}, {"max_df": 1}, {"min_df": 0.1}]
)
@pytest.mark.parametrize("lengths", [(1, 1), (1, 3), (2, 2), (3, 5)])
@pytest.mark.parametrize("analyzer", ["word", "char", "char_wb"])
def test_columns_and_counts_equal_count_vectorizers(analyzer, lengths, limits, monkeypatch):
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 500)
    options = {"analyzer": analyzer, "ngram_range": lengths, **limits}
    if analyzer == "word":
        options["stop_words"] = ["w1"]
    peer, vectorizer = CountVectorizer(**options), CooccurrenceVectorizer(**options)
    try:
        expected = peer.fit_transform(TEXTS).toarray()
    except ValueError:
        with pytest.raises(ValueError, match="remove every word"):
            vectorizer.fit(TEXTS)
        return
    assert vectorizer.fit(TEXTS).vocabulary_.keys() == peer.vocabulary_.keys()
    expected = expected[:, [peer.vocabulary_[word] for word in vectorizer.vocabulary_]]
    for X in vectorizer.fit_transform(iter(TEXTS)), vectorizer.transform(TEXTS):
        assert_array_equal(X.toarray(), expected)
    assert_array_equal(vectorizer.count(TEXTS).word_counts, expected.sum(axis=0))
    for text in TEXTS[:3]:
        assert sorted(vectorizer.build_analyzer()(text)) == sorted(peer.build_analyzer()(text))


def test_an_ngram_stands_where_it_starts():
    vectorizer = CooccurrenceVectorizer(ngram_range=(1, 2))
    assert vectorizer.build_analyzer()("a b c") == ["a", "a b", "b", "b c", "c"]
    assert vectorizer.build_analyzer()([1, None, 2.0]) == [1, (1, 2), 2]


def test_ngrams_and_common_words_are_not_unknown():
    vectorizer = CooccurrenceVectorizer(ngram_range=(1, 2), min_df=2, max_df=2)
    texts = ["the a b", "the a c", "the d"]
    for X in vectorizer.fit_transform(texts), vectorizer.transform(texts):
        assert list(X.words) == ["a", "the a"]
        assert spelled(*X._source.unknown) == [["b"], ["c"], ["d"]]


def test_min_df_counts_baskets():
    vectorizer = CooccurrenceVectorizer(min_df=2).fit(np.array([[1, 1, 2], [2, 3, 3]]))
    assert list(vectorizer.vocabulary_) == [2]


def test_a_vocabulary_may_list_ngrams():
    vectorizer = CooccurrenceVectorizer(ngram_range=(1, 2), vocabulary=["a b", "x y"], min_df=9)
    assert vectorizer.fit_transform(["a b c"]).toarray().tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"ngram_range": bad}, "two integers") for bad in [(2, 1), (0, 1), (1,), (1, 2.5)]),
        ({"min_df": 3, "max_df": 2}, "allows fewer"),
        ({"max_df": 1.5}, "'max_df' parameter"),
        ({"phrases": True, "analyzer": "char"}, "gives words"),
        ({"phrases": True, "ngram_range": (2, 2)}, "starts at 1"),
    ],
)
def test_impossible_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        CooccurrenceVectorizer(**options).fit(TEXTS)
