"""The decorators that compile a kernel, and the cache that keeps compiled kernels on disk."""

import os
import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. The flags that assume that there is no
# NaN or infinity are left out: they would switch off the checks for both.
_REORDER = {"reassoc", "contract", "nsz"}
_PACKAGE = Path(__file__).parents[1]
_SUFFIX = ".kernel"
_CHECKSUM_SIZE = sha256().digest_size

if hasattr(os, "register_at_fork"):
    # A fork waits for another thread's compile. The child would have its lock, but not the thread.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and run without the GIL, in strict IEEE arithmetic."""
    return _compile(function)


def fast_kernel(function: _Function) -> _Function:
    """Like `kernel`, but let the compiler reorder floating-point sums."""
    return _compile(function, fastmath=_REORDER)


def inlined(function: _Function) -> _Function:
    """Like `kernel`, for a small helper that is inlined, since passing arrays in a call is slow."""
    return _compile(function, inline="always")


def _compile(function: _Function, **options: Any) -> _Function:
    compiled: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
    if compiled is not function:  # they are the same with NUMBA_DISABLE_JIT=1
        # Where numba finds no writable folder for a cache, each process compiles anew.
        with suppress(RuntimeError, OSError):
            compiled._cache = KernelCache(function)
    return compiled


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


class KernelCache(FunctionCache):
    """The disk cache of one kernel. A failure to read or write it only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        # The folder of another package's kernel may hold numba's files for its other functions.
        owns_folder = function.__module__.startswith("sklearn_sglove.")
        self._cache_file: Any = _CacheFiles(
            Path(self.cache_path), self._impl.filename_base, stamp, owns_folder
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _CacheFiles:
    """The files of one kernel, one for each signature, processor and mode.

    numba writes an index first and the code after it, so a failed write can pair a new key with old
    code. Here an entry is one file, whose checksum covers its key.
    """

    def __init__(self, folder: Path, name: str, stamp: Any, owns_folder: bool) -> None:
        self._folder, self._name, self._stamp = folder, name, stamp
        self._suffixes = (_SUFFIX, ".nbi", ".nbc") if owns_folder else (_SUFFIX,)

    def load(self, key: Any) -> Any:
        if (digest := _source_digest()) is None:
            return None
        content = self._path(key, digest).read_bytes()
        checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        return pickle.loads(payload) if checksum == self._checksum(key, digest, payload) else None

    def save(self, key: Any, data: Any) -> None:
        if (digest := _source_digest()) is None:
            return
        self._remove_all_but(digest)
        payload = dumps(data)
        draft = self._folder / f"{uuid.uuid4().hex}{_ending(digest)}"
        try:
            draft.write_bytes(self._checksum(key, digest, payload) + payload)
            draft.replace(self._path(key, digest))
        finally:
            draft.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*{_SUFFIX}"):
            with suppress(OSError):
                path.unlink()

    def _path(self, key: Any, digest: str) -> Path:
        return (
            self._folder
            / f"{self._name}.{sha256(_key_bytes(key)).hexdigest()[:12]}{_ending(digest)}"
        )

    def _checksum(self, key: Any, digest: str, payload: bytes) -> bytes:
        origin = repr((numba.__version__, self._stamp, digest)).encode()
        return sha256(origin + _key_bytes(key) + payload).digest()

    def _remove_all_but(self, digest: str) -> None:
        for path in list(self._folder.iterdir()):
            if path.suffix in self._suffixes and not path.name.endswith(_ending(digest)):
                with suppress(OSError):
                    path.unlink()


def _key_bytes(key: Any) -> bytes:
    return repr((key, bool(getattr(numba.config, "BOUNDSCHECK", False)))).encode()


def _ending(digest: str) -> str:
    return f".{digest[:12]}{_SUFFIX}"
