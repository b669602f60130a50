"""A model without labels: a distance made of the pair features, and a threshold for it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sklearn_sglove._frames import Table
from sklearn_sglove.linking._batches import pairs_per_batch
from sklearn_sglove.linking._document import Document
from sklearn_sglove.linking._linker import Linker
from sklearn_sglove.pairs._union import FeatureSet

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

    A row is closest to a copy of itself. An output that only rises from that value is a
    difference and gets -1, one that only falls is a similarity and gets 1, and any other says
    nothing about closeness. This needs no knowledge of the feature, so a user's own works too.
    """
    rng = np.random.default_rng(0)
    probes = rng.permutation(len(table))[:_N_PROBES]
    rows = features.new_rows()
    features.append(rows, features.encode(table.take(np.repeat(probes, 2))), 0, 2 * len(probes))
    copies = 2 * np.arange(len(probes), dtype=np.int64) + 1
    same = features.compute(rows, copies, copies - 1).astype(np.float64)
    other = same
    if len(probes) > 1:
        earlier = np.concatenate([[0], rng.integers(copies[1:] - 1)])
        other = features.compute(rows, copies, earlier).astype(np.float64)

    rises = (other > same + _TOLERANCE).any(axis=1)
    falls = (other < same - _TOLERANCE).any(axis=1)
    signs = np.where(falls, 1.0, 0.0) - np.where(rises, 1.0, 0.0)
    # An output that never moved here may still move on later rows.
    still = ~rises & ~falls & (np.ptp(same, axis=1) <= _TOLERANCE)
    signs[still] = np.where(same[still, 0] > _TOLERANCE, 1.0, -1.0)
    return np.append(signs, -np.median((signs[:, None] * same).sum(axis=0)))


def choose_threshold(linker: Linker, documents: Sequence[Document]) -> float:
    """Return the threshold whose clusters are best separated.

    `linker` scores minus the distance. A row's best link does not depend on the threshold, which
    only decides which links are cut, so all thresholds are tried on one pass over the pairs.
    """
    documents = sorted(documents, key=len, reverse=True)[:_N_DOCUMENTS]
    trees = [_best_links(linker, document) for document in documents]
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

    quality, thrifty, silhouettes, n_joined = np.zeros((4, len(thresholds)))
    rng = np.random.default_rng(0)
    for document, (parent, length) in zip(documents, trees, strict=True):
        # With their nearest rows, or a sample of many small clusters would be all singletons.
        sample = rng.permutation(len(document))[:_N_SAMPLED]
        sample = np.union1d(sample, parent[sample])
        later, earlier = np.tril_indices(len(sample), -1)
        distances = np.zeros((len(sample), len(sample)))
        distances[later, earlier] = -linker.score(document.rows, sample[later], sample[earlier])
        distances = np.maximum(distances + distances.T, 0)
        for index, threshold in enumerate(thresholds):
            labels = _roots(parent, length < threshold)[sample]
            sizes = np.unique(labels, return_counts=True)[1]
            silhouette = _silhouettes(distances, labels)
            # The silhouette alone merges two close clusters whenever a third lies far off.
            value = silhouette * _explained(distances, labels)
            quality[index] += value
            thrifty[index] += value * (1 - len(sizes) / len(labels)) ** 2
            silhouettes[index] += silhouette
            n_joined[index] += sizes[sizes > 1].sum()
    best = quality.argmax()
    if silhouettes[best] <= _CLEAR * n_joined[best]:
        # Where clusters overlap, crumbs of nearest neighbours look as good as the clusters do.
        best = thrifty.argmax()
    return float(thresholds[best])


def with_threshold(linker: Linker, threshold: float) -> Linker:
    """Turn scores of minus the distance into scores that are positive below the threshold."""
    return replace(linker, weights=np.append(linker.weights[:-1], linker.weights[-1] + threshold))


def _best_links(linker: Linker, document: Document) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nearest antecedent and its distance; without any, itself and infinity."""
    parent = np.arange(len(document), dtype=np.int64)
    length = np.full(len(document), np.inf)
    reach = document.reach(linker.window)
    items = np.arange(1, len(document), dtype=np.int64)
    for run in reach.split(items, pairs_per_batch(linker.features.n_outputs)):
        batch = reach.batch(run)
        if not len(batch.antecedents):
            continue
        scores = linker.score(document.rows, batch.pair_items(), batch.antecedents)
        counts = np.diff(batch.offsets)
        # `reduceat` would give an empty range the first value of the next one.
        compared = counts > 0
        starts = batch.offsets[:-1][compared]
        top = np.maximum.reduceat(scores, starts)
        best = scores == np.repeat(top, counts[compared])
        parent[run[compared]] = np.maximum.reduceat(batch.antecedents * best, starts)
        length[run[compared]] = np.maximum(-top, 0)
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
