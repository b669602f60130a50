"""Learn the weights from cluster ids: the loss of a row, its gradient, and passes of Adagrad."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from sklearn_sglove._runtime import (
    LANES,
    empty,
    fast_kernel,
    kernel,
    load,
    map_in_batches,
    multiply_add,
    splat,
    store,
)
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove.linking._left_link._small_fits import MAX_ROWS, corrected
from sklearn_sglove.linking._stream._answers import Answers
from sklearn_sglove.linking._stream._candidates import PairBatch, PairLister
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._link_model import (
    NEGLIGIBLE,
    UNIT_BLOCK,
    LinkModel,
    activate,
    add_hidden_scores,
    to_masses,
)
from sklearn_sglove.linking._stream._state import StreamState

# Features are kept between passes up to this size. The rest are made again in each pass.
CACHE_BYTES = 2**29
_HIDDEN_START_SCALE = 0.1
# Keeps a gradient that is only rounding error from making a step of full length.
_ADAGRAD_FLOOR = 1e-8
# Adagrad's first steps have full length, which would wipe out the hidden layer's small start.
HIDDEN_RATE = 0.15
# A link whose two probabilities differ by less is not worth a pass back through the hidden layer.
_LEAST_SLOPE = 1e-5


class Settings(NamedTuple):
    """The loss's parameters and the learning rate, in the order that the kernel takes them."""

    gamma: float
    margin: float
    l2: float
    learning_rate: float


@stored("Training", version=2)
@dataclass(frozen=True, eq=False)
class Training(Stored):
    """The hidden layer, and Adagrad's sums of squared gradients for it and the linear weights."""

    layer: np.ndarray
    squares: np.ndarray
    layer_squares: np.ndarray
    n_units: int
    seed: int
    n_passes: int

    _fields: ClassVar[dict[str, Any]] = {
        "layer": Array(np.float32, None, None),
        "squares": Array(np.float64, None),
        "layer_squares": Array(np.float32, None, None),
        **dict.fromkeys(["n_units", "seed", "n_passes"], int),
    }

    def _complete(self) -> None:
        fits = self.layer.shape == self.layer_squares.shape and len(self.layer) == len(self.squares)
        require(fits, "the sums of squared gradients do not fit the weights")


