"""An array that grows at its end in constant time, while each earlier length stays readable."""

import numpy as np

_MIN_BORROWED = 2**16


class Growing:
    """`values`, and spare room behind them that all longer versions share.

    `extended` writes only to that room. So of two versions that were extended from the same one,
    just the later may be used: the earlier is a change that was dropped.
    """

    __slots__ = ("_room", "values")

    def __init__(self, values: np.ndarray, room: np.ndarray | None = None) -> None:
        self.values = values
        self._room = values if room is None else room

    def extended(self, new: np.ndarray) -> "Growing":
        """Return a version with more rows.

        A large first block is borrowed, not copied, which halves the memory of a large document.
        It has no spare room, so it is never written to.
        """
        if not len(new):
            return self
        n, room = len(self.values), self._room
        may_borrow = not n and new.size >= _MIN_BORROWED and new.flags.c_contiguous
        if may_borrow and (new.dtype, new.shape[1:]) == (room.dtype, room.shape[1:]):
            return Growing(new)
        end = n + len(new)
        if end > len(room):
            room = np.empty((max(end, n + n // 2 + 16), *room.shape[1:]), room.dtype)
            room[:n] = self.values
            # This version keeps the room too, or each dropped change would copy all rows again.
            self._room, self.values = room, room[:n]
        room[n:end] = new
        return Growing(room[:end], room)

    def edited(self, indices: np.ndarray, value: int | np.ndarray) -> "Growing":
        """Return a copy, with as much spare room, in which some rows have another value."""
        room, n = np.empty_like(self._room), len(self.values)
        room[:n] = self.values
        room[indices] = value
        return Growing(room[:n], room)

    def since(self, start: int) -> "Growing":
        """Return a copy of the rows from `start` on."""
        return Growing(self.values[start:].copy())
