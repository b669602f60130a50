"""Run serial kernels side by side on threads, and lock the objects that threads share."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Self, TypeVar

import joblib
import numpy as np
from joblib.parallel import get_active_backend

_Task = TypeVar("_Task")
_Result = TypeVar("_Result")
# In a pool's thread, `closed` is the event of that pool.
_this_thread = threading.local()
# On Windows, Ctrl-C is heard only between two waits. A wait still ends as soon as its task does.
_WAIT_SECONDS = 0.1


def thread_count(n_jobs: int | None) -> int:
    """Return the number of threads that `n_jobs` stands for.

    None defers to `joblib.parallel_config`, then to ``OMP_NUM_THREADS``, which joblib sets in its
    worker processes so that a parallel search does not oversubscribe, and otherwise means all
    cores, as in scikit-learn's own threaded estimators.
    """
    if n_jobs is None:
        n_jobs = get_active_backend()[1]
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = int(limit) if limit.isdecimal() and int(limit) > 0 else -1
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning. Use a number of threads, or -1 for all cores.")
    return n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


def split_evenly(costs: np.ndarray, size: float) -> np.ndarray:
    """Return the bounds of adjacent runs of `costs` that each sum to about `size`.

    The split does not depend on the number of threads, so neither does a sum over its runs.
    """
    runs = (np.cumsum(costs, dtype=np.result_type(costs, np.int64)) - costs) // size
    return np.append(np.flatnonzero(np.diff(runs, prepend=-1)), len(costs))


class Threads:
    """A pool of threads that lives for one ``with`` block, so that none outlives a call or a fork.

    `joblib.Parallel` polls for results every 10 ms, which is longer than a solver's step; this
    pool wakes at once.
    """

    def __init__(self, n_jobs: int | None) -> None:
        self.count = thread_count(n_jobs)
        self._closed = threading.Event()
        self._workers: list[threading.Thread] = []
        self._pool = ThreadPoolExecutor(
            self.count, initializer=_register_worker, initargs=(self._workers, self._closed)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # Ctrl-C is prompt because queued tasks are dropped, and a long one stops at its next step.
        self._closed.set()
        self._pool.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            while worker.is_alive():
                worker.join(_WAIT_SECONDS)
        # A thread that has only just started is not yet among the workers, and has no task.
        self._pool.shutdown()

    def map(self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]) -> list[_Result]:
        """Return the result of each task, in the order of the tasks."""
        return list(self.start(function, tasks))

    def start(
        self, function: Callable[[_Task], _Result], tasks: Iterable[_Task]
    ) -> Iterator[_Result]:
        """Set the tasks going, and return at once an iterator that waits for their results."""
        stop_if_cancelled()
        tasks = list(tasks)
        if self.count == 1 or len(tasks) == 1:
            return map(function, tasks)
        return _results(deque(self._pool.submit(function, task) for task in tasks))


def stop_if_cancelled() -> None:
    """End a long task between two of its steps, if its pool has been closed."""
    if hasattr(_this_thread, "closed") and _this_thread.closed.is_set():
        raise CancelledError


def map_in_batches(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], n_jobs: int | None
) -> Iterator[_Result]:
    """Yield each task's result in order, holding only a few for each thread at a time.

    No task runs while the caller has a result in hand, so the caller may stop at any point.
    """
    if len(tasks) == 1:
        yield function(tasks[0])
        return
    with Threads(n_jobs) as threads:
        step = 4 * threads.count
        for start in range(0, len(tasks), step):
            yield from threads.map(function, tasks[start : start + step])


def _register_worker(workers: list[threading.Thread], closed: threading.Event) -> None:
    _this_thread.closed = closed
    workers.append(threading.current_thread())


def _results(futures: deque[Future[_Result]]) -> Iterator[_Result]:
    """Yield each result and let go of it. After an error, drop the tasks that have not begun."""
    try:
        while futures:
            while not futures[0].done():
                # Unlike `result`, this raises TimeoutError only for the wait, never for the task.
                with suppress(TimeoutError):
                    futures[0].exception(_WAIT_SECONDS)
            yield futures.popleft().result()
    finally:
        for future in futures:
            future.cancel()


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
