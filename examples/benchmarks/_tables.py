"""Load, split and score the tables of records that `linkage.py` runs on."""

import numpy as np
import pandas as pd

from sklearn_sglove import RecordLinker, metrics

THIRDS = [
    ["fake_1000", "patstat", "abt-buy", "lists", "census"],
    ["febrl3", "dblp-acm", "amazon-google", "rldata10000"]
    + [f"firms_{view}" for view in ("one_column", "5pct", "both_dirty", "lookup")],
    ["historical_50k", "musicbrainz", "imdb_tmdb", "retail_products"],
]
"""The tables, in the three groups that are left out of training in turn."""
TABLES = [name for third in THIRDS for name in third]
NUMBERS = ["price", "UnitPrice", "Lat", "Lng"]


def members(folder, name):
    """Return the tables that a name stands for. "lists" is a folder, and scored by their mean."""
    if name != "lists":
        return [name]
    return [f"lists/{path.name.split('.')[0]}" for path in sorted(folder.glob("lists/*.csv.gz"))]


def load(folder, name):
    """Return a table, as text but for prices and coordinates, and the entity of each row."""
    X = pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False, na_values=[""])
    y = pd.factorize(X.pop("entity"))[0]
    return X.astype({column: float for column in NUMBERS if column in X}), y


def linker_for(X):
    return RecordLinker(source_column="source" if "source" in X else None)


def select(X, y, rows):
    return X[rows].reset_index(drop=True), y[rows]


def split(X, y, seed):
    """Return (X, y) for a random half of the entities to learn from, and for the test half."""
    entities = np.random.default_rng(seed).permutation(np.unique(y))
    train = np.isin(y, entities[: len(entities) // 2])
    return select(X, y, train), select(X, y, ~train)


def pairwise_f1(y, labels):
    return metrics.pairwise_precision_recall_fscore(y, labels).fscore


def share_alone(labels):
    """Return the share of the rows that are a cluster of their own."""
    return float((np.unique(labels, return_counts=True)[1] == 1).sum() / len(labels))


def answered(y, model, n, known=()):
    """Return the known pairs, with the true answers to `n` more of the model's questions."""
    return [*known, *((i, j, y[i] == y[j]) for i, j in model.questions(n).tolist())]


def calibration_error(probabilities, is_right):
    """Return the mean gap between probability and frequency, over ten bins of equal width."""
    bins = np.minimum((probabilities * 10).astype(int), 9)
    return np.abs(np.bincount(bins, probabilities - is_right)).sum() / max(len(bins), 1)


def is_rightly_placed(y, labels):
    """Tell which rows are rightly alone, or have most of their cluster's others as duplicates."""
    rows = pd.DataFrame({"entity": y, "label": labels})
    in_entity, in_cluster, in_both = (
        rows.groupby(keys).label.transform("size").to_numpy() - 1
        for keys in ("entity", "label", ["entity", "label"])
    )
    return np.where(in_cluster == 0, in_entity == 0, 2 * in_both >= in_cluster)
