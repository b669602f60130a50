"""Turn ids of any hashable type into integer codes, without ever passing through floats."""

from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_sglove._tables._cells import is_null
from sklearn_sglove._tables._frames import id_column

_NO_LABEL = frozenset({-1, "-1", "-1.0", ""})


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
    present = np.array([not is_null(value) for value in seen], dtype=bool)
    renumbered = np.where(present, np.cumsum(present, dtype=np.int64) - 1, -1)
    distinct = [_plain(value) for value, keep in zip(seen, present.tolist(), strict=True) if keep]
    return renumbered[codes], distinct


def factorize_labels(values: Any, name: str) -> tuple[NDArray[np.int64], list[Any]]:
    """Do as `factorize`, for cluster ids. There -1 means no label too, as in scikit-learn.

    So does a blank text, and a text that spells -1, as in a column that was read as strings.
    """
    codes, distinct = factorize(values, name)
    is_id = [
        (each.strip() if isinstance(each, str) else each) not in _NO_LABEL for each in distinct
    ]
    if all(is_id):
        return codes, distinct
    # The code -1 picks the last entry.
    renumbered = np.append(np.where(is_id, np.cumsum(is_id, dtype=np.int64) - 1, -1), -1)
    return renumbered[codes], list(compress(distinct, is_id))


def _as_column(values: Any, name: str) -> NDArray[Any] | list[Any]:
    """Return an array of numbers or times where that is exact, and otherwise a list."""
    if (column := id_column(values, name)) is not None:
        return column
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
