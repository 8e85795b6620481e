"""One claim that a model must meet, as a user states it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from sdn_exact.specs.statements import Specification


@dataclass(frozen=True, init=False)
class Requirement:
    """A claim for `assess`, with a name and settings of its own. It is what a claims file has under `[[claim]]`.

    Parameters
    ----------
    kind : Specification or str
        Such as `Fair("sex")`; or a kind of claim in a claims file, such as `"verify"` or `"share"`.
    name : str, optional
        What reports call it. Default: the claim in words.
    **settings
        The other keys of such a claim, such as `rows`, `may_fail`, `fix` and `timeout`. In place of a file's name, a
        table may be a DataFrame, and a model a `Network`. The keys `class` and `in` are written `class_` and `in_`.

    Examples
    --------
    >>> no_islands = sx.Requirement("verify", "No islands", radius="0.1%", ratio=0)
    >>> sx.assess(sx.example(), [no_islands]).verdict
    'holds'
    """

    kind: Specification | str
    name: str | None
    settings: dict[str, Any]

    def __init__(self, kind: Specification | str, name: str | None = None, **settings: Any) -> None:
        self.__dict__.update(kind=kind, name=name, settings=settings)
