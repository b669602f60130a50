"""Read a column as keys, numbers or text, so that a value's result never depends on its dtype."""

import datetime as dt
import struct
from collections.abc import Mapping, Sequence
from decimal import Decimal
from hashlib import blake2b
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from sklearn_sglove._frames._labels import is_missing
from sklearn_sglove._frames._table import Key, Table

MISSING = -(2**63)
"""The key of a missing value."""

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_TIMES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)
_NUMBERS: Any = (Real, Decimal, np.bool_)
_EPOCH = dt.datetime(1970, 1, 1)
# Keeps the bits of a fraction apart from the integer that has the same bits.
_FRACTION_SALT = 0x5851F42D4C957F2D


def is_blank(value: Any) -> bool:
    """Return whether a cell holds no value."""
    if isinstance(value, str):
        return not value
    return is_missing(value)


def cells(column: np.ndarray) -> list[Any]:
    """Return a column's values as Python objects, except times, which `tolist` makes integers."""
    return list(column) if column.dtype.kind in "mM" else column.tolist()


def kind_of(column: np.ndarray) -> str:
    """Return "number", "time", "text", "vector", "list", "empty" or "mixed"."""
    if column.dtype.kind in "biuf":
        return "empty" if np.isnan(column).all() else "number"
    present = [value for value in cells(column) if not is_blank(value)]
    types = set(map(type, present))
    if not types:
        return "empty"
    # Times come first, since numpy counts a timedelta among the integers.
    for kind, bases in ("time", _TIMES), ("number", _NUMBERS), ("text", str):
        if all(issubclass(type_, bases) for type_ in types):
            return kind
    if all(issubclass(type_, COLLECTIONS) for type_ in types):
        is_vector = len(set(map(len, present))) == 1 and all(
            isinstance(member, float | np.floating) for value in present[:20] for member in value
        )
        return "vector" if is_vector and len(present[0]) > 1 else "list"
    return "mixed"


def _digest(data: bytes, kind: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8, person=kind).digest(), "little", signed=True)


def key_of(value: Any) -> int:
    """Return 64 bits that equal values share, in every process. An int64 is its own key."""
    if isinstance(value, str):
        return _digest(value.encode("utf-8", "surrogatepass"), b"str") if value else MISSING
    if is_blank(value):
        return MISSING
    if isinstance(value, _TIMES):
        value = _seconds(value)
    if isinstance(value, _NUMBERS):
        if abs(float(value)) == np.inf or value != int(value):
            return struct.unpack("q", struct.pack("d", value))[0] ^ _FRACTION_SALT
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


def keys(table: Table, key: Key) -> np.ndarray:
    """Return `key_of` each value of a column, as an array that must not be changed."""
    return table.derive(_keys, key)


def _keys(table: Table, key: Key) -> np.ndarray:
    column = table.column(key)
    if len(column) > 16 and column.dtype.kind in "biufmM":
        values = numbers(table, key) if column.dtype.kind in "mM" else column
        if values.dtype.kind == "f":
            values = values.astype(np.float64)
            result = values.view(np.int64) ^ _FRACTION_SALT
            result[np.isnan(values)] = MISSING
            huge = np.abs(values) >= 2.0**63
            whole = (values == np.floor(values)) & ~huge
            result[whole] = values[whole]
        else:
            result = values.astype(np.int64)
            huge = result < 0 if values.dtype.kind == "u" else result == MISSING
        result[huge] = [key_of(value) for value in values[huge].tolist()]
        return result
    return np.array(KeyCache().keys_of(cells(column)), dtype=np.int64)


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


def _seconds(value: Any) -> float:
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


def _number(value: Any, key: Key) -> float:
    if type(value) in (float, int):
        return value
    if is_blank(value):
        return np.nan
    if isinstance(value, _TIMES):
        return _seconds(value)
    if isinstance(value, _NUMBERS):
        return float(value)
    raise ValueError(
        f"Column {key!r} must hold numbers or times, but it holds {value!r:.60}. "
        "Convert the column, or compare it with Same or Similarity."
    )


def numbers(table: Table, key: Key) -> np.ndarray:
    """Return a column as float64, with times in seconds and NaN for missing values.

    The array must not be changed.
    """
    return table.derive(_numbers, key)


def _numbers(table: Table, key: Key) -> np.ndarray:
    column = table.column(key)
    if column.dtype.kind in "mM":
        values = column.astype(f"{column.dtype.kind}8[us]").view(np.int64) / 1e6
        values[np.isnat(column)] = np.nan
    elif column.dtype.kind in "biuf":
        values = column.astype(np.float64)
    else:
        values = np.array([_number(value, key) for value in column.tolist()], dtype=np.float64)
    if column.dtype.kind in "fO" and np.isinf(values).any():
        raise _infinity(key)
    return values


def _infinity(key: Key) -> ValueError:
    return ValueError(f"Column {key!r} contains infinity. Use NaN for a missing value.")


def number_matrix(table: Table, columns: Sequence[Key]) -> np.ndarray:
    """Return `numbers` of several columns, as a new C-ordered array."""
    if not table.is_numeric_matrix:
        values = np.empty((len(table), len(columns)))
        for position, key in enumerate(columns):
            values[:, position] = _numbers(table, key)
        return values
    matrix = table.matrix(columns)
    values = np.array(matrix.toarray() if sp.issparse(matrix) else matrix, np.float64, order="C")
    if np.isinf(values).any():
        raise _infinity(columns[int(np.isinf(values).any(axis=0).argmax())])
    return values


def text_of(value: Any) -> str:
    """Return a cell as text: nothing where it is missing, and "3" for both 3 and 3.0."""
    if isinstance(value, str):
        return str(value)
    if is_blank(value):
        return ""
    if isinstance(value, _TIMES):
        value = _seconds(value)
    if isinstance(value, _NUMBERS):
        return str(int(value) if float(value).is_integer() else float(value))
    if isinstance(value, COLLECTIONS):
        members = [text_of(member) for member in value]
        return " ".join(sorted(members) if isinstance(value, set | frozenset) else members)
    return str(value)


def sample(table: Table, size: int) -> Table:
    """Return at most `size` rows, drawn at random, but the same on every call."""
    if len(table) <= size:
        return table
    return table.take(np.sort(np.random.default_rng(0).choice(len(table), size, replace=False)))


def center_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, with NaN left out and outliers drawn in."""
    center, scale = np.zeros(values.shape[1]), np.ones(values.shape[1])
    for position, column in enumerate(values.T):
        column = np.sort(column[~np.isnan(column)])
        if not column.size:
            continue
        low, high = column[len(column) // 100], column[-1 - len(column) // 100]
        if column[0] == column[-1]:
            center[position] = low
            continue
        if low < high:
            column = column.clip(low, high)
        # Squares of the values themselves could overflow.
        size = np.abs(column).max()
        center[position] = (column / size).mean() * size
        scale[position] = (column / size).std() * size or 1.0
    return center, scale


def standardize(values: np.ndarray, center: Any, scale: Any, limit: float) -> np.ndarray:
    """Return standard scores of at most `limit` in size, as float32."""
    with np.errstate(over="ignore"):
        return np.minimum(np.maximum((values - center) / scale, -limit), limit).astype(np.float32)
