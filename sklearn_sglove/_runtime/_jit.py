"""The decorators that compile a kernel on its first use."""

import gc
import os
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.types import unliteral

from sklearn_sglove._runtime._kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered and fused, so that loops vectorise. The flags that assume that there is no
# NaN or infinity are left out: they would switch off the checks for both.
_REORDER = {"reassoc", "contract", "nsz"}
# An option that is not set would be taken from whichever kernel calls first.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,
    "forceinline": False,
    "_nrt": True,
}
_INLINED = {"forceinline": True, "_nrt": False}

if hasattr(os, "register_at_fork"):
    # A fork waits for another thread's compile. The child would have its lock, but not the thread.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def kernel(function: _Function) -> _Function:
    """Compile on first use, cache on disk, and run without the GIL, in strict IEEE arithmetic."""
    return _compile(function, {}, {})


def fast_kernel(function: _Function) -> _Function:
    """Like `kernel`, but let the compiler reorder floating-point sums."""
    return _compile(function, {"fastmath": _REORDER}, {})


def inlined(function: _Function) -> _Function:
    """Like `kernel`, for a small helper that is inlined, since passing arrays in a call is slow.

    It counts no references, so it must neither make an array nor return one.
    """
    return _compile(function, {}, _INLINED)


def fast_inlined(function: _Function) -> _Function:
    """Like `inlined`, but let the compiler reorder floating-point sums."""
    return _compile(function, {"fastmath": _REORDER}, _INLINED)


def _compile(function: _Function, options: dict[str, Any], as_callee: dict[str, Any]) -> _Function:
    if getattr(numba.config, "DISABLE_JIT", False):
        return function
    compiled: Any = Kernel(function, _OPTIONS | options, as_callee)
    return compiled


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        # numba optimises each function here, and then all of them again as a module.
        ll_module.data_layout = self._codegen._data_layout


class _CalleeLibrary(_Library):
    """Code that is optimised and emitted only as a part of the kernels that it is linked into."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # This keeps a copy for linking, before the functions are marked as not to be emitted.
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        library = _CalleeLibrary if state.flags.no_cpython_wrapper else _Library
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it. It becomes a part of them, and Python cannot call it."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # numba would compile anew for each constant that is passed.
        plain = {name: unliteral(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(unliteral, args)), plain)


class Kernel(CPUDispatcher):
    """A compiled function. `callee` is what other kernels call in its place."""

    def __init__(
        self, function: Callable[..., Any], options: dict[str, Any], as_callee: dict[str, Any]
    ) -> None:
        inner = options | as_callee | {"no_cpython_wrapper": True}
        self.callee = _Callee(function, targetoptions=inner, pipeline_class=_Compiler)
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)
        self._cache = KernelCache(function)

    @property
    def _numba_type_(self) -> Any:
        return self.callee._numba_type_

    def __reduce__(self) -> Any:
        return self.py_func.__qualname__

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock:
            # Compiling makes millions of objects, which the collector would go through many times.
            thresholds = gc.get_threshold()
            gc.set_threshold(thresholds[0] and max(thresholds[0], 200_000), *thresholds[1:])
            try:
                return super().compile(sig)
            finally:
                gc.set_threshold(*thresholds)
