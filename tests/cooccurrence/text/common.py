import numpy as np
from sklearn.base import clone

from sklearn_sglove import SimplerGloVe


def as_lists(tokens):
    return [ids.tolist() for ids in np.split(tokens.ids, tokens.offsets[1:-1])]


def spelled(words, tokens):
    return [[words[k] for k in ids] for ids in as_lists(tokens)]


def reads_as(counts, text, words):
    """Tell whether vectors that are fitted on the counts find just these words in the text."""
    vectors = SimplerGloVe(2, max_iter=1, tol=0, random_state=0).fit(counts).word_vectors_
    transformer = clone(vectors.as_transformer(pooling="sum", norm=None))
    return np.allclose(transformer.transform([text])[0], vectors[words].sum(axis=0))
