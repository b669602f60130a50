"""Read a column as 64-bit keys that equal values share."""

import struct
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from sklearn_sglove._tables._numbers import numbers
from sklearn_sglove._tables._table import Key, Table
from sklearn_sglove._tables._values import COLLECTIONS, NUMBERS, TIMES, cells, is_blank, seconds

MISSING = -(2**63)
"""The key of a missing value."""

# Keeps the bits of a fraction apart from the integer that has the same bits.
_FRACTION_SALT = 0x5851F42D4C957F2D


def _digest(data: bytes, kind: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8, person=kind).digest(), "little", signed=True)


def key_of(value: Any) -> int:
    """Return 64 bits that equal values share, in every process. An int64 is its own key."""
    if isinstance(value, str):
        return _digest(value.encode("utf-8", "surrogatepass"), b"str") if value else MISSING
    if is_blank(value):
        return MISSING
    if isinstance(value, TIMES):
        value = seconds(value)
    if isinstance(value, NUMBERS):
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


def joint_keys(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Return one key for each row's keys in several columns. It is missing if any of them is."""
    if len(parts) == 1:
        return parts[0]
    mixed = np.full(len(parts[0]), _FRACTION_SALT, np.uint64)
    for part in parts:
        # SplitMix64's finaliser: small integers are their own keys, and must not cancel.
        mixed += part.view(np.uint64)
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        mixed ^= mixed >> np.uint64(31)
    return np.where(np.any([part == MISSING for part in parts], 0), MISSING, mixed.view(np.int64))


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
