"""Read CSV and TSV files a row at a time, and write cells that a spreadsheet leaves alone."""

import csv
import importlib.util
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables._header import (
    HEAD_ROWS,
    Header,
    NumberedRow,
    accept_header,
    body_rows,
    find_header,
    is_fence,
    position_of,
)
from sklearn_sglove._tables._table_file import TableFile, place_in

DELIMITERS = ",;\t|"
_MAX_CELL = 100_000_000
# Stands for the delimiter of a file with one column.
_NO_DELIMITER = "\x1f"
_DECLARATION = re.compile(r'"?sep=([^\r\n])"?\s*')
_NAME = r'(?:"?[^\W\d][\w.-]{0,30}(?: [\w.-]{1,30})?"?)'
_NAMES = re.compile(rf"{_NAME}?([{DELIMITERS}]){_NAME}(?:\1{_NAME})*\n")

# What a spreadsheet runs as a formula, or loses digits of. An apostrophe keeps such a cell text.
_SIGNS = "-+@＋－＠"
_EQUALS = "=＝"
_CURRENCY = "[$€£¥₹]"
_NEGATIVE = (
    rf"-(?:{_CURRENCY} ?)?[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9])?(?:[eE][-+]?[0-9]+)?"
    rf"(?:\s?(?:%|{_CURRENCY}))?"
)
# A negative number is safe, and so is a dash that stands for nothing or for zero.
_FORMULA = re.compile(
    rf"[\t\r]|[\s\"]*+(?!(?:{_NEGATIVE}|-+|-\s*{_CURRENCY})\s*\Z)[{_SIGNS}{_EQUALS}]"
)
# From 12 digits on, a spreadsheet shows and saves a number as 4.91701E+11.
_IDENTIFIER = re.compile(r"\s*(?:0[0-9]+|-?[0-9]{12,})\s*\Z")
_KEPT_TEXT = re.compile(r'="([^"]*)"')
_ANY_MARK = re.compile(rf"(?<=[{DELIMITERS} ])'(?=[ \"]*+[{_SIGNS}{_EQUALS}])")
_START = re.compile(rf'[ \xa0"]*+(?:(?P<equals>[{_EQUALS}]+)|[{_SIGNS}])(?P<next>.?)', re.DOTALL)
_HARMLESS = re.compile(rf"\s*+(?:{_NEGATIVE}|-+)\s*")
_SUM = re.compile(r"[0-9]++ *+[-+*/&^=<>]")


class _Dialect(NamedTuple):
    header: Header
    delimiter: str
    lines: range
    """The header's lines, from 1."""
    is_fenced: bool


@cache
def _parser() -> Any:
    """Return an instance of the module behind `csv`, whose limit on a cell nobody else shares."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(_MAX_CELL)
    return module


def looks_like_csv(head: list[str]) -> bool:
    """Tell whether lines are short names over rows of that width, with a column of long texts.

    Prose has a space after a comma, and does not have the same number of commas on every line.
    """
    if not head or not (header := _NAMES.fullmatch(head[0])):
        return False
    names, *rows = (row for _, row in _sample(head, header[1]) if any(map(str.strip, row)))
    if len(rows) < 2 or any(len(row) != len(names) for row in rows[:-1]):
        return False
    return any(
        2 * sum(cell.count(" ") >= 2 or len(cell) > 30 for cell in column) > len(column)
        for column in zip(*rows, strict=False)
    )


def csv_names(head: list[str], path: str) -> list[str]:
    """Return the likeliest header among the first lines of a file."""
    dialect = _find_dialect(head, path, (), None)
    return [name.strip() for name in dialect.header.names] if dialect else []


def csv_column(lines: Iterator[str], path: str, column: str) -> Iterator[str]:
    """Yield a column's cell in each row under the header."""
    dialect, rows = _open(lines, path, [column], None, keep_spaces=False)
    if dialect:
        names = dialect.header.names
        place = place_in(path, "csv", dialect.lines[0]) if dialect.header.n_expected else path
        position = position_of(names, column, place)
        for _, row in rows:
            yield row[position]


def read_csv(
    lines: Iterator[str], path: str, expected: Collection[str], delimiter: str | None
) -> TableFile:
    """Read a whole table from lines that have their own ends, and undo the escaping."""
    dialect, rows = _open(lines, path, expected, delimiter, keep_spaces=True)
    if not dialect:
        raise ValueError(f"{path} is empty.")
    mark = dialect.delimiter.replace(_NO_DELIMITER, ",")
    table = TableFile.from_rows(path, "csv", dialect.header.names, rows, delimiter=mark)
    cells = [table.header, *map(table.column, range(len(table.header)))]
    header, *columns = ([_unescaped(cell, mark) for cell in each] for each in cells)
    return replace(table, header=header, columns=columns)


