"""The kinds of claim that are specifications, each from its keys in a claims file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sdn_exact.assessment.setting import Setting, network_of, setting_of
from sdn_exact.errors import OptionError
from sdn_exact.model.names import Selection, index_of
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number
from sdn_exact.runtime.files import PathLike
from sdn_exact.specs import statements
from sdn_exact.specs.statements import Specification
from sdn_exact.specs.vnnlib import load_vnnlib

Model = PathLike | Network
Name = int | str


def _monotone(
    setting: Setting,
    *,
    input: Name,
    increasing: bool | None = None,
    decreasing: bool | None = None,
    output: Name | None = None,
    versus: Name | None = None,
) -> Specification:
    if (increasing is None) == (decreasing is None) or False in (increasing, decreasing):
        raise OptionError("Say which way the output moves: increasing = true, or decreasing = true.")
    return statements.Monotone(input, output_index(setting, output), bool(increasing), versus)


def output_index(setting: Setting, output: Name | None) -> int:
    network = setting.network
    if output is None and network.outputs > 1:
        raise OptionError(f"The network has {network.outputs} outputs. Say which one, with the key output.")
    return index_of(output or 0, network.class_names if network.outputs > 1 else None, network.outputs, "output")


def _fair(
    _: Setting,
    *,
    input: Name | None = None,
    values: Sequence[Number] | None = None,
    one_hot: Sequence[Name] | None = None,
    ties: str = "class",
) -> Specification:
    return statements.Fair(input, values, one_hot, ties)


def _robust(_: Setting, *, delta: Number, epsilon: Number) -> Specification:
    return statements.Robust(delta, epsilon)


def _robust_or_abstain(_: Setting, *, delta: Number, abstain: Name | None = None) -> Specification:
    return statements.RobustOrAbstain(delta, abstain)


def _locally_robust(_: Setting, *, radius: Number, free: Selection | None = None, at: Any = None) -> Specification:
    return statements.LocallyRobust(radius, free, at)


def _lipschitz(_: Setting, *, constant: Number, norm: str = "inf") -> Specification:
    return statements.Lipschitz(constant, norm)


def _vnnlib(
    _: Setting, *, query: PathLike, networks: Mapping[str, Model] | None = None, real: bool = False
) -> Specification:
    return load_vnnlib(query, networks=networks, real=real)


def _nndh(_: Setting, *, in_: Model, sat: Model, lower: Any = None, upper: Any = None) -> Specification:
    inputs = network_of(model=in_)
    return statements.Hyperproperty(setting_of(inputs, lower=lower, upper=upper).box, inputs, network_of(model=sat))


SPECIFICATIONS: dict[str, Callable[..., Specification]] = {
    "fair": _fair,
    "monotone": _monotone,
    "robust": _robust,
    "robust-or-abstain": _robust_or_abstain,
    "locally-robust": _locally_robust,
    "lipschitz": _lipschitz,
    "vnnlib": _vnnlib,
    "nndh": _nndh,
}
