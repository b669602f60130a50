"""Read columns as numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_sglove._tables._table import Key, Table
from sklearn_sglove._tables._values import NUMBERS, TIMES, is_blank, seconds


def _number(value: Any, key: Key) -> float:
    if type(value) in (float, int):
        return value
    if is_blank(value):
        return np.nan
    if isinstance(value, TIMES):
        return seconds(value)
    if isinstance(value, NUMBERS):
        return float(value)
    raise ValueError(
        f"Column {key!r} must hold numbers or times, but it holds {value!r:.60}. "
        "Convert the column, as pandas.to_datetime and pandas.to_numeric do, or compare it with "
        "Same or Similarity."
    )


def numbers(table: Table, key: Key) -> np.ndarray:
    """Return a column as float64, with times in seconds and NaN for missing values.

    The array must not be changed.
    """
    return table.derive(_numbers, key)


def _numbers(table: Table, key: Key) -> np.ndarray:
    column = table.column(key)
    if column.dtype.kind in "mM":
        values = column.astype(f"{column.dtype.kind}8[us]").view(np.int64) / 1e6
        values[np.isnat(column)] = np.nan
    elif column.dtype.kind in "biuf":
        values = column.astype(np.float64)
    else:
        values = np.array([_number(value, key) for value in column.tolist()], dtype=np.float64)
    if column.dtype.kind in "fO" and np.isinf(values).any():
        raise _infinity(key)
    return values


def _infinity(key: Key) -> ValueError:
    return ValueError(f"Column {key!r} contains infinity. Use NaN for a missing value.")


def number_matrix(table: Table, columns: Sequence[Key]) -> np.ndarray:
    """Return `numbers` of several columns, as a new C-ordered array."""
    if not table.is_numeric_matrix:
        values = np.empty((len(table), len(columns)))
        for position, key in enumerate(columns):
            values[:, position] = _numbers(table, key)
        return values
    matrix = table.matrix(columns)
    values = np.array(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64, order="C")
    if np.isinf(values).any():
        raise _infinity(columns[int(np.isinf(values).any(axis=0).argmax())])
    return values
