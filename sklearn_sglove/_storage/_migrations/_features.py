"""Bring the stored pair features of earlier releases up to date."""

import numpy as np

from sklearn_sglove._storage._migrations._steps import State, migration

# Version 1 of a chat's history has 20 fields, or 21 if its times are in the channel's pace.
_N_FIELDS, _SPEAKER, _TIME = 20, 0, 3
_NO_SPEAKER = -(2**63)


@migration("Fields", 1)
@migration("Nearest", 1)
def _without_date_orders(state: State) -> State:
    """They are in the schema now."""
    state.pop("day_first", None)
    return state


@migration("Auto", 1)
def _auto(state: State) -> State:
    """The first release looked for placeholders in no column, and its weights expect that."""
    return {"texts": [], "codes": []} | state if "features" in state else state


@migration("Chat", 1)
def _chat(state: State) -> State:
    """Version 1 could keep the pace of its training rows. Now it follows each channel's own."""
    state["params"].pop("adapts", None)
    state.pop("pace", None)
    return {"time_is_optional": False} | state if "reader" in state else state


@migration("ChatReader", 1)
def _chat_reader(state: State) -> State:
    """Version 1 could be limited to the names of IRC, which are read as they were."""
    state.pop("reads_mentions", None)
    return {"filler_count": 0} | state


@migration("Rows", 1)
def _rows(state: State) -> State:
    """Only a chat's history has changed. No other store has an array named "rows"."""
    stores = [
        {"rows": _with_clock(store["rows"])}
        if "rows" in store and np.shape(store["rows"])[1:] == (_N_FIELDS,)
        else store
        for store in state["stores"]
    ]
    return state | {"stores": stores}


def _with_clock(rows: np.ndarray) -> np.ndarray:
    """Move the messages' times to a new last field, and put a clock in paces where they were."""
    rows = np.column_stack([rows, rows[:, _TIME]])
    clock, times = rows.view(np.float64)[:, _TIME], rows.view(np.float64)[:, -1]
    # A removed message has no speaker, and the time 0.
    times[(rows[:, _SPEAKER] == _NO_SPEAKER) & (times == 0)] = np.nan
    known = times[~np.isnan(times)]
    lag = max(min(10, len(known) - 1), 1)
    spans = np.abs(known[lag:] - known[:-lag])
    pace = np.median(spans[spans > 0]) * 10 / lag if spans.any() else 1.0
    # Later messages add to the last clock, so it is 0 to lose no precision.
    clock[:] = (times - known[-1]) / max(pace, 1e-100) if len(known) else np.nan
    return rows
