import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit

from sklearn_sglove.linking._records._logistic import fit_logistic


def problem(n_pairs):
    rng = np.random.default_rng(0)
    values = rng.random((4, n_pairs), np.float32)
    values[3] = 0
    targets = 1.0 * (rng.random(n_pairs) < expit([6, -4, 2, 0] @ values - 2))
    return values, targets, rng.uniform(0.5, 3, n_pairs)


@pytest.mark.parametrize("n_pairs", [300, 9000])
@pytest.mark.parametrize("signs", [[0, 0, 0, 0, 0], [1, 1, -1, 1, 0]])
@pytest.mark.parametrize("start", [0.0, 5.0])
def test_the_fit_is_as_good_as_scipys(n_pairs, signs, start):
    values, targets, counts = problem(n_pairs)
    prior, penalty = np.array([1, 0, 0, 0.7, 0]), np.array([1, 2, 1, 1, 0.01])
    design = np.vstack([values, np.ones(n_pairs)])

    def loss(weights):
        scores = weights @ design
        fit = (counts * (np.logaddexp(0, scores) - targets * scores)).sum()
        return fit + penalty @ (weights - prior) ** 2 / 2

    bounds = [{0: (None, None), 1: (0, None), -1: (None, 0)}[sign] for sign in signs]
    best = minimize(loss, np.zeros(5), bounds=bounds)
    weights, curvature = fit_logistic(
        values, targets, counts, np.full(5, start), prior, penalty, np.array(signs, float), 1
    )
    assert loss(weights) == pytest.approx(best.fun, rel=2e-3)
    assert (weights * signs >= 0).all()
    chances = expit(weights @ design)
    assert_allclose(curvature, design**2 @ (counts * chances * (1 - chances)) + penalty, rtol=0.05)


def test_threads_change_no_bit():
    rest = np.zeros(5), np.zeros(5), np.ones(5), np.zeros(5)
    one, three = (np.array(fit_logistic(*problem(30_000), *rest, n_jobs)) for n_jobs in (1, 3))
    assert one.tobytes() == three.tobytes()


def test_without_pairs_the_weights_are_the_prior():
    prior = np.arange(5.0)
    weights, _ = fit_logistic(*problem(0), np.zeros(5), prior, np.ones(5), np.zeros(5), 1)
    assert_allclose(weights, prior)
