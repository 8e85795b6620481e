"""Exact verification of small piecewise-affine neural networks, over the whole input space."""

import importlib
from typing import Any

from sdn_exact.version import __version__

# Names are imported on first use, so that a small job never waits for numba, sympy, onnx or torch.
_EXPORTS = {
    "errors": "InputError ModelError DomainError OptionError FileError MissingExtra",
    "model.activations": "Door Relu LeakyRelu Abs Clip Max Min Gate",
    "model.box": "Box",
    "model.network": "Network",
    "formats.load": "load",
    "formats.native": "save",
    "formats.domains": "load_domain data_range",
    "formats.scikit": "from_sklearn",
    "pytorch.importing": "from_torch",
    "pytorch.layers": "SlidingDoor SDN to_torch",
    "description": "info",
    "examples": "example",
    "geometry.state": "Limits",
    "atlas.atlas": "Atlas NoSuchRegion",
    "atlas.building": "regions load_atlas",
    "atlas.region": "Region OnBoundary",
    "analysis.verify": "verify",
    "analysis.report": "Report",
    "analysis.findings": "Finding Component",
    "specs.distance": "distance_to_other_class",
    "analysis.one_input": "component_at",
    "atlas.backpropagation": "backpropagate",
    "atlas.questions": "adjacent emptiness region_at",
    "checker.check": "check Check",
    "proofs.proof": "Proof load_proof",
    "training.train": "train",
    "training.sources": "load_data",
    "training.dataset": "Dataset",
    "sampling.verifier": "sample_verify",
    "sampling.comparison": "cross_check",
    "sampling.audit": "audit",
    "specs.proving": "prove",
    "specs.constants": "lipschitz smallest_epsilon",
    "specs.statements": "Monotone Robust RobustOrAbstain Lipschitz Fair Always Never Hyperproperty",
    "specs.expressions": "relu maximum minimum all_of any_of",
    "specs.verdicts": "Holds Violated Undecided",
    "formats.vnnlib": "load_vnnlib parse_vnnlib",
    "work": "Stopped",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = ["__version__", *(name for name, home in _HOMES.items() if not home.startswith("pytorch."))]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sdn_exact' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sdn_exact.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["__version__", *_HOMES]
