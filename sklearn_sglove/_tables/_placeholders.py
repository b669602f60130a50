"""Read the placeholders in a table as missing values."""

from collections.abc import Iterable

import numpy as np

from sklearn_sglove._tables._columns import objects
from sklearn_sglove._tables._spellings import is_placeholder
from sklearn_sglove._tables._table import Key, Table
from sklearn_sglove._tables._values import NUMBERS, cells

# What a phone number or a postcode of nothing but nines is, once it has been read as a number.
_NINES = [10**digits - 1 for digits in range(5, 16)]


def without_placeholders(table: Table, columns: Iterable[Key], codes: Iterable[Key] = ()) -> Table:
    """Return the table with None for texts such as "N/A" in `columns`, and for 99999 in `codes`."""
    for find, searched in (_placeholders, columns), (_nines, codes):
        changed = {}
        for key in searched:
            if len(rows := table.derive(find, key)):
                changed[key] = objects(cells(table.column(key)))
                changed[key][rows] = None
        table = table.with_columns(changed)
    return table


def _placeholders(table: Table, key: Key) -> list[int] | np.ndarray:
    column = table.column(key)
    if column.dtype.kind not in "OUT":
        return []
    return [
        row
        for row, cell in enumerate(column.tolist())
        if isinstance(cell, str) and cell and is_placeholder(cell)
    ]


def _nines(table: Table, key: Key) -> list[int] | np.ndarray:
    column = table.column(key)
    if column.dtype.kind in "iuf":
        return np.flatnonzero(np.isin(column.astype(np.float64), _NINES))
    return [
        row
        for row, cell in enumerate(column.tolist())
        if isinstance(cell, NUMBERS) and cell in _NINES
    ]
