import copy
import pickle

import numpy as np
import pytest
from sklearn.base import clone

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer

TEXTS = ["The cat sat on the mat", "the dog sat", "", "a Cat and a dog"]


def tokeniser_of(documents=TEXTS, **options):
    return CooccurrenceVectorizer(**options).fit_transform(documents)._source.tokeniser


def test_the_tokeniser_follows_the_counts(tmp_path):
    vectorizer = CooccurrenceVectorizer(lowercase=False, stop_words=["on", "a"])
    X = vectorizer.fit_transform(TEXTS)
    tokeniser, counts = X._source.tokeniser, X.cooccurrence
    assert clone(tokeniser.vectorizer()).build_analyzer()("The cat on") == ["The", "cat"]
    for other in X[1:], X.copy(), pickle.loads(pickle.dumps(X)), vectorizer.transform(TEXTS):
        assert other._source.tokeniser == tokeniser
    counts.save(tmp_path / "counts")
    unknown = Cooccurrence(["a", "b"], None, 1 - np.eye(2))
    for other in (
        *(Cooccurrence.load(tmp_path / "counts"), vectorizer.count(TEXTS), counts.prune(2)),
        *(2 * counts, counts + counts, unknown + counts, counts + unknown),
    ):
        assert other._tokeniser == tokeniser
    assert (counts + CooccurrenceVectorizer().fit(TEXTS).count(TEXTS))._tokeniser is None


def test_only_what_decides_the_tokens_is_compared():
    assert tokeniser_of(window=2, n_jobs=1, max_df=1, encoding="ascii") == tokeniser_of()
    assert tokeniser_of(stop_words=["a", "on"]) == tokeniser_of(stop_words=("on", "a"))
    assert tokeniser_of(lowercase=False) != tokeniser_of()


def test_ready_tokens_have_no_tokeniser():
    baskets = [[1, 2], [2, 3]]
    assert tokeniser_of(baskets) is None
    assert CooccurrenceVectorizer().fit(baskets).count(baskets)._tokeniser is None


@pytest.mark.parametrize("name", ["tokenizer", "analyzer"])
def test_a_function_works_in_memory_and_is_never_stored(name, tmp_path):
    X = CooccurrenceVectorizer(**{name: lambda text: text.split("t")}).fit_transform(TEXTS)
    assert copy.deepcopy(X._source.tokeniser).vectorizer().build_analyzer()("atb") == ["a", "b"]
    for copied in copy.copy, copy.deepcopy:
        assert (
            copied(X)._source.tokeniser is copied(X.cooccurrence)._tokeniser is X._source.tokeniser
        )
    X.cooccurrence.save(tmp_path / "counts")
    loaded = Cooccurrence.load(tmp_path / "counts")
    for counts in loaded, pickle.loads(pickle.dumps(X)).cooccurrence, loaded + X.cooccurrence:
        with pytest.raises(ValueError, match=f"{name}.*vectorizer="):
            counts._tokeniser.vectorizer()
