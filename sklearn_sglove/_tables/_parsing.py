"""The grammar of typed-in cells: placeholders, numbers, dates and times of day.

These functions say what one text *could* be. `ColumnFormat` decides what it is.
"""

import datetime as dt
import re
from decimal import Decimal
from typing import NamedTuple

MAX_LENGTH = 60
"""No longer text is a placeholder, a number or a date."""

NAME_LIKE = ("na", "nan", "nat", "nil", "null")
"""The placeholders that are also names or codes."""
_PROGRAMS_WORDS = r"n/a|<na>|\\n"
_PEOPLES_WORDS = (
    r"n\.a\.?|none|unknown|missing|undefined|tb[acd]|x{3,}"
    r"|not (?:available|applicable|known|given|provided|specified)"
)
# The errors of Excel, LibreOffice and Google Sheets: in English, and then in German, French,
# Spanish, Italian, Portuguese, Dutch, Polish, Swedish, Danish and Russian.
_ERRORS = """
    n/a div/0! value! ref! name? num! null! spill! calc! field! blocked! connect! busy! unknown!
    python! getting_data error!  nv wert! bezug! zahl! überlauf! kalk!  valeur! nom? nombre! nul!
    propagation!  n/d ¡valor! ¡div/0! ¡ref! ¿nombre? ¡num! ¡nulo!  valore! rif! nome? nullo!
    valor! núm! nulo!  n/b waarde! deel/0! verw! naam? getal! leeg!  n/d! arg! dziel/0! adr! nazwa?
    liczba!  saknas! värdefel! division/0! referens! namn?  i/t værdi! reference! navn?
    н/д знач! дел/0! ссылка! имя? число! пусто!
"""
PLACEHOLDER = re.compile(
    rf"{'|'.join(NAME_LIKE)}|{_PROGRAMS_WORDS}|(?P<typed>{_PEOPLES_WORDS})"
    rf"|#(?:{'|'.join(map(re.escape, _ERRORS.split()))})"
    r"|err:\d{3}|[-–—_.?*/#\s]*"
    # One digit over and over, as in 000-000-0000 and 9999-99-99. A decimal is a value.
    r"|(?P<digits>(?!\d+\.\d+$)\(?(?:0(?:[-./() ]*0){3,}|9(?:[-./() ]*9){4,}))",
    re.IGNORECASE,
)

