"""Read and write Excel workbooks (.xlsx), with openpyxl."""

import datetime as dt
import io
import math
import re
import warnings
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from decimal import Decimal
from functools import cache, partial
from importlib import import_module
from itertools import chain, islice
from typing import Any, NamedTuple

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables._header import (
    HEAD_ROWS,
    Header,
    NumberedRow,
    accept_header,
    body_rows,
    find_header,
    listed,
    name_key,
    position_of,
)
from sklearn_sglove._tables._table_file import NULL, TableFile, padded_width, place_in, typed_cell

_MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_DIGITS = 1_048_576, 16_384, 32_767, 15
# A workbook writes what XML cannot hold as _x001B_, and then an underscore that starts such a code.
_NEEDS_CODE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_CODE = re.compile(r"_x(00[01][0-9A-F]|D[89A-F][0-9A-F]{2}|FFF[EF]|005F)_")


class _Sheet(NamedTuple):
    title: str
    is_visible: bool
    header: Header
    rows: Iterator[list[str]]
    """Those under the header."""


def excel_library(path: str) -> Any:
    """Return the module that reads and writes workbooks, or say how to get it."""
    try:
        return import_module("openpyxl")
    except ImportError:
        raise ValueError(
            f"{path}: a workbook needs openpyxl. Run `pip install openpyxl defusedxml`."
        ) from None


def excel_names(path: str) -> list[str]:
    """Return the likeliest header of a workbook."""
    with _open(path, ()) as sheets:
        return sheets[0].header.names if sheets else []


def excel_column(path: str, column: str) -> Iterator[str]:
    """Yield a column's cell in each row under the header."""
    with _open(path, [column]) as sheets:
        if sheets:
            position = position_of(sheets[0].header.names, column, path)
            for _, row in _table_rows(sheets, path):
                yield str(row[position])


def read_excel(path: str, expected: Collection[str]) -> TableFile:
    """Read a whole table."""
    with _open(path, expected) as sheets:
        if not sheets:
            raise ValueError(f"{path} is empty.")
        names, titles = sheets[0].header.names, [sheet.title for sheet in sheets]
        return TableFile.from_rows(path, "excel", names, _table_rows(sheets, path), original=titles)


@contextmanager
def _open(path: str, expected: Collection[str]) -> Iterator[list[_Sheet]]:
    """Give the sheets that are not empty, the one with the best header first."""
    library = excel_library(path)
    with ExitStack() as stack:

        @cache
        def worksheets(results: bool) -> list[Any]:
            file = stack.enter_context(open(path, "rb"))
            with _naming_errors(path), warnings.catch_warnings(action="ignore"):
                book = library.load_workbook(file, True, data_only=results, keep_links=False)
            stack.callback(book.close)
            return list(book.worksheets)

        def cells(position: int, results: bool) -> Generator[Any, None, None]:
            worksheet = worksheets(results)[position]
            worksheet.reset_dimensions()  # Some programs write wrong ones.
            with _naming_errors(path), closing(worksheet.iter_rows()) as rows:
                for number, row in enumerate(rows, start=1):
                    if number > _MAX_ROWS:
                        raise ValueError(f"a sheet has over {_MAX_ROWS:,} rows")
                    yield number, [(c.value, c.data_type, c.number_format) for c in row]

        sheets = []
        for k, worksheet in enumerate(worksheets(False)):
            written, results = (stack.enter_context(closing(cells(k, r))) for r in (False, True))
            rows = _sheet_rows(written, results, f"{path}, sheet {worksheet.title!r}")
            head = []
            for row in rows:  # Empty rows at the top do not count.
                head.append(row)
                if row:
                    break
            head += islice(rows, HEAD_ROWS)
            if header := find_header(head, expected):
                rest = chain(head[header.position + 1 :], rows)
                is_visible = worksheet.sheet_state == "visible"
                sheets.append(_Sheet(worksheet.title, is_visible, header, rest))
        # A cover or a page of notes has a single column.
        sheets.sort(key=lambda s: (-s.header.n_expected, not s.is_visible, s.header.n_fitting < 2))
        yield sheets


