import numpy as np

from sklearn_sglove._frames import Table
from sklearn_sglove.pairs._union import FeatureSet


def fit(features, X):
    return FeatureSet(features).fit(Table.read(X), 0)


def load(feature_set, *chunks):
    rows = feature_set.new_rows()
    for chunk in chunks:
        table = Table.read(chunk)
        feature_set.append(rows, feature_set.encode(table), 0, len(table))
    return rows


def all_pairs(feature_set, rows):
    """Return the features of (1, 0), (2, 0), (2, 1), (3, 0) and so on, a row for each pair."""
    return feature_set.compute(rows, *np.tril_indices(len(rows), -1)).T


def values(feature, X, train=None):
    feature_set = fit([feature], X if train is None else train)
    return all_pairs(feature_set, load(feature_set, X))


def reference(function, n_rows):
    return np.array([function(i, j) for i in range(n_rows) for j in range(i)], dtype=float)


def column(cells, name="a"):
    return [{name: cell} for cell in cells]
