"""The loss of one item, its gradient, and the stochastic steps that follow it."""

import numpy as np

from sklearn_sglove._jit import fast_kernel, kernel

# Keeps a gradient that is only rounding error from making a step of full length.
_ADAGRAD_FLOOR = 1e-8


@kernel
def _softmax(scores: np.ndarray, n: int, gamma: float) -> float:
    """Turn ``scores[:n]`` into probabilities, and return ``gamma * logsumexp(scores / gamma)``.

    At ``gamma=0`` both are the limit: equal shares for the best scores, and their value.
    """
    top = -np.inf
    for link in range(n):
        top = max(top, scores[link])
    total = 0.0
    for link in range(n):
        below = scores[link] - top
        if below == 0:
            scores[link] = 1.0
        elif below > -40 * gamma:
            scores[link] = np.exp(below / gamma)
        else:
            scores[link] = 0.0
        total += scores[link]
    for link in range(n):
        scores[link] /= total
    return top + gamma * np.log(total)


@fast_kernel
def item_gradient(
    values: np.ndarray,
    gold: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    gamma: float,
    margin: float,
    gradient: np.ndarray,
) -> float:
    """Return the loss of the item whose pairs are ``start:stop``, and write its gradient.

    Parameters
    ----------
    values : float32 array of shape (n_outputs, n_pairs)
    gold : bool array of shape (n_pairs,)
        Whether the two rows share a cluster.
    start, stop : int
    weights : float64 array of shape (n_outputs + 1,)
        The last is the intercept.
    gamma, margin : float
    gradient : float64 array of shape (n_outputs + 1,)
    """
    n = stop - start
    # The scores of all links and of the gold links, and then their softmaxes. The dummy is last.
    p = np.empty(n + 1)
    q = np.empty(n + 1)
    for link in range(n):
        p[link] = weights[-1]
    for output in range(len(values)):
        row = values[output, start:stop]
        weight = weights[output]
        for link in range(n):
            p[link] += weight * row[link]

    p[n] = q[n] = 0.0
    for link in range(n):
        if gold[start + link]:
            q[link] = p[link]
            p[n], q[n] = margin, -np.inf
        else:
            q[link] = -np.inf
            p[link] += margin
    loss = _softmax(p, n + 1, gamma) - _softmax(q, n + 1, gamma)

    gradient[-1] = q[n] - p[n]
    for link in range(n):
        p[link] -= q[link]
    for output in range(len(values)):
        row = values[output, start:stop]
        total = 0.0
        for link in range(n):
            total += p[link] * row[link]
        gradient[output] = total
    return loss


@kernel
def adagrad_steps(
    values: np.ndarray,
    gold: np.ndarray,
    offsets: np.ndarray,
    order: np.ndarray,
    item_weight: float,
    weights: np.ndarray,
    squares: np.ndarray,
    gamma: float,
    margin: float,
    l2: float,
    learning_rate: float,
) -> float:
    """Make one step for each item in `order`, and return the sum of the losses before the steps.

    `weights` and `squares`, the sums of squared gradients, change in place. Each item's loss is
    multiplied by `item_weight`. See `item_gradient` for the shapes.
    """
    gradient = np.empty(len(weights))
    loss = 0.0
    for k in order:
        loss += item_weight * item_gradient(
            values, gold, offsets[k], offsets[k + 1], weights, gamma, margin, gradient
        )
        for index in range(len(weights)):
            slope = item_weight * gradient[index]
            if index < len(weights) - 1:
                slope += l2 * weights[index]
                loss += 0.5 * l2 * weights[index] ** 2
            squares[index] += slope * slope
            weights[index] -= learning_rate * slope / np.sqrt(squares[index] + _ADAGRAD_FLOOR)
    return loss
