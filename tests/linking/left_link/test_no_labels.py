"""Repeated rows, small batches, sentences and probabilities, in a fit that has no labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._stream._decoding import decode_by_excess

from ...records import word

BLOBS, BLOB_IDS = make_blobs(120, 8, centers=5, random_state=0)


def log_lines(n_rows):
    rng = np.random.default_rng(0)
    forms = [
        "pool is ready for work",
        "disk {} is full on node-{}",
        "user {} left after {} s",
        "job a{}f ended with status {}",
    ]
    y = rng.integers(len(forms), size=n_rows)
    return [forms[k].format(*rng.integers(100, 10**6, 2)) for k in y], y


def headlines(n_rows, seed=0):
    """Each has three of its story's eight words, and three of any."""
    rng = np.random.default_rng(seed)
    words = np.array([word(rng) for _ in range(800)])
    y = rng.integers(25, size=n_rows)
    picks = (np.append(8 * k + rng.permutation(8)[:3], rng.integers(800, size=3)) for k in y)
    return [" ".join(words[each]) for each in picks], y


def in_batches(X, size, saves=False):
    model, labels = LeftLinkClusterer(), []
    for start in range(0, X.shape[0] if hasattr(X, "shape") else len(X), size):
        labels += model.partial_fit(X[start : start + size]).labels_.tolist()
        model = pickle.loads(pickle.dumps(model)) if saves else model
    return labels


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csr_matrix])
def test_copies_do_not_change_the_threshold(form):
    expected = LeftLinkClusterer().fit(form(BLOBS))
    again = np.append(np.arange(120), np.random.default_rng(0).integers(120, size=1000))
    model = LeftLinkClusterer().fit(form(BLOBS[again]))
    assert_array_equal(model.labels_, expected.labels_[again])


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize(
    ("X", "y", "least"), [(BLOBS, BLOB_IDS, 0.9), (*log_lines(150), 0.95), (*headlines(400), 0.55)]
)
def test_the_size_of_the_batches_matters_little(X, y, least, size):
    assert adjusted_rand_score(y, in_batches(X, size)) > least


@pytest.mark.parametrize(
    "X",
    [
        BLOBS[:30],
        sparse.csr_matrix(BLOBS[:30]),
        pd.DataFrame(BLOBS[:30]).assign(kind=BLOB_IDS[:30].astype(str)).rename(columns=str),
        [
            {"text": text} | ({"n": k} if k % 5 < 4 else {})
            for k, text in enumerate(log_lines(30)[0])
        ],
    ],
)
def test_a_save_between_the_first_batches_changes_nothing(X):
    assert in_batches(X, 2, saves=True) == in_batches(X, 2)


def test_the_first_rows_are_dropped_once_there_are_enough_or_labels_come():
    X, y = make_blobs(2100, centers=3, random_state=1)
    model = LeftLinkClusterer(window=50).partial_fit(X[:100]).partial_fit(X[100:110])
    first, small = model.predict(X[:100]), len(pickle.dumps(model))
    assert_array_equal(model.partial_fit(X[110:2050]).predict(X[:100]), first)
    threshold = model.distance_threshold_
    assert model.partial_fit(X[2050:]).distance_threshold_ == threshold
    assert len(pickle.dumps(model)) < small
    taught = LeftLinkClusterer().partial_fit(X[:5]).partial_fit(X[5:50], y[5:50] + 100)
    assert taught.partial_fit(X[50:500]).distance_threshold_ is None


def test_clusters_compete_by_their_excess_as_in_a_plain_loop():
    rng, n = np.random.default_rng(0), 80
    excess, expected = rng.normal(size=(n, n)), []
    for i in range(n):
        sums = {k: excess[i, :i][np.equal(expected, k)] for k in set(expected)}
        best = max(sums, key=lambda k: sums[k].sum() / len(sums[k]) ** 0.5, default=None)
        fits = best is not None and sums[best].sum() / len(sums[best]) ** 0.5 > 1.2
        expected.append(best if fits else len(sums))
    items, labels = np.arange(n), np.full(n, -1)
    later, earlier = np.tril_indices(n, -1)
    offsets = np.append(0, items.cumsum())
    n_labels = decode_by_excess(items, offsets, earlier, excess[later, earlier], 1.2, labels, 0, 0)
    assert (labels.tolist(), n_labels) == (expected, len(set(expected)))


@pytest.mark.parametrize("has_labels", [False, True])
def test_the_probabilities_of_match_come_true(has_labels):
    X, y = headlines(900, seed=1)
    model = LeftLinkClusterer(random_state=0).fit(*headlines(400) if has_labels else [X[:400]])
    stream = model.stream()
    stories = pd.Series(y[:400]).groupby(stream.add(X[:400])).agg(lambda ids: ids.mode()[0])
    labels, chances = np.transpose([found[0] for found in stream.match(X[400:])])
    assert_array_equal(labels, stream.peek(X[400:]))
    assert abs(chances.mean() - np.mean(stories.reindex(labels).to_numpy() == y[400:])) < 0.1


@pytest.mark.compiled
@pytest.mark.parametrize(("name", "least"), [("apache_log", 0.9), ("hdfs_log", 0.9), ("news", 0.6)])
def test_public_streams(public_data, name, least):
    rows = pd.read_csv(public_data("streams") / f"{name}.csv.gz")[:2000]
    assert adjusted_rand_score(rows["cluster"], in_batches(rows["text"], 50)) > least


@pytest.mark.parametrize("n_values", [3, 12, 20, 100])
def test_rows_that_are_only_ever_copied_are_not_merged(n_values):
    rng = np.random.default_rng(0)
    y = rng.integers(n_values, size=10 * n_values)
    labels = LeftLinkClusterer().fit_predict(rng.normal(size=(n_values, 5))[y])
    assert adjusted_rand_score(y, labels) == 1


def test_a_column_that_is_not_read_does_not_hide_copies():
    X = np.c_[BLOBS.repeat(5, axis=0), np.arange(5 * len(BLOBS))]
    model = LeftLinkClusterer(pair_features=[pairs.Difference(list(range(BLOBS.shape[1])))])
    assert_array_equal(model.fit_predict(X)[::5], model.fit_predict(X[::5]))
