"""Find the columns that a feature's parameters refer to, and name them in its outputs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_sglove._tables import Key, Table

COLUMN = [str, int, np.integer]
COLUMNS = [*COLUMN, "array-like", None]


def find_column(table: Table, key: Key) -> Key:
    """Return a column's name where it has one, so that later tables may have another order."""
    return table.keys()[table.position(key)]


def is_one_column(columns: Any) -> bool:
    """Return whether `columns` is a name or position, and not a list of them."""
    return isinstance(columns, str | int | np.integer)


def find_columns(table: Table, columns: Any) -> Sequence[Key]:
    """Apply `find_column` to one column, to a list of them, or for None to all unreserved."""
    if columns is None:
        found = table.keys()
        if table.reserved is not None:
            found = [*found[: table.reserved], *found[table.reserved + 1 :]]
    else:
        found = [
            find_column(table, key) for key in ([columns] if is_one_column(columns) else columns)
        ]
    if not found:
        raise ValueError("A pair feature was given no columns. It needs at least one.")
    return found


def label(*columns: Key) -> str:
    """Return how output names refer to columns."""
    if len(columns) > 4:
        return f"{label(columns[0])}..{label(columns[-1])}"
    return ",".join(key if isinstance(key, str) else f"x{key}" for key in dict.fromkeys(columns))
