"""Decide from a whole column what its cells mean, and read each cell by that decision."""

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from statistics import median_low
from typing import Any, ClassVar, Self

import numpy as np

from sklearn_sglove._storage import Stored, require, stored
from sklearn_sglove._tables._cells import NUMBERS, cells, is_blank, map_cells, text_of
from sklearn_sglove._tables._parsing import (
    CODE,
    MAX_LENGTH,
    NAME_LIKE,
    PLACEHOLDER,
    UNIT,
    DateParts,
    is_rounded,
    parse_clock,
    parse_date,
    parse_number,
    spell_date,
)

KINDS = ("text", "mixed", "integer", "number", "code", "date", "clock")
SOME, MOST = 0.1, 0.7
"""Shares of a column. Fewer cells than `SOME` are strays or typos, and `MOST` decide its kind."""
_N_SAMPLED = 1000
# Texts that are spelled as they are, and a quick test for those that may be a number or a date.
_PLAIN = re.compile(r"[1-9][0-9]*|[0-9]{4}-[0-9]{2}-[0-9]{2}")
_USUAL_NUMBER = re.compile(r"[$€£¥]?-?(?:[0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:\.[0-9]*)?")
_CODE_WITH_E = re.compile(r"[0-9]+[eE][0-9]+")
_HAS_DIGIT = re.compile(r"[0-9０-９$€£¥₹]").search


class Ambiguous(str):
    """A cell as it was written, since its column does not tell which of two `readings` is right."""

    readings: tuple[str, str]
    is_date: bool

    def explain(self, column: object) -> str:
        """Return a sentence that names the cell and both of its readings."""
        return f"{str(self)!r} in the column {column!r} may be {' or '.join(self.readings)}."


