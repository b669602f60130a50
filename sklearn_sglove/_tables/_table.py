"""Rows from a frame, an array, a sparse matrix or dicts, as columns that keep their own types."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Protocol, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array

from sklearn_sglove._tables._column_format import ColumnFormat, sample_rows
from sklearn_sglove._tables._frames import (
    check_sparse,
    dict_labels,
    frame_columns,
    from_cells,
    is_dask_table,
    single_column,
)

Key = str | int
_Result = TypeVar("_Result")


class FittedColumn(Protocol):
    """What a table needs of the schema's record of one column."""

    @property
    def format(self) -> ColumnFormat:
        """How the cells are read."""

    def convert(self, column: np.ndarray, key: Key) -> np.ndarray:
        """Return the cells in the type that they had in the fit."""


class Table:
    """Rows in arrival order, held as separate columns or as one dense or sparse matrix.

    Casting a mixed frame to one array would round large integer ids, so nothing is cast.

    Attributes
    ----------
    names : list of str or None
        The names of the columns, where the input had any.
    library : str or None
        Where the input was a frame, the one of `LIBRARIES` that made it.
    reserved : int or None
        The position of a column that a feature reads only where it asks for it.
    from_dicts : bool
        Whether the input was a dict or a list of dicts, where a key may be left out.
    from_column : bool
        Whether the input was a series or flat strings, whose name need not be that of the fit.
    fitted : list
        For each column, what a `Schema` knows of it, or None. It is empty without a schema.
    """

    def __init__(
        self,
        data: Any,
        n_rows: int,
        names: list[str] | None = None,
        library: str | None = None,
        from_dicts: bool = False,
        from_column: bool = False,
    ) -> None:
        self._data = data
        self._n_rows = n_rows
        self.names = names
        self.library = library
        self.reserved: int | None = None
        self.fitted: Sequence[FittedColumn | None] = ()
        self.from_dicts = from_dicts
        self.from_column = from_column
        self._derived: dict[int, dict[Any, Any]] = {}
        self.n_columns: int = len(data) if isinstance(data, list) else data.shape[1]
        self._positions = {name: position for position, name in enumerate(names or ())}
        if names is not None and len(self._positions) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"X has several columns named {repeated!r}. Rename or drop some.")

    @classmethod
    def read(cls, X: Any) -> "Table":
        """Read a frame, a 2-D array, a sparse matrix, a list of rows, or a dict for one row.

        A series is one column, and so are strings in a flat list or array.
        """
        if isinstance(X, Table):
            return X
        if is_dask_table(X):
            raise TypeError(
                "Only RecordLinker's fit and fit_predict take a Dask table. Where it fits in "
                "memory, pass X.compute()."
            )
        if isinstance(X, Mapping) and not sp.issparse(X):
            X = [X]
        from_dicts, from_column, library = False, False, None
        labels: Sequence[Any] = ()
        if frame := frame_columns(X):
            library, labels, columns = frame
        elif isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
            from_dicts = True
            labels = dict_labels(X)
            columns = [from_cells([row.get(label) for row in X]) for label in labels]
        elif isinstance(X, list | tuple) and all(_is_row(row) for row in X):
            if len(widths := sorted({len(row) for row in X})) > 1:
                raise ValueError(
                    f"The rows of X have between {widths[0]} and {widths[-1]} cells. "
                    "Give each row every column, with None for a missing value."
                )
            columns = [from_cells(cells) for cells in zip(*X, strict=True)]
        elif single := single_column(X):
            from_column = True
            library, labels, columns = single
        else:
            matrix = check_array(
                check_sparse(X),
                accept_sparse="csr",
                dtype=None,
                ensure_all_finite=False,
                input_name="X",
            )
            return cls(matrix, matrix.shape[0])

        shape = (len(X), len(columns))
        if 0 in shape:
            what = "feature" if shape[0] else "sample"
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
        if any(column.dtype.kind == "c" for column in columns):
            raise ValueError("Complex data not supported. Use two columns of real numbers.")
        named = any(isinstance(label, str) for label in labels)
        names = [str(label) for label in labels] if named else None
        return cls(columns, shape[0], names, library, from_dicts, from_column)

    @classmethod
    def blank(cls, n_columns: int, names: Iterable[str] | None = None) -> "Table":
        """Return a table of object columns that has no rows."""
        columns = [np.empty(0, dtype=object) for _ in range(n_columns)]
        return cls(columns, 0, None if names is None else [str(name) for name in names])

    def __len__(self) -> int:
        return self._n_rows

    @property
    def is_sparse(self) -> bool:
        """Whether the rows are those of a sparse matrix."""
        return sp.issparse(self._data)

    @property
    def is_numeric_matrix(self) -> bool:
        """Whether the rows are those of one matrix of numbers, dense or sparse."""
        return not isinstance(self._data, list) and self._data.dtype.kind in "biuf"

    def keys(self) -> Sequence[Key]:
        """Return the name of each column, or its position where there are no names."""
        return range(self.n_columns) if self.names is None else self.names

    def has(self, key: Key) -> bool:
        """Tell whether there is a column of this name or position."""
        return key in self._positions if isinstance(key, str) else key < self.n_columns

    def position(self, key: Key) -> int:
        """Return where the column with this name or position stands."""
        if isinstance(key, str):
            if key in self._positions:
                return self._positions[key]
            if self.names is None:
                raise ValueError(
                    f"X has no column {key!r}, as it has no column names. "
                    "Pass a data frame or dicts, or refer to columns by position."
                )
            raise ValueError(f"X has no column {key!r}. Its columns are {self.names[:30]}.")
        if isinstance(key, bool) or not isinstance(key, Integral):
            raise TypeError(f"A column is given by its name or position, not by {key!r}.")
        if not -self.n_columns <= key < self.n_columns:
            raise ValueError(f"X has no column {key}: it has n_features={self.n_columns}.")
        return int(key) % self.n_columns

    def column(self, key: Key) -> np.ndarray:
        """Return one column as a 1-D array, of the type that it had in the fit."""
        return self.derive(_converted, key) if self.fitted else self.as_given(key)

    def as_given(self, key: Key) -> np.ndarray:
        """Return one column as a 1-D array, of the type in which it came."""
        position = self.position(key)
        if isinstance(self._data, list):
            return self._data[position]
        if self.is_sparse:
            return self._data[:, [position]].toarray().ravel()
        return self._data[:, position]

    def format(self, key: Key) -> ColumnFormat:
        """Return how a column is read: as in the fit, or without one as its own cells tell."""
        fitted = self.fitted and self.fitted[self.position(key)]
        return fitted.format if fitted else self.derive(_inferred, key)

    def derive(self, function: Callable[["Table", Key], _Result], key: Key) -> _Result:
        """Return ``function(self, key)``, computed once however many features ask for it."""
        known = self._derived.setdefault(self.position(key), {})
        if function not in known:
            known[function] = function(self, key)
        return known[function]

    def matrix(self, keys: Sequence[Key]) -> Any:
        """Return columns of a table that `is_numeric_matrix`, dense or sparse as they came."""
        if isinstance(keys, range) and keys == range(self.n_columns):
            return self._data
        return self._data[:, [self.position(key) for key in keys]]

    def take(self, rows: Any) -> "Table":
        """Return the rows that a slice, a mask or an array of positions selects."""
        if isinstance(rows, slice):
            n_rows = len(range(self._n_rows)[rows])
        else:
            rows = np.asarray(rows)
            rows = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
            n_rows = len(rows)
        data = self._data
        data = [column[rows] for column in data] if isinstance(data, list) else data[rows]
        return self._with(_data=data, _n_rows=n_rows, _derived={})

    def reorder(self, order: np.ndarray, kept: Callable[["Table", Key], np.ndarray]) -> "Table":
        """Return the rows in another order, with the arrays that `kept` has derived from them."""
        table = self.take(order)
        for column, known in self._derived.items():
            if kept in known:
                table._derived[column] = {kept: known[kept][order]}
        return table

    def sample(self, size: int) -> "Table":
        """Return at most `size` rows, drawn at random, but the same on every call."""
        return self if len(self) <= size else self.take(sample_rows(len(self), size))

    def reserve(self, key: Key) -> "Table":
        """Return the table with one column `reserved`. The others keep their positions."""
        return self._with(reserved=self.position(key))

    def with_fitted(self, fitted: Sequence[FittedColumn | None]) -> "Table":
        """Return the table with what a schema knows of each of its columns."""
        return self._with(fitted=fitted, _derived={})

    def with_columns(self, changed: Mapping[Key, np.ndarray]) -> "Table":
        """Return the table with other values in some columns, or itself if there are none."""
        if not changed:
            return self
        columns = [self.as_given(position) for position in range(self.n_columns)]
        # What either table derives from a shared column serves both, so it must read no other.
        derived = {k: self._derived.setdefault(k, {}) for k in range(self.n_columns)}
        for key, column in changed.items():
            columns[self.position(key)], derived[self.position(key)] = column, {}
        return self._with(_data=columns, _derived=derived)

    def with_name(self, name: str) -> "Table":
        """Return a table of one column with that column renamed."""
        return self._with(names=[name], _positions={name: 0})

    def with_blank_columns(self, names: Sequence[str]) -> "Table":
        """Return a table that has names, with a column of None after the others for each name."""
        columns = [self.as_given(position) for position in range(self.n_columns)]
        columns += [np.full(self._n_rows, None, dtype=object) for _ in names]
        names = [*(self.names or ()), *names]
        return Table(columns, self._n_rows, names, self.library, self.from_dicts)

    def _with(self, **changes: Any) -> "Table":
        table = copy.copy(self)
        vars(table).update(changes)
        return table


def _converted(table: Table, key: Key) -> np.ndarray:
    column, fitted = table.as_given(key), table.fitted[table.position(key)]
    return column if fitted is None else fitted.convert(column, key)


def _inferred(table: Table, key: Key) -> ColumnFormat:
    return ColumnFormat.infer(table.as_given(key))


def _is_row(row: Any) -> bool:
    return isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)
