"""Logistic regression on pairs, by Newton's method, reproducible on any number of threads.

SciPy's L-BFGS-B needs several times as many passes over the pairs, so a fit takes longer with it.
"""

import numpy as np

from sklearn_sglove._runtime import empty, fast_kernel, full, map_in_batches, zeros

_TASK_PAIRS = 2**13
_BLOCK = 256
_CURVED_PAIRS = 3000
_MAX_STEPS = 25


def fit_logistic(
    values: np.ndarray,
    targets: np.ndarray,
    prior: np.ndarray,
    penalty: np.ndarray,
    n_jobs: int | None,
) -> np.ndarray:
    """Return the weights, intercept last, with the least loss.

    Parameters
    ----------
    values : float32 array of shape (n_outputs, n_pairs)
    targets : bool array of shape (n_pairs,)
        Which pairs match.
    prior, penalty : float64 arrays of shape (n_outputs + 1,)
        The loss gains ``penalty / 2 * (weight - prior) ** 2`` for each weight.
    n_jobs : int or None
    """

    def expand(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        def part(first: int) -> tuple[float, np.ndarray, np.ndarray]:
            gradient, hessian = np.zeros(len(weights)), np.zeros((len(weights),) * 2)
            stop = min(first + _TASK_PAIRS, len(targets))
            loss = _expand(values, targets, first, stop, weights, gradient, hessian)
            return loss, gradient, hessian

        offset = weights - prior
        loss, gradient, hessian = (
            (penalty * offset**2).sum() / 2,
            penalty * offset,
            np.diag(penalty),
        )
        for more in map_in_batches(part, range(0, len(targets), _TASK_PAIRS), n_jobs):
            loss, gradient, hessian = loss + more[0], gradient + more[1], hessian + more[2]
        return loss, gradient, hessian

    weights = prior
    loss, gradient, hessian = expand(weights)
    for _ in range(_MAX_STEPS):
        step = np.zeros(len(weights))
        _solve(hessian, gradient.copy(), step)
        if -(gradient * step).sum() < 1e-3 * loss + 1e-6:
            break
        while (trial := expand(weights + step))[0] > loss and np.abs(step).max() > 1e-6:
            step /= 4
        weights, (loss, gradient, hessian) = weights + step, trial
    return weights


@fast_kernel
def _solve(hessian: np.ndarray, gradient: np.ndarray, weights: np.ndarray) -> None:
    """Move `weights` to the minimum of a quadratic, one coordinate at a time.

    The last is the intercept. It moves along with each of the others, as if their outputs were
    centred, which saves most of the sweeps.
    """
    last = len(weights) - 1
    means = hessian[last] / hessian[last, last]
    shift = -gradient[last] / hessian[last, last]
    for k in range(last):
        gradient[k] += shift * hessian[last, k]
    centred = empty((last, last))
    for k in range(last):
        for other in range(last):
            centred[k, other] = hessian[k, other] - means[k] * hessian[last, other]
    for _ in range(2000):
        gain = 0.0
        for k in range(last):
            change = -gradient[k] / centred[k, k]
            weights[k] += change
            shift -= means[k] * change
            gain += change * change * centred[k, k]
            for other in range(last):
                gradient[other] += change * centred[k, other]
        if gain < 1e-6:
            break
    weights[last] += shift


@fast_kernel
def _expand(
    values: np.ndarray,
    targets: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> float:
    """Return the loss of the pairs ``start:stop``, and add its derivatives to the two arrays."""
    last, loss, n = len(values), 0.0, 0
    slopes, curves = full(stop - start, weights[last], np.float64), empty(stop - start)
    for output in range(last):
        row, weight = values[output, start:stop], weights[output]
        for pair in range(len(slopes)):
            slopes[pair] += weight * row[pair]
    for pair in range(len(slopes)):
        score, target = slopes[pair], targets[start + pair]
        small = np.exp(-abs(score))
        loss += max(score, 0.0) - target * score + np.log1p(small)
        slopes[pair] = (1.0 if score > 0 else small) / (1 + small) - target
        curves[pair] = small / (1 + small) ** 2
        gradient[last] += slopes[pair]
    for output in range(last):
        row, total = values[output, start:stop], 0.0
        for pair in range(len(slopes)):
            total += slopes[pair] * row[pair]
        gradient[output] += total

    # Subsample the low-curvature pairs when building the Hessian. It only steers the steps, and
    # does not change where they end.
    least, owed = max(np.sum(curves) / _CURVED_PAIRS, 1e-6), 0.0
    block = zeros((last + 1, _BLOCK), np.float32)
    for pair in range(len(slopes)):
        owed += curves[pair] if curves[pair] < least else 0.0
        if curves[pair] >= least or owed >= least:
            root = np.sqrt(max(curves[pair], least))
            owed -= least if curves[pair] < least else 0.0
            for output in range(last):
                block[output, n] = root * values[output, start + pair]
            block[last, n] = root
            n += 1
        if n == _BLOCK or pair == len(slopes) - 1:
            for k in range(last + 1):
                for other in range(k + 1):
                    x, y, product = block[k], block[other], np.float32(0)
                    for at in range(n):
                        product += x[at] * y[at]
                    hessian[k, other] += product
                    hessian[other, k] = hessian[k, other]
            n = 0
    return loss
