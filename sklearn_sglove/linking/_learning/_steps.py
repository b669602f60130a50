"""The loss of an item, its gradient, and the steps that follow it."""

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    fast_kernel,
    kernel,
    load,
    multiply_add,
    splat,
    store,
)
from sklearn_sglove.linking._link_model import NEGLIGIBLE, activate, add_hidden_scores, to_masses

# Keeps a gradient that is only rounding error from making a step of full length.
_ADAGRAD_FLOOR = 1e-8
# Adagrad's first steps have full length, which would wipe out the hidden layer's small start.
HIDDEN_RATE = 0.15
# A link whose two probabilities differ by less is not worth a pass back through the hidden layer.
_LEAST_SLOPE = 1e-5


@fast_kernel
def _hidden_gradient(
    values: np.ndarray, start: int, slopes: np.ndarray, layer: np.ndarray, gradient: np.ndarray
) -> None:
    """Write the gradient of `layer`, given that of the scores of the pairs from `start` on."""
    active, amounts = np.empty(len(values), np.int64), np.empty(len(values), np.float32)
    units, flat, outputs = np.empty(layer.shape[1], np.float32), layer.reshape(-1), layer[-1]
    flat_gradient, output_gradient = gradient.reshape(-1), gradient[-1]
    flat_gradient[:] = 0
    for link in range(len(slopes)):
        slope = np.float32(slopes[link])
        if abs(slope) < _LEAST_SLOPE:
            continue
        n = activate(values, start + link, flat, active, amounts, units)
        for unit in range(len(units)):
            passed = slope if units[unit] > 0 else np.float32(0)
            output_gradient[unit] += passed * units[unit]
            units[unit] = passed * outputs[unit]
        for k in range(n):
            amount, at = splat(amounts[k]), active[k]
            for c in range(0, len(units), LANES):
                summed = multiply_add(amount, load(units, c), load(flat_gradient, at + c))
                store(flat_gradient, at + c, summed)


@fast_kernel
def _hidden_step(
    layer: np.ndarray,
    squares: np.ndarray,
    gradient: np.ndarray,
    item_weight: np.float32,
    l2: np.float32,
    rate: np.float32,
) -> float:
    """Make an Adagrad step on flat arrays, and return the penalty before it."""
    norm = np.float32(0)
    for index in range(len(layer)):
        norm += layer[index] * layer[index]
        slope = item_weight * gradient[index] + l2 * layer[index]
        squares[index] += slope * slope
        layer[index] -= rate * slope / np.sqrt(squares[index] + np.float32(_ADAGRAD_FLOOR))
    return 0.5 * float(l2) * float(norm)


@kernel
def _softmax(scores: np.ndarray, n: int, gamma: float) -> float:
    """Turn ``scores[:n]`` into probabilities, and return ``gamma * logsumexp(scores / gamma)``."""
    top, total = to_masses(scores, n, gamma, NEGLIGIBLE)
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
    layer: np.ndarray,
    gamma: float,
    margin: float,
    gradient: np.ndarray,
    layer_gradient: np.ndarray,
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
    layer : float32 array of shape (n_outputs + 1, width)
    gamma, margin : float
    gradient, layer_gradient : arrays like `weights` and `layer`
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
    if layer.size:
        add_hidden_scores(values, start, stop, layer, p)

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
    if layer.size:
        _hidden_gradient(values, start, p[:n], layer, layer_gradient)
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
    layer: np.ndarray,
    layer_squares: np.ndarray,
    gamma: float,
    margin: float,
    l2: float,
    learning_rate: float,
) -> float:
    """Make one step for each item in `order`, and return the sum of the losses before the steps.

    `weights`, `layer` and their sums of squared gradients change in place. Each item's loss is
    multiplied by `item_weight`. See `item_gradient` for the shapes.
    """
    gradient, layer_gradient = np.empty(len(weights)), np.empty_like(layer)
    hidden = layer.reshape(-1), layer_squares.reshape(-1), layer_gradient.reshape(-1)
    factors = np.float32(item_weight), np.float32(l2), np.float32(HIDDEN_RATE * learning_rate)
    loss = 0.0
    for k in order:
        loss += item_weight * item_gradient(
            values, gold, offsets[k], offsets[k + 1], weights, layer, gamma, margin, gradient,
            layer_gradient,
        )  # fmt: skip
        loss += _hidden_step(hidden[0], hidden[1], hidden[2], factors[0], factors[1], factors[2])
        for index in range(len(weights)):
            slope = item_weight * gradient[index]
            if index < len(weights) - 1:
                slope += l2 * weights[index]
                loss += 0.5 * l2 * weights[index] ** 2
            squares[index] += slope * slope
            weights[index] -= learning_rate * slope / np.sqrt(squares[index] + _ADAGRAD_FLOOR)
    return loss