@contextmanager
def _naming_errors(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Those of zipfile, of the XML parser and of openpyxl.
        raise ValueError(f"{path} cannot be read as an .xlsx workbook: {error}") from None


def _sheet_rows(written: Iterator[Any], results: Iterator[Any], name: str) -> Iterator[list[str]]:
    """Yield the rows up to the last that is filled, with its result in place of each formula.

    openpyxl gives either formulas or results, and shows a formula without a result as an empty
    cell. So the `results` are a second reading, which starts only if there is a formula.
    """
    n_blank, has_warned = 0, False
    for number, cells in written:
        if any(kind == "f" for _, kind, _ in cells):
            formulas, cells = cells, next(row for at, row in results if at == number)
            for k, (formula, kind, _) in enumerate(formulas):
                if kind == "f" and cells[k][:2] == (None, "n"):
                    cells[k] = str(getattr(formula, "text", formula)), "s", None
                    if not has_warned:
                        has_warned = True
                        warn(
                            f"{name}, row {number}: the formula {cells[k][0]!r:.60} has no saved "
                            "result, so it is read as text. Open the file in a spreadsheet program "
                            "and save it again."
                        )
        row = [_cell(value, number_format) for value, _, number_format in cells]
        while row and not row[-1]:
            row.pop()
        if is_filled := any(map(str.strip, row)):
            yield from ([] for _ in range(n_blank))
            yield row
        n_blank = 0 if is_filled else n_blank + 1


def _cell(value: Any, number_format: str | None) -> str:
    if value is None:
        return NULL
    if isinstance(value, str):
        return _CODE.sub(lambda code: chr(int(code[1], 16)), value)
    text = str(value).zfill(padded_width(number_format)) if type(value) is int else None
    return typed_cell(value, text, number_format)


def _table_rows(sheets: list[_Sheet], path: str) -> Iterator[NumberedRow]:
    """Yield the rows of the first sheet, and of the other visible ones that have its header."""
    place, first = partial(place_in, path, "excel"), sheets[0]
    keys = list(map(name_key, first.header.names))
    alike = [s for s in sheets[1:] if s.is_visible and list(map(name_key, s.header.names)) == keys]
    used = [sheet.title for sheet in (first, *alike)]
    if others := [sheet.title for sheet in sheets if sheet.title not in used]:
        message = f"{path}: the sheets {listed(others)} are left out, and {listed(used)} read."
        warn(f"{message} To use one, save it as a file of its own.")
    elif alike:
        warn(f"{path}: the sheets {listed(used)} have one header, and are read as one table.")
    for title, _, header, rows in first, *alike:
        where = f" of the sheet {title!r}" if sheets[1:] else ""
        accept_header(header, place(f"{header.position + 1}{where}"))
        numbered = ((f"{n}{where}", row) for n, row in enumerate(rows, header.position + 2))
        yield from body_rows(numbered, header.names, place)


def excel_bytes(rows: Sequence[Sequence[str]], path: str) -> bytes:
    """Return a workbook of one sheet. No text is a formula, and typed cells keep their types."""
    library, file = excel_library(path), io.BytesIO()
    advice = "Write CSV or Parquet instead."
    if len(rows) > _MAX_ROWS or len(rows[0]) > _MAX_COLUMNS:
        raise ValueError(
            f"Cannot write {path}: a sheet holds {_MAX_ROWS:,} rows of {_MAX_COLUMNS:,} columns, "
            f"and the table has {len(rows):,} of {len(rows[0]):,}. {advice}"
        )
    for number, row in enumerate(rows, start=1):
        for name, text in zip(rows[0], row, strict=True):
            if 7 * len(text) > _MAX_CHARACTERS and _length(text) > _MAX_CHARACTERS:
                raise ValueError(
                    f"Cannot write {path}: a cell holds {_MAX_CHARACTERS:,} characters, and that "
                    f"of the column {name[:60]!r} in row {number} needs {_length(text):,}. {advice}"
                )
    book = library.Workbook(write_only=True)
    sheet = book.create_sheet()
    new_cell = partial(library.cell.WriteOnlyCell, sheet)
    for row in rows:
        sheet.append([_filled(new_cell(), text) if text else None for text in row])
    book.save(file)
    return file.getvalue()


def _encoded(text: str) -> str:
    return _NEEDS_CODE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _length(text: str) -> int:
    return len(_encoded(text).encode("utf-16-le")) // 2


def _filled(cell: Any, text: str) -> Any:
    """Put a value in a cell of openpyxl, or its text if a spreadsheet would change the value."""
    value, number_format = getattr(text, "value", text), getattr(text, "number_format", None)
    if type(value) in (int, float, Decimal) and _fits_number(value):
        # openpyxl would round a float to 16 digits.
        cell.value, cell.data_type = str(value), "n"
        if not number_format and type(value) is int and abs(value) >= 10**11:
            number_format = "0"  # Otherwise it is shown, and saved in CSV, as 4.91701E+11.
    elif type(value) is bool or _fits_time(value):
        cell.value = value
    else:
        cell.value, cell.data_type = _encoded(text), "s"
        return cell
    if number_format not in (None, "General"):
        cell.number_format = number_format
    return cell


def _fits_number(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return len(Decimal(value).as_tuple().digits) <= _MAX_DIGITS


def _fits_time(value: Any) -> bool:
    """Tell whether a value is a time that a workbook holds: in milliseconds, with no zone."""
    if type(value) is dt.timedelta:
        return value.days >= 0 and value.microseconds % 1000 == 0
    return (
        isinstance(value, dt.date | dt.time)
        and getattr(value, "tzinfo", None) is None
        and getattr(value, "year", 9999) > 1900
        and getattr(value, "microsecond", 0) % 1000 + getattr(value, "nanosecond", 0) == 0
    )
