import numpy as np

from sklearn_sglove._tables import Table
from sklearn_sglove.linking._fitting import fit_features
from sklearn_sglove.pairs import Rows, Visibility


def fit(features, X, seed=0):
    return fit_features(features, Table.read(X), np.random.RandomState(seed))[0]


def output_names(features, X):
    return fit_features(features, Table.read(X), np.random.RandomState(0))[1]


def short_names(feature_set):
    return [output.name for output in feature_set.outputs]


def extend(rows, chunk, detached=False):
    table = Table.read(chunk)
    return rows.extended(
        rows.features.encode(table),
        slice(0, len(table)),
        Visibility.STORED if detached else Visibility.EARLIER,
    )


def load(feature_set, *chunks):
    rows = Rows(feature_set)
    for chunk in chunks:
        rows = extend(rows, chunk)
    return rows


def all_pairs(rows):
    """Return the features of (1, 0), (2, 0), (2, 1), (3, 0) and so on, a row for each pair."""
    return rows.compare(*np.tril_indices(rows.end, -1)).T


def values(feature, X, train=None):
    return all_pairs(load(fit([feature], X if train is None else train), X))


def reference(function, n_rows):
    return np.array([function(i, j) for i in range(n_rows) for j in range(i)], dtype=float)


def column(cells, name="a"):
    return [{name: cell} for cell in cells]
