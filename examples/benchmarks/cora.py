"""De-duplicate Cora's citations of unseen papers, from the raw fields.

    python examples/benchmarks/cora.py FOLDER

FOLDER holds CORA.xml and cora_gold.csv of github.com/cleanzr/cora. Needs pandas.
"""

import argparse
import re
from pathlib import Path

import numpy as np
import pandas as pd
from _baselines import print_baselines
from _harness import Report
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_distances
from sklearn.model_selection import GroupKFold
from sklearn.utils import shuffle

from sklearn_sglove import LeftLinkClusterer, metrics

THRESHOLDS = np.arange(0.05, 1, 0.01)


def load(folder):
    """Return the citations' fields, shuffled, and the paper of each."""
    text = (folder / "CORA.xml").read_text(encoding="latin-1")
    records = {}
    for number, body in re.findall(r'<NEWREFERENCE id="(\d+)">(.*?)</NEWREFERENCE>', text, re.S):
        fields = records[int(number)] = {}
        # This leaves out the key before the first field, which gives the paper away.
        for name, value in re.findall(r"<(\w+)>([^<]*)", body):
            fields[name.lower()] = " ".join([*fields.get(name.lower(), "").split(), *value.split()])
    matches = pd.read_csv(folder / "cora_gold.csv", sep=";").to_numpy()
    graph = coo_array((np.ones(len(matches)), tuple(matches.T)), shape=(max(records) + 1,) * 2)
    papers = connected_components(graph, directed=False)[1][list(records)]
    return shuffle(pd.DataFrame(records.values()), papers, random_state=0)


def split(X, y, n_folds):
    for train, test in GroupKFold(n_folds, shuffle=True, random_state=0).split(X, groups=y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def scores(y, labels):
    return {
        "pairwise F1": metrics.pairwise_precision_recall_fscore(y, labels).fscore,
        "B3": metrics.b_cubed_precision_recall_fscore(y, labels).fscore,
    }


def average_linkage(X, y, X_test, y_test):
    """Return each test score, at the threshold that is best for that score in training."""
    texts = [part.fillna("").agg(" ".join, axis=1) for part in (X, X_test)]
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4)).fit(texts[0])
    train, test = (
        linkage(squareform(cosine_distances(tfidf.transform(part)), checks=False), "average")
        for part in texts
    )
    tried = pd.DataFrame([scores(y, fcluster(train, t, "distance")) for t in THRESHOLDS])
    return [
        scores(y_test, fcluster(test, THRESHOLDS[best], "distance"))[name]
        for name, best in tried.idxmax().items()
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--starts", type=int, default=30, help="0 leaves out the second table")
    parser.add_argument("--folds", type=int, default=5)
    args = parser.parse_args()
    folds = list(split(*load(args.folder), args.folds))
    model = LeftLinkClusterer(random_state=0)

    report = Report("fold", "ours, pairwise F1", "ours, B3", "linkage, pairwise F1", "linkage, B3")
    rows = []
    for number, (X, y, X_test, y_test) in enumerate(folds, 1):
        ours = scores(y_test, model.fit(X, y).cluster(X_test))
        rows.append([*ours.values(), *average_linkage(X, y, X_test, y_test)])
        report.row(f"{number} ({len(y_test)} citations, {len(set(y_test))} papers)", *rows[-1])
    report.row("mean", *np.mean(rows, axis=0))

    if args.starts:
        X, y, X_test, y_test = folds[0]
        X, y, X_dev, y_dev = next(split(X, y, 2))
        print(f"\nFold 1, with {len(y)} citations to learn from and {len(y_dev)} to tune on")
        print_baselines(
            model,
            X,
            y,
            X_test,
            lambda labels: scores(y_test, labels),
            development=(X_dev, lambda labels: scores(y_dev, labels)),
            n_starts=args.starts,
        )


if __name__ == "__main__":
    main()
