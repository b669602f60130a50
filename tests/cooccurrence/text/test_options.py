"""Counts carry their text options, so that vectors fitted on them split text in the same way."""

import copy
import pickle

import numpy as np
import pytest

from sklearn_sglove import Cooccurrence, CooccurrenceVectorizer

from .common import reads_as

TEXTS = ["The cat sat on the mat", "the dog sat", "", "a Cat and a dog"]


def count(documents=TEXTS, **options):
    return CooccurrenceVectorizer(**options).fit_transform(documents).cooccurrence


def keeps_case(counts):
    return reads_as(counts, "The Cat", ["The", "Cat"])


def test_the_options_follow_the_counts(tmp_path):
    vectorizer = CooccurrenceVectorizer(lowercase=False, stop_words=["on", "a"])
    X = vectorizer.fit_transform(TEXTS)
    counts = X.cooccurrence
    counts.save(tmp_path / "counts")
    bare = Cooccurrence(["a", "b"], None, 1 - np.eye(2))
    for other in (
        *(X[::-1], X.copy(), pickle.loads(pickle.dumps(X)), vectorizer.transform(TEXTS)),
        *(Cooccurrence.load(tmp_path / "counts"), vectorizer.count(TEXTS), counts.prune(1)),
        *(vectorizer.count(TEXTS, folder=tmp_path / "blocks"), 2 * counts, counts + counts),
        *(bare + counts, counts + bare),
    ):
        assert keeps_case(other)
    assert reads_as(bare + counts, "Cat a", ["Cat"])


@pytest.mark.parametrize(
    ("options", "is_kept"),
    [
        ({"window": 2, "n_jobs": 1, "max_df": 1, "encoding": "ascii"}, True),
        ({"stop_words": ("on", "a")}, True),
        ({"stop_words": ["on"]}, False),
        ({"lowercase": True}, False),
    ],
)
def test_a_sum_keeps_the_options_only_if_both_give_the_same_tokens(options, is_kept):
    shared = {"lowercase": False, "stop_words": ["a", "on"]}
    assert keeps_case(count(**shared) + count(**shared | options)) == is_kept


def test_ready_tokens_have_no_text_options():
    documents = [text.split() for text in TEXTS]
    vectorizer = CooccurrenceVectorizer(lowercase=False).fit(documents)
    for counts in vectorizer.transform(documents), vectorizer.count(documents):
        assert reads_as(counts, "The Cat", ["the", "cat"])


@pytest.mark.parametrize("name", ["tokenizer", "analyzer"])
def test_a_function_works_in_memory_and_is_never_stored(name, tmp_path):
    X = CooccurrenceVectorizer(**{name: lambda text: text.split("-")}).fit_transform(["a b-c-d"])
    for copied in copy.copy, copy.deepcopy:
        assert reads_as(copied(X), "a b-c", ["a b", "c"])
        assert reads_as(copied(X.cooccurrence), "a b-c", ["a b", "c"])
    X.cooccurrence.save(tmp_path / "counts")
    loaded = Cooccurrence.load(tmp_path / "counts")
    for counts in loaded, pickle.loads(pickle.dumps(X)).cooccurrence, loaded + X.cooccurrence:
        with pytest.raises(ValueError, match=f"{name}.*vectorizer="):
            reads_as(counts, "c", ["c"])
