"""A table's columns as the pair features read them: as numbers, keys or spellings.

Each is computed once for a table, and must not be changed.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables._cells import (
    FRACTION_SALT,
    MISSING,
    NUMBERS,
    TIMES,
    KeyCache,
    cells,
    is_blank,
    key_of,
    map_cells,
    objects,
    seconds,
    short_float,
    text_of,
)
from sklearn_sglove._tables._column_format import Ambiguous, ColumnFormat
from sklearn_sglove._tables._table import Key, Table

_CONVERT = "Convert the column, as pandas.to_datetime and pandas.to_numeric do"


def texts_of(table: Table, key: Key, rows: slice = slice(None)) -> list[str]:
    """Return the cells as they are written, with an empty text for a null."""
    return [cell if type(cell) is str else text_of(cell) for cell in cells(table.column(key)[rows])]


def objects_of(table: Table, key: Key) -> np.ndarray:
    """Return the cells as Python objects, with None for a blank."""
    return objects(None if is_blank(cell) else cell for cell in cells(table.column(key)))


def spellings(table: Table, key: Key) -> np.ndarray:
    """Return each cell as a `str` that equal values share. It is empty where one is missing."""
    return table.derive(_spellings, key)


def reordered(table: Table, order: np.ndarray) -> Table:
    """Return the rows in another order, without having to spell their cells again."""
    return table.reorder(order, _spellings)


def _spellings(table: Table, key: Key) -> np.ndarray:
    column = table.as_given(key)
    column_format, values = table.format(key), cells(column)
    # A mixed column respells only the usual forms of a number.
    if column.dtype == np.float32 and column_format.kind != "mixed":
        values = map_cells(short_float, values)
    texts, doubt = _read(column_format, values, lambda found: found.spell)
    if doubt:
        warn(f"{doubt.explain(key)} Such cells are compared as they are written. {_CONVERT}.")
    return objects(texts)


def _read(
    column_format: ColumnFormat, values: list[Any], reader: Callable[[ColumnFormat], Any]
) -> tuple[list[Any], Ambiguous | None]:
    """Return what a method of the format makes of each value, and the first ambiguous one."""
    results = map_cells(reader(column_format), values)
    if Ambiguous not in set(map(type, results)):
        return results, None
    if (settled := column_format.settled_by(values)) != column_format:
        return _read(settled, values, reader)
    return results, next(result for result in results if type(result) is Ambiguous)


def without_placeholders(table: Table, columns: Iterable[Key], codes: Iterable[Key] = ()) -> Table:
    """Return the table with None for texts such as "N/A" in `columns`, and for 99999 in `codes`."""
    for find, searched in (_missing_texts, columns), (_missing_numbers, codes):
        changed = {}
        for key in searched:
            if len(rows := table.derive(find, key)):
                changed[key] = objects(cells(table.column(key)))
                changed[key][rows] = None
        table = table.with_columns(changed)
    return table


def _missing_texts(table: Table, key: Key) -> list[int]:
    return _missing(table, key, str) if table.column(key).dtype.kind in "OUT" else []


def _missing_numbers(table: Table, key: Key) -> list[int]:
    return _missing(table, key, NUMBERS)


def _missing(table: Table, key: Key, types: Any) -> list[int]:
    is_missing, values = table.format(key).is_missing, cells(table.column(key))
    found = map_cells(lambda v: isinstance(v, types) and is_missing(v) and not is_blank(v), values)
    return [row for row, is_found in enumerate(found) if is_found]


def numbers(table: Table, key: Key) -> np.ndarray:
    """Return a column as float64, with times in seconds and NaN for missing values."""
    return table.derive(_numbers, key)


def _numbers(table: Table, key: Key) -> np.ndarray:
    column = table.column(key)
    if column.dtype.kind in "mM":
        values = column.astype(f"{column.dtype.kind}8[us]").view(np.int64) / 1e6
        values[np.isnat(column)] = np.nan
    elif column.dtype.kind in "biuf":
        values = column.astype(np.float64)
    else:
        listed = column.tolist()
        if any(isinstance(cell, str) for cell in listed):
            listed, doubt = _read(table.format(key), listed, lambda found: found.value_of)
            if doubt:
                raise ValueError(f"{doubt.explain(key)} {_CONVERT}.")
        values = np.array([_number(value, key) for value in listed], dtype=np.float64)
    if column.dtype.kind in "fO" and np.isinf(values).any():
        raise _infinity(key)
    return values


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
        f"{_CONVERT}, or compare it with Same or Similarity."
    )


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


def keys(table: Table, key: Key) -> np.ndarray:
    """Return `key_of` each value of a column."""
    return table.derive(_keys, key)


def _keys(table: Table, key: Key) -> np.ndarray:
    column = table.column(key)
    if len(column) > 16 and column.dtype.kind in "biufmM":
        values = numbers(table, key) if column.dtype.kind in "mM" else column
        if values.dtype.kind == "f":
            values = values.astype(np.float64)
            result = values.view(np.int64) ^ FRACTION_SALT
            result[np.isnan(values)] = MISSING
            huge = np.abs(values) >= 2.0**63
            whole = (values == np.floor(values)) & ~huge
            result[whole] = values[whole]
        else:
            result = values.astype(np.int64)
            huge = result < 0 if values.dtype.kind == "u" else result == MISSING
        result[huge] = [key_of(value) for value in values[huge].tolist()]
        return result
    return np.array(KeyCache().keys_of(cells(column)), dtype=np.int64)


def joint_keys(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return one key for each row's keys in several columns. It is missing if any of them is."""
    if len(parts) == 1:
        return parts[0]
    mixed = np.full(len(parts[0]), FRACTION_SALT, np.uint64)
    for part in parts:
        # SplitMix64's finaliser: small integers are their own keys, and must not cancel.
        mixed += part.view(np.uint64)
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed ^= mixed >> np.uint64(31)
    return np.where(np.any([part == MISSING for part in parts], 0), MISSING, mixed.view(np.int64))
