"""Vector instructions for kernels.

LLVM vectorises a loop of unknown length poorly when it runs only about a hundred times, which is
the length of a word vector. These functions work on `LANES` float32 values at a time instead. Each
Python body is what the function means, and what runs when the compiler is off; the instruction
that replaces it in a kernel stands above it.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Index = int | np.integer
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    """What a kernel sees in place of an array of `LANES` values: one register."""


_lanes = _LanesType("sklearn_sglove.lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _compiles_to(
    result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]
) -> Callable[[_Function], _Function]:
    """Make kernels replace a call by ``emit(builder, *arguments)``.

    The parameter `types.Array` stands for a contiguous 1-D array, and arrives as its address.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if wanted is types.Array
            else context.cast(builder, value, kind, wanted)
            for value, kind, wanted in zip(arguments, signature.args, parameters, strict=True)
        ]
        value = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else value

    def register(function: _Function) -> _Function:
        typers: dict[int, Any] = {
            1: lambda a: result,
            2: lambda a, b: result,
            3: lambda a, b, c: result,
        }
        type_callable(function)(lambda context: typers[len(parameters)])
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


def _emit_splat(builder: Any, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(_VECTOR(None), value, _INT(0)), [0] * LANES)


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
    integers = ir.VectorType(_INT, LANES)
    shifted = builder.shl(builder.bitcast(x, integers), ir.Constant(integers, [16] * LANES))
    return builder.bitcast(shifted, _VECTOR)


def _emit_pair_sums(builder: Any, x: Any, y: Any) -> Any:
    even, odd = (
        builder.shuffle_vector(x, y, ir.VectorType(_INT, LANES)(list(range(k, 2 * LANES, 2))))
        for k in (0, 1)
    )
    return builder.fadd(even, odd)


def _emit_prefetch(builder: Any, array: Any, at: Any) -> Any:
    address = _address(builder, array, at, ir.IntType(8))
    # For reading, into every level of cache, as data.
    return _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))


@_compiles_to(_lanes, (types.Array, types.intp), lambda b, *at: b.load(_address(b, *at), align=4))
def load(array: np.ndarray, at: _Index) -> np.ndarray:
    """Read the lanes that start at ``array[at]``."""
    return array[at : at + LANES].copy()


@_compiles_to(
    types.none,
    (types.Array, types.intp, _lanes),
    lambda b, array, at, x: b.store(x, _address(b, array, at), align=4),
)
def store(array: np.ndarray, at: _Index, x: np.ndarray) -> None:
    """Write the lanes that start at ``array[at]``."""
    array[at : at + LANES] = x


@_compiles_to(_lanes, (types.float32,), _emit_splat)
def splat(value: Any) -> np.ndarray:
    """Put one value in every lane."""
    return np.full(LANES, value, np.float32)


@_compiles_to(_lanes, (_lanes,) * 3, lambda b, *x: _call(b, "llvm.fmuladd.v8f32", _VECTOR, *x))
def multiply_add(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return ``x * y + z``."""
    return x * y + z


@_compiles_to(_lanes, (_lanes,) * 2, lambda b, x, y: b.fmul(x, y))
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


@_compiles_to(_lanes, (_lanes,), _emit_low_halves)
def low_halves(x: np.ndarray) -> np.ndarray:
    """Return the numbers whose high 16 bits are the low 16 bits of `x`."""
    return (x.view(np.uint32) << np.uint32(16)).view(np.float32)


@_compiles_to(_lanes, (_lanes,) * 2, _emit_pair_sums)
def pair_sums(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Add each two adjacent lanes, of `x` and then of `y`."""
    return np.concatenate([x, y]).reshape(-1, 2).sum(axis=1)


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
