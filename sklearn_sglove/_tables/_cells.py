"""Typed cells: what counts as null, and a value as text, as seconds and as a 64-bit key.

None of these answers depends on the dtype of the column that a cell came in.
"""

import datetime as dt
import struct
import sys
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any, TypeVar

import numpy as np

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
TIMES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
NUMBERS: Any = (Real, Decimal, np.bool_)
MISSING = -(2**63)
"""The key of a blank cell."""
FRACTION_SALT = 0x5851F42D4C957F2D
"""Keeps the key of a fraction apart from that of the integer with the same bits."""

_NEVER_NULL = frozenset({str, int, bool, bytes, tuple, list})
_EPOCH = dt.datetime(1970, 1, 1)
_Result = TypeVar("_Result")


def is_null(value: Any) -> bool:
    """Return whether a cell is None, NaN, NaT or pandas' NA. A container never is."""
    if type(value) in _NEVER_NULL:
        return False
    if value is None or value is np.ma.masked:
        return True
    # NA can only exist once its owner has imported pandas.
    if value is getattr(sys.modules.get("pandas"), "NA", None):
        return True
    if hasattr(value, "__len__"):
        return False
    differs = value != value
    return isinstance(differs, bool | np.bool_) and bool(differs)


def is_blank(value: Any) -> bool:
    """Return whether a cell is null or the empty string."""
    return not value if isinstance(value, str) else is_null(value)


def objects(values: Iterable[Any]) -> np.ndarray:
    """Return a 1-D object array, also where the values are lists of one length."""
    return np.fromiter(values, dtype=object)


def cells(column: np.ndarray) -> list[Any]:
    """Return a column's values as Python objects, except times, which `tolist` makes integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def map_cells(function: Callable[[Any], _Result], values: list[Any]) -> list[_Result]:
    """Apply a function that gives equal values equal results, once for each where many repeat."""
    try:
        if 2 * len(set(values[:20_000])) > len(values[:20_000]):
            return list(map(function, values))
        distinct = dict.fromkeys(values)
    except TypeError:
        # Python cannot hash one of them, such as a list.
        return list(map(function, values))
    results = {value: function(value) for value in distinct}
    return list(map(results.__getitem__, values))


def type_of(column: np.ndarray) -> str:
    """Return what the cells are: "number", "time", "text", "vector", "list", "empty", "mixed"."""
    if column.dtype.kind in "biuf":
        return "empty" if np.isnan(column).all() else "number"
    if column.dtype.kind in "mM":
        return "empty" if np.isnat(column).all() else "time"
    values = column.tolist()
    types = {
        type_
        for type_ in set(map(type, values)) - {type(None)}
        if not all(is_blank(value) for value in values if type(value) is type_)
    }
    if not types:
        return "empty"
    # Times come first, since numpy counts a timedelta among the integers.
    for name, bases in ("time", TIMES), ("number", NUMBERS), ("text", str):
        if all(issubclass(type_, bases) for type_ in types):
            return name
    if all(issubclass(type_, COLLECTIONS) for type_ in types):
        present = [value for value in values if not is_blank(value)]
        is_vector = len(set(map(len, present))) == 1 and all(
            isinstance(member, float | np.floating) for value in present[:20] for member in value
        )
        return "vector" if is_vector and len(present[0]) > 1 else "list"
    return "mixed"


def seconds(value: Any) -> float:
    """Return a time in seconds, to the microsecond. One without a zone counts as UTC."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return float(value.astype(f"{value.dtype.kind}8[us]").astype(np.int64)) / 1e6
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    if isinstance(value, dt.datetime):
        value = value - (_EPOCH if value.utcoffset() is None else _EPOCH.replace(tzinfo=dt.UTC))
    elif isinstance(value, dt.date):
        value = value - _EPOCH.date()
    return float((value.days * 86_400 + value.seconds) * 10**6 + value.microseconds) / 1e6


def unix_seconds(numbers: Any) -> np.ndarray:
    """Return in seconds the numbers that are Unix times, down to nanoseconds, and NaN for others.

    Only the years 1990 to 2099 count. So the units cannot be confused, nor a time with a counter.
    """
    found = np.full(np.shape(numbers), np.nan)
    for unit in 1, 1e3, 1e6, 1e9:
        scaled = np.divide(numbers, unit)
        found = np.where((scaled >= 631_152_000) & (scaled < 4_102_444_800), scaled, found)
    return found


def without_gaps(times: np.ndarray) -> np.ndarray:
    """Give each missing time the one before it, so that a stable sort keeps it behind that row."""
    last = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    return np.nan_to_num(times[last], nan=-np.inf)


def short_float(value: float, narrow: Any = np.float32) -> float:
    """Give a widened float its own digits back: 19.99, and not 19.989999771118164."""
    return float(str(narrow(value))) if float(narrow(value)) == value else value


def text_of(value: Any) -> str:
    """Return a cell as text: nothing where it is null, and "3" for both 3 and 3.0."""
    if isinstance(value, str):
        return str(value)
    if is_null(value):
        return ""
    if isinstance(value, TIMES):
        value = seconds(value)
    if isinstance(value, NUMBERS):
        return str(int(value) if float(value).is_integer() else float(value))
    if isinstance(value, COLLECTIONS):
        members = [text_of(member) for member in value]
        return " ".join(sorted(members) if isinstance(value, set | frozenset) else members)
    return str(value)


def key_of(value: Any) -> int:
    """Return 64 bits that equal values share, in every process. An int64 is its own key."""
    if isinstance(value, str):
        return _digest(value.encode("utf-8", "surrogatepass"), b"str") if value else MISSING
    if is_null(value):
        return MISSING
    if isinstance(value, TIMES):
        value = seconds(value)
    if isinstance(value, NUMBERS):
        if abs(float(value)) == np.inf or value != int(value):
            return struct.unpack("q", struct.pack("d", value))[0] ^ FRACTION_SALT
        whole = int(value)
        return whole if MISSING < whole < -MISSING else _digest(hex(whole).encode(), b"int")
    if isinstance(value, Mapping):
        value = [(key_of(name), key_of(member)) for name, member in value.items()]
        value.sort()
    if isinstance(value, COLLECTIONS):
        members = [key_of(member) for member in value]
        if isinstance(value, set | frozenset):
            members.sort()
        return _digest(struct.pack(f"<{len(members)}q", *members), b"list")
    return _digest(repr(bytes(value) if isinstance(value, bytes) else value).encode(), b"object")


def _digest(data: bytes, kind: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8, person=kind).digest(), "little", signed=True)


class KeyCache(dict[Any, int]):
    """Hashes each of the first strings that it is given only once."""

    def __missing__(self, value: Any) -> int:
        key = key_of(value)
        if type(value) is str and len(self) < 100_000:
            self[value] = key
        return key

    def keys_of(self, values: Any) -> list[int]:
        """Return `key_of` each value."""
        try:
            return list(map(self.__getitem__, values))
        except TypeError:
            # Python cannot hash one of them, such as a list.
            return list(map(key_of, values))
