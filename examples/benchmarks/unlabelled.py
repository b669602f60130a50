"""Cluster without labels, beside Birch, both at their defaults.

python examples/benchmarks/unlabelled.py

The order of the rows matters to both, so each figure is a mean over shuffles.
"""

import argparse

import numpy as np
from _harness import Report
from sklearn.cluster import Birch
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils import shuffle

from sklearn_sglove import LeftLinkClusterer


def duplicates(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(1000, size=1500)
    return rng.normal(size=(1000, 8))[y] + rng.normal(scale=0.1, size=(1500, 8)), y


def tables(seed):
    iris = load_iris()
    yield "3 blobs, 2 columns", make_blobs(500, random_state=seed)
    yield "10 blobs, 10 columns", make_blobs(500, 10, centers=10, random_state=seed)
    yield "scaled iris", (scale(iris.data), iris.target)
    yield "digits", load_digits(return_X_y=True)
    yield "near duplicates", duplicates(seed)


def told(X, n_clusters):
    """Return Birch's labels when it knows the number of clusters."""
    birch = Birch(n_clusters=None).fit(X)
    if len(birch.subcluster_centers_) <= n_clusters:
        return birch.labels_
    return Birch(n_clusters=n_clusters).fit_predict(X)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=5)
    results = {}
    for seed in range(parser.parse_args().shuffles):
        for name, table in tables(seed):
            X, y = shuffle(*table, random_state=seed)
            ours = LeftLinkClusterer().fit_predict(X)
            peers = Birch().fit_predict(X), told(X, len(set(y)))
            scores = [adjusted_rand_score(y, labels) for labels in (ours, *peers)]
            results.setdefault(name, []).append([*scores, len(set(ours))])
    report = Report("ARI", "ours", "Birch", "Birch, told the number", "our clusters")
    for name, rows in results.items():
        report.row(name, *np.mean(rows, axis=0))


if __name__ == "__main__":
    main()
