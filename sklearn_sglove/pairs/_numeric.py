"""`Gap`, `Recency` and `Difference`, which measure distance in numbers, time or position."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._runtime import empty, fast_kernel, kernel
from sklearn_sglove._sklearn import Interval
from sklearn_sglove._storage import Array, require, stored
from sklearn_sglove._tables import Key, Table, center_and_scale, number_matrix, numbers, standardize
from sklearn_sglove.pairs._base import (
    ALIKE,
    COLUMN,
    COLUMNS,
    FEATURE_FIELDS,
    UNLIKE,
    Output,
    PairFeature,
    display_name,
    resolve_column,
    resolve_columns,
)
from sklearn_sglove.pairs._stores import ArrayStore, Encoding, PositionStore, Store

_MAX_DIFFERENCE = 10.0
"""The most standard deviations that one column's difference counts for."""


def _check_edges(bins: Any) -> np.ndarray:
    edges = np.array(bins, dtype=np.float64)
    valid = edges.ndim == 1 and edges.size and np.isfinite(edges).all() and edges[0] >= 0
    if not valid or (np.diff(edges) <= 0).any():
        raise ValueError(f"bins must be rising, finite numbers from 0 up, but it is {bins!r}.")
    return edges


def _binned(name: str, edges: np.ndarray, least: float) -> list[Output]:
    """Describe the logarithm and the bins of a distance that is never below `least`."""
    bins = [*(f"{name}<={edge:g}" for edge in edges), f"{name}>{edges[-1]:g}"]
    nearest = edges.searchsorted(least)
    return [
        Output(f"log({name})", UNLIKE),
        *(Output(each, ALIKE if k == nearest else UNLIKE) for k, each in enumerate(bins)),
    ]


@stored("Gap")
class Gap(PairFeature):
    """The absolute distance between two rows in a number or a time.

    The outputs are the gap's logarithm, scaled to about 1 at the last edge, one indicator for each
    bin, of which exactly one is set, and ``missing``. Times are measured in seconds.

    Parameters
    ----------
    column : str or int
        A column of numbers, dates, times or durations. They may be written as text.
    bins : int or array-like, default=12
        The bins' inclusive upper edges, after which one more bin follows. Or the number of bins:
        the first then holds gaps of 0, and the others as_int geometrically over the training gaps.

    Attributes
    ----------
    edges_ : ndarray
        The bins' upper edges.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> pause = pairs.Gap("time", bins=[0, 60, 600, 3600])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "column": COLUMN,
        "bins": [Interval(Integral, 3, 100, closed="both"), "array-like"],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        "column_": Key,
        "edges_": Array(np.float64, None),
        "unit_": float,
    }

    def __init__(self, column: Key, *, bins: Any = 12) -> None:
        self.column = column
        self.bins = bins

    def _fit(self, table: Table) -> None:
        self.column_ = resolve_column(table, self.column)
        if isinstance(self.bins, Integral):
            self.edges_ = _geometric_edges(numbers(table, self.column_), int(self.bins))
        else:
            self.edges_ = _check_edges(self.bins)
        self.unit_ = float(next((edge for edge in self.edges_ if edge > 0), 1.0))

    def _outputs(self) -> list[Output]:
        name = display_name(self.column_)
        return [*_binned(f"gap({name})", self.edges_, 0), Output(f"missing({name})", UNLIKE)]

    def _encode(self, table: Table) -> list[Encoding]:
        return [numbers(table, self.column_)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.float64)]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _compare_gaps(stores[0].values, self.edges_, self.unit_, items, antecedents, out)


def _geometric_edges(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return edges from the column's resolution up to a large gap between nearby rows."""
    values = values[~np.isnan(values)].clip(-1e100, 1e100)
    steps = np.diff(np.unique(values))
    unit, ratio = 1.0, 2.0
    if steps.size:
        nearby = np.concatenate([np.abs(values[lag:] - values[:-lag]) for lag in (1, 8, 64)])
        top = np.quantile(nearby[nearby > 0], 0.9)
        # In a large table the resolution of a measurement is finer than anything that matters.
        unit = max(np.quantile(steps, 0.25, method="lower"), top / 4.0 ** (n_bins - 3))
        ratio = max((top / unit) ** (1 / max(n_bins - 3, 1)), 2.0)
    return np.concatenate([[0.0], unit * ratio ** np.arange(n_bins - 2)])


