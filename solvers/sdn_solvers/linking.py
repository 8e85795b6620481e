"""Optimising a kernel once, as a whole.

numba would optimise each subroutine and make machine code of it, and then do both again in each of its callers.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler import Compiler

_NEEDED = {
    JITCodeLibrary: ("_optimize_functions", "_optimize_final_module", "_finalize_final_module"),
    JITCPUCodegen: ("_pass_builder", "_add_module"),
    llvm: ("create_new_module_pass_manager",),
}
if not all(hasattr(owner, name) for owner, names in _NEEDED.items() for name in names):
    raise ImportError("this numba builds its libraries in another way")


class _Kernel(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the code, which is copied into each caller."""
        module.data_layout = self.codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, self.codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:  # Nothing else calls this copy of a subroutine.
                function.linkage = llvm.Linkage.internal
        builder = self.codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _Subroutine(_Kernel):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        """Make no machine code. numba only needs the variables in which it notes each function's environment."""
        names = [one.name for one in self._final_module.global_variables if one.linkage == llvm.Linkage.common]
        self.codegen._add_module(
            llvm.parse_assembly("\n".join(f'@"{name}" = common global i8* null' for name in names))
        )
        self._finalized = True


class KernelCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        library = _Subroutine if self.state.flags.no_cpython_wrapper else _Kernel
        self.state.library = library(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
