"""Read CSV files as spreadsheets save them, and write them back."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_high
from typing import NamedTuple

from sklearn_sglove._cli._escaping import escaped, unescaped
from sklearn_sglove._cli._other_rows import (
    Numbered,
    is_fence,
    only_records,
    opening_fence,
    without_markdown,
)
from sklearn_sglove._cli._values import is_rounded
from sklearn_sglove._files import check_decoding, file_encoding, open_bytes, read_lines
from sklearn_sglove._headers import DELIMITERS, ROWS_ABOVE_HEADER, declared_delimiter, key_of, tidy

_FRACTION = re.compile(r"-?[0-9]+[.,][0-9]*[1-9][0-9]*(E[-+]0[0-9])?")
_VALUE = re.compile(r"[-+(]?[0-9][-0-9 ./:,()]*|[^@ ]+@[^@ ]+")


class Sheet(NamedTuple):
    """The rows under a header, each as wide as it, and the line on which each starts."""

    path: str
    delimiter: str
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    needs_mark: bool = False
    """Whether a copy in UTF-8 needs a byte-order mark, to open where the file did."""

    def has(self, name: str) -> bool:
        """Tell whether there is a column of this name."""
        return key_of(name) in map(key_of, self.header)

    def find(self, name: str) -> int:
        """Return the position of a column, whatever the case and spacing of its name."""
        keys = list(map(key_of, self.header))
        if key_of(name) not in keys:
            raise ValueError(f"{self.path} has no column {name!r}. It has {self.header}.")
        return keys.index(key_of(name))

    def cells(self, name: str) -> list[str]:
        """Return the cells of a column, without the spaces around them."""
        position = self.find(name)
        cells = [tidy(row[position]) for row in self.rows]
        if "E+" in "".join(cells):
            self._warn_of_rounding(self.header[position], cells)
        return cells

    def _warn_of_rounding(self, name: str, cells: list[str]) -> None:
        rounded = [k for k, cell in enumerate(cells) if is_rounded(cell)]
        # A column that also has fractions holds measures, of which six digits are enough.
        if rounded and not any(_FRACTION.fullmatch(cell) for cell in cells):
            warnings.warn(
                f"{self.path}, line {self.lines[rounded[0]]}: {cells[rounded[0]]} in the column "
                f"{name!r} looks like a long identifier that a spreadsheet has rounded, so "
                f"different ones may now be equal ({len(rounded):,} such cells). Export the column "
                "again as text.",
                UserWarning,
                stacklevel=2,
            )


def read_sheet(
    path: str,
    needed: Sequence[str],
    min_width: int,
    encoding: str,
    delimiter: str | None,
    *,
    may_be_empty: bool = False,
) -> Sheet:
    """Read a table whose header is the first row of `min_width` cells with all `needed` names.

    Knowing some names settles both the delimiter and where a title ends.
    """
    text, delimiter = _read_text(path, encoding, delimiter)
    sheet, line = _under_header(path, text, needed, min_width, delimiter)
    if not sheet.rows and not may_be_empty:
        raise ValueError(f"{path} has no rows under its header on line {line}.")
    return sheet._replace(needs_mark=_needs_mark(path, encoding))


def read_unknown_sheet(
    path: str, needed: Sequence[str], encoding: str, delimiter: str | None
) -> Sheet:
    """Read a table, perhaps without rows, of whose columns few or none are known.

    The header is the first row that is about as full as most, and has all `needed` names.
    """
    text, delimiter = _read_text(path, encoding, delimiter)
    if not any(map(str.strip, text)):
        raise ValueError(f"{path} is empty.")
    starts = {
        each: list(_rows(text, each, path, limit=ROWS_ABOVE_HEADER))
        for each in delimiter or DELIMITERS
    }
    usual = {
        each: median_high([sum(bool(cell.strip()) for cell in row) for _, row in rows] or [0])
        for each, rows in starts.items()
    }
    best = max(usual, key=lambda each: usual[each])
    # An index or a column of notes may have no name, and a title has one cell.
    width = max(usual[best] - 1, min(usual[best], 2), 1)
    if len(needed) > 1 or (needed and width == 1):
        sheet = _under_header(path, text, needed, len(needed), delimiter)[0]
        return sheet._replace(needs_mark=_needs_mark(path, encoding))
    sheet, line = _under_header(path, text, needed, width, best if width > 1 else delimiter)
    doubt = None
    if any(_VALUE.fullmatch(name) for name in sheet.header):
        doubt = "though it looks like a record"
    elif starts[sheet.delimiter][0][0] < line:
        doubt = "and what is above it is skipped"
    elif not all(sheet.header[1:]):
        doubt = "and a column that it does not name is not compared"
    if doubt:
        message = f"{path}: line {line} is taken for the header, {doubt}."
        warnings.warn(message, UserWarning, stacklevel=2)
    return sheet._replace(needs_mark=_needs_mark(path, encoding))


def _needs_mark(path: str, encoding: str) -> bool:
    # Without the mark, Excel takes a file for the system's legacy encoding.
    with open_bytes(path) as file:
        return file_encoding(file.read(4), check_decoding(encoding, "strict")) != "utf-8"


def _read_text(path: str, encoding: str, delimiter: str | None) -> tuple[list[str], str | None]:
    """Return the lines, and the delimiter that the user or the first line declares."""
    text = list(read_lines(path, encoding, newline=""))
    if text and (declared := declared_delimiter(text[0])):
        delimiter, text[0] = delimiter or declared, "\n"
    n_above = opening_fence(text)
    text[:n_above] = ["\n"] * n_above
    return text, delimiter


def _under_header(
    path: str, text: list[str], needed: Sequence[str], min_width: int, delimiter: str | None
) -> tuple[Sheet, int]:
    """Return the table, and the line of its header."""
    wanted = set(map(key_of, needed))
    headers, nearest = [], set[str]()
    for candidate in delimiter or DELIMITERS:
        for number, row in _rows(text, candidate, path, limit=ROWS_ABOVE_HEADER):
            names = set(map(key_of, row)) - {""}
            nearest = max(nearest, names & wanted, key=len)
            if wanted <= names and len(names) >= min_width and not is_fence(row[0]):
                headers.append((len(names), candidate, number))
                break
    if not headers and not needed:
        raise ValueError(f"{path} has no header row that names its columns.")
    if not headers:
        missing = [name for name in needed if key_of(name) not in nearest] or needed
        raise ValueError(
            f"{path} has no header row with the columns {list(missing)}"
            + (" and another." if min_width > len(needed) else ".")
        )
    widest = [header for header in headers if header[0] == max(headers)[0]]
    # Only a single column fits several delimiters. One that splits none of its cells is right.
    for _, candidate, number in widest[:-1]:
        try:
            return _sheet(path, text, candidate, number), number
        except ValueError:
            continue
    return _sheet(path, text, *widest[-1][1:]), widest[-1][2]


def _rows(
    text: list[str], delimiter: str, path: str, first: int = 1, limit: int | None = None
) -> Iterator[Numbered]:
    """Yield the rows that are not empty, from line `first`. With a `limit`, errors end them."""
    if delimiter in '"\r\n':
        raise ValueError(f"{path}: {delimiter!r} cannot be the delimiter.")
    lines = text[first - 1 : limit]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=limit is None)
    number = first
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield number, _with_spaces(row, lines[number - first : reader.line_num], delimiter)
            number = first + reader.line_num
    except csv.Error as error:
        if limit is None:
            raise ValueError(f"{path}, line {number}: {error}. Check its quotes.") from None


def _with_spaces(row: list[str], lines: list[str], delimiter: str) -> list[str]:
    """Give back the spaces that start a cell, which were skipped in case a quote followed."""
    if not any(line[0] == " " or f"{delimiter} " in line for line in lines):
        return row
    spaced = next(csv.reader(lines, delimiter=delimiter))
    if len(spaced) != len(row):
        return row
    return [a if a.lstrip(" ") == b else b for a, b in zip(spaced, row, strict=True)]


def _sheet(path: str, text: list[str], delimiter: str, first: int) -> Sheet:
    numbered = _rows(text, delimiter, path, first)
    header = next(numbered)[1]
    is_fenced = sum(map(is_fence, text[: first - 1])) % 2 == 1
    body = list(without_markdown(numbered, path, is_fenced))
    names = list(map(key_of, header))
    name, times = Counter(filter(None, names)).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{path}, line {first}: two columns are named {name!r}. Rename one.")
    repeated = list(map(str.strip, header))
    body = [(number, row) for number, row in body if list(map(str.strip, row)) != repeated]
    for number, row in body:
        if any(map(str.strip, row[len(header) :])):
            raise ValueError(
                f"{path}, line {number}: there are {len(row)} cells, and the header has "
                f"{len(header)}. Put quotes around a cell that holds {delimiter!r}."
            )
        row += [""] * (len(header) - len(row))
    body = only_records([(number, row[: len(header)]) for number, row in body], path)
    kept = [k for k, name in enumerate(names) if name or any(row[k].strip() for _, row in body)]
    rows = [[unescaped(row[k], delimiter) for k in kept] for _, row in body]
    header = [unescaped(header[k].strip(), delimiter) for k in kept]
    return Sheet(path, delimiter, header, rows, [number for number, _ in body])


def format_sheet(rows: Iterable[Sequence[str]], delimiter: str, *, escape: bool) -> str:
    """Return CSV text. With `escape`, an apostrophe marks as text each cell that needs it."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter)
    for row in rows:
        writer.writerow([escaped(cell, delimiter) for cell in row] if escape else row)
    return buffer.getvalue()


def copy_bytes(rows: Iterable[Sequence[str]], like: Sheet, path: str | None, escape: bool) -> bytes:
    """Return rows as CSV in the manner of a sheet, for a file or with None for standard output."""
    text = format_sheet(rows, like.delimiter, escape=escape)
    return text.encode("utf-8-sig" if like.needs_mark and path else "utf-8")
