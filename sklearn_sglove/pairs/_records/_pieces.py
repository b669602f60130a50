"""Cut the codes of a cell or a row into pieces, each known by a 32-bit hash."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

from sklearn_sglove._runtime import inlined, kernel
from sklearn_sglove.pairs._records._text import END, JOINER, SPACE

_MASK = 2**32 - 1
IS_CODE = 1
"""The bit of a word's hash that marks a code: four or more characters with a digit among them."""
widen = cast("Callable[[Any], int]", np.int64)
"""Make a kernel's `int` of a narrow or unsigned number, which numba's ``int()`` does not."""


@inlined
def mix(value: int) -> int:
    """Spread the low 32 bits of a value over all 32."""
    value = (value & _MASK) * 0x2C1B3C6D & _MASK
    value = (value ^ value >> 15) * 0x297A2D39 & _MASK
    return value ^ value >> 15


@inlined
def _step(state: int, code: int) -> int:
    return (state + code) * 0x01000193 + (state >> 19) & _MASK


@kernel
def cut_value(text: np.ndarray, start: int, stop: int, salt: int) -> int:
    """Return the hash of ``text[start:stop]`` without its spaces and punctuation."""
    state = salt + 1
    for at in range(start, stop):
        code = widen(text[np.uint64(at)])
        if code != SPACE and code != JOINER:
            state = _step(state, code)
    return mix(state)


@kernel
def cut_grams(text: np.ndarray, start: int, stop: int, out: np.ndarray) -> int:
    """Write the hash of every three characters in a row, and return their number.

    The range ends with `END`. That counts as a space, as does the start, and joiners are skipped.
    """
    n, before, last = 0, END, SPACE
    for at in range(start, stop):
        code = max(widen(text[np.uint64(at)]), SPACE)
        if code == JOINER or code == last == SPACE:
            continue
        out[np.uint64(n)] = (
            ((before * 1021 + last) * 1021 + code) & _MASK
        ) * 0x2C1B3C6D >> 12 & _MASK
        n += before != END
        before, last = last, code
    return n


@kernel
def cut_words(text: np.ndarray, start: int, stop: int, out: np.ndarray) -> int:
    """Write the hash of each word, and of each part of one with joiners; return their number."""
    n = word = part = length = part_length = 0
    has_digit = part_has_digit = False
    for at in range(start, stop):
        code = widen(text[np.uint64(at)])
        if code > JOINER:
            word, part = _step(word, code), _step(part, code)
            length, part_length = length + 1, part_length + 1
            part_has_digit |= code <= 57
            continue
        has_digit |= part_has_digit
        if part_length and (code == JOINER or part_length < length):
            out[np.uint64(n)] = mix(part) & ~IS_CODE | (part_has_digit and part_length >= 4)
            n += 1
        part, part_length, part_has_digit = 0, 0, False
        if code != JOINER and length:
            out[np.uint64(n)] = mix(word) & ~IS_CODE | (has_digit and length >= 4)
            n += 1
            word, length, has_digit = 0, 0, False
    return n


@kernel
def longest_row(offsets: np.ndarray, rows: np.ndarray) -> int:
    """Return the most codes that one of some rows has."""
    longest = 0
    for row in rows:
        longest = max(longest, offsets[row + 1] - offsets[row])
    return longest


@kernel
def hash_cells(offsets: np.ndarray, text: np.ndarray, ends: np.ndarray, values: np.ndarray) -> None:
    """Write where each cell ends within its row, and the hash of its value, or 0 if it is empty.

    Both have a column for each cell, and `values` one more for the whole row.
    """
    for row in range(len(ends)):
        start, whole = offsets[row], 0
        for column in range(ends.shape[1]):
            stop = start
            while text[stop] != END:
                stop += 1
            value = cut_value(text, start, stop, column) | 1 if stop > start else 0
            start = stop + 1
            ends[row, column], values[row, column] = start - offsets[row], value
            whole = mix(whole * 31 + value + 1)
        values[row, -1] = whole
