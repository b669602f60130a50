"""Average linkage for a whole table: merge clusters while their links are likely on average.

Where each row can have only one match in each other source, its links first `compete`.
"""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sklearn_sglove._runtime import expand_ranges, kernel, split_evenly
from sklearn_sglove.linking._stream._answers import Pairs, components, pair_keys

# A pair that was no candidate counts as this much of a non-match, until some have been scored.
UNSEEN_WEIGHT = 0.3
_N_SAMPLED = 16
# Merges whose means are this close to the best of their clusters are made in one round.
_SLACK = 0.02
# Two clusters of 30 rows or more are also merged if 3 links between them are nearly certain. A
# large cluster has variants, such as a firm's old name, that only a few rows tie to the rest.
_LARGE, _N_CERTAIN, _CERTAIN = 30, 3, 0.97

OfPairs = Callable[[np.ndarray, np.ndarray], np.ndarray]
# Below this score a link is no rival, even where nearly every row has a match.
_HOPELESS = -16.0
_ROUNDS, _STEPS = 4, 10


class _Edges(NamedTuple):
    """Pairs of clusters, and the sum and number of the probabilities known between them.

    `certain` counts those that are nearly 1. The sum is minus infinity where the two clusters must
    stay apart.
    """

    a: np.ndarray
    b: np.ndarray
    total: np.ndarray
    known: np.ndarray
    certain: np.ndarray

    def take(self, which: np.ndarray) -> "_Edges":
        return _Edges(*(array[which] for array in self))

    def between(self, labels: np.ndarray) -> "_Edges":
        """Return the edges after each cluster has become ``labels[cluster]``."""
        a, b = labels[self.a], labels[self.b]
        keys = pair_keys(a, b)
        distinct, inverse = np.unique(keys[a != b], return_inverse=True)
        sums = (np.bincount(inverse, x[a != b], len(distinct)).astype(float) for x in self[2:])
        return _Edges(distinct >> 32, distinct & 2**32 - 1, *sums)


class Members:
    """The rows of each cluster, where a cluster is named by a row."""

    def __init__(self, labels: np.ndarray) -> None:
        self.sizes = np.bincount(labels, minlength=len(labels)).astype(np.int64)
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._rows = np.argsort(labels, kind="stable")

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


