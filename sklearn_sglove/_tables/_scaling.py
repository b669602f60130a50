"""Put numbers on a common scale, judged from a sample of the rows."""

from typing import Any

import numpy as np

from sklearn_sglove._tables._table import Table


def sample(table: Table, size: int) -> Table:
    """Return at most `size` rows, drawn at random, but the same on every call."""
    if len(table) <= size:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), size, replace=False)))


def center_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, with NaN left out and outliers drawn in."""
    center, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    for position, column in enumerate(values.T):
        column = np.sort(column[~np.isnan(column)])
        if not column.size:
            continue
        low, high = column[len(column) // 100], column[-1 - len(column) // 100]
        if column[0] == column[-1]:
            center[position] = low
            continue
        if low < high:
            column = column.clip(low, high)
        # Squares of the values themselves could overflow.
        size = np.abs(column).max()
        center[position] = (column / size).mean() * size
        scale[position] = (column / size).std() * size or 1.0
    return center, scale


def standardize(values: np.ndarray, center: Any, scale: Any, limit: float) -> np.ndarray:
    """Return standard scores of at most `limit` in size, as float32."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((values - center) / scale, -limit), limit).astype(np.float32)
