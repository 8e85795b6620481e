"""Checks that a setting is a number in its range."""

import os
from numbers import Integral, Real
from typing import Any

from sdn_exact.errors import OptionError


def whole(name: str, value: Any, least: int, most: int = 2**63 - 1) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        span = f"{least} or more" if most == 2**63 - 1 else f"from {least} to {most:,}"
        raise OptionError(f"{name} is {value!r:.40}. Give a whole number, {span}.")
    return int(value)


def number(name: str, value: Any, least: float, most: float) -> float:
    if not isinstance(value, Real) or not least <= float(value) <= most:
        raise OptionError(f"{name} is {value!r:.40}. Give a number from {least:g} to {most:g}.")
    return float(value)


def worker_count(workers: int | None) -> int:
    """Return the number asked for, or else that of the cores which this process may use."""
    if workers is not None:
        return whole("workers", workers, 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
