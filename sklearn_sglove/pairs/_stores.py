"""Stores, which keep one encoding of each row of a group or stream.

A store is immutable. Adding rows gives a new store, which shares memory with the old one, so a
change can be prepared aside and then kept or dropped as a whole.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Self

import numpy as np

from sklearn_sglove._runtime import Growing, kernel, offsets_of, zeros
from sklearn_sglove._storage import Array, check_offsets


@dataclass(frozen=True)
class Ragged:
    """Rows of any length: row ``i`` is ``values[offsets[i]:offsets[i + 1]]``.

    `weights` is empty, or holds a weight for each value.
    """

    offsets: np.ndarray
    values: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1


Encoding = np.ndarray | Ragged
NO_WEIGHTS = np.empty(0, dtype=np.float32)


def blanked(values: np.ndarray, rows: np.ndarray, blank: Any) -> np.ndarray:
    """Return an array in which some rows are blank. With no such rows it is not copied."""
    if len(rows):
        values = values.copy()
        values[rows] = blank
    return values


class Visibility(Enum):
    """Which other rows a new row's features and candidates may depend on."""

    EARLIER = auto()
    """All rows before it, as in a stream."""
    STORED = auto()
    """Only the rows stored before its batch. Each row of the batch is treated as the next row."""
    WHOLE_TABLE = auto()
    """All rows of its batch, which is a complete table."""


class NewRows(NamedTuple):
    """Which of some encoded rows are being added to a store, and how."""

    part: slice
    position: int = 0
    """The position of the first in its stream."""
    visibility: Visibility = Visibility.EARLIER
    n_jobs: int | None = 1

    @property
    def detached(self) -> bool:
        """Whether the rows do not see each other, as when they are only predicted."""
        return self.visibility is Visibility.STORED


class Store(ABC):
    """One encoding of each row. Indices start at the oldest row that is held."""

    can_forget: bool = True
    """Whether old rows may be freed. If not, `since` is only called with 0."""
    removed: np.ndarray = np.empty(0, np.int64)
    """The sorted indices of rows that later ones must not see, and that `to_state` leaves blank."""

    @abstractmethod
    def extended(self, encoded: Any, new: NewRows) -> Self:
        """Return the store with ``encoded[new.part]`` added."""

    @abstractmethod
    def since(self, start: int) -> Self:
        """Return a copy of the rows from index `start` on."""

    @abstractmethod
    def to_state(self) -> dict[str, Any]:
        """Return the arrays from which `from_state` makes the store again."""

    @abstractmethod
    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        """Return a store of `n_rows` loaded rows, checked against this empty one's layout."""

    def prepare(self) -> None:  # noqa: B027
        """Build the indexes that the next `extended` needs."""

    def without(self, indices: np.ndarray) -> Self:
        """Return the store with more rows removed. Rows that were freed have negative indices.

        The result must behave as if it had gone through `to_state` and `from_state`.
        """
        new = indices[indices >= 0]
        return self._with(removed=np.insert(self.removed, self.removed.searchsorted(new), new))

    def fingerprint(self, index: int) -> Hashable:
        """Return a value that two rows share only if no feature can tell them apart."""
        return index

    def _with(self, **attributes: Any) -> Self:
        store = object.__new__(type(self))
        store.__dict__ = self.__dict__ | attributes
        return store


class ArrayStore(Store):
    """Keeps an encoding of a fixed width."""

    def __init__(self, dtype: Any, *width: int) -> None:
        self._values = Growing(np.empty((0, *width), dtype))

    @property
    def values(self) -> np.ndarray:
        return self._values.values

    def extended(self, encoded: Any, new: NewRows) -> Self:
        return self._with(_values=self._values.extended(encoded[new.part]))

    def since(self, start: int) -> Self:
        return self._with(_values=self._values.since(start))

    def to_state(self) -> dict[str, Any]:
        return {"values": blanked(self.values, self.removed, 0)}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        layout = Array(self.values.dtype, n_rows, *self.values.shape[1:])
        return self._with(_values=Growing(layout.check(state["values"], "a store")))

    def fingerprint(self, index: int) -> Hashable:
        row = self.values[index : index + 1]
        if row.dtype != object:
            return row.tobytes()
        # Two objects of another type may be equal, or print alike, and still differ.
        is_plain = set(map(type, row.flat)) <= {str, bytes, int, float, bool, type(None)}
        return repr(row.tolist()) if is_plain else index


