"""Inputs of extreme shape, and files that only look like a corpus."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer, metrics
from sklearn_sglove.io import TextCorpus


@pytest.mark.compiled
def test_every_token_of_one_huge_document_counts():
    n = 1_000_000
    X = CooccurrenceVectorizer(window=1, n_jobs=2).fit_transform(["a b " * n])
    assert_array_equal(X.toarray(), [[n, n]])
    assert_array_equal(X.cooccurrence.matrix.toarray(), [[0, 2 * n - 1], [2 * n - 1, 0]])


@pytest.mark.compiled
def test_no_window_crosses_many_tiny_documents():
    n = 100_000
    X = CooccurrenceVectorizer(n_jobs=2).fit_transform(["a b c", "x y z"] * n)
    once = CooccurrenceVectorizer().fit_transform(["a b c", "x y z"]).cooccurrence.matrix
    assert once.nnz == 12
    assert_array_equal(X.cooccurrence.matrix.toarray(), n * once.toarray())


def test_composed_and_decomposed_accents_are_one_word():
    X = CooccurrenceVectorizer().fit_transform(["caf\u00e9 noir", "cafe\u0301 noir"])
    assert list(X.words) == ["caf\u00e9", "noir"]


@pytest.mark.compiled
def test_a_million_items_in_half_a_million_clusters_are_scored():
    true = np.arange(1_000_000) // 2
    predicted = true // 2
    # MUC has precision 2/3, B-cubed 1/2, both with recall 1; CEAF-e has 2/3 and 1/3.
    expected = (4 / 5 + 2 / 3 + 4 / 9) / 3
    assert metrics.conll_f1_score(true, predicted) == pytest.approx(expected)


@pytest.mark.parametrize("decode_error", ["strict", "ignore"])
@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_an_archive_is_not_read_as_text(tmp_path, format, decode_error):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts" / "a.txt").write_text("a b c\n")
    path = shutil.make_archive(str(tmp_path / "corpus"), format, tmp_path / "texts")
    with pytest.raises(ValueError, match=r"corpus.* is an archive.*Unpack"):
        list(TextCorpus(path, decode_error=decode_error))
