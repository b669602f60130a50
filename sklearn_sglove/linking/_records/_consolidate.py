"""`consolidate`: make one row of each cluster's rows."""

from typing import Any

import numpy as np

from sklearn_sglove._tables import (
    Key,
    Table,
    cells,
    factorize,
    factorize_labels,
    frame_library,
    gather_frame,
    keys,
    make_frame,
    map_cells,
    numbers,
    objects,
    text_of,
    unused_name,
    without_placeholders,
)
from sklearn_sglove.linking._stream._state import check_length


def consolidate(frame: Any, labels: Any, *, latest: Key | None = None) -> Any:
    """Return one row for each cluster, made of the best of its rows' cells.

    Each cell is the commonest value in its cluster that is not missing. Values that differ only in
    case, or in how a number or a date is spelled, count as one, and their commonest spelling is
    taken. In a tie, the earlier row wins. Placeholders such as "N/A" are missing.

    Parameters
    ----------
    frame : data frame or list of dicts
        The rows, from pandas, polars or pyarrow. A Series or a list of strings is one column.
    labels : array-like of shape (n_rows,)
        The cluster of each row, such as ``labels_``. A row with -1, None, NaN or "" stays alone.
    latest : str or int, default=None
        A column of dates or numbers. Each cell is then the newest value that is not missing.

    Returns
    -------
    merged : data frame
        From the library of `frame`, or else from pandas, with the clusters in order of first
        appearance. The column ``cluster`` has the label, the columns of `frame` keep their types,
        and ``size`` counts the rows. If `frame` uses one of these two names for something else,
        ours is ``new_cluster`` or ``new_size``.

    Examples
    --------
    >>> from sklearn_sglove import consolidate
    >>> shops = [
    ...     {"name": "ALDER BOOKS", "phone": "N/A", "seen": "2024-05-01"},
    ...     {"name": "Birch Cafe", "phone": None, "seen": "2023-01-15"},
    ...     {"name": "Alder Books Ltd", "phone": "0113 496 0182", "seen": "2022-11-30"},
    ... ]
    >>> consolidate(shops, [7, 8, 7], latest="seen")[["cluster", "name", "phone", "size"]][:1]
       cluster         name          phone  size
    0        7  ALDER BOOKS  0113 496 0182     2
    """
    table, (codes, distinct) = Table.read(frame), factorize_labels(labels, "labels")
    check_length(codes, len(table), "labels")
    clusters = factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    newness = None
    if latest is not None:
        newness = np.nan_to_num(numbers(without_placeholders(table, [latest]), latest), nan=-np.inf)
    chosen = [choose_rows(table, k, clusters, newness) for k in range(table.n_columns)]

    names = list(map(str, table.keys()))
    size = {unused_name("size", names): np.bincount(clusters)}
    # A frame's column has one type.
    distinct = distinct if len(set(map(type, distinct))) < 2 else list(map(text_of, distinct))
    # The code -1 picks the last entry.
    ids = objects([*distinct, -1 if all(type(each) is int for each in distinct) else None])[codes]
    label = {unused_name("cluster", names): ids[np.unique(clusters, return_index=True)[1]].tolist()}
    if "cluster" in names and cells(table.column("cluster")) == ids.tolist():
        label = {}
    if table.library is None or table.from_column:
        columns = {name: table.column(k) for k, name in enumerate(names)}
        frame = make_frame(frame_library("consolidate", table.library), columns)
    return gather_frame(frame, chosen, label, size)


def choose_rows(
    table: Table, key: Key, clusters: np.ndarray, newness: np.ndarray | None = None
) -> np.ndarray:
    """Return for each cluster, numbered from 0, the row whose cell in a column stands for it."""
    spell = table.format(key).spell
    values = map_cells(
        lambda cell: " ".join(spell(cell).casefold().split()), cells(table.column(key))
    )
    codes, distinct = factorize(values)
    is_missing = np.array([not value for value in distinct])[codes]
    written = np.unique(keys(table, key), return_inverse=True)[1]

    def among_its_cluster(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return how many of each row's cluster have its code, and the first that has."""
        _, first, inverse, counts = np.unique(
            clusters << 32 | codes, return_index=True, return_inverse=True, return_counts=True
        )
        return counts[inverse], first[inverse]

    (n_equal, first_equal), (n_alike, _) = among_its_cluster(codes), among_its_cluster(written)
    age = np.zeros(len(clusters)) if newness is None else -newness
    order = np.lexsort((-n_alike, first_equal, -n_equal, age, is_missing, clusters))
    return order[np.diff(clusters[order], prepend=-1) != 0]
