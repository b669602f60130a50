"""Compiling, vector instructions and threads."""

from sklearn_sglove._runtime._growing import Growing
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
from sklearn_sglove._runtime._threads import Threads, in_waves, split_evenly, thread_count
from sklearn_sglove._runtime._turns import Turns

__all__ = [
    "LANES",
    "Growing",
    "Threads",
    "Turns",
    "fast_kernel",
    "in_waves",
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
