"""What the record features share: columns read as text, and a store of that text."""

from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._runtime import Growing
from sklearn_sglove._storage import require
from sklearn_sglove._tables import Key, Table
from sklearn_sglove.pairs._core._feature import FITTED, PairFeature
from sklearn_sglove.pairs._core._stores import (
    LOOKING_BACK,
    NO_WEIGHTS,
    Ragged,
    RaggedStore,
    Sight,
    blanked,
)
from sklearn_sglove.pairs._records._pieces import hash_cells
from sklearn_sglove.pairs._records._text import END, encode_rows


class CellFeature(PairFeature):
    """A feature that reads `columns_` as text, whatever their types."""

    _fields: ClassVar[dict[str, Any]] = {**FITTED, "columns_": list}

    def _fit_columns(self, table: Table, columns: list[Key]) -> "CellStore":
        """Learn how to read the columns, and return a store with the table's rows."""
        self.columns_ = columns
        rows = self._text(table)
        return CellStore(len(columns)).extended(rows, slice(0, len(rows)), 0, LOOKING_BACK)

    def _complete(self) -> None:
        require(self.columns_, "there are no columns")

    def _text(self, table: Table) -> Ragged:
        return encode_rows(table, self.columns_)


class CellStore(RaggedStore):
    """Keeps the codes of each row, where its cells end, and the hash of each cell's value."""

    def __init__(self, n_columns: int) -> None:
        super().__init__(np.uint16)
        self._ends = Growing(np.empty((0, n_columns), np.int32))
        self._hashes = Growing(np.empty((0, n_columns + 1), np.uint32))

    def __len__(self) -> int:
        return len(self.ends)

    @property
    def ends(self) -> np.ndarray:
        return self._ends.values

    @property
    def hashes(self) -> np.ndarray:
        """0 for an empty cell. The last column is for the whole row."""
        return self._hashes.values

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        shape = part.stop - part.start, self.ends.shape[1]
        ends, hashes = np.empty(shape, np.int32), np.empty((shape[0], shape[1] + 1), np.uint32)
        hash_cells(rows.offsets[part.start : part.stop + 1], rows.values, ends, hashes)
        grown = {"_ends": self._ends.extended(ends), "_hashes": self._hashes.extended(hashes)}
        return super().extended(rows, part, position, sight)._with(**grown)

    def since(self, start: int) -> Self:
        cut = {"_ends": self._ends.since(start), "_hashes": self._hashes.since(start)}
        return super().since(start)._with(**cut)

    def to_state(self) -> dict[str, Any]:
        state = {"offsets": self.offsets, "values": self.values, "weights": NO_WEIGHTS}
        if len(self.removed):
            # A removed row keeps the ends of its cells.
            lengths = np.diff(self.offsets)
            kept = np.repeat(blanked(np.ones(len(self), bool), self.removed, False), lengths)
            lengths[self.removed] = self.ends.shape[1]
            state["values"] = self.values[kept | (self.values == END)]
            state["offsets"] = np.append(0, np.cumsum(lengths))
        return state

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        text = RaggedStore(np.uint16).from_state(state, n_rows)
        last_codes = np.flatnonzero(text.values == END)[
            self.ends.shape[1] - 1 :: self.ends.shape[1]
        ]
        require(np.array_equal(last_codes + 1, text.offsets[1:]), "a row has too few or many cells")
        rows = Ragged(text.offsets, text.values, NO_WEIGHTS)
        return self.extended(rows, slice(0, n_rows), 0, LOOKING_BACK)

    def first_copies(self) -> np.ndarray:
        """Return the rows that repeat no earlier one, in order."""
        return np.sort(np.unique(self.hashes[:, -1], return_index=True)[1]).astype(np.int64)

    def digest(self) -> int:
        """Return a number that tells these rows from others, in whatever order."""
        return int(self.hashes[:, -1].sum(dtype=np.uint64))
