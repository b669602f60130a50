"""Tell the format of a corpus file, and read it as plain text or take one column of it."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from sklearn_sglove._files import is_compressed, read_lines, undecodable
from sklearn_sglove._headers import ROWS_ABOVE_HEADER, find_column, listed
from sklearn_sglove._tables import (
    is_missing,
    is_parquet,
    names_parquet,
    parquet_cells,
    parquet_names,
)
from sklearn_sglove.cooccurrence._byte_ranges import (
    LINE_END,
    NEWLINE,
    RECORD_END,
    Range,
    line_at,
    plain_encoding,
    range_lines,
)
from sklearn_sglove.cooccurrence._csv_column import csv_cells, csv_names, looks_like_csv
from sklearn_sglove.cooccurrence._json_field import json_cells, json_names, looks_like_json

_COMPRESSED = r"(\.gz|\.bz2|\.xz)?$"
_CSV_NAME = re.compile(r"\.(csv|tsv)" + _COMPRESSED, re.IGNORECASE)
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)" + _COMPRESSED, re.IGNORECASE)
# Characters that are looked at to tell the format, and that are read at a time from a long line.
_PIECE = 1 << 20


def read_plain(path: str, encoding: str, errors: str, *, check: bool) -> Iterator[str]:
    """Return the lines of a file. With `check`, refuse one that holds a table."""
    if check and is_parquet(path):
        raise ValueError(_needs_column(path, "a Parquet file", parquet_names(path)))
    lines = read_lines(path, encoding, errors)
    if not check:
        return lines
    head = _head(lines)
    if _is_json(path, head):
        refusal = _needs_column(path, "JSON", json_names(head))
    elif any(map(str.strip, head)) and (_CSV_NAME.search(path) or looks_like_csv(head)):
        refusal = _needs_column(path, "a CSV or TSV table", csv_names(head))
    else:
        return chain(head, lines)
    raise ValueError(f'{refusal} To read it as plain text all the same, use column="" (--column=).')


def _needs_column(path: str, kind: str, names: list[str]) -> str:
    return (
        f"{path} is {kind}. Name the column of texts with column=... (--column on the command "
        f"line). It has {listed(names)}."
    )


def read_column(path: str, column: str, encoding: str, errors: str) -> Iterator[Any]:
    """Return the documents in a column, one for each row."""
    if is_parquet(path) or names_parquet(path):
        names = parquet_names(path)
        cells = parquet_cells(path, names[find_column(names, column, path)])
        return _documents(enumerate(cells, 1), f"{path}, row", encoding, errors)
    pieces: Iterator[str] = read_lines(path, encoding, errors, limit=_PIECE)
    head = _head(pieces)
    pieces = chain(head, pieces)
    if _is_json(path, head):
        return _documents(json_cells(pieces, column, path), f"{path}, line", encoding, errors)
    return csv_cells(_whole_lines(pieces), column, path)


def document_end(
    path: str, column: str | None, encoding: str, errors: str
) -> re.Pattern[bytes] | None:
    """Return the bytes after which a file may be cut, or None if it must be read whole."""
    with open(path, "rb") as file:
        start = file.read(16)
    if is_compressed(path) or is_parquet(path) or not plain_encoding(start, encoding):
        return None
    if not column:
        return NEWLINE if errors == "ignore" else LINE_END
    if names_parquet(path):
        return None
    head = _head(read_lines(path, encoding, errors, limit=_PIECE))
    return RECORD_END if _is_json(path, head) and "".join(head).lstrip()[:1] == "{" else None


def check_plain(path: str, encoding: str, errors: str, *, check: bool) -> None:
    """Refuse a file that `read_plain` refuses by its start."""
    next(read_plain(path, encoding, errors, check=check), None)


def read_range(
    path: str, part: Range, column: str | None, encoding: str, errors: str
) -> Iterator[Any]:
    """Yield the documents in a range of a file that was cut at its `document_end`."""

    def documents(first_line: int) -> Iterator[Any]:
        if not column:
            lines = range_lines(path, part, encoding, errors, first_line)
            return (line.removesuffix("\n") for line in lines)
        pieces = range_lines(path, part, encoding, errors, first_line, _PIECE)
        whole = read_lines(path, encoding, errors, limit=_PIECE)
        cells = json_cells(pieces, column, path, first_line, whole)
        return _documents(cells, f"{path}, line", encoding, errors)

    if not column:
        check_plain(path, encoding, errors, check=column is None)
    try:
        yield from documents(1)
    except ValueError as error:
        # Only an error is worth counting the earlier lines for.
        try:
            deque(documents(line_at(path, part.start)), 0)
        except ValueError as placed:
            raise placed from None
        raise error


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == ROWS_ABOVE_HEADER or size >= _PIECE:
            break
    return head


def _is_json(path: str, head: list[str]) -> bool:
    return looks_like_json(head) or (bool(_JSON_NAME.search(path)) and any(map(str.strip, head)))


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    parts = []
    for piece in pieces:
        parts.append(piece)
        if piece[-1] == "\n":
            yield "".join(parts)
            parts.clear()
    if parts:
        yield "".join(parts)


def _documents(
    cells: Iterable[tuple[int, Any]], place: str, encoding: str, errors: str
) -> Iterator[Any]:
    """Yield each numbered cell as a text or a list of tokens."""

    def text(value: Any) -> str:
        if isinstance(value, list | tuple | dict):
            raise ValueError(
                f"{place} {number}: the cell holds nested values. A document is a text or a flat "
                "list of tokens, so put those in a column of their own."
            )
        if isinstance(value, bytes):
            try:
                return value.decode(encoding, errors)
            except UnicodeDecodeError as error:
                raise undecodable(f"{place} {number}", error, encoding) from None
        return str(value).removesuffix(".0") if isinstance(value, float) else str(value)

    for number, cell in cells:  # noqa: B007
        if isinstance(cell, str):
            yield cell
        elif isinstance(cell, list):
            yield [t if type(t) in (str, int) else text(t) for t in cell if not is_missing(t)]
        else:
            yield "" if is_missing(cell) else text(cell)
