"""Turn a library's column into an array or a list, without rounding a value.

Each library's own conversion to NumPy makes floats of integers that have gaps, also inside lists.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import get_pyarrow

from sklearn_sglove._tables._libraries import as_frame, as_series, labels_of, series_of


def objects(cells: Iterable[Any]) -> np.ndarray:
    """Return a 1-D object array, also where the cells are lists of one length."""
    return np.fromiter(cells, dtype=object)


def from_cells(cells: Sequence[Any]) -> np.ndarray:
    """Return an array of numbers where the cells are of one such type, or else of objects."""
    types = set(map(type, cells))
    if len(types) == 1:
        (kind,) = types
        if kind in (bool, float, complex) or issubclass(kind, np.number | np.bool_):
            return np.array(cells)
        if kind is int and min(cells) >= -(2**63) and max(cells) < 2**63:
            return np.array(cells, dtype=np.int64)
    return objects(cells)


def to_array(series: Any, library: str) -> np.ndarray:
    """Return a column as a 1-D array, with zoned times in UTC."""
    if library == "pandas":
        return _from_pandas(series)
    return _from_polars(series) if library == "polars" else _from_arrow(series)


def _from_pandas(series: Any) -> np.ndarray:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if getattr(series.dtype, "tz", None) is not None:
        return series.dt.tz_convert(None).to_numpy()
    if is_nested(series, "pandas"):
        return _from_arrow(get_pyarrow().array(series.array))
    # Nullable and categorical integers would otherwise come as floats.
    return series.astype(object).to_numpy(dtype=object, na_value=None, copy=True)


def _from_polars(series: Any) -> np.ndarray:
    dtype = series.dtype
    whole = dtype.is_integer() and not series.null_count() and "128" not in str(dtype)
    if whole or dtype.is_float() or dtype.is_temporal():
        return series.to_numpy()
    return from_cells(series.to_list())


def _from_arrow(series: Any) -> np.ndarray:
    series, types = _decoded(series), get_pyarrow().types
    kind = series.type
    if (
        ((types.is_integer(kind) or types.is_boolean(kind)) and not series.null_count)
        or types.is_floating(kind)
        or types.is_timestamp(kind)
        or types.is_duration(kind)
        or types.is_date(kind)
        or types.is_string(kind)
        or types.is_large_string(kind)
    ):
        return series.to_numpy(zero_copy_only=False)
    return from_cells(to_list(series, "pyarrow"))


def _decoded(series: Any) -> Any:
    """Return an Arrow column with the values of its dictionary, if it has one, spelled out."""
    arrow = get_pyarrow()
    if not arrow.types.is_dictionary(series.type):
        return series
    kind, chunks = series.type.value_type, getattr(series, "chunks", [series])
    try:
        return arrow.chunked_array([chunk.dictionary_decode() for chunk in chunks], kind)
    except NotImplementedError:
        # Arrow cannot do so for every type, such as string_view.
        return arrow.array(series.to_pylist(), kind)


def is_nested(series: Any, library: str) -> bool:
    """Return whether a column's type is one of lists or structs."""
    if library == "polars":
        return series.dtype.is_nested()
    kind = series.type if library == "pyarrow" else getattr(series.dtype, "pyarrow_dtype", None)
    if kind is None:
        return False
    types = get_pyarrow().types
    return types.is_nested(kind.value_type if types.is_dictionary(kind) else kind)


def to_list(series: Any, library: str) -> list[Any]:
    """Return a column's values as Python objects."""
    if library == "pandas":
        return series.tolist()
    if library == "polars":
        values = series.to_list()
        if getattr(series.dtype, "time_unit", None) == "ns":
            _keep_nanoseconds(values, series.to_numpy())
        return values
    series, arrow = _decoded(series), get_pyarrow()
    kind = series.type
    if arrow.types.is_string(kind) or arrow.types.is_large_string(kind):
        return series.to_numpy(zero_copy_only=False).tolist()
    if getattr(kind, "unit", None) != "ns":
        return series.to_pylist()
    if arrow.types.is_time(kind):
        return series.cast(arrow.time64("us"), safe=False).to_pylist()
    is_duration = arrow.types.is_duration(kind)
    coarse = arrow.duration("us") if is_duration else arrow.timestamp("us", kind.tz)
    values = series.cast(coarse, safe=False).to_pylist()
    _keep_nanoseconds(values, series.to_numpy(zero_copy_only=False))
    return values


def _keep_nanoseconds(values: list[Any], exact: np.ndarray) -> None:
    """Put NumPy's times in the place of those that Python's, in microseconds, had to round."""
    for row in np.flatnonzero((exact.view(np.int64) % 1000 != 0) & ~np.isnat(exact)):
        values[row] = exact[row]


def column_values(values: Any) -> list[Any] | None:
    """Return the Python objects in a column of any library, or None if it is no such column."""
    series, library = as_series(values)
    if library is not None:
        return to_list(series, library)
    return values.to_list() if hasattr(values, "to_list") else None


def frame_values(X: Any) -> list[list[Any]] | None:
    """Return the Python objects in each column of a frame, or None if `X` is not a frame."""
    frame, library = as_frame(X)
    if library is None:
        return None
    return [to_list(series, library) for series in series_of(frame, library)]


def named_column(X: Any, name: Any) -> Any:
    """Return one column of a frame, as its library holds it, or of a list of dicts."""
    frame, library = as_frame(X, "The table")
    if library is not None:
        labels = labels_of(frame, library)
    elif isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X):
        labels = list(dict.fromkeys(label for row in X for label in row))
    else:
        raise TypeError(
            f"Expected a pandas, polars or pyarrow table or dicts, got {type(X).__name__}."
        )
    if (n_found := labels.count(name)) != 1:
        fault = "several columns" if n_found else "no column"
        raise ValueError(f"The table has {fault} named {name!r}. Its columns are {labels!r:.300}.")
    if library is None:
        return [row.get(name) for row in X]
    return series_of(frame, library)[labels.index(name)]


def first_cell(X: Any) -> Any:
    """Return the first value in a frame, a column, an array or nested lists, or None."""
    while isinstance(X, list | tuple) and X:
        X = X[0]
    X, library = as_frame(X)
    if library is not None:
        if 0 in X.shape:
            return None
        X = X.iloc[:, 0] if library == "pandas" else X[:, 0] if library == "polars" else X[0]
    X, library = as_series(X)
    if library is not None:
        return next(iter(to_list(getattr(X, "iloc", X)[:1], library)), None)
    if hasattr(X, "__array__"):
        return None if 0 in getattr(X, "shape", [0]) else np.asarray(X).flat[0]
    return X
