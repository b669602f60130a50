"""`Item` and `Antecedent`, which describe one row of a pair."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import kernel
from sklearn_sglove._sklearn import Interval
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove._tables import (
    MISSING,
    Key,
    Table,
    center_and_scale,
    keys,
    number_matrix,
    numbers,
    standardize,
    text_of,
    type_of,
)
from sklearn_sglove.pairs._base import (
    COLUMNS,
    FEATURE_FIELDS,
    NEITHER,
    Output,
    PairFeature,
    display_name,
    resolve_columns,
)
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, Store


class _Side(PairFeature):
    """Encodes a row as numbers, then categories, then indicators of missing values."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "max_categories": [Interval(Integral, 1, None, closed="left")],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        "numeric_": list,
        "center_": Array(np.float64, None),
        "scale_": Array(np.float64, None),
        "with_gaps_": list,
        "categories_": dict,
        "_names": list,
    }
    _side: ClassVar[str]

    def __init__(self, columns: Any = None, *, max_categories: int = 32) -> None:
        self.columns = columns
        self.max_categories = max_categories

    def _fit(self, table: Table) -> None:
        columns, table = resolve_columns(table, self.columns), table.sample(100_000)
        self.numeric_ = [k for k in columns if type_of(table.column(k)) in ("number", "time")]
        values = number_matrix(table, self.numeric_)
        self.center_, self.scale_ = center_and_scale(values)
        flags = ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0)
        self.center_[flags], self.scale_[flags] = 0.0, 1.0
        self.with_gaps_ = [k for k in self.numeric_ if np.isnan(numbers(table, k)).any()]

        names = [display_name(key) for key in self.numeric_]
        self.categories_: dict[Key, np.ndarray] = {}
        for key in (key for key in columns if key not in self.numeric_):
            found, first, counts = np.unique(
                keys(table, key), return_index=True, return_counts=True
            )
            order = np.lexsort((first, -counts))
            order = order[found[order] != MISSING][: self.max_categories]
            names += [f"{display_name(key)}={text_of(v)}" for v in table.column(key)[first[order]]]
            self.categories_[key] = found[order]
            if MISSING in found:
                names.append(f"missing({display_name(key)})")
                self.categories_[key] = np.append(found[order], MISSING)
        self._names = names + [f"missing({display_name(key)})" for key in self.with_gaps_]

    def _complete(self) -> None:
        n_categories = sum(map(len, self.categories_.values()))
        width = len(self.numeric_) + n_categories + len(self.with_gaps_)
        require(len(self.center_) == len(self.scale_) == len(self.numeric_), "scales do not fit")
        require(len(self._names) == width, "the names do not fit the outputs")

    def _outputs(self) -> list[Output]:
        return [Output(f"{self._side}({name})", NEITHER) for name in self._names]

    def _encode(self, table: Table) -> list[Encoding]:
        parts = []
        if self.numeric_:
            scores = standardize(
                number_matrix(table, self.numeric_), self.center_, self.scale_, 5.0
            )
            scores[np.isnan(scores)] = 0.0
            parts.append(scores)
        parts += [keys(table, key)[:, None] == known for key, known in self.categories_.items()]
        parts += [np.isnan(numbers(table, key))[:, None] for key in self.with_gaps_]
        return [np.concatenate(parts, axis=1, dtype=np.float32)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.float32, len(self._names))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _gather(stores[0].values, items if self._side == "item" else antecedents, out)


@stored("Item")
class Item(_Side):
    """The later row's own values, which tell how likely it is to start a cluster.

    Booleans stay 0 and 1, other numbers and times are standardised and kept within 5 standard
    deviations, and any other column is one-hot. A missing value or an unseen category gives zeros.
    Each column that had a missing value in training has an indicator too.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.
    max_categories : int, default=32
        How many of a column's most frequent categories have an output.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> kind = pairs.Item(["is_question", "length"])
    """

    _side = "item"


@stored("Antecedent")
class Antecedent(_Side):
    """The earlier row's own values, which tell how likely it is to be linked to.

    They are encoded as in `Item`.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        None means all.
    max_categories : int, default=32
        How many of a column's most frequent categories have an output.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> was_question = pairs.Antecedent("is_question")
    """

    _side = "antecedent"


@kernel
def _gather(values: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """Write ``values[rows].T``."""
    for start in range(0, len(rows), 256):
        for column in range(values.shape[1]):
            for pair in range(start, min(start + 256, len(rows))):
                out[column, pair] = values[rows[pair], column]
