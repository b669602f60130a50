"""Find the header of a CSV file or a worksheet, and leave out the rows that are no records."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from statistics import median_high
from typing import Any, NamedTuple

from sklearn_sglove._runtime import warn
from sklearn_sglove._tables._column_format import is_placeholder
from sklearn_sglove._tables._parsing import MAX_LENGTH, parse_number

HEAD_ROWS = 100
"""The header must be among this many first rows."""
MAX_LISTED = 50

NumberedRow = tuple[Any, list[str]]
"""The number of a line or row, as a message gives it, and its cells."""
Place = Callable[[Any], str]
"""Turns such a number into the start of a message, as in "a.csv, line 3"."""

# A number, a date, a phone number or an e-mail address, which few columns have for a name.
_VALUE = re.compile(r"[-+(]?[0-9][-0-9 ./:,()]*|[^@ ]+@[^@ ]+")
_FENCE = re.compile(r"\s*+(?:```|~~~)[`~]*+\s*+\w*+\s*+")
_RULE = re.compile(r"\s*+(?::?-{3,}:?|:-+:?|-+:)\s*")
_SURE_TOTAL = r"(?:grand|sub|overall)[- ]?totals?|total g[ée]n[ée]ral|(?:gesamt|zwischen)summe"
_TOTAL = re.compile(
    rf"(?P<sure>{_SURE_TOTAL}|gesamtergebnis|итого|合計|合计|总计)"
    r"|(?P<total>totals?|summe|gesamt)(?: \([0-9]+\))?|sum|totale|totaal|suma|.{1,100} total",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"[(\[（][^0-9].{0,20}[)\]）]")
_ONE_UNIT = (
    r"(?:[$€£¥₹%‰]|°[CF]?|[kmcµnMG]?(?:g|m|l|L|s|W|Wh|V|Hz|Pa|J|B)[23²³]?|h|min|mi|ft|in|lbs?|oz"
    r"|(?i:usd|eur|gbp|jpy|chf|cny|inr|cad|aud|sek|pln|pcs|qty|count|percent|kcal|ppm"
    r"|(?:year|month|week|day|hour|minute|second|unit|euro|dollar|metre|meter)s?"
    r"|[ymd]{2,4}(?:[-./][ymd]{2,4}){2}|hh:mm(?::ss)?))"
)
_UNIT = re.compile(rf"(?:in )?{_ONE_UNIT}(?: ?/ ?{_ONE_UNIT}){{0,2}}")
_TYPE_NAMES = {"text", "string", "id", "name", "date", "unit", "units"}


def tidy(text: str) -> str:
    """Return a text with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Return what the spellings of one column's name share, such as "First name" and first_name."""
    return tidy(name.replace("_", " ")).casefold()


def name_letters(name: str) -> str:
    """Return what "AuthorID", "author_id" and "author.id" share."""
    return re.sub(r"[ .-]", "", name_key(name))


def positions_of(names: Sequence[str], column: str) -> list[int]:
    """Return where a name is, or if nowhere, where it is in another case or spacing."""
    exact, key = [k for k, name in enumerate(names) if name == column], name_key(column)
    return exact or [k for k, name in enumerate(names) if name_key(name) == key]


def position_of(names: Sequence[str], column: str, place: str) -> int:
    """Return the position of the one column that has a name."""
    found = positions_of(names, column)
    if not found:
        raise ValueError(f"{place} has no column {column!r}. It has {listed(names)}.")
    if len(found) > 1:
        raise ValueError(f"{place}: {len(found)} columns are named {column!r}. Rename one.")
    return found[0]


def unused_name(name: str, taken: Iterable[str]) -> str:
    """Return a name for a new column."""
    keys = set(map(name_key, taken))
    while name_key(name) in keys:
        name = f"new_{name}"
    return name


def listed(names: Sequence[str]) -> str:
    """Return the names of columns for a message, shortened if they are many or long."""
    shown = [name if len(name) <= 60 else f"{name[:57]}..." for name in names[:MAX_LISTED]]
    return f"{shown}{' and more' * (len(names) > MAX_LISTED)}" if names else "no named columns"


