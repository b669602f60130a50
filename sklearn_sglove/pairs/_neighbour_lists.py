"""What the stores of `Nearest` share, whether they search texts or vectors."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np

from sklearn_sglove._runtime import (
    Growing,
    concatenated,
    expand_ranges,
    kernel,
    pair_ends,
    pair_keys,
)
from sklearn_sglove._storage import Array, require
from sklearn_sglove.pairs._key_index import KeyIndex
from sklearn_sglove.pairs._stores import NO_WEIGHTS, NewRows, Ragged, RaggedStore, Store, blanked

_TASK_ROWS = 2**10


class NeighbourLists(Store):
    """Keeps each row's earlier neighbours, and the cosines of its two nearest rows.

    In a stream, a row's neighbours are the `k` nearest before it. In a whole table they are the
    `k` nearest of all, and a pair of neighbours is kept with the later of its rows.
    """

    can_forget = False

    def __init__(self, k: int) -> None:
        self._k, self._neighbours = k, RaggedStore(np.int32)
        # The entries in `_index` of the removed rows.
        self._removed_index = KeyIndex()
        self._sources = Growing(np.empty(0, np.int64))
        self._best = Growing(np.empty((0, 2), np.float32))

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex().extended(self._entries(batches(np.arange(len(self.sources))), None))

    @abstractmethod
    def _entries(self, tasks: list[np.ndarray], n_jobs: int | None) -> np.ndarray:
        """Return the entries in the index of some `batches` of rows."""

    @abstractmethod
    def _search(self, items: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `pairs_of` the items' neighbours before their limits, and the best cosines."""

    @abstractmethod
    def cosines(self, items: np.ndarray, antecedents: np.ndarray) -> np.ndarray:
        """Return the cosine of each pair of rows."""

    @property
    def best(self) -> np.ndarray:
        return self._best.values

    @property
    def sources(self) -> np.ndarray:
        """A code for each row's source, or 0."""
        return self._sources.values

    def _with_neighbours(self, searches: Iterable[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Return the store with the results of `_search` for batches of its newest rows."""
        best = []

        def pairs_in(found: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            best.append(found[1])
            return found[0]

        pairs = concatenated(map(pairs_in, searches), np.int64)
        pairs.sort()
        offsets = np.empty(len(self.sources) - len(self.best) + 1, np.int64)
        earlier = np.empty(len(pairs), np.int32)
        _by_later_row(pairs, len(self.best), offsets, earlier)
        neighbours = Ragged(offsets, earlier[: offsets[-1]], NO_WEIGHTS)
        return self._with(
            _neighbours=self._neighbours.extended(neighbours, NewRows(slice(0, len(neighbours)))),
            _best=self._best.extended(np.concatenate(best)),
        )

    def pairs(self, start: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows from `start` on, each beside each of its earlier neighbours."""
        offsets = self._neighbours.offsets[start:]
        items = np.arange(start, start + len(offsets) - 1, dtype=np.int32)
        return items.repeat(np.diff(offsets)), self._neighbours.values[offsets[0] :]

    def n_matches(self, items: np.ndarray, cap: int) -> np.ndarray:
        """Return how many earlier neighbours each item has. `cap` is for keys, and is ignored."""
        return self._neighbours.offsets[items + 1] - self._neighbours.offsets[items]

    def matches(self, items: np.ndarray, cap: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `n_matches`, and the indices of those neighbours, item after item."""
        counts = self.n_matches(items, cap)
        entries = expand_ranges(self._neighbours.offsets[items], counts)
        return counts, self._neighbours.values[entries]

    def is_cut(self, items: np.ndarray, cap: int, floors: np.ndarray) -> bool:
        """Return False, since `cap` does not limit neighbours."""
        return False

    def prepare(self) -> None:
        _ = self._index

    def without(self, indices: np.ndarray) -> Self:
        store, entries = super().without(indices), self._entries([indices], 1)
        store._neighbours = self._neighbours.without(indices)
        store._index, store._removed_index = self._index, self._removed_index.extended(entries)
        # A removed row must not stay among the two best of a later row.
        stale = np.setdiff1d(
            np.concatenate([*map(self._later_neighbours, batches(indices))]), store.removed
        )
        if len(stale):
            best = np.concatenate([store._search(rows, rows)[1] for rows in batches(stale)])
            store._best = self._best.edited(stale, best)
        return store

    def _later_neighbours(self, rows: np.ndarray) -> np.ndarray:
        """Return the later neighbours of some rows that have one of them among their two best."""
        pairs = self._search(rows, np.full_like(rows, len(self.sources)))[0]
        pairs = pairs[np.isin(pairs & 2**32 - 1, rows)]
        later, earlier = pair_ends(pairs)
        return later[self.cosines(later, earlier) >= self.best[later, 1]]

    def since(self, start: int) -> Self:
        names = "_neighbours", "_sources", "_best"
        return self._with(**{name: vars(self)[name].since(start) for name in names})

    def to_state(self) -> dict[str, Any]:
        return {
            "neighbours": self._neighbours.to_state(),
            "sources": blanked(self.sources, self.removed, 0),
            "best": blanked(self.best, self.removed, 0),
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        held = self._neighbours.from_state(state["neighbours"], n_rows)
        owners = np.repeat(np.arange(n_rows, dtype=np.int32), np.diff(held.offsets))
        require(((held.values >= 0) & (held.values < owners)).all(), "a neighbour is not earlier")
        store = self._with(
            _neighbours=held,
            _sources=Growing(Array(np.int64, n_rows).check(state["sources"], "sources")),
            _best=Growing(Array(np.float32, n_rows, 2).check(state["best"], "best")),
        )
        vars(store).pop("_index", None)
        return store


def pairs_of(items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the `pair_keys` of each item and each entry in its row that is not -1."""
    return np.asarray(pair_keys(items[:, None], others)[others >= 0])


def batches(rows: np.ndarray) -> list[np.ndarray]:
    """Return some rows in tasks for threads, of which there is at least one."""
    return [rows[at : at + _TASK_ROWS] for at in range(0, max(len(rows), 1), _TASK_ROWS)]


@kernel
def _by_later_row(pairs: np.ndarray, start: int, offsets: np.ndarray, earlier: np.ndarray) -> None:
    """List the distinct earlier rows of some sorted pairs, for each later row from `start` on."""
    offsets[0] = n = at = 0
    for k in range(1, len(offsets)):
        while at < len(pairs) and pairs[at] >> 32 < start + k:
            earlier[n] = pairs[at] & 2**31 - 1
            n += at == 0 or pairs[at] != pairs[at - 1]
            at += 1
        offsets[k] = n
