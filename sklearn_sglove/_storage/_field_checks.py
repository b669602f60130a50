"""Describe what a stored field may hold, since kernels check no index."""

from typing import Any

import numpy as np


def require(condition: Any, fault: str) -> None:
    """Refuse stored state, unless `condition` holds."""
    if not condition:
        raise ValueError(fault)


class Array:
    """An array of one dtype and shape, in which None stands for any length."""

    def __init__(self, dtype: Any, *shape: int | None) -> None:
        self.dtype, self.shape = np.dtype(dtype), shape

    def check(self, value: Any, name: str) -> np.ndarray:
        """Return the array as kernels take it: plain, and in C order."""
        fits = (
            isinstance(value, np.ndarray)
            and (value.dtype, value.ndim) == (self.dtype, len(self.shape))
            and all(wanted in (None, n) for wanted, n in zip(self.shape, value.shape, strict=True))
        )
        require(fits, f"{name} is no array of dtype {self.dtype} and shape {self.shape}")
        return np.ascontiguousarray(value)


class Maybe:
    """A field that may be absent or None."""

    def __init__(self, expected: Any = object) -> None:
        self.expected = expected


def check_field(value: Any, expected: Any, name: str) -> Any:
    """Return `value`, if it is what a type, an `Array` or a `Maybe` describes."""
    if isinstance(expected, Maybe):
        return None if value is None else check_field(value, expected.expected, name)
    if isinstance(expected, Array):
        return expected.check(value, name)
    require(isinstance(value, expected), f"{name} cannot be a {type(value).__name__}")
    return value


def check_offsets(offsets: Any, n_rows: int | None, n_values: int) -> np.ndarray:
    """Return the bounds of `n_rows` adjacent runs, if these cover `n_values` values exactly."""
    offsets = Array(np.int64, None if n_rows is None else n_rows + 1).check(offsets, "offsets")
    covers = len(offsets) and (offsets[0], offsets[-1]) == (0, n_values)
    require(covers and (offsets[1:] >= offsets[:-1]).all(), "offsets do not fit their values")
    return offsets
