"""Read a table from a file of any format, and write rows in the format that a name asks for."""

import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sklearn_sglove._files import (
    check_decoding,
    file_encoding,
    is_compressed,
    open_bytes,
    read_lines,
    uncompressed_name,
)
from sklearn_sglove._runtime import warn
from sklearn_sglove._tables import _csv, _excel, _json, _parquet
from sklearn_sglove._tables._header import HEAD_ROWS, name_key, position_of, unused_name
from sklearn_sglove._tables._table_file import NULL, TableFile, typed_cell

_ENDINGS = {
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    ".json": "json",
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    ".xlsx": "excel",
}
# A piped file, or a part that Spark wrote, has no telling name.
_SIGNATURES = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel"}
_BINARY = {"parquet": _parquet.parquet_library, "excel": _excel.excel_library}
PIECE = 1 << 20
"""The characters that are looked at to tell a format, and read at a time from a long line."""

Added = Mapping[str, Sequence[str] | np.ndarray]
"""New columns by their names: texts, or arrays of numbers."""


def _ending(path: str) -> str:
    return os.path.splitext(uncompressed_name(path))[1].lower()


def table_stem(path: str) -> str:
    """Return a file's name without its folder, and without an ending that only tells its format."""
    name = os.path.basename(path)
    is_known = _ending(name) in _ENDINGS or _ending(name) == ".txt"
    return os.path.splitext(uncompressed_name(name))[0] if is_known else name


def binary_format(path: str) -> str | None:
    """Return "parquet" or "excel" if a file's first bytes or its name say so."""
    if os.path.isfile(path) and _ending(path) != ".zip":  # A pipe can be read only once.
        with open(path, "rb") as file:
            start = file.read(5)
        for signature, format in _SIGNATURES.items():
            if start.startswith(signature):
                return format
    return format if (format := _ENDINGS.get(_ending(path), "")) in _BINARY else None