@stored("ColumnFormat")
@dataclass(frozen=True)
class ColumnFormat(Stored):
    """How the cells of one column are read. They may be texts or typed values.

    Attributes
    ----------
    kind : str
        What most cells are: "integer", "number" (with fractions), "code" (digits such as 02139),
        "date" or "clock". In a column of "text", no cell is read as a number or a date. In a
        "mixed" or empty one, days and numbers such as $1,234.50 get one spelling. Times of day
        and numbers such as 12,5 and 5% do not, as nothing there says that they are not text.
    decimal : {".", ",", "?"}
        The decimal mark in 1,234 and 1.234. With "?", such a cell is `Ambiguous`.
    order : {"dmy", "mdy", "?", ""}
        The order in 03/04/2020. With "?", the column had such dates and did not tell, so they are
        `Ambiguous` for good. With "", it had none, and a later table may tell.
    first_year : int
        A year of two digits is the first from this one on that ends so. The default is that of
        spreadsheets. It is not inferred, as one odd date would then move all others by a century.
    names : tuple of str
        The words such as "Nan" and "NA" that are values here, and not placeholders.
    """

    kind: str = "mixed"
    decimal: str = "."
    order: str = ""
    first_year: int = 1930
    names: tuple[str, ...] = ()

    _fields: ClassVar[dict[str, Any]] = {
        **dict.fromkeys(["kind", "decimal", "order"], str),
        "first_year": int,
        "names": tuple,
    }

    def _complete(self) -> None:
        is_known = self.kind in KINDS and self.order in ("dmy", "mdy", "?", "")
        require(is_known and self.decimal in (".", ",", "?"), "a column's format is unknown")

    @classmethod
    def infer(
        cls,
        column: Sequence[Any] | np.ndarray,
        *,
        decimal: str | None = None,
        order: str | None = None,
        usual_decimal: str = ".",
    ) -> Self:
        """Return the format of a column.

        `decimal` and `order` are the user's word, and hold whatever the cells say. `usual_decimal`
        holds where no cell tells; pass "?" for a file that may well have decimal commas.
        """
        some = sample_values(column, _N_SAMPLED)
        values = [cell.strip() for cell in some if isinstance(cell, str)]
        short = [text for text in values if len(text) <= MAX_LENGTH and _HAS_DIGIT(text)]
        dates = [
            date for text in short if not _PLAIN.fullmatch(text) and (date := parse_date(text))
        ]
        # One cell that tells is enough, so look at them all if the sample has none.
        everything = column if len(column) > _N_SAMPLED else None
        # Most bank sort codes, such as 40-47-84, are dates in neither order.
        unordered = [date for date in dates if not date.has_order]
        if not order and 2 * sum(any(_date_readings(date)) for date in unordered) > len(unordered):
            order = _vote(short, everything, _orders_of, ("dmy", "mdy"), "?")
        decimal = decimal or _vote(short, everything, _marks_of, (".", ","), usual_decimal)
        found = cls("number", decimal or usual_decimal, order or "")
        typed = [cell for cell in some if not isinstance(cell, str)]
        kind = found._kind_of(short + typed, len(some))
        names = _names(column) if kind == "text" or not some else ()
        return cls(kind, names=names) if kind == "text" else replace(found, kind=kind, names=names)

    def _kind_of(self, some: list[Any], n_values: int) -> str:
        """Return the kind of `n_values` cells, of which `some` may be more than text."""
        kinds = Counter(map_cells(self._kind_of_cell, some))
        texts = [cell for cell in some if isinstance(cell, str)]
        n_numbers = kinds["integer"] + kinds["number"]
        if n_numbers and len(set(UNIT.findall(" ".join(texts)))) > 1:
            # Dollars and euros are not on one scale.
            return "text"
        if n_numbers > MOST * n_values:
            if kinds["number"] >= SOME * n_numbers:
                return "number"
            codes = set(filter(CODE.fullmatch, texts))
            # Where 007 and 07 are both in use, the zeros are more than padding.
            n_lost = len(codes) - len({code.lstrip("0") for code in codes})
            return "integer" if not codes else "text" if n_lost >= SOME * len(codes) else "code"
        for kind in "date", "clock":
            if kinds[kind] > MOST * n_values:
                return kind
        return "mixed" if n_numbers + kinds["date"] >= SOME * n_values else "text"

    def _kind_of_cell(self, cell: Any) -> str:
        value = self._parse_text(cell) if isinstance(cell, str) else cell
        if isinstance(value, Ambiguous):
            return "date" if value.is_date else "number"
        if isinstance(value, dt.date | np.datetime64):
            return "date"
        if isinstance(value, dt.time | dt.timedelta | np.timedelta64):
            return "clock"
        if isinstance(value, NUMBERS):
            return "integer" if float(value).is_integer() else "number"
        return "text"

    def settled_by(self, column: Sequence[Any] | np.ndarray) -> Self:
        """Return the format for a later column, which may tell the order if the fit had none."""
        return self if self.order else replace(self, order=self.infer(column).order)

    def for_part(self, column: Sequence[Any], **options: Any) -> Self:
        """Return the format with the decimal mark and the order of one file's part of the column.

        The options are those of `infer`.
        """
        own = self if self.kind == "text" else self.infer(column, **options)
        decimal = options.get("decimal") or own.decimal
        return replace(self, decimal=decimal, order=options.get("order") or own.order)

    def is_missing(self, cell: Any) -> bool:
        """Tell whether a cell is blank, or only stands in for a value, as N/A and 000-0000 do."""
        if not isinstance(cell, str):
            if type(cell) in (int, float) and cell % 10 != 9:
                return bool(cell != cell)
            return is_blank(cell) or (isinstance(cell, NUMBERS) and self.is_missing(text_of(cell)))
        text = cell.strip()
        found = len(text) <= MAX_LENGTH and PLACEHOLDER.fullmatch(text)
        if not found or text in self.names:
            return False
        # Among prices, 99999 is a price.
        return not (found["digits"] and self.kind == "number" and self._number(text))

    def is_no_id(self, text: str) -> bool:
        """Tell whether a text is a program's mark for a missing id, or an id that it rounded."""
        found = self.is_missing(text) and PLACEHOLDER.fullmatch(text)
        return not (found["typed"] or found["digits"]) if found else is_rounded(text)

    def parse(self, cell: Any) -> Any:
        """Return a cell's value, or None if it is missing.

        A text becomes an int, a float, a datetime, or for a time of day a timedelta. A code stays
        text, without its padding. So does whatever cannot be read, which may be `Ambiguous`.
        """
        if self.is_missing(cell):
            return None
        if not isinstance(cell, str):
            return cell
        if self.kind in ("text", "code"):
            return self.spell(cell)
        return self._parse_text(cell.strip())

    def value_of(self, cell: Any) -> Any:
        """Like `parse`, for a cell that must be a number or a time whatever the column's kind."""
        if not isinstance(cell, str):
            return cell
        value = self._parse_text(cell.strip())
        return None if type(value) is str and self.is_missing(value) else value

    def spell(self, cell: Any) -> str:
        """Return a text that equal values share, whatever their type and the way they were typed.

        It is empty for a missing value, 2020-04-03 for a date, and -1234.5 for a number.
        """
        if type(cell) is not str:
            return "" if cell is None else self._spell_typed(cell)
        text = cell.strip()
        if len(text) > MAX_LENGTH:
            return text
        if PLACEHOLDER.fullmatch(text) and self.is_missing(text):
            return ""
        if self.kind == "text" or _PLAIN.fullmatch(text) or not _HAS_DIGIT(text):
            return text
        may_be_number = self.kind != "mixed" or _USUAL_NUMBER.fullmatch(text)
        if may_be_number and (number := self._number(text)):
            return number
        if date := parse_date(text):
            return self._spell_date(text, date)
        if self.kind == "clock" and (clock := parse_clock(text)) is not None and clock < 86_400:
            return (dt.datetime.min + dt.timedelta(seconds=clock)).time().isoformat()
        return text

    def _spell_date(self, text: str, date: DateParts) -> str:
        value = self._date(text, date)
        if value is None:
            if not date.has_order and self.order not in ("dmy", "mdy"):
                return text
            # A date with a typo should still look like the date that was meant.
            date = date.swapped() if not date.has_order and self.order == "mdy" else date
            day = f"{date.full_year(self.first_year):04}-{date.month:02}-{date.day:02}"
        elif isinstance(value, Ambiguous):
            return value
        elif self.kind == "date":
            return spell_date(value)
        else:
            day = spell_date(value.date())
        return f"{day} {date.time_text}" if date.clock or date.offset else day

    def _spell_typed(self, cell: Any) -> str:
        if self.is_missing(cell):
            return ""
        if type(cell) is int:
            return str(cell)
        if isinstance(cell, np.datetime64):
            cell = cell.astype("datetime64[us]").item()
        if isinstance(cell, dt.date):
            return spell_date(cell)
        if isinstance(cell, dt.time):
            return cell.isoformat()
        text = text_of(cell)
        if not isinstance(cell, NUMBERS):
            return self.spell(text)
        return (parse_number(text, ".") or text) if "e" in text else text

    def _parse_text(self, text: str) -> Any:
        if len(text) > MAX_LENGTH or not _HAS_DIGIT(text):
            return text
        if _PLAIN.fullmatch(text):
            with suppress(ValueError):
                return int(text) if text.isdigit() else dt.datetime.fromisoformat(text)
        if number := self._number(text):
            if isinstance(number, Ambiguous):
                return number
            return float(number) if "." in number else int(number)
        if date := parse_date(text):
            return self._date(text, date) or text
        clock = parse_clock(text)
        return text if clock is None else dt.timedelta(seconds=clock)

    def _number(self, text: str) -> str | None:
        if self.kind in ("mixed", "code") and _CODE_WITH_E.fullmatch(text):
            return None
        read = partial(parse_number, text, among_numbers=self.kind in ("integer", "number"))
        if self.decimal != "?":
            # A number that can only be read with the other mark is no less clear.
            other = "." if self.decimal == "," else ","
            return read(self.decimal) or read(other)
        a, b = read("."), read(",")
        return _ambiguous(text, a, b, is_date=False) if a and b and a != b else a or b

    def _date(self, text: str, date: DateParts) -> dt.datetime | Ambiguous | None:
        if date.has_order:
            return date.moment(self.first_year)
        if self.order in ("dmy", "mdy"):
            date = date if self.order == "dmy" else date.swapped()
            # 05-20-33 could be any code, so it is a date in its column's order or not at all.
            other = date.swapped() if date.has_century else date
            return date.moment(self.first_year) or other.moment(self.first_year)
        a, b = _date_readings(date, self.first_year)
        if a and b and a != b:
            return _ambiguous(text, spell_date(a), spell_date(b), is_date=True)
        return (a or b) if date.has_century or a == b else None


