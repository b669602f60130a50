"""The columns that a model was fitted on, against which later rows are checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, ClassVar

from sklearn_sglove._runtime import warn
from sklearn_sglove._storage import Maybe, Stored, require, stored
from sklearn_sglove._tables import Key, Table
from sklearn_sglove.linking._forms import form_of, in_form, is_form

# A matrix that is wider holds vectors, and not the fields of records.
_MAX_FIELDS = 256


@stored("Schema")
@dataclass(frozen=True)
class Schema(Stored):
    """The number and names of the columns, and the estimator that messages name.

    With `forms`, a cell that arrives as text, a number or a date is converted to what its column
    held in training. Without, cells are left as they come.
    """

    n_columns: int
    names: list[str] | None
    owner: str
    forms: list[str] | None = None

    _fields: ClassVar[dict[str, Any]] = {
        "n_columns": int,
        "names": Maybe(list),
        "owner": str,
        "forms": Maybe(list),
    }

    @classmethod
    def with_forms(cls, table: Table, owner: str) -> "Schema":
        """Return the schema of the training rows, with the form of each column."""
        is_vectors = table.is_sparse or (table.is_numeric_matrix and table.n_columns > _MAX_FIELDS)
        forms = None if is_vectors else [form_of(table.column(key)) for key in table.keys()]  # noqa: SIM118
        return cls(table.n_columns, table.names, owner, forms)

    def _complete(self) -> None:
        require(self.names is None or len(self.names) == self.n_columns, "names do not fit")
        if self.forms is not None:
            fits = len(self.forms) == self.n_columns and all(map(is_form, self.forms))
            require(fits, "the forms do not fit the columns")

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
        table = self._checked(Table.read(X), group_column)
        if self.forms is None or (table.is_numeric_matrix and set(self.forms) <= {"", "number"}):
            return table
        present, changed = set(table.names or ()), {}
        columns: Sequence[Key] = self.names or range(self.n_columns)
        for key, form in zip(columns, self.forms, strict=True):
            # Groups are only ever compared within one call.
            if key != group_column and (self.names is None or key in present):
                column = table.column(key)
                if (converted := in_form(column, form, key)) is not column:
                    changed[key] = converted
        return table.with_columns(changed)

    def _checked(self, table: Table, group_column: Key | None) -> Table:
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
            warn(f"{message} Check their spelling, or give None for a missing value.")
        return table.with_blank_columns(absent)
