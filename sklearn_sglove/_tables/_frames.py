"""Take pandas, polars and pyarrow objects apart through narwhals, and check sparse matrices.

No value is rounded on the way, though each library's own conversion to NumPy makes floats of
integers that have gaps.
"""

import copy
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from types import ModuleType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn import get_config

from sklearn_sglove._tables._cells import is_null, objects

LIBRARIES = ("pandas", "polars", "pyarrow")


def _may_be_frame(X: Any) -> bool:
    """Rule out most types, since asking narwhals costs more than reading a row or a basket does."""
    kind: Any = type(X)
    return _has_columns(kind)


@cache
def _has_columns(kind: type) -> bool:
    return any(hasattr(kind, name) for name in ("to_numpy", "schema", "columns"))


def native(X: Any, name: str = "X") -> Any:
    """Return `X` as an object that narwhals knows, if it has such a twin. Refuse a lazy frame."""
    if not _may_be_frame(X):
        return X
    X = nw.to_native(X, pass_through=True)
    if _is_instance(X, "pyarrow", "RecordBatch"):
        return sys.modules["pyarrow"].table(X)
    if _is_instance(X, "pyarrow", "Array"):
        return sys.modules["pyarrow"].chunked_array([X])
    if (
        _is_instance(X, "pyarrow", "RecordBatchReader")
        or _is_instance(X, "pyarrow.dataset", "Dataset")
        or (
            not nw.dependencies.is_into_dataframe(X)
            and isinstance(nw.from_native(X, pass_through=True), nw.LazyFrame)
        )
    ):
        raise TypeError(
            f"{name} is a lazy {type(X).__name__}, whose rows are not in memory. Load them first, "
            "with a method such as collect(), compute() or to_table()."
        )
    return X


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Like `isinstance`, but import nothing: a class has no instance before it is imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _wrap(X: Any, name: str = "X") -> Any:
    """Return a narwhals frame or series, or None for anything else."""
    if not _may_be_frame(X):
        return None
    X = native(X, name)
    if len(set(labels := column_labels(X))) < len(labels):
        # narwhals takes no repeated labels. Callers get them from `column_labels`.
        numbered = list(map(str, range(len(labels))))
        X = X.set_axis(numbered, axis=1) if hasattr(X, "iloc") else X.rename_columns(numbered)
    X = nw.from_native(X, pass_through=True, allow_series=True)
    return X if isinstance(X, nw.DataFrame) else _unboxed(X) if isinstance(X, nw.Series) else None


def _unboxed(series: Any) -> nw.Series[Any]:
    """Return the Arrow column inside a pandas one. pandas cannot read all types that it holds."""
    held = series.to_native()
    if not hasattr(getattr(held, "dtype", None), "pyarrow_dtype"):
        return series
    return nw.from_native(held.array.__arrow_array__(), series_only=True)


def _columns(frame: nw.DataFrame[Any]) -> Iterator[nw.Series[Any]]:
    return map(_unboxed, frame.iter_columns())


def column_labels(X: Any) -> list[Any]:
    """Return the labels of the columns of `X`, which may repeat, and none unless it is a frame."""
    X = native(X)
    if not _may_be_frame(X) or not nw.dependencies.is_into_dataframe(X):
        return []
    return list(X.column_names if nw.dependencies.is_pyarrow_table(X) else X.columns)


def row_labels(X: Any) -> np.ndarray | None:
    """Return the index of a pandas object."""
    return X.index.to_numpy() if hasattr(X, "iloc") else None


def frame_columns(X: Any) -> tuple[str, list[Any], list[np.ndarray]] | None:
    """Return a frame's library, labels and columns, or None if `X` is not a frame."""
    if not isinstance(frame := _wrap(X), nw.DataFrame):
        return None
    library = "pandas" if frame.implementation.is_pandas_like() else str(frame.implementation)
    return library, column_labels(X), list(map(_to_array, _columns(frame)))


def single_column(X: Any) -> tuple[str | None, list[Any], list[np.ndarray]] | None:
    """Like `frame_columns`, for a series, or for strings in a flat list or array.

    Flat numbers could as well be one row, so scikit-learn refuses them, and the result is None.
    """
    if isinstance(series := _wrap(X), nw.Series):
        library = "pandas" if hasattr(X, "iloc") else str(series.implementation)
        # polars calls a series without a name "".
        return library, [getattr(X, "name", None) or None], [_to_array(series)]
    if isinstance(X, np.ndarray):
        values = X.tolist() if X.ndim == 1 and X.dtype.kind in "OUT" else None
    else:
        values = X if isinstance(X, list | tuple) else column_values(X)
    if values is None or not all(isinstance(value, str) or is_null(value) for value in values):
        return None
    return None, [], [objects(values)]


