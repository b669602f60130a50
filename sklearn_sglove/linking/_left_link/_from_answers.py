"""Learn from known pairs whose later row has no label.

Answers are few, and seldom a fair sample: they may all be replies, or all be mistakes. So they
teach mostly which link to prefer. They move the number of links only a little, and a change is
dropped unless it gets enough more of them right to account for what it does to the clusters.
"""

from dataclasses import replace

import numpy as np

from sklearn_sglove._runtime import offsets_of, reduce_ranges
from sklearn_sglove.linking._left_link._from_labels import adagrad_steps
from sklearn_sglove.linking._stream._answers import Answers, place_with_answers
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._link_model import shift_intercept
from sklearn_sglove.linking._stream._state import StreamState

_N_PASSES, _LEARNING_RATE = 3, 0.3
# Adagrad's initial sum of squares, which keeps the steps for a few answers short.
_INITIAL_SQUARES = 10.0
# Each broken answer may add or take away so many links. These are tried in turn.
_LINKS_PER_ANSWER = (0, 1, 2)
# Keep new weights only if they get at least 2 more answers right, and keep 90% of the precision.
_LEAST_GAIN, _KEPT_PRECISION = 2, 0.9
# For each answer that they gain, they may change this share of the joined pairs.
_CHANGE_PER_ANSWER = 0.04
# A gain of so many answers needs no other check, if there are as many false pairs.
_MANY = 10
_MAX_VALUES = 2**26
_TINY = 1e-6

Asked = list[tuple[StreamState, Answers]]
"""The state of each group, whose waiting rows have no label yet, with its answers."""


def learn_from_answers(engine: Engine, asked: Asked, start: int, n_jobs: int | None) -> np.ndarray:
    """Return the linear weights after the answers. The hidden layer stays as it is."""
    model = engine.model
    asked = [
        (state, answers.take(~state.clusters.given[answers.later - state.first]))
        for state, answers in asked
    ]
    asked = [(state, answers) for state, answers in asked if len(answers.same)]
    if not asked:
        return model.weights
    guesses = _guesses(engine, asked, start, n_jobs)
    wrong = _wrong(asked, guesses)
    if len(wrong) < _LEAST_GAIN or not len(tops := _best_scores(engine, asked, start, n_jobs)):
        return model.weights
    # A distance has no scale of its own, and then the spread of the best links gives one.
    scale = model.gamma or float(np.std(tops)) / 2 or 1.0
    weights = _stepped(engine, asked, guesses, scale)

    def trying(weights: np.ndarray) -> Engine:
        return replace(engine, model=replace(model, weights=weights))

    n_links = int((tops > 0).sum())
    spare = np.array([-(~wrong).sum(), wrong.sum()])
    new_tops = _best_scores(trying(weights), asked, start, n_jobs)
    shifts = [_least_shift(new_tops, *(n_links + n * spare)) for n in _LINKS_PER_ANSWER]
    best, best_gain = model.weights, _LEAST_GAIN - 1
    before = _obeying(engine, asked, start, n_jobs)
    n_false = sum(int((~answers.same).sum()) for _, answers in asked)
    for shift in dict.fromkeys(shifts):
        shifted = shift_intercept(weights, shift)
        new = _guesses(trying(shifted), asked, start, n_jobs)
        left = _wrong(asked, new)
        if (gain := len(wrong) - len(left)) <= best_gain:
            continue
        # Many false pairs would show it if the clusters had merely grown.
        is_plain = min(gain, n_false) >= _MANY and (~left).sum() <= (~wrong).sum()
        if is_plain or (
            _growth_is_earned(asked, guesses, new)
            and _change(before, _obeying(trying(shifted), asked, start, n_jobs))
            <= gain * _CHANGE_PER_ANSWER
        ):
            best, best_gain = shifted, gain
    return best


def _change(old: list[np.ndarray], new: list[np.ndarray]) -> float:
    """Return the pairs that only one of two clusterings joins, for each that both join."""
    both = _n_pairs([a * (b.max() + 1) + b for a, b in zip(old, new, strict=True)])
    return (_n_pairs(old) + _n_pairs(new) - 2 * both) / max(both, 1)


def _n_pairs(labels: list[np.ndarray]) -> int:
    """Return the number of pairs that share a label, summed over some groups."""
    sizes = np.concatenate([np.unique(each, return_counts=True)[1] for each in labels])
    return int((sizes * (sizes - 1)).sum()) // 2


