"""The comparisons of Samdani, Chang and Roth (2014), all on the same pair features.

Bin-Left-Link and Sum-Link have a learner of their own, which makes the same Adagrad steps as `fit`.
"""

from copy import deepcopy
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from _harness import Report
from scipy.sparse import csr_array
from sklearn.base import clone

GAMMAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
THRESHOLDS = (-2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0)
# As in `fit`, a pass takes batches of about this many values in random order.
BATCH_VALUES = 2**21


def print_baselines(model, X, y, X_held_out, score, *, development=None, n_starts=30):
    """Print the model beside Bin-Left-Link, Sum-Link, gamma=0, one pass and random starts.

    Parameters
    ----------
    model : LeftLinkClusterer
        Unfitted and linear, without `cannot_link`. Documents are told by its `group_column`;
        without one, each table is a single document.
    X, y : data frame and ids
        The training rows. There are ``n_starts + 9`` fits, so pass a subset if they are many.
    X_held_out : data frame
        The rows to cluster for the table.
    score : callable
        Takes a label for each held-out row, and returns a dict from a metric's name to its
        value. The first metric is the one that is tuned.
    development : (data frame, callable), default=None
        Rows and their `score`, on which gamma and Bin-Left-Link's threshold are tuned. None
        means that the held-out rows are themselves development data.
    n_starts : int, default=30
        The number of random starts.
    """
    if model.hidden_units or model.cannot_link:
        raise ValueError("The baselines need a model without hidden_units and cannot_link.")
    # What "auto" stands for in a linear model.
    usual = {"margin": 1.0, "l2": 1e-5, "max_iter": 5}
    model = clone(model).set_params(
        **{k: v for k, v in usual.items() if getattr(model, k) == "auto"}
    )
    X_tuning, tuning_score = development or (X_held_out, score)

    def fit(**parameters):
        return clone(model).set_params(**parameters).fit(X, y)

    def first_metric(fitted):
        return next(iter(tuning_score(_cluster(fitted, X_tuning)).values()))

    def held_out(fitted):
        return score(_cluster(fitted, X_held_out))

    fits = {gamma: fit(gamma=gamma, init="zeros") for gamma in GAMMAS}
    curve = {gamma: first_metric(fits[gamma]) for gamma in GAMMAS}
    gamma = max(curve, key=curve.get)
    tuned, passes = held_out(fits[gamma]), model.max_iter
    report = Report("system", *tuned, width=44)

    def row(name, fitted):
        report.row(name, *held_out(fitted).values())

    nearest, sums = [], []
    for links, labels in _training_links(fits[0.0], X, y):
        nearest.append(_nearest_links(links))
        sums.append(_cluster_sums(links, labels))

    binary = deepcopy(fits[0.0])
    weights = _train(nearest, model, gamma=1.0, margin=0.0, last_l2=0.0)
    binary.coef_, binary.intercept_ = weights[:-1], float(weights[-1])
    threshold = max(THRESHOLDS, key=lambda t: first_metric(binary.set_params(new_cluster_bias=t)))
    row("Bin-Left-Link", binary.set_params(new_cluster_bias=0.0))
    binary.set_params(new_cluster_bias=threshold)
    row(f"Bin-Left-Link, tuned threshold {threshold:g}", binary)
    weights = _train(sums, model, gamma=0.0, margin=model.margin, last_l2=model.l2)
    report.row("Sum-Link", *score(_cluster_by_sums(fits[0.0], X_held_out, weights)).values())

    row(f"gamma=0, {passes} passes", fits[0.0])
    row(f"tuned gamma={gamma:g}, 1 pass", fit(gamma=gamma, init="zeros", max_iter=1))
    report.row(f"tuned gamma={gamma:g}, {passes} passes, from zeros", *tuned.values())
    starts = [
        list(held_out(fit(gamma=gamma, init="random", random_state=seed)).values())
        for seed in range(n_starts)
    ]
    if starts:
        for name, summary in [("mean", np.mean), ("standard deviation", np.std), ("worst", np.min)]:
            report.row(f"{n_starts} random starts, {name}", *summary(starts, axis=0).tolist())
    print("development, by gamma:", ", ".join(f"{g:g}: {value:.3f}" for g, value in curve.items()))


def _cluster(model, X):
    return model.cluster(X) if model.group_column is None else model.predict(X)


def _documents(model, X):
    """Yield each document's rows in X, its pairs, their values, and each row's first pair."""
    groups = np.zeros(len(X)) if model.group_column is None else X[model.group_column]
    codes = pd.factorize(groups)[0]
    for code in range(codes.max() + 1):
        rows = np.flatnonzero(codes == code)
        pairs, values = model.pair_values(X.iloc[rows])
        yield rows, pairs, values, pairs[:, 0].searchsorted(np.arange(len(rows) + 1))


