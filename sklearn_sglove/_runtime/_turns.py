"""Let one call at a time prepare a change to a shared object."""

import os
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# Replaced in a forked child, where a lock may be held by a thread that no longer exists.
_process = [object()]
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _process.append(object()))


class _Turn:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.call: Any = None

    def run(self, work: Callable[[bool], _Result]) -> _Result:
        if self.call is not None and self.call.gi_running:
            return work(True)
        outcome: list[_Result] = []

        # A generator knows whether it is running. A flag would stay set if an interrupt fell on
        # the line that clears it.
        def call() -> Generator[None, None, None]:
            self.call = running
            outcome.append(work(False))
            yield

        running = call()
        next(running)
        running.close()
        return outcome[0]


class Turns:
    """A lock that no interrupt, signal handler or fork can leave closed."""

    def __init__(self) -> None:
        self._turns: dict[object, _Turn] = {}

    def look(self, work: Callable[[bool], _Result]) -> _Result:
        """Return ``work(nested)``, while other threads wait.

        `nested` says that the call has cut into another one in this thread, as a signal handler
        does. The work must then keep away from whatever the other call may be writing to.
        """
        turn = self._turns.get(_process[-1]) or self._turns.setdefault(_process[-1], _Turn())
        # On one line, so that not even a tracer can raise between the work and the release.
        with turn.lock: return turn.run(work)  # fmt: skip  # noqa: E701

    def change(self, work: Callable[[], _Result]) -> _Result:
        """Return ``work()``, while other threads wait. Refuse to cut into another call."""

        def unless_nested(nested: bool) -> _Result:
            if nested:
                raise RuntimeError(
                    "This call came in the middle of another one on the same object, as from a "
                    "signal handler. There you can read, peek and save, but not make changes."
                )
            return work()

        return self.look(unless_nested)