def csv_text(rows: Iterable[Sequence[str]], delimiter: str, *, escape: bool) -> str:
    """Return rows as CSV. With `escape`, an apostrophe marks as text each cell that needs it."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    for row in rows:
        writer.writerow([escaped(cell, delimiter) for cell in row] if escape else row)
    return buffer.getvalue()


def _open(
    lines: Iterator[str],
    path: str,
    expected: Collection[str],
    delimiter: str | None,
    *,
    keep_spaces: bool,
) -> tuple[_Dialect | None, Iterator[NumberedRow]]:
    """Find the header, and return the rows under it, which are read as they are asked for."""
    head, place = list(islice(lines, HEAD_ROWS)), partial(place_in, path, "csv")
    if not (dialect := _find_dialect(head, path, expected, delimiter)):
        if any(map(str.strip, lines)):
            raise ValueError(f"{path} has no header in its first {HEAD_ROWS} lines.")
        return None, iter(())
    header, delimiter, at, is_fenced = dialect
    if "\0" in "".join(header.names):
        raise ValueError(f"{place(at[0])} has zero bytes. Name its encoding, such as 'utf-16-le'.")
    accept_header(header, place(at[0]))
    rows = _rows(chain(head[at[-1] :], lines), dialect, path, keep_spaces)
    return dialect, body_rows(rows, header.names, place, delimiter=delimiter, is_fenced=is_fenced)


def _find_dialect(
    head: list[str], path: str, expected: Collection[str], delimiter: str | None
) -> _Dialect | None:
    """Return the delimiter that gives the best header, and that header."""
    head = list(head)
    if head and (declared := _DECLARATION.fullmatch(head[0])):
        delimiter, head[0] = delimiter or declared[1], "\n"
    if delimiter in ('"', "\0"):
        raise ValueError(f"{path}: {delimiter!r} cannot be the delimiter.")
    # A table that was copied from a chat has a fence, and perhaps some sentences above that.
    n_above = next((k for k, line in enumerate(head) if line.rstrip()[-1:] not in ":.!"), 0)
    if is_fenced := bool(head) and is_fence(head[n_above]):
        head[: n_above + 1] = ["\n"] * (n_above + 1)
    found = []
    for mark in delimiter or DELIMITERS:
        rows = _sample(head, mark)
        if header := find_header([row for _, row in rows], expected):
            is_split = len(header.names) > 1 or delimiter
            lines = rows[header.position][0]
            if header.n_expected or delimiter or not _is_prose(head, lines[0], mark):
                found.append(
                    _Dialect(header, mark if is_split else _NO_DELIMITER, lines, is_fenced)
                )

    def rank(dialect: _Dialect) -> tuple[int, ...]:
        # Commas also occur in titles and numbers, so any other mark wins a tie.
        header = dialect.header
        return header.n_expected, header.n_fitting, len(header.names), dialect.delimiter != ","

    return max(found, key=rank, default=None)


def _is_prose(head: list[str], line: int, mark: str) -> bool:
    """Tell whether a header is really the first text of a single column, and its "title" a name."""
    is_under_name = mark == "," and line == 2 and re.fullmatch(rf"{_NAME}\s*", head[0])
    return bool(is_under_name) and not re.search(r",\S", "".join(head))


def _sample(head: list[str], delimiter: str) -> list[tuple[range, list[str]]]:
    """Return the lines and cells of each row, read leniently, as the last may be cut off."""
    reader = _parser().reader(head, delimiter=delimiter, skipinitialspace=True)
    rows, first = [], 1
    with suppress(_parser().Error):
        for row in reader:
            rows.append((range(first, reader.line_num + 1), row))
            first = reader.line_num + 1
    return rows


def _rows(
    lines: Iterator[str], dialect: _Dialect, path: str, keep_spaces: bool
) -> Iterator[NumberedRow]:
    """Yield the line and the cells of each row.

    Many TSV files never quote a cell, so that a quotation mark is just a character. The first row
    that makes sense only in that way settles it for the rest of the file.
    """
    delimiter, width = dialect.delimiter, len(dialect.header.names)
    taken: list[str] = []

    def take() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    def is_whole_row(line: str) -> bool:
        return delimiter == "\t" and line.count("\t") == width - 1

    reader = _parser().reader(take(), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = dialect.lines.stop
    try:
        for row in reader:
            if len(row) != width and is_whole_row(taken[0]):
                break
            if len(taken) > 1 and all(map(is_whole_row, taken)):
                warn(
                    f"{path}, line {number}: {len(taken)} lines between quotation marks are read "
                    "as one row. If each is a row, quote the cells that hold such marks."
                )
            yield number, _with_spaces(row, taken, delimiter) if keep_spaces else row
            number += len(taken)
            taken.clear()
    except _parser().Error as error:
        if not all(is_whole_row(line) for line in taken if line.strip()):
            cause = str(error).replace(f"'{_NO_DELIMITER}'", "the end of the line is")
            raise ValueError(f"{path}, line {number}: {cause}. Check its quotes.") from None
    yield from enumerate((line.rstrip("\r\n").split("\t") for line in chain(taken, lines)), number)


def _with_spaces(row: list[str], lines: list[str], delimiter: str) -> list[str]:
    """Give back the spaces that start a cell, which were skipped in case a quote followed."""
    if not any(line[0] == " " or f"{delimiter} " in line for line in lines):
        return row
    spaced = next(_parser().reader(lines, delimiter=delimiter))
    if len(spaced) != len(row):
        return row
    return [a if a.lstrip(" ") == b else b for a, b in zip(spaced, row, strict=True)]


def escaped(cell: str, delimiter: str) -> str:
    """Return a cell that stays text in a spreadsheet, with all its digits."""
    return f"'{cell}" if _IDENTIFIER.match(cell) else without_formulas(cell, delimiter)


def without_formulas(cell: str, delimiter: str) -> str:
    """Return a cell of which no part runs, even if the file is opened with another delimiter."""
    if _hidden_starts(delimiter).search(cell):
        cuts = [at for at, part, mark in _parts(cell, delimiter) if _runs(part, mark)]
        cell = "'".join(cell[start:stop] for start, stop in pairwise([0, *cuts, len(cell)]))
    return f"'{cell}" if _starts_formula(cell) else cell


def _unescaped(cell: str, delimiter: str) -> str:
    """Undo `escaped`, and Excel's own way to keep a text, which is ``="007"``."""
    if cell[:1] == "=" and (formula := _KEPT_TEXT.fullmatch(cell)):
        return formula[1]
    if "'" not in cell:
        return cell
    parts = _parts(cell, delimiter)
    cuts = [at for at, part, mark in parts if part[:1] == "'" and _runs(part[1:], mark)]
    if cell[0] == "'" and (_starts_formula(cell[1:]) or _IDENTIFIER.match(cell[1:])):
        cuts.insert(0, 0)
    return "".join(cell[after + 1 : stop] for after, stop in pairwise([-1, *cuts, len(cell)]))


