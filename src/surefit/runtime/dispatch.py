"""Compiling less: the two forms of a kernel, each with only the parts that its callers need.

This file and cache.py are the only ones that lean on Numba's internals, which is why the
dependency on Numba names one release series.
"""

import gc
from collections.abc import Callable
from functools import cached_property
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder, Flags
from numba.core.compiler_machinery import register_pass
from numba.core.registry import CPUDispatcher
from numba.core.typed_passes import NativeLowering

from surefit.runtime.cache import KernelCache

# These handle `with`, closures, array expressions and Numba's own inlining, which no kernel uses.
_IDLE_PASSES = {
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "inline_inlinables",
    "literal_unroll",
    "nopython_rewrites",
}


class _LinkedLibrary(JITCodeLibrary):
    """A callee's code. Its callers link it in, optimise it and emit it, so it need not."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _LowerForLinking(NativeLowering):
    _name = "lower_for_linking"

    def run_pass(self, state: Any) -> bool:
        state.library = _LinkedLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        state.flags.no_compile = True
        super().run_pass(state)
        # With no machine code to call, any unique object can stand for the function.
        state.cr = state.cr._replace(cfunc=object())
        state.targetctx.insert_user_function(state.cr.cfunc, state.cr.fndesc, [state.library])
        return True


class _QuickFlags(Flags):
    """The same options. Typing compares them at every operator, so they must be quick to list."""

    __slots__ = ()

    def values(self) -> dict[str, Any]:
        return _DEFAULT_FLAGS | self._values


_DEFAULT_FLAGS = Flags().values()


class _EntryCompiler(CompilerBase):
    lowering: type = NativeLowering

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.flags = _QuickFlags(self.state.flags)

    def define_pipelines(self) -> list[Any]:
        pipeline = DefaultPassBuilder.define_nopython_pipeline(self.state)
        pipeline.passes = [
            (self.lowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.name() not in _IDLE_PASSES
        ]
        return [pipeline]


class _CalleeCompiler(_EntryCompiler):
    lowering = _LowerForLinking


class Callee(CPUDispatcher):
    """A kernel as other kernels call it. It is cached as part of them."""

    def add_overload(self, compiled: Any) -> None:
        self.overloads[tuple(compiled.signature.args)] = compiled

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile one copy for each constant that it is passed.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class Entry(CPUDispatcher):
    """A kernel as Python calls it. Only this form pays to compile the unpacking of arguments."""

    @cached_property
    def callee(self) -> Callee:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return Callee(self.py_func, targetoptions=options, pipeline_class=_CalleeCompiler)

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self.callee)

    def compile(self, signature: Any) -> Any:
        # The compiler keeps most of the millions of objects that it makes, so searching them for
        # garbage would add a tenth to its time.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


def dispatcher(function: Callable[..., Any], options: dict[str, Any]) -> Entry:
    entry = Entry(function, targetoptions=options, pipeline_class=_EntryCompiler)
    entry._cache = KernelCache(function, options | {"fastmath": bool(options["fastmath"])})
    return entry
