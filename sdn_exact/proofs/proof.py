"""A claim with its evidence."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path

from sdn_exact.checker.check import MALFORMED, Check, bound_other, bound_setting, check_lines
from sdn_exact.checker.stream import read_lines
from sdn_exact.errors import FileError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.obligations.grammar import FORMAT, VERSION, ProofRecord
from sdn_exact.obligations.rejection import Rejected
from sdn_exact.runtime.display import Displayed
from sdn_exact.runtime.files import PathLike, readable, replacing


@dataclass(frozen=True, repr=False, eq=False)
class Proof(Displayed):
    """A claim with its evidence. Results give one from their `proof` method, and `load_proof` opens a file.

    Attributes
    ----------
    network : Network
        The network that the claim is about.
    box : Box
        The domain.
    claim : dict
        The claim as a proof file states it.
    records : callable
        Yields the evidence afresh on each call, so that a large proof is never held in memory.
    explanation : str
        The prover's own account. Only `check` says what is proved.
    other : Network, optional
        The second network of a comparison.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(net, sx.Lipschitz(2)).proof().check().verdict
    'holds'
    """

    network: Network
    box: Domain
    claim: ProofRecord
    records: Callable[[], Iterable[ProofRecord]]
    explanation: str
    other: Network | None = field(default=None, kw_only=True)

    def lines(self) -> Iterator[ProofRecord]:
        """Go through the proof as its file holds it, but for the last line.

        Yields
        ------
        dict
            The header, and then each record.
        """
        setting: ProofRecord = {
            "network": self.network.hash,
            "argmin": self.network.argmin,
            "domain": self.box.to_json(),
        }
        if self.other is not None:
            setting["other"] = {"network": self.other.hash, "argmin": self.other.argmin}
        yield {"format": FORMAT, "version": VERSION, **setting, "claim": self.claim}
        yield from self.records()

    def check(self, workers: int | None = None, *, floats: bool = True) -> Check:
        """Confirm the claim in exact arithmetic, without a solver.

        Parameters
        ----------
        workers : int, optional
            The number of processes. Default: one for each core.
        floats : bool, default True
            Whether floats may decide a step, under a proved bound on their error. If not, all is exact.

        Returns
        -------
        Check
            True iff the proof is accepted. It is what `check` gives for the saved file.
        """
        return check_lines(self.network, self.lines(), workers=workers, other=self.other, floats=floats)

    def save(self, path: PathLike) -> None:
        """Write the proof to a file, whole or not at all.

        Parameters
        ----------
        path : str or path
            The file, which is replaced if it exists.
        """
        with replacing(path) as scratch, scratch.open("w", encoding="ascii") as file:
            count = -1
            for line in self.lines():
                print(json.dumps(line, separators=(",", ":"), check_circular=False), file=file)
                count += 1
            print(json.dumps({"end": count}), file=file)

    def __repr__(self) -> str:
        return self.explanation


def load_proof(path: PathLike, network: Network, other: Network | None = None) -> Proof:
    """Open a proof about this network. Nothing in it is believed until `check` accepts it.

    Parameters
    ----------
    path : str or path
        The proof file. Its records are read from there whenever they are needed.
    network : Network
        The network that the proof was made for.
    other : Network, optional
        The second network, if the proof is of a comparison.

    Returns
    -------
    Proof

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(net, sx.Lipschitz(1)).proof().save("steep.proof")
    >>> sx.load_proof("steep.proof", net).check().verdict
    'violated'
    """
    file = readable(path).absolute()
    try:
        header = next(read_lines(file))
        other = bound_other(network, other, header)
        (network, box), claim = bound_setting(network, header), header["claim"]
    except (Rejected, *MALFORMED) as error:
        cause = error if isinstance(error, Rejected) else "its first line is malformed"
        raise FileError(
            f"Cannot open {path}: {cause}. Give the proof file and the network that it was made for."
        ) from None
    text = f"Unchecked proof from {file.name}. Its check() says what it proves."
    return Proof(network, box, claim, partial(_records_in, file), text, other=other)


def _records_in(file: Path) -> Iterator[ProofRecord]:
    return islice(read_lines(file), 1, None)
