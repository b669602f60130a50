"""Average linkage for a whole table: merge clusters while their links are likely on average."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sklearn_sglove._runtime import expand_ranges, kernel, pair_ends, pair_keys, split_evenly, zeros
from sklearn_sglove.linking._stream._answers import Pairs, components

# A pair that was no candidate counts as this much of a non-match, until some have been scored.
UNSEEN_WEIGHT = 0.3
_N_SAMPLED = 16
# Merges whose means are this close to the best of their clusters are made in one round.
_SLACK = 0.02
# From so many pairs for each row on, two clusters are quicker to check by their distinct values.
_MANY_PAIRS_PER_ROW = 32
_CHUNK_PAIRS = 2**18

OfPairs = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Forbids(NamedTuple):
    """Tells which pairs of rows must not share a cluster, and whether two sets of rows have one."""

    pairs: OfPairs
    sets: Callable[[np.ndarray, np.ndarray], bool]


class _Edges(NamedTuple):
    """Pairs of clusters, and the sum and number of the probabilities known between them.

    The sum is minus infinity where the two clusters must stay apart.
    """

    a: np.ndarray
    b: np.ndarray
    total: np.ndarray
    known: np.ndarray

    def take(self, which: np.ndarray) -> "_Edges":
        return _Edges(*(array[which] for array in self))

    def between(self, labels: np.ndarray) -> "_Edges":
        """Return the edges after each cluster has become ``labels[cluster]``."""
        a, b = labels[self.a], labels[self.b]
        keys = pair_keys(a, b)
        distinct, inverse = np.unique(keys[a != b], return_inverse=True)
        sums = (np.bincount(inverse, x[a != b], len(distinct)).astype(float) for x in self[2:])
        return _Edges(*pair_ends(distinct), *sums)


class Members:
    """The rows of each cluster, where a cluster is named by a row."""

    def __init__(self, labels: np.ndarray) -> None:
        self.sizes = np.bincount(labels, minlength=len(labels)).astype(np.int64)
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._rows = np.argsort(labels, kind="stable")

    def of(self, cluster: int) -> np.ndarray:
        """Return the rows of one cluster."""
        return self._rows[self._starts[cluster] :][: self.sizes[cluster]]

    def across(self, a: np.ndarray, b: np.ndarray, limit: int) -> tuple[np.ndarray, Pairs]:
        """Return up to `limit` evenly spread pairs of rows for each pair of clusters.

        The first array has the index of each one's pair of clusters. The later row comes first.
        """
        counts = np.minimum(self.sizes[a] * self.sizes[b], limit)
        owners = np.repeat(np.arange(len(a)), counts)
        steps = expand_ranges(0, counts)
        n_a, n_b, counts = self.sizes[a][owners], self.sizes[b][owners], counts[owners]
        # Steps of the golden ratio keep a sample from drawing the same row of `b` again and again.
        spread = (steps * 0.618034 % 1 * n_b).astype(np.int64)
        i = self._rows[self._starts[a][owners] + steps * n_a // counts]
        j = self._rows[self._starts[b][owners] + np.where(counts < n_a * n_b, spread, steps % n_b)]
        return owners, (np.maximum(i, j), np.minimum(i, j))


def are_together(labels: np.ndarray, pairs: Pairs) -> np.ndarray:
    """Tell which pairs have one label, without holding the labels of all pairs at once."""
    found = np.empty(len(pairs[0]), bool)
    for start in range(0, len(found), _CHUNK_PAIRS):
        part = slice(start, start + _CHUNK_PAIRS)
        found[part] = labels[pairs[0][part]] == labels[pairs[1][part]]
    return found


def merge_clusters(
    labels: np.ndarray,
    pairs: Pairs,
    probabilities: np.ndarray,
    threshold: float,
    score: OfPairs | None,
    *,
    forbids: Forbids | None,
    must_differ: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Merge the clusters with the highest mean probability, for as long as it is above `threshold`.

    Parameters
    ----------
    labels : int64 array of shape (n_rows,)
        The clusters to start from, each named by one of its rows.
    pairs : two int64 arrays
        The candidate pairs, the later row first, in rising order.
    probabilities : array of shape (n_pairs,)
    threshold : float
    score : callable or None
        Gives the probabilities of other pairs. It is asked for a sample of those between two
        clusters that would be merged if only the candidates counted. With None, only they count.
    forbids : Forbids or None
    must_differ : callable
        Given the present labels and some pairs of clusters, tells which of those must stay apart.

    Returns
    -------
    labels : int64 array of shape (n_rows,)
    """
    likely = probabilities > threshold
    # No merge crosses these regions, which leaves most pairs out of the rounds below.
    region = components(len(labels), (labels[pairs[0][likely]], labels[pairs[1][likely]]))[labels]
    inside = are_together(region, pairs)
    later, earlier = pairs[0][inside].astype(np.int64), pairs[1][inside].astype(np.int64)
    listed = np.append(pair_keys(later, earlier), 2**62)
    own = probabilities[inside].astype(np.float64)
    edges = _Edges(later, earlier, own, np.ones(len(own))).between(labels)

    while True:
        sizes = np.bincount(labels).astype(np.float64)
        edges.total[must_differ(labels, edges.a, edges.b)] = -np.inf
        unseen = (sizes[edges.a] * sizes[edges.b] - edges.known) * (score is not None)
        means = edges.total / (edges.known + UNSEEN_WEIGHT * unseen)
        ready = np.flatnonzero(means > threshold)
        if not len(ready):
            doubtful = np.flatnonzero((edges.total > threshold * edges.known) & (unseen > 0))
            if score is None or not len(doubtful):
                return labels
            sampled = _sample(Members(labels), edges.take(doubtful), listed, score)
            edges.total[doubtful] += sampled * unseen[doubtful]
            edges.known[doubtful] += unseen[doubtful]
            continue
        if forbids is not None:
            is_forbidden = _forbidden(Members(labels), edges.take(ready), forbids)
            edges.total[ready[is_forbidden]], ready = -np.inf, ready[~is_forbidden]
        ready = ready[np.argsort(-means[ready], kind="stable")]
        merged = np.arange(len(labels), dtype=np.int64)
        _pair_off(edges.a[ready], edges.b[ready], means[ready], merged)
        labels, edges = merged[labels], edges.between(merged)