def read_head(lines: Iterator[str]) -> list[str]:
    """Take enough lines from the start of a text file to tell its format."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == HEAD_ROWS or size >= PIECE:
            break
    return head


def text_format(path: str, head: list[str]) -> str:
    """Return "json" for an array, "jsonl" for other JSON, and "csv" for any other text file."""
    start = "".join(head).lstrip()[:1]
    is_named = start and _ENDINGS.get(_ending(path), "").startswith("json")
    if is_named or _json.looks_like_json(head):
        return "json" if start == "[" else "jsonl"
    return "csv"


def describe_table(path: str, head: list[str] | None) -> tuple[str, list[str]] | None:
    """Return what kind of table a file is and its columns, or None for plain text.

    `head` is None for a file that has a `binary_format`.
    """
    if head is None and binary_format(path) == "parquet":
        return "a Parquet file", _parquet.parquet_names(path)
    if head is None:
        return "a workbook", _excel.excel_names(path)
    if text_format(path, head) != "csv":
        return "JSON", _json.json_names(head)
    is_named = _ENDINGS.get(_ending(path)) == "csv" and any(map(str.strip, head))
    if is_named or _csv.looks_like_csv(head):
        return "a CSV or TSV table", _csv.csv_names(head, path)
    return None


def read_column(path: str, column: str, encoding: str, errors: str) -> tuple[str, Iterator[Any]]:
    """Return a file's format and one of its columns, which is read as it is asked for.

    CSV and workbooks give texts. JSON and Parquet give each value after its line or row.
    """
    if (format := binary_format(path)) == "parquet":
        names = _parquet.parquet_names(path)
        name = names[position_of(names, column, path)]
        return format, enumerate(_parquet.parquet_column(path, name), start=1)
    if format == "excel":
        return format, _excel.excel_column(path, column)
    pieces: Iterator[str] = read_lines(path, encoding, errors, limit=PIECE)
    head = read_head(pieces)
    format, pieces = text_format(path, head), chain(head, pieces)
    if format == "csv":
        return format, _csv.csv_column(_whole_lines(pieces), path, column)
    return format, _json.json_column(pieces, path, column)


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    parts: list[str] = []
    for piece in pieces:
        if piece[-1] != "\n":
            parts.append(piece)
        elif parts:
            yield "".join([*parts, piece])
            parts.clear()
        else:
            yield piece
    if parts:
        yield "".join(parts)


def read_table(
    path: str, expected: Collection[str] = (), encoding: str = "utf-8", delimiter: str | None = None
) -> TableFile:
    """Read all the records of a file, of which there may be none.

    The `expected` names of columns help to find the header. The file need not have them.
    """
    if (format := binary_format(path)) == "parquet":
        return _parquet.read_parquet(path)
    if format == "excel":
        # Whoever has workbooks will open a CSV copy in Excel.
        return replace(_excel.read_excel(path, expected), needs_bom=True)
    lines = read_lines(path, encoding, newline="")
    head = read_head(lines)
    if (format := text_format(path, head)) != "csv":
        return _json.json_table(list(_json.exact_records(chain(head, lines), path)), path, format)
    table = _csv.read_csv(chain(head, lines), path, expected, delimiter)
    # Without the mark, Excel takes a file for the system's legacy encoding.
    with open_bytes(path) as file:
        table.needs_bom = file_encoding(file.read(4), check_decoding(encoding, "strict")) != "utf-8"
    return table


def check_format(path: str) -> None:
    """Refuse a name that asks for a format which cannot be written, before any work is done."""
    if (format := _ENDINGS.get(_ending(path), "")) in _BINARY:
        _BINARY[format](path)
        if is_compressed(path):
            raise ValueError(f"Cannot write {path}: its format is compressed already. Rename it.")


def table_bytes(
    tables: Sequence[TableFile], added: Added, path: str | None, *, escape: bool = True
) -> bytes:
    """Return a file with the rows of all tables, under all their columns and then `added` ones.

    The ending of `path` gives the format. Without a known one, or with None for standard output,
    it is that of the first table if that is JSON, and otherwise CSV. `escape` is for CSV.
    """
    first = tables[0]
    own = first.format if first.format.startswith("json") else "csv"
    format = _ENDINGS.get(_ending(path or ""), own)
    if (format, own) == ("json", "jsonl"):
        format = own  # Many files of JSON lines are named .json.
    header, positions = _merged_header(tables)
    names = [added_name(name, tables) for name in added]
    if format != "csv":
        header = _named(header)
    if format == "parquet" and all(table.format == "parquet" for table in tables):
        frames = [table.original for table in tables]
        frame = _parquet.stack_frames(frames, [[header[k] for k in each] for each in positions])
        if frame is not None:
            return _parquet.parquet_bytes(dict(zip(names, added.values(), strict=True)), frame)
        warn("The files' columns differ in type, so some are written as text.")
    new = [
        list(map(_number_cell, cells.tolist())) if isinstance(cells, np.ndarray) else cells
        for cells in added.values()
    ]
    if format.startswith("json"):
        starts = chain.from_iterable(
            _json_records(table, [header[k] for k in each])
            for table, each in zip(tables, positions, strict=True)
        )
        records = (_json.json_record(names, row, s) for s, *row in zip(starts, *new, strict=True))
        return _json.json_text(records, format).encode(errors="backslashreplace")
    columns = stack_tables(tables)[1]
    if format == "parquet":
        everything = [*columns, *added.values()]
        return _parquet.parquet_bytes(dict(zip(header + names, everything, strict=True)))
    rows = [header + names, *zip(*columns, *new, strict=True)]
    if format == "excel":
        return _excel.excel_bytes(rows, path or "")
    endings = _ending(first.path), _ending(path or "")
    delimiter = "," if endings == (".tsv", ".csv") else first.delimiter
    text = _csv.csv_text(rows, "\t" if endings[1] == ".tsv" else delimiter, escape=escape)
    return text.encode("utf-8-sig" if first.needs_bom and path else "utf-8", "backslashreplace")


def stack_tables(tables: Sequence[TableFile]) -> tuple[list[str], list[list[str]]]:
    """Return the names of all the tables' columns, and each one's cells, table after table."""
    header, positions = _merged_header(tables)
    columns: list[list[str]] = [[] for _ in header]
    for table, each in zip(tables, positions, strict=True):
        own_position = {k: position for position, k in enumerate(each)}
        for k, cells in enumerate(columns):
            cells += table.column(own_position[k]) if k in own_position else [NULL] * table.n_rows
    return header, columns


def added_name(name: str, tables: Sequence[TableFile]) -> str:
    """Return the name that `table_bytes` gives to an added column."""
    # "thread.id" shows that a JSON record has the field "thread".
    inner = (n.partition(".")[0] for t in tables if t.format.startswith("json") for n in t.header)
    return unused_name(name, chain(inner, *(table.header for table in tables)))


def _merged_header(tables: Sequence[TableFile]) -> tuple[list[str], list[list[int]]]:
    """Return the names of all columns, and where each table's columns are among them."""
    found: dict[tuple[str, int], tuple[int, str]] = {}
    positions: list[list[int]] = []
    for table in tables:
        seen = Counter[str]()
        positions.append([])
        for name in table.header:
            seen[key := name_key(name)] += 1
            positions[-1].append(found.setdefault((key, seen[key]), (len(found), name))[0])
    return [name for _, name in found.values()], positions


def _named(header: list[str]) -> list[str]:
    names = list(header)
    for k, name in enumerate(header):
        names[k] = name or unused_name("unnamed", names)
    return names


def _number_cell(value: float) -> str:
    return typed_cell(value, str(value))


def _json_records(table: TableFile, names: list[str]) -> Iterable[str]:
    if table.format.startswith("json"):
        return list(table.original)
    return (_json.json_record(names, row) for row in zip(*table.columns, strict=True))
