import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sklearn_sglove import LeftLinkClusterer, pairs
from sklearn_sglove.linking._left_link._from_labels import HIDDEN_RATE, adagrad_steps, item_gradient
from sklearn_sglove.linking._stream._link_model import score_pairs
from tests.linking.reference import chat, item_loss

RNG = np.random.default_rng(0)
VALUES = (RNG.normal(size=(5, 9)) * (RNG.random((5, 9)) < 0.7)).astype(np.float32)
GOLD = np.arange(9) % 4 == 0
WEIGHTS = RNG.normal(size=6)
LAYER = RNG.normal(scale=0.2, size=(6, 64)).astype(np.float32)


def plain_scores(layer):
    hidden = layer[-1] @ np.maximum(layer[:-1].T @ VALUES.astype(float), 0)
    return WEIGHTS[:-1] @ VALUES + WEIGHTS[-1] + hidden


def layer_gradient(gamma):
    gradient = np.empty_like(LAYER)
    loss = item_gradient(VALUES, GOLD, 0, 9, WEIGHTS, LAYER, gamma, 1.0, np.empty(6), gradient)
    return loss, gradient


def test_scores_equal_the_formula_with_the_same_bits_in_any_batch():
    whole, alone = np.empty(9), np.empty(9)
    score_pairs(VALUES, WEIGHTS, LAYER, whole)
    for k in range(9):
        score_pairs(VALUES[:, k : k + 1].copy(), WEIGHTS, LAYER, alone[k : k + 1])
    assert_array_equal(whole, alone)
    assert_allclose(whole, plain_scores(LAYER), atol=1e-5)


@pytest.mark.parametrize("gamma", [0.0, 0.4, 1.0])
def test_gradient_equals_finite_differences(gamma):
    def plain_loss(change):
        return item_loss(plain_scores(LAYER + change), GOLD, gamma, 1.0)

    loss, gradient = layer_gradient(gamma)
    steps = 1e-6 * np.eye(LAYER.size).reshape(-1, *LAYER.shape)
    expected = [(plain_loss(step) - plain_loss(-step)) / 2e-6 for step in steps]
    assert loss == pytest.approx(plain_loss(0), abs=1e-5)
    assert_allclose(gradient.ravel(), expected, atol=1e-4)


def test_step_by_hand():
    slope = 2 * layer_gradient(0.4)[1] + 0.1 * LAYER
    layer, squares = LAYER.copy(), np.ones_like(LAYER)
    state = WEIGHTS.copy(), np.zeros(6), layer, squares
    adagrad_steps(VALUES, GOLD, np.array([0, 9]), np.array([0]), 2.0, *state, 0.4, 1.0, 0.1, 0.3)
    assert_allclose(layer, LAYER - 0.3 * HIDDEN_RATE * slope / np.sqrt(1 + slope**2), atol=1e-6)


@pytest.mark.compiled
def test_hidden_units_find_an_interaction_that_a_linear_model_cannot():
    def table(seed):
        # Which of two columns names the cluster depends on a third.
        rng = np.random.default_rng(seed)
        groups, y = np.arange(2000) // 20, rng.integers(4, size=2000)
        kind, noise = groups % 2, rng.integers(4, size=2000)
        return np.c_[np.where(kind, y, noise), np.where(kind, noise, y), kind], y, groups

    features = [pairs.Same(0), pairs.Same(1), pairs.Item([2])]
    linear, hidden = (
        LeftLinkClusterer(pair_features=features, hidden_units=n, random_state=0).fit(*table(0))
        for n in (0, 10)
    )
    assert hidden.score(*table(1)) > 0.99 > 0.9 > linear.score(*table(1))
    assert hidden.hidden_coef_.shape == (10, len(hidden.coef_))
    assert linear.hidden_output_coef_.shape == (0,)


def test_a_fit_without_labels_ignores_the_random_start(model):
    X, _ = chat(n_logs=2)
    expected = model.fit(X).labels_
    assert_array_equal(model.set_params(hidden_units=5).fit(X).labels_, expected)
    assert model.hidden_output_coef_.shape == (5,)


def test_the_average_is_the_weighted_mean_of_the_weights_along_the_way(model):
    # One short log is one batch, so each pass adds one term.
    X, y = chat(n_logs=1)
    model.set_params(hidden_units=4, init="random")

    def weights(**params):
        model.set_params(**params).fit(X[:7], y[:7])
        return np.append(model.coef_, model.hidden_coef_)

    way = [weights(max_iter=n, average=False) for n in (1, 2, 3)]
    expected = np.average(way, axis=0, weights=[1, 2, 3])
    assert_allclose(weights(average="auto"), expected, atol=1e-6)
    assert not np.allclose(way[-1], expected, atol=1e-3)


@pytest.mark.parametrize(
    "params",
    [
        {"hidden_units": 0, "gamma": 0.4, "margin": 1, "l2": 1e-5, "average": False},
        {"hidden_units": 4, "gamma": 1, "margin": 0, "l2": 3e-4, "average": True},
    ],
)
def test_the_defaults_follow_the_hidden_units(model, params):
    X, y = chat(n_logs=2)
    n_passes, bias = (8, 0.3) if params["hidden_units"] else (5, 0)
    explicit = clone(model).set_params(**params, max_iter=n_passes, new_cluster_bias=bias).fit(X, y)
    model.set_params(hidden_units=params["hidden_units"]).fit(X, y)
    assert_array_equal(model.coef_, explicit.coef_)
    assert_array_equal(model.links(X).toarray(), explicit.links(X).toarray())
