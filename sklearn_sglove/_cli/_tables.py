"""Read CSV or Parquet files, and copy them into one with columns added."""

import datetime as dt
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sklearn_sglove._cli._sheets import Sheet, copy_bytes, read_unknown_sheet
from sklearn_sglove._headers import key_of
from sklearn_sglove._tables import (
    is_parquet,
    names_parquet,
    parquet_bytes,
    read_parquet,
    stack_frames,
)

Added = dict[str, tuple[type, Sequence[Any]]]


class Input(NamedTuple):
    """A file's cells as text, and for Parquet the frame that has their types."""

    sheet: Sheet
    frame: Any = None


def read_input(path: str, needed: Sequence[str], encoding: str, delimiter: str | None) -> Input:
    """Read a file, which may have no rows. Its first bytes tell the format."""
    if not is_parquet(path):
        return Input(read_unknown_sheet(path, needed, encoding, delimiter))
    frame, header, columns = read_parquet(path)
    if len(set(map(key_of, header))) < len(header):
        raise ValueError(f"{path}: two of the columns {header} have one name. Rename one.")
    rows = [list(map(_text, row)) for row in zip(*columns, strict=True)]
    return Input(Sheet(path, ",", header, rows, list(range(1, len(rows) + 1))), frame)


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Return a name for a new column."""
    keys = set(map(key_of, taken))
    while key_of(name) in keys:
        name = f"new_{name}"
    return name


def format_output(inputs: list[Input], added: Added, path: str | None, *, escape: bool) -> bytes:
    """Return the rows of all inputs, under every column that any has and then the `added` ones."""
    spellings: dict[object, str] = {}
    places = []
    for sheet, _ in inputs:
        keys = [key_of(name) or k for k, name in enumerate(sheet.header)]
        for key, name in zip(keys, sheet.header, strict=True):
            spellings.setdefault(key, name)
        places.append({key: k for k, key in enumerate(keys)})
    header = list(spellings.values())
    added = {unused_name(name, header): column for name, column in added.items()}

    if names_parquet(path) and all(frame is not None for _, frame in inputs):
        names = [[spellings[key] for key in place] for place in places]
        if (stacked := stack_frames([frame for _, frame in inputs], names)) is not None:
            return parquet_bytes(stacked, added)
        message = "The files' columns differ in type, so all are written as text."
        warnings.warn(message, UserWarning, stacklevel=2)
    columns = [
        [
            row[place[key]] if key in place else ""
            for (sheet, _), place in zip(inputs, places, strict=True)
            for row in sheet.rows
        ]
        for key in spellings
    ]
    if names_parquet(path):
        copied: Added = {}
        for name, cells in zip(header, columns, strict=True):
            name = name or unused_name("unnamed", [*header, *copied])
            copied[name] = str, [cell or None for cell in cells]
        return parquet_bytes(None, copied | added)
    columns += [list(map(str, cells)) for _, cells in added.values()]
    rows = [[*header, *added], *zip(*columns, strict=True)]
    return copy_bytes(rows, inputs[0].sheet, path, escape)
