"""Make the clusters of a stream agree with answers, and change few ids in doing so."""

import numpy as np

from sklearn_sglove._cli._answers import Answer, joined
from sklearn_sglove.linking import ClusterStream


class Corrections:
    """Moves rows that are not `pinned` by an id of the user's. Those from `first_new` on go first.

    `sources` has each row's source where a cluster holds one row of each, and otherwise "".
    """

    def __init__(
        self,
        stream: ClusterStream,
        answers: list[Answer],
        pinned: np.ndarray,
        sources: np.ndarray,
        first_new: int,
    ) -> None:
        self._stream, self._answers, self._pinned = stream, answers, pinned
        self._sources, self._first_new = sources, first_new
        self._labels = stream.labels
        self._groups = joined(len(pinned), [(a, b) for a, b, same, _ in answers if same])
        apart = [(a, b) for a, b, same, _ in answers if same is False]
        self._apart = np.array(apart, np.int64).reshape(-1, 2).T

    def apply(self) -> None:
        """Carry out every answer, or name one that cannot be."""
        for a, b, same, _ in self._answers:
            if same is False and self._labels[a] == self._labels[b]:
                self._part(a, b)
        for a, b, same, _ in self._answers:
            if same and self._labels[a] != self._labels[b]:
                self._join(a, b)
        for a, b, same, place in self._answers:
            if same is not None and same != (self._labels[a] == self._labels[b]):
                raise ValueError(
                    f"{place} cannot take effect without changing an id of yours. Change the "
                    "answer, or give its rows the right ids in the column of --label."
                )

    def _part(self, a: int, b: int) -> None:
        for row in b, a:
            if not self._pinned[rows := self._group(row)].any():
                self._move(rows, None)
                return

    def _join(self, a: int, b: int) -> None:
        keep, other = sorted(map(self._cluster, (a, b)), key=self._precedence)
        # A new row that went to the wrong cluster is no reason to merge two old ones.
        is_misplaced = b >= self._first_new > other[0]
        has_clash = set(self._sources[keep]) & set(self._sources[other]) - {""}
        if not (is_misplaced or has_clash or self._pinned[other].any() or self._bars(keep, other)):
            self._stream.merge(int(self._labels[keep[0]]), int(self._labels[other[0]]))
            self._labels = self._stream.labels
            return
        rows = self._group(a)
        anchor = rows[self._pinned[rows].argmax()]
        members = np.setdiff1d(self._cluster(anchor), rows)
        self._move(rows, int(self._labels[anchor]))
        # Those who were there make way, if an answer or their source rules out their company.
        for member in members:
            source = self._sources[member]
            is_rival = source and source in self._sources[rows]
            if (is_rival or self._bars(rows, member)) and self._labels[member] == self._labels[a]:
                leaving = self._group(member)
                if not self._pinned[leaving].any():
                    self._move(leaving, None)

    def _precedence(self, cluster: np.ndarray) -> tuple[bool, int]:
        return not self._pinned[cluster].any(), int(cluster[0])

    def _cluster(self, row: int) -> np.ndarray:
        return np.flatnonzero(self._labels == self._labels[row])

    def _group(self, row: int) -> np.ndarray:
        return np.flatnonzero(self._groups == self._groups[row])

    def _bars(self, some: np.ndarray, others: np.ndarray) -> bool:
        return bool((np.isin(self._apart, some) & np.isin(self._apart[::-1], others)).any())

    def _move(self, rows: np.ndarray, label: int | None) -> None:
        self._labels[rows] = self._stream.relabel(rows, label)
