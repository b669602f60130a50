"""NumPy's `empty`, `zeros` and `full` for kernels.

numba compiles its own as functions, anew for each type and for each kernel's options, which adds up
to seconds. These are a few instructions in the kernel that calls them.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

_ALIGNMENT = 32


def empty(shape: Any, dtype: Any = np.float64) -> np.ndarray:
    """Return an array whose values are not set."""
    return np.empty(shape, dtype)


def zeros(shape: Any, dtype: Any = np.float64) -> np.ndarray:
    """Return an array of zeros."""
    return np.zeros(shape, dtype)


def full(shape: Any, value: Any, dtype: Any) -> np.ndarray:
    """Return an array of one value."""
    return np.full(shape, value, dtype)


def _array_type(shape: Any, dtype: Any = None) -> Any:
    item = types.float64 if dtype is None else dtype.dtype
    return types.Array(item, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")


type_callable(empty)(lambda _: _array_type)
type_callable(zeros)(lambda _: _array_type)
type_callable(full)(lambda _: lambda shape, value, dtype: _array_type(shape, dtype))


def _new(context: Any, builder: Any, signature: Any, shape: Any, fill: Any = None) -> Any:
    kind, given = signature.return_type, signature.args[0]
    is_tuple = isinstance(given, types.BaseTuple)
    sizes = zip(cgutils.unpack_tuple(builder, shape), given, strict=True) if is_tuple else None
    shape = [context.cast(builder, *size, types.intp) for size in sizes or [(shape, given)]]
    item = context.get_data_type(kind.dtype)
    strides = [context.get_constant(types.intp, context.get_abi_sizeof(item))]
    for size in reversed(shape):
        with builder.if_then(cgutils.is_neg_int(builder, size), likely=False):
            context.call_conv.return_user_exc(builder, ValueError, ("A size is negative.",))
        strides.insert(0, builder.mul(strides[0], size))
    memory = context.nrt.meminfo_alloc_aligned(builder, strides[0], _ALIGNMENT)
    data = builder.bitcast(context.nrt.meminfo_data(builder, memory), item.as_pointer())
    array = context.make_array(kind)(context, builder)
    context.populate_array(
        array, data=data, shape=shape, strides=strides[1:], itemsize=strides[-1], meminfo=memory
    )
    if fill is not None:
        stored = context.get_value_as_data(builder, kind.dtype, fill)
        with cgutils.for_range(builder, array.nitems) as loop:
            builder.store(stored, builder.gep(data, [loop.index]))
    return array._getvalue()


@lower_builtin(empty, types.VarArg(types.Any))
def _emit_empty(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _new(context, builder, signature, args[0])


@lower_builtin(zeros, types.VarArg(types.Any))
def _emit_zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    zero = context.get_constant_null(signature.return_type.dtype)
    return _new(context, builder, signature, args[0], zero)


@lower_builtin(full, types.Any, types.Any, types.Any)
def _emit_full(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value = context.cast(builder, args[1], signature.args[1], signature.return_type.dtype)
    return _new(context, builder, signature, args[0], value)
