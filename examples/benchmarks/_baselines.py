"""The comparisons of Samdani, Chang and Roth (2014), on pair features that are computed once.

The features of all training and held-out pairs stay in memory, at 4 bytes a value.
"""

import numpy as np
from _harness import Report
from scipy.sparse import csr_array
from sklearn.base import clone

from sklearn_sglove.linking._batches import pairs_per_batch
from sklearn_sglove.linking._decoding import decode
from sklearn_sglove.linking._groups import load_documents
from sklearn_sglove.linking._inputs import Grouping, read_groups
from sklearn_sglove.linking._learning import Progress, _plan
from sklearn_sglove.linking._model import adagrad_steps
from sklearn_sglove.pairs._union import FeatureSet

GAMMAS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
THRESHOLDS = (-2.0, -1.0, 0.0, 1.0, 2.0, 3.0, 4.0)


def print_baselines(model, X, y, X_held_out, score, *, development=None, n_starts=30):
    """Print the model beside Bin-Left-Link, Sum-Link, gamma=0, one pass and random starts.

    Parameters
    ----------
    model : LeftLinkClusterer
        Unfitted and linear, without `cannot_link`. Documents are told by its `group_column`;
        without one, each table is a single document.
    X, y : table and ids
        The training rows. There are ``n_starts + 9`` fits, so pass a subset if they are many.
    X_held_out : table
        The rows to cluster for the table.
    score : callable
        Takes a label for each held-out row, and returns a dict from a metric's name to its
        value. The first metric is the one that is tuned.
    development : (table, callable), default=None
        Rows and their `score`, on which gamma and Bin-Left-Link's threshold are tuned. None
        means that the held-out rows are themselves development data.
    n_starts : int, default=30
        The number of random starts.
    """
    if model.hidden_units or model.cannot_link:
        raise ValueError("The baselines need a model without hidden_units and cannot_link.")
    schema, table, ids, grouping = clone(model)._read_training(X, y, None, False)
    features = FeatureSet(model.pair_features, None, model.candidates, model.max_candidates)
    features.fit(table, 0)
    grouping = grouping or Grouping.from_codes(np.zeros(len(table), dtype=np.int64))
    examples = _training_pairs(load_documents(features, table, grouping, ids), model.window)
    held_out = _HeldOut(features, schema, model.window, X_held_out, score)
    tuning = _HeldOut(features, schema, model.window, *development) if development else held_out
    links = [(values, gold, offsets, weight) for values, gold, offsets, weight, _ in examples]
    passes = model.max_iter

    def first_metric(weights, **decoding):
        return next(iter(tuning.score(weights, **decoding).values()))

    fits = {gamma: _train(links, model, gamma) for gamma in GAMMAS}
    curve = {gamma: first_metric(fits[gamma], gamma=gamma) for gamma in GAMMAS}
    gamma = max(curve, key=curve.get)
    tuned = held_out.score(fits[gamma], gamma=gamma)
    report = Report("system", *tuned, width=44)

    def row(name, weights, **decoding):
        report.row(name, *held_out.score(weights, **decoding).values())

    binary = _train([_nearest_links(*link) for link in links], model, 1.0, margin=0.0)
    threshold = max(THRESHOLDS, key=lambda value: first_metric(binary, dummy=value))
    row("Bin-Left-Link", binary)
    row(f"Bin-Left-Link, tuned threshold {threshold:g}", binary, dummy=threshold)
    sums = _train([_cluster_sums(*example) for example in examples], model, 0.0, intercept=False)
    row("Sum-Link", sums[:-1], summed=True)
    row(f"gamma=0, {passes} passes", fits[0.0])
    row(f"tuned gamma={gamma:g}, 1 pass", _train(links, model, gamma, passes=1), gamma=gamma)
    report.row(f"tuned gamma={gamma:g}, {passes} passes, from zeros", *tuned.values())
    starts = [
        list(held_out.score(_train(links, model, gamma, "random", seed), gamma=gamma).values())
        for seed in range(n_starts)
    ]
    if starts:
        for name, summary in [("mean", np.mean), ("standard deviation", np.std), ("worst", np.min)]:
            report.row(f"{n_starts} random starts, {name}", *summary(starts, axis=0).tolist())
    print("development, by gamma:", ", ".join(f"{g:g}: {value:.3f}" for g, value in curve.items()))


