"""`Nearest` on vectors."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from sklearn_sglove import LeftLinkClusterer, RecordLinker, pairs
from sklearn_sglove.pairs import Rows
from sklearn_sglove.pairs._sketches import _KEYS, _planes, sketch

from .common import extend, fit, load


def blobs(n_rows, n_columns, n_clusters, noise=0.3):
    rng = np.random.default_rng(0)
    y = rng.integers(n_clusters, size=n_rows)
    return rng.normal(size=(n_clusters, n_columns))[y] + rng.normal(
        0, noise, (n_rows, n_columns)
    ), y


def neighbours(rows, items):
    counts, found = rows.stores[0].matches(np.asarray(items), 0)
    return [each.tolist() for each in np.split(found, np.cumsum(counts)[:-1])]


def test_a_sketch_has_the_sides_of_the_planes():
    X, planes = blobs(40, 7, 5)[0], _planes()
    distances = X @ planes[:7] + planes[-1]
    sides = np.unpackbits(sketch(X, has_offsets=True).view(np.uint8), axis=1)
    assert_array_equal(sides[np.abs(distances) > 1e-4], distances[np.abs(distances) > 1e-4] > 0)
    assert _planes()[0, 0] == pytest.approx(1.7640523)


def test_the_search_agrees_with_a_plain_one():
    X = blobs(60, 20, 12)[0]
    rows = load(fit([pairs.Nearest(k=20)], X), X)
    words = rows.stores[0]._sketches.values.tolist()
    keys = [
        {(k, own[w] >> at & 2**n - 1) for k, (w, at, n) in enumerate(_KEYS.tolist())}
        for own in words
    ]

    def rank(i, j):
        return sum((a ^ b).bit_count() for a, b in zip(words[i], words[j], strict=True)), -j

    expected = [
        sorted(sorted((j for j in range(i) if keys[i] & keys[j]), key=lambda j: rank(i, j))[:20])
        for i in range(60)
    ]
    assert neighbours(rows, range(60)) == expected


@pytest.mark.parametrize("seed", range(2))
def test_batches_and_saves_change_no_neighbour(seed):
    X, rng = blobs(300, 5, 3)[0], np.random.default_rng(seed)
    features = fit([pairs.Nearest(k=2)], X)
    rows = Rows(features)
    while rows.end < len(X):
        chunk = X[rows.end : rows.end + rng.choice([1, 5, 60])]
        alone = neighbours(extend(rows, chunk[::-1], detached=True), [rows.end + len(chunk) - 1])
        rows = extend(rows, chunk)
        assert neighbours(rows, [rows.end - len(chunk)]) == alone
        rows = pickle.loads(pickle.dumps(rows)) if rng.random() < 0.3 else rows
    assert neighbours(rows, range(300)) == neighbours(load(features, X), range(300))


def test_a_removed_row_is_not_found_and_not_stored():
    X = blobs(200, 30, 10)[0]
    rows = load(fit([pairs.Nearest(k=3)], X), X).without(np.arange(0, 200, 2))
    loaded = pickle.loads(pickle.dumps(rows))
    found = [neighbours(extend(each, X[:20]), range(200, 220)) for each in (rows, loaded)]
    assert found[0] == found[1]
    assert all(j % 2 or j >= 200 for each in found[0] for j in each)
    assert not loaded.stores[0]._sketches.values[::2].any()


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        lambda X: pd.DataFrame(X).add_prefix("x"),
        lambda X: [{"vector": row} for row in X.tolist()],
        lambda X: sparse.csr_matrix(np.pad(X, [(0, 0), (0, 5000)])),
    ],
)
def test_vectors_in_any_form_cluster_as_with_all_pairs(form):
    X, y = blobs(500, 30, 60)
    model = LeftLinkClusterer(candidates=[pairs.Nearest(k=5)])
    assert adjusted_rand_score(y, model.fit_predict(form(X))) > 0.98
    assert_array_equal(model.predict(form(X[:9])), model.labels_[:9])


def test_the_nearest_of_crowded_points_in_a_plane_is_found():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    found = neighbours(load(fit([pairs.Nearest()], X), X), range(2900, 3000))
    nearest = [np.linalg.norm(X[:i] - X[i], axis=1).argmin() for i in range(2900, 3000)]
    assert np.mean([j in own for j, own in zip(nearest, found, strict=True)]) > 0.95


def test_missing_vectors_find_nothing_and_codes_are_texts():
    rows = [{"v": [0.5, 1.5]}, {"v": None}, {"v": None}, {"v": [0.5, 1.6]}, {"v": [9.0, -4.0]}]
    features = fit([pairs.Nearest(k=1)], rows)
    assert neighbours(load(features, rows), range(4)) == [[], [], [], [0]]
    with pytest.raises(ValueError, match="vectors of 2 numbers"):
        load(features, [{"v": [1.0]}])
    phones = [{"phone": phone} for phone in (5550123987, 6550123980, 6550123987 - 10**9)]
    assert neighbours(load(fit([pairs.Nearest(k=1)], phones), phones), [2]) == [[0]]


def test_a_linker_can_search_a_whole_table_of_vectors():
    X, y = blobs(100, 4, 50, noise=0.001)
    found = RecordLinker(candidates=[pairs.Nearest(k=1)]).fit(X).pair_values(X)[0]
    assert set(found[np.equal(*y[found.T])].ravel()) == set(np.flatnonzero(np.bincount(y)[y] > 1))
