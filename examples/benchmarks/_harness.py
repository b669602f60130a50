"""Run a workload in a process of its own, and print tables. For Linux and macOS."""

import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace


@contextmanager
def stopwatch():
    """Time a block; the result has `seconds` once the block has ended."""
    watch, started = SimpleNamespace(), time.perf_counter()
    yield watch
    watch.seconds = time.perf_counter() - started


def peak_memory(who=resource.RUSAGE_SELF):
    """Return the most memory that this process, or its largest child, has held, in GB."""
    status = Path("/proc/self/status")
    if who == resource.RUSAGE_SELF and status.exists():
        # On Linux, getrusage would count the memory of the process that started this one.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def moved():
    """Return the megabytes that have crossed the loopback interface so far. For Linux."""
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text()) / 1e6


def _with_memory(function, args, kwargs):
    result = function(*args, **kwargs)
    return result, max(peak_memory(), peak_memory(resource.RUSAGE_CHILDREN))


def isolated(function, *args, **kwargs):
    """Call a function in a new process, and return its result and the peak memory in GB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, function, args, kwargs).result()


class Report:
    """A table that is printed row by row, so that a long run shows its progress."""

    def __init__(self, *header, width=38):
        self.widths = [width, *(max(len(name), 7) for name in header[1:])]
        print()
        self.row(*header)

    def row(self, name, *values):
        cells = [f"{value:.3f}" if isinstance(value, float) else str(value) for value in values]
        aligned = map(str.rjust, cells, self.widths[1:])
        print(name.ljust(self.widths[0]), *aligned, sep="  ", flush=True)
