"""What a stream holds: its rows, their clusters, and the ids that a user gave to those."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sklearn_sglove._runtime import Growing
from sklearn_sglove._storage import Array, Stored, require, stored
from sklearn_sglove._tables import factorize_labels
from sklearn_sglove.pairs import Rows, Visibility

REMOVED = -2
_LARGEST = 2**63 - 1
# New labels count up from the largest given one, unless that would leave fewer than 2**40.
_CEILING = _LARGEST - 2**40


class Ids(NamedTuple):
    """Given cluster ids: each row's index into `values`, or -1 where it has none."""

    codes: np.ndarray
    values: list[Any]


def read_cluster_ids(values: Any, n_rows: int, name: str) -> Ids:
    """Return the cluster id, or none, of each of `n_rows` rows."""
    ids = Ids(*factorize_labels(values, name))
    check_length(ids.codes, n_rows, name)
    return ids


def check_length(codes: np.ndarray, n_rows: int, name: str) -> None:
    """Refuse an argument that does not have one entry for each row of X."""
    if len(codes) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(codes)}."
        )


def rows_with(labels: np.ndarray, wanted: set[int]) -> np.ndarray:
    """Return the indices of the rows that have one of some labels."""
    if not 0 < len(wanted) <= 8:
        return np.flatnonzero(np.isin(labels, np.array(list(wanted), np.int64)))
    # For a few labels, this is several times quicker.
    return np.sort(np.concatenate([np.flatnonzero(labels == label) for label in wanted]))


@dataclass(frozen=True, eq=False)
class Names:
    """The given ids that are not labels themselves, and the label that was issued for each.

    A change returns a new object. So that adding a name takes constant time, all versions share
    their lists, and each reads only the first `count` entries. Any further entry belongs to a
    later version, or to a change that was dropped.
    """

    _ids: list[Hashable] = field(default_factory=list)
    _labels: list[int] = field(default_factory=list)
    _indices: dict[Hashable, int] = field(default_factory=dict)
    count: int = 0
    _erased: frozenset[int] = frozenset()
    _cache: list[dict[int, Hashable]] = field(default_factory=list, init=False)

    def label_of(self, name: Hashable) -> int | None:
        """Return the label that was issued for an id."""
        at = self._indices.get(name, self.count)
        # A dropped change may have left an index that another id has taken since.
        is_there = at < self.count and self._ids[at] in {name}
        return self._labels[at] if is_there and self._labels[at] not in self._erased else None

    def name_of(self, label: int) -> Hashable | None:
        """Return the id for which a label was issued."""
        at = bisect_left(self._labels, label, 0, self.count)
        is_there = at < self.count and self._labels[at] == label
        return self._ids[at] if is_there and label not in self._erased else None

    def without(self, labels: Iterable[int]) -> "Names":
        """Return the names without those of some labels."""
        named = {label for label in labels if self.name_of(label) is not None}
        return replace(self, _erased=self._erased | named) if named else self

    def extended(self, ids: list[Hashable], labels: Iterable[int]) -> "Names":
        """Return the names with more ids, whose labels rise and are above all earlier ones."""
        start, stop = self.count, self.count + len(ids)
        self._ids[start:], self._labels[start:] = ids, labels
        self._indices.update(zip(ids, range(start, stop), strict=True))
        return Names(self._ids, self._labels, self._indices, stop, self._erased)

    def as_dict(self) -> dict[int, Hashable]:
        """Return a new dict of the id behind each label."""
        # Copying a dict is over ten times quicker than building it, so each version caches one.
        if not self._cache:
            found = dict(zip(self._labels[: self.count], self._ids[: self.count], strict=True))
            for label in self._erased:
                del found[label]
            self._cache.append(found)
        return self._cache[0].copy()