@stored("Recency")
class Recency(PairFeature):
    """How many rows back the earlier row is; 1 for the row just before.

    The outputs are the distance's logarithm, scaled to 1 at the last edge, and one indicator for
    each bin, of which exactly one is set.

    Parameters
    ----------
    bins : array-like, default=(1, 2, 3, 4, 6, 8, 12, 16, 32, 64)
        The bins' inclusive upper edges, after which one more bin follows.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> distance = pairs.Recency(bins=[1, 5, 25])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"bins": ["array-like"]}
    _fields: ClassVar = {**FEATURE_FIELDS, "edges_": Array(np.float64, None)}
    _needs_rows = False

    def __init__(self, *, bins: Any = (1, 2, 3, 4, 6, 8, 12, 16, 32, 64)) -> None:
        self.bins = bins

    def _fit(self, table: Table) -> None:
        self.edges_ = _check_edges(self.bins)

    def _outputs(self) -> list[Output]:
        return _binned("distance", self.edges_, 1)

    def _encode(self, table: Table) -> list[Encoding]:
        # A row has no position until it is appended.
        return [np.empty((len(table), 0))]

    def _new_stores(self) -> list[Store]:
        return [PositionStore()]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _compare_gaps(stores[0].values, self.edges_, 1.0, items, antecedents, out)


@stored("Difference")
class Difference(PairFeature):
    """Absolute differences in numeric columns, in standard deviations of the training data.

    The outputs are each column's difference, ``distance``, which is their root mean square, and
    ``missing``, the share of columns in which a value is missing. A difference with a missing value
    counts as 1, and differences are capped at 10.

    Parameters
    ----------
    columns : str, int or list of these, default=None
        Columns of numbers or times, which may be written as text. None means all.
    per_column : bool, default=True
        Whether each column has an output. False suits embeddings.

    Attributes
    ----------
    scale_ : ndarray of shape (n_columns,)
        Standard deviations, after clipping the outer 1% at each end; 1 for a constant column.

    Examples
    --------
    >>> from sklearn_sglove import pairs
    >>> place = pairs.Difference(["latitude", "longitude"])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "columns": COLUMNS,
        "per_column": ["boolean"],
    }
    _fields: ClassVar = {
        **FEATURE_FIELDS,
        "columns_": Sequence,
        "center_": Array(np.float64, None),
        "scale_": Array(np.float64, None),
    }

    def __init__(self, columns: Any = None, *, per_column: bool = True) -> None:
        self.columns = columns
        self.per_column = per_column

    def _fit(self, table: Table) -> None:
        self.columns_ = resolve_columns(table, self.columns)
        values = number_matrix(table.sample(20_000), self.columns_)
        self.center_, self.scale_ = center_and_scale(values)

    def _complete(self) -> None:
        require(len(self.center_) == len(self.scale_) == len(self.columns_), "scales do not fit")

    def _outputs(self) -> list[Output]:
        own = (
            [f"difference({display_name(key)})" for key in self.columns_] if self.per_column else []
        )
        name = display_name(*self.columns_)
        return [Output(each, UNLIKE) for each in (*own, f"distance({name})", f"missing({name})")]

    def _encode(self, table: Table) -> list[Encoding]:
        return [standardize(number_matrix(table, self.columns_), self.center_, self.scale_, 1e30)]

    def _new_stores(self) -> list[Store]:
        return [ArrayStore(np.float32, len(self.columns_))]

    def _compute(
        self, stores: Sequence[Any], items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
    ) -> None:
        _compare_columns(stores[0].values, items, antecedents, out)


@kernel
def _compare_gaps(
    values: np.ndarray,
    edges: np.ndarray,
    unit: float,
    items: np.ndarray,
    antecedents: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write a gap's scaled logarithm, its bin out of ``len(edges) + 1``, and if it is missing.

    The last output is left out where `out` has no row for it.
    """
    gap = empty(len(items))
    scale = 1.0 / math.log(1.0 + max(edges[-1] / unit, 1.0))
    for pair in range(len(items)):
        gap[pair] = abs(float(values[items[pair]]) - float(values[antecedents[pair]]))
        units = 0.0 if math.isnan(gap[pair]) else min(gap[pair] / unit, 1e30)
        out[0, pair] = min(np.log(np.float32(1.0 + units)) * scale, 4.0)
    low = -1.0
    for index in range(len(edges) + 1):
        high = edges[index] if index < len(edges) else math.inf
        for pair in range(len(items)):
            out[1 + index, pair] = (low < gap[pair]) & (gap[pair] <= high)
        low = high
    if len(out) > len(edges) + 2:
        for pair in range(len(items)):
            out[-1, pair] = math.isnan(gap[pair])


@fast_kernel
def _compare_columns(
    values: np.ndarray, items: np.ndarray, antecedents: np.ndarray, out: np.ndarray
) -> None:
    """Write each column's absolute difference, their root mean square, and the missing share.

    With only two outputs, the first part is left out. A missing difference counts as 1.
    """
    width = values.shape[1]
    one, limit = np.float32(1.0), np.float32(_MAX_DIFFERENCE)
    for pair in range(len(items)):
        i, j = items[pair], antecedents[pair]
        squares = missing = np.float32(0.0)
        for column in range(width):
            difference = abs(values[i, column] - values[j, column])
            absent = difference != difference
            difference = one if absent else min(difference, limit)
            squares += difference * difference
            missing += np.float32(absent)
        out[-2, pair] = math.sqrt(squares / width)
        out[-1, pair] = missing / width
    for start in range(0, len(items), 64):
        for column in range(out.shape[0] - 2):
            for pair in range(start, min(start + 64, len(items))):
                difference = abs(values[items[pair], column] - values[antecedents[pair], column])
                out[column, pair] = one if difference != difference else min(difference, limit)
