"""Read rows, groups and cluster ids, and check them against what a model was fitted on."""

from typing import Any, NamedTuple

import numpy as np

from sklearn_sglove._frames import Table, factorize
from sklearn_sglove.linking._document import Ids


class Schema(NamedTuple):
    """The columns of the table that a model was fitted on."""

    n_columns: int
    names: list[str] | None
    group_column: str | int | None

    @classmethod
    def of(cls, table: Table, group_column: str | int | None) -> "Schema":
        """Describe `table`. A group column that has a name is from now on found by it."""
        if group_column is not None and table.names and not isinstance(group_column, str):
            group_column = table.names[table.position(group_column)]
        return cls(table.n_columns, table.names, group_column)

    def read(self, X: Any) -> Table:
        """Return `X` as a table. With names, any order will do, and unused columns may go."""
        table = Table.read(X)
        if self.names is not None and table.names is not None:
            return table
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X has {table.n_columns} features, but LeftLinkClusterer is expecting "
                f"{self.n_columns} features as input."
            )
        if self.names is not None:
            raise ValueError(
                f"X has no column names, but the model was fitted on the columns {self.names}. "
                "Pass a data frame or dicts."
            )
        return table


class Grouping(NamedTuple):
    """Rows sorted by group: document ``k`` is the rows ``order[bounds[k]:bounds[k + 1]]``."""

    order: np.ndarray
    bounds: np.ndarray

    @classmethod
    def from_codes(cls, codes: np.ndarray) -> "Grouping":
        """Sort rows by their group's code, and keep their order within a group."""
        return cls(np.argsort(codes, kind="stable"), np.append(0, np.bincount(codes).cumsum()))

    def spans(self) -> list[tuple[int, int]]:
        """Return where each document starts and stops among the sorted rows."""
        return list(zip(self.bounds[:-1].tolist(), self.bounds[1:].tolist(), strict=True))

    def merge(self, labels: list[np.ndarray]) -> np.ndarray:
        """Return the documents' labels in the rows' own order, with none shared between two."""
        merged = np.empty(len(self.order), dtype=np.int64)
        used = 0
        for (start, stop), local in zip(self.spans(), labels, strict=True):
            codes, distinct = factorize(local)
            merged[self.order[start:stop]] = used + codes
            used += len(distinct)
        return merged


def read_ids(values: Any, n_rows: int, name: str) -> Ids:
    """Return one id, or none, for each of `n_rows` rows."""
    ids = Ids(*factorize(values, name))
    if len(ids.codes) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(ids.codes)}."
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
