"""What `assess` returns."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sdn_exact.assessment.claims_file import sha256
from sdn_exact.assessment.junit import write_junit
from sdn_exact.assessment.outcome import Outcome
from sdn_exact.assessment.questions import VerdictName
from sdn_exact.formats.native import save
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.runtime.display import Tabular, render
from sdn_exact.runtime.files import PathLike, made_folder


@dataclass(frozen=True, repr=False, eq=False)
class Assessment(Tabular):
    """The verdicts on some claims about one model. It is true only if every claim holds.

    Attributes
    ----------
    title : str or None
    network : Network
    domain : Box or None
        None if each claim used the network's own, or brought one.
    outcomes : tuple of Outcome
        One for each claim, in order.
    files : dict
        The SHA-256 of the claims file and of each file that it names.
    proofs : dict
        By a claim's index, the name and SHA-256 of the proof that `write_proofs` wrote for it.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.assess(double, [sx.Monotone(0), sx.Lipschitz(1)]).counts
    {'claims': 2, 'holds': 1, 'violated': 1, 'undecided': 0}
    """

    title: str | None
    network: Network
    domain: Domain | None
    outcomes: tuple[Outcome, ...]
    files: Mapping[str, str]
    proofs: dict[int, tuple[str, str]] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        """How many `claims` there are, and how many have each verdict."""
        verdicts = [outcome.verdict for outcome in self.outcomes]
        return {"claims": len(verdicts)} | {name: verdicts.count(name) for name in ("holds", "violated", "undecided")}

    @property
    def verdict(self) -> VerdictName:
        """The answer: "violated" if any claim is, "holds" if all do, and otherwise "undecided"."""
        return "violated" if self.counts["violated"] else "undecided" if self.counts["undecided"] else "holds"

    @property
    def headline(self) -> str:
        """The counts in one sentence."""
        counts = self.counts
        parts = (
            f"{counts[name]:,} {word}"
            for name, word in (("holds", "proved"), ("violated", "violated"), ("undecided", "undecided"))
        )
        return f"{counted(counts['claims'], 'claim')}: {', '.join(parts)}."

    @property
    def box(self) -> Domain | None:
        """The domain of the claims that have none of their own."""
        return self.network.box(self.domain) if self.domain or self.network.domain else None

    def write_proofs(self, folder: PathLike) -> None:
        """Write a proof of each decided claim. Pages and JSON that are made afterwards name them, with their hashes.

        Parameters
        ----------
        folder : str or path
            It is made if need be. If the network came from no claims file, it is saved there too, for `check`.
        """
        made = made_folder(folder)
        if not self.files:
            save(self.network, made / "network.safetensors")
        for number in range(len(self.outcomes)):
            self.write_proof(number, made)

    def write_proof(self, number: int, folder: PathLike) -> None:
        """Write the proof of one claim, if it is decided.

        Parameters
        ----------
        number : int
            The claim's index.
        folder : str or path
        """
        outcome = self.outcomes[number]
        if outcome.verdict != "undecided" and outcome.result is not None:
            words = "-".join(re.findall(r"[a-z0-9]+", outcome.name.lower())[:6])[:60]
            file = Path(folder) / f"{number + 1:02}-{words or 'claim'}.proof"
            outcome.result.proof().save(file)
            self.proofs[number] = file.name, sha256(file)

    def write_html(self, path: PathLike) -> None:
        """Write one offline page with every verdict, its evidence, the hashes and the caveats.

        Parameters
        ----------
        path : str or path
        """
        render("assessment page", self, path)

    def write_junit(self, path: PathLike) -> None:
        """Write JUnit XML, in which a violated claim is a failure and an undecided one an error.

        Parameters
        ----------
        path : str or path
        """
        write_junit(path, self.title or self.network.name, self.outcomes, {"network": self.network.hash, **self.files})

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact test --json` prints."""
        claims = [outcome.to_json() for outcome in self.outcomes]
        for number, claim in enumerate(claims):
            claim["proof"] = dict(zip(("file", "sha256"), self.proofs[number])) if number in self.proofs else None
        summary = {"title": self.title, "verdict": self.verdict, "counts": self.counts, "files": {**self.files}}
        return provenance(self.network, self.box) | summary | {"claims": claims}

    def __bool__(self) -> bool:
        return self.verdict == "holds"

    def __repr__(self) -> str:
        about = footer(self.network, self.box) if self.box else []
        return "\n".join([*map(repr, self.outcomes), self.headline, *about])
