"""Turn ids of any hashable type into integer codes, without ever passing through floats."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_sglove._tables._columns import is_nested, to_list
from sklearn_sglove._tables._libraries import as_frame, as_series, series_of

_NEVER_MISSING = frozenset({str, int, bool, bytes, tuple, list})


def is_missing(value: Any) -> bool:
    """Return whether one cell is None, NaN, NaT or pandas' NA. A container never is."""
    if type(value) in _NEVER_MISSING:
        return False
    if value is None or value is np.ma.masked:
        return True
    # NA can only exist once its owner has imported pandas.
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if hasattr(value, "__len__"):
        return False
    differs = value != value
    return isinstance(differs, bool | np.bool_) and bool(differs)


def factorize(values: Any, name: str = "labels") -> tuple[NDArray[np.int64], list[Any]]:
    """Number the distinct values in order of first appearance.

    Two values are the same where a `dict` would say so: ``1`` and ``1.0`` are, ``1`` and ``"1"``
    are not.

    Parameters
    ----------
    values : iterable of hashable
        A list, an array, a column of any frame library, or a table with a single column.
    name : str, default="labels"
        What error messages call `values`.

    Returns
    -------
    codes : ndarray of int64
        Each value's position in `distinct`, or -1 where it is missing.
    distinct : list
        The distinct values that are not missing, as Python objects.
    """
    column = _as_column(values, name)
    if isinstance(column, np.ndarray):
        return _factorize_array(column)
    seen: dict[Any, int] = {}
    try:
        codes = np.array([seen.setdefault(value, len(seen)) for value in column], dtype=np.int64)
    except TypeError as error:
        raise TypeError(
            f"{name} must hold one hashable id per row, such as a number, a string or a tuple "
            f"({error})."
        ) from error
    present = np.array([not is_missing(value) for value in seen], dtype=bool)
    renumbered = np.where(present, np.cumsum(present, dtype=np.int64) - 1, -1)
    distinct = [_plain(value) for value, keep in zip(seen, present.tolist(), strict=True) if keep]
    return renumbered[codes], distinct


def _as_column(values: Any, name: str) -> NDArray[Any] | list[Any]:
    """Return an array of numbers or times where that is exact, and otherwise a list."""
    values, library = as_frame(values, name)
    if library is not None:
        if values.shape[1] != 1:
            raise ValueError(
                f"{name} must hold one id per row, got a table of shape {values.shape}."
            )
        (values,) = series_of(values, library)
    values, library = as_series(values)
    if library is not None:
        if (
            library == "pandas"
            and isinstance(values.dtype, np.dtype)
            and values.dtype.kind in "biuf"
        ):
            return np.asarray(values)
        listed = to_list(values, library)
        return list(map(_frozen, listed)) if is_nested(values, library) else listed
    if isinstance(values, str | bytes | dict | set) or not (
        hasattr(values, "__iter__") or hasattr(values, "__array__")
    ):
        raise TypeError(f"{name} must be a sequence of ids, got {type(values).__name__}.")
    if not hasattr(values, "__array__"):
        return list(values)
    array = values if np.ma.isMaskedArray(values) else np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(f"{name} must hold one id per row, got an array of shape {array.shape}.")
    if array.dtype.kind in "biufmM" and not np.ma.isMaskedArray(array):
        return array
    return array.tolist()


def _factorize_array(array: NDArray[Any]) -> tuple[NDArray[np.int64], list[Any]]:
    present = array == array
    distinct, first, inverse = np.unique(array[present], return_index=True, return_inverse=True)
    order = np.argsort(first)
    rank = np.empty(len(order), dtype=np.int64)
    rank[order] = np.arange(len(order))
    codes = np.full(len(array), -1, dtype=np.int64)
    codes[present] = rank[inverse]
    # tolist would turn nanosecond times into bare integers.
    return codes, list(distinct[order]) if array.dtype.kind in "mM" else distinct[order].tolist()


def _plain(value: Any) -> Any:
    is_scalar = isinstance(value, np.generic) and value.dtype.kind not in "mM"
    return value.item() if is_scalar else value


def _frozen(value: Any) -> Any:
    """Return the tuple that a frame library stored as a list or a struct."""
    if isinstance(value, dict):
        value = list(value.values())
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def grouped_items(X: Any) -> list[Any] | None:
    """Return the groups of ``frame.groupby(by)[item]``, or None if `X` is not grouped."""
    if not type(X).__name__.endswith("GroupBy"):
        return None
    if getattr(getattr(X, "obj", None), "ndim", None) != 1:
        raise TypeError(
            "A grouped table does not say which column holds the items. Pass "
            "sklearn_sglove.baskets(frame, by=..., item=...)."
        )
    return [[item for item in items.tolist() if not is_missing(item)] for _, items in X]
