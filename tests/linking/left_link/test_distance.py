import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from sklearn_sglove import pairs
from sklearn_sglove.linking import LeftLinkClusterer
from sklearn_sglove.linking._left_link._from_distances import _explained, _silhouettes


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_three_blobs_give_three_clusters(shuffle, seed):
    centers = [[0, 0], [12, 0], [3, 12]]
    X, y = make_blobs(150, centers=centers, shuffle=shuffle, random_state=seed)
    assert adjusted_rand_score(y, LeftLinkClusterer().fit_predict(X)) == 1


def test_each_group_is_clustered_on_its_own():
    X, y = make_blobs(90, centers=[[0, 0], [20, 0], [0, 20]], random_state=0)
    groups = np.arange(90) % 2
    labels = LeftLinkClusterer().fit_predict(X, groups=groups)
    assert adjusted_rand_score(2 * y + groups, labels) == 1


def test_many_small_clusters_are_found():
    rng = np.random.default_rng(0)
    y = rng.permutation(150) // 2
    X = rng.normal(size=(75, 6))[y] + rng.normal(scale=0.01, size=(150, 6))
    assert adjusted_rand_score(y, LeftLinkClusterer().fit_predict(X)) == 1


def test_duplicates_are_found_among_many_singletons():
    rng = np.random.default_rng(0)
    y = rng.integers(200, size=200)
    X = rng.normal(size=(200, 8))[y] + rng.normal(scale=0.1, size=(200, 8))
    assert adjusted_rand_score(y, LeftLinkClusterer().fit_predict(X)) > 0.9


def keyed(X, keys, **params):
    model = LeftLinkClusterer(
        pair_features=[pairs.Difference(["a", "b"])], candidates=[pairs.Same("key")], **params
    )
    return model.fit(pd.DataFrame(X, columns=["a", "b"]).assign(key=keys))


@pytest.mark.parametrize(
    ("threshold", "expected"), [(1e-9, [0, 1, 2, 3, 4, 5]), (1e9, [0, 1, 0, 2, 0, 3])]
)
def test_a_row_without_candidates_has_no_best_link(threshold, expected):
    X = [[0, 0], [1, 1], [5, 5], [2, 2], [1, 1], [0, 0]]
    model = keyed(X, list("pqprps"), distance_threshold=threshold)
    assert_array_equal(model.labels_, expected)
    chosen = keyed(X, list("pqprps")).labels_
    assert_array_equal(np.bincount(chosen)[chosen[[1, 3, 5]]], 1)
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(key=list("pqprps"))
    far, near = (sum(model.explain(frame, k, 0).values()) - model.intercept_ for k in (2, 4))
    assert far == pytest.approx(5 * near, rel=1e-5)


@pytest.mark.filterwarnings("ignore:max_candidates")
@pytest.mark.parametrize("clusters_per_key", [1, 2])
def test_threshold_with_candidates_cuts_only_the_wrong_links(clusters_per_key):
    X, y = make_blobs(120, centers=[[0, 0], [30, 0], [0, 30], [30, 30]], random_state=0)
    assert adjusted_rand_score(y, keyed(X, y // clusters_per_key).labels_) == 1


def test_rows_that_all_lack_candidates_stay_alone():
    model = keyed(np.zeros((5, 2)), np.arange(5))
    assert_array_equal(model.labels_, np.arange(5))
    assert 0 < model.distance_threshold_ < np.inf


def gap(items, antecedents):
    return np.abs(np.asarray(items) - np.asarray(antecedents))


def closeness(items, antecedents):
    return 100 - gap(items, antecedents)


@pytest.mark.parametrize("function", [gap, closeness])
def test_threshold_means_what_it_says_beside_a_large_cluster(function):
    X = [[0.0]] * 30 + [[1.0], [-0.9], [0.6]]
    features = [pairs.Function(function)]
    model = LeftLinkClusterer(pair_features=features, distance_threshold=1.0, gamma=1).fit(X)
    assert_array_equal(model.labels_, [0] * 30 + [1, 0, 1])
    assert_array_equal(model.cluster(X), model.labels_)
    assert (model.distance_threshold_, model.n_iter_, model.loss_curve_) == (1.0, 0, [])


def test_one_side_s_own_values_are_no_distance():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"key": rng.integers(4, size=60), "flag": rng.integers(2, size=60)})
    features = [pairs.Same("key"), pairs.Item(["flag"]), pairs.Antecedent(["flag"])]
    labels = LeftLinkClusterer(pair_features=features).fit_predict(X)
    assert adjusted_rand_score(X["key"], labels) == 1


def test_a_first_call_with_one_row_still_separates_later_rows():
    model = LeftLinkClusterer(pair_features=[pairs.Same("key")])
    assert [model.partial_fit({"key": key}).labels_[0] for key in "abab"] == [0, 1, 0, 1]


def test_explained_variance_equals_that_around_the_centroids():
    X, labels = make_blobs(40, random_state=0)
    labels[0] = 3
    within = sum(X[labels == k].var(axis=0).sum() * np.sum(labels == k) for k in range(3))
    expected = 1 - within / (40 - 4) / X.var(axis=0).sum()
    assert _explained(cdist(X, X), labels) == pytest.approx(expected)


def test_silhouettes_equal_scikit_learn_s():
    X = np.random.default_rng(0).normal(size=(30, 2))
    labels = np.append(np.arange(29) % 4 * 5, 99)
    assert _silhouettes(cdist(X, X), labels) == pytest.approx(silhouette_samples(X, labels).sum())


@pytest.mark.parametrize("feature", [pairs.Same, pairs.Latest, pairs.Overlap])
def test_a_match_across_two_columns_draws_rows_together(feature):
    X = [{"id": k, "parent": k - 1 if k % 2 else 1000 + k} for k in range(20)]
    model = LeftLinkClusterer(pair_features=[feature("parent", "id")]).fit(X)
    assert model.coef_[0] == 1
    assert_array_equal(model.labels_, np.arange(20) // 2)
