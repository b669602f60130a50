"""Vector instructions for kernels.

LLVM vectorises a loop of unknown length poorly when it runs only about a hundred times, which is
the length of a word vector. These functions work on `LANES` float32 values at a time instead. Each
Python body is what the function means, and what runs when the compiler is off; the instruction
that replaces it in a kernel stands above it.

A *wide* value has `WIDE` lanes, which is as many as this processor takes at once, and no fewer than
`LANES`. Functions that take lanes take either kind.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import lower_builtin, models, register_model, type_callable

# What numba compiles for, which a user can set to less than this processor has.
_CHOSEN = getattr(config, "CPU_FEATURES", None)
_FEATURES = (get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")

LANES = 8
WIDE = 16 if "+avx512f" in _FEATURES else LANES
_HAS_BFLOAT16 = WIDE == 16 and "+avx512bf16" in _FEATURES

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Index = int | np.integer
_VECTOR, _WIDE_VECTOR = (ir.VectorType(ir.FloatType(), n) for n in (LANES, WIDE))
_INT = ir.IntType(32)


class _LanesType(types.Type):
    """What a kernel sees in place of an array of some lanes: one register."""

    def __init__(self, count: int) -> None:
        super().__init__(f"sklearn_sglove.lanes{count}")
        self.count = count


_lanes, _wide = _LanesType(LANES), _LanesType(WIDE)
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(
        manager, kind, ir.VectorType(ir.FloatType(), kind.count)
    )
)


def _compiles_to(
    result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]
) -> Callable[[_Function], _Function]:
    """Make kernels replace a call by ``emit(builder, *arguments)``.

    The parameter `types.Array` stands for a contiguous 1-D array, and arrives as its address.
    `_LanesType` stands for either kind of lanes, and as the result for that of the first argument.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if wanted is types.Array
            else context.cast(builder, value, kind, kind if wanted is _LanesType else wanted)
            for value, kind, wanted in zip(arguments, signature.args, parameters, strict=True)
        ]
        value = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else value

    def register(function: _Function) -> _Function:
        @wraps(function)  # numba reads the parameters off it
        def typer(*arguments: Any) -> Any:
            return arguments[0] if result is _LanesType else result

        type_callable(function)(lambda context: typer)
        lower_builtin(function, *[types.Any] * len(parameters))(lower)
        return function

    return register


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _address(builder: Any, array: Any, at: Any, kind: Any = _VECTOR) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _shuffle(builder: Any, x: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(x, x, ir.Constant(ir.VectorType(_INT, len(order)), order))


def _emit_load(kind: Any, builder: Any, array: Any, at: Any) -> Any:
    return builder.load(_address(builder, array, at, kind), align=4)


def _emit_splat(kind: Any, builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(kind(None), value, _INT(0)), [0] * kind.count)


def _emit_multiply_add(builder: Any, x: Any, y: Any, z: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{x.type.count}f32", x.type, x, y, z)


def _emit_total(builder: Any, x: Any) -> Any:
    while x.type.count > 1:
        lanes = list(range(x.type.count))
        half = len(lanes) // 2
        x = builder.fadd(_shuffle(builder, x, lanes[:half]), _shuffle(builder, x, lanes[half:]))
    return builder.extract_element(x, _INT(0))


def _emit_over_root(builder: Any, x: Any, y: Any) -> Any:
    root = _call(builder, "llvm.sqrt.v8f32", _VECTOR, y)
    # These flags allow a reciprocal square root and a Newton step, right to about 22 bits.
    flags = "arcp", "afn", "contract", "reassoc"
    root.fastmath.update(flags)
    return builder.fdiv(x, root, flags=flags)


def _emit_low_halves(builder: Any, x: Any) -> Any:
    integers = ir.VectorType(_INT, x.type.count)
    shifted = builder.shl(builder.bitcast(x, integers), ir.Constant(integers, [16] * x.type.count))
    return builder.bitcast(shifted, x.type)


def _emit_multiply_add_pairs(builder: Any, x: Any, y: Any, z: Any) -> Any:
    if _HAS_BFLOAT16:
        pairs = (builder.bitcast(each, ir.VectorType(_INT, WIDE)) for each in (x, y))
        return _call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", z.type, z, *pairs)
    low_x, low_y = _emit_low_halves(builder, x), _emit_low_halves(builder, y)
    return _emit_multiply_add(builder, low_x, low_y, _emit_multiply_add(builder, x, y, z))


def _emit_totals(builder: Any, *values: Any) -> Any:
    # Each round adds the halves of every value's lanes, and packs two registers into one.
    width = size = values[0].type.count
    while size > 1:
        size //= 2
        n = 2 * width if len(values) > 1 else width
        halves = [[k for k in range(n) if k // size % 2 == half] for half in (0, 1)]
        masks = [ir.VectorType(_INT, n // 2)(half) for half in halves]
        values = tuple(
            builder.fadd(*(builder.shuffle_vector(x, y, mask) for mask in masks))
            for x, y in zip(values[::2], values[1::2] or values, strict=True)
        )
    return values[0]


def _emit_prefetch(builder: Any, array: Any, at: Any) -> Any:
    address = _address(builder, array, at, ir.IntType(8))
    # For reading, into every level of cache, as data.
    return _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


@_compiles_to(_lanes, (types.Array, types.intp), partial(_emit_load, _VECTOR))
def load(array: np.ndarray, at: _Index) -> np.ndarray:
    """Read the lanes that start at ``array[at]``."""
    return array[at : at + LANES].copy()


@_compiles_to(_wide, (types.Array, types.intp), partial(_emit_load, _WIDE_VECTOR))
def load_wide(array: np.ndarray, at: _Index) -> np.ndarray:
    """Read the wide lanes that start at ``array[at]``."""
    return array[at : at + WIDE].copy()


@_compiles_to(
    types.none,
    (types.Array, types.intp, _LanesType),
    lambda b, array, at, x: b.store(x, _address(b, array, at, x.type), align=4),
)
def store(array: np.ndarray, at: _Index, x: np.ndarray) -> None:
    """Write the lanes that start at ``array[at]``."""
    array[at : at + len(x)] = x


@_compiles_to(_lanes, (types.float32,), partial(_emit_splat, _VECTOR))
def splat(value: Any) -> np.ndarray:
    """Put one value in every lane."""
    return np.full(LANES, value, np.float32)


@_compiles_to(_wide, (types.float32,), partial(_emit_splat, _WIDE_VECTOR))
def splat_wide(value: Any) -> np.ndarray:
    """Put one value in every wide lane."""
    return np.full(WIDE, value, np.float32)


@_compiles_to(_LanesType, (_LanesType,) * 3, _emit_multiply_add)
def multiply_add(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return ``x * y + z``."""
    return x * y + z


@_compiles_to(_LanesType, (_LanesType,) * 2, lambda b, x, y: b.fmul(x, y))
def multiply(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return ``x * y``."""
    return x * y


@_compiles_to(_lanes, (_lanes,) * 2, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
def maximum(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the larger in each lane."""
    return np.where(x > y, x, y)


@_compiles_to(_lanes, (_lanes,) * 2, _emit_over_root)
def over_root(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return ``x / sqrt(y)``."""
    return x / np.sqrt(y)


@_compiles_to(_LanesType, (_LanesType,), _emit_low_halves)
def low_halves(x: np.ndarray) -> np.ndarray:
    """Return the numbers whose high 16 bits are the low 16 bits of `x`."""
    return (x.view(np.uint32) << np.uint32(16)).view(np.float32)


@_compiles_to(_wide, (_wide,) * 3, _emit_multiply_add_pairs)
def multiply_add_pairs(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Add to `z` the products of the values, and of their `low_halves`, right to about 1%."""
    return x * y + z + low_halves(x) * low_halves(y)


@_compiles_to(_lanes, (_LanesType,) * LANES, _emit_totals)
def totals(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any) -> np.ndarray:
    """Return the sum of each argument's lanes."""
    return np.sum([a, b, c, d, e, f, g, h], axis=1)


@_compiles_to(types.float32, (_lanes,), _emit_total)
def total(x: np.ndarray) -> Any:
    """Sum the lanes."""
    return x.sum()


@_compiles_to(types.none, (types.Array, types.intp), _emit_prefetch)
def prefetch(array: np.ndarray, at: _Index) -> None:
    """Start to move ``array[at]`` into cache. `at` may lie outside the array."""


@_compiles_to(types.int64, (types.int64,), lambda b, x: b.cttz(x, ir.IntType(1)(1)))
def lowest_bit(x: Any) -> Any:
    """Return the position of the lowest bit that is set in `x`, which is not 0."""
    return (int(x) & -int(x)).bit_length() - 1


@_compiles_to(types.int64, (types.int64,), lambda b, x: b.ctpop(x))
def n_bits(x: Any) -> Any:
    """Return how many of the 64 bits of `x` are set."""
    return (int(x) & 2**64 - 1).bit_count()
