from collections import Counter

import numpy as np
import pytest

from sklearn_sglove._runtime import Threads, offsets_of
from sklearn_sglove.cooccurrence._text import _tokens
from sklearn_sglove.cooccurrence._text._tokens import Tokens, renumber_all

from .common import as_lists


def as_tokens(documents):
    ids = np.array([word for document in documents for word in document], np.int32)
    return Tokens(ids, offsets_of(list(map(len, documents))))


@pytest.fixture(params=range(3))
def documents(request):
    rng = np.random.default_rng(request.param)
    return [rng.integers(12, size=rng.choice([0, 1, 5, 40])).tolist() for _ in range(30)]


@pytest.mark.parametrize("n_words", [12, 100, 100_000])
def test_bags_and_counts_equal_a_counter(documents, n_words, monkeypatch):
    monkeypatch.setattr(_tokens, "_TASK_TOKENS", 20)
    tokens = as_tokens(documents)
    with Threads(2) as threads:
        matrix = tokens.to_matrix(n_words, threads)
    assert matrix.dtype == np.int64
    found = [list(zip(row.indices, row.data, strict=True)) for row in matrix]
    assert found == [sorted(Counter(document).items()) for document in documents]
    assert tokens.word_counts(n_words)[:12].tolist() == [
        sum(document.count(word) for document in documents) for word in range(12)
    ]
    assert tokens.document_counts(n_words)[:12].tolist() == [
        sum(word in document for document in documents) for word in range(12)
    ]


@pytest.mark.parametrize("lowest", [0, -2, -6, -12])
def test_renumbering_drops_negative_ids(documents, lowest):
    new_ids = np.random.default_rng(0).permutation(12) + lowest
    expected = [[new_ids[word] for word in ids if new_ids[word] >= 0] for ids in documents]
    assert as_lists(as_tokens(documents).renumber(new_ids)) == expected
    parts = [as_tokens(documents[start : start + 7]) for start in range(0, 30, 7)]
    with Threads(2) as threads:
        assert as_lists(renumber_all(parts, new_ids, threads)) == expected
