"""The first rows of a `partial_fit` without labels, on which the fit is made anew as they grow.

A few rows tell neither the scale of a column, nor how rare a word is, nor a good threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from sklearn_sglove._storage import Array, Maybe, Stored, require, stored
from sklearn_sglove._tables import LIBRARIES, Key, Table, cells, check_sparse, from_cells

# The fit is made anew whenever the rows have grown by this factor, until they are so many.
_GROWTH, _ENOUGH_ROWS = 1.4, 2000


@stored("WarmUp")
@dataclass(frozen=True, eq=False)
class WarmUp(Stored):
    """Some rows as they came, with their labels, and the number of them that the last fit saw.

    `arrays` has one matrix, or the three arrays of a sparse one, or one array for each column.
    """

    form: str
    arrays: list[np.ndarray]
    names: list[str] | None
    library: str | None
    n_columns: int
    labels: np.ndarray
    n_fitted: int

    _fields: ClassVar[dict[str, Any]] = {
        "form": str,
        "arrays": list,
        "names": Maybe(list),
        "library": Maybe(str),
        "n_columns": int,
        "labels": Array(np.int64, None),
        "n_fitted": int,
    }

    def _complete(self) -> None:
        require(self.library in (None, *LIBRARIES), "the frame library is unknown")
        rows = self.arrays if self.form == "columns" else [check_sparse(self._matrix())]
        require({each.shape[0] for each in rows} == {len(self.labels)}, "the rows do not fit")

    @classmethod
    def of(cls, table: Table, labels: np.ndarray) -> Self | None:
        """Return the rows of a fit, or None if they are enough."""
        if len(table) >= _ENOUGH_ROWS:
            return None
        return cls(*_arrays(table), table.names, table.library, table.n_columns, labels, len(table))

    def _matrix(self) -> Any:
        if self.form == "matrix":
            return self.arrays[0]
        return sparse.csr_matrix(tuple(self.arrays), (len(self.labels), self.n_columns))

    def needs_fit(self, n_more: int) -> bool:
        """Tell whether so many more rows call for a new fit."""
        return len(self.labels) + n_more >= min(_GROWTH * self.n_fitted, _ENOUGH_ROWS)

    def followed_by(self, table: Table) -> Table:
        """Return these rows and then those of a table."""
        n_rows, width = len(self.labels) + len(table), range(self.n_columns)
        if self.form != "columns" and table.is_numeric_matrix:
            parts = self._matrix(), table.matrix(width)
            is_sparse = any(map(sparse.issparse, parts))
            return Table(sparse.vstack(parts, "csr") if is_sparse else np.vstack(parts), n_rows)
        held = Table(self.arrays if self.form == "columns" else self._matrix(), len(self.labels))
        keys: Sequence[Key] = self.names or width
        columns = [
            _joined(
                held.as_given(k), table.as_given(key) if table.has(key) else [None] * len(table)
            )
            for k, key in enumerate(keys)
        ]
        return Table(columns, n_rows, self.names, self.library)

    def extended(self, table: Table, labels: np.ndarray) -> Self:
        """Return the same with more rows."""
        form, arrays = _arrays(self.followed_by(table))
        return replace(self, form=form, arrays=arrays, labels=np.append(self.labels, labels))


def _arrays(table: Table) -> tuple[str, list[np.ndarray]]:
    width = range(table.n_columns)
    if not table.is_numeric_matrix:
        return "columns", [np.array(table.as_given(k)) for k in width]
    matrix = table.matrix(width).copy()
    if table.is_sparse:
        return "sparse", [matrix.data, matrix.indices, matrix.indptr]
    return "matrix", [matrix]


def _joined(a: np.ndarray, b: Any) -> np.ndarray:
    b = np.asarray(b)
    return np.append(a, b) if a.dtype == b.dtype else from_cells(cells(a) + cells(b))


def inherited_labels(found: np.ndarray, before: np.ndarray, next_label: int) -> np.ndarray:
    """Give new clusters the labels that most of their first rows had `before`, or else new ones."""
    pairs, counts = np.unique([found[: len(before)], before], axis=1, return_counts=True)
    labels, taken = np.full(found.max() + 1, -1), set()
    for cluster, label in pairs.T[np.argsort(-counts, kind="stable")].tolist():
        if labels[cluster] < 0 and label not in taken:
            labels[cluster] = label
            taken.add(label)
    labels[labels < 0] = next_label + np.arange((labels < 0).sum())
    return labels[found]
