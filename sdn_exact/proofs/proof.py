"""A claim with its evidence."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from sdn_exact.checker.check import Check, bound_setting, check_lines
from sdn_exact.checker.rejection import Rejected
from sdn_exact.checker.stream import FORMAT, VERSION, Record, read_lines
from sdn_exact.display import Displayed
from sdn_exact.errors import FileError
from sdn_exact.files import PathLike, readable, replacing
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Matrix


@dataclass(frozen=True, repr=False, eq=False)
class Proof(Displayed):
    """`records` yields the evidence afresh on each call, so that a large proof is never held in memory."""

    network: Network
    box: Box
    claim: Record
    records: Callable[[], Iterable[Record]]
    explanation: str

    def lines(self) -> Iterator[Record]:
        setting = {"network": self.network.hash, "argmin": self.network.argmin, "domain": self.box.to_json()}
        yield {"format": FORMAT, "version": VERSION, **setting, "claim": self.claim}
        yield from self.records()

    def check(self, workers: int | None = None) -> Check:
        """Confirm the claim in exact arithmetic, without a solver. The result is true iff the proof is accepted."""
        return check_lines(self.network, self.lines(), workers=workers)

    def save(self, path: PathLike) -> None:
        with replacing(path) as scratch, scratch.open("w", encoding="ascii") as file:
            count = -1
            for line in self.lines():
                print(json.dumps(line, separators=(",", ":"), check_circular=False), file=file)
                count += 1
            print(json.dumps({"end": count}), file=file)

    def __repr__(self) -> str:
        return self.explanation


def load_proof(path: PathLike, network: Network) -> Proof:
    """Open a proof about this network. Nothing in it is believed until `check` accepts it."""
    file = readable(path).absolute()
    try:
        header = next(read_lines(file))
        network, box = bound_setting(network, header, None)
        text = f"Unchecked proof from {file.name}, claiming {json.dumps(header['claim']):.500}"
    except (Rejected, LookupError, TypeError) as error:
        raise FileError(
            f"Cannot open {path}: {error}. Give the proof file and the network that it was made for."
        ) from None
    return Proof(network, box, header["claim"], lambda: islice(read_lines(file), 1, None), text)


def words(integers: Any) -> list[int | str]:
    """Write integers for JSON, the long ones as hexadecimal text."""
    if hasattr(integers, "dtype") and integers.dtype != object:
        return integers.tolist()
    return [word if -(1 << 63) < word < 1 << 63 else hex(word) for word in integers]


def rational_words(values: Iterable[Any]) -> list[int | str]:
    exact = Matrix.of(list(values))
    return words([*exact.numerators, exact.denominator])