def frame_values(X: Any) -> list[list[Any]] | None:
    """Return the Python objects in each column of a frame, or None if `X` is not a frame."""
    frame = _wrap(X)
    return list(map(_to_list, _columns(frame))) if isinstance(frame, nw.DataFrame) else None


def column_values(values: Any) -> list[Any] | None:
    """Return the Python objects in a column of any library, or None if it is no such column."""
    if not _may_be_frame(values):
        return None
    if not column_labels(values) and isinstance(series := _wrap(values), nw.Series):
        return _to_list(series)
    # A pandas Index or extension array.
    return values.tolist() if hasattr(values, "to_numpy") and hasattr(values, "tolist") else None


def id_column(values: Any, name: str) -> np.ndarray | list[Any] | None:
    """Return the hashable values of a column or of a frame of one, or None for anything else."""
    found = _wrap(values, name)
    if isinstance(found, nw.DataFrame):
        if found.shape[1] != 1:
            raise ValueError(
                f"{name} must hold one id per row, got a table of shape {found.shape}."
            )
        (found,) = _columns(found)
    if found is None:
        return column_values(values)
    if _is_plain_number(found, found.dtype):
        return found.to_numpy()
    listed = _to_list(found)
    return (
        list(map(_frozen, listed))
        if found.dtype.is_nested() or found.dtype == nw.Categorical
        else listed
    )


def _frozen(value: Any) -> Any:
    """Return the tuple that a frame library stored as a list or a struct."""
    if isinstance(value, dict):
        value = list(value.values())
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def named_column(X: Any, name: Any) -> Any:
    """Return one column of a frame, as its library holds it, or of a list of dicts."""
    X = native(X, "The table")
    is_dicts = isinstance(X, list | tuple) and all(isinstance(row, Mapping) for row in X)
    if not is_dicts and not nw.dependencies.is_into_dataframe(X):
        raise TypeError(
            f"Expected a pandas, polars or pyarrow table or dicts, got {type(X).__name__}."
        )
    labels = dict_labels(X) if is_dicts else column_labels(X)
    if (n_found := labels.count(name)) != 1:
        fault = "several columns" if n_found else "no column"
        raise ValueError(f"The table has {fault} named {name!r}. Its columns are {labels!r:.300}.")
    return [row.get(name) for row in X] if is_dicts else X[name]


def dict_labels(rows: Sequence[Mapping[Any, Any]]) -> list[Any]:
    """Return the keys that any of some dicts has, in order of first appearance."""
    return list(dict.fromkeys(label for row in rows for label in row))


def first_cell(X: Any) -> Any:
    """Return the first value in a frame, a column, an array or nested lists, or None."""
    while isinstance(X, list | tuple) and X:
        X = X[0]
    if (found := _wrap(X)) is not None:
        if 0 in found.shape:
            return None
        series = next(_columns(found)) if isinstance(found, nw.DataFrame) else found
        return _to_list(series.head(1))[0]
    if hasattr(X, "__array__"):
        return None if 0 in getattr(X, "shape", [0]) else np.asarray(X).flat[0]
    return X


def grouped_items(X: Any) -> list[Any] | None:
    """Return the groups of ``frame.groupby(by)[item]``, or None if `X` is not grouped."""
    if not type(X).__name__.endswith("GroupBy"):
        return None
    if getattr(getattr(X, "obj", None), "ndim", None) != 1:
        raise TypeError(
            "A grouped table does not say which column holds the items. Pass "
            "sklearn_sglove.baskets(frame, by=..., item=...)."
        )
    return [[item for item in items.tolist() if not is_null(item)] for _, items in X]


def _is_plain_number(series: nw.Series[Any], dtype: Any) -> bool:
    """Tell whether NumPy has a type that holds a column exactly."""
    is_whole = (dtype.is_integer() or type(dtype) is nw.Boolean) and "128" not in str(dtype)
    return dtype.is_float() or (is_whole and not series.null_count())


def _to_array(series: nw.Series[Any]) -> np.ndarray:
    """Return a column as a 1-D array, with zoned times in UTC."""
    if isinstance(getattr(series.to_native(), "dtype", None), np.dtype):
        return series.to_numpy()
    dtype = series.dtype
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if _is_plain_number(series, dtype) or isinstance(dtype, nw.Datetime | nw.Duration):
        return series.to_numpy()
    if isinstance(dtype, nw.String):
        values = np.array(series.to_numpy(), dtype=object)
    else:
        values = from_cells(_to_list(series))
    if series.implementation.is_pandas_like() and values.dtype == object:
        values[series.is_null().to_numpy()] = None
    return values


