"""The one way in which this package compiles a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. The flags that assume that there is no
# NaN or infinity are left out: they would switch off the checks for both.
_REORDER = {"reassoc", "contract", "nsz"}


def _compile(function: _Function, **options: Any) -> _Function:
    options.update(nogil=True, error_model="numpy")
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:
        # numba found no writable folder for its cache; compile anew in each process.
        return numba.njit(**options)(function)


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and run without the GIL, in strict IEEE arithmetic."""
    return _compile(function)


def inlined(function: _Function) -> _Function:
    """Mark a helper of kernels as one to paste into them; a call passes each array in 7 words."""
    return _compile(function, inline="always")


def fast_kernel(function: _Function) -> _Function:
    """Like `kernel`, but let the compiler reorder floating-point sums."""
    return _compile(function, fastmath=_REORDER)
