"""Read and write Parquet files, with pyarrow or else polars."""

import datetime as dt
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

import numpy as np

from sklearn_sglove._tables._cells import short_float
from sklearn_sglove._tables._table_file import TableFile, cell_value, typed_cell

# Rows read at a time. polars decodes a row group anew for each slice, so its slices are larger.
_BATCH_ROWS = 1024
_SLICE_ROWS = 65_536
# How the two libraries name the floats that are narrower than Python's.
_NARROW_FLOATS = {r"\b(halffloat|Float16)\b": np.float16, r"\b(float|Float32)\b": np.float32}


def parquet_library(path: str) -> Any:
    """Return the module that reads and writes Parquet, or say how to get one."""
    with suppress(ImportError):
        import_module("pyarrow.parquet")
        return import_module("pyarrow")
    with suppress(ImportError):
        return import_module("polars")
    raise ValueError(f"{path}: Parquet needs pyarrow or polars. Run `pip install pyarrow`.")


@contextmanager
def _reading(path: str) -> Iterator[tuple[Any, Any]]:
    """Give the library and the open file, and name the file in whatever goes wrong."""
    library = parquet_library(path)
    with open(path, "rb") as file:
        try:
            yield library, file
        except Exception as error:  # Each library has error classes of its own.
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


def parquet_names(path: str) -> list[str]:
    """Return the names of a file's columns, without reading its rows."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            return list(library.scan_parquet(path, glob=False).collect_schema())
        return list(library.parquet.ParquetFile(file).schema_arrow.names)


def parquet_column(path: str, name: str) -> Iterator[Any]:
    """Yield the values of one column, reading some rows at a time."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            frame = library.scan_parquet(path, glob=False)
            column = frame.select(library.nth(list(frame.collect_schema()).index(name)))
            for start in range(0, frame.select(library.len()).collect().item(), _SLICE_ROWS):
                yield from _values(column.slice(start, _SLICE_ROWS).collect().to_series())
            return
        reader = library.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        for batch in reader.iter_batches(_BATCH_ROWS, columns=[name], use_threads=False):
            yield from _values(batch.column(name))


def read_parquet(path: str) -> TableFile:
    """Read a whole table."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            frame = library.read_parquet(file)
            names, arrays = frame.columns, frame.get_columns()
        else:
            frame = library.parquet.ParquetFile(file).read()
            names, arrays = frame.column_names, frame.columns
        columns = [list(map(typed_cell, _values(array))) for array in arrays]
    return TableFile(path, "parquet", names, columns, range(1, len(frame) + 1), original=frame)


def _values(array: Any) -> list[Any]:
    is_arrow = hasattr(array, "to_pylist")
    values: list[Any] = array.to_pylist() if is_arrow else array.to_list()
    for name, narrow in _NARROW_FLOATS.items():
        if re.search(name, str(array.type if is_arrow else array.dtype)):
            with np.errstate(over="ignore"):
                values = _shortest(values, narrow)
    return values


def _shortest(value: Any, narrow: Any) -> Any:
    if isinstance(value, list):
        return [_shortest(each, narrow) for each in value]
    if isinstance(value, dict):
        return {name: _shortest(each, narrow) for name, each in value.items()}
    return short_float(value, narrow) if isinstance(value, float) else value


def stack_frames(frames: Sequence[Any], names: Sequence[list[str]]) -> Any:
    """Rename the frames' columns and put each below the last. None if their types do not fit."""
    library, named = parquet_library(""), list(zip(frames, names, strict=True))
    if library.__name__ == "polars":
        renamed = [f.rename(dict(zip(f.columns, new, strict=True))) for f, new in named]
        with suppress(library.exceptions.PolarsError):
            return library.concat(renamed, how="diagonal_relaxed")
        return None
    if len(frames) == 1 and frames[0].column_names == names[0]:
        return frames[0]
    with suppress(library.ArrowException):
        renamed = [frame.rename_columns(new) for frame, new in named]
        return library.concat_tables(renamed, promote_options="permissive")
    return None


def parquet_bytes(columns: Mapping[str, Sequence[str] | np.ndarray], frame: Any = None) -> bytes:
    """Return the file of some columns of cells or numbers, after those of a frame."""
    library, file = parquet_library(""), io.BytesIO()
    for name, cells in columns.items():
        values, is_text = (cells, False) if isinstance(cells, np.ndarray) else _one_type(cells)
        if library.__name__ == "polars":
            series = library.Series(name, values, library.String if is_text else None)
            frame = series.to_frame() if frame is None else frame.hstack([series])
        else:
            array = library.array(values, library.string() if is_text else None)
            frame = (
                library.table({name: array}) if frame is None else frame.append_column(name, array)
            )
    if library.__name__ == "polars":
        frame.write_parquet(file)
    else:
        library.parquet.write_table(frame, file)
    return file.getvalue()


def _one_type(cells: Sequence[str]) -> tuple[list[Any], bool]:
    """Return the cells' values if one type holds them all exactly, and else their texts."""
    values = [cell_value(cell) if cell else None for cell in cells]
    types = set(map(type, values)) - {type(None)}
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if types == {int, float} and largest < 2**53:
        return [None if value is None else float(value) for value in values], False
    is_simple = len(types) == 1 and types < {bool, int, float, dt.date, dt.datetime, dt.time}
    if is_simple and largest < 2**63 and not any(getattr(v, "tzinfo", None) for v in values):
        return values, False
    # JSON can hold half of an emoji, which UTF-8 cannot.
    return [cell.encode(errors="backslashreplace").decode() or None for cell in cells], True