def _sample(members: Members, edges: _Edges, listed: np.ndarray, score: OfPairs) -> np.ndarray:
    """Estimate for each edge the mean probability of the pairs that are not `listed`."""
    owners, (later, earlier) = members.across(edges.a, edges.b, _N_SAMPLED)
    keys = pair_keys(later, earlier)
    new = listed[listed.searchsorted(keys)] != keys
    sums = np.bincount(owners[new], score(later[new], earlier[new]), len(edges.a))
    counts = np.bincount(owners[new], minlength=len(edges.a))
    return np.where(counts > 0, sums / np.maximum(counts, 1), edges.total / edges.known)


def _forbidden(members: Members, edges: _Edges, forbids: Forbids) -> np.ndarray:
    """Tell for each edge whether some pair of rows across it is forbidden."""
    found = np.zeros(len(edges.a), bool)
    n_pairs = members.sizes[edges.a] * members.sizes[edges.b]
    is_large = n_pairs > _MANY_PAIRS_PER_ROW * (members.sizes[edges.a] + members.sizes[edges.b])
    for k in np.flatnonzero(is_large):
        found[k] = forbids.sets(members.of(edges.a[k]), members.of(edges.b[k]))
    small = np.flatnonzero(~is_large)
    for start, stop in pairwise(split_evenly(n_pairs[small], 2**20)):
        some = small[start:stop]
        owners, pairs = members.across(edges.a[some], edges.b[some], 2**62)
        found[some[owners[forbids.pairs(*pairs)]]] = True
    return found


@kernel
def _pair_off(a: np.ndarray, b: np.ndarray, means: np.ndarray, merged: np.ndarray) -> None:
    """Merge pairs of clusters, best first, each cluster once and with nearly its best partner."""
    best, taken = zeros(len(merged)), zeros(len(merged), np.bool_)
    for k in range(len(a)):
        best[a[k]], best[b[k]] = max(best[a[k]], means[k]), max(best[b[k]], means[k])
        if not (taken[a[k]] or taken[b[k]]) and means[k] >= max(best[a[k]], best[b[k]]) - _SLACK:
            merged[a[k]], taken[a[k]], taken[b[k]] = b[k], True, True
