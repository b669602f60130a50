"""Keep records with how rare their values were when they came."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from sklearn_sglove._runtime import Growing, in_waves
from sklearn_sglove._storage import Array, require
from sklearn_sglove.pairs._core._stores import Sight, Store, blanked
from sklearn_sglove.pairs._records._cells import CellStore
from sklearn_sglove.pairs._records._comparing import weigh_cells
from sklearn_sglove.pairs._records._postings import Postings, entries_of
from sklearn_sglove.pairs._records._rarity import (
    count_rarities,
    least_rare,
    look_up,
    rarities,
)

_TASK_ROWS = 2**13


class FieldStore(Store):
    """Keeps cells, the rarity of each cell's value, and the weights of its grams and words.

    A piece is as common as it was in training, or as it is here, whichever is more. In a whole
    table that holds for all pieces. In a stream it holds for whole values, among the rows so far.
    """

    can_forget = False

    def __init__(self, n_columns: int, table: np.ndarray, n_fitted: int, digest: int) -> None:
        self.cells, self.table = CellStore(n_columns), table
        self._n_fitted, self._digest = n_fitted, digest
        # What the removed rows had added to `_seen`.
        self._gone = Postings()
        self._rarities = Growing(np.empty((0, n_columns), np.float32))
        self._sizes = Growing(np.empty((0, n_columns + 1, 2), np.float32))

    def arrays(self) -> tuple[np.ndarray, ...]:
        """Return what `compare_cells` takes."""
        cells, rarities, sizes = self.cells, self._rarities.values, self._sizes.values
        return cells.offsets, cells.values, cells.ends, cells.hashes, rarities, sizes, self.table

    @cached_property
    def _seen(self) -> Postings:
        """The hashes of the rows so far, and of their values, which copies do not add to."""
        rows = np.arange(len(self.cells), dtype=np.int64)
        return Postings().extended(_entries(self.cells.hashes, rows, _are_first(self.cells.hashes)))

    def prepare(self) -> None:
        _ = self._seen

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        start, table = len(self.cells), self.table
        cells = self.cells.extended(rows, part, position, sight)
        if sight.whole and cells.digest() != self._digest:
            table = least_rare(table, count_rarities(cells, self._n_fitted)[0])
        hashes = cells.hashes[start:]
        values, seen = look_up(table, hashes), None
        if not sight.whole:
            counts, seen = self._count(hashes, sight.detached)
            here = np.arange(start, len(cells))[:, None] if not sight.detached else start
            values = np.minimum(values, rarities(counts, np.maximum(here + 1, self._n_fitted)))
        store = self._with(
            cells=cells,
            table=table,
            _rarities=self._rarities.extended(values.astype(np.float32)),
            _sizes=self._sizes.extended(_weigh(cells, start, table, sight.n_jobs)),
            _seen=seen,
        )
        if seen is None:
            del store._seen
        return store

    def _count(self, hashes: np.ndarray, detached: bool) -> tuple[np.ndarray, Postings]:
        """Return how many rows have had each value, up to and with its own, and what was seen."""
        seen, rows = self._seen, np.arange(len(hashes), dtype=np.int64) + len(self.cells)
        wholes = hashes[:, -1:]
        is_new = (seen.counts(wholes, rows) == self._gone.counts(wholes, rows))[:, 0]
        if not detached:
            is_new &= _are_first(hashes)
            seen = seen.extended(_entries(hashes, rows, is_new))
        counts = seen.counts(hashes[:, :-1], rows) - self._gone.counts(hashes[:, :-1], rows)
        return counts + is_new[:, None], seen

    def without(self, indices: np.ndarray) -> Self:
        hashes, end = self.cells.hashes[indices], np.full(len(indices), len(self.cells))
        gone = self._gone.extended(entries_of(hashes[:, -1:], indices))
        is_last = (self._seen.counts(hashes[:, -1:], end) == gone.counts(hashes[:, -1:], end))[:, 0]
        is_last &= _are_first(hashes)
        gone = gone.extended(entries_of(hashes[is_last, :-1], indices[is_last]))
        return super().without(indices)._with(cells=self.cells.without(indices), _gone=gone)

    def since(self, start: int) -> Self:
        cut = {name: vars(self)[name].since(start) for name in ("cells", "_rarities", "_sizes")}
        return self._with(**cut)

    def to_state(self) -> dict[str, Any]:
        return {
            **self.cells.to_state(),
            "rarities": blanked(self._rarities.values, self.removed, 0),
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        cells = self.cells.from_state(state, n_rows)
        values = Array(np.float32, *cells.ends.shape).check(state["rarities"], "rarities")
        require(np.isfinite(values).all(), "a rarity is not finite")
        sizes = Growing(_weigh(cells, 0, self.table, None))
        return self._with(cells=cells, _rarities=Growing(values), _sizes=sizes)


def _are_first(hashes: np.ndarray) -> np.ndarray:
    """Tell which of some rows repeat no earlier one of them."""
    is_first = np.zeros(len(hashes), bool)
    is_first[np.unique(hashes[:, -1], return_index=True)[1]] = True
    return is_first


def _entries(hashes: np.ndarray, rows: np.ndarray, is_new: np.ndarray) -> np.ndarray:
    return np.append(
        entries_of(hashes[:, -1:], rows), entries_of(hashes[is_new, :-1], rows[is_new])
    )


def _weigh(cells: CellStore, start: int, table: np.ndarray, n_jobs: int | None) -> np.ndarray:
    sizes = np.empty((len(cells) - start, cells.hashes.shape[1], 2), np.float32)

    def weigh(first: int) -> None:
        ends, at = cells.ends[first : first + _TASK_ROWS], first - start
        weigh_cells(cells.offsets[first:], cells.values, ends, table, sizes[at:])

    list(in_waves(weigh, range(start, len(cells), _TASK_ROWS), n_jobs))
    return sizes