@stored("Clusters", version=2)
@dataclass(frozen=True, eq=False)
class Clusters(Stored):
    """The labels of the rows that a stream holds. A change returns a new object.

    Attributes
    ----------
    next_label, label_limit : int
        The labels that are free to be issued: from the first up to, and not with, the second.
    names : Names
    retired : dict
        The cluster that each merged label became part of.
    has_removed : bool
        Whether some label may be `REMOVED`.
    former : int64 array of shape (n, 2)
        The index of each row that has left a cluster with a name, and the label of that cluster.
    """

    _labels: Growing = field(default_factory=lambda: Growing(np.empty(0, np.int64)))
    _given: Growing = field(default_factory=lambda: Growing(np.empty(0, bool)))
    _bridges: Growing = field(default_factory=lambda: Growing(np.empty((0, 3), np.int32)))
    next_label: int = 0
    label_limit: int = _LARGEST
    names: Names = field(default_factory=Names)
    retired: dict[int, int] = field(default_factory=dict)
    has_removed: bool = False
    former: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))

    @property
    def labels(self) -> np.ndarray:
        """The label of each row. A row that was just added has -1, until decoding fills it in."""
        return self._labels.values

    @property
    def given(self) -> np.ndarray:
        """Whether each row's label was given, not predicted."""
        return self._given.values

    @property
    def bridges(self) -> np.ndarray:
        """For each row that matched two clusters: how far back a row of each is, and how surely."""
        return self._bridges.values

    def extended(self, n_rows: int, ids: Ids | None = None) -> "Clusters":
        """Return the clusters with more rows, of which those without an id wait for a label."""
        if ids is None:
            clusters, labels = self, np.full(n_rows, -1, np.int64)
        else:
            clusters, distinct = self._with_ids(ids.values)
            # The code -1 picks the last entry.
            labels = np.array([*distinct, -1], np.int64)[ids.codes]
        given = labels >= 0
        clusters._check_free(n_rows - int(np.count_nonzero(given)))
        return Clusters(
            self._labels.extended(labels),
            self._given.extended(given),
            self._bridges.extended(np.zeros((n_rows, 3), np.int32)),
            clusters.next_label,
            clusters.label_limit,
            clusters.names,
            self.retired,
            self.has_removed,
            self.former,
        )

    def label_of(self, value: Hashable) -> int | None:
        """Return the label that an id stands for now, or None for a name that is not known."""
        label = self._own_label(value)
        found = label if label >= 0 else self.names.label_of(value)
        while found in self.retired:
            found = self.retired[found]
        return found

    def merged(self, keep: int, other: int) -> "Clusters":
        """Return the clusters with the rows of `other` moved to `keep`, and `other` retired."""
        moved = self._leaving(np.flatnonzero(self.labels == other), keep)
        return replace(moved, retired=self.retired | {other: keep})

    def _leaving(self, indices: np.ndarray, label: int | np.ndarray) -> "Clusters":
        """Return the clusters with another label for some rows."""
        left = np.column_stack([indices, self.labels[indices]])
        named = [each for each in set(left[:, 1].tolist()) if self.names.name_of(each) is not None]
        former = np.vstack([self.former, left[np.isin(left[:, 1], named)]])
        return replace(self, _labels=self._labels.edited(indices, label), former=former)

    def with_given(self, indices: np.ndarray, given: bool | np.ndarray) -> "Clusters":
        """Return the clusters in which the labels of some rows count as given, or as predicted."""
        return replace(self, _given=self._given.edited(indices, given))

    def moved(self, indices: np.ndarray, value: Hashable) -> tuple["Clusters", int]:
        """Return the clusters with rows moved to an id, or for None a new label; and the label."""
        if value is None:
            self._check_free(1)
            clusters, label = replace(self, next_label=self.next_label + 1), self.next_label
        else:
            clusters, (label,) = self._with_ids([value])
        return clusters._moved(indices, label), label

    def with_ids(self, indices: np.ndarray, ids: Ids) -> "Clusters":
        """Return the clusters with each of some rows moved to its id."""
        clusters, labels = self._with_ids(ids.values)
        return clusters._moved(indices, np.array(labels, np.int64)[ids.codes])

    def _moved(self, indices: np.ndarray, label: int | np.ndarray) -> "Clusters":
        # What made a merge look likely before a row was moved must not suggest undoing the move.
        bridges, rows = self._bridges, np.flatnonzero(self.bridges[:, 2] != 0)
        ends = rows - self.bridges.take(rows, axis=0)[:, :2].T
        if len(stale := rows[np.isin(ends, indices).any(axis=0)]):
            bridges = bridges.edited(stale, 0)
        return replace(self._leaving(indices, label), _bridges=bridges)

    def without(self, indices: np.ndarray, holds_all: bool) -> "Clusters":
        """Return the clusters with rows removed.

        With `holds_all`, a name is erased once no row is left that is or was in its cluster.
        """
        labels, names = self._labels.edited(indices, REMOVED), self.names
        is_gone = np.isin(self.former[:, 0], indices)
        former = self.former[~is_gone]
        if holds_all and names.count:
            touched = {*self.labels[indices].tolist(), *self.former[is_gone, 1].tolist()}
            held = labels.values[rows_with(labels.values, touched)]
            names = names.without(touched.difference(held.tolist(), former[:, 1].tolist()))
        return replace(self, _labels=labels, names=names, has_removed=True, former=former)

    def since(self, start: int) -> "Clusters":
        """Return a copy without the rows before index `start`."""
        labels, given, bridges = (
            x.since(start) for x in (self._labels, self._given, self._bridges)
        )
        former = self.former[self.former[:, 0] >= start] - [start, 0]
        return replace(self, _labels=labels, _given=given, _bridges=bridges, former=former)

    def issued_labels(self, ids: Ids) -> np.ndarray:
        """Return each row's id where that is a label which the stream has issued, or else -1.

        It was issued for a name, or for a cluster of which no row came with an id.
        """
        labels = np.array([self._own_label(value) for value in ids.values], np.int64)
        # A name that cannot be given as an id leaves the label as the only way to its cluster.
        is_issued = (
            factorize_labels(list(map(self.names.name_of, labels.tolist())), "names")[0] >= 0
        )
        if (labels[labels >= 0] < self.next_label).any() and not self.given.all():
            meant = np.array(
                [self.label_of(label) if label >= 0 else -1 for label in labels.tolist()]
            )
            rows = rows_with(self.labels, set(meant[meant >= 0].tolist()))
            held = self.labels[rows]
            is_predicted = np.isin(meant, np.setdiff1d(held, held[self.given[rows]]))
            labels, is_issued = np.where(is_issued, labels, meant), is_issued | is_predicted
        return np.append(np.where(is_issued, labels, -1), -1)[ids.codes]

    def _own_label(self, value: Any) -> int:
        """Return the label that an id is, or -1 if it needs one."""
        # A column of integers with gaps arrives as floats.
        whole = isinstance(value, Integral) or (
            isinstance(value, Real) and float(value).is_integer()
        )
        # An id that has been issued a label keeps it.
        is_label = whole and 0 <= int(value) <= _LARGEST and self.names.label_of(value) is None
        return int(value) if is_label else -1

    def _with_ids(self, values: list[Any]) -> tuple["Clusters", list[int]]:
        """Return the clusters with these ids known, and the label of each."""
        own = [self._own_label(value) for value in values]
        next_label = max([self.next_label, *(label + 1 for label in own if label < _CEILING)])
        limit = min([self.label_limit, *(label for label in own if label >= next_label)])
        named = [value for value, label in zip(values, own, strict=True) if label < 0]
        new = [value for value in named if self.names.label_of(value) is None]
        names = self.names.extended(new, range(next_label, next_label + len(new)))
        clusters = replace(self, next_label=next_label + len(new), label_limit=limit, names=names)
        clusters._check_free(0)
        found = (
            label if label >= 0 and label not in self.retired else clusters.label_of(value)
            for value, label in zip(values, own, strict=True)
        )
        return clusters, [label for label in found if label is not None]

    def _check_free(self, n_labels: int) -> None:
        if self.next_label + n_labels > self.label_limit:
            raise ValueError(
                f"No label is left between the given ids and {self.label_limit}. Give ids this "
                "large as strings."
            )

    def _to_state(self, attributes: dict[str, Any]) -> dict[str, Any]:
        names, retired = attributes.pop("names").as_dict(), attributes.pop("retired")
        del attributes["has_removed"]
        return {
            "labels": attributes.pop("_labels").values,
            "given": attributes.pop("_given").values,
            "next_label": attributes.pop("next_label"),
            "label_limit": attributes.pop("label_limit"),
            "named_labels": np.array(list(names), np.int64),
            "names": list(names.values()),
            "bridges": attributes.pop("_bridges").values,
            "former": attributes.pop("former"),
            "retired": np.array(list(retired.items()), np.int64).reshape(-1, 2),
        }

    def _from_state(self, state: dict[str, Any]) -> None:
        labels = Array(np.int64, None).check(state["labels"], "labels")
        given = Array(bool, len(labels)).check(state["given"], "given")
        names, next_label, limit = state["names"], state["next_label"], state["label_limit"]
        named = Array(np.int64, len(set(names))).check(state["named_labels"], "named_labels")
        require(type(next_label) is type(limit) is int, "the free labels are not integers")
        require(0 <= next_label <= limit <= _LARGEST, "the free labels are impossible")
        bridges = Array(np.int32, len(labels), 3).check(state["bridges"], "bridges")
        require(bridges.min(initial=0) >= 0, "a bridge leads forward")
        merges = Array(np.int64, None, 2).check(state["retired"], "retired")
        retired: dict[int, int] = {}
        for other, keep in merges.tolist():
            require(
                other != keep and not (other in retired or keep in retired),
                "the merges form a circle",
            )
            retired[other] = keep
        used = np.concatenate([labels[labels != REMOVED], named, merges.ravel()])
        is_free = (used >= next_label) & (used < limit)
        require(not (is_free | (used < 0)).any(), "a label is negative, or could be issued again")
        require((np.diff(named) > 0).all(), "the labels of names do not rise")
        known = Names().extended(names, named.tolist())
        arrays = Growing(labels), Growing(given), Growing(bridges)
        has_removed = bool((labels == REMOVED).any())
        former = Array(np.int64, None, 2).check(state["former"], "former")
        loaded = Clusters(*arrays, next_label, limit, known, retired, has_removed, former)
        vars(self).update(vars(loaded))