class _Links(NamedTuple):
    """The links of some items. Item `k` has those in ``offsets[k]:offsets[k + 1]``."""

    values: np.ndarray  # A row for each link. The last column is the intercept's.
    gold: np.ndarray
    offsets: np.ndarray
    item_weight: float

    def owners(self):
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def _training_links(model, X, y):
    """Yield batches of links between labelled rows, and the label of each antecedent."""
    ids, rng = pd.factorize(pd.Series(y))[0], np.random.default_rng(0)
    n_documents = 1 if model.group_column is None else X[model.group_column][ids >= 0].nunique()
    for rows, pairs, values, offsets in _documents(model, X):
        labels = ids[rows]
        items = rng.permutation(np.flatnonzero(labels >= 0))
        for run in _split(items, np.diff(offsets), BATCH_VALUES // (values.shape[1] + 8)):
            kept = np.isin(pairs[:, 0], run) & (labels[pairs[:, 1]] >= 0)
            item, antecedent = pairs[kept].T
            links = _Links(
                np.column_stack([values[kept], np.ones(len(item), np.float32)]),
                labels[item] == labels[antecedent],
                np.append(item.searchsorted(np.sort(run)), len(item)),
                # The weight makes every document count the same, and is 1 on average.
                (ids >= 0).sum() / n_documents / len(items),
            )
            yield links, labels[antecedent]


def _split(items, n_pairs, max_pairs):
    """Yield runs of `items` that have at most `max_pairs` pairs, or are a single item."""
    while len(items):
        size = max(n_pairs[items].cumsum().searchsorted(max_pairs, side="right"), 1)
        yield items[:size]
        items = items[size:]


def _nearest_links(links):
    """Make binary examples of each item's nearest gold link and of the links after it.

    An item with a single link has the logistic loss at gamma=1 and margin=0.
    """
    values, gold, offsets, item_weight = links
    owners = links.owners()
    nearest = np.full(len(offsets) - 1, -1)
    np.maximum.at(nearest, owners[gold], np.flatnonzero(gold))
    kept = (nearest[owners] >= 0) & (np.arange(len(gold)) >= nearest[owners])
    return _Links(values[kept], gold[kept], np.arange(kept.sum() + 1), item_weight)


def _cluster_sums(links, labels):
    """Make one link to each gold cluster, whose features are the sums over its members.

    The intercept is summed too, so it becomes a last feature: the number of members.
    """
    values, gold, offsets, item_weight = links
    span = labels.max(initial=0) + 1
    keys, first, cluster = np.unique(
        links.owners() * span + labels, return_index=True, return_inverse=True
    )
    ones = np.ones(len(gold), dtype=np.float32)
    members = csr_array((ones, (cluster, np.arange(len(gold)))), shape=(len(keys), len(gold)))
    starts = keys.searchsorted(np.arange(len(offsets)) * span)
    return _Links(members @ values, gold[first], starts, item_weight)


def _train(batches, model, gamma, margin, last_l2):
    """Return the weights after the model's passes. The last has a penalty of its own."""
    weights, squares = np.zeros((2, batches[0].values.shape[1]))
    l2 = np.append(np.full(len(weights) - 1, model.l2), last_l2)
    rng = np.random.default_rng(0)
    for _ in range(model.max_iter):
        for index in rng.permutation(len(batches)):
            order = rng.permutation(len(batches[index].offsets) - 1)
            _steps(*batches[index], order, weights, squares, gamma, margin, l2, model.learning_rate)
    return weights


@numba.njit
def _softmax(scores, gamma):
    """Return the links' probabilities. At gamma=0 the best ones have equal shares."""
    below = scores - scores.max()
    mass = np.exp(below / gamma) if gamma > 0 else 1.0 * (below == 0)
    return mass / mass.sum()


@numba.njit
def _steps(values, gold, offsets, item_weight, order, weights, squares, gamma, margin, l2, rate):
    """Make an Adagrad step for each item in `order`."""
    for item in order:
        start, stop = offsets[item], offsets[item + 1]
        links, right = values[start:stop], gold[start:stop]
        # The last link starts a cluster. It scores 0, and is right if no other is.
        scores, right = np.zeros(len(links) + 1), np.append(right, not right.any())
        for link in range(len(links)):
            scores[link] = (links[link] * weights).sum()
        slopes = _softmax(scores + margin * ~right, gamma)
        slopes -= _softmax(np.where(right, scores, -np.inf), gamma)
        gradient = l2 * weights
        for link in range(len(links)):
            gradient += item_weight * slopes[link] * links[link]
        squares += gradient**2
        weights -= rate * gradient / np.sqrt(squares + 1e-8)


def _cluster_by_sums(model, X, weights):
    """Give each row the cluster with the largest sum of raw scores, if that is above 0."""
    labels, next_label = np.empty(len(X), dtype=np.int64), 0
    for rows, pairs, values, offsets in _documents(model, X):
        scores = (values @ weights[:-1].astype(np.float32)).astype(float) + weights[-1]
        for row, start, stop in zip(rows, offsets[:-1], offsets[1:], strict=True):
            sums = np.bincount(labels[rows[pairs[start:stop, 1]]], scores[start:stop], minlength=1)
            if sums.max() > 0:
                labels[row] = sums.argmax()
            else:
                labels[row], next_label = next_label, next_label + 1
    return labels
