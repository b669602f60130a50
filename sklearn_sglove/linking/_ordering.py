"""An order of a table's rows and columns that depends on their content alone.

Whatever is then done in that order, with a seeded generator, gives the same clusters however the
table was shuffled.
"""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_sglove._tables import Key, Table, cells, map_cells, text_of


def column_order(table: Table, columns: Sequence[Key]) -> list[Key]:
    """Return the columns, sorted by a digest of their cells."""
    return sorted(columns, key=lambda key: (int(table.derive(_hashes, key).sum()), str(key)))


def row_order(table: Table, columns: Sequence[Key]) -> np.ndarray:
    """Return the rows, sorted by a digest of these columns. Any first few are a random sample."""
    digests = np.zeros(len(table), np.uint64)
    for key in columns:
        digests = _spread(digests + table.derive(_hashes, key))
    return np.argsort(digests, kind="stable").astype(np.int64)


def _hashes(table: Table, key: Key) -> np.ndarray:
    return _spread(np.array(map_cells(_checksum, cells(table.as_given(key))), np.uint64))


def _checksum(cell: Any) -> int:
    return zlib.crc32(
        (cell if type(cell) is str else text_of(cell)).encode("utf-8", "surrogatepass")
    )


def _spread(values: np.ndarray) -> np.ndarray:
    values = (values ^ values >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return values ^ values >> np.uint64(29)
