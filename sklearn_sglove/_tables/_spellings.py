"""Give a value one spelling, however it was typed, and tell a placeholder from a value."""

import datetime as dt
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from sklearn_sglove._tables._cells import is_blank, text_of

_WORDS = (
    "n/?a|#n/a|n\\.a\\.?|nan|nat|<na>|null|none|nil|\\\\n|unknown|missing|undefined|tb[acd]|x{3,}"
    "|not (?:available|applicable|known|given|provided|specified)"
)
# Or no letter or digit at all; or one digit over and over, as in 000-000-0000 and 9999-99-99.
# A decimal such as 999.99 is a value.
_PLACEHOLDER = re.compile(
    rf"\s*(?:{_WORDS}|[-–—_.?*/#\s]*"
    r"|(?!\d+\.\d+\s*$)\(?(?:0(?:[-./() ]*0){3,}|9(?:[-./() ]*9){4,}))\s*",
    re.IGNORECASE,
)
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:,?[ t](?P<time>\d\d?:\d\d.{0,20}))?"
_YEAR_LAST = re.compile(rf"(?P<a>\d\d?)([-./])(?P<b>\d\d?)\2{_YEAR}{_TIME}", re.ASCII | re.I)
_DATES = [
    re.compile(pattern + _TIME, re.ASCII | re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})([-./])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"{_DAY}[- ]?(?:of )?{_MONTH},?[- ]?{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
    )
]
_MIDNIGHT = re.compile(r"(?:0?0:00(?::00(?:\.0+)?)?(?:z|\+00:?00)?|12:00(?::00)? ?am)", re.I)
_NUMBER = re.compile(r"[$€£¥]?(-?)0*(\d+|\d{1,3}(?:,\d{3})+)(?:\.(\d*?)0*)?", re.ASCII)
# A quick test that lets most cells pass as they are.
_MAY_CHANGE = re.compile(
    r"(?![1-9]\d*$|\d{4}-\d\d-\d\d$)(?:[-$€£¥]?\d[\d.,]*$|\d{1,4}[-./]\d\d?[-./]\d"
    rf"|(?:{_DAY}[- ]?(?:of )?)?{_MONTH},?[- ]?\d)",
    re.ASCII | re.IGNORECASE,
)


def is_placeholder(text: str) -> bool:
    """Tell whether a text only stands in for a missing value, as "N/A" and "000-000-0000" do."""
    return len(text) <= 40 and _PLACEHOLDER.fullmatch(text) is not None


def is_day_first(texts: Iterable[str]) -> bool:
    """Tell whether a column's dates, such as 03/04/2020, more often have to start with the day."""
    dates = [found for text in texts if (found := _YEAR_LAST.fullmatch(text.strip()))]
    return sum((int(date["a"]) > 12) - (int(date["b"]) > 12) for date in dates) >= 0


def one_spelling(value: Any, day_first: bool) -> str:
    """Return a cell as a text that does not depend on its type or format.

    A date becomes 2020-04-03, and a number loses its separators and padding zeros. A placeholder
    becomes the empty text.
    """
    text = (value if type(value) is str else _as_text(value)).strip()
    if len(text) > 50:
        return text
    if is_placeholder(text):
        return ""
    if not _MAY_CHANGE.match(text):
        return text
    if number := _NUMBER.fullmatch(text):
        sign, whole, fraction = number.groups()
        return f"{sign}{whole.replace(',', '')}{'.' + fraction if fraction else ''}"
    return _date(text, day_first) or text


def _as_text(value: Any) -> str:
    if is_blank(value):
        return ""
    if isinstance(value, np.datetime64):
        return str(value.astype("datetime64[s]"))
    if isinstance(value, dt.datetime):
        zoned = value.utcoffset() is not None
        return (value.astimezone(dt.UTC) if zoned else value).isoformat()[:19]
    return value.isoformat() if isinstance(value, dt.date | dt.time) else text_of(value)


def _date(text: str, day_first: bool) -> str | None:
    if found := _YEAR_LAST.fullmatch(text):
        day, month = (int(found[part]) for part in ("ab" if day_first else "ba"))
        if month > 12 >= day:
            day, month = month, day
    elif found := next(filter(None, (pattern.fullmatch(text) for pattern in _DATES)), None):
        name = found["month"].lower()
        day, month = int(found["day"]), int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    else:
        return None
    year, time = found["year"], found["time"]
    if len(year) == 2:
        # Most such dates are births. The wrong century costs a little likeness, and no more.
        year = f"{19 if int(year) > 35 else 20}{year}"
    clock = "" if time is None or _MIDNIGHT.fullmatch(time) else f" {time}"
    return f"{year}-{month:02}-{day:02}{clock}"
