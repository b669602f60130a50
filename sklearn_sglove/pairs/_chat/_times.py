"""Read the times of chat messages, which exports often hold as text."""

import datetime as dt
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from sklearn_sglove._tables import Key, Table, cells, numbers, objects

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)


def read_times(table: Table, key: Key) -> np.ndarray:
    """Return a column as `numbers` does, where a cell may also be ISO 8601 or a number as text."""
    column = table.column(key)
    if column.dtype.kind in "OUT":
        values = cells(column)
        if any(isinstance(cell, str) for cell in values):
            table = table.with_columns({key: objects(list(map(_parsed, values)))})
    return numbers(table, key)


def _parsed(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if _NUMBER.fullmatch(text):
        return float(text)
    with suppress(ValueError):
        return dt.datetime.fromisoformat(text.replace(" UTC", "Z"))
    return text


def warn_if_newest_first(times: np.ndarray) -> None:
    """Warn if nearly every message is older than the one before it."""
    if len(times) > 5:
        steps = np.diff(times)
        if (steps < 0).sum() >= max(9 * (steps > 0).sum(), 5):
            message = "The messages are newest first, but must be oldest first. Sort them by time."
            warnings.warn(message, UserWarning, stacklevel=2)


def fixed_pace(times: np.ndarray) -> float:
    """Return the time that ten messages usually take."""
    times = times[~np.isnan(times)]
    lag = max(min(10, len(times) - 1), 1)
    spans = np.abs(times[lag:] - times[:-lag])
    return max(float(np.median(spans[spans > 0])), 1e-100) if spans.any() else 1.0
