"""`Pause`, which tells hours from seconds where the messages have real times."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._storage import stored
from sklearn_sglove._tables import Key, Table, numbers, unix_seconds
from sklearn_sglove.pairs._base import COLUMN, FEATURE_FIELDS, Output, PairFeature, resolve_column
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, NewRows, Store

_LENGTHS = {"20s": 20, "2min": 120, "10min": 600, "1h": 3600, "4h": 14_400, "1d": 86_400}
_LENGTHS |= {"4d": 345_600, "2w": 1_209_600}
_EDGES = np.array([*_LENGTHS.values()], np.float64)[:, None]


@stored("Pause")
class Pause(PairFeature):
    """How long before a message the earlier one was sent, and how long the channel was silent.

    Only dates and Unix times count. Any other number may be in any unit, and gives zeros.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"time": COLUMN}
    _fields: ClassVar = {**FEATURE_FIELDS, "_time": Key}

    def __init__(self, time: Key) -> None:
        self.time = time

    def _fit(self, table: Table) -> None:
        self._time = resolve_column(table, self.time) if table.has(self.time) else self.time

    def _outputs(self) -> list[Output]:
        longer = (f"{what}>{length}" for what in ("apart", "silence") for length in _LENGTHS)
        return list(map(Output, ["real_times", *longer]))

    def _encode(self, table: Table) -> list[Encoding]:
        if not table.has(self._time):
            return [np.full(len(table), np.nan)]
        return [unix_seconds(numbers(table, self._time))]

    def _new_stores(self) -> list[Store]:
        return [_PauseStore(np.float64, 2)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        times, silences = stores[0].values.T
        apart = np.abs(times[items] - times[antecedents])
        out[0] = ~np.isnan(apart)
        np.greater(apart, _EDGES, out=out[1 : 1 + len(_EDGES)], casting="unsafe")
        np.greater(silences[items], _EDGES, out=out[1 + len(_EDGES) :], casting="unsafe")


class _PauseStore(ArrayStore):
    """Keeps each row's time, and the time since the row before it."""

    def extended(self, encoded: Any, new: NewRows) -> Self:
        times, rows = encoded[new.part], np.empty((new.part.stop - new.part.start, 2))
        is_known = len(self.values) and len(self.values) - 1 not in self.removed[-1:]
        rows[:, 0], rows[:, 1] = times, self.values[-1, 0] if is_known else np.nan
        if not new.detached:
            rows[1:, 1] = times[:-1]
        rows[:, 1] = np.abs(times - rows[:, 1])
        return self._with(_values=self._values.extended(rows))

    def to_state(self) -> dict[str, Any]:
        values = self.values.copy()
        values[self.removed] = np.nan
        return {"values": values}
