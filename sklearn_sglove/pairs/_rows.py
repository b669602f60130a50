"""The encoded rows of one document or stream, which grow at the end and are freed at the start."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol, Self

import numpy as np

from sklearn_sglove._frames import MISSING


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
_MIN_BORROWED = 2**16


def _put(buffer: np.ndarray, at: int, values: np.ndarray) -> np.ndarray:
    """Write `values` from `at` on, and return the buffer, or a larger one where it was full.

    A large first block is borrowed, not copied, which halves the memory of a large document. Such
    a buffer is a view, and is never written to.
    """
    end = at + len(values)
    if at == 0 and not len(buffer):
        borrow = values.size >= _MIN_BORROWED and values.flags.c_contiguous
        return values.view() if borrow else np.array(values, order="C")
    if end > len(buffer) or buffer.base is not None:
        grown = np.empty((max(end, at + at // 2 + 16), *buffer.shape[1:]), dtype=buffer.dtype)
        grown[:at] = buffer[:at]
        buffer = grown
    buffer[at:end] = values
    return buffer


class Store(Protocol):
    """One encoding of each row. `Rows` keeps the count, so indices start at its oldest row."""

    def write(self, at: int, position: int, rows: Any, part: slice, detached: bool) -> None:
        """Put ``rows[part]`` at index `at`, which is `position` in the whole stream."""

    def undo(self, start: int, stop: int) -> None:
        """Take back the effect of the last rows on those that will follow."""

    def cut(self, start: int, stop: int) -> Self:
        """Return a copy of some rows, with no spare capacity."""


class ArrayStore:
    """Keeps an encoding of a fixed width."""

    def __init__(self) -> None:
        self.values = np.empty(0)

    def write(self, at: int, position: int, rows: Any, part: slice, detached: bool) -> None:
        self.values = _put(self.values, at, rows[part])

    def undo(self, start: int, stop: int) -> None:
        """Do nothing, since later rows overwrite these."""

    def cut(self, start: int, stop: int) -> Self:
        copy = type(self)()
        copy.values = self.values[start:stop].copy()
        return copy


class PositionStore(ArrayStore):
    """Keeps each row's position. Detached rows share that of the next row."""

    def write(self, at: int, position: int, rows: Any, part: slice, detached: bool) -> None:
        steps = np.arange(part.stop - part.start, dtype=np.float64)
        self.values = _put(self.values, at, position + steps * (not detached))


class RaggedStore:
    """Keeps a `Ragged` encoding."""

    def __init__(self) -> None:
        self.offsets = np.zeros(1, dtype=np.int64)
        self.values = np.empty(0)
        self.weights = NO_WEIGHTS

    def write(self, at: int, position: int, rows: Any, part: slice, detached: bool) -> None:
        first, last, used = rows.offsets[part.start], rows.offsets[part.stop], self.offsets[at]
        ends = rows.offsets[part.start + 1 : part.stop + 1] + (used - first)
        self.offsets = _put(self.offsets, at + 1, ends)
        self.values = _put(self.values, used, rows.values[first:last])
        if len(rows.weights):
            self.weights = _put(self.weights, used, rows.weights[first:last])

    def undo(self, start: int, stop: int) -> None:
        """Do nothing, since later rows overwrite these."""

    def cut(self, start: int, stop: int) -> Self:
        copy = type(self)()
        first, last = self.offsets[start], self.offsets[stop]
        copy.offsets = self.offsets[start : stop + 1] - first
        copy.values = self.values[first:last].copy()
        copy.weights = self.weights[first:last].copy()
        return copy


