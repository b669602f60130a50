"""`cannot_link`: which pairs of rows must stay apart, and which clusters a row must not join."""

from collections.abc import Hashable, Iterable

import numpy as np

from sklearn_sglove._runtime import expand_ranges
from sklearn_sglove.linking._stream._candidates import pairs_per_batch
from sklearn_sglove.linking._stream._state import REMOVED, StreamState, rows_with
from sklearn_sglove.pairs import FeatureSet


def forbidden_pairs(
    state: StreamState, cannot_link: FeatureSet, a: np.ndarray, b: np.ndarray, n_unordered: int = 0
) -> np.ndarray:
    """Tell for each pair of positions, given in either order, whether a rule keeps them apart.

    A rule need not be symmetric, and takes the later row as its item. But the first `n_unordered`
    rows came as a whole table, where neither of two is the later, so there it is tried both ways.
    """
    found = np.zeros(len(a), bool)
    if not cannot_link:
        return found

    def holds(items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        return cannot_link.fires(state.rows.compare(items, antecedents, cannot_link))

    step = pairs_per_batch(len(cannot_link.outputs))
    for start in range(0, len(a), step):
        part = slice(start, start + step)
        later, earlier = np.maximum(a[part], b[part]), np.minimum(a[part], b[part])
        found[part] = holds(later, earlier)
        if n_unordered:
            again = np.flatnonzero((later < n_unordered) & ~found[part])
            found[start + again] = holds(earlier[again], later[again])
    return found


class _ClusterSummary:
    __slots__ = ("keys", "last", "rows")

    def __init__(self) -> None:
        self.last = 0
        # What its members offer to each feature that has keys.
        self.keys: set[tuple[int, int]] = set()
        # One position for each kind of member that the other features can tell apart.
        self.rows: dict[Hashable, int] = {}


class CannotLinkIndex:
    """An index of the members of a stream's clusters, which takes in rows as they get labels.

    A feature with keys, such as `Same`, is checked by a look-up. Any other is computed against one
    of each kind of member.

    A cluster that gains no member for `horizon` rows starts anew. Its earlier rows may or
    may not have been freed, and the labels must not depend on that.
    """

    def __init__(self, cannot_link: FeatureSet, first: int, horizon: int | None) -> None:
        self._cannot_link, self._end, self._horizon = cannot_link, first, horizon
        self._clusters: dict[int, _ClusterSummary] = {}

    @classmethod
    def take(
        cls, state: StreamState, cannot_link: FeatureSet, horizon: int | None
    ) -> "CannotLinkIndex":
        """Take the index out of a state's cache, or make one. The caller puts it back.

        After an interrupt it is simply lost, and the next call makes it anew.
        """
        index: CannotLinkIndex | None = state.index_cache.pop() if state.index_cache else None
        wanted = cannot_link.features, horizon
        if index is None or (index._cannot_link.features, index._horizon) != wanted:
            index = cls(cannot_link, state.first, horizon)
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
            cluster = self._clusters[label] = _ClusterSummary()
        _, offered, others = _describe(state, self._cannot_link, position)
        cluster.last = position
        cluster.keys.update(offered)
        if others:
            cluster.rows[tuple(store.fingerprint(index) for store in others)] = position

    def forbidden(self, state: StreamState, item: int, labels: Iterable[int]) -> list[int]:
        """Return those of some clusters that `item` must not join."""
        wanted, _, others = _describe(state, self._cannot_link, item)
        found, owners = [], []
        members: list[int] = []
        for label in labels:
            cluster = self._clusters[label]
            if not cluster.keys.isdisjoint(wanted):
                found.append(label)
            elif others:
                members += cluster.rows.values()
                owners += [label] * len(cluster.rows)
        if members:
            items = np.full(len(members), item)
            is_forbidden = forbidden_pairs(state, self._cannot_link, items, np.array(members))
            found += [owners[k] for k in np.flatnonzero(is_forbidden)]
        return found


def members_of(labels: np.ndarray, clusters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return for each row of each of some clusters the index of its cluster, and its own."""
    rows = rows_with(labels, set(clusters.tolist()))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    starts = labels[rows].searchsorted(clusters)
    counts = labels[rows].searchsorted(clusters, "right") - starts
    return np.repeat(np.arange(len(clusters)), counts), rows[expand_ranges(starts, counts)]


def forbidden_joins(
    state: StreamState,
    cannot_link: FeatureSet,
    labels: np.ndarray,
    rows: np.ndarray,
    clusters: np.ndarray,
    n_unordered: int = 0,
) -> np.ndarray:
    """Tell whether a rule keeps each of some rows from a member of the cluster beside it.

    `rows` are indices into `labels`, which are those of the rows that the state holds. For
    `n_unordered`, see `forbidden_pairs`.
    """
    owners, members = members_of(labels, clusters)
    ends = state.first + rows[owners], state.first + members
    found = np.zeros(len(rows), bool)
    found[owners[forbidden_pairs(state, cannot_link, *ends, n_unordered)]] = True
    return found


def forbids_union(
    state: StreamState, cannot_link: FeatureSet, a: np.ndarray, b: np.ndarray
) -> bool:
    """Tell whether a rule keeps some row of `a` from some row of `b`, all of one whole table."""

    def summarise(rows: np.ndarray) -> tuple[set, set, np.ndarray]:
        wanted, offered, kinds = set(), set(), {}
        for row in rows.tolist():
            own_wanted, own_offered, others = _describe(state, cannot_link, row)
            wanted.update(own_wanted)
            offered.update(own_offered)
            kinds[tuple(store.fingerprint(row) for store in others)] = row
        return wanted, offered, np.array(list(kinds.values()))

    (wanted_a, offered_a, a), (wanted_b, offered_b, b) = summarise(a), summarise(b)
    return bool(wanted_a & offered_b or wanted_b & offered_a) or any(
        forbidden_pairs(state, cannot_link, np.full(len(b), row), b, len(state)).any() for row in a
    )


def _describe(
    state: StreamState, cannot_link: FeatureSet, position: int
) -> tuple[list, list, list]:
    """Return the keys that a row wants and offers, and the stores of the features without keys."""
    wanted, offered, others = [], [], []
    for number, feature in enumerate(cannot_link.features):
        stores = state.rows.stores_of(feature)
        keys = feature._match_keys(stores, position - state.first)
        if keys is None:
            others += stores
        else:
            wanted += [(number, key) for key in keys[0]]
            offered += [(number, key) for key in keys[1]]
    return wanted, offered, others
