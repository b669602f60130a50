"""Arrays that grow at their end, and arrays whose memory goes back to the system when freed."""

import ctypes
import mmap
import sys
from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

# `Growing` keeps a first block of this many values without copying it.
_MIN_BORROWED = 2**16
# A smaller array is not worth a memory map of its own.
_MIN_MAPPED_BYTES = 1 << 18
_BLOCK_BYTES = 1 << 23


class Growing:
    """An array that is appended to in constant time, while its shorter versions stay readable.

    All versions share one buffer, and `extended` writes only past the end of `values`. So if one
    version is extended twice, the second result overwrites the first, which must not be used again.
    """

    __slots__ = ("_buffer", "values")

    def __init__(self, values: np.ndarray, buffer: np.ndarray | None = None) -> None:
        self.values = values
        self._buffer = values if buffer is None else buffer

    def extended(self, new: np.ndarray) -> "Growing":
        """Return a version with more rows.

        A large first block is borrowed, not copied, which halves the memory of a large document.
        It has no spare capacity, so it is never written to.
        """
        if not len(new):
            return self
        n, buffer = len(self.values), self._buffer
        may_borrow = not n and new.size >= _MIN_BORROWED and new.flags.c_contiguous
        if may_borrow and (new.dtype, new.shape[1:]) == (buffer.dtype, buffer.shape[1:]):
            return Growing(new)
        end = n + len(new)
        if end > len(buffer):
            buffer = np.empty((max(end, n + n // 2 + 16), *buffer.shape[1:]), buffer.dtype)
            buffer[:n] = self.values
            # This version moves too, or each discarded extension would copy all rows again.
            self._buffer, self.values = buffer, buffer[:n]
        buffer[n:end] = new
        return Growing(buffer[:end], buffer)

    def edited(self, indices: np.ndarray, value: int | np.ndarray) -> "Growing":
        """Return a copy, with as much spare capacity, in which some rows have another value."""
        buffer, n = np.empty_like(self._buffer), len(self.values)
        buffer[:n] = self.values
        buffer[indices] = value
        return Growing(buffer[:n], buffer)

    def since(self, start: int) -> "Growing":
        """Return a copy of the rows from `start` on."""
        return Growing(self.values[start:].copy())


def mapped_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """Return zeros that take memory only once they are written, and give it back when freed.

    This is for large arrays that a pool's thread makes, since the heap of such a thread would keep
    their memory, and not even `release_freed_memory` reaches it.
    """
    n_bytes = int(size) * np.dtype(dtype).itemsize
    if n_bytes < _MIN_MAPPED_BYTES:
        return np.zeros(size, dtype)
    return np.frombuffer(mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY), dtype)


def concatenated(parts: Iterable[np.ndarray], dtype: DTypeLike) -> np.ndarray:
    """Join flat arrays as they are made, in little more memory than the result takes."""
    blocks, waiting, size = [], [np.empty(0, dtype)], 0
    for part in parts:
        waiting.append(part)
        size += len(part)
        if size * part.itemsize >= _BLOCK_BYTES:
            blocks.append(np.concatenate(waiting, out=mapped_zeros(size, dtype)))
            waiting, size = waiting[:1], 0
    blocks.append(np.concatenate(waiting, dtype=dtype))
    if len(blocks) == 1:
        return blocks[0]
    joined, start = np.empty(sum(map(len, blocks)), dtype), 0
    while blocks:
        block = blocks.pop(0)
        joined[start : start + len(block)] = block
        start += len(block)
    return joined


def release_freed_memory() -> None:
    """Shrink the process by the freed blocks that glibc and Arrow keep, where they are in use."""
    if pool := getattr(sys.modules.get("pyarrow"), "default_memory_pool", None):
        pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
