"""Data in blocks, which are worked on where they are: in memory or on disk."""

import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from sklearn_sglove._runtime._threads import Threads, stop_if_cancelled

# Turns a block into several new ones, and a summary.
Splitter = Callable[[Any], tuple[Sequence[Any], Any]]


class Spill:
    """A temporary file for named tuples of flat arrays and numbers, if possible in `folder`."""

    def __init__(self, folder: Any = None) -> None:
        try:
            self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        except OSError:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def write(self, block: Any) -> Callable[[], Any]:
        """Store a block, and return a function that reads it."""
        arrays = {name: v for name, v in block._asdict().items() if isinstance(v, np.ndarray)}
        with self._lock:
            start = self._file.seek(0, 2)
            for array in arrays.values():
                self._file.write(array.data)
        shapes = {name: (len(array), array.dtype) for name, array in arrays.items()}
        return partial(self._read, start, block._replace(**dict.fromkeys(arrays)), shapes)

    def _read(self, start: int, block: Any, shapes: dict[str, Any]) -> Any:
        arrays = {name: np.empty(*shape) for name, shape in shapes.items()}
        with self._lock:
            self._file.seek(start)
            for array in arrays.values():
                if self._file.readinto(array.data) != array.nbytes:
                    raise OSError("A temporary file was cut short.")
        return block._replace(**arrays)


class Blocks:
    """Blocks on this machine. Each item is a block, or a function that reads one.

    What is made from blocks that are `on_disk` goes to a temporary file in `folder`. Blocks that
    are `scratch` can be used only once: `consume` and `split` free them as they go.
    """

    def __init__(
        self,
        items: Iterable[Any],
        *,
        on_disk: bool = False,
        folder: Any = None,
        scratch: bool = False,
    ) -> None:
        self._items, self._on_disk, self._folder = list(items), on_disk, folder
        self.scratch = scratch

    def map(self, function: Callable[[Any], Any], threads: Threads) -> list[Any]:
        """Return the function's result for each block."""
        return self._map_indices(lambda k: function(self._read(k)), threads)

    def consume(self, function: Callable[[Any], Any], threads: Threads) -> list[Any]:
        """Like `map`, but free each scratch block once it is read."""

        def apply(k: int) -> Any:
            block = self._read(k)
            if self.scratch:
                self._items[k] = None
            return function(block)

        return self._map_indices(apply, threads)

    def split(self, function: Splitter, threads: Threads) -> tuple[list["Blocks"], list[Any]]:
        """Return `Blocks` of every block's first part, of its second and so on; and summaries."""
        spill = Spill(self._folder) if self._on_disk else None

        def apply(block: Any) -> tuple[Sequence[Any], Any]:
            parts, summary = function(block)
            return parts if spill is None else list(map(spill.write, parts)), summary

        parts, summaries = zip(*self.consume(apply, threads), strict=True)
        return [Blocks(items) for items in zip(*parts, strict=True)], list(summaries)

    def _read(self, k: int) -> Any:
        stop_if_cancelled()
        return item() if callable(item := self._items[k]) else item

    def _map_indices(self, function: Callable[[int], Any], threads: Threads) -> list[Any]:
        # Threads draw from one queue, since a block can take less time than it costs to submit.
        # Unlike an iterator, a deque is safe to share also where Python has no GIL.
        queue, results = deque(range(len(self._items))), [None] * len(self._items)

        def work(_: int) -> None:
            try:
                while True:
                    try:
                        k = queue.popleft()
                    except IndexError:
                        return
                    results[k] = function(k)
            finally:
                # After an error, the other threads start no further block.
                queue.clear()

        threads.map(work, range(min(threads.count, len(results))))
        return results
