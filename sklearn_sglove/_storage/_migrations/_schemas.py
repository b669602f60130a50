"""Bring the stored schemas of earlier releases up to date."""

from dataclasses import replace
from typing import Any

from sklearn_sglove._storage._migrations._steps import State, make, migration


@migration("Schema", 1)
def _schema(state: State) -> State:
    """Version 1 read each cell on its own, and at most knew a column's type and pattern."""
    forms = state.pop("forms", None)
    if forms is None and (state.get("names") or state["n_columns"] <= 256):
        forms = [""] * state["n_columns"]
    return state | {"columns": forms and list(map(_column, forms))}


def _column(form: str) -> Any:
    held, _, pattern = form.partition(":")
    order = {"%d": "dmy", "%m": "mdy"}.get(pattern[:2], "")
    read = make(
        "ColumnFormat", 1, kind="mixed", decimal=".", order=order, first_year=1936, names=()
    )
    return make("SchemaColumn", 1, format=read, type=held, pattern=pattern)


def with_date_orders(state: State) -> State:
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
