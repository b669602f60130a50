"""The score of a link, the loss of an item, its gradient, and the steps that follow it."""

import numpy as np

from sklearn_sglove._runtime import (
    LANES,
    fast_kernel,
    inlined,
    kernel,
    load,
    multiply_add,
    splat,
    store,
)

# Keeps a gradient that is only rounding error from making a step of full length.
_ADAGRAD_FLOOR = 1e-8
# The hidden units are padded with zeros to a multiple of this: four registers.
UNIT_BLOCK = 4 * LANES
# Adagrad's first steps have full length, which would wipe out the hidden layer's small start.
HIDDEN_RATE = 0.15
# A link whose two probabilities differ by less is not worth a pass back through the hidden layer.
_NEGLIGIBLE = 1e-5


@inlined
def _activate(
    values: np.ndarray,
    pair: int,
    layer: np.ndarray,
    active: np.ndarray,
    amounts: np.ndarray,
    units: np.ndarray,
) -> int:
    """Write the input of each hidden unit to `units`, and return the number of non-zero features.

    Most features of a pair are zero. The others go to `amounts`, and their rows' starts in the
    flat `layer` to `active`.
    """
    n = 0
    for output in range(len(values)):
        value = values[output, np.uint64(pair)]
        active[np.uint64(n)], amounts[np.uint64(n)] = output * len(units), value
        n += value != 0
    for c in range(0, len(units), UNIT_BLOCK):
        s0 = s1 = s2 = s3 = splat(0)
        for k in range(n):
            amount, at = splat(amounts[k]), active[k] + c
            s0 = multiply_add(amount, load(layer, at), s0)
            s1 = multiply_add(amount, load(layer, at + LANES), s1)
            s2 = multiply_add(amount, load(layer, at + 2 * LANES), s2)
            s3 = multiply_add(amount, load(layer, at + 3 * LANES), s3)
        store(units, c, s0)
        store(units, c + LANES, s1)
        store(units, c + 2 * LANES, s2)
        store(units, c + 3 * LANES, s3)
    return n


@fast_kernel
def _add_hidden_scores(
    values: np.ndarray, start: int, stop: int, layer: np.ndarray, scores: np.ndarray
) -> None:
    """Add the hidden layer's output for the pairs ``start:stop`` to `scores`, from its start."""
    active, amounts = np.empty(len(values), np.int64), np.empty(len(values), np.float32)
    units, flat, outputs = np.empty(layer.shape[1], np.float32), layer.reshape(-1), layer[-1]
    for pair in range(start, stop):
        _activate(values, pair, flat, active, amounts, units)
        score = np.float32(0)
        for unit in range(len(units)):
            score += outputs[unit] * (units[unit] if units[unit] > 0 else np.float32(0))
        scores[pair - start] += score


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
        if abs(slope) < _NEGLIGIBLE:
            continue
        n = _activate(values, start + link, flat, active, amounts, units)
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
def score_pairs(
    values: np.ndarray, weights: np.ndarray, layer: np.ndarray, scores: np.ndarray
) -> None:
    """Write each pair's score.

    A pair's terms are added in one fixed order, so its score has the same bits in any batch.
    BLAS does not promise that, and a stream's labels would then depend on how it was cut.

    Parameters
    ----------
    values : float32 array of shape (n_outputs, n_pairs)
    weights : float64 array of shape (n_outputs + 1,)
        The last is the intercept.
    layer : float32 array of shape (n_outputs + 1, width)
        The weights into the hidden units, and in the last row those out of them.
    scores : float64 array of shape (n_pairs,)
    """
    for pair in range(len(scores)):
        scores[pair] = weights[-1]
    for output in range(len(values)):
        row = values[output]
        weight = weights[output]
        for pair in range(len(scores)):
            scores[pair] += weight * row[pair]
    if layer.size:
        _add_hidden_scores(values, 0, len(scores), layer, scores)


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
        _add_hidden_scores(values, start, stop, layer, p)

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