def is_placeholder(text: str) -> bool:
    """Tell whether a text could stand in for a missing value. Only its column can say it does."""
    return len(text) <= MAX_LENGTH and PLACEHOLDER.fullmatch(text.strip()) is not None


def _is_value(cell: Any) -> bool:
    return not (is_placeholder(cell) if isinstance(cell, str) else is_blank(cell))


def sample_values(column: Sequence[Any] | np.ndarray, size: int) -> list[Any]:
    """Return at most `size` cells that are neither blank nor a placeholder, however few are."""
    some = list(filter(_is_value, _sample(column, size)))
    if len(column) > size > 2 * len(some):
        listed = _sample(column, len(column))
        # Most empty cells are None or NaN, which are far quicker to leave out.
        filled = [c for c in listed if c is not None and (type(c) is not float or c == c)]
        if len(filled) < len(listed):
            return sample_values(filled, size)
        return _sample(list(compress(listed, map_cells(_is_value, listed))), size)
    return some


def sample_rows(n_rows: int, size: int) -> np.ndarray:
    """Return `size` positions in order, drawn at random, but the same on every call."""
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def _sample(column: Sequence[Any] | np.ndarray, size: int) -> list[Any]:
    """Return at most `size` cells from all over a column, the same on every call."""
    if len(column) > size:
        rows = sample_rows(len(column), size)
        column = column[rows] if isinstance(column, np.ndarray) else [column[k] for k in rows]
    return cells(column) if isinstance(column, np.ndarray) else list(column)


