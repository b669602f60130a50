"""Compiling, vector instructions and threads."""

from sklearn_sglove._runtime._jit import fast_kernel, inlined, kernel
from sklearn_sglove._runtime._simd import (
    LANES,
    load,
    lowest_bit,
    multiply,
    multiply_add,
    over_root,
    prefetch,
    splat,
    store,
    total,
)
from sklearn_sglove._runtime._threads import Threads, split_evenly, thread_count

__all__ = [
    "LANES",
    "Threads",
    "fast_kernel",
    "inlined",
    "kernel",
    "load",
    "lowest_bit",
    "multiply",
    "multiply_add",
    "over_root",
    "prefetch",
    "splat",
    "split_evenly",
    "store",
    "thread_count",
    "total",
]
