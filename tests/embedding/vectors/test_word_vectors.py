import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

from sklearn_sglove import CooccurrenceVectorizer, WordVectors

V = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32)
WORDS = WordVectors(list("abcdefghijkl"), V)


def assert_ranking(found, scores, leave_out=""):
    ranked = sorted(zip(-scores, WORDS.words, strict=True))
    expected = [(word, pytest.approx(-s, abs=1e-5)) for s, word in ranked if word not in leave_out]
    assert found == expected[: len(found)]
    assert len(found) >= 3


def test_lookup():
    assert (len(WORDS), "a" in WORDS, "A" in WORDS, next(iter(WORDS))) == (12, True, False, "a")
    assert_array_equal(WORDS["b"], V[1])
    assert_array_equal(WORDS[["c", "a"]], V[[2, 0]])
    assert not WORDS["a"].flags.writeable
    assert repr(pickle.loads(pickle.dumps(WORDS))) == "<WordVectors of 12 words and 4 components>"
    with pytest.raises(KeyError, match=r"'A'.*case.*min_count"):
        WORDS["A"]


def test_pmi_and_similarity():
    assert WORDS.pmi("a", "b") == pytest.approx(V[0] @ V[1])
    assert WORDS.similarity("a", "b") == pytest.approx(cosine_similarity(V)[0, 1], abs=1e-6)


def test_most_similar_to_a_word_to_several_and_to_a_vector():
    assert_ranking(WORDS.most_similar("a", 3), cosine_similarity(V)[0], "a")
    cosines = cosine_similarity(V, [V[0] + V[1]])[:, 0]
    assert_ranking(WORDS.most_similar(["a", "b"], 100), cosines, "ab")
    assert_ranking(WORDS.most_similar(V[0] + V[1]), cosines)


@pytest.mark.parametrize("n_context", [3, 8, 100])
def test_interchangeable_words_have_correlated_pmi(n_context):
    correlations = np.corrcoef(V @ V[:n_context].T)[0]
    assert_ranking(WORDS.most_similar("a", n_context=n_context), correlations, "a")
    assert WORDS.similarity("a", "b", n_context=n_context) == pytest.approx(correlations[1], 1e-4)


def test_context_words_are_the_most_frequent_in_any_order():
    backwards = WordVectors(WORDS.words[::-1], V[::-1], word_counts=np.arange(12))
    assert backwards.similarity("a", "b", n_context=5) == WORDS.similarity("a", "b", n_context=5)


def test_a_writable_array_is_copied():
    assert not np.shares_memory(WORDS.vectors, V)
    assert np.shares_memory(WordVectors(WORDS.words, WORDS.vectors).vectors, WORDS.vectors)


def test_analogy():
    a, b, c = normalize(V[:3])
    assert_ranking(WORDS.analogy("a", "b", "c"), cosine_similarity(V, [b - a + c])[:, 0], "abc")


def test_item_ids_and_zero_vectors():
    items = WordVectors([7, 8, 9, (1, 2)], [[1, 0], [0, 0], [1, 1], [-1, 0]])
    assert [word for word, _ in items.most_similar(7)] == [9, 8, (1, 2)]
    assert items.most_similar([7, 9], 1) == [(8, 0)]
    assert items.most_similar((1, 2), 1) == [(8, 0)]
    assert items.similarity(7, 8) == 0
    assert items.most_similar(8) == []
    assert items.most_similar([1, 0.0], 1) == items.most_similar(items[[7]], 1) == [(7, 1)]


def test_transformer_pools_known_words_and_survives_cloning():
    pipeline = clone(make_pipeline(WORDS.as_transformer(pooling="sum", norm=None)))
    assert_allclose(pipeline.fit_transform(["A b a?", "zzz"]), [2 * V[0] + V[1], [0] * 4], 1e-6)
    assert len(pipeline.get_feature_names_out()) == 4
    cased = WORDS.as_transformer(vectorizer=CooccurrenceVectorizer(lowercase=False))
    assert_allclose(make_pipeline(cased).transform(["A b"]), normalize(V[1:2]), 1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: WordVectors(["a", "a"], V[:2]), "Duplicate"),
        (lambda: WordVectors(["a"], V), "1 words but 12 vectors"),
        (lambda: WordVectors(["a"], [[np.nan]]), "NaN"),
        (lambda: WORDS.most_similar([]), "empty"),
        (lambda: WORDS.most_similar(np.ones(3)), "4 finite numbers"),
        (lambda: WORDS.most_similar("a", 0), "topn"),
        (lambda: WORDS.most_similar("a", n_context=1), "n_context"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()
