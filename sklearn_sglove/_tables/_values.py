"""Say what a cell holds, so that the answer never depends on the dtype of its column."""

import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from sklearn_sglove._tables._labels import is_missing

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
TIMES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
NUMBERS: Any = (Real, Decimal, np.bool_)
_EPOCH = dt.datetime(1970, 1, 1)
_Result = TypeVar("_Result")


def is_blank(value: Any) -> bool:
    """Return whether a cell holds no value."""
    if isinstance(value, str):
        return not value
    return is_missing(value)


def cells(column: np.ndarray) -> list[Any]:
    """Return a column's values as Python objects, except times, which `tolist` makes integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def map_cells(function: Callable[[Any], _Result], values: list[Any]) -> list[_Result]:
    """Apply a function that gives equal values equal results, once for each where many repeat."""
    try:
        if 2 * len(set(values[:20_000])) > len(values[:20_000]):
            return list(map(function, values))
        results = {value: function(value) for value in dict.fromkeys(values)}
    except TypeError:
        # Python cannot hash one of them, such as a list.
        return list(map(function, values))
    return list(map(results.__getitem__, values))


def kind_of(column: np.ndarray) -> str:
    """Return "number", "time", "text", "vector", "list", "empty" or "mixed"."""
    if column.dtype.kind in "biuf":
        return "empty" if np.isnan(column).all() else "number"
    present = [value for value in cells(column) if not is_blank(value)]
    types = set(map(type, present))
    if not types:
        return "empty"
    # Times come first, since numpy counts a timedelta among the integers.
    for kind, bases in ("time", TIMES), ("number", NUMBERS), ("text", str):
        if all(issubclass(type_, bases) for type_ in types):
            return kind
    if all(issubclass(type_, COLLECTIONS) for type_ in types):
        is_vector = len(set(map(len, present))) == 1 and all(
            isinstance(member, float | np.floating) for value in present[:20] for member in value
        )
        return "vector" if is_vector and len(present[0]) > 1 else "list"
    return "mixed"


def seconds(value: Any) -> float:
    """Return a time in seconds, to the microsecond. One without a zone counts as UTC."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(value.astype(f"{value.dtype.kind}8[us]").astype(np.int64)) / 1e6
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    if isinstance(value, dt.datetime):
        value = value - (_EPOCH if value.utcoffset() is None else _EPOCH.replace(tzinfo=dt.UTC))
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    return float((value.days * 86_400 + value.seconds) * 10**6 + value.microseconds) / 1e6
