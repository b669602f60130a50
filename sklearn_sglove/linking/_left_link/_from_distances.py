"""Choose the distance threshold of a fit without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import offsets_of, reduce_ranges
from sklearn_sglove._tables import Table
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._groups import Grouping, group_states
from sklearn_sglove.linking._stream._link_model import TOLERANCE
from sklearn_sglove.linking._stream._state import StreamState

# The threshold is chosen on the largest groups, and on a sample of the rows of each.
_N_GROUPS = 16
_N_SAMPLED = 400
# Where the rows say nothing: half of the distance that one mismatch makes.
_FALLBACK_THRESHOLD = 0.5
# The mean silhouette above which clusters count as clearly apart.
_CLEAR = 0.5
# Among fewer rows than this, some look like a cluster by chance.
_FEW_ROWS = 30
# By how many standard deviations a row must be nearer to a cluster than it would be by chance.
_SIGNIFICANT = 4


class Threshold(NamedTuple):
    """The distance below which rows link, and that of typical rows if whole clusters compete."""

    distance: float
    typical: float | None = None
    beats_copies: bool = True
    """Whether its clusters say more than the copies of each row would."""


def choose_threshold(
    engine: Engine, table: Table, states: Sequence[StreamState], n_jobs: int | None
) -> Threshold:
    """Return the threshold whose clusters are best separated.

    `engine` scores minus the distance, and `states` hold the groups of `table` in its order. Copies
    of a row would look like the clusters, so they are left out, unless they are all that there is
    to find: many rows are copies, and the others form no clear clusters.
    """
    starts = offsets_of([len(state) for state in states])
    largest = sorted(range(len(states)), key=lambda k: -len(states[k]))[:_N_GROUPS]
    states = [states[k] for k in largest]
    trees = [_best_links(engine, state, n_jobs) for state in states]
    kept = [np.flatnonzero(length > TOLERANCE) for _, length in trees]
    bounds, n_rows = offsets_of(list(map(len, kept))), sum(map(len, states))
    if bounds[-1] < n_rows:
        rows = np.concatenate([starts[k] + own for k, own in zip(largest, kept, strict=True)])
        fewer = list(group_states(engine, table.take(rows), Grouping(np.arange(len(rows)), bounds)))
        found = _choose(engine, fewer, [_best_links(engine, state, n_jobs) for state in fewer])
        if 3 * len(rows) > 2 * n_rows or (found.beats_copies and len(rows) >= _FEW_ROWS):
            return found
    return _choose(engine, states, trees)


def _choose(
    engine: Engine, states: list[StreamState], trees: list[tuple[np.ndarray, np.ndarray]]
) -> Threshold:
    """Try all thresholds on the rows' best links. A threshold only decides which are cut."""
    lengths = np.concatenate([[0.0], *(length[1:] for _, length in trees)])
    linked = np.isfinite(lengths)
    if not linked.all():
        # Rows without a candidate already part the clusters, so it may be best to cut no link.
        lengths[~linked] = 2 * lengths[linked].max()
    lengths = np.unique(lengths)[::-1]
    gaps = np.flatnonzero(lengths[:-1] - lengths[1:] > TOLERANCE)
    if not len(gaps):
        return Threshold(_FALLBACK_THRESHOLD)
    tried = gaps[np.unique(np.geomspace(1, len(gaps), 64).round().astype(np.int64)) - 1]
    widest = gaps[np.argsort(lengths[gaps + 1] - lengths[gaps], kind="stable")[:8]]
    tried = np.union1d(tried, widest)
    thresholds = (lengths[tried] + lengths[tried + 1]) / 2

    quality, favouring_few, silhouettes, n_joined = np.zeros((4, len(thresholds)))
    rng, typical = np.random.default_rng(0), []
    for state, (parent, length) in zip(states, trees, strict=True):
        # With their nearest rows, or a sample of many small clusters would be all singletons.
        drawn = rng.permutation(len(state))[:_N_SAMPLED]
        sample = np.union1d(drawn, parent[drawn])
        later, earlier = np.tril_indices(len(sample), -1)
        distances = np.zeros((len(sample), len(sample)))
        distances[later, earlier] = -engine.score(state, sample[later], sample[earlier])
        is_drawn = np.isin(sample, drawn)
        typical.append(distances[later, earlier][is_drawn[later] & is_drawn[earlier]])
        distances = np.maximum(distances + distances.T, 0)
        for index, threshold in enumerate(thresholds):
            labels = _roots(parent, length < threshold)[sample]
            sizes = np.unique(labels, return_counts=True)[1]
            silhouette = _silhouettes(distances, labels)
            # The silhouette alone merges two close clusters whenever a third lies far off.
            value = silhouette * _explained(distances, labels)
            quality[index] += value
            favouring_few[index] += value * (1 - len(sizes) / len(labels)) ** 2
            silhouettes[index] += silhouette
            n_joined[index] += sizes[sizes > 1].sum()
    best = quality.argmax()
    # Sentences that share half of their words are never the best place to cut.
    are_sentences = any(feature._reads_sentences for feature in engine.features.features)
    least = _FALLBACK_THRESHOLD * are_sentences
    if silhouettes[best] > _CLEAR * n_joined[best]:
        # Lines of a log that differ only in numbers are copies. Those that resemble them are not.
        return Threshold(max(float(thresholds[best]), least), beats_copies=not are_sentences)
    if are_sentences:
        # One shared word would chain two topics together, so a row is held against whole clusters.
        mean, spread = (float(f(np.concatenate(typical))) for f in (np.mean, np.std))
        return Threshold(max(mean - _SIGNIFICANT * spread, least), mean)
    # Where clusters overlap, many tiny groups of neighbours score as well as they do.
    return Threshold(float(thresholds[favouring_few.argmax()]), beats_copies=False)