def without_apostrophes(cell: str) -> str:
    """Return what stays of a cell, however often and under whatever delimiter it was escaped."""
    cell = _ANY_MARK.sub("", cell.lstrip("'"))
    return formula[1] if (formula := _KEPT_TEXT.fullmatch(cell)) else cell


def _starts_formula(cell: str) -> bool:
    # After the cell -1, the cell 5+F(1) would make the formula -1,5+F(1) where 1,5 is a number.
    return bool(_FORMULA.match(cell) or (_SUM.match(cell) and _calls(cell)))


def _parts(cell: str, delimiter: str) -> Iterator[tuple[int, str, str]]:
    """Yield the place, text and delimiter of each cell that would start inside this one."""
    for found in _hidden_starts(delimiter).finditer(cell):
        stop = cell.find(found[0], found.end())
        part = cell[found.end() : stop if stop >= 0 else None]
        # Any other tab starts a part of its own.
        yield found.end(), part.replace("\t", " ") if delimiter == "\t" else part, found[0]


def _runs(part: str, mark: str) -> bool:
    """Tell whether a part would run. "a; - b" and lines such as "@U1" are usual text."""
    start = _START.match(part)
    if not start or _HARMLESS.fullmatch(part):
        return False
    if start["equals"]:
        return bool(start["next"].strip("\r\n"))
    is_attached = start["next"].isdigit() if mark in "\r\n" else bool(start["next"].strip())
    return is_attached or _calls(part)


def _calls(text: str) -> bool:
    """Tell whether a text calls a function, or a program as in ``cmd|'/c calc'!A0``."""
    return bool(re.search(r"\w\(", text)) or ("|" in text and "!" in text)


@cache
def _hidden_starts(delimiter: str) -> re.Pattern[str]:
    """Match each character that would start a cell, were the quotes around it not understood."""
    return re.compile(rf"[{DELIMITERS.replace(delimiter, '')}\r\n]")
