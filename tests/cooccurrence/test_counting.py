import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.cooccurrence import _counting
from sklearn_sglove.cooccurrence._text import _documents, _tokens

from ..reference import count_pairs, random_documents


@pytest.fixture
def tiny_chunks(monkeypatch):
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 300)
    monkeypatch.setattr(_tokens, "_TASK_TOKENS", 50)
    monkeypatch.setattr(_counting, "_CHUNK_TOKENS", 20)
    monkeypatch.setattr(_counting, "_INDEX_TOKENS", 30)
    monkeypatch.setattr(_counting, "_BLOCK_PAIRS", 2000)
    monkeypatch.setattr(_counting, "_TASK_SIZE", 40)


@pytest.mark.parametrize("weighting", ["flat", "harmonic", "linear"])
@pytest.mark.parametrize("window", [1, 3, 20, 1000, "document"])
@pytest.mark.parametrize("min_count", [1, 6])
def test_counts_equal_a_double_loop(window, weighting, min_count):
    documents = random_documents(0, n_words=150)
    vectorizer = CooccurrenceVectorizer(window=window, weighting=weighting, min_count=min_count)
    counts = vectorizer.fit_transform(documents).cooccurrence
    expected = count_pairs(documents, counts.words, window, weighting)
    assert_allclose(counts.matrix.toarray(), expected, rtol=1e-7)
    assert counts.matrix.nnz == np.count_nonzero(expected)
    assert counts.matrix.has_canonical_format
    assert_array_equal(counts.word_counts, vectorizer.word_counts_)


def test_worked_example():
    counts = CooccurrenceVectorizer(window=2, weighting="flat").fit_transform(["a b a c"])
    counts = counts.cooccurrence
    assert list(counts.words) == ["a", "b", "c"]
    assert counts.matrix.toarray().tolist() == [[0, 2, 1], [2, 0, 1], [1, 1, 0]]
    expected = np.log([[1, 2, 1], [2, 1, 2], [1, 2, 1]])
    assert_allclose(counts.pmi("words").toarray(), expected, atol=1e-12)
    assert counts.pmi("words").nnz == 6


@pytest.mark.parametrize("window", [4, "document"])
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_chunks_and_threads_change_no_bit(window, n_jobs, request):
    documents = random_documents(1, n_documents=100, n_words=200)
    vectorizer = CooccurrenceVectorizer(window=window, weighting="harmonic", n_jobs=1)
    expected = vectorizer.fit_transform(documents).cooccurrence
    request.getfixturevalue("tiny_chunks")
    vectorizer.set_params(n_jobs=n_jobs)
    for counts in vectorizer.fit_transform(documents).cooccurrence, vectorizer.count(documents):
        assert_array_equal(counts.matrix.toarray(), expected.matrix.toarray())
        assert_array_equal(counts.word_counts, expected.word_counts)


@pytest.mark.compiled
def test_a_count_above_the_range_of_float32_is_exact():
    n = 4200
    vectorizer = CooccurrenceVectorizer(window=2 * n, weighting="flat")
    counts = vectorizer.fit_transform([["a", "b"] * n, ["a", "b"]]).cooccurrence
    assert counts.matrix[0, 1] == n * n + 1 > 2**24


@pytest.mark.compiled
def test_no_index_wraps_in_a_large_vocabulary():
    n = 70_000
    counts = CooccurrenceVectorizer(window=1).fit_transform([range(n)]).cooccurrence
    assert counts.matrix.nnz == 2 * (n - 1)
    assert_array_equal(counts.matrix.diagonal(1), np.ones(n - 1))


@pytest.mark.parametrize("window", [3, "document"])
def test_a_shard_with_no_documents_counts_nothing(window):
    counting = CooccurrenceVectorizer(window=window).fit(["a b"])._pair_pass()
    assert [len(block.sums) for block in counting._count(_documents.Shard([], 7), 1).blocks] == [0]


@pytest.mark.parametrize("assigned", [None, [1], [np.nan] * 3])
def test_assigned_word_counts_do_not_change_a_count(assigned):
    vectorizer = CooccurrenceVectorizer(weighting="flat").fit(["a b c"])
    vectorizer.word_counts_ = assigned
    assert_array_equal(vectorizer.count(["a b c"]).matrix.toarray(), 1 - np.eye(3))
