import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.base import clone

from sklearn_sglove import pairs
from sklearn_sglove.linking import LeftLinkClusterer
from tests.linking.reference import chat, greedy_labels, item_loss


def distances(items, antecedents):
    return np.abs(np.asarray(items, dtype=float) - np.asarray(antecedents, dtype=float))


def link_scores(X, coef, intercept):
    return distances(X[:, None], X[None, :]) @ coef + intercept


def by_distance(**params):
    return LeftLinkClusterer(pair_features=[pairs.Function(distances)], random_state=0, **params)


def test_planted_weights_are_recovered():
    rng = np.random.default_rng(0)
    coef, intercept, n_rows = np.array([-3.0, -1.0, 0.0]), 2.0, 25
    X, y = rng.normal(size=(160, n_rows, 3)), []
    for group in X:
        scores, labels = link_scores(group, coef, intercept), []
        for item in range(n_rows):
            link = rng.choice(item + 1, p=softmax(np.append(scores[item, :item], 0)))
            labels.append(item if link == item else labels[link])
        y += labels
    model = by_distance(gamma=1, margin=0, l2=0, learning_rate=0.3, max_iter=8)
    model.fit(X.reshape(-1, 3), y, groups=np.arange(len(y)) // n_rows)
    assert_allclose(model.coef_, coef, atol=0.25)
    assert model.intercept_ == pytest.approx(intercept, abs=0.25)


@pytest.mark.parametrize("window", [None, 3])
def test_loss_is_the_mean_over_groups_of_the_mean_over_labelled_rows(window):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(40, 2)), np.repeat([0, 1, 2], [8, 28, 4])
    y = np.where((rng.random(40) < 0.2) | (groups == 2), np.nan, rng.integers(4, size=40))
    model = by_distance(init="random", learning_rate=1e-12, l2=0.3, gamma=0.5, window=window)
    model.fit(X, y, groups)

    scores, means = link_scores(X, model.coef_, model.intercept_), []
    for group in (0, 1):
        rows, losses = np.flatnonzero((groups == group) & ~np.isnan(y)), []
        for item in rows:
            seen = rows[(rows < item) & (item - rows <= (window or 40))]
            losses.append(item_loss(scores[item, seen], y[seen] == y[item], 0.5, 1.0))
        means.append(np.mean(losses))
    assert_allclose(model.loss_curve_, np.mean(means) + 0.15 * model.coef_ @ model.coef_, rtol=1e-5)


@pytest.mark.parametrize("gamma", [0, 0.4, 1])
@pytest.mark.parametrize("bias", [0, 0.5])
def test_cluster_follows_the_fitted_weights(gamma, bias, small_batches):
    rng = np.random.default_rng(0)
    y = rng.integers(8, size=140)
    X = 2 * rng.normal(size=(8, 3))[y] + rng.normal(scale=0.5, size=(140, 3))
    model = by_distance(gamma=gamma, window=30).fit(X[:70], y[:70])
    model.set_params(new_cluster_bias=bias)
    expected = greedy_labels(link_scores(X[70:], model.coef_, model.intercept_), gamma, bias, 30)
    assert_array_equal(model.cluster(X[70:]), expected)
    assert 1 < len(set(expected)) < 70


@pytest.mark.parametrize(("gamma", "init"), [(0, "zeros"), (0.4, "random"), (1, "zeros")])
def test_loss_decreases_and_new_logs_are_clustered_well(model, gamma, init):
    model.set_params(gamma=gamma, init=init, max_iter=10).fit(*chat(n_logs=8))
    assert model.n_iter_ == len(model.loss_curve_) == 10
    assert model.loss_curve_[-1] < 0.7 * model.loss_curve_[0]
    assert model.score(*chat(seed=1)) > 0.8


@pytest.mark.parametrize("group_column", ["log", None])
def test_same_bits_for_any_threads_and_cache(model, group_column, small_batches, monkeypatch):
    X, y = chat()
    one = clone(model).set_params(group_column=group_column, n_jobs=1).fit(X, y)
    monkeypatch.setattr("sklearn_sglove.linking._left_link._from_labels.CACHE_BYTES", 50_000)
    two = clone(one).set_params(n_jobs=2).fit(X, y)
    assert_array_equal(one.coef_, two.coef_)
    assert one.loss_curve_ == two.loss_curve_
    assert_array_equal(one.predict(X), two.predict(X))
    assert_array_equal(one.cluster(X), two.cluster(X))
    assert not np.array_equal(one.coef_, two.set_params(random_state=1).fit(X, y).coef_)


def test_partial_fit_goes_on_and_fit_starts_again(model):
    X, y = chat()
    one_pass = clone(model).set_params(max_iter=1).fit(X, y)
    assert_array_equal(model.partial_fit(X, y).coef_, one_pass.coef_)
    model.partial_fit(X, y)
    assert model.n_iter_ == 2
    assert model.loss_curve_[1] < model.loss_curve_[0]
    assert_array_equal(model.set_params(max_iter=1).fit(X, y).coef_, one_pass.coef_)


def test_partial_fit_learns_from_links_to_earlier_calls():
    model = LeftLinkClusterer(pair_features=[pairs.Same("key")], window=5, random_state=0)
    for row in range(100):
        key = row // 4 * 2 + row % 2
        model.partial_fit({"key": key}, [key])
    assert_array_equal(model.cluster(pd.DataFrame({"key": [7, 8, 7, 9]})), [0, 1, 0, 2])


def test_a_strong_penalty_shrinks_the_weights_but_not_the_intercept():
    X = np.random.default_rng(0).normal(size=(100, 2))
    model = by_distance(l2=100, window=3).fit(X, np.zeros(100))
    assert np.abs(model.coef_).max() < 0.02
    assert model.intercept_ > 0.5


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_overflow_is_an_error(model):
    with pytest.raises(ValueError, match="learning_rate"):
        model.set_params(learning_rate=1e300).fit(*chat())


def test_verbose_shows_the_loss(model, capsys):
    model.fit(*chat(n_logs=1))
    assert capsys.readouterr().err == ""
    model.set_params(verbose=1).fit(*chat(n_logs=1))
    assert f"loss={model.loss_curve_[-1]:.4f}" in capsys.readouterr().err
