"""What kernels run on: compiling, vector instructions, threads, memory and blocks of data."""

from sklearn_sglove._runtime._blocks import Blocks, RemoteBlocks, Spill, map_group
from sklearn_sglove._runtime._jit import fast_kernel, inlined, kernel
from sklearn_sglove._runtime._memory import Growing, mapped_zeros, release_freed_memory
from sklearn_sglove._runtime._ragged import expand_ranges, offsets_of, reduce_ranges
from sklearn_sglove._runtime._simd import (
    LANES,
    load,
    low_halves,
    lowest_bit,
    maximum,
    multiply,
    multiply_add,
    n_bits,
    over_root,
    pair_sums,
    prefetch,
    splat,
    store,
    total,
)
from sklearn_sglove._runtime._threads import (
    Lock,
    Threads,
    map_in_batches,
    split_evenly,
    stop_if_cancelled,
    thread_count,
)
from sklearn_sglove._runtime._warning import warn

__all__ = [
    "LANES",
    "Blocks",
    "Growing",
    "Lock",
    "RemoteBlocks",
    "Spill",
    "Threads",
    "expand_ranges",
    "fast_kernel",
    "inlined",
    "kernel",
    "load",
    "low_halves",
    "lowest_bit",
    "map_group",
    "map_in_batches",
    "mapped_zeros",
    "maximum",
    "multiply",
    "multiply_add",
    "n_bits",
    "offsets_of",
    "over_root",
    "pair_sums",
    "prefetch",
    "reduce_ranges",
    "release_freed_memory",
    "splat",
    "split_evenly",
    "stop_if_cancelled",
    "store",
    "thread_count",
    "total",
    "warn",
]
