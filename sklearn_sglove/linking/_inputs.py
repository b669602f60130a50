"""Read the groups and the cluster ids that come with a table."""

from typing import Any

import numpy as np

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import Table, factorize
from sklearn_sglove.linking._state._clusters import Ids

_MARKS = frozenset({-1, "-1", ""})


def read_ids(values: Any, n_rows: int, name: str) -> Ids:
    """Return one id, or none, for each of `n_rows` rows."""
    ids = Ids(*factorize(values, name))
    if len(ids.codes) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(ids.codes)}."
        )
    return ids


def read_given_ids(values: Any, n_rows: int, name: str) -> Ids:
    """Do as `read_ids`, for ids that make clusters. Warn of one that may mean "not labelled"."""
    ids = read_ids(values, n_rows, name)
    if marks := sorted(map(repr, _MARKS.intersection(ids.values)), reverse=True):
        warn(
            f"{name} holds {' and '.join(marks)}, and all rows with such an id form one cluster. "
            "If it means that a row has no label, or came from peek or predict and means a new "
            "cluster, pass None for those rows."
        )
    return ids


def has_column(table: Table, column: str | int) -> bool:
    """Return whether the table has a column of this name or position."""
    return column in (table.names or ()) if isinstance(column, str) else column < table.n_columns


def read_groups(table: Table, groups: Any, column: str | int | None) -> np.ndarray | None:
    """Return each row's group as a code, or None where neither source gives groups."""
    sources = [] if groups is None else [read_ids(groups, len(table), "groups").codes]
    if column is not None and has_column(table, column):
        sources.append(factorize(table.column(column), "group_column")[0])
    if not sources:
        return None
    for codes in sources:
        if (codes < 0).any():
            raise ValueError(
                f"Row {codes.argmin()} has no group. Give every row a group, or pass the rows "
                "without one in a call of their own."
            )
    if not np.array_equal(sources[0], sources[-1]):
        raise ValueError(
            f"`groups` and the group_column {column!r} disagree, first at row "
            f"{(sources[0] != sources[-1]).argmax()}. Make them agree, or give only one."
        )
    return sources[0]