def _to_list(series: nw.Series[Any]) -> list[Any]:
    values = series.to_list()
    if getattr(series.dtype, "time_unit", None) == "ns":
        # Python's times stop at microseconds, so NumPy's stand in where that would round.
        exact = _to_array(series)
        for row in np.flatnonzero((exact.view(np.int64) % 1000 != 0) & ~np.isnat(exact)):
            values[row] = exact[row]
    return values


def from_cells(values: Sequence[Any]) -> np.ndarray:
    """Return an array of numbers where the values are of one such type, or else of objects."""
    types = set(map(type, values))
    if len(types) == 1:
        (kind,) = types
        if kind in (bool, float, complex) or issubclass(kind, np.number | np.bool_):
            return np.array(values)
        if kind is int and min(values) >= -(2**63) and max(values) < 2**63:
            return np.array(values, dtype=np.int64)
    return objects(values)


def make_frame(library: str, columns: Mapping[str, Any]) -> Any:
    """Return a frame of one of `LIBRARIES`, from an array or a list for each name."""
    backend: Any = library
    return nw.from_dict(dict(columns), backend=backend).to_native()


def frame_library(caller: str, library: str | None) -> str:
    """Return the library of a table that `caller` returns: that of its input, or else pandas."""
    return library or import_pandas(caller).__name__


def gather_frame(
    X: Any, rows: Sequence[np.ndarray], before: Mapping[str, Any], after: Mapping[str, Any]
) -> Any:
    """Return a frame with some rows of each column of another, between some new columns."""
    frame = nw.from_native(native(X), eager_only=True)
    new = nw.from_dict({**before, **after}, backend=frame.implementation)
    own = (
        nw.maybe_reset_index(column[some]).to_frame()
        for column, some in zip(frame.iter_columns(), rows, strict=True)
    )
    parts = [*(new.select(name) for name in before), *own, *(new.select(name) for name in after)]
    return nw.concat(parts, how="horizontal").to_native()


def import_pandas(caller: str) -> ModuleType:
    """Return pandas, which `caller` needs for the table that it returns."""
    try:
        import pandas
    except ImportError as error:
        raise ImportError(
            f"{caller} returns a pandas table. Install pandas with `pip install pandas`."
        ) from error
    return pandas


def is_dask_table(X: Any) -> bool:
    """Tell whether `X` is a Dask DataFrame or Series, without importing Dask."""
    return hasattr(X, "__dask_graph__") and hasattr(X, "divisions")


def wants_sparse_arrays() -> bool:
    """Tell whether scikit-learn is set to return SciPy's arrays in place of its matrices."""
    return bool(get_config().get("sparse_interface") == "sparray")


def in_sparse_interface(matrix: Any) -> Any:
    """Return a CSR matrix over the same arrays, as the class that scikit-learn is set to return."""
    kind = sparse.csr_array if wants_sparse_arrays() else sparse.csr_matrix
    return matrix if isinstance(matrix, kind) else kind(matrix)


def check_sparse(matrix: Any, name: str = "X") -> Any:
    """Return a sparse matrix as CSR, or refuse it if its arrays disagree or leave its shape.

    SciPy's compiled code and ours take them on trust. A CSR matrix is not copied, and anything
    that is not sparse is returned as it is.
    """
    if not sparse.issparse(matrix):
        return matrix
    if matrix.ndim != 2:
        raise ValueError(
            f"Expected 2D input, got a sparse {name} of shape {matrix.shape}. Reshape your data."
        )
    try:
        if matrix.format != "csr":
            matrix = _checked(matrix).tocsr()
        _checked(matrix)
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"{name} is not a valid sparse matrix of shape {matrix.shape}: {error}. Check the "
            "arrays that it was built from, and any edit in place."
        ) from None
    return matrix


def _checked(matrix: Any) -> Any:
    """Return a matrix over the same arrays, once SciPy has checked them."""
    if matrix.format in ("csr", "csc", "bsr"):
        # SciPy would round the indices, and it takes any indptr for a matrix without entries.
        if matrix.indices.dtype.kind not in "iu" or (np.diff(matrix.indptr) < 0).any():
            raise ValueError("its indices must be integers, and indptr must never fall")
        # The check may replace the arrays of the matrix.
        matrix = copy.copy(matrix)
        matrix.check_format(full_check=True)
    elif matrix.format in ("coo", "dia"):
        places = matrix.coords if matrix.format == "coo" else matrix.offsets
        matrix = type(matrix)((matrix.data, places), matrix.shape)
    elif matrix.format == "lil" and list(map(len, matrix.rows)) != list(map(len, matrix.data)):
        raise ValueError("its rows and data do not agree")
    return matrix
