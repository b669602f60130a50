"""Choose the distance threshold of a fit without labels."""

from collections.abc import Sequence

import numpy as np

from sklearn_sglove._runtime import reduce_ranges
from sklearn_sglove.linking._stream._engine import Engine
from sklearn_sglove.linking._stream._link_model import TOLERANCE
from sklearn_sglove.linking._stream._state import StreamState

# The threshold is chosen on the largest groups, and on a sample of the rows of each.
_N_GROUPS = 16
_N_SAMPLED = 400
# Where the rows say nothing: half of the distance that one mismatch makes.
_FALLBACK_THRESHOLD = 0.5
# The mean silhouette above which clusters count as clearly apart.
_CLEAR = 0.5


def choose_threshold(engine: Engine, states: Sequence[StreamState], n_jobs: int | None) -> float:
    """Return the threshold whose clusters are best separated.

    `engine` scores minus the distance. A row's best link does not depend on the threshold, which
    only decides which links are cut, so all thresholds are tried on one pass over the pairs.
    """
    states = sorted(states, key=len, reverse=True)[:_N_GROUPS]
    trees = [_best_links(engine, state, n_jobs) for state in states]
    lengths = np.concatenate([[0.0], *(length[1:] for _, length in trees)])
    linked = np.isfinite(lengths)
    if not linked.all():
        # Rows without a candidate already part the clusters, so it may be best to cut no link.
        lengths[~linked] = 2 * lengths[linked].max()
    lengths = np.unique(lengths)[::-1]
    gaps = np.flatnonzero(lengths[:-1] - lengths[1:] > TOLERANCE)
    if not len(gaps):
        return _FALLBACK_THRESHOLD
    tried = gaps[np.unique(np.geomspace(1, len(gaps), 64).round().astype(np.int64)) - 1]
    widest = gaps[np.argsort(lengths[gaps + 1] - lengths[gaps], kind="stable")[:8]]
    tried = np.union1d(tried, widest)
    thresholds = (lengths[tried] + lengths[tried + 1]) / 2

    quality, favouring_few, silhouettes, n_joined = np.zeros((4, len(thresholds)))
    rng = np.random.default_rng(0)
    for state, (parent, length) in zip(states, trees, strict=True):
        # With their nearest rows, or a sample of many small clusters would be all singletons.
        sample = rng.permutation(len(state))[:_N_SAMPLED]
        sample = np.union1d(sample, parent[sample])
        later, earlier = np.tril_indices(len(sample), -1)
        distances = np.zeros((len(sample), len(sample)))
        distances[later, earlier] = -engine.score(state, sample[later], sample[earlier])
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
    if silhouettes[best] <= _CLEAR * n_joined[best]:
        # Where clusters overlap, many tiny groups of neighbours score as well as they do.
        best = favouring_few.argmax()
    return float(thresholds[best])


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