def _training_pairs(documents, window):
    """Return batches of features, gold links, offsets, item weight and antecedents' labels."""
    examples = []
    for document, items, weight in _plan(documents, 0, window, np.random.default_rng(0)):
        batch = document.reach(window).batch(items)
        batch = batch.keep(document.given[batch.antecedents])
        values = document.features.compute(document.rows, batch.pair_items(), batch.antecedents)
        labels = document.labels[batch.antecedents]
        gold = document.labels[batch.pair_items()] == labels
        examples.append((values, gold, batch.offsets, weight, labels))
    return examples


def _owners(offsets):
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def _nearest_links(values, gold, offsets, weight):
    """Make binary examples of each item's nearest gold link and of the links after it.

    An item with a single link has the logistic loss at gamma=1 and margin=0.
    """
    owners = _owners(offsets)
    nearest = np.full(len(offsets) - 1, -1)
    np.maximum.at(nearest, owners[gold], np.flatnonzero(gold))
    kept = (nearest[owners] >= 0) & (np.arange(len(gold)) >= nearest[owners])
    return np.ascontiguousarray(values[:, kept]), gold[kept], np.arange(kept.sum() + 1), weight


def _cluster_sums(values, gold, offsets, weight, labels):
    """Make one link to each gold cluster, whose features are the sums over its members.

    The intercept is summed too, so it becomes a last feature: the number of members.
    """
    span = labels.max(initial=0) + 1
    keys, first, cluster = np.unique(
        _owners(offsets) * span + labels, return_index=True, return_inverse=True
    )
    ones = np.ones(len(gold), dtype=np.float32)
    members = csr_array((ones, (cluster, np.arange(len(gold)))), shape=(len(keys), len(gold)))
    sums = np.ascontiguousarray((members @ np.vstack([values, ones]).T).T)
    return sums, gold[first], keys.searchsorted(np.arange(len(offsets)) * span), weight


def _train(examples, model, gamma, init="zeros", seed=0, passes=None, margin=None, intercept=True):
    """Return the weights after the same Adagrad steps as `fit` makes; the intercept is last."""
    state = Progress.start(len(examples[0][0]), 0, init, np.random.RandomState(seed))
    if not intercept:
        state.squares[-1] = 1e300  # Leaves its steps no length.
    margin = model.margin if margin is None else margin
    settings = [float(value) for value in (gamma, margin, model.l2, model.learning_rate)]
    rng = np.random.default_rng(seed)
    for _ in range(passes or model.max_iter):
        for index in rng.permutation(len(examples)):
            values, gold, offsets, weight = examples[index]
            order = rng.permutation(len(offsets) - 1)
            adagrad_steps(values, gold, offsets, order, weight, *state[:4], *settings)
    return state.weights


class _HeldOut:
    """The pair features of some documents, ready to be clustered under any weights."""

    def __init__(self, features, schema, window, X, score):
        table = schema.read(X)
        codes = read_groups(table, None, schema.group_column)
        codes = np.zeros(len(table), dtype=np.int64) if codes is None else codes
        self.grouping, self.scorer, self.documents = Grouping.from_codes(codes), score, []
        table = table.take(self.grouping.order)
        for document in load_documents(features, table, self.grouping, None):
            reach, batches = document.reach(window), []
            for run in reach.split(np.arange(len(document)), pairs_per_batch(features.n_outputs)):
                batch = reach.batch(run)
                values = features.compute(document.rows, batch.pair_items(), batch.antecedents)
                batches.append((batch, values))
            self.documents.append((len(document), batches))

    def score(self, weights, gamma=0.0, dummy=0.0, summed=False):
        found = []
        for n_rows, batches in self.documents:
            labels, next_label = np.full(n_rows, -1), 0
            for batch, values in batches:
                scores = (weights[:-1].astype(np.float32) @ values).astype(float) + weights[-1]
                if summed:
                    next_label = _decode_sums(batch, scores, labels, next_label)
                else:
                    next_label = decode(*batch, scores, gamma, dummy, labels, 0, next_label)
            found.append(labels)
        return self.scorer(self.grouping.merge(found))


def _decode_sums(batch, scores, labels, next_label):
    """Give each item the cluster with the largest sum of raw scores, if that is above 0."""
    for item, start, stop in zip(batch.items, batch.offsets[:-1], batch.offsets[1:], strict=True):
        sums = np.bincount(labels[batch.antecedents[start:stop]], scores[start:stop], minlength=1)
        if sums.max() > 0:
            labels[item] = sums.argmax()
        else:
            labels[item], next_label = next_label, next_label + 1
    return next_label