def _ambiguous(text: str, *readings: str, is_date: bool) -> Ambiguous:
    result = Ambiguous(text)
    vars(result).update(readings=readings, is_date=is_date)
    return result


def _date_readings(date: DateParts, first_year: int = 1930) -> tuple[Any, Any]:
    return date.moment(first_year), (date if date.has_order else date.swapped()).moment(first_year)


def _orders_of(text: str) -> tuple[Any, Any]:
    return _date_readings(date) if (date := parse_date(text)) else (None, None)


def _marks_of(text: str) -> tuple[Any, Any]:
    has_mark = "." in text or "," in text
    return (parse_number(text, "."), parse_number(text, ",")) if has_mark else (None, None)


def _vote(
    some: Iterable[str],
    everything: Iterable[Any] | None,
    read: Callable[[str], tuple[Any, Any]],
    options: tuple[str, str],
    otherwise: str,
) -> str:
    """Choose between two ways to read a column, by the cells that can be read in only one.

    The result is "" if the choice matters to no cell, `otherwise` if no cell tells, and "?" if the
    cells disagree.
    """
    readings = [pair for pair in map(read, set(some)) if pair[0] != pair[1]]
    first, second = (sum(pair[1 - k] is None for pair in readings) for k in (0, 1))
    if first or second:
        return "?" if min(first, second) >= SOME * max(first, second) else options[first < second]
    if readings and everything is not None:
        texts = (cell.strip() for cell in everything if isinstance(cell, str))
        return _vote(
            (text for text in texts if len(text) <= MAX_LENGTH), None, read, options, otherwise
        )
    return otherwise if readings else ""


def _names(column: Sequence[Any] | np.ndarray) -> tuple[str, ...]:
    """Return the spellings of `NAME_LIKE` words that pass for values in a column.

    A placeholder stands out: it is in another case or of another length than the values are, or
    far more common. No program writes Nan or Na for a missing value, so those need only be rare.
    """
    texts = [cell.strip() for cell in _sample(column, _N_SAMPLED) if isinstance(cell, str)]
    counts, values = Counter(texts), list(filter(_is_value, texts))
    usual = median_low([counts[text] for text in values]) if values else 1
    lengths = [len(text) for text in values] or [0]
    cases = [
        case
        for case, is_in_case in ((str.upper, str.isupper), (str.lower, str.islower))
        if sum(map(is_in_case, values)) > MOST * len(values)
    ]
    names = [word.title() for word in NAME_LIKE]
    for word in set(NAME_LIKE) - {"null"}:
        if min(lengths) - 1 <= len(word) <= max(lengths):
            names += [case(word) for case in cases]
    return tuple(sorted(name for name in names if counts[name] <= 3 * usual))
