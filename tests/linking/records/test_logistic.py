import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from sklearn_sglove.linking._records import _learning
from sklearn_sglove.linking._records._logistic import fit_logistic


def problem(n_pairs):
    rng = np.random.default_rng(0)
    values = rng.random((4, n_pairs), np.float32)
    values[3] = 0
    return values, rng.random(n_pairs) < expit([6, -4, 2, 0] @ values - 2)


@pytest.mark.parametrize("n_pairs", [300, 9000])
@pytest.mark.parametrize("scale", [1.0, 5.0])
def test_the_fit_is_as_good_as_scipys(n_pairs, scale):
    values, targets = problem(n_pairs)
    prior, penalty = scale * np.array([1, 0, 0, 0.7, 0]), np.array([1, 2, 1, 1, 0.01])
    design = np.vstack([values, np.ones(n_pairs)])

    def loss(weights):
        scores = weights @ design
        fit = (np.logaddexp(0, scores) - targets * scores).sum()
        return fit + penalty @ (weights - prior) ** 2 / 2

    weights = fit_logistic(values, targets, prior, penalty, 1)
    assert loss(weights) == pytest.approx(minimize(loss, np.zeros(5)).fun, rel=2e-3)


def test_threads_change_no_bit():
    prior = np.zeros(5), np.ones(5)
    one, three = (np.array(fit_logistic(*problem(30_000), *prior, n_jobs)) for n_jobs in (1, 3))
    assert one.tobytes() == three.tobytes()


def test_without_pairs_the_weights_are_the_prior():
    prior = np.arange(5.0)
    assert_allclose(fit_logistic(*problem(0), prior, np.ones(5), 1), prior)


@pytest.mark.parametrize("n_pairs", [1, 12])
def test_a_fit_within_the_span_of_a_few_pairs_equals_the_full_one(n_pairs, monkeypatch):
    monkeypatch.setattr(_learning, "_WIDTHS", (1.0,))
    rng = np.random.default_rng(0)
    values, targets = rng.random((40, n_pairs), np.float32), rng.random(n_pairs) < 0.5
    values[:, -1] = values[:, 0]
    problem = values, targets, rng.normal(0, 0.5, 41), rng.uniform(0.5, 3, 41), 1
    assert_allclose(_learning._fit(*problem), fit_logistic(*problem), atol=0.1)
