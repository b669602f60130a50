import copy
import pickle

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import Normalizer

from sklearn_sglove import CooccurrenceVectorizer, DocumentArray, DocumentMatrix, SimplerGloVe
from sklearn_sglove.cooccurrence import _vectorizer

from ..reference import count_pairs, random_documents

DOCUMENTS = random_documents(0, n_documents=8)


@pytest.fixture
def X():
    return CooccurrenceVectorizer(window=2, weighting="flat").fit_transform(DOCUMENTS)


def assert_holds(X, rows):
    expected = count_pairs([DOCUMENTS[row] for row in rows], X.words, 2)
    assert X.shape[0] == len(rows)
    assert_array_equal(X.cooccurrence.matrix.toarray(), expected)


@pytest.mark.parametrize(
    "key", [3, -1, slice(2, 6), slice(None, None, -2), [5, 0, 5], [], np.arange(8) % 3 == 0]
)
def test_selecting_rows_keeps_their_tokens(X, key):
    for selected in X[key], X[key, :], X[key, ...]:
        assert_holds(selected, np.atleast_1d(np.arange(8)[key]))


def test_rows_may_be_a_tuple(X):
    assert_holds(X[(4, 1), :], [4, 1])


def test_splitting_keeps_the_tokens(X):
    train, _, rows, _ = train_test_split(X, np.arange(8), random_state=0)
    assert_holds(train, rows)


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, DocumentMatrix.copy, lambda X: pickle.loads(pickle.dumps(X))],
)
def test_copies_keep_the_tokens(X, duplicate):
    assert_holds(duplicate(X), range(8))


@pytest.mark.parametrize(
    "operation",
    [
        lambda X: X * 2,
        lambda X: X + X,
        lambda X: X[:, :3],
        lambda X: X[X > 1],
        lambda X: X.T,
        lambda X: X.T @ X,
        lambda X: X.astype(float),
        lambda X: sparse.vstack([X, X]),
        lambda X: sparse.hstack([X, X]),
        lambda X: Normalizer().fit_transform(X),
        lambda X: TfidfTransformer().fit_transform(X),
    ],
)
def test_other_operations_act_as_on_a_plain_matrix(X, operation):
    result, expected = operation(X), operation(sparse.csr_matrix(X))
    assert type(result) is type(expected)
    assert abs(result - expected).sum() == 0


def test_an_edit_in_place_is_noticed(X):
    assert X.cooccurrence is X.cooccurrence
    X *= 2
    with pytest.raises(ValueError, match="edited in place"):
        _ = X.cooccurrence
    for derived in X[:2], X.copy(), pickle.loads(pickle.dumps(X)):
        assert type(derived) is sparse.csr_matrix


@pytest.mark.parametrize("name", ["data", "indices"])
def test_a_slice_keeps_its_tokens_unless_its_own_rows_were_edited(X, name):
    row = np.flatnonzero(np.diff(X.indptr))[0]
    getattr(X, name)[0] += 1
    assert type(X[row]) is type(X[:]) is sparse.csr_matrix
    assert_holds(X[row + 1 :], range(row + 1, 8))


def test_a_slice_of_a_resized_matrix_is_plain(X):
    X.resize(20, X.shape[1])
    assert type(X[15:]) is sparse.csr_matrix


def test_counting_does_not_change_the_hash(X):
    before = joblib.hash(X)
    assert X.cooccurrence.matrix.nnz > 0
    assert joblib.hash(X) == before
    assert joblib.hash(CooccurrenceVectorizer(window=3).fit_transform(DOCUMENTS)) != before


@pytest.mark.parametrize(
    "use",
    [
        lambda X: X,
        lambda X: X[3:9],
        lambda X: X.T @ X,
        lambda X: sparse.hstack([X, X]),
        lambda X: pickle.loads(pickle.dumps(X)),
        lambda X: Normalizer().fit_transform(X),
    ],
)
def test_a_large_matrix_is_made_on_first_use_and_not_by_a_fit(use, monkeypatch):
    expected = CooccurrenceVectorizer().fit_transform(DOCUMENTS)
    monkeypatch.setattr(_vectorizer, "_MANY_TOKENS", 0)
    X = CooccurrenceVectorizer().fit_transform(DOCUMENTS)
    a, b = (SimplerGloVe(3, pooling="idf", random_state=0).fit(part) for part in (X, expected))
    assert "data" not in vars(X)
    assert_array_equal(use(X).toarray(), use(expected).toarray())
    assert_array_equal(a.transform(X), b.transform(expected))
    assert (X.cooccurrence.matrix != expected.cooccurrence.matrix).nnz == 0


def test_an_assignment_before_first_use_is_an_edit(monkeypatch):
    nnz = CooccurrenceVectorizer().fit_transform(DOCUMENTS).nnz
    monkeypatch.setattr(_vectorizer, "_MANY_TOKENS", 0)
    X = CooccurrenceVectorizer().fit_transform(DOCUMENTS)
    X.data = np.ones(nnz, np.int64)
    with pytest.raises(ValueError, match="edited in place"):
        _ = X.cooccurrence
    assert X.sum() == nnz


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="new in scikit-learn 1.9")
@pytest.mark.parametrize("many_tokens", [1, 10**6])
def test_the_output_follows_the_sparse_interface(many_tokens, monkeypatch):
    monkeypatch.setattr(_vectorizer, "_MANY_TOKENS", many_tokens)
    texts = ["red fox jumps", "blue fox sleeps", "red hen sleeps"]
    matrix = CooccurrenceVectorizer().fit_transform(texts)
    expected = SimplerGloVe(3, subwords=(2, 3), random_state=0).fit_transform(matrix)
    with config_context(sparse_interface="sparray"):
        X = CooccurrenceVectorizer().fit_transform(texts)
        for kept in X[:2], X, X[[0, 2]], X.copy(), pickle.loads(pickle.dumps(X)):
            assert type(kept) is DocumentArray
            counts = 0.5 * kept.cooccurrence + kept.cooccurrence.prune(1)
            assert type(counts.matrix) is type(counts.pmi()) is sparse.csr_array
        assert type(X * X) is sparse.csr_array
        assert (X[0].shape, X.sum(axis=0).shape) == ((6,), (6,))
        model = SimplerGloVe(3, subwords=(2, 3), random_state=0)
        assert_array_equal(model.fit_transform(X), expected)
        assert model.score(X) == model.score(matrix)
