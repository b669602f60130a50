import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, SimplerGloVe
from tests.reference import (
    count_pairs,
    random_documents,
    topic_texts,
    unseen_factors,
    weights_and_targets,
)

DOCUMENTS = random_documents(0)


def glove(**options):
    return SimplerGloVe(**{"n_components": 5, "max_iter": 3, "random_state": 0, **options})


@pytest.fixture
def X():
    return CooccurrenceVectorizer(window=2).fit_transform(DOCUMENTS)


def test_every_form_of_the_same_counts_gives_the_same_vectors(X):
    expected = glove().fit(X)
    assert expected.context_ == "window"
    matrix = X.cooccurrence.matrix
    assert_array_equal(glove().fit(X.cooccurrence).components_, expected.components_)
    for counts in matrix, matrix.tocoo(), sparse.csc_array(matrix), matrix.toarray() + np.eye(30):
        model = glove(context="precomputed").fit(counts)
        assert_array_equal(model.components_, expected.components_)


def test_fit_leaves_counts_that_the_caller_holds_alone(X):
    expected = glove().fit(X).components_
    before = X.cooccurrence.matrix.copy()
    for given in X, X.cooccurrence, X.cooccurrence.matrix:
        model = glove(context="window" if given is X else "precomputed").fit(given)
        assert_array_equal(model.components_, expected)
        assert_array_equal(X.cooccurrence.matrix.data, before.data)


def test_automatic_l2_follows_the_weights(X):
    once, scaled = (glove(truncate=False, alpha=1).fit(k * X.cooccurrence) for k in (1, 100))
    assert scaled.l2_ == pytest.approx(100 * once.l2_, rel=1e-4)


def test_document_context_counts_columns_that_share_a_row(X):
    counts = count_pairs(DOCUMENTS, X.words, "document")
    expected = glove(context="precomputed").fit(counts).components_
    for matrix in X, X.toarray(), TfidfTransformer().fit_transform(X):
        assert_array_equal(glove(context="document").fit(matrix).components_, expected)


def test_a_stored_zero_is_a_pair_that_never_met(X):
    matrix = X.cooccurrence.matrix.copy()
    matrix.data[matrix.data < 1] = 0
    stored, dense = (glove(context="precomputed").fit(M) for M in (matrix, matrix.toarray()))
    assert_array_equal(stored.components_, dense.components_)


def test_a_step_that_drops_the_window_is_reported(X):
    weighted = TfidfTransformer().fit_transform(X)
    X *= 2
    for matrix in weighted, X:
        with pytest.warns(UserWarning, match="Falling back to context='document'"):
            assert glove().fit(matrix).context_ == "document"
        with pytest.raises(ValueError, match="no window counts"):
            glove(context="window").fit(matrix)


@pytest.mark.parametrize("norm", ["l2", None])
@pytest.mark.parametrize("pooling", ["sum", "mean", "idf"])
def test_pooling(X, pooling, norm):
    model = glove(pooling=pooling, norm=norm).fit(X)
    weights = X.toarray() * (TfidfTransformer().fit(X).idf_ if pooling == "idf" else 1.0)
    expected = (weights if pooling == "sum" else normalize(weights, "l1")) @ model.components_.T
    assert_allclose(model.transform(X), normalize(expected) if norm else expected, atol=1e-5)
    assert not model.transform(np.zeros((1, 30))).any()


def test_columns_are_matched_by_word(X):
    model = glove(pooling="idf").fit(X.cooccurrence)
    documents = [[*document, "unknown"] for document in DOCUMENTS[:5]]
    other = CooccurrenceVectorizer().fit_transform(documents)
    frame = pd.DataFrame(other.toarray(), columns=other.words)
    assert_array_equal(model.transform(other), model.transform(X[:5]))
    assert_array_equal(model.transform(frame), model.transform(X[:5]))
    with pytest.raises(ValueError, match="expecting 30 features"):
        model.transform(other.toarray())
    with pytest.raises(ValueError, match="No column of X"):
        model.transform(frame.add_prefix("x"))
    with pytest.raises(TypeError, match="word_vectors_"):
        model.transform(X.cooccurrence)


def test_precomputed_transform_places_a_new_word_by_its_counts(X):
    counts = X.cooccurrence.matrix.toarray()
    model = glove(context="precomputed", l2=0.5).fit(counts)
    V, word = model.components_.T, 20
    weights, targets = weights_and_targets(counts, model)
    # To a new word with the same counts, the old one is a word that it never met.
    weights[word, word] = unseen_factors(counts, model)[word] ** 2
    A = (V.T * weights[word]) @ V + 0.5 * np.eye(5)
    expected = np.linalg.solve(A, V.T @ (weights[word] * targets[word]))
    assert_allclose(model.transform([counts[word], np.zeros(30)]), [expected, [0] * 5], atol=1e-4)


