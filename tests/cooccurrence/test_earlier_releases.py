"""What the first release stored still finds its words, though it split text by another rule."""

import numpy as np
from numpy.testing import assert_array_equal

from sklearn_sglove import CooccurrenceVectorizer
from sklearn_sglove._storage._migrations._steps import make


def test_vectors_find_their_words_also_with_a_given_vectorizer():
    table = np.eye(2, dtype=np.float32)
    vectors = make("WordVectors", 1, words=["かな", "か"], vectors=table, word_counts=None)
    for given in None, CooccurrenceVectorizer(lowercase=False):
        transformer = vectors.as_transformer(vectorizer=given, norm=None)
        assert_array_equal(transformer.transform(["かな"]), table[:1])