UNIT = re.compile(r"\s?([$€£¥₹%])\s?")
_ACCOUNTING_ZERO = re.compile(r"[$€£¥₹]\s?[-–]|[-–]\s?[$€£¥₹]")
_WIDE = str.maketrans("０１２３４５６７８９．，－％−", "0123456789.,-%-")
_LOSS = re.compile(r"^\((.*)\)$|^(.*)-$")
_NUMBERS = {
    mark: re.compile(
        rf"(?P<sign>-?)(?=\{mark}?[0-9])"
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}'’ \xa0\u202f][0-9]{{3}})+)"
        rf"(?:\{mark}(?P<fraction>[0-9]*))?(?:[eE](?P<exponent>[-+]?[0-9]{{1,2}}))?"
    )
    for mark, other in (".,", ",.")
}
CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
"""A whole number that would lose a leading zero or its last digits as a float."""
_ROUNDED = re.compile(r"-?[1-9](?:[.,][0-9]{1,5})?E\+(?:1[1-9]|2[0-2])")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in range(3, len(name) + 1)
}
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_MONTH = rf"(?P<month>{'|'.join(_MONTH_NUMBERS)})\.?"
_WEEKDAY = r"(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?,? )?"
_CLOCK = (
    r"(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d{1,9})?))?"
    r"(?:[ \u202f]?(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r"z|utc|gmt|[-+][01]\d(?::?[0-5]\d)?"
_TIME = rf"(?:(?:,? (?:at )?|t)(?P<time>{_CLOCK}(?: ?(?P<zone>{_ZONE}))?))?"
# Libraries that guess a date's format find one in almost any text, and reorder the parts until
# they fit. So only these shapes are dates.
_DATES = [
    re.compile(_WEEKDAY + shape + _TIME, re.ASCII | re.IGNORECASE)
    for shape in (
        r"(?P<year>\d{4})(?P<mark>[-./])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        rf"(?P<day>\d\d?)(?P<mark>[-./])(?P<either>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}[- /]?(?:of )?{_MONTH},?[- /]?{_YEAR}",
        rf"{_MONTH}[- /]{_DAY},?[- /]{_YEAR}",
    )
]
_ONLY_CLOCK = re.compile(_CLOCK, re.ASCII | re.IGNORECASE)


def is_rounded(text: str) -> bool:
    """Tell whether a text is what a spreadsheet saves of a long identifier, as 4.91701E+11 is."""
    return _ROUNDED.fullmatch(text) is not None


def parse_number(text: str, mark: str, among_numbers: bool = False) -> str | None:
    """Return the plain digits of a number with this decimal mark, as "-1234.5", or None.

    It may have separators of thousands, an exponent, and one currency or percent sign.
    """
    shift = 0
    if not (found := _NUMBERS[mark].fullmatch(text)):
        if _ACCOUNTING_ZERO.fullmatch(text):
            return "0"
        text = text if text.isascii() else text.translate(_WIDE)
        shift = -2 if text.endswith("%") else 0
        text, has_unit = UNIT.subn("", text, count=1)
        # Accountants write a loss as (3) or 3-. On their own, (212) and +4930 are phone numbers.
        if among_numbers or has_unit or "." in text or "," in text:
            text = _LOSS.sub(r"-\1\2", text)
            text = re.sub(rf"^\+(?=[0-9]{{1,3}}\{mark}[0-9]{{1,2}}$)", "", text)
        if not (found := _NUMBERS[mark].fullmatch(text)):
            return None
    sign, whole, fraction, exponent = found.groups("")
    if not whole.isdigit():
        whole = re.sub("[^0-9]", "", whole)
    if shift := shift + int(exponent or 0):
        whole, _, fraction = f"{Decimal(f'0{whole}.{fraction}0e{shift}'):f}".partition(".")
    digits = f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
    return digits if digits == "0" else sign + digits


class DateParts(NamedTuple):
    """A text that has the shape of a date, which need not exist."""

    year: int
    month: int
    day: int
    clock: float
    """Seconds since midnight."""
    offset: int | None
    """The zone, in minutes east of UTC."""
    time_text: str
    """The time and zone as they were written."""
    has_century: bool
    has_order: bool
    """False for 03/04/2020, where `day` is just the first number and `month` the second."""

    def swapped(self) -> "DateParts":
        """Return the parts with the month taken for the day."""
        return self._replace(day=self.month, month=self.day)

    def full_year(self, first_year: int) -> int:
        """Return the year. One of two digits is the first from `first_year` on that ends so."""
        return self.year if self.has_century else first_year + (self.year - first_year) % 100

    def moment(self, first_year: int) -> dt.datetime | None:
        """Return the date if it exists."""
        zone = None if self.offset is None else dt.timezone(dt.timedelta(minutes=self.offset))
        try:
            midnight = dt.datetime(self.full_year(first_year), self.month, self.day, tzinfo=zone)
        except ValueError:
            return None
        return midnight + dt.timedelta(seconds=self.clock) if self.clock < 86_400 else None


def parse_date(text: str) -> DateParts | None:
    """Return the parts of a date and perhaps of its time, or None for any other text."""
    for shape in _DATES:
        if found := shape.fullmatch(text):
            break
    else:
        return None
    has_order = shape is not _DATES[1]
    year, month, day, zone = found.group("year", "month" if has_order else "either", "day", "zone")
    offset = None if zone is None else 0
    if zone and zone[0] in "+-":
        offset = 60 * int(zone[:3]) + int(zone[0] + (zone[3:].lstrip(":") or "0"))
    month = int(month) if month.isdigit() else _MONTH_NUMBERS[month.lower()]
    clock, time_text = (_seconds(found), found["time"]) if found["time"] else (0.0, "")
    return DateParts(
        int(year), month, int(day), clock, offset, time_text, len(year) == 4, has_order
    )


def parse_clock(text: str) -> float | None:
    """Return a time of day or a duration in seconds, or None for any other text."""
    found = _ONLY_CLOCK.fullmatch(text)
    return _seconds(found) if found else None


def _seconds(found: re.Match[str]) -> float:
    hour, minute, second, half = found.group("hour", "minute", "second", "half")
    hours = int(hour)
    if half and hours <= 12:
        hours = hours % 12 + 12 * (half in "pP")
    # Rounding to microseconds could reach the next day, and after 9999-12-31 there is none.
    return 3600 * hours + 60 * int(minute) + float(second[:9].replace(",", ".") if second else 0)


def spell_date(value: dt.date) -> str:
    """Return a date as 2020-04-03, with its time unless that is midnight. A zone becomes UTC."""
    if isinstance(value, dt.datetime) and (offset := value.utcoffset()) is not None:
        # The first and the last day that exist stand for "none" and "never", and cannot be moved.
        value = value.replace(tzinfo=None) - offset * (dt.MINYEAR < value.year < dt.MAXYEAR)
    return value.isoformat().replace("T", " ")[:26].removesuffix(" 00:00:00")


def magnitude(spelling: str) -> float:
    """Return a number that sorts the results of `parse_number` or `spell_date`, or else NaN.

    A date counts in days, with 31 to each month, so that one with a typo in it has its place too.
    """
    if not spelling.isascii() or len(spelling) > MAX_LENGTH:
        return float("nan")
    whole, _, fraction = spelling.removeprefix("-").partition(".")
    if whole.isdigit() and len(whole) <= 15 and (not fraction or fraction.isdigit()):
        return float(spelling)
    if spelling[4:5] == "-" and (date := parse_date(spelling)):
        return 372 * date.year + 31 * date.month + date.day + date.clock // 60 / 1440
    return float("nan")