def merge_clusters(
    labels: np.ndarray,
    pairs: Pairs,
    probabilities: np.ndarray,
    threshold: float,
    score: OfPairs,
    *,
    forbids: OfPairs | None,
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
    score : callable
        Gives the probabilities of other pairs. It is asked for a sample of those between two
        clusters that would be merged if only the candidates counted.
    forbids : callable or None
        Tells which pairs of rows must not share a cluster.
    must_differ : callable
        Given the present labels and some pairs of clusters, tells which of those must stay apart.

    Returns
    -------
    labels : int64 array of shape (n_rows,)
    """
    likely = probabilities > threshold
    # No merge crosses these regions, which leaves most pairs out of the rounds below.
    region = components(len(labels), (labels[pairs[0][likely]], labels[pairs[1][likely]]))[labels]
    inside = region[pairs[0]] == region[pairs[1]]
    later, earlier = pairs[0][inside].astype(np.int64), pairs[1][inside].astype(np.int64)
    listed = np.append(later << 32 | earlier, 2**62)
    own = probabilities[inside].astype(np.float64)
    edges = _Edges(later, earlier, own, np.ones(len(own)), 1.0 * (own > max(_CERTAIN, threshold)))
    edges = edges.between(labels)

    while True:
        sizes = np.bincount(labels).astype(np.float64)
        edges.total[must_differ(labels, edges.a, edges.b)] = -np.inf
        unseen = sizes[edges.a] * sizes[edges.b] - edges.known
        means = edges.total / (edges.known + UNSEEN_WEIGHT * unseen)
        are_large = np.minimum(sizes[edges.a], sizes[edges.b]) >= _LARGE
        is_certain = are_large & (edges.certain >= _N_CERTAIN) & (edges.total > 0)
        ready = np.flatnonzero((means > threshold) | is_certain)
        if not len(ready):
            doubtful = np.flatnonzero((edges.total > threshold * edges.known) & (unseen > 0))
            if not len(doubtful):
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
    keys = later << 32 | earlier
    new = listed[listed.searchsorted(keys)] != keys
    sums = np.bincount(owners[new], score(later[new], earlier[new]), len(edges.a))
    counts = np.bincount(owners[new], minlength=len(edges.a))
    return np.where(counts > 0, sums / np.maximum(counts, 1), edges.total / edges.known)


def _forbidden(members: Members, edges: _Edges, forbids: OfPairs) -> np.ndarray:
    """Tell for each edge whether some pair of rows across it is forbidden."""
    found = np.zeros(len(edges.a), bool)
    n_pairs = members.sizes[edges.a] * members.sizes[edges.b]
    for part in starmap(slice, pairwise(split_evenly(n_pairs, 2**20))):
        owners, pairs = members.across(edges.a[part], edges.b[part], 2**62)
        found[part.start + owners[forbids(*pairs)]] = True
    return found


@kernel
def _pair_off(a: np.ndarray, b: np.ndarray, means: np.ndarray, merged: np.ndarray) -> None:
    """Merge pairs of clusters, best first, each cluster once and with nearly its best partner."""
    best, taken = np.zeros(len(merged)), np.zeros(len(merged), np.bool_)
    for k in range(len(a)):
        best[a[k]], best[b[k]] = max(best[a[k]], means[k]), max(best[b[k]], means[k])
        if not (taken[a[k]] or taken[b[k]]) and means[k] >= max(best[a[k]], best[b[k]]) - _SLACK:
            merged[a[k]], taken[a[k]], taken[b[k]] = b[k], True, True


def compete(
    pairs: Pairs, scores: np.ndarray, sources: np.ndarray, counted: np.ndarray, most_matched: float
) -> np.ndarray:
    """Return each link's probability, given its log-odds on its own and those of its rivals.

    A link loses to the extent that one of its rows is taken by another. It gains where most rows of
    the two sources have a match, since the rows that are left then have few others to choose from.
    The first is belief propagation on matchings (Bayati, Shah and Sharma, 2008).

    `sources` has a code for each row, or -1. The share of matched rows is taken among those that
    are `counted`, whose pairs must all be here, and as at most `most_matched`.
    """
    probabilities = expit(scores)
    live = np.flatnonzero((scores > _HOPELESS) & (np.minimum(*(sources[s] for s in pairs)) >= 0))
    if not len(live):
        return probabilities
    # Each link has two ends. An end is a row, and the source that it looks for a match in.
    rows = np.concatenate([pairs[0][live], pairs[1][live]]).astype(np.int64)
    wanted = sources[np.roll(rows, len(live))]
    ends = np.unique(rows << 32 | wanted, return_inverse=True)[1]
    source_pairs = np.unique(sources[rows] << 32 | wanted, return_inverse=True)[1]
    n_rows = np.bincount(sources[counted & (sources >= 0)], minlength=sources.max() + 1)

    own_odds, taken = np.exp(np.minimum(np.tile(scores[live], 2), 25)), np.zeros(len(rows))
    for _ in range(_ROUNDS):
        odds = own_odds / ((1 - taken) * (1 - np.roll(taken, len(live))))
        free = np.ones(len(rows))
        for _ in range(_STEPS):
            offers = odds * np.roll(free, len(live))
            rivals = np.maximum(np.bincount(ends, offers)[ends] - offers, 0)
            # Half a step at a time keeps two rivals from oscillating.
            free = np.sqrt(free / (1 + rivals))
        odds *= free * np.roll(free, len(live))
        matched = np.bincount(source_pairs, odds / (1 + odds) * counted[rows])[source_pairs]
        taken = np.minimum(matched / (n_rows[sources[rows]] + 5), most_matched)
    probabilities[live] = (odds / (1 + odds))[: len(live)]
    return probabilities
