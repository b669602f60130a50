"""A model without labels: a distance made of the pair features, and a threshold for it."""

from collections.abc import Sequence

import numpy as np

from sklearn_sglove._tables import Table
from sklearn_sglove.linking._engine import Engine
from sklearn_sglove.linking._state._document import Document
from sklearn_sglove.pairs import FeatureSet, Rows

_N_PROBES = 512
_N_DOCUMENTS = 16
_N_SAMPLED = 400
# Where the rows say nothing: half of the distance that one mismatch makes.
_FALLBACK_THRESHOLD = 0.5
# The mean silhouette above which clusters count as clearly apart.
_CLEAR = 0.5
# Rounding in a float32 feature.
_TOLERANCE = 1e-5


def distance_weights(features: FeatureSet, table: Table) -> np.ndarray:
    """Return the weights, intercept last, under which a link's score is minus a distance.

    A difference gets -1, a similarity 1, and any other output 0. Where a feature does not say
    which an output is, as a user's function cannot, it is a difference if it only rises from its
    value for a row and its own copy, and a similarity if it only falls.
    """
    rng = np.random.default_rng(0)
    probes = rng.permutation(len(table))[:_N_PROBES]
    encoded = features.encode(table.take(np.repeat(probes, 2)))
    rows = Rows(features).extended(encoded, slice(0, 2 * len(probes)))
    copies = 2 * np.arange(len(probes), dtype=np.int64) + 1
    same = rows.compare(copies, copies - 1).astype(np.float64)
    other = same
    if len(probes) > 1:
        earlier = np.concatenate([[0], rng.integers(copies[1:] - 1)])
        other = rows.compare(copies, earlier).astype(np.float64)

    rises = (other > same + _TOLERANCE).any(axis=1)
    falls = (other < same - _TOLERANCE).any(axis=1)
    signs = np.where(falls, 1.0, 0.0) - np.where(rises, 1.0, 0.0)
    # An output that never moved here may still move on later rows.
    still = ~rises & ~falls & (np.ptp(same, axis=1) <= _TOLERANCE)
    signs[still] = np.where(same[still, 0] > _TOLERANCE, 1.0, -1.0)
    directions, closest = np.array([output[1:3] for output in features.outputs]).T
    signs = np.where(np.isnan(directions), signs, directions)
    same = np.where(np.isnan(closest)[:, None], same, closest[:, None])
    return np.append(signs, -np.median((signs[:, None] * same).sum(axis=0)))


def choose_threshold(engine: Engine, documents: Sequence[Document], n_jobs: int | None) -> float:
    """Return the threshold whose clusters are best separated.

    `engine` scores minus the distance. A row's best link does not depend on the threshold, which
    only decides which links are cut, so all thresholds are tried on one pass over the pairs.
    """
    documents = sorted(documents, key=len, reverse=True)[:_N_DOCUMENTS]
    trees = [_best_links(engine, document, n_jobs) for document in documents]
    lengths = np.concatenate([[0.0], *(length[1:] for _, length in trees)])
    linked = np.isfinite(lengths)
    if not linked.all():
        # Rows without a candidate already part the clusters, so it may be best to cut no link.
        lengths[~linked] = 2 * lengths[linked].max()
    lengths = np.unique(lengths)[::-1]
    gaps = np.flatnonzero(lengths[:-1] - lengths[1:] > _TOLERANCE)
    if not len(gaps):
        return _FALLBACK_THRESHOLD
    tried = gaps[np.unique(np.geomspace(1, len(gaps), 64).round().astype(np.int64)) - 1]
    widest = gaps[np.argsort(lengths[gaps + 1] - lengths[gaps], kind="stable")[:8]]
    tried = np.union1d(tried, widest)
    thresholds = (lengths[tried] + lengths[tried + 1]) / 2

    quality, favouring_few, silhouettes, n_joined = np.zeros((4, len(thresholds)))
    rng = np.random.default_rng(0)
    for document, (parent, length) in zip(documents, trees, strict=True):
        # With their nearest rows, or a sample of many small clusters would be all singletons.
        sample = rng.permutation(len(document))[:_N_SAMPLED]
        sample = np.union1d(sample, parent[sample])
        later, earlier = np.tril_indices(len(sample), -1)
        distances = np.zeros((len(sample), len(sample)))
        distances[later, earlier] = -engine.score(document, sample[later], sample[earlier])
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
    engine: Engine, document: Document, n_jobs: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest antecedent and its distance; without any, itself and infinity."""
    parent = np.arange(len(document), dtype=np.int64)
    length = np.full(len(document), np.inf)
    for batch, scores in engine.scored(document, parent[1:].copy(), n_jobs):
        if not len(scores):
            continue
        counts = np.diff(batch.offsets)
        # `reduceat` would give an empty range the first value of the next one.
        compared = counts > 0
        starts = batch.offsets[:-1][compared]
        top = np.maximum.reduceat(scores, starts)
        best = scores == np.repeat(top, counts[compared])
        parent[batch.items[compared]] = np.maximum.reduceat(batch.antecedents * best, starts)
        length[batch.items[compared]] = np.maximum(-top, 0)
    return parent, length


def _roots(parent: np.ndarray, linked: np.ndarray) -> np.ndarray:
    """Return the first row of each row's cluster, where only the `linked` rows keep a parent."""
    root = np.where(linked, parent, np.arange(len(parent)))
    while not np.array_equal(above := root[root], root):
        root = above
    return root


def _explained(distances: np.ndarray, labels: np.ndarray) -> float:
    """Return the share of the variance that the clusters explain, adjusted for their number."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    squares = distances**2
    within = (squares.sum(axis=1, where=labels[:, None] == labels) / sizes[labels]).sum()
    total = max(squares.sum() / len(labels), _TOLERANCE**2)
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
    values = (nearest - within) / np.maximum(np.maximum(nearest, within), _TOLERANCE)
    return float(values[sizes[labels] > 1].sum())
