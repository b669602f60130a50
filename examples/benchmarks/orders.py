"""Recommendations beside EASE, implicit's item-kNN and ALS, and gensim's item2vec.

    python -m pip install implicit
    python examples/benchmarks/orders.py online_retail.csv.gz movielens_likes.csv.gz

The first file has the columns invoice, item, customer and day, and the second user and film. Items
are hidden from baskets, and the whole catalogue is ranked. Each peer gets its best setting for the
very baskets that are scored.
"""

import argparse
import warnings
from functools import partial

import _embedders as embedders
import numpy as np
import pandas as pd
from _harness import Report, stopwatch
from gensim.models import Word2Vec
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender, TFIDFRecommender
from scipy import sparse
from threadpoolctl import threadpool_limits

from sklearn_sglove import CooccurrenceVectorizer, baskets


class Peer:
    """Answers as `WordVectors.recommend_many` does, from a function that scores every item."""

    def __init__(self, training):
        self.vectorizer = CooccurrenceVectorizer(window="document").fit(training)
        self.items = list(self.vectorizer.vocabulary_)
        self.X = self.matrix(training)
        self.popularity = np.ravel(self.X.sum(axis=0))

    def matrix(self, some):
        return sparse.csr_matrix(self.vectorizer.transform(some) > 0, dtype=np.float32)

    def recommend_many(self, some, topn):
        X = self.matrix(some)
        # Popularity breaks ties, and answers for a basket of unknown items.
        scores = np.asarray(self.score(X), np.float64) + 1e-12 * self.popularity
        scores[X.nonzero()] = -np.inf
        best = np.argpartition(-scores, topn, axis=1)[:, :topn]
        return [[(self.items[k], 0) for k in row] for row in best]


def popularity(training):
    peer = Peer(training)
    peer.score = lambda X: np.zeros(X.shape)
    return 0.0, peer


def item_knn(training, kind, K):
    peer, model = Peer(training), kind(K=K, num_threads=embedders.THREADS)
    with stopwatch() as watch, warnings.catch_warnings(action="ignore"):
        model.fit(peer.X.astype(np.float64), show_progress=False)
    peer.score = lambda X: (X @ model.similarity).toarray()
    return watch.seconds, peer


def als(training, **options):
    peer = Peer(training)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            100, num_threads=embedders.THREADS, random_state=0, **options
        )
        with stopwatch() as watch:
            model.fit(peer.X, show_progress=False)

    def score(X):
        with threadpool_limits(1, "blas"):
            return model.recalculate_user(np.arange(X.shape[0]), X) @ model.item_factors.T

    peer.score = score
    return watch.seconds, peer


def ease(training, penalty, n_items=2500):
    """Steck's (2019) regression of each of the most popular items on the others."""
    peer = Peer(training)
    with stopwatch() as watch:
        X = peer.X[:, :n_items]
        inverse = np.linalg.inv((X.T @ X).toarray() + penalty * np.eye(X.shape[1]))
        weights = np.eye(len(inverse)) - inverse / inverse.diagonal()
    padding = (0, 0), (0, len(peer.items) - len(weights))
    peer.score = lambda X: np.pad(X[:, :n_items] @ weights, padding)
    return watch.seconds, peer


def item2vec(training):
    peer = Peer(training)
    with stopwatch() as watch:
        model = Word2Vec(
            training, sg=1, window=10, min_count=1, epochs=10, workers=embedders.THREADS
        )
    units = np.array([model.wv.get_vector(item, norm=True) for item in peer.items])
    peer.score = lambda X: X @ units @ units.T
    return watch.seconds, peer


def ours(training):
    with stopwatch() as watch:
        X = CooccurrenceVectorizer(window="document", weighting="size").fit_transform(training)
        model = embedders.glove().fit(X)
    return watch.seconds, model.word_vectors_


SYSTEMS = {
    "popularity": [partial(popularity)],
    "gensim item2vec": [partial(item2vec)],
    "implicit item-kNN": [
        partial(item_knn, kind=kind, K=K)
        for kind in (CosineRecommender, TFIDFRecommender, BM25Recommender)
        for K in (10, 50, 200)
    ],
    "implicit ALS": [
        partial(als, alpha=alpha, regularization=regularization)
        for alpha, regularization in ((1, 1), (1, 30), (5, 30), (5, 300), (20, 300))
    ],
    "EASE": [partial(ease, penalty=penalty) for penalty in (50, 100, 200, 400)],
    "SimplerGloVe": [partial(ours)],
}


def hide(some, n_hidden, min_size):
    """Return each basket without `n_hidden` random items, and those. A small one loses none."""
    rng, shown, hidden = np.random.default_rng(0), [], []
    for basket in some:
        items = rng.permutation(sorted(set(basket))).tolist()
        n = n_hidden if len(items) >= min_size else 0
        shown.append(items[n:])
        hidden.append(items[:n])
    return shown, hidden


def compare(name, training, shown, hidden):
    shown, hidden = zip(*(pair for pair in zip(shown, hidden, strict=True) if pair[1]), strict=True)
    n_hidden = sum(map(len, hidden))
    report = Report(f"{name}, {n_hidden} hidden", "seconds", "hit rate", "")

    def run(learn):
        seconds, model = learn(training)
        found = zip(model.recommend_many(shown, 10), hidden, strict=True)
        hit_rate = sum(len(dict(items).keys() & wanted) for items, wanted in found) / n_hidden
        settings = [getattr(value, "__name__", value) for value in learn.keywords.values()]
        return seconds, hit_rate, settings

    for system, candidates in SYSTEMS.items():
        report.row(system, *max(map(run, candidates), key=lambda result: result[1]))


def latency():
    rng, report = np.random.default_rng(0), Report("among 100,000 items", "ms")
    near = (rng.integers(10**5, size=(200_000, 1)) + rng.integers(200, size=(200_000, 8))) % 10**5
    items = ours(near.tolist())[1]
    for size in 1, 5, 20, 500:
        times = []
        for basket in rng.integers(10**5, size=(31, size)).tolist():
            with stopwatch() as watch:
                items.recommend(basket)
            times.append(watch.seconds)
        report.row(f"a basket of {size}", 1000 * float(np.median(times)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("orders")
    parser.add_argument("films")
    arguments = parser.parse_args()
    lines, likes = (pd.read_csv(path, dtype=str) for path in (arguments.orders, arguments.films))
    embedders.compile_kernels()
    ours([[1, 2], [2, 3]])
    is_early = lines.day < "2011-11"
    early, late = (baskets(lines[rows], "invoice", "item") for rows in (is_early, ~is_early))
    compare("invoices", early, *hide(late, 1, 2))
    # These histories are learned from without their hidden items.
    shown, hidden = hide(baskets(lines.dropna(), "customer", "item"), 1, 6)
    compare("customers", shown, shown, hidden)
    shown, hidden = hide(baskets(likes, "user", "film"), 6, 12)
    compare("films", shown, shown, hidden)
    latency()


if __name__ == "__main__":
    main()
