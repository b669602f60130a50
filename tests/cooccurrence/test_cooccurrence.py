import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer

from ..reference import count_pairs, random_documents


def count(documents):
    return CooccurrenceVectorizer(window=3, weighting="flat").fit_transform(documents).cooccurrence


def test_sum_joins_by_word_and_keeps_known_words_in_place():
    first, second = random_documents(0, n_words=20), random_documents(1, n_words=60)
    a, b = count(first), count(second)
    joined = sum([a, b])
    assert list(joined.words[: len(a.words)]) == list(a.words)
    assert_array_equal(joined.matrix.toarray(), count_pairs(first + second, joined.words, 3))
    assert joined.matrix.has_canonical_format
    tokens = [token for document in first + second for token in document]
    assert joined.word_counts.tolist() == [tokens.count(word) for word in joined.words]


@pytest.mark.parametrize("factor", [0.9, np.float64(0.9), 2])
def test_decay_scales_both_counts_and_keeps_pmi(factor):
    a = count(random_documents(0))
    for scaled in factor * a, a * factor:
        assert_allclose(scaled.matrix.toarray(), factor * a.matrix.toarray())
        assert_allclose(scaled.word_counts, factor * a.word_counts)
        assert_allclose(scaled.pmi().toarray(), a.pmi().toarray(), atol=1e-12)


def test_pmi_with_pair_marginals():
    a = count(random_documents(0))
    X = a.matrix.toarray()
    ratio = X * X.sum() / np.outer(X.sum(axis=0), X.sum(axis=0))
    assert_allclose(a.pmi().toarray(), np.log(np.where(X > 0, ratio, 1)), atol=1e-12)


def test_prune_drops_rare_words():
    pruned = count(["a b a c b a"]).prune(2)
    assert list(pruned.words) == ["a", "b"]
    assert pruned.word_counts.tolist() == [3, 2]
    assert pruned.matrix.toarray().tolist() == [[0, 4], [4, 0]]


def test_the_diagonal_and_stored_zeros_are_dropped_from_a_copy():
    matrix = sparse.csr_matrix(([5.0, 1, 0, 1], ([0, 0, 0, 1], [0, 1, 2, 0])), shape=(3, 3))
    counts = Cooccurrence(["a", "b", "c"], None, matrix)
    assert counts.matrix.nnz == 2
    assert matrix.nnz == 4
    assert (counts + count(["a b"])).word_counts is None


PAIR = [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Cooccurrence(["a"], None, PAIR), ValueError, "1 words"),
        (lambda: Cooccurrence([1, 2], [1], PAIR), ValueError, "word_counts has shape"),
        (lambda: Cooccurrence([1, 2], [1, 0], PAIR), ValueError, "word count is 0"),
        (lambda: Cooccurrence([1, 2], None, PAIR).prune(1), ValueError, "needs word counts"),
        (lambda: Cooccurrence([1, 2], None, PAIR).pmi("rows"), ValueError, "marginals must be"),
        (lambda: count(["a b"]).prune(2), ValueError, "removes every word"),
        (lambda: -1 * count(["a b"]), ValueError, "positive"),
        (lambda: np.nan * count(["a b"]), ValueError, "positive"),
        (lambda: count(["a b"]) * None, TypeError, "unsupported"),
        (lambda: count(["a b"]) + 1, TypeError, "unsupported"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_narrow_word_counts_do_not_overflow():
    counts = Cooccurrence(["a", "b"], np.array([2**31 - 1, 1], np.int32), [[0, 1], [1, 0]])
    assert (counts + counts).word_counts.tolist() == [2**32 - 2, 2]
