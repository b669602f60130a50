"""Remember how a column held its values, and bring later cells of another type into that form.

A form is a kind and, after a colon, how numbers or dates were written:

=================== ===========================================================================
``number``          numbers; ``number:%Y%m%d`` if they are dates such as 20200403
``date``            dates and moments
``text:05.0f``      texts, whose numbers had this format; ``text:%d/%m/%Y`` for dates
``text``            texts, few of which are numbers or dates
``text:?``          texts that are numbers or dates, in no one format
the empty string    anything else, which is left as it comes
=================== ===========================================================================
"""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

import numpy as np

from sklearn_sglove._tables import (
    NUMBERS,
    TIMES,
    Key,
    cells,
    is_blank,
    is_day_first,
    is_placeholder,
    kind_of,
    objects,
    one_spelling,
    text_of,
)

_N_SAMPLED = 200
# The share of a column's numbers or dates that one format must spell. The rest may be typos.
_MOST = 0.8
_DIGITS = "%Y%m%d"
_DAYS = [
    *(mark.join(["%Y", "%m", "%d"]) for mark in "-/."),
    *(mark.join([*two, "%Y"]) for mark in "/-." for two in (("%d", "%m"), ("%m", "%d"))),
]
_MOMENTS = [day + clock for day in _DAYS for clock in ("", " %H:%M:%S", "T%H:%M:%S", " %H:%M")]
_FORMAT = re.compile(r"(?:0\d\d?|,)?\.\df|repr|True|true|TRUE|\?")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?", re.ASCII)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TRUTHS = {"true": True, "false": False}


def is_form(form: Any) -> bool:
    """Tell whether a stored value is something that `form_of` can give."""
    if form in ("", "number", f"number:{_DIGITS}", "date", "text"):
        return True
    kind, _, spec = str(form).partition(":")
    return kind == "text" and (spec in (_DIGITS, *_MOMENTS) or bool(_FORMAT.fullmatch(spec)))


