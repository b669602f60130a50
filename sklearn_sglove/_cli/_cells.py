"""Decide whether a column of cells holds numbers, times or text, and convert it."""

import re
import warnings
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

_MISSING = {"", "-", "–", "n/a", "#n/a", "null", "nan", "—", "\\n"}
_MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Also names or codes, so these are missing only among numbers and times.
_MISSING_VALUES = {"na", "none", "?", "."}
# A leading zero or plus sign, or more digits than a float holds, marks an identifier.
_INTEGER = r"-?(0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(?:[%s'’ ][0-9]{3}){1,4})"
_NUMBERS = {
    mark: re.compile(_INTEGER % other + rf"(\{mark}[0-9]+)?([eE][-+]?[0-9]{{1,2}})?")
    for mark, other in (".,", ",.")
}
_CODE = re.compile(r"0*([0-9]+)(\.0+)?")
_UNIT = re.compile(r" ?([$€£¥₹%]) ?")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, None)
}
_NAMED_DATES = [
    re.compile(start + r",?[- ](?P<year>[0-9]{4}|[0-9]{2})(?P<rest>,? .*)?")
    for start in (
        r"(?P<day>[0-9]{1,2})\.?[- ](?P<month>[A-Za-z]+)\.?",
        r"(?P<month>[A-Za-z]+)\.? (?P<day>[0-9]{1,2})",
    )
]
_DATE = re.compile(
    r"([0-9]{1,4})[-./]([0-9]{1,2})[-./]([0-9]{1,4})"
    r"(?:(?:,? |T)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))? ?([AP]M)?)?",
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


def as_labels(cells: list[str]) -> list[str | None]:
    """Return the known clusters. R's NA among them would join all the unlabelled rows."""
    return [None if cell in ("NA", "?") else cell for cell in as_text(cells)]


def convert(columns: list[Column], decimal: str | None, order: str | None) -> list[list[Any]]:
    """Convert one column of several files to one type. Each file may spell it in its own way."""
    present = [
        {cell for cell in column.cells if cell.casefold() not in _MISSING | _MISSING_VALUES}
        for column in columns
    ]
    units = {unit for cells in present for cell in cells for unit in _UNIT.findall(cell)}
    if len(units) > 1:  # Dollars and euros are not on one scale.
        return [as_text(column.cells) for column in columns]
    doubt = None
    for read, forms, chosen, flag in [
        (_number, ".,", decimal, "--decimal . or --decimal ,"),
        (_time, ("dmy", "mdy"), order, "--dates dmy or --dates mdy"),
    ]:
        readings = [_readings(cells, read, [chosen] if chosen else forms) for cells in present]
        if any(present) and all(readings):
            values = [_choose(*pair, flag) for pair in zip(columns, readings, strict=True)]
            return [list(map(v.get, c.cells)) for v, c in zip(values, columns, strict=True)]
        doubt = doubt or _stray(columns, present, read, [chosen] if chosen else forms)
    if doubt:
        warnings.warn(doubt, UserWarning, stacklevel=2)
    spellings = _code_spellings(columns[0].name, set().union(*present))
    return [as_text([spellings.get(cell, cell) for cell in column.cells]) for column in columns]


def _code_spellings(name: str, cells: set[str]) -> dict[str, str]:
    """Return one spelling for a code such as 02139, where it also occurs as 2139 or 2139.0."""
    by_value = defaultdict(list)
    for cell in sorted(cells):
        if code := _CODE.fullmatch(cell):
            by_value[code[1]].append(cell)
    spellings: dict[str, str] = {}
    doubt = None
    for value, found in by_value.items():
        padded = sorted({cell.partition(".")[0] for cell in found} - {value})
        if len(padded) <= 1:
            spellings |= dict.fromkeys(found if len(found) > 1 else (), (*padded, value)[0])
        elif any(cell.partition(".")[0] == value for cell in found):
            doubt = doubt or (
                f"{value} in the column {name!r} may be {' or '.join(padded)} without its zeros, "
                "and matches neither. Correct the cell, or name the column after --text."
            )
    if doubt:
        warnings.warn(doubt, UserWarning, stacklevel=2)
    return spellings


def _stray(columns: list[Column], present: list[set[str]], read: Any, forms: Any) -> str | None:
    """Name the first of the few cells that keep a column from being numbers or times."""
    strays = [
        min(({c for c in cells if not _readings({c}, read, [form])} for form in forms), key=len)
        for cells in present
    ]
    one_file_reads = any(cells and not odd for cells, odd in zip(present, strays, strict=True))
    if not one_file_reads and 4 * sum(map(len, strays)) > sum(map(len, present)):
        return None
    for column, cells in zip(columns, strays, strict=True):
        for line, cell in zip(column.lines, column.cells, strict=True):
            # Digits that are no number are an identifier, which is rightly text.
            if cell in cells and not cell.lstrip("+").isdigit():
                return (
                    f"{column.path}, line {line}: {cell!r} is unlike the numbers or dates in the "
                    f"column {column.name!r}, so all of it is compared as text. Correct the cell, "
                    "or name the column after --text."
                )
    return None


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
    scale = 100 if cell.endswith("%") else 1
    cell, has_unit = _UNIT.subn("", cell.replace("−", "-"), count=1)
    # Accountants put a loss in brackets; a bare (212) is more likely a code.
    if cell.startswith("(") and cell.endswith(")") and (has_unit or re.search("[.,]", cell)):
        cell = f"-{cell[1:-1]}"
    cell = re.sub(rf"^(-?)(?=\{mark}[0-9])", r"\g<1>0", cell)
    cell = re.sub(rf"^\+(?=[0-9]{{1,3}}\{mark}[0-9]{{1,2}}$)", "", cell)
    if not _NUMBERS[mark].fullmatch(cell):
        raise ValueError(cell)
    return float(re.sub(rf"[^-+0-9eE{mark}]", "", cell).replace(",", ".")) / scale


def _time(cell: str, order: str) -> datetime:
    for pattern in _NAMED_DATES:
        if (named := pattern.fullmatch(cell)) and named["month"].lower() in _MONTH_NUMBERS:
            number = _MONTH_NUMBERS[named["month"].lower()]
            cell, order = f"{named['day']}/{number}/{named['year']}{named['rest'] or ''}", "dmy"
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