@stored("Document")
@dataclass(frozen=True, eq=False)
class StreamState(Stored):
    """The rows of one stream or group, from position `first` on, and their clusters.

    A change returns a new state. Its owner commits the change by keeping that one, in a single
    assignment; until then, everybody sees the old one whole. Of two states that were extended
    from the same one, only the later may be used.

    Attributes
    ----------
    rows : Rows
        Encoded once for each feature, whether it scores, finds candidates or forbids.
    clusters : Clusters
    n_kept : int
        How many rows were kept when older ones were last freed.
    index_cache : list
        Empty, or holds the `CannotLinkIndex` of these clusters, which a call takes out to use it.
    """

    rows: Rows
    clusters: Clusters = field(default_factory=Clusters)
    n_kept: int = 0
    index_cache: list[Any] = field(default_factory=list)

    _fields: ClassVar = {
        "rows": Rows,
        "clusters": Clusters,
        "n_kept": int,
    }
    _derived = ("index_cache",)

    def __len__(self) -> int:
        return self.rows.end

    @property
    def first(self) -> int:
        """The position of the oldest row that is held."""
        return self.rows.first

    def extended(
        self,
        encoded: list[Any],
        part: slice,
        ids: Ids | None = None,
        visibility: Visibility = Visibility.EARLIER,
        n_jobs: int | None = 1,
    ) -> "StreamState":
        """Return the state with more rows. Those without an id wait for a label."""
        return StreamState(
            self.rows.extended(encoded, part, visibility, n_jobs),
            self.clusters.extended(part.stop - part.start, ids),
            self.n_kept,
            self.index_cache,
        )

    def since(self, first: int) -> "StreamState":
        """Return a copy without the rows before position `first`."""
        clusters = self.clusters.since(first - self.first)
        return StreamState(self.rows.since(first), clusters, len(self) - first)

    def copy(self) -> "StreamState":
        """Return a copy that can be extended while a change to this state is under way."""
        return self.since(self.first)

    def _complete(self) -> None:
        fits = len(self.clusters.labels) == len(self) - self.first
        require(fits, "the rows and their labels differ in number")
        vars(self)["index_cache"] = []
