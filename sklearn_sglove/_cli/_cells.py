"""Decide whether a column of cells holds numbers, times or text, and convert it."""

import re
from datetime import datetime
from typing import Any, NamedTuple

_MISSING = {"", "-", "–", "n/a", "#n/a", "null", "nan"}
# Also names or codes, so these are missing only among numbers and times.
_MISSING_VALUES = {"na", "none", "?", "."}
# A leading zero or plus sign, or more digits than a float holds, marks an identifier.
_INTEGER = r"-?(0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(?:[%s' ][0-9]{3}){1,4})"
_NUMBERS = {
    mark: re.compile(_INTEGER % other + rf"(\{mark}[0-9]+)?([eE][-+]?[0-9]{{1,2}})?")
    for mark, other in (".,", ",.")
}
_DATE = re.compile(
    r"([0-9]{1,4})[-./]([0-9]{1,2})[-./]([0-9]{1,4})"
    r"(?:[ T]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))? ?([AP]M)?)?",
    re.IGNORECASE,
)


class Column(NamedTuple):
    """One file's cells of one column, and what it takes to name one in an error."""

    path: str
    name: str
    cells: list[str]
    lines: list[int]
    delimiter: str


def as_text(cells: list[str]) -> list[str | None]:
    """Return the cells, with None for the missing ones."""
    return [None if cell.casefold() in _MISSING else cell for cell in cells]


def convert(columns: list[Column], decimal: str | None, order: str | None) -> list[list[Any]]:
    """Convert one column of several files to one type. Each file may spell it in its own way."""
    present = [
        {cell for cell in column.cells if cell.casefold() not in _MISSING | _MISSING_VALUES}
        for column in columns
    ]
    for read, forms, chosen, flag in [
        (_number, ".,", decimal, "--decimal . or --decimal ,"),
        (_time, ("dmy", "mdy"), order, "--dates dmy or --dates mdy"),
    ]:
        readings = [_readings(cells, read, [chosen] if chosen else forms) for cells in present]
        if any(present) and all(readings):
            values = [_choose(*pair, flag) for pair in zip(columns, readings, strict=True)]
            return [list(map(v.get, c.cells)) for v, c in zip(values, columns, strict=True)]
    return [as_text(column.cells) for column in columns]


def _readings(cells: set[str], read: Any, forms: Any) -> dict[str, dict[str, Any]]:
    """Return the value of each cell, for each form in which all of them can be read."""
    readings = {}
    for form in forms:
        try:
            readings[form] = {cell: read(cell, form) for cell in cells}
        except ValueError:
            continue
    return readings


def _choose(column: Column, readings: dict[str, dict[str, Any]], flag: str) -> dict[str, Any]:
    first, *others = readings.values()
    for line, cell in zip(column.lines, column.cells, strict=True):
        if others and first.get(cell) != others[0].get(cell):
            # Where commas separate the cells, a point is the decimal mark.
            if "." in readings and column.delimiter == "," and "," not in cell:
                return first
            raise ValueError(
                f"{column.path}, line {line}: {cell!r} in the column {column.name!r} may be "
                f"{first[cell]} or {others[0][cell]}. Say which with {flag}"
            )
    return first


def _number(cell: str, mark: str) -> float:
    cell = cell.replace("−", "-")
    if not _NUMBERS[mark].fullmatch(cell):
        raise ValueError(cell)
    return float(re.sub(rf"[^-+0-9eE{mark}]", "", cell).replace(",", "."))


def _time(cell: str, order: str) -> datetime:
    match = _DATE.fullmatch(cell)
    if not match:
        if not re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T]", cell):
            raise ValueError(cell)
        return datetime.fromisoformat(cell)
    a, b, c, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    if match[7]:
        hour = hour % 12 + 12 * (match[7].upper() == "PM")
    if len(match[1]) == 4:
        return datetime(a, b, c, hour, minute, second)
    if len(match[3]) not in (2, 4):
        raise ValueError(cell)
    # Spreadsheets put two-digit years from 30 on in the last century.
    year = c if len(match[3]) == 4 else c + (2000 if c < 30 else 1900)
    day, month = (a, b) if order == "dmy" else (b, a)
    return datetime(year, month, day, hour, minute, second)
