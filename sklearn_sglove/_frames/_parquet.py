"""Read and write Parquet files, with pyarrow or else polars."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any


def parquet_library(path: str) -> Any:
    """Return the module that reads and writes Parquet, or say how to get one."""
    with suppress(ImportError):
        import_module("pyarrow.parquet")
        return import_module("pyarrow")
    with suppress(ImportError):
        return import_module("polars")
    raise ValueError(f"{path}: Parquet needs pyarrow or polars. Run `pip install pyarrow`.")


def read_parquet(path: str) -> tuple[Any, list[str], list[list[Any]]]:
    """Return a file's frame, the names of its columns, and their cells as Python values."""
    library = parquet_library(path)
    with open(path, "rb") as file:
        try:
            if library.__name__ == "polars":
                frame = library.read_parquet(file)
                return frame, frame.columns, [each.to_list() for each in frame.get_columns()]
            frame = library.parquet.ParquetFile(file).read()
            return frame, frame.column_names, [each.to_pylist() for each in frame.columns]
        except Exception as error:  # Each library has error classes of its own.
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from None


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
