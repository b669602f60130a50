"""Keep compiled kernels on disk, where nothing that goes wrong costs more than a compile.

numba keeps an index beside numbered files, and writes it first, so a failed write can pair a new
key with old code. Here each entry is one file, which is checked against its own key.
"""

import pickle
import uuid
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_SUFFIX = ".kernel"
_CHECK_SIZE = sha256().digest_size


class KernelCache(FunctionCache):
    """The cache of one kernel. `digest` identifies the source, or is None where nothing can."""

    def __init__(self, function: Callable[..., Any], digest: Callable[[], str | None]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        # The folder of another package's kernel may hold numba's files for its other functions.
        owns_folder = function.__module__.startswith("sklearn_sglove.")
        self._cache_file: Any = _Entries(
            Path(self.cache_path), self._impl.filename_base, stamp, digest, owns_folder
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


class _Entries:
    """The files of one kernel, one for each signature, processor and mode."""

    def __init__(
        self,
        folder: Path,
        name: str,
        stamp: Any,
        digest: Callable[[], str | None],
        owns_folder: bool,
    ) -> None:
        self._folder, self._name, self._stamp, self._digest = folder, name, stamp, digest
        self._suffixes = (_SUFFIX, ".nbi", ".nbc") if owns_folder else (_SUFFIX,)

    def load(self, key: Any) -> Any:
        if (digest := self._digest()) is None:
            return None
        content = self._path(key, digest).read_bytes()
        check, payload = content[:_CHECK_SIZE], content[_CHECK_SIZE:]
        return pickle.loads(payload) if check == self._check(key, digest, payload) else None

    def save(self, key: Any, data: Any) -> None:
        if (digest := self._digest()) is None:
            return
        self._remove_all_but(digest)
        payload = dumps(data)
        draft = self._folder / f"{uuid.uuid4().hex}{_ending(digest)}"
        try:
            draft.write_bytes(self._check(key, digest, payload) + payload)
            draft.replace(self._path(key, digest))
        finally:
            draft.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*{_SUFFIX}"):
            with suppress(OSError):
                path.unlink()

    def _path(self, key: Any, digest: str) -> Path:
        return (
            self._folder / f"{self._name}.{sha256(_spell(key)).hexdigest()[:12]}{_ending(digest)}"
        )

    def _check(self, key: Any, digest: str, payload: bytes) -> bytes:
        origin = repr((numba.__version__, self._stamp, digest)).encode()
        return sha256(origin + _spell(key) + payload).digest()

    def _remove_all_but(self, digest: str) -> None:
        for path in list(self._folder.iterdir()):
            if path.suffix in self._suffixes and not path.name.endswith(_ending(digest)):
                with suppress(OSError):
                    path.unlink()


def _spell(key: Any) -> bytes:
    return repr((key, bool(getattr(numba.config, "BOUNDSCHECK", False)))).encode()


def _ending(digest: str) -> str:
    return f".{digest[:12]}{_SUFFIX}"
