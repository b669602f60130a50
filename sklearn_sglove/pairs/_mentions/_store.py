"""Keep the records of mentions, with what the mentions before each tell."""

from typing import Any, Self

import numpy as np

from sklearn_sglove._storage import Array
from sklearn_sglove.pairs._core._stores import ArrayStore, Sight, blanked
from sklearn_sglove.pairs._mentions._records import RECORD

_TOTALS = "position", "reach", "last_quote", "turn", "forms", "genders"


class MentionStore(ArrayStore):
    """Keeps records, each with running totals that go on from the record before it.

    These are its `position`; the furthest end so far (`reach`), which tells whether the next is
    `nested`; the `turn`, which counts quotations; and the counts of `forms` and `genders`.
    """

    def __init__(self) -> None:
        super().__init__(RECORD)

    def extended(self, rows: Any, part: slice, position: int, sight: Sight) -> Self:
        new, at = rows[part].copy(), len(self.values)
        last = self.values[at - 1] if at else np.zeros(1, RECORD)[0]
        reach, quote = (last["reach"], last["last_quote"]) if at else (np.nan, np.nan)

        def total(steps: np.ndarray) -> np.ndarray:
            return steps if sight.detached else steps.cumsum(axis=0)

        new["position"] = position - 1 + total(np.ones(len(new), np.int64))
        for name, counts in ("form", "forms"), ("gender", "genders"):
            new[counts] = last[counts] + total(new[name][:, None] == np.arange(len(last[counts])))
        reaches = np.fmax.accumulate(np.append(reach, new["end"]))
        new["nested"] = new["end"] <= (reach if sight.detached else reaches[:-1])
        new["reach"] = reaches[1:]
        quotes, quoted = np.append(quote, new["quote"]), ~np.isnan(new["quote"])
        quotes = quotes[np.maximum.accumulate(np.append(0, quoted) * np.arange(len(quotes)))]
        opens = quoted & (new["quote"] != (quote if sight.detached else quotes[:-1]))
        new["turn"], new["last_quote"] = last["turn"] + total(opens), quotes[1:]
        return self._with(_values=self._values.extended(new))

    def to_state(self) -> dict[str, Any]:
        # The running totals go on from the last record, so a removed one keeps those.
        return {
            name: self.values[name]
            if name in _TOTALS
            else blanked(self.values[name], self.removed, 0)
            for name in RECORD.names or ()
        }

    def from_state(self, state: dict[str, Any], n_rows: int) -> Self:
        fields = {
            name: Array(RECORD[name].base, n_rows, *RECORD[name].shape).check(state[name], name)
            for name in RECORD.names or ()
        }
        records = np.zeros(n_rows, RECORD)
        for name, values in fields.items():
            records[name] = values
        return super().from_state({"values": records}, n_rows)
