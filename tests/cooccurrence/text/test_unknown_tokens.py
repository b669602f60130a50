import pickle

import numpy as np
import pytest

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.cooccurrence._text import _documents

from ...reference import random_documents
from .common import spelled


@pytest.mark.parametrize("form", [" ".join, list])
def test_unknown_tokens_are_kept_for_each_row(form, monkeypatch):
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 200)
    documents = random_documents(0, n_words=80)
    vectorizer = CooccurrenceVectorizer(max_features=10, stop_words=["w1"])
    X = vectorizer.fit_transform(map(form, documents))
    expected = [[w for w in d if w not in {"w1", *X.words}] for d in documents]
    assert spelled(*X._source.unknown) == expected
    assert pickle.dumps(vectorizer.transform(map(form, documents))) == pickle.dumps(X)
    rows = [5, 2, 2, 7]
    selected = pickle.loads(pickle.dumps(X[rows]))
    assert spelled(*selected._source.unknown) == [expected[row] for row in rows]


def test_padding_is_not_unknown():
    vectorizer = CooccurrenceVectorizer().fit([[1, 2]])
    assert vectorizer.transform([[1, None, np.nan]])._source.unknown is None
    assert spelled(*vectorizer.transform([[3.0, None, 3]])._source.unknown) == [[3, 3]]


def test_stored_unknown_tokens_are_checked():
    X = CooccurrenceVectorizer().fit(["a b"]).transform(["a c"])
    X._source.unknown.tokens.ids[0] = 1
    with pytest.raises(ValueError, match="a token is no word"):
        pickle.loads(pickle.dumps(X))
