"""The plain data of a search: its work limits, what it has proved, and the evidence kept for proofs."""

from __future__ import annotations

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import IO, Any

from sdn_exact.errors import FileError, OptionError
from sdn_exact.geometry.cells import CellDecomposition
from sdn_exact.model.network import Key
from sdn_solvers.matrix import Array

_KEY_BYTES = 500_000_000
_BYTES_IN_MEMORY = 2**18  # A run may keep a short list for each slice or window, which would use up its open files.


@dataclass(frozen=True)
class Limits:
    """How much work each step may do, so that a default run ends and says what to try next.

    Parameters
    ----------
    regions : int
        Regions that the LP geometry lists. The default is lowered where keys are long, to stay under 2 GB.
    vertices : int
        Vertices that the vertex geometry holds.
    piece_solves : int
        LPs solved to cut regions into convex cells, and to connect those. They run at 5,000 to 20,000 a second.
    share_cells : int
        Comparisons of a cell with a ball, in finding the share of each ball that its class fills.
    estimates : int
        Pieces that are sampled for protrusions, and the effort on proving them, where they cannot be measured.

    Raises
    ------
    OptionError
        If a limit is not a whole number, 0 or more.

    Examples
    --------
    >>> sx.Limits(regions=1000).regions
    1000
    """

    regions: int = 5_000_000
    vertices: int = 10_000_000
    piece_solves: int = 500_000
    share_cells: int = 50_000_000
    estimates: int = 32

    def __post_init__(self) -> None:
        for limit in fields(self):
            if not isinstance(value := getattr(self, limit.name), int) or value < 0:
                raise OptionError(f"The limit on {limit.name} is {value!r}. Give a whole number, 0 or more.")


def region_limit(limits: Limits, key_length: int) -> int:
    """Return the limit on regions for keys of this length. Only the default depends on it."""
    fitting = _KEY_BYTES // (2 * max(key_length, 1))
    return min(limits.regions, fitting) if limits.regions == Limits.regions else limits.regions


class SpooledList:
    """A list that moves to a private temporary file as it grows, since evidence can outgrow memory."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self._failure: OSError | None = None

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def append(self, item: Any) -> None:
        """A full disk loses the evidence, but must not end the search."""
        try:
            if self._failure is None:
                self._starts.append(self._file.seek(0, 2))
                self._file.write(pickle.dumps(item))
                self._file.flush()
        except OSError as error:
            self._failure = error
            with suppress(OSError):  # Closing tries to write once more.
                self._file.close()

    def __iter__(self) -> Iterator[Any]:
        self._require_whole()
        return map(self.__getitem__, range(len(self._starts)))

    def __getitem__(self, index: int) -> Any:
        self._require_whole()
        self._file.seek(self._starts[index])
        return pickle.load(self._file)

    def _require_whole(self) -> None:
        if self._failure:
            raise FileError(
                f"The evidence could not be kept in a temporary file: {self._failure.strerror}. "
                "Free space, or set TMPDIR to another folder, and run again."
            )


class EvidenceLog(dict[str, SpooledList]):
    """The evidence of each step that the LP geometry finished in one run: `regions`, `edges` and `joins`."""

    def __bool__(self) -> bool:
        return True


@dataclass
class SearchState:
    """What a search has proved so far. `keys` are sorted, and are all the regions iff no prefix is `pending`."""

    keys: Array
    pending: set[Key] = field(default_factory=lambda: {()})
    by_vertices: bool = False
    edges: Array | None = None
    roots: Array | None = None  # the first region of each region's component; -1 in a class that is not finished
    decomposition: CellDecomposition | None = None
    log: EvidenceLog | None = None
    by_edge_subdivision: bool = False
