import pickle
from collections import Counter
from itertools import pairwise
from math import log

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove.cooccurrence._text import _documents
from sklearn_sglove.io import TextCorpus

from .common import reads_as


def corpus(*planted, seed=0, filler=tuple(f"w{k}" for k in range(60)), space=" "):
    rng = np.random.default_rng(seed)
    return [space.join(rng.choice([*filler, *planted], rng.integers(25))) for _ in range(200)]


TEXTS = corpus("new york", "new york city hall", "york city", "ha ha ha", "salt, pepper", "new")


def reference(documents):
    """Return the documents after three rounds of finding and joining phrases."""
    for _ in range(3):
        counts = Counter(word for document in documents for word in document)
        pairs = Counter(pair for document in documents for pair in pairwise(document))
        strengths = {}
        for (a, b), n in pairs.items():
            expected = counts[a] * counts[b] / counts.total()
            strength = log(n / expected) / log(counts.total() / n)
            if strength > 0.5 and n * log(n / expected) - n + expected > 2 * log(len(counts)):
                strengths[a, b] = strength
        joined = []
        for document in documents:
            found = [
                (-strengths[p], p, k) for k, p in enumerate(pairwise(document)) if p in strengths
            ]
            tokens = document.copy()
            for _, pair, k in sorted(found):
                if tuple(tokens[k : k + 2]) == pair:
                    tokens[k : k + 2] = "_".join(pair), None
            joined.append([token for token in tokens if token])
        documents = joined
    return documents


@pytest.mark.parametrize("seed", range(3))
def test_phrases_equal_a_plain_reference(seed):
    documents = [text.split() for text in corpus("a b", "b c", "a b c d e", "x x x", seed=seed)]
    vectorizer = CooccurrenceVectorizer(phrases=True)
    X, expected = vectorizer.fit_transform(documents), reference(documents)
    assert list(map(vectorizer.build_analyzer(), documents)) == expected != documents
    plain = CooccurrenceVectorizer().fit_transform(expected)
    assert list(X.words) == list(plain.words)
    assert (X.cooccurrence.matrix != plain.cooccurrence.matrix).nnz == 0


def test_no_phrase_crosses_punctuation_a_stop_word_or_the_end_of_a_document():
    texts = corpus("new york", "salt, pepper", "rock and roll") + ["w1 hong", "kong w2"] * 2
    texts += ["hong", "kong"] * 30
    vectorizer = CooccurrenceVectorizer(phrases=True, stop_words=["and"]).fit(texts)
    assert [word for word in vectorizer.vocabulary_ if "_" in word] == ["new_york"]
    assert vectorizer.build_analyzer()("New York; new, york") == ["new_york", "new", "york"]


def test_characters_are_joined_without_an_underscore():
    filler = [chr(0x5000 + k) for k in range(60)]
    texts = corpus("京都", "ミルク", "ตลาด", "x線", "東 西", filler=filler, space="")
    analyzer = CooccurrenceVectorizer(phrases=True).fit(texts).build_analyzer()
    assert analyzer("京都ミルクตลาดx線東 西") == ["京都", "ミルク", "ตลาด", "x", "線", "東", "西"]


@pytest.mark.parametrize(
    "options", [{}, {"min_count": 40}, {"max_features": 20}, {"ngram_range": (1, 2), "min_df": 3}]
)
def test_every_way_of_reading_gives_the_same(options, monkeypatch, tmp_path):
    vectorizer = CooccurrenceVectorizer(phrases=True, n_jobs=2, **options)
    X = vectorizer.fit_transform(TEXTS)
    fitted = pickle.dumps(vectorizer)
    assert_array_equal(vectorizer.word_counts_, X.toarray().sum(axis=0))
    monkeypatch.setattr(_documents, "_BATCH_SIZE", 1000)
    mixed = [text if "," in text or k % 2 else text.split() for k, text in enumerate(TEXTS)]
    for other in (
        clone(vectorizer).fit_transform(iter(mixed)),
        pickle.loads(fitted).transform(TEXTS),
    ):
        assert pickle.dumps(other) == pickle.dumps(X)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS) + "\n")
    for documents in iter(TEXTS), TextCorpus(tmp_path / "texts.txt"):
        assert pickle.dumps(clone(vectorizer).fit(documents)) == fitted
    assert (vectorizer.count(TEXTS).matrix != X.cooccurrence.matrix).nnz == 0


def test_phrases_are_found_on_shards(tmp_path):
    for k in range(4):
        (tmp_path / f"{k}.txt").write_text("\n".join(TEXTS[k::4]) + "\n")
    vectorizer = CooccurrenceVectorizer(phrases=True, min_df=3, max_df=0.25)
    expected = vectorizer.fit_transform(TEXTS).cooccurrence
    with joblib.parallel_config(backend="loky", n_jobs=2):
        counts = vectorizer.fit(TextCorpus(tmp_path)).count(TextCorpus(tmp_path))
    assert reads_as(counts, "Ha ha ha", vectorizer.build_analyzer()("Ha ha ha"))
    assert list(counts.words) == list(expected.words)
    assert (counts.matrix != expected.matrix).nnz == 0


def test_a_phrase_without_a_column_falls_back_on_its_words():
    texts = corpus("new york")
    X = CooccurrenceVectorizer(phrases=True, vocabulary=["new", "w1"]).fit_transform(texts)
    assert X[:, 0].sum() == " ".join(texts).count("new")
    assert "york" in X._source.unknown.words
    assert "new_york" not in X._source.unknown.words


def test_counts_keep_the_phrases_and_a_clone_of_the_vectorizer_does_not(tmp_path):
    vectorizer = CooccurrenceVectorizer(phrases=True)
    X = pickle.loads(pickle.dumps(vectorizer.fit_transform(corpus("new york"))))
    vectorizer.save(tmp_path / "saved")
    assert reads_as(X, "New York", ["new_york"])
    analyzer = CooccurrenceVectorizer.load(tmp_path / "saved").build_analyzer()
    assert (analyzer("New York"), analyzer("")) == (["new_york"], [])
    with pytest.raises(NotFittedError, match="fit it first"):
        clone(vectorizer).build_analyzer()