def form_of(column: np.ndarray) -> str:
    """Return the form of a column of training rows."""
    kind = kind_of(column)
    if kind not in ("number", "time", "text"):
        return ""
    present = column[[not is_blank(cell) for cell in cells(column)]]
    some = cells(present[:: max(len(present) // _N_SAMPLED, 1)])
    if kind == "number":
        return f"number:{_DIGITS}" if _is_most(list(map(_day_of_digits, some))) else "number"
    if kind == "time":
        return "date" if all(isinstance(cell, dt.date | np.datetime64) for cell in some) else ""
    texts = [text.strip() for text in some if not is_placeholder(text)]
    return _form_of_texts(texts) if texts else ""


def _is_most(found: list[Any]) -> bool:
    return sum(map(bool, found)) >= _MOST * len(found)


def _form_of_texts(texts: list[str]) -> str:
    if {text.lower() for text in texts} <= _TRUTHS.keys():
        return f"text:{'TRUE' if texts[0].isupper() else 'true' if texts[0].islower() else 'True'}"
    day_first = is_day_first(texts)
    plain = [(text, one_spelling(text, day_first)) for text in texts]
    numbers = [(text, _number(each)) for text, each in plain if _NUMBER.fullmatch(each)]
    dates = [(text, _moment(each)) for text, each in plain if _ISO_DATE.match(each)]
    read: list[tuple[str, Any]] = max(numbers, dates, key=len)
    if 10 * len(read) < len(texts):
        return "text"
    if read is dates:
        # Where no date tells which of day and month comes first, neither format can be trusted.
        is_clear = any(one_spelling(text, not day_first) == each for text, each in plain if each)
        specs = _MOMENTS if is_clear else []
    elif _is_most([_day_of_digits(value) for _, value in read]):
        return f"text:{_DIGITS}"
    else:
        width = min(int(np.median([len(text) for text, _ in read])), 99)
        padded, bare = f"0{width}.0f", ".0f"
        # Long codes of one width are padded, even if none of these needed it.
        specs = [padded, bare] if width >= 5 else [bare, padded]
        specs += ["repr", *(f"{comma}.{n}f" for comma in ("", ",") for n in range(10))]
    hits = {spec: [_written(value, spec) == text for text, value in read] for spec in specs}
    best = max(hits, key=lambda spec: sum(hits[spec]), default=None)
    return f"text:{best if best and _is_most(hits[best]) else '?'}"


def in_form(column: np.ndarray, form: str, key: Key) -> np.ndarray:
    """Return the column with its cells in the form, or itself if they all are."""
    kind, _, spec = form.partition(":")
    if not form or column.dtype.kind in {"text": "UT", "number": "biuf", "date": "M"}[kind]:
        return column
    values, (convert, foreign) = cells(column), _CONVERSIONS[kind]
    types = tuple(each for each in set(map(type, values)) if issubclass(each, foreign))
    if not types:
        return column
    changed = False
    for row, cell in enumerate(values):
        if type(cell) in types and not is_blank(cell):
            try:
                values[row] = convert(cell, spec)
            except ValueError:
                raise ValueError(
                    f"Column {key!r} held {kind}s in training, and now holds {cell!r:.60}, which "
                    f"cannot be matched with them safely. Convert the column to {kind}s as they "
                    "were then, or read it the same way each time, as by read_csv(dtype=str)."
                ) from None
            changed |= values[row] is not cell
    return objects(values) if changed else column


def _as_text(cell: Any, spec: str) -> Any:
    if isinstance(cell, dt.time | dt.timedelta | np.timedelta64):
        return cell
    if isinstance(cell, bool | np.bool_) and spec in ("True", "true", "TRUE"):
        return spec if cell else {"True": "False", "true": "false", "TRUE": "FALSE"}[spec]
    is_date = isinstance(cell, TIMES)
    if is_date and (not spec or spec.startswith("%")):
        text = one_spelling(cell, True)
        return _written(_moment(text), spec) if spec else text
    # A float this large has lost its last digits.
    is_rounded = isinstance(cell, float | np.floating) and abs(float(cell)) >= 2**53
    if is_date or (spec and is_rounded) or spec == "?" or (spec[:1] == "%" and spec != _DIGITS):
        raise ValueError
    return _written(cell, spec)


def _as_number(cell: Any, spec: str) -> Any:
    if not isinstance(cell, str):
        return int(_as_text(cell, spec)) if spec else cell
    if cell.lower() in _TRUTHS:
        return _TRUTHS[cell.lower()]
    with suppress(ValueError):
        if "_" not in cell and abs(number := _number(cell)) < np.inf:
            return number
    text = one_spelling(cell, True)
    if spec and _ISO_DATE.match(text):
        return int(f"{_as_date(cell, spec):{spec}}")
    # Any other text equals no number, and the features that need a number say so.
    return _number(text) if _NUMBER.fullmatch(text) else cell if text else None


def _as_date(cell: Any, spec: str) -> Any:
    if not isinstance(cell, str):
        # Any other number is a time in seconds.
        return _day_of_digits(cell) or cell
    if moment := _moment(cell.strip()):
        return moment
    text = one_spelling(cell, True)
    if not _ISO_DATE.match(text):
        return cell if text else None
    if text != one_spelling(cell, False):
        raise ValueError
    return dt.datetime.fromisoformat(text)


# How to get each kind, and from which types.
_CONVERSIONS: dict[str, tuple[Any, Any]] = {
    "text": (_as_text, (*NUMBERS, *TIMES)),
    "number": (_as_number, (str, dt.date, np.datetime64)),
    "date": (_as_date, (str, int, float, np.integer, np.floating)),
}


def _number(text: str) -> int | float:
    try:
        return int(text)
    except ValueError:
        return float(text)


def _moment(text: str) -> dt.datetime | None:
    with suppress(ValueError):
        return dt.datetime.fromisoformat(text)
    return None


def _day_of_digits(number: Any) -> dt.datetime | None:
    is_day = 18_000_000 < number < 22_000_000 and number == int(number)
    return _moment(str(int(number))) if is_day else None


def _written(value: Any, spec: str) -> str:
    """Return a number or a date in a format. A number loses no digit to it."""
    if isinstance(value, dt.datetime):
        # strftime pads early years on some systems only.
        return value.strftime(spec.replace("%Y", f"{value.year:04}"))
    if value is None:
        return ""
    if abs(value) >= 2**53:
        return str(value).zfill(int(spec[:-3]) if spec.startswith("0") else 0)
    if spec == "repr":
        return repr(float(value))
    text = format(float(value), spec) if spec.endswith("f") else ""
    return text if text and float(text.replace(",", "")) == float(value) else text_of(value)
