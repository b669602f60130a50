"""Read and write Parquet files, with pyarrow or else polars."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

# Rows read at a time. polars decodes a row group anew for each slice, so its slices are larger.
_BATCH_ROWS = 1024
_SLICE_ROWS = 65_536


def names_parquet(path: str | None) -> bool:
    """Tell whether a name asks for Parquet."""
    return (path or "").lower().endswith((".parquet", ".pq"))


def is_parquet(path: str) -> bool:
    """Tell whether a file starts as Parquet does."""
    if not os.path.isfile(path):  # A pipe can be read only once.
        return False
    with open(path, "rb") as file:
        head = file.read(5)
    return head == b"PAR1\x15" or (head[:4] == b"PAR1" and names_parquet(path))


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


def read_parquet(path: str) -> tuple[Any, list[str], list[list[Any]]]:
    """Return a file's frame, the names of its columns, and their cells as Python values."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            frame = library.read_parquet(file)
            return frame, frame.columns, [each.to_list() for each in frame.get_columns()]
        frame = library.parquet.ParquetFile(file).read()
        return frame, frame.column_names, [each.to_pylist() for each in frame.columns]


def parquet_names(path: str) -> list[str]:
    """Return the names of a file's columns, without reading its rows."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            return list(library.scan_parquet(path, glob=False).collect_schema())
        return list(library.parquet.ParquetFile(file).schema_arrow.names)


def parquet_cells(path: str, name: str) -> Iterator[Any]:
    """Yield the cells of one column as Python values, reading some rows at a time."""
    with _reading(path) as (library, file):
        if library.__name__ == "polars":
            frame = library.scan_parquet(path, glob=False)
            column = frame.select(library.nth(list(frame.collect_schema()).index(name)))
            for start in range(0, frame.select(library.len()).collect().item(), _SLICE_ROWS):
                yield from column.slice(start, _SLICE_ROWS).collect().to_series().to_list()
            return
        reader = library.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        for batch in reader.iter_batches(_BATCH_ROWS, columns=[name], use_threads=False):
            yield from batch.column(name).to_pylist()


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


def parquet_bytes(frame: Any, columns: Mapping[str, tuple[type, Sequence[Any]]]) -> bytes:
    """Return the file of a frame, which may be None, with columns of str, int or float added."""
    library, file = parquet_library(""), io.BytesIO()
    if library.__name__ == "polars":
        added = [library.Series(name, cells, dtype=kind) for name, (kind, cells) in columns.items()]
        (library.DataFrame(added) if frame is None else frame.hstack(added)).write_parquet(file)
        return file.getvalue()
    types = {str: library.string(), int: library.int64(), float: library.float64()}
    for name, (kind, cells) in columns.items():
        array = library.array(cells, types[kind])
        frame = library.table({name: array}) if frame is None else frame.append_column(name, array)
    library.parquet.write_table(frame, file)
    return file.getvalue()
