"""List the pairs of rows that a user could be asked about, with what is known of each."""

from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import map_in_batches
from sklearn_sglove.linking._stream._answers import Answers, Pairs, must_differ, required_clusters
from sklearn_sglove.linking._stream._cannot_link import forbidden_pairs
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._state import REMOVED, StreamState

# A larger stream is asked about in a random part with about so many pairs, or values if it is wide.
_MAX_PAIRS, _MAX_VALUES = 300_000, 2**25


class Askable(NamedTuple):
    """Some candidate pairs, and the pairs that have an answer.

    Attributes
    ----------
    later, earlier : int64 arrays
        Their positions.
    values : float32 array of shape (n_outputs, n_pairs)
    is_known : bool array
        Whether the pair has an answer, or an id for both rows. The others are open: no id, answer
        or rule settles them.
    """

    later: np.ndarray
    earlier: np.ndarray
    values: np.ndarray
    is_known: np.ndarray


def list_askable(
    engine: Engine,
    state: StreamState,
    answers: Answers,
    n_unordered: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Askable:
    """Return the pairs of a stream, or some of them. For `n_unordered`, see `forbidden_pairs`."""
    lister, first, given = engine.lister(state), state.first, state.clusters.given
    items = rng.permutation(first + np.flatnonzero(state.clusters.labels != REMOVED))
    most = min(_MAX_PAIRS, _MAX_VALUES // len(engine.features.outputs))
    items = np.sort(items[: np.cumsum(lister.n_pairs(items)).searchsorted(most) + 1])
    answers = answers.take(answers.earlier >= first)

    def describe(pairs: Pairs) -> tuple[np.ndarray, ...]:
        return *pairs, state.rows.compare(*pairs, engine.features)

    batches = map(lister.batch, lister.split(items))
    tasks = [*((b.pair_items(), b.antecedents) for b in batches), answers[:2]]
    parts = map_in_batches(describe, tasks, n_jobs)
    later, earlier, values = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    is_known = given[later - first] & given[earlier - first]
    is_known[len(later) - len(answers.same) :] = True
    is_open = _are_open(state, later - first, earlier - first, answers.shifted(-first))
    is_open &= ~forbidden_pairs(state, engine.cannot_link, later, earlier, n_unordered)
    kept = is_known | is_open
    return Askable(later[kept], earlier[kept], values.compress(kept, axis=1), is_known[kept])


def _are_open(state: StreamState, i: np.ndarray, j: np.ndarray, answers: Answers) -> np.ndarray:
    """Tell which pairs no id or answer has settled."""
    labels, given = np.unique(state.clusters.labels, return_inverse=True)[1], state.clusters.given
    required = required_clusters(answers, np.where(given, labels, -1))
    is_open = required[i] != required[j]
    is_open &= ~must_differ(answers, given, required, required[i], required[j])
    is_open &= (labels[i] == labels[j]) | ~answers.separate(labels, labels[i], labels[j])
    return is_open
