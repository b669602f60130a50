"""The columns that a model was fitted on, against which later rows are checked."""

import warnings
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar

from sklearn_sglove._frames import Key, Table
from sklearn_sglove._storage import Maybe, Stored, require, stored


@stored("Schema")
@dataclass(frozen=True)
class Schema(Stored):
    """The number and names of the columns, and the estimator that messages name."""

    n_columns: int
    names: list[str] | None
    owner: str

    _fields: ClassVar[dict[str, Any]] = {"n_columns": int, "names": Maybe(list), "owner": str}

    def _complete(self) -> None:
        require(self.names is None or len(self.names) == self.n_columns, "names do not fit")

    def blank(self) -> Table:
        """Return a table of these columns, without rows."""
        return Table.blank(self.n_columns, self.names)

    def key(self, column: Key | None) -> Key | None:
        """Return a column's name where it has one, so that later tables may have another order."""
        if column is None or isinstance(column, str) or self.names is None:
            return column
        return self.names[self.blank().position(column)]

    def read(self, X: Any, group_column: Key | None = None) -> Table:
        """Return `X` as a table. With names, any order will do, and unused columns may go."""
        table = Table.read(X)
        if self.names is not None and table.names is not None:
            return self._completed(table, group_column) if table.from_dicts else table
        if table.n_columns != self.n_columns:
            raise ValueError(
                f"X has {table.n_columns} features, but {self.owner} is expecting "
                f"{self.n_columns} features as input."
            )
        if self.names is not None:
            raise ValueError(
                f"X has no column names, but the model was fitted on the columns {self.names}. "
                "Pass a data frame or dicts."
            )
        return table

    def _completed(self, table: Table, group_column: Key | None) -> Table:
        """Take a key that no dict has for a missing value, as one is that only some dicts lack."""
        known, present = self.names or [], table.names or []
        absent = [name for name in known if name not in present and name != group_column]
        if not absent:
            return table
        unknown = [name for name in present if name not in known]
        message = f"The rows lack the keys {absent[:10]}, and have the new keys {unknown[:10]}."
        if len(unknown) == len(present):
            raise ValueError(f"{message} Use the keys that the model was fitted on.")
        lacking = [name.casefold() for name in absent]
        if any(get_close_matches(name.casefold(), lacking, 1, 0.7) for name in unknown):
            warnings.warn(
                f"{message} Check their spelling, or give None for a missing value.", stacklevel=4
            )
        return table.with_blank_columns(absent)
