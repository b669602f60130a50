"""Let one call at a time work on an object that threads share."""

import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class Lock:
    """A lock that no interrupt, signal handler or fork can leave held.

    It takes the work as a function, since an interrupt can stop a context manager written in Python
    before it releases. Readers exclude each other too, because they may use the same scratch space.
    """

    def __init__(self) -> None:
        # One lock for each process: a forked child lacks the thread that may hold its parent's.
        self._locks: dict[int, Any] = {}

    def read(self, work: Callable[[bool], _Result]) -> _Result:
        """Return ``work(nested)``, while other threads wait.

        `nested` says that this call has interrupted another in the same thread, as a signal handler
        does. The work must then not touch anything that the other call may be writing to.
        """
        lock = self._locks.setdefault(os.getpid(), threading.RLock())
        nested = lock._is_owned()
        # On one line, so that not even a tracer can raise between the work and the release.
        with lock: return work(nested)  # fmt: skip  # noqa: E701

    def write(self, work: Callable[[], _Result]) -> _Result:
        """Return ``work()``, while other threads wait. A nested call is refused."""

        def unless_nested(nested: bool) -> _Result:
            if nested:
                raise RuntimeError(
                    "This call came in the middle of another one on the same object, as from a "
                    "signal handler. There you can read, peek and save, but not make changes."
                )
            return work()

        return self.read(unless_nested)