def _growth_is_earned(asked: Asked, old: list[StreamState], new: list[StreamState]) -> bool:
    """Tell whether the pairs that share a cluster have grown no faster than the true ones found.

    One large cluster gets every true pair right, and there may be no false pair to object.
    """

    def precision(guesses: list[StreamState]) -> float:
        n_true = sum(int(answers.same.sum()) for _, answers in asked)
        n_pairs = _n_pairs([each.clusters.labels for each in guesses])
        return float(n_true - _wrong(asked, guesses).sum() + 1) / (n_pairs + 1)

    return precision(new) >= _KEPT_PRECISION * precision(old)


def _wrong(asked: Asked, guesses: list[StreamState]) -> np.ndarray:
    """Return `same` for each answer that the labels go against."""
    both = zip(asked, guesses, strict=True)
    return np.concatenate([answers.same[answers.broken_in(guess)] for (_, answers), guess in both])


def _draft(state: StreamState) -> StreamState:
    """Return the state with labels of its own to write to."""
    return replace(state, clusters=state.clusters.since(0), index_cache=[])


def _guesses(engine: Engine, asked: Asked, start: int, n_jobs: int | None) -> list[StreamState]:
    """Return each group's state, as the model alone labels it."""
    return [engine.place(_draft(state), start, n_jobs) for state, _ in asked]


def _obeying(engine: Engine, asked: Asked, start: int, n_jobs: int | None) -> list[np.ndarray]:
    """Return each group's labels under the answers, counted from 0."""
    placed = (place_with_answers(engine, _draft(each), start, own, n_jobs) for each, own in asked)
    return [np.unique(each.clusters.labels, return_inverse=True)[1] for each in placed]


def _best_scores(engine: Engine, asked: Asked, start: int, n_jobs: int | None) -> np.ndarray:
    """Return how far each waiting row's best link is above starting a cluster."""
    tops = [np.empty(0)]
    for state, _ in asked:
        items = start + np.flatnonzero(state.clusters.labels[start - state.first :] < 0)
        for batch, scores in engine.scored(state, items, n_jobs):
            tops.append(reduce_ranges(np.maximum, scores, batch.offsets))
    return np.concatenate(tops) - engine.model.dummy


def _stepped(engine: Engine, asked: Asked, guesses: list[StreamState], scale: float) -> np.ndarray:
    """Return the weights after some passes over the answers, at the temperature `scale`."""
    model, rng = engine.model, np.random.default_rng(0)
    every = [(k, at) for k, (_, answers) in enumerate(asked) for at in range(len(answers.same))]
    examples, room = [], _MAX_VALUES
    for index in rng.permutation(len(every)):
        k, at = every[index]
        examples.append(_example(engine, guesses[k], *(array[at] for array in asked[k][1])))
        if (room := room - examples[-1][0].size) < 0:
            break
    values, gold = (np.concatenate(parts, axis=-1) for parts in zip(*examples, strict=True))
    offsets = offsets_of([len(own) for _, own in examples])
    if not len(gold):
        return model.weights.copy()
    # The steps learn a change, in units of each feature's size. The present score is one more
    # feature, whose weight of 1 cannot move.
    sizes = np.maximum(np.abs(values).max(axis=1), _TINY)
    present = (model.scores(values) - model.dummy) / scale
    values = np.vstack([values / sizes[:, None], present], dtype=np.float32)
    change, squares = np.zeros(len(values) + 1), np.full(len(values) + 1, _INITIAL_SQUARES)
    change[-2], squares[-2] = 1.0, np.inf
    layer = np.empty((len(change), 0), np.float32)
    for _ in range(_N_PASSES):
        order, state = rng.permutation(len(examples)), (change, squares, layer, layer)
        adagrad_steps(values, gold, offsets, order, 1.0, *state, 1.0, 0.0, 0.0, _LEARNING_RATE)
    return model.weights + scale * np.append(change[:-2] / sizes, change[-1])


def _example(
    engine: Engine, guess: StreamState, later: int, earlier: int, same: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the features of the links that an answer speaks of, and which one is right.

    A pair competes with starting a cluster. A reply also competes with the rows in reach that the
    model has in other threads. A pair that is out of reach teaches nothing.
    """
    rows = engine.lister(guess).batch(np.array([later], np.int64)).antecedents
    kept = rows == earlier
    if same and kept.any() and engine.features.links_replies:
        labels = guess.clusters.labels
        kept |= labels[rows - guess.first] != labels[earlier - guess.first]
    rows = rows[kept]
    values = guess.rows.compare(np.full(len(rows), later), rows, engine.features)
    return values, (rows == earlier) & same


def _least_shift(tops: np.ndarray, least: int, most: int) -> float:
    """Return what to add to `tops` so that from `least` to `most` are above 0, ties apart."""
    falling = np.sort(tops)[::-1]
    if most < len(falling) and falling[most] > 0:
        return float(-falling[most] - _TINY)
    if least > 0 and falling[least - 1] <= 0:
        return float(-falling[least - 1] + _TINY)
    return 0.0