class PositionStore(ArrayStore):
    """Keeps each row's position. Detached rows share that of the next row."""

    def __init__(self) -> None:
        super().__init__(np.float64)

    def extended(self, encoded: Any, new: NewRows) -> Self:
        steps = np.arange(new.part.stop - new.part.start, dtype=np.float64)
        return self._with(_values=self._values.extended(new.position + steps * (not new.detached)))


class RaggedStore(Store):
    """Keeps a `Ragged` encoding."""

    def __init__(self, dtype: Any, *, weighted: bool = False) -> None:
        self._offsets = Growing(np.zeros(1, dtype=np.int64))
        self._values, self._weights = Growing(np.empty(0, dtype)), Growing(NO_WEIGHTS)
        self._weighted = weighted

    @property
    def offsets(self) -> np.ndarray:
        return self._offsets.values

    @property
    def values(self) -> np.ndarray:
        return self._values.values

    @property
    def weights(self) -> np.ndarray:
        return self._weights.values

    def row(self, index: int) -> np.ndarray:
        """Return the values of one row."""
        return self.values[self.offsets[index] : self.offsets[index + 1]]

    def dot(
        self, other: "RaggedStore", items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Write to ``out[0]`` the dot products of rows here with rows of `other`.

        A row's values are its sorted keys. Without weights, the result counts the shared keys.
        With weights, `other` must be this store.
        """
        left, right = (self.offsets, self.values), (other.offsets, other.values)
        _sparse_dot(*left, *right, self.weights, items, antecedents, out)

    def extended(self, encoded: Any, new: NewRows) -> Self:
        offsets = encoded.offsets[new.part.start : new.part.stop + 1]
        first, last = offsets[0], offsets[-1]
        ends = offsets[1:] + (len(self.values) - first)
        return self._with(
            _offsets=self._offsets.extended(ends),
            _values=self._values.extended(encoded.values[first:last]),
            _weights=self._weights.extended(encoded.weights[first:last]),
        )

    def since(self, start: int) -> Self:
        first = self.offsets[start]
        return self._with(
            _offsets=Growing(self.offsets[start:] - first),
            _values=self._values.since(first),
            _weights=self._weights.since(first),
        )

    def to_state(self) -> dict[str, Any]:
        if not len(self.removed):
            return {"offsets": self.offsets, "values": self.values, "weights": self.weights}
        lengths = np.diff(self.offsets)
        kept = np.repeat(blanked(np.ones(len(lengths), bool), self.removed, False), lengths)
        return {
            "offsets": offsets_of(blanked(lengths, self.removed, 0)),
            "values": self.values[kept],
            "weights": self.weights[kept] if self._weighted else self.weights,
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        values = Array(self.values.dtype, None).check(state["values"], "a store")
        weights = Array(np.float32, len(values) * self._weighted).check(state["weights"], "weights")
        offsets = check_offsets(state["offsets"], n_rows, len(values))
        return self._with(
            _offsets=Growing(offsets), _values=Growing(values), _weights=Growing(weights)
        )

    def fingerprint(self, index: int) -> Hashable:
        own = slice(self.offsets[index], self.offsets[index + 1])
        return self.values[own].tobytes(), self.weights[own].tobytes()


@kernel
def _sparse_dot(
    left_offsets: np.ndarray,
    left: np.ndarray,
    right_offsets: np.ndarray,
    right: np.ndarray,
    weights: np.ndarray,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    # Most keys are not shared, and one look at the item's marks says so without a search.
    marks = zeros(4096, np.uint8)
    item, first, last = -1, 0, 0
    for pair in range(len(items)):
        if items[pair] != item:
            for a in range(first, last):
                marks[left[a] & 4095] = 0
            item = items[pair]
            first, last = left_offsets[item], left_offsets[item + 1]
            for a in range(first, last):
                marks[left[a] & 4095] = 1
        total, a = 0.0, first
        for b in range(right_offsets[antecedents[pair]], right_offsets[antecedents[pair] + 1]):
            key = right[b]
            if marks[key & 4095]:
                while a < last - 1 and left[a] < key:
                    a += 1
                if left[a] == key:
                    total += weights[a] * weights[b] if len(weights) else 1.0
        out[0, pair] = total
