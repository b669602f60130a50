"""Values through the public `pair_values`, and helpers that drive the stores directly."""

import numpy as np

from sklearn_sglove import LeftLinkClusterer
from sklearn_sglove._tables import Table
from sklearn_sglove.pairs import FeatureSet, Rows, Visibility, named_features


def fitted_model(features, X):
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    model = LeftLinkClusterer(pair_features=features, max_iter=1, random_state=0)
    return model.fit(X, np.arange(n_rows) // 2)


def output_names(features, X):
    return fitted_model(features, X).pair_feature_names_.tolist()


def pair_values(model, X):
    """Return the outputs of (1, 0), (2, 0), (2, 1), (3, 0) and so on, a row for each pair."""
    positions, found = model.pair_values(X)
    return found[np.lexsort(positions.T[::-1])]


def values(feature, X, train=None):
    return pair_values(fitted_model([feature], X if train is None else train), X)


def reference(function, n_rows):
    return np.array([function(i, j) for i in range(n_rows) for j in range(i)], dtype=float)


def column(cells, name="a"):
    return [{name: cell} for cell in cells]


def fit(features, X, seed=0):
    return FeatureSet.fit(dict(named_features(features)).values(), Table.read(X), seed)


def short_names(feature_set):
    return [output.name for output in feature_set.outputs]


def extend(rows, chunk, detached=False):
    table, visibility = Table.read(chunk), Visibility.STORED if detached else Visibility.EARLIER
    return rows.extended(rows.features.encode(table), slice(0, len(table)), visibility)


def load(feature_set, *chunks):
    rows = Rows(feature_set)
    for chunk in chunks:
        rows = extend(rows, chunk)
    return rows


def all_pairs(rows):
    """Return the outputs of stored rows, in the order of `pair_values`."""
    return rows.compare(*np.tril_indices(rows.end, -1)).T
