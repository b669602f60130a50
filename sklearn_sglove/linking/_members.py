"""The rows of each cluster, against which `cannot_link` checks a row that would join it."""

import numpy as np


class Members:
    """The rising positions of each cluster's rows, among the first `n_rows` of a document."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._positions: dict[int, list[int]] = {}

    def copy(self) -> "Members":
        """Return a copy that shares nothing."""
        copy = Members()
        copy.n_rows = self.n_rows
        copy._positions = {label: rows.copy() for label, rows in self._positions.items()}
        return copy

    def extend(self, labels: np.ndarray, first: int, stop: int) -> None:
        """Take in the rows up to position `stop`. `labels` starts at position `first`."""
        for label in labels[self.n_rows - first : stop - first].tolist():
            self._positions.setdefault(label, []).append(self.n_rows)
            self.n_rows += 1

    def truncate(self, labels: np.ndarray, first: int, stop: int) -> None:
        """Take back the rows from position `stop` on."""
        for label in labels[stop - first : max(self.n_rows, stop) - first].tolist():
            rows = self._positions[label]
            rows.pop()
            if not rows:
                del self._positions[label]
        self.n_rows = min(self.n_rows, stop)

    def of(self, label: int, memory: int | None) -> np.ndarray:
        """Return a cluster's rows since it last fell silent for more than `memory` rows.

        Earlier ones may or may not have been freed, and the labels must not depend on that.
        """
        rows = np.array(self._positions[label], np.int64)
        silences = np.flatnonzero(np.diff(rows) > (memory or self.n_rows))
        return rows[silences[-1] + 1 :] if len(silences) else rows

    def forget(self, memory: int) -> int:
        """Drop the clusters that are out of reach, and return the oldest position still needed."""
        self._positions = {
            label: self.of(label, memory).tolist()
            for label, rows in self._positions.items()
            if rows[-1] >= self.n_rows - memory
        }
        return min(rows[0] for rows in self._positions.values())
