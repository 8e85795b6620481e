"""One region, edge or finding that a comparison names, with the exact evidence for what it says."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sdn_exact.analysis.findings import Finding
from sdn_exact.atlas.region import Region
from sdn_exact.geometry.lp.exact_search import Contact, meet
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key
from sdn_exact.model.numbers import exact_text, short_text
from sdn_solvers.matrix import Vector

if TYPE_CHECKING:
    from sdn_exact.proofs.proof import Proof

LISTED = 100
_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class CheckedItem:
    """A region, an edge or a finding, with exact evidence that it exists or that it does not.

    Attributes
    ----------
    keys : tuple of keys
        One names a region, and two an edge.
    real : bool
        Whether it exists. If so it has a `witness`, and if not, `proof` refutes it.
    remark : str
    finding : Finding or None
    """

    forms: Forms
    keys: tuple[Key, ...]
    real: bool
    remark: str = ""
    finding: Finding | None = None

    @property
    def regions(self) -> list[Region]:
        """The region of each key."""
        return [Region(self.forms, key) for key in self.keys]

    @cached_property
    def witness(self) -> Vector | None:
        """An exact input inside the region or finding, or on the common boundary."""
        if self.finding or not self.real:
            return self.finding.witness if self.finding else None
        if len(self.keys) == 1:
            return self.regions[0].witness
        contact = meet(self.forms, self.keys[0], self.keys[1])
        return self.forms.box.from_cube(contact.point) if isinstance(contact, Contact) else None

    def proof(self) -> Proof:
        """Prove the finding; or that the region is empty or not; or that the two regions are adjacent or not."""
        from sdn_exact.proofs.local import adjacency_proof, emptiness_proof

        if self.finding:
            return self.finding.proof()
        return (emptiness_proof if len(self.keys) == 1 else adjacency_proof)(self.forms, *self.keys)

    def to_json(self) -> dict[str, Any]:
        """Return the regions, whether the item exists, its witness and its remark, as plain values."""
        return {
            "regions": [{"pattern": region.pattern, "class": region.label} for region in self.regions],
            "exists": self.real,
            "witness": self.witness and [*map(exact_text, self.witness)],
            "remark": self.remark,
        }

    def __repr__(self) -> str:
        names = map(self.forms.network.key_text, self.keys)
        refuted = "is empty" if len(self.keys) == 1 else "share no boundary"
        evidence = f"at {short_text(self.witness)}" if self.witness else refuted
        text = f"{' | '.join(names)} {evidence}"
        return f"{text}: {self.remark}" if self.remark else text


class LazyItems(Sequence[CheckedItem]):
    """Items made on demand from the rows of an array, since there may be millions."""

    def __init__(self, rows: Any, make: Callable[[Any], CheckedItem]) -> None:
        self._rows, self._make = rows, make

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return [*map(self._make, self._rows[index])] if isinstance(index, slice) else self._make(self._rows[index])

    def __repr__(self) -> str:
        lines = [*map(repr, self[:_SHOWN])]
        if len(self) > _SHOWN:
            lines.append(f"… and {len(self) - _SHOWN:,} more")
        return "\n".join(lines) or "none"


def listing(items: Sequence[CheckedItem], listed: int) -> dict[str, Any]:
    """Return the full count and the first items, since each witness costs an exact LP."""
    return {"count": len(items), "items": [item.to_json() for item in items[:listed]]}