def test_score_is_the_explained_share_of_held_out_pmi(X):
    model = glove().fit(X)
    held_out = CooccurrenceVectorizer(window=2).fit_transform(random_documents(1, n_words=35))
    counts, words = held_out.cooccurrence.matrix.toarray(), model.word_vectors_
    V = np.array([words[word] if word in words else np.zeros(5) for word in held_out.words])
    weights, pmi = weights_and_targets(counts, model)
    weights *= counts > 0
    expected = 1 - (weights * (V @ V.T - pmi) ** 2).sum() / (weights * pmi**2).sum()
    assert model.score(held_out) == pytest.approx(expected, abs=1e-5)


def test_precomputed_counts_can_be_cross_validated():
    counts = CooccurrenceVectorizer().fit_transform(topic_texts(0)[0]).cooccurrence.matrix
    scores = cross_val_score(glove(context="precomputed", max_iter=10), counts, cv=4)
    assert ((scores > 0) & (scores < 1)).all()


@pytest.mark.parametrize("solver", ["als", "adagrad"])
def test_a_tiny_corpus_gets_real_vectors(solver):
    texts = ["the cat sat", "the dog sat", "a cat ran", "a dog ran off", "birds sing", "alone"]
    X = CooccurrenceVectorizer().fit_transform(texts)
    words = SimplerGloVe(solver=solver, random_state=0).fit(X).word_vectors_
    assert np.linalg.norm(words[["cat", "birds"]], axis=1).min() > (
        0.1 if solver == "als" else 0.01
    )
    assert words.importance("alone") == 0


@pytest.mark.parametrize("solver", ["als", "adagrad"])
def test_warm_start_keeps_known_words_and_starts_new_ones(X, solver):
    model = glove(solver=solver, warm_start=True, max_iter=30).fit(X)
    old = model.word_vectors_
    new = CooccurrenceVectorizer().fit_transform([["new", "w9", "newer"]]).cooccurrence
    words = model.set_params(max_iter=1, random_state=1).fit(new + X.cooccurrence).word_vectors_
    moved = np.linalg.norm(words[list(old.words)] - old.vectors) / np.linalg.norm(old.vectors)
    assert moved < 0.4
    assert words.importance("new") > 0
    with pytest.raises(ValueError, match="cannot change n_components"):
        model.set_params(n_components=6).fit(X)


def test_without_warm_start_a_second_fit_starts_afresh(X):
    assert_array_equal(glove().fit(X[:9]).fit(X).components_, glove().fit(X).components_)


def test_verbose_shows_the_loss(X, capsys):
    model = glove(verbose=1).fit(X)
    assert f"loss={model.loss_curve_[-1]:.6g}" in capsys.readouterr().err


PAIR = np.array([[0.0, 1], [1, 0]])


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (-PAIR, {}, "Negative"),
        (PAIR * np.nan, {}, "NaN"),
        (PAIR + np.inf, {}, "infinity"),
        (PAIR * 1e308, {}, "too large"),
        (np.ones((2, 3)), {}, "square"),
        (np.triu(PAIR), {}, "symmetric"),
        (np.eye(3), {}, "No two words co-occur"),
        (np.eye(3), {"context": "document"}, "No two words co-occur"),
        (["some text"], {"context": "auto"}, "CooccurrenceVectorizer before it"),
        (pd.Series(["some text"]), {}, "CooccurrenceVectorizer before it"),
        ([["some", "text"]], {}, "CooccurrenceVectorizer before it"),
        (PAIR, {"x_max": 0}, "'x_max' parameter"),
        (PAIR, {"n_components": 10**9}, "'n_components' parameter"),
        (PAIR, {"marginals": "words"}, "needs word counts"),
    ],
)
def test_unusable_input_is_named_and_changes_nothing(X, counts, options, message):
    model = glove().fit(X).set_params(**{"context": "precomputed", **options})
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(counts)
    assert pickle.dumps(model) == before


def test_counts_alone_have_no_document_context(X):
    with pytest.raises(ValueError, match="holds no documents"):
        glove(context="document").fit(X.cooccurrence)


def test_precomputed_transform_ignores_the_diagonal_as_fit_does():
    A = CooccurrenceVectorizer().fit_transform(topic_texts(0)[0]).cooccurrence.matrix.toarray()
    with_diagonal = A + 50 * np.eye(len(A))
    model = SimplerGloVe(4, context="precomputed", random_state=0).fit(with_diagonal)
    assert_array_equal(model.transform(with_diagonal), model.transform(A))
    assert_array_equal(model.transform(with_diagonal[3:5]), model.transform(A)[3:5])
    assert np.abs(model.transform(2 * with_diagonal) - model.transform(2 * A)).max() > 0.01
