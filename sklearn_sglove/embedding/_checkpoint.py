"""The state of a fit after a sweep, from which it goes on to the same vectors."""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from sklearn_sglove._files import PathLike, check_writable
from sklearn_sglove._storage import Array, Saveable, require, stored
from sklearn_sglove.embedding._training import Progress


@stored("Checkpoint")
class _State(Saveable):
    _fields: ClassVar[dict[str, Any]] = {
        "digest": str,
        "vectors": Array(np.float32, None, None),
        "curve": Array(np.float64, None),
        "at_zero": float,
        "random": dict,
        "kept": dict,
    }
    digest: str
    vectors: np.ndarray
    curve: np.ndarray
    at_zero: float
    random: dict[str, Any]
    kept: dict[str, np.ndarray]


class Checkpoint:
    """The file for the fit that `identity` describes, in arrays and plain values."""

    def __init__(self, path: PathLike, identity: Iterable[Any]) -> None:
        self._path, digest = Path(path), sha256()
        for value in identity:
            is_array = isinstance(value, np.ndarray)
            digest.update(np.ascontiguousarray(value).data if is_array else ascii(value).encode())
        self._digest = digest.hexdigest()
        check_writable(path)

    def restore(self, progress: Progress) -> None:
        """Bring a fit that has just begun to where the file is, if there is one."""
        if not self._path.exists():
            return
        state = _State.load(self._path)
        if state.digest != self._digest:
            raise ValueError(
                f"{self._path} is the checkpoint of a fit with other counts or parameters. Remove "
                "it, or name another file."
            )
        fits = (
            state.vectors.shape == progress.vectors.shape
            and state.kept.keys() == progress.kept.keys()
        )
        require(fits, f"{self._path} is damaged")
        progress.vectors[:], progress.rng.bit_generator.state = state.vectors, state.random
        for name, array in progress.kept.items():
            array[:] = Array(array.dtype, *array.shape).check(state.kept[name], name)
        progress.curve, progress.at_zero = state.curve.tolist(), state.at_zero

    def write(self, progress: Progress) -> None:
        """Replace the file, whole or not at all."""
        state = _State()
        state.digest, state.vectors, state.kept = self._digest, progress.vectors, progress.kept
        state.curve, state.at_zero = np.array(progress.curve), progress.at_zero
        state.random = dict(progress.rng.bit_generator.state)
        state.save(self._path)