def start_learning(
    n_outputs: int, n_units: int, init: str, random_state: np.random.RandomState
) -> tuple[np.ndarray, Training]:
    """Return the linear weights and all else that is needed for the first step."""
    seed = int(random_state.randint(np.iinfo(np.int32).max))
    weights = np.zeros(n_outputs + 1)
    if init == "random":
        weights[:-1] = random_state.standard_normal(n_outputs)
    layer = np.zeros((n_outputs + 1, -(-n_units // UNIT_BLOCK) * UNIT_BLOCK), np.float32)
    layer[:, :n_units] = random_state.normal(0, _HIDDEN_START_SCALE, (len(layer), n_units))
    training = Training(layer, np.zeros_like(weights), np.zeros_like(layer), int(n_units), seed, 0)
    return weights, training


class _Task(NamedTuple):
    state: StreamState
    lister: PairLister
    items: np.ndarray
    item_weight: float
    answers: Answers


class _Examples(NamedTuple):
    values: np.ndarray
    gold: np.ndarray
    offsets: np.ndarray


def learn(
    states: Sequence[StreamState],
    start: int,
    engine: Engine,
    weights: np.ndarray,
    training: Training,
    settings: Settings,
    *,
    n_passes: int,
    n_jobs: int | None,
    verbose: int,
    answers: Sequence[Answers],
    average: bool,
    distance: Callable[[], np.ndarray] | None = None,
) -> tuple[np.ndarray, Training, list[float]]:
    """Learn from the labelled rows from position `start` on, of which there is at least one.

    `states` and `answers` have an entry for each group. Returns the new linear weights, the new
    `Training`, and for each pass the mean loss before its steps. With `average`, the weights are
    the mean of those after each batch, in which the k-th counts k times. A small first fit is then
    `corrected`, for which `distance` may give the weights of a fit without labels.
    """
    rng = np.random.default_rng([training.seed, training.n_passes])
    before = weights, training.squares, training.layer, training.layer_squares
    weights, squares, layer, layer_squares = map(np.array, before)
    arrays = weights, squares, layer, layer_squares
    tasks = _plan(states, answers, start, engine, rng)
    n_items = sum(len(task.items) for task in tasks)
    cache: dict[int, _Examples] = {}
    room = CACHE_BYTES if n_passes > 1 else 0
    losses = []
    means, n_batches = (weights.copy(), layer.copy()), 0

    def fetch(index: int) -> _Examples:
        return cache[index] if index in cache else _make_examples(tasks[index], engine)

    with tqdm(total=n_passes * n_items, unit="row", disable=not verbose) as bar:
        for _ in range(n_passes):
            loss = 0.0
            shuffled = rng.permutation(len(tasks)).tolist()
            for index, examples in zip(
                shuffled, map_in_batches(fetch, shuffled, n_jobs), strict=True
            ):
                task = tasks[index]
                order = rng.permutation(len(task.items))
                loss += adagrad_steps(*examples, order, task.item_weight, *arrays, *settings)
                n_batches += 1
                if average:
                    for mean, latest in zip(means, (weights, layer), strict=True):
                        mean += (latest - mean) * (2 / (n_batches + 1))
                size = sum(array.nbytes for array in examples)
                if index not in cache and size <= room:
                    cache[index] = examples
                    room -= size
                bar.update(len(order))
            if not (np.isfinite(loss) and all(np.isfinite(array).all() for array in arrays)):
                raise ValueError(
                    "Learning overflowed. Lower `learning_rate`, or scale the pair features down."
                )
            losses.append(float(loss / n_items))
            bar.set_postfix(loss=f"{losses[-1]:.4f}")
    model = LinkModel(*means) if average else LinkModel(weights, layer)
    if training.n_passes == 0 and n_passes > 1 and n_items <= MAX_ROWS:

        def again() -> Iterator[_Examples]:
            return map_in_batches(fetch, list(range(len(tasks))), n_jobs)

        clusters = [state.clusters for state in states]
        sizes = [np.unique(each.labels[each.given], return_counts=True)[1] for each in clusters]
        model = corrected(model, again, np.concatenate(sizes), distance)
    done = training.n_passes + int(n_passes)
    training = Training(model.layer, squares, layer_squares, training.n_units, training.seed, done)
    return model.weights, training, losses


def _plan(
    states: Sequence[StreamState],
    answers: Sequence[Answers],
    start: int,
    engine: Engine,
    rng: np.random.Generator,
) -> list[_Task]:
    """Deal each group's labelled rows into batches at random."""
    labelled = [
        (state, start + np.flatnonzero(state.clusters.given[start - state.first :]), own)
        for state, own in zip(states, answers, strict=True)
    ]
    labelled = [(state, items, own) for state, items, own in labelled if len(items)]
    mean_length = np.mean([len(items) for _, items, _ in labelled])
    tasks = []
    for state, items, own in labelled:
        # The weight makes every group count the same, and is 1 on average.
        lister, weight = engine.lister(state), float(mean_length / len(items))
        runs = lister.split(rng.permutation(items))
        tasks += [_Task(state, lister, np.sort(run), weight, own) for run in runs]
    return tasks


def _make_examples(task: _Task, engine: Engine) -> _Examples:
    batch, clusters, first = task.lister.batch(task.items), task.state.clusters, task.lister.first
    given = clusters.given[batch.antecedents - first]
    items = batch.pair_items()
    gold = clusters.labels[items - first] == clusters.labels[batch.antecedents - first]
    kept = given
    if len(task.answers.same):
        same, different = (_among(batch, *task.answers.where(side)) for side in (True, False))
        kept, gold = given | same | different, gold | same
        if engine.features.links_replies:
            # Beside a reply, the thread's other rows are neither right nor wrong.
            kept &= same | ~(gold & np.isin(items, items[same]))
    if not kept.all():
        batch, items, gold = batch.keep(kept), items[kept], gold[kept]
    return _Examples(
        task.state.rows.compare(items, batch.antecedents, engine.features), gold, batch.offsets
    )


def _among(batch: PairBatch, later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Tell which pairs of a batch are among some others."""
    own = np.isin(later, batch.items)
    span = int(batch.items[-1])
    keys = batch.pair_items() * span + batch.antecedents
    return np.isin(keys, later[own] * span + earlier[own])


@fast_kernel
def _hidden_gradient(
    values: np.ndarray, start: int, slopes: np.ndarray, layer: np.ndarray, gradient: np.ndarray
) -> None:
    """Write the gradient of `layer`, given that of the scores of the pairs from `start` on."""
    active, amounts = empty(len(values), np.int64), empty(len(values), np.float32)
    units, flat, outputs = empty(layer.shape[1], np.float32), layer.reshape(-1), layer[-1]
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
    p = empty(n + 1)
    q = empty(n + 1)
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
    gradient, layer_gradient = empty(len(weights)), empty(layer.shape, np.float32)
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
