"""A store that chains together the rows which share a key."""

from typing import Any, Self

import numpy as np

from sklearn_sglove._runtime import Growing, inlined, kernel
from sklearn_sglove._storage import Array
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._core._key_index import KeyIndex, is_among
from sklearn_sglove.pairs._core._stores import LOOKING_BACK, Sight, Store, blanked


class KeyStore(Store):
    """Keeps for each row the key that it wants and the key that it offers.

    Every row points to the latest earlier row that offers what it wants, and to the latest that
    offers the same. A row's matches are then a walk down one chain, whatever the number of rows.
    """

    def __init__(self) -> None:
        self._keys = Growing(np.empty((0, 2), np.int64))
        self._found, self._previous = (Growing(np.empty(0, np.int64)) for _ in range(2))
        self._index = KeyIndex()

    @property
    def keys(self) -> np.ndarray:
        """The wanted and the offered key of each row."""
        return self._keys.values

    @property
    def found(self) -> np.ndarray:
        """The index of each row's latest match, or -1."""
        return self._found.values

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        wanted, offered = rows[part].T
        here = np.arange(len(self.keys), len(self.keys) + len(wanted), dtype=np.int64)
        index = self._index if sight.detached else self._index.extended(offered, here)
        found = self._latest(index, wanted, here)
        previous = found if (wanted == offered).all() else self._latest(index, offered, here)
        return self._with(
            _keys=self._keys.extended(rows[part]),
            _found=self._found.extended(found),
            _previous=self._previous.extended(previous),
            _index=index,
        )

    def _latest(self, index: KeyIndex, keys: np.ndarray, before: np.ndarray) -> np.ndarray:
        found = index.latest(keys, before)
        if len(self.removed):
            _pass_removed(found, self._previous.values, self.removed)
        return found

    def since(self, start: int) -> Self:
        return type(self)().extended(self.keys[start:].copy(), slice(None), 0, LOOKING_BACK)

    def to_state(self) -> dict[str, Any]:
        return {"keys": blanked(self.keys, self.removed, MISSING)}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        keys = Array(np.int64, n_rows, 2).check(state["keys"], "keys")
        return self.extended(keys, slice(None), 0, LOOKING_BACK)

    def n_matches(self, items: np.ndarray, cap: int) -> np.ndarray:
        """Return how many earlier rows match each item, up to `cap`."""
        return self._walk(items, cap, np.empty(0, np.int64))

    def matches(self, items: np.ndarray, cap: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `n_matches`, and the indices of those matches, item after item."""
        found = np.empty(self.n_matches(items, cap).sum(), np.int64)
        return self._walk(items, cap, found), found

    def is_cut(self, items: np.ndarray, cap: int, floors: np.ndarray) -> bool:
        """Tell whether an item has a match beyond its latest `cap`, at an index below its floor."""
        return bool(_is_cut(self.found[items], self._previous.values, self.removed, cap, floors))

    def _walk(self, items: np.ndarray, cap: int, found: np.ndarray) -> np.ndarray:
        counts = np.empty(len(items), np.int64)
        _walk(self.found[items], self._previous.values, self.removed, cap, counts, found)
        return counts


@inlined
def _kept(position: int, previous: np.ndarray, removed: np.ndarray) -> int:
    """Return the first row down a chain that has not been removed, or -1."""
    while position >= 0 and is_among(position, removed):
        position = previous[position]
    return position


@kernel
def _pass_removed(found: np.ndarray, previous: np.ndarray, removed: np.ndarray) -> None:
    for k in range(len(found)):
        found[k] = _kept(found[k], previous, removed)


@kernel
def _walk(
    heads: np.ndarray,
    previous: np.ndarray,
    removed: np.ndarray,
    cap: int,
    counts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Count at most `cap` rows down from each head, and list them if there is room in `found`."""
    n = 0
    for k in range(len(heads)):
        position, counts[k] = heads[k], 0
        while position >= 0 and counts[k] < cap:
            if n < len(found):
                found[n] = position
            n += 1
            counts[k] += 1
            position = _kept(previous[position], previous, removed)


@kernel
def _is_cut(
    heads: np.ndarray, previous: np.ndarray, removed: np.ndarray, cap: int, floors: np.ndarray
) -> bool:
    for k in range(len(heads)):
        position, count = heads[k], 0
        while position >= 0 and (count < cap or position >= floors[k]):
            position, count = _kept(previous[position], previous, removed), count + 1
        if position >= 0:
            return True
    return False
