"""Load, split and score the tables of records that `linkage.py` runs on."""

import numpy as np
import pandas as pd

TABLES = ["fake_1000", "febrl3", "historical_50k", "patstat", "abt-buy", "dblp-acm"]
NUMBERS = ["price", "Lat", "Lng"]


def load(folder, name):
    """Return a table, as text but for prices and coordinates, and the entity of each row."""
    X = pd.read_csv(folder / f"{name}.csv.gz", dtype=str)
    y = X.pop("entity").astype(int).to_numpy()
    return X.astype({column: float for column in NUMBERS if column in X}), y


def select(X, y, rows):
    return X[rows].reset_index(drop=True), y[rows]


def split(X, y, seed):
    """Return (X, y) for a random half of the entities to learn from, and for the test half."""
    entities = np.random.default_rng(seed).permutation(np.unique(y))
    train = np.isin(y, entities[: len(entities) // 2])
    return select(X, y, train), select(X, y, ~train)


def one_row_each(X, y):
    """Return the first row of each entity: a table with no duplicates."""
    return X[~pd.Series(y).duplicated().to_numpy()].reset_index(drop=True)


def _count_pairs(*keys):
    """Count the pairs of rows that agree on every key."""
    sizes = np.unique(np.column_stack(keys), axis=0, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def pairwise_f1(X, y, labels):
    """Score the pairs that share a cluster; with a `source` column, only those across sources."""

    def count(*keys):
        within = _count_pairs(*keys, pd.factorize(X["source"])[0]) if "source" in X else 0
        return _count_pairs(*keys) - within

    return 2 * count(y, labels) / max(count(y) + count(labels), 1)


def share_alone(labels):
    """Return the share of the rows that are a cluster of their own."""
    return float((np.unique(labels, return_counts=True)[1] == 1).sum() / len(labels))
