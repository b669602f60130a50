"""The one way in which this package compiles a kernel."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.compiler_lock import global_compiler_lock

from sklearn_sglove._runtime._cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. The flags that assume that there is no
# NaN or infinity are left out: they would switch off the checks for both.
_REORDER = {"reassoc", "contract", "nsz"}
_PACKAGE = Path(__file__).parents[1]


def _source_files() -> dict[str, tuple[int, int]]:
    """Return the size and time of each module of the package, by its path."""
    files = {}
    for folder, subfolders, names in os.walk(_PACKAGE):
        subfolders[:] = (name for name in subfolders if name != "__pycache__")
        for path in (os.path.join(folder, name) for name in names if name.endswith(".py")):
            with suppress(OSError):
                status = os.stat(path)
                files[path] = status.st_size, status.st_mtime_ns
    return files


_FILES_AT_IMPORT = _source_files()


@cache
def _source_digest() -> str | None:
    """Return a digest of the whole package, as a kernel holds code and constants of other files.

    It is None, and nothing is cached, where the files are not the code that this process runs:
    after an upgrade beneath it, or in an install without source.
    """
    digest = sha256()
    try:
        for path in sorted(map(Path, _FILES_AT_IMPORT)):
            digest.update(path.relative_to(_PACKAGE).as_posix().encode(errors="replace"))
            digest.update(sha256(path.read_bytes()).digest())
    except OSError:
        return None
    return digest.hexdigest() if _FILES_AT_IMPORT and _source_files() == _FILES_AT_IMPORT else None


if hasattr(os, "register_at_fork"):
    # A fork waits for another thread's compile. The child would have its lock, but not the thread.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def _compile(function: _Function, **options: Any) -> _Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if compiled is not function:  # they are the same with NUMBA_DISABLE_JIT=1
        # Where numba finds no writable folder for a cache, each process compiles anew.
        with suppress(RuntimeError, OSError):
            compiled._cache = KernelCache(function, lambda: _source_digest())
    return compiled


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and run without the GIL, in strict IEEE arithmetic."""
    return _compile(function)


def inlined(function: _Function) -> _Function:
    """Mark a helper of kernels as one to paste into them; a call passes each array in 7 words."""
    return _compile(function, inline="always")


def fast_kernel(function: _Function) -> _Function:
    """Like `kernel`, but let the compiler reorder floating-point sums."""
    return _compile(function, fastmath=_REORDER)
