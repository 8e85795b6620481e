"""The ids of exact forms that shadow each tensor which depends on the input.

A shadow belongs to a tensor's storage, so views and in-place operations mean just what they mean to torch.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import as_strided
from torch import Tensor

from sdn_exact.errors import ModelError
from sdn_exact.formats import limits
from sdn_exact.formats.torch_weights import to_array
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.trace import Trace, Traced, Value
from sdn_solvers.matrix import Array


class _Shadow(NamedTuple):
    storage: Any  # Holding it keeps its address from being reused.
    dtype: torch.dtype
    ids: Array


def address(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


class Shadows:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._by_address: dict[int, _Shadow] = {}

    def is_traced(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value.layout == torch.strided and address(value) in self._by_address

    def read(self, tensor: Tensor) -> Value:
        if not self.is_traced(tensor):
            return to_array(tensor)
        stored = Traced(self.trace, self._ids(tensor).copy())
        return algebra.negate(stored) if tensor.is_neg() else stored

    def write(self, tensor: Tensor, value: Value) -> None:
        """Record the value of a tensor that is new, or whose storage has been adopted."""
        if not self.is_traced(tensor):
            self._attach(tensor, np.zeros(limits.allowed_shape([_capacity(tensor)]), int))
        self._ids(tensor)[...] = self.trace.ids_of(algebra.negate(value) if tensor.is_neg() else value)

    def adopt(self, tensor: Tensor) -> None:
        """Give a shadow to a storage of constants, before a part of it is overwritten."""
        if not self.is_traced(tensor):
            whole = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
            self._attach(tensor, self.trace.constant(to_array(whole)))

    def _attach(self, tensor: Tensor, ids: Array) -> None:
        self._by_address[address(tensor)] = _Shadow(tensor.untyped_storage(), tensor.dtype, ids)

    def _ids(self, tensor: Tensor) -> Array:
        shadow = self._by_address[address(tensor)]
        if tensor.dtype != shadow.dtype or _capacity(tensor) != len(shadow.ids):
            raise ModelError("it reads the bits of a float as another type, or a tensor that was resized. Remove that.")
        ids = shadow.ids[tensor.storage_offset() :]
        return as_strided(ids, tuple(tensor.shape), [stride * ids.itemsize for stride in tensor.stride()])


def _capacity(tensor: Tensor) -> int:
    return tensor.untyped_storage().nbytes() // tensor.element_size()
