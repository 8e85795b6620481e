"""The command that `train` suggests for its network: the widest question that the forecast puts within reach."""

import math
import shlex
from fractions import Fraction
from pathlib import Path

from sdn_exact.analysis.description import info
from sdn_exact.errors import InputError
from sdn_exact.model.categories import Choices
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import exact_text
from sdn_solvers.matrix import Vector

_LONGEST_POINT = 400  # characters


def next_step(network: Network, file: Path) -> str:
    """Say what to run next on a network that is stored, with its domain, in this file."""
    try:
        verdict = info(network).verdict_forecast
    except InputError as error:
        return f"`verify` does not take this network. {error}"
    if verdict is None:
        return _next("info", file)
    if verdict.outlook == "quick":
        return _next("verify", file) if verdict.protrusions else _next("verify", file, "--ratio", "0")
    reason = "By an estimate, a complete answer on the whole domain would take more than a few minutes."
    if options := _slice_within_reach(network):
        return f"{reason} A slice is quick.\n{_next('verify', file, *options)}"
    return f"{reason}\n{_next('info', file)}"


def _next(command: str, file: Path, *options: str) -> str:
    name = f"./{file}" if str(file).startswith("-") else str(file)
    return f"Next: {shlex.join(['sdn-exact', command, name, *options])}"


def _slice_within_reach(network: Network) -> list[str]:
    """Return the options for a plane through the middle of the domain; or none, if that is slow or long to type."""
    choices = Choices(network.box())
    point, free = _middle(choices.slice(next(iter(choices)))), choices.free[:2]
    verdict = info(network, network.box().through(point, list(free))).verdict_forecast
    if verdict is None or verdict.outlook != "quick" or not verdict.protrusions:
        return []
    text = ",".join(map(exact_text, point))
    if len(text) <= _LONGEST_POINT:
        return [f"--around={text}", "--free", ",".join(map(str, free))]
    if free == (0, 1) and len(set(point[2:])) == 1:  # as for images
        return ["--fix", f"2:={exact_text(point[2])}"]
    return []


def _middle(box: Domain) -> Vector:
    """Return a point near the centre that is short to write, and whole in the integer inputs."""

    def coordinate(index: int) -> Fraction:
        low, high = box.lower[index], box.upper[index]
        if low == high:
            return low
        width = high - low
        digits = (
            0 if index in box.integer else math.ceil(math.log10(4 * width.denominator) - math.log10(width.numerator))
        )
        return round(box.center[index], digits)

    return tuple(map(coordinate, range(len(box.lower))))