class LatestStore:
    """Finds, for rows of a wanted and an offered key, the last row that offered the wanted one.

    Attributes
    ----------
    found : ndarray
        The position of that row, -1 if there is none, or `MISSING` if no key was wanted.
    positions : ndarray
        The row's own position, or `MISSING` if it offered no key.
    """

    def __init__(self) -> None:
        self.found = self.positions = np.empty(0, dtype=np.int64)
        self._offers = np.empty((0, 2), dtype=np.int64)  # The key, and the position it displaced.
        self._last: dict[int, int] = {}

    @property
    def previous(self) -> np.ndarray:
        """The position of the last earlier row that offered the same key, or -1."""
        return self._offers[:, 1]

    def write(self, at: int, position: int, rows: Any, part: slice, detached: bool) -> None:
        wanted, offered = rows[part].T
        last, changes = self._last, dict[int, int]()
        # Flat lists of integers: a list for each row would keep the garbage collector busy.
        found, displaced = [], []
        for here, want, offer in zip(count(position), wanted.tolist(), offered.tolist()):
            found.append(changes.get(want, last.get(want, -1)))
            displaced.append(
                found[-1] if offer == want else changes.get(offer, last.get(offer, -1))
            )
            if offer != MISSING and not detached:
                changes[offer] = here
        positions = position + np.arange(len(found), dtype=np.int64)
        self.found = _put(self.found, at, np.where(wanted == MISSING, wanted, found))
        self.positions = _put(self.positions, at, np.where(offered == MISSING, offered, positions))
        self._offers = _put(self._offers, at, np.column_stack([offered, displaced]))
        if last:
            last.update(changes)
        else:
            self._last = changes

    def undo(self, start: int, stop: int) -> None:
        for key, displaced in self._offers[start:stop][::-1].tolist():
            if displaced < 0:
                self._last.pop(key, None)
            else:
                self._last[key] = displaced

    def cut(self, start: int, stop: int) -> Self:
        copy = type(self)()
        copy.found = self.found[start:stop].copy()
        copy.positions = self.positions[start:stop].copy()
        copy._offers = self._offers[start:stop].copy()
        # A key that only freed rows offered can no longer match, which bounds the memory.
        kept = copy._offers[:, 0].tolist()
        copy._last = {key: self._last[key] for key in kept if key in self._last}
        return copy


class Rows:
    """The encodings of a document's or a stream's rows, addressed by their absolute position.

    Attributes
    ----------
    first : int
        The position of the oldest row that is not forgotten.
    base : int
        The position of the row at index 0 of the stores.
    """

    def __init__(self, stores: list[Store]) -> None:
        self.stores = stores
        self.first = self.base = self._end = 0

    def __len__(self) -> int:
        return self._end

    def append(self, encoded: Sequence[Encoding], start: int, stop: int, detached: bool) -> None:
        """Append the rows from `start` to `stop` of each encoding, all of them or none."""
        if not 0 <= start <= stop <= len(encoded[0]):
            raise IndexError(f"Rows {start} to {stop} are not among {len(encoded[0])} rows.")
        if start == stop:
            return
        at, part, done = self._end - self.base, slice(start, stop), 0
        try:
            for store, rows in zip(self.stores, encoded, strict=True):
                store.write(at, self._end, rows, part, detached)
                done += 1
        except BaseException:
            for store in self.stores[:done]:
                store.undo(at, at + stop - start)
            raise
        self._end += stop - start

    def truncate(self, n: int) -> None:
        """Undo appends, so that `n` rows have been appended."""
        if not self.first <= n <= self._end:
            raise IndexError(f"Cannot go back to {n}: rows {self.first} to {self._end} are held.")
        for store in self.stores:
            store.undo(n - self.base, self._end - self.base)
        self._end = n

    def forget(self, n: int) -> None:
        """Give up the rows before position `n`."""
        self.first = max(self.first, min(n, self._end))
        # Waiting until half is unused keeps the cost per row constant.
        if self.first - self.base > max(self._end - self.first, 64):
            self.stores, self.base = self._held(), self.first

    def _held(self) -> list[Store]:
        return [store.cut(self.first - self.base, self._end - self.base) for store in self.stores]

    def copy(self) -> "Rows":
        """Return a copy that shares nothing."""
        copy = Rows([])
        vars(copy).update(self.__getstate__())
        return copy

    def __getstate__(self) -> dict[str, Any]:
        return {"stores": self._held(), "first": self.first, "base": self.first, "_end": self._end}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # joblib may load arrays as read-only maps of a file.
        self.stores = self._held()
