"""Kernels pass our named tuples by reference.

numba would pass each word of each array as an argument of its own, some hundreds in a call, and most of the time of
compiling would go to copying them. So a kernel can read a named tuple's fields by name, but cannot unpack or index it.
"""

import zlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once_value, gep_inbounds
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate
from numba.core.typing.typeof import Purpose
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

_type_by_value = typeof_impl.dispatch(tuple)


class Reference(types.Type):
    """A pointer to a named tuple, which holds any inner ones in place."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        return self.target.instance_class.__name__, (zlib.crc32(self.name.encode()),)


@typeof_impl.register(tuple)
def _type_of(value: tuple[Any, ...], context: Any) -> Any:
    found = _type_by_value(value, context)
    if found is None or context.purpose != Purpose.argument or not type(value).__module__.startswith("sdn_"):
        return found
    fields = [field.target if isinstance(field, Reference) else field for field in found]
    return Reference(types.BaseTuple.from_types(fields, type(value)))


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.target).get_value_type().as_pointer())

    def from_argument(self, builder: Any, value: Any) -> Any:
        """Tell LLVM that the tuple is there and never changes, so that it can read fields once, ahead of a loop."""
        if isinstance(value, ir.Argument):
            value.attributes.dereferenceable = cpu_target.target_context.get_abi_sizeof(self.be_type.pointee)
            value.attributes.align = cpu_target.target_context.get_abi_alignment(self.be_type.pointee)
            value.add_attribute("noalias")
        return value


@unbox(Reference)
def _unbox(reference: Reference, value: Any, context: Any) -> Any:
    native = context.unbox(reference.target, value)
    return NativeValue(alloca_once_value(context.builder, native.value), native.is_error, native.cleanup)


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        if name not in reference.target.fields:
            return None
        field = reference.target[reference.target.fields.index(name)]
        return Reference(field) if isinstance(field, types.BaseNamedTuple) else field


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    position = reference.target.fields.index(name)
    field = gep_inbounds(builder, pointer, 0, position)
    if isinstance(reference.target[position], types.BaseNamedTuple):
        return field
    value = builder.load(field)
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value