class Header(NamedTuple):
    """The likeliest header among the first rows of a table, and the evidence for it."""

    position: int
    names: list[str]
    n_expected: int
    """How many of the expected names it has, up to two."""
    n_fitting: int
    """How many rows, from this one on, have several cells and none beyond its last."""
    doubt: str | None
    """What a user should hear about it, unless it was found by a name."""


def find_header(rows: Sequence[list[str]], expected: Collection[str] = ()) -> Header | None:
    """Return the row with the `expected` names, or else the first that is about as full as most.

    The result is None if all rows are empty.
    """
    filled = {k: n for k, row in enumerate(rows) if (n := _n_filled(row))}
    if not filled:
        return None
    wanted = set(map(name_letters, expected)) - {""}
    # A spreadsheet pads a title with empty cells, and an index or a column of notes has no name.
    usual = max(median_high(filled.values()), min(median_high(len(rows[k]) for k in filled), 2))
    enough = max(usual - 1, min(usual, 2))
    ranks, is_in_body = [], False
    for k, n_filled in filled.items():
        row = rows[k]
        n_names = n_filled + (n_filled == len(row) - 1 and not row[0].strip())
        n_expected = len(wanted.intersection(name_letters(c) for c in row if len(c) < 1000))
        # Below a full row, a cell may equal a column's name by chance.
        stands_out = n_expected > 1 or (n_expected and k - 1 not in filled)
        if not is_in_body or (stands_out and not _looks_like_record(row)):
            ranks.append((min(n_expected, 2), n_names >= enough, -k))
        is_in_body = is_in_body or n_names >= usual
    n_expected, _, rank = max(ranks)
    at, names = -rank, rows[-rank]
    below = (rows[k] for k in filled if k >= at)
    n_fitting = sum(len(row) > 1 and not _n_filled(row[len(names) :]) for row in below)
    doubt = None
    if not expected and _looks_like_record(names):
        doubt = "though it looks like a record"
    elif not expected and at > min(filled):
        doubt = "and what is above it is skipped"
    return Header(at, names, n_expected, n_fitting * (len(names) > 1), doubt)


def accept_header(header: Header, place: str) -> None:
    """Warn if the header that is about to be used may be the wrong row."""
    if header.doubt:
        warn(f"{place} is taken for the header, {header.doubt}.")


def is_fence(line: str) -> bool:
    """Tell whether a line opens or closes a block of code in Markdown."""
    return _FENCE.fullmatch(line) is not None


def body_rows(
    rows: Iterable[NumberedRow],
    names: list[str],
    place: Place,
    *,
    delimiter: str | None = None,
    is_fenced: bool = False,
) -> Iterator[NumberedRow]:
    """Yield the rows under a header, each at least as wide as it.

    Blank lines, repeats of the header and Markdown's marks are left out, and a fence ends a table
    that `is_fenced`. Where a `delimiter` made the cells, another width points to a missing quote.
    """
    width, repeated = len(names), _stripped(names)
    marks = (repeated[0] or "\n", "```", "~~~", "--", ":-", "-:")
    has_warned = False
    for number, row in rows:
        # Most rows pass this one test.
        if len(row) == width and (first := row[0].lstrip()) and not first.startswith(marks):
            yield number, row
            continue
        filled = [cell for cell in row if cell.strip()]
        if len(filled) == 1 and is_fence(row[0]) and (is_fenced or width > 1):
            _left_out(place(number), "a Markdown fence" + ", with all that follows it" * is_fenced)
            if is_fenced:
                return
        elif len(filled) > 1 and all(map(_RULE.fullmatch, filled)):
            _left_out(place(number), "the rule under a Markdown header")
        elif width == 1 or (_stripped(row) != repeated and (filled or len(row) > 1)):
            if delimiter and _n_filled(row[width:]):
                raise ValueError(
                    f"{place(number)}: there are {len(row)} cells, and the header has {width}. "
                    f"Put quotes around a cell that holds {delimiter!r}."
                )
            if delimiter and filled and len(row) < len(repeated) and not has_warned:
                has_warned = True
                warn(
                    f"{place(number)}: the row has {len(row)} of {width} cells. Missing cells "
                    "count as empty. If a text goes on over several lines, put quotes around it."
                )
            yield number, row + [""] * (width - len(row))


