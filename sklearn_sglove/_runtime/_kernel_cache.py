"""The cache that keeps compiled kernels on disk."""

import os
import pickle
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from sys import implementation
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parents[1]
_SUFFIX = ".kernel"
_CHECKSUM_SIZE = sha256().digest_size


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


def _folders() -> Iterator[Path]:
    """Yield the places where numba would keep a cache, in its order."""
    name = f"{_PACKAGE.name}_{sha256(os.fsencode(_PACKAGE)).hexdigest()[:12]}"
    if chosen := getattr(numba.config, "CACHE_DIR", ""):
        yield Path(chosen, name)
    yield _PACKAGE / "__pycache__"
    yield Path(user_cache_dir("numba", False), name)


def cache_folder() -> Path | None:
    """Return the folder that takes newly compiled kernels, or None if none can be written."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return None


class KernelCache(NullCache):
    """The disk cache of one kernel. A failure to read or write it only costs a compile.

    Unlike numba's own, it reads folders that it cannot write. An entry is one file for a signature,
    a processor and a mode, with a checksum that covers all three.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._short_name = function.__name__

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (digest := _source_digest()) is None:
            return None
        key, last = self._key(sig, target_context.codegen(), digest), cache_folder()
        for folder in _folders():
            with suppress(Exception):
                content = (folder / self._file_name(key, digest)).read_bytes()
                checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
                if checksum == sha256(key + payload).digest():
                    target_context.refresh()
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
            if folder == last:
                break
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        digest, folder = _source_digest(), cache_folder()
        if digest is None or folder is None or cres.library.has_dynamic_globals:
            return
        # The files may have changed since the digest, and a part is imported only on first use.
        if _source_files() != _FILES_AT_IMPORT:
            return
        key, payload = self._key(sig, cres.codegen, digest), dumps(cres._reduce())
        draft = folder / f"{uuid.uuid4().hex}{_ending(digest)}"
        with suppress(OSError):
            for path in list(folder.glob(f"*{_SUFFIX}")):
                if not path.name.endswith(_ending(digest)):
                    with suppress(OSError):
                        path.unlink()
            try:
                draft.write_bytes(sha256(key + payload).digest() + payload)
                draft.replace(folder / self._file_name(key, digest))
            finally:
                draft.unlink(missing_ok=True)

    def _key(self, sig: Any, codegen: Any, digest: str) -> bytes:
        versions = numba.__version__, implementation.cache_tag, digest
        mode = codegen.magic_tuple(), bool(getattr(numba.config, "BOUNDSCHECK", False))
        return repr((self._name, sig, versions, mode)).encode()

    def _file_name(self, key: bytes, digest: str) -> str:
        return f"{self._short_name}.{sha256(key).hexdigest()[:16]}{_ending(digest)}"


def _ending(digest: str) -> str:
    return f".{digest[:12]}{_SUFFIX}"
