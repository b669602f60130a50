"""The rows of one document or stream, with their labels."""

import threading
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove.linking._batches import Reach
from sklearn_sglove.linking._candidates import Index
from sklearn_sglove.linking._linker import Linker
from sklearn_sglove.linking._links import LinkRecorder
from sklearn_sglove.linking._members import Members
from sklearn_sglove.pairs._union import FeatureSet

# Leaves room in an int64 for the labels that are counted up from the largest given one.
_MAX_KEPT_ID = 2**62


class Ids(NamedTuple):
    """Given cluster ids: each row's index into `values`, or -1 where it has none."""

    codes: np.ndarray
    values: list[Any]


class Document:
    """Encoded rows in arrival order, from position `first` on, and the label of each.

    Attributes
    ----------
    rows : Rows
    first : int
        The position of the oldest row that is kept.
    next_label : int
        Greater than every label so far.
    named : dict
        The label of each given id that is not itself a label.
    """

    def __init__(self, features: FeatureSet) -> None:
        self.features = features
        self.rows = features.new_rows()
        self.first = 0
        self.next_label = 0
        self.named: dict[Hashable, int] = {}
        # Both start at `first`, and have spare room at the end.
        self._labels = np.empty(0, dtype=np.int64)
        self._given = np.empty(0, dtype=bool)
        self._members = Members() if features.has_vetoes else None
        self._n_kept = 0
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.rows)

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            state = self.__dict__ | {
                "rows": self.rows.copy(),
                "named": dict(self.named),
                "_members": self._members and self._members.copy(),
                "_labels": self.labels.copy(),
                "_given": self.given.copy(),
            }
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    @property
    def labels(self) -> np.ndarray:
        """The label of each kept row, or -1 while it has none."""
        return self._labels[: len(self) - self.first]

    @property
    def given(self) -> np.ndarray:
        """Whether each kept row's label was given, not predicted."""
        return self._given[: len(self) - self.first]

    def names(self) -> dict[int, Hashable]:
        """Return the given id behind each label that stands for one."""
        with self._lock:
            return {label: name for name, label in self.named.items()}

    def reach(self, window: int | None) -> Reach:
        """Return the reach of the rows that are here now."""
        features = self.features
        index = Index(features.chains(self.rows), features.cap) if features.is_indexed else None
        return Reach(window, self.first, len(self), index)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Keep other threads out, and undo what the block appended if it fails."""
        with self._lock:
            end, next_label, n_named = len(self), self.next_label, len(self.named)
            try:
                yield
            except BaseException:
                if self._members is not None:
                    self._members.truncate(self._labels, self.first, end)
                self.rows.truncate(end)
                self.next_label = next_label
                while len(self.named) > n_named:
                    self.named.popitem()
                raise

    def append(self, encoded: list[Any], start: int, stop: int, ids: Ids | None = None) -> None:
        """Append the encoded rows ``start:stop``. Those without an id wait for `resolve`."""
        new = self._reserve(stop - start)
        self._labels[new] = -1 if ids is None else self._to_labels(ids)
        self._given[new] = self._labels[new] >= 0
        self.features.append(self.rows, encoded, start, stop)

    def resolve(
        self, linker: Linker, start: int, n_jobs: int | None, recorder: LinkRecorder | None = None
    ) -> np.ndarray:
        """Label the waiting rows, and return the labels of all rows from position `start` on."""
        labels = self.labels[start - self.first :]
        items = start + np.flatnonzero(labels < 0)
        self.next_label = linker.label(
            self.rows,
            self.reach(linker.window),
            items,
            self._labels,
            self.next_label,
            self._members,
            recorder,
            n_jobs,
        )
        return labels.copy()

    def peek(
        self,
        linker: Linker,
        encoded: list[Any],
        n_rows: int,
        n_jobs: int | None,
        recorder: LinkRecorder | None = None,
    ) -> np.ndarray:
        """Return the cluster that each row would join if it came next, or -1 for a new one."""
        with self._lock:
            end, new = len(self), self._reserve(n_rows)
            items = np.arange(end, end + n_rows, dtype=np.int64)
            try:
                self.features.append(self.rows, encoded, 0, n_rows, detached=True)
                reach = self.reach(linker.window)._replace(end=end)
                linker.label(
                    self.rows, reach, items, self._labels, -1, self._members, recorder, n_jobs
                )
            finally:
                self.rows.truncate(end)
            return self._labels[new].copy()

    def forget(self, window: int | None) -> None:
        """Free the rows that no later one can reach."""
        with self._lock:
            # A match in the index may be of any age.
            if window is None or self.features.is_indexed:
                return
            # Waiting until half of them may be stale keeps the cost of a row constant.
            if len(self) - self.first >= 2 * max(window, self._n_kept):
                self._n_kept = window
                if self._members is not None:
                    self._n_kept = len(self) - self._members.forget(window)
                self._labels = self.labels[-self._n_kept :].copy()
                self._given = self.given[-self._n_kept :].copy()
                self.first = len(self) - self._n_kept
                self.rows.forget(self.first)

    def locked(self) -> AbstractContextManager[Any]:
        """Return a context in which no other thread changes the document."""
        return self._lock

    def _reserve(self, n_rows: int) -> slice:
        """Make room for more labels, and return where they go."""
        kept = len(self) - self.first
        if kept + n_rows > len(self._labels):
            spare = max(kept, n_rows)
            self._labels = np.concatenate([self.labels, np.empty(spare, dtype=np.int64)])
            self._given = np.concatenate([self.given, np.empty(spare, dtype=bool)])
        return slice(kept, kept + n_rows)

    def _to_labels(self, ids: Ids) -> np.ndarray:
        labels = [_own_label(value) for value in ids.values]
        self.next_label = max(self.next_label, max(labels, default=-1) + 1)
        for index, value in enumerate(ids.values):
            if labels[index] < 0:
                if value not in self.named:
                    self.named[value] = self.next_label
                    self.next_label += 1
                labels[index] = self.named[value]
        # The code -1 picks the last entry.
        return np.array([*labels, -1], dtype=np.int64)[ids.codes]


def _own_label(value: Any) -> int:
    """Return the label that an id is, or -1 if it needs one."""
    # A column of integers with gaps arrives as floats.
    whole = isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer())
    return int(value) if whole and 0 <= int(value) < _MAX_KEPT_ID else -1