def only_records(rows: list[NumberedRow], place: Place) -> list[NumberedRow]:
    """Return rows of one width, none empty, without a first row of units and without totals."""
    if len(rows) > 2 and _holds_units(rows[0][1], [row for _, row in rows[1:101]]):
        _left_out(place(rows[0][0]), "a row of units")
        rows = rows[1:]
    labels = [_total_label(row) for _, row in rows]
    if not any(labels):
        return rows
    labelled = (row for (_, row), label in zip(rows, labels, strict=True) if label)
    columns = {k for row in labelled for k, cell in enumerate(row) if _numbers(cell)}
    records: list[NumberedRow] = []
    # The sums of each column under each decimal mark: of all records, and since the last total.
    overall, recent = defaultdict[Any, float](float), defaultdict[Any, float](float)
    names = set[str | None]()
    for (number, row), label in zip(rows, labels, strict=True):
        values = {(k, mark): v for k in columns for mark, v in _numbers(row[k]).items()}
        # Total is also a company, so the word alone proves nothing.
        if label and records and label[0] not in names:
            is_last = number == rows[-1][0]
            adds_up = any(_adds_up(values, sums) for sums in (recent, overall))
            if (adds_up and len(records) > 1) or (is_last and _is_evident(label, row, records)):
                _left_out(place(number), "a row of totals")
                recent.clear()
                continue
            if is_last:
                warn(
                    f"{place(number)} looks like a row of totals, but does not hold the sum of the "
                    "rows above it, so it is kept. Delete it if it is no record."
                )
        names.add(label[0] if label else None)
        records.append((number, row))
        for key, value in values.items():
            overall[key] += value
            recent[key] += value
    return records


def _n_filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row) if row else 0


def _stripped(row: list[str]) -> list[str]:
    """Return the cells without the spaces around them, up to the last one that is filled."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _looks_like_record(row: list[str]) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _holds_units(row: list[str], below: list[list[str]]) -> bool:
    n_units = 0
    for cell, *column in zip(map(tidy, row), *below, strict=True):
        values = [value for value in map(tidy, column) if not is_placeholder(value)]
        is_measured = 2 * sum(bool(re.match(r"\W{0,3}[0-9]", v)) for v in values) > len(values)
        is_note = _BRACKETED.fullmatch(cell) and not is_placeholder(cell[1:-1])
        if is_measured and (cell == "-" or is_note or _UNIT.fullmatch(cell)):
            n_units += 1
        elif cell not in ("", "-") and not is_note and cell.casefold() not in _TYPE_NAMES:
            return False
    return n_units > 0 and len(row) > 1


def _total_label(row: list[str]) -> re.Match[str] | None:
    """Match the first cell of a row if it names a total, and only numbers follow it."""
    first = next(filter(str.strip, row))
    if len(row) < 2 or not (label := _TOTAL.fullmatch(first.strip(" :*"))):
        return None
    others = map(tidy, row[row.index(first) + 1 :])
    return label if all(is_placeholder(c) or c[0] == "=" or _numbers(c) for c in others) else None


def _adds_up(values: Mapping[Any, float], sums: Mapping[Any, float]) -> bool:
    return any(
        v and math.isclose(sums[k], v, rel_tol=1e-6, abs_tol=0.011) for k, v in values.items()
    )


def _is_evident(label: re.Match[str], row: list[str], records: list[NumberedRow]) -> bool:
    """Tell whether a last row is a total, though none of its numbers is a sum."""
    if label["sure"] or any(cell.startswith("=") for cell in row):
        return True
    blank = [k for k, cell in enumerate(row) if not cell.strip()]
    return bool(label["total"]) and any(
        all(other[k].strip() for _, other in records) for k in blank
    )


def _numbers(cell: str) -> dict[str, float]:
    """Return the number in a cell, for each decimal mark under which it is one."""
    found = {mark: parse_number(tidy(cell), mark) for mark in ".," if len(cell) <= MAX_LENGTH}
    return {mark: float(digits) for mark, digits in found.items() if digits}


def _left_out(place: str, what: str) -> None:
    warn(f"{place} is left out as {what}.")
