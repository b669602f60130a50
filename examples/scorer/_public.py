"""Cut training tables out of public ones. `make_scorer.py` says where each comes from."""

import re
from functools import cache

import numpy as np
import pandas as pd
from _generate import draw
from _languages import reworded, typo

TABLES = {"fake_1000": 2, "febrl3": 3, "historical_50k": 8, "patstat": 5, "abt-buy": 7}
TABLES |= {"dblp-acm": 5, "amazon-google": 8, "musicbrainz": 6, "imdb_tmdb": 5, "lists": 22}
TABLES |= {"retail_products": 5, "firms_one_column": 5, "firms_both_dirty": 4, "firms_lookup": 4}
"""The tables that the network learns from, and how often each is drawn."""
SIZES = {30: 1, 120: 2, 500: 4, 1200: 5, 3000: 4, 15_000: 4, 60_000: 0.5}


@cache
def _load(path):
    X = pd.read_csv(path, dtype=str, keep_default_na=False)
    return X, pd.factorize(X.pop("entity"))[0]


def cut(r, folder):
    """Return the name of a table, some of its rows and columns, and the thing of each row."""
    name = draw(r, TABLES)
    path = folder / f"{name}.csv.gz"
    X, y = _load(r.choice(sorted(folder.glob("lists/*.csv.gz"))) if name == "lists" else path)
    rng = np.random.default_rng(r.getrandbits(30))
    order = rng.permutation(len(X))
    X, y = X.iloc[order], y[order]
    share, most = r.choice([1, 1, 1, 1, 1, 0.5, 0.2, 0.1, 0.03, 0]), r.choice([2, 4, 999, 999, 999])
    places = pd.Series(y).groupby(y).cumcount().to_numpy()
    if name in ("lists", "firms_lookup"):
        # A master list stays whole, and it is the other rows that go.
        kept = (X["source"] == "master").to_numpy() | (rng.random(len(X)) < share)
    else:
        kept = places < np.where(rng.random(y.max() + 1) < share, most, 1)[y]
    X, y = X[kept], y[kept]

    main = max(X.columns.drop("source", errors="ignore"), key=lambda c: _naming(X[c].iloc[:500]))
    # Neighbours in the alphabet keep the near misses that a random sample would lose.
    things = pd.unique(y[np.argsort(X[main].str.lower().to_numpy())] if r.random() < 0.6 else y)
    things = np.roll(things, r.randrange(len(things)))
    n_things = max(np.cumsum(np.bincount(y)[things]).searchsorted(draw(r, SIZES)), 5)
    kept = np.isin(y, things[:n_things])
    X, y = X[kept].reset_index(drop=True), y[kept]
    if r.random() < 0.3:
        X = X.drop(columns="source", errors="ignore")
    if r.random() < 0.3:
        X = X[[c for c in X if c in (main, "source") or r.random() < 0.75]]
    if r.random() < 0.1:
        for column in X.columns.drop("source", errors="ignore"):
            X[column] = [
                r.choice([typo, reworded])(r, cell) if r.random() < 0.15 else cell
                for cell in X[column]
            ]
    return name, X, y


def _naming(cells):
    """Return a figure that is high for a column of short texts that differ."""
    has_words = cells.map(lambda cell: bool(re.search("[a-zA-Z]{3}", cell))).mean()
    return cells.nunique() * has_words * (cells.str.len().mean() < 100)
