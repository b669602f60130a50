"""What every pair feature does, and how several are laid side by side."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_sglove._frames import Key, Table
from sklearn_sglove.pairs._rows import Encoding, Store

COLUMN = [str, int, np.integer]
COLUMNS = [*COLUMN, "array-like", None]


class PairFeature(BaseEstimator, ABC):
    """A function of an item and an earlier item.

    The work on a row is done once, by `_encode`, and kept in stores. `_compute` then only
    compares what is stored.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    output_names_: list[str]

    @abstractmethod
    def _fit(self, table: Table) -> None:
        """Learn what encoding needs, and set `output_names_`."""

    @abstractmethod
    def _encode(self, table: Table) -> list[Encoding]:
        """Return encodings in which each row depends on that row of the table alone."""

    @abstractmethod
    def _new_stores(self) -> list[Store]:
        """Return an empty store for each encoding."""

    @abstractmethod
    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        """Fill `out`, of shape (n_outputs, n_pairs), for pairs of indices into the stores."""


class Stack:
    """Fits features in place, and lays their encodings, stores and outputs side by side."""

    def __init__(self, features: Iterable[PairFeature], table: Table) -> None:
        self.parts: list[tuple[PairFeature, slice, slice]] = []
        self.n_outputs = n_stores = 0
        for feature in features:
            feature._validate_params()
            feature._fit(table)
            stores = slice(n_stores, n_stores + len(feature._new_stores()))
            outputs = slice(self.n_outputs, self.n_outputs + len(feature.output_names_))
            self.parts.append((feature, stores, outputs))
            n_stores, self.n_outputs = stores.stop, outputs.stop

    def encode(self, table: Table) -> list[Encoding]:
        return [encoding for feature, _, _ in self.parts for encoding in feature._encode(table)]

    def new_stores(self) -> list[Store]:
        return [store for feature, _, _ in self.parts for store in feature._new_stores()]

    def compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        for feature, own_stores, outputs in self.parts:
            feature._compute(stores[own_stores], items, antecedents, out[outputs])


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
