"""What the first release stored still finds its words, though it split text by another rule."""

import pickle
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sklearn_sglove import CooccurrenceVectorizer, WordVectors
from sklearn_sglove._storage._migrations._steps import make

TEXT = unicodedata.normalize("NFD", "しいiPhoneが 猫犬 İz แมวกิน café")
WORDS = ["しいiphoneが", "猫", "犬", "i\u0307z", "แมวกิน", "café"]


def old_vectorizer(words, version=1, params=None, **state):
    params = CooccurrenceVectorizer(**params or {}).get_params()
    state = {"words": np.array(words, object), "word_counts": None, "tables": False} | state
    return make("CooccurrenceVectorizer", version, params=params, **state)


@pytest.mark.parametrize("state", [{"version": 1}, {"version": 2, "rule": 1}])
def test_a_vectorizer_finds_its_words_also_when_saved_again_or_cloned(state, tmp_path):
    old_vectorizer(WORDS, **state).save(tmp_path / "saved")
    vectorizer = CooccurrenceVectorizer.load(tmp_path / "saved")
    assert vectorizer.transform([TEXT]).toarray().tolist() == [[1] * len(WORDS)]
    assert pickle.loads(pickle.dumps(vectorizer.build_analyzer()))(TEXT) == WORDS
    assert set(clone(vectorizer).fit([TEXT]).vocabulary_) == set(WORDS)


@pytest.mark.parametrize(
    "word", ["かな", "แมว", "i\u0307z", "a\u200cb", "1\ufe0f", "ｶﾅ", "हिन्दी", "猫"]
)
def test_any_one_word_is_found(word):
    assert old_vectorizer(["a", word]).transform([f"a {word}"]).toarray().tolist() == [[1, 1]]


def test_other_vectorizers_keep_their_parameters():
    for vectorizer in (
        old_vectorizer(["café", "猫", "мир"]),
        old_vectorizer(WORDS, params={"token_pattern": r"\S+"}),
        old_vectorizer(["し", "い"], version=2),
    ):
        assert vectorizer.tokenizer is None


@pytest.mark.parametrize(
    ("state", "X", "message"),
    [
        ({"tables": False}, np.eye(2), "fitted on texts"),
        ({"tables": True, "ticks": True}, np.full((2, 2), "a"), "fitted on a table of booleans"),
    ],
)
def test_a_vectorizer_remembers_what_it_was_fitted_on(state, X, message):
    with pytest.raises(ValueError, match=message):
        old_vectorizer([0, 1], version=2, **state).transform(X)


def test_vectors_find_their_words_also_with_a_given_vectorizer(tmp_path):
    table = np.eye(2, dtype=np.float32)
    old = make("WordVectors", 1, words=["かな", "か"], vectors=table, word_counts=None)
    old.save(tmp_path / "saved")
    for vectors in old, WordVectors.load(tmp_path / "saved"):
        for given in None, CooccurrenceVectorizer(lowercase=False):
            transformer = vectors.as_transformer(vectorizer=given, norm=None)
            assert_array_equal(transformer.transform(["かな"]), table[:1])


def test_a_stored_vectorizer_still_leaves_emoji_out():
    vectorizer = old_vectorizer(["good", "day"], version=2)
    assert vectorizer.build_analyzer()("good 😀 day") == ["good", "day"]
