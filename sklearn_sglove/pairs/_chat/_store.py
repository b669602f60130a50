"""Keep each chat message's fields, with the earlier messages that are its history."""

from typing import Any, Self

import numpy as np

from sklearn_sglove._runtime import Growing
from sklearn_sglove._storage import Array, require
from sklearn_sglove._tables import MISSING
from sklearn_sglove.pairs._chat._habits import GIVEN_TIME, recall_and_adapt
from sklearn_sglove.pairs._chat._history import MEMORY, N_FIELDS, N_READ, is_sound, recall
from sklearn_sglove.pairs._core._stores import Sight, Store

# The fields that are read of a message: no speaker, alias, addressee or call.
NO_MESSAGE = MISSING, MISSING, 0, 0, 0, MISSING, MISSING, 0, 0, 0


class HistoryStore(Store):
    """Keeps the held rows after the `lead` freed rows that are still someone's history.

    If it `adapts`, times are in the channel's own pace, and bots are also known by what they do.
    """

    def __init__(self, adapts: bool = False) -> None:
        self._adapts, self._width = adapts, N_FIELDS + adapts
        self._rows, self.lead = Growing(np.empty((0, self._width), np.int64)), 0

    @property
    def rows(self) -> np.ndarray:
        return self._rows.values

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        grown = self._rows.extended(np.empty((part.stop - part.start, self._width), np.int64))
        offsets = rows.offsets[part.start : part.stop + 1]
        fill = recall_and_adapt if self._adapts else recall
        fill(offsets, rows.values, grown.values, len(self.rows), sight.detached)
        return self._with(_rows=grown)

    def since(self, start: int) -> Self:
        lead = min(self.lead + start, MEMORY)
        return self._with(_rows=self._rows.since(self.lead + start - lead), lead=lead)

    def without(self, indices: np.ndarray) -> Self:
        # Later messages read these rows, so they become events of the server at once.
        blank = np.zeros((1, self._width), np.int64)
        recall(np.array([0, N_READ], np.int64), np.array(NO_MESSAGE, np.int64), blank, 0, False)
        blank.view(np.float64)[:, GIVEN_TIME:] = np.nan
        return self._with(
            _rows=self._rows.edited(self.lead + indices[indices >= -self.lead], blank)
        )

    def to_state(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        rows = Array(np.int64, None, self._width).check(state["rows"], "a chat's history")
        is_possible = is_sound(rows[:, :N_FIELDS], len(rows) - n_rows)
        require(is_possible, "a chat's history is impossible")
        return self._with(_rows=Growing(rows), lead=len(rows) - n_rows)
