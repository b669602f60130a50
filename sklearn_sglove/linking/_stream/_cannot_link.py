"""`cannot_link`: which clusters a row must not join."""

from collections.abc import Hashable, Iterable

import numpy as np

from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._state import REMOVED, StreamState, rows_with
from sklearn_sglove.pairs import FeatureSet


class _Cluster:
    __slots__ = ("keys", "last", "rows")

    def __init__(self) -> None:
        self.last = 0
        # What its members offer to each feature that has keys.
        self.keys: set[tuple[int, int]] = set()
        # One position for each kind of member that the other features can tell apart.
        self.rows: dict[Hashable, int] = {}


class Constraints:
    """An index of the members of a stream's clusters, which takes in rows as they get labels.

    A feature with keys, such as `Same`, is checked by a look-up. Any other is computed against one
    of each kind of member.

    A cluster that gains no member for `horizon` rows starts anew. Its earlier rows may or
    may not have been freed, and the labels must not depend on that.
    """

    def __init__(self, vetoes: FeatureSet, first: int, horizon: int | None) -> None:
        self._vetoes, self._end, self._horizon = vetoes, first, horizon
        self._clusters: dict[int, _Cluster] = {}

    @classmethod
    def take(cls, state: StreamState, vetoes: FeatureSet, horizon: int | None) -> "Constraints":
        """Take the index out of a state's cache, or make one. The caller puts it back.

        After an interrupt it is simply lost, and the next call makes it anew.
        """
        index: Constraints | None = state.index_cache.pop() if state.index_cache else None
        if index is None or (index._vetoes.features, index._horizon) != (vetoes.features, horizon):
            index = cls(vetoes, state.first, horizon)
        return index

    def advance(self, state: StreamState, stop: int) -> None:
        """Take in the rows up to position `stop`."""
        for position in range(self._end, stop):
            self._take_in(state, position)
        self._end = max(self._end, stop)

    def renew(self, state: StreamState, labels: set[int]) -> None:
        """Read some clusters again, after they have gained or lost rows."""
        held = state.clusters.labels[: self._end - state.first]
        for label in labels:
            self._clusters.pop(label, None)
        for position in (state.first + rows_with(held, labels)).tolist():
            self._take_in(state, position)

    def _take_in(self, state: StreamState, position: int) -> None:
        index = position - state.first
        label = state.clusters.labels.item(index)
        if label == REMOVED:
            return
        cluster = self._clusters.get(label)
        if cluster is None or position - cluster.last > (self._horizon or position):
            cluster = self._clusters[label] = _Cluster()
        _, offered, others = _describe(state, self._vetoes, position)
        cluster.last = position
        cluster.keys.update(offered)
        if others:
            cluster.rows[tuple(store.fingerprint(index) for store in others)] = position

    def forbidden(self, state: StreamState, item: int, labels: Iterable[int]) -> list[int]:
        """Return those of some clusters that `item` must not join."""
        wanted, _, others = _describe(state, self._vetoes, item)
        found, owners = [], []
        members: list[int] = []
        for label in labels:
            cluster = self._clusters[label]
            if not cluster.keys.isdisjoint(wanted):
                found.append(label)
            elif others:
                members += cluster.rows.values()
                owners += [label] * len(cluster.rows)
        features = self._vetoes
        step = pairs_per_batch(len(features.outputs))
        for start in range(0, len(members), step):
            some = np.array(members[start : start + step], np.int64)
            values = state.rows.compare(np.full(len(some), item), some, features)
            found += [owners[start + k] for k in np.flatnonzero(features.fires(values))]
        return found


def members_of(labels: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each row of each of some clusters the index of its cluster, and its own."""
    rows = rows_with(labels, set(clusters.tolist()))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    starts = labels[rows].searchsorted(clusters)
    counts = labels[rows].searchsorted(clusters, "right") - starts
    steps = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
    return np.repeat(np.arange(len(clusters)), counts), rows[steps]


def is_vetoed(
    state: StreamState,
    vetoes: FeatureSet,
    labels: np.ndarray,
    rows: np.ndarray,
    clusters: np.ndarray,
) -> np.ndarray:
    """Tell whether a veto fires between each of some rows and a member of the cluster beside it.

    `rows` are indices into `labels`, which are those of the rows that the state holds.
    """
    found = np.zeros(len(rows), bool)
    if not vetoes or not len(rows):
        return found
    owners, members = members_of(labels, clusters)
    step = pairs_per_batch(len(vetoes.outputs))
    for start in range(0, len(owners), step):
        some = owners[start : start + step]
        ends = state.first + np.array([rows[some], members[start : start + step]], np.int64)
        values = state.rows.compare(ends.max(axis=0), ends.min(axis=0), vetoes)
        found[some[vetoes.fires(values)]] = True
    return found


def _describe(state: StreamState, vetoes: FeatureSet, position: int) -> tuple[list, list, list]:
    """Return the keys that a row wants and offers, and the stores of the features without keys."""
    wanted, offered, others = [], [], []
    for number, feature in enumerate(vetoes.features):
        stores = state.rows.stores_of(feature)
        keys = feature._match_keys(stores, position - state.first)
        if keys is None:
            others += stores
        else:
            wanted += [(number, key) for key in keys[0]]
            offered += [(number, key) for key in keys[1]]
    return wanted, offered, others
