"""Slow and plain versions of the word-vector mathematics, and data to try them on."""

from itertools import combinations

import numpy as np


def random_documents(seed, n_documents=40, n_words=30, longest=25):
    """Token lists with Zipf's frequencies, some of them empty."""
    rng = np.random.default_rng(seed)
    p = 1 / np.arange(1, n_words + 1)
    return [
        [f"w{k}" for k in rng.choice(n_words, rng.integers(longest), p=p / p.sum())]
        for _ in range(n_documents)
    ]


def topic_texts(seed, n_documents=60):
    """Texts about one of two topics, which share only their function words, and the topics."""
    rng = np.random.default_rng(seed)
    topics = ["cat dog mouse horse fur tail paw", "bank loan stock bond price fund debt"]
    y = np.arange(n_documents) % 2
    return [" ".join(rng.choice(f"the of a {topics[k]}".split(), 12)) for k in y], y


def count_pairs(documents, words, window, weighting="flat"):
    index = {word: k for k, word in enumerate(words)}
    X = np.zeros((len(words), len(words)))
    for document in documents:
        ids = [index[token] for token in document if token in index]
        if window == "document":
            for i, j in combinations(set(ids), 2):
                X[i, j] += 1
            continue
        for p, q in combinations(range(len(ids)), 2):
            d = q - p
            if d <= window and ids[p] != ids[q]:
                weight = {"flat": 1, "harmonic": 1 / d, "linear": (window + 1 - d) / window}
                X[ids[p], ids[q]] += weight[weighting]
    return X + X.T


def seen_weights(X, model):
    ratio = X / model.x_max
    return (np.minimum(ratio, 1) if model.truncate else ratio) ** model.alpha * (X > 0)


def unseen_factors(X, model):
    """An unseen pair weighs the product of its words' factors."""
    a = np.sqrt(X.sum(axis=1))
    return np.minimum(a / a.sum() * np.sqrt(model.unseen_weight * seen_weights(X, model).sum()), 1)


def weights_and_targets(X, model, word_counts=None):
    """The weight and the target of every pair, whether it met or not."""
    totals = word_counts if model.marginals == "words" else X.sum(axis=1)
    p = totals / totals.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        pmi = np.log(X / X.sum() / np.outer(p, p))
    a = unseen_factors(X, model)
    weights = np.where(X > 0, seen_weights(X, model), np.outer(a, a))
    np.fill_diagonal(weights, 0)
    return weights, np.where(X > 0, pmi, model.unseen_pmi)


def dense_loss(X, model, word_counts=None):
    V = model.components_.T.astype(float)
    weights, targets = weights_and_targets(X, model, word_counts)
    return np.triu(weights * (V @ V.T - targets) ** 2).sum() / 2 + model.l2_ * (V**2).sum() / 2
