"""Cluster without labels, beside Birch, both at their defaults.

    python examples/benchmarks/unlabelled.py [--streams FOLDER] [--vectors]

The order of the rows matters to both, so each figure is a mean over shuffles.

--streams clusters texts whole, in batches and row by row, and needs pandas. FOLDER holds
NAME.csv.gz with the columns `text` and `cluster`: news (Yin et al., KDD 2018;
github.com/jackyin12/MStream), apache_log and hdfs_log (Zhu et al., ISSRE 2023;
github.com/logpai/loghub). --vectors compares `pairs.Nearest` with all pairs, on generated vectors.
"""

import argparse

import numpy as np
from _harness import Report, stopwatch
from sklearn.cluster import Birch
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.utils import shuffle

from sklearn_sglove import LeftLinkClusterer, pairs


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


def streams(folder):
    import pandas as pd

    report = Report("ARI", "whole", "batches of 100", "row by row")
    for name in "apache_log", "hdfs_log", "news":
        texts, y = pd.read_csv(f"{folder}/{name}.csv.gz")[["text", "cluster"]].to_numpy().T
        found = [LeftLinkClusterer().fit_predict(texts)]
        for size in 100, 1:
            model, starts = LeftLinkClusterer(), range(0, len(y), size)
            found.append(
                np.hstack([model.partial_fit(texts[k : k + size]).labels_ for k in starts])
            )
        report.row(name, *(adjusted_rand_score(y, labels) for labels in found))


def vectors():
    """Clusters of 10 rows, whose cosines are 0.9 or 0.6, in 100 components."""
    report = Report("rows, cosine", "Nearest, ARI", "seconds", "all pairs, ARI", "seconds")
    for n_rows, cosine in (500, 0.9), (20_000, 0.9), (20_000, 0.6), (200_000, 0.9), (200_000, 0.6):
        rng, figures = np.random.default_rng(0), []
        y = rng.integers(n_rows // 10, size=n_rows)
        X = rng.normal(0, cosine**0.5, (n_rows // 10, 100))[y]
        X += rng.normal(0, (1 - cosine) ** 0.5, X.shape)
        for candidates in [[pairs.Nearest()], None][: 1 + (n_rows < 100_000)]:
            with stopwatch() as watch:
                labels = LeftLinkClusterer(candidates=candidates).fit_predict(X)
            figures += adjusted_rand_score(y, labels), watch.seconds
        if n_rows > 500:  # The first run compiles the kernels.
            report.row(f"{n_rows:,}, {cosine}", *figures, *[""] * (4 - len(figures)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=5)
    parser.add_argument("--streams", metavar="FOLDER")
    parser.add_argument("--vectors", action="store_true")
    args, results = parser.parse_args(), {}
    if args.streams:
        return streams(args.streams)
    if args.vectors:
        return vectors()
    for seed in range(args.shuffles):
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
