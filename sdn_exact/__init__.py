"""Exact verification of small piecewise-affine neural networks, over the whole input space."""

import importlib
from typing import Any

from sdn_exact.version import __version__

# Names are imported on first use, so that a small job never waits for numba, sympy, onnx or torch.
_EXPORTS = {
    "errors": "InputError ModelError DomainError OptionError FileError MissingExtra",
    "model.activations": "Door Relu LeakyRelu Abs Clip Max Min",
    "model.box": "Box",
    "model.network": "Network",
    "formats.load": "load",
    "formats.native": "save",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = ["__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sdn_exact' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sdn_exact.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
