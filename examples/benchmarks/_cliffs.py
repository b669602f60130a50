"""Change a table step by step, to see whether the result of `RecordLinker` jumps."""

import numpy as np
import pandas as pd
from _tables import linker_for, load, share_alone

from sklearn_sglove import metrics

TABLES = ["febrl3", "firms_one_column", "abt-buy", "retail_products", "musicbrainz"]
SHARES = [0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1]
# A step with few true pairs is repeated on other rows, until it has about so many.
ENOUGH_PAIRS, MOST_REPEATS = 300, 12
WORDS = "called about order sent again no reply asked for a quote left message"


def _places(y):
    return pd.Series(y).groupby(y).cumcount().to_numpy()


def with_duplicates(X, y, share, rng):
    """Keep the duplicates of so many entities that a share of the rows has one."""
    sizes = np.bincount(y)
    entities = rng.permutation(np.flatnonzero(sizes > 1))
    duplicated = np.cumsum(sizes[entities])
    alone = len(sizes) - np.arange(1, len(entities) + 1)
    n = (duplicated / (duplicated + alone)).searchsorted(share) + (share > 0)
    is_chosen = np.isin(y, entities[:n])
    # If that is not enough, some of the entities that have one row go.
    n_alone = is_chosen.sum() * (1 - share) / share if n > len(entities) else len(y)
    others = rng.permutation(np.flatnonzero(~is_chosen & (_places(y) == 0)))[: int(n_alone)]
    rows = np.sort(np.append(np.flatnonzero(is_chosen), others))
    return X.iloc[rows], y[rows]


def with_overlap(X, y, share, rng):
    """Make two sources, in which a share of each one's rows is in the other too."""
    places = _places(y)
    X = X if "source" in X else X.assign(source=(places + y) % 2)
    in_both = rng.random(y.max() + 1) < share / (2 - share)
    has_two = np.bincount(y)[y] > 1
    kept = has_two & ((places == 0) | (places == 1) & in_both[y])
    return X[kept], y[kept]


def with_rows(X, y, n_rows, rng):
    entities = rng.permutation(y.max() + 1)
    kept = np.isin(y, entities[: np.cumsum(np.bincount(y)[entities]).searchsorted(n_rows) + 1])
    return X[kept], y[kept]


def _with_more(X, y, more, rng):
    if "source" in X:
        more = more.assign(source=rng.choice(X["source"].to_numpy(), len(more)))
    return pd.concat([X, more], ignore_index=True), y


def with_empty_rows(X, y, times, rng):
    return _with_more(X, y, X.iloc[:0].reindex(range(int(times * len(X)))), rng)


def with_copies(X, y, times, rng):
    return _with_more(X, y, X.iloc[[rng.integers(len(X))] * int(times * len(X))], rng)


def with_useless_columns(X, y, n_columns, rng):
    n, words = len(X), WORDS.split()
    useless = {
        "row": np.arange(n),
        "created": pd.to_datetime(rng.integers(1.5e9, 1.7e9, n), unit="s"),
        "note": [" ".join(rng.choice(words, rng.integers(9))) for _ in range(n)],
        "status": rng.choice(["open", "closed", "lead"], n),
        "balance": rng.lognormal(4, 1, n).round(2),
        "token": [rng.bytes(12).hex() for _ in range(n)],
    }
    return X.assign(**dict(list(useless.items())[:n_columns])), y


CHANGES = {
    "share of rows with a duplicate": (with_duplicates, SHARES),
    "overlap of two sources": (with_overlap, SHARES),
    "rows": (with_rows, [10, 20, 50, 100, 200, 500, 1000, 2000, 5000]),
    "empty rows, for each row": (with_empty_rows, [0, 0.1, 1, 4]),
    "copies of one row, for each row": (with_copies, [0, 0.1, 1, 4]),
    "useless columns": (with_useless_columns, range(7)),
}


def scores(X, y, change, step):
    """Return the pairwise precision and recall on the table's own rows, over a few repeats."""
    truth, found, n_pairs = [], [], 0
    while n_pairs < ENOUGH_PAIRS and len(truth) < MOST_REPEATS:
        rows, own = change(X, y, step, np.random.default_rng(len(truth)))
        labels = linker_for(rows).fit_predict(rows)[: len(own)]
        truth.append(own * MOST_REPEATS + len(truth))
        found.append(labels * MOST_REPEATS + len(found))
        n_pairs += (np.bincount(own) * (np.bincount(own) - 1)).sum() // 2
    return metrics.pairwise_precision_recall_fscore(np.hstack(truth), np.hstack(found))[:2]


def measure(folder, name):
    """Return each change's precisions and recalls, and the share left alone with no duplicates."""
    X, y = load(folder, name)
    clean = with_duplicates(X, y, 0, np.random.default_rng(0))[0]
    X, y = with_rows(X, y, 5000, np.random.default_rng(0))
    y = pd.factorize(y)[0]
    curves = {
        title: np.transpose([scores(X, y, change, step) for step in steps])
        for title, (change, steps) in CHANGES.items()
    }
    return curves, share_alone(linker_for(clean).fit_predict(clean))


def plot(results, path):
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(2, 3, figsize=(11, 6), sharey=True, layout="constrained")
    for ax, (title, (_, steps)) in zip(axes.flat, CHANGES.items(), strict=True):
        for k, (name, (curves, _)) in enumerate(results.items()):
            ax.plot(curves[title][1], "o-", color=f"C{k}", markersize=3, label=name)
            ax.plot(curves[title][0], ":", color=f"C{k}", linewidth=1)
        ax.set_xticks(range(len(steps)), map(str, steps), fontsize=8)
        ax.set(xlabel=title, ylim=(0, 1.02))
    figure.supylabel("recall (solid) and precision (dotted)")
    axes[-1, -1].legend(loc="lower left")
    figure.savefig(path, dpi=80)