def _best_links(
    engine: Engine, state: StreamState, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest antecedent and its distance; without any, itself and infinity."""
    parent = np.arange(len(state), dtype=np.int64)
    length = np.full(len(state), np.inf)
    for batch, scores in engine.scored(state, parent[1:].copy(), n_jobs):
        counts = np.diff(batch.offsets)
        compared = batch.items[counts > 0]
        top = reduce_ranges(np.maximum, scores, batch.offsets)
        is_best = scores == np.repeat(top, counts[counts > 0])
        parent[compared] = reduce_ranges(np.maximum, batch.antecedents * is_best, batch.offsets)
        length[compared] = np.maximum(-top, 0)
    return parent, length


def _roots(parent: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Return the first row of each row's cluster, where only the `linked` rows keep a parent."""
    # This runs for every threshold, and `connected_components` would slow a fit by 15% to 60%.
    root = np.where(linked, parent, np.arange(len(parent)))
    while not np.array_equal(above := root[root], root):
        root = above
    return root


def _explained(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the share of the variance that the clusters explain, adjusted for their number."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    squares = distances**2
    within = (squares.sum(axis=1, where=labels[:, None] == labels) / sizes[labels]).sum()
    total = max(squares.sum() / len(labels), TOLERANCE**2)
    # Enough singletons explain anything.
    spare = 1 - len(sizes) / len(labels)
    return float(max(1 - within / total / spare, 0)) if spare else 0.0


def _silhouettes(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the sum of the rows' silhouettes.

    scikit-learn's function refuses one cluster or all singletons, and its checks of the matrix
    would take most of the time here.
    """
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(sizes) == 1:
        return 0.0
    sums = np.add.reduceat(distances[np.argsort(labels)], np.cumsum(sizes) - sizes)
    own = labels, np.arange(len(labels))
    within = sums[own] / np.maximum(sizes[labels] - 1, 1)
    sums[own] = np.inf
    nearest = (sums / sizes[:, None]).min(axis=0)
    values = (nearest - within) / np.maximum(np.maximum(nearest, within), TOLERANCE)
    return float(values[sizes[labels] > 1].sum())
