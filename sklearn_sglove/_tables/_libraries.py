"""Recognise, take apart and build the frames of each library.

narwhals says what an object is. Its wrappers are not used to read the three `LIBRARIES`: they
refuse repeated column names, know no `RecordBatch`, and cost more than reading a short frame does.
"""

import sys
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals import dependencies

LIBRARIES = ("pandas", "polars", "pyarrow")

_NEVER_FRAMES = frozenset({list, tuple, dict, np.ndarray})


def as_frame(X: Any, name: str = "X") -> tuple[Any, str | None]:
    """Return a frame of one of `LIBRARIES` and that library, or else `X` and None."""
    if type(X) in _NEVER_FRAMES:
        return X, None
    if dependencies.is_narwhals_dataframe(X) or dependencies.is_narwhals_lazyframe(X):
        return as_frame(X.to_native(), name)
    if dependencies.is_polars_dataframe(X):
        return X, "polars"
    if dependencies.is_pandas_like_dataframe(X):
        return X, "pandas"
    if dependencies.is_pyarrow_table(X):
        return X, "pyarrow"
    if _is_instance(X, "pyarrow", "RecordBatch"):
        return dependencies.get_pyarrow().Table.from_batches([X]), "pyarrow"
    if not hasattr(type(X), "columns") and not hasattr(type(X), "schema"):
        return X, None
    if (
        _is_instance(X, "pyarrow", "RecordBatchReader")
        or _is_instance(X, "pyarrow.dataset", "Dataset")
        or dependencies.is_narwhals_lazyframe(nw.from_native(X, pass_through=True))
    ):
        raise TypeError(
            f"{name} is a lazy {type(X).__name__}, whose rows are not in memory. Load them first, "
            "with a method such as collect(), compute() or to_table()."
        )
    return X, "pandas" if hasattr(X, "columns") and hasattr(X, "iloc") else None


def _is_instance(value: Any, module: str, name: str) -> bool:
    """Like `isinstance`, but import nothing: a class has no instance before it is imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_series(values: Any) -> tuple[Any, str | None]:
    """Return a column of one of `LIBRARIES` and that library, or else `values` and None."""
    if type(values) in _NEVER_FRAMES:
        return values, None
    if dependencies.is_narwhals_series(values):
        return as_series(values.to_native())
    if dependencies.is_polars_series(values):
        return values, "polars"
    if dependencies.is_pyarrow_chunked_array(values) or _is_instance(values, "pyarrow", "Array"):
        return values, "pyarrow"
    # A pandas Series, Index or extension array.
    is_pandas = hasattr(values, "to_numpy") and hasattr(values, "tolist")
    return values, "pandas" if is_pandas and hasattr(values, "dtype") else None


def labels_of(frame: Any, library: str) -> list[Any]:
    """Return the labels of a frame's columns. They may repeat, and in pandas be of any type."""
    return list(frame.column_names if library == "pyarrow" else frame.columns)


def series_of(frame: Any, library: str) -> list[Any]:
    """Return a frame's columns, as its own library holds them."""
    if library == "pandas":
        return [series for _, series in frame.items()]
    return frame.get_columns() if library == "polars" else frame.columns


def column_labels(X: Any) -> list[Any]:
    """Return the labels of the columns of `X`, and none unless it is a frame."""
    frame, library = as_frame(X)
    return [] if library is None else labels_of(frame, library)


def row_labels(X: Any) -> np.ndarray | None:
    """Return the index of a pandas object."""
    return X.index.to_numpy() if hasattr(X, "iloc") else None


def make_frame(library: str, columns: Mapping[str, Any]) -> Any:
    """Return a frame of one of `LIBRARIES`, from an array or a list for each name."""
    if library not in LIBRARIES:
        raise ValueError(f"library must be one of {LIBRARIES}, got {library!r}.")
    module = nw.Implementation.from_string(library).to_native_namespace()
    return (module.table if library == "pyarrow" else module.DataFrame)(dict(columns))
