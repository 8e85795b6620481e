"""The plain data of a search: its work limits, what it has proved, and the evidence kept for proofs."""

from __future__ import annotations

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from sdn_exact.errors import OptionError
from sdn_exact.geometry.tiling import Tiling
from sdn_exact.model.network import Key
from sdn_solvers.matrix import Array


@dataclass(frozen=True)
class Limits:
    """How much work each stage may do, so that a default run ends and says what to try next."""

    regions: int = 5_000_000
    vertices: int = 10_000_000
    piece_solves: int = 100_000
    share_cells: int = 50_000_000
    estimates: int = 32

    def __post_init__(self) -> None:
        for limit in fields(self):
            if not isinstance(value := getattr(self, limit.name), int) or value < 0:
                raise OptionError(f"The limit on {limit.name} is {value!r}. Give a whole number, 0 or more.")


class Spool:
    """A list that lives in a private temporary file, since evidence can outgrow memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts: list[int] = []

    def append(self, item: Any) -> None:
        start = self._file.seek(0, 2)
        pickle.dump(item, self._file)
        self._starts.append(start)

    def __iter__(self) -> Iterator[Any]:
        for start in self._starts:
            self._file.seek(start)
            yield pickle.load(self._file)


class Log(dict[str, Spool]):
    """The evidence of each stage that the LP geometry finished in one run: `regions`, `edges` and `joins`."""

    def __bool__(self) -> bool:
        return True


@dataclass
class Known:
    """`keys` are sorted, and are all the regions iff no prefix is `pending`."""

    keys: Array
    pending: set[Key] = field(default_factory=lambda: {()})
    by_vertices: bool = False
    edges: Array | None = None
    roots: Array | None = None  # the first region of each region's component; -1 in a class that is not finished
    tiling: Tiling | None = None
    log: Log | None = None
