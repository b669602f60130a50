"""Bring the schemas, pair features, clusterers and streams of earlier releases up to date."""

from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_sglove._storage._migrations._steps import State, make, migration


@migration("Schema", 1)
def _schema(state: State) -> State:
    """Version 1 read each cell on its own, and at most knew a column's type and pattern."""
    forms = state.pop("forms", None)
    if forms is None and (state.get("names") or state["n_columns"] <= 256):
        forms = [""] * state["n_columns"]
    return state | {"columns": forms and list(map(_column, forms)), "from_column": False}


def _column(form: str) -> Any:
    held, _, pattern = form.partition(":")
    order = {"%d": "dmy", "%m": "mdy"}.get(pattern[:2], "")
    read = make(
        "ColumnFormat", 1, kind="mixed", decimal=".", order=order, first_year=1936, names=()
    )
    return make("SchemaColumn", 1, format=read, type=held, pattern=pattern)


def _with_date_orders(state: State) -> State:
    """Move the order of day and month from the pair features inside `state` to its schema."""
    schema = state["schema"]
    columns = schema.columns and list(schema.columns)
    for kind, feature in getattr(state, "parts", ()):
        if kind in ("Fields", "Nearest") and columns:
            for key, is_day_first in zip(
                feature.get("columns", ()), feature.get("day_first", ()), strict=True
            ):
                k = schema.blank().position(key)
                read = replace(columns[k].format, order="dmy" if is_day_first else "mdy")
                columns[k] = replace(columns[k], format=read)
    return state | {"schema": replace(schema, columns=columns)}


# Version 1 of a chat's history has 20 fields, or 21 if its times are in the channel's pace.
_N_FIELDS, _SPEAKER, _TIME = 20, 0, 3
_NO_SPEAKER = -(2**63)


def _without_date_orders(state: State) -> State:
    """They are in the schema now."""
    state.pop("day_first", None)
    return state


@migration("Fields", 1)
def _fields(state: State) -> State:
    """Version 1 took a small table for part of the fitted one, and its weights expect that."""
    least = {"least_rows": state["n_rows"]} if "n_rows" in state else {}
    return _without_date_orders(state) | least


@migration("Nearest", 1)
def _nearest(state: State) -> State:
    """Version 1 read any cell as text, with all its 1,000 characters. Its weights expect that."""
    state["params"] = {"by": "text"} | state["params"]
    return _without_date_orders(state) | ({"cell_length": 1000} if "weights" in state else {})


@migration("Auto", 1)
def _auto(state: State) -> State:
    """Version 1 found no common values, and at first no placeholders. Its weights expect that."""
    state["params"] = {"discount_common": False} | state["params"]
    return {"texts": [], "codes": [], "common": None} | state if "features" in state else state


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


@migration("LinkModel", 1)
def _link_model(state: State) -> State:
    """The first release did not calibrate the probabilities of clusters."""
    return {"sharpness": 1.0, "chance": None} | state


@migration("Training", 1)
def _training(state: State) -> State:
    """The hidden layer was in the `Fitted` around this, whose step puts it here."""
    return state | {"layer": np.zeros_like(state["layer_squares"])}


@migration("Fitted", 1)
def _fitted(state: State) -> State:
    state = _with_date_orders(state)
    state["candidates"], state["cannot_link"] = state.pop("keys"), state.pop("vetoes")
    training, layer = state["training"], state.pop("layer")
    return state | {"training": make("Training", 2, **vars(training) | {"layer": layer})}


@migration("Engine", 1)
def _engine(state: State) -> State:
    state["cannot_link"] = state.pop("vetoes")
    return state


@migration("ClusterStream", 1)
def _stream(state: State) -> State:
    state = _with_date_orders(state)
    state["state"] = state.pop("document")
    return state


@migration("LeftLinkClusterer", 1)
def _left_link_clusterer(state: State) -> State:
    """The first release did not average the weights, and kept no answers."""
    state["params"] = {"average": False} | state["params"]
    return {"answers": np.empty((3, 0), np.int64)} | state if "fitted" in state else state


@migration("RecordLinker", 1)
def _record_linker(state: State) -> State:
    """The curvature was kept in a `Training`, in the place of its sums of squared gradients.

    The linker stays the linear model that it was. It has no network, whose scale could be learned.
    """
    if "fitted" not in state:
        return state
    fitted = state["fitted"]
    curvature = fitted.training.squares
    precision = np.insert(curvature, -1, 1e12)
    n = len(curvature) - 1
    no_examples = {"values": np.empty((n, 0), np.float32), "same": np.empty(0, bool)}
    certainty = make(
        "Certainty",
        1,
        centre=np.zeros(n),
        precision=precision,
        change=np.zeros(n + 1),
        **no_examples,
    )
    return state | {"fitted": replace(fitted, training=certainty), "margin": 2.0}


@migration("Clusters", 1)
def _clusters(state: State) -> State:
    """Version 1 did not note which rows a merged cluster had. Any of the larger one's may have."""
    labels, retired, former = state["labels"], dict(state["retired"].tolist()), []
    for label in set(state["named_labels"].tolist()).intersection(retired):
        kept = label
        for _ in retired:
            kept = retired.get(kept, kept)
        former += [(row, label) for row in np.flatnonzero(labels == kept)]
    return state | {"former": np.array(former, np.int64).reshape(-1, 2)}


@migration("LinkLayout", 1)
def _link_layout(state: State) -> State:
    """Version 1 took each file to have no duplicates of its own, unless it was told otherwise."""
    duplicates = ("found" if state["by_file"] else "none") if state.pop("one_per_source") else "any"
    return state | {"duplicates": duplicates, "key": None, "renames": {}, "must_agree": []}


@migration("LinkState", 1)
def _link_state(state: State) -> State:
    """Version 1 held a stream, and was none. It had no keys, and kept no answers."""
    stream, pinned = state.pop("stream")._split_state()[0], state.pop("pinned")
    held = stream["state"]
    clusters = held.clusters.with_given(np.arange(len(pinned)), pinned)
    return {
        **stream,
        "state": replace(held, clusters=clusters),
        "first_prefixed": 0 if state.pop("prefix") else 2**62,
        "keys": [""] * len(pinned),
        "fits": np.full(len(pinned), -1, np.int64),
        "certainty": None,
        "answers": np.empty((3, 0), np.int64),
    } | state
