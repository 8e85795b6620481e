"""All the regions of a network on a domain."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.atlas.region import OnBoundary, Region, locate
from sdn_exact.display import Drawable, Tabular
from sdn_exact.errors import InputError, OptionError
from sdn_exact.files import PathLike, replacing
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.parts import split
from sdn_exact.geometry.survey import Survey
from sdn_exact.model.box import Box
from sdn_exact.model.network import Key, Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import provenance
from sdn_exact.work import Work
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    import networkx

    from sdn_exact.proofs.proof import Proof


class NoSuchRegion(InputError, LookupError):
    """The atlas has no region with that index, or with that pattern and class."""


class Atlas(Tabular, Drawable):
    """Regions in a fixed order: by layer, then by class. They are held as arrays; `Region` objects are made on demand.

    Methods that may take long accept `workers`, `timeout`, `scheduler` and `progress`.
    """

    def __init__(self, survey: Survey, notes: tuple[str, ...] = ()) -> None:
        self.survey, self.notes = survey, notes

    @property
    def network(self) -> Network:
        return self.survey.forms.network

    @property
    def domain(self) -> Box:
        return self.survey.forms.box

    @property
    def complete(self) -> bool:
        """Whether these are proved to be all the regions."""
        return not self.survey.known.pending

    @property
    def method(self) -> str:
        return "vertices" if self.survey.by_vertices else "lp"

    @property
    def keys(self) -> Array:
        """One row a region: each door's group (the number of groups if absent) or neuron's state, then the class."""
        keys = self.survey.keys.view()
        keys.flags.writeable = False
        return keys

    def __len__(self) -> int:
        return len(self.survey.keys)

    def __iter__(self) -> Iterator[Region]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, where: Any) -> Region:
        """Look a region up by index, or by each layer's pattern and then the class: `atlas[[18, 1], [1, 15], 2]`."""
        if isinstance(where, int | np.integer):
            if not -len(self) <= where < len(self):
                raise NoSuchRegion(f"There is no region {where}. Give an index from 0 to {len(self) - 1}.")
            return Region(self.survey.forms, key_at(self.survey.keys, int(where)), self.survey)
        key = self._key(where)
        if not span(self.survey.keys, key):
            remedy = "sdn_exact.emptiness gives the proof" if self.complete else "the atlas is not complete"
            raise NoSuchRegion(f"No region has the pattern and class {where!r}: {remedy}.")
        return Region(self.survey.forms, key, self.survey)

    def __contains__(self, where: Any) -> bool:
        return bool(span(self.survey.keys, where.key if isinstance(where, Region) else self._key(where)))

    def _key(self, where: Any) -> Key:
        parts = list(where) if isinstance(where, tuple) else [where]
        return self.network.key(parts[:-1], parts[-1]) if self.survey.has_classes else self.network.key(parts)

    def at(self, point: Any) -> Region | OnBoundary:
        """Return the region that holds an input, or `OnBoundary` if none does."""
        return locate(self.survey.forms, point, self.survey.keys.shape[1], self.survey)

    def edges(self, **running: Any) -> Array:
        """Return the pairs of indices of regions with a common boundary, sorted."""
        with Work(**running).timed() as work:
            return self.survey.edges(work).copy()

    def graph(self, **running: Any) -> networkx.Graph:
        """Return the classification graph. Nodes are indices, with the attributes `pattern` (JSON text) and `class`."""
        import networkx

        edges, graph = (
            self.edges(**running),
            networkx.Graph(network=self.network.hash, domain=json.dumps(self.domain.to_json())),
        )
        for index, key in enumerate(self.survey.keys.tolist()):
            label = (
                {"class": key[-1], "class_name": self.network.class_name(key[-1])} if self.survey.has_classes else {}
            )
            graph.add_node(index, pattern=json.dumps(self.network.pattern(key)), **label)
        graph.add_edges_from(edges.tolist())
        return graph

    def write_graphml(self, path: PathLike, **running: Any) -> None:
        import networkx

        with replacing(path) as scratch:
            networkx.write_graphml(self.graph(**running), scratch)

    def region_components(self, **running: Any) -> list[Array]:
        """Return the indices of the regions in each connected part of the graph, keeping only edges within a class."""
        if not self.survey.has_classes:
            raise OptionError("This atlas has no classes, and so no components. List the regions with classes.")
        with Work(**running).timed() as work:
            return [part.regions for part in split(self.survey, self.survey.region_labels(work), of_cells=False)]

    def proof(self, of: str = "regions", **running: Any) -> Proof:
        """Prove that these are all the `regions`; with them, the `edges`, `region_components` or `components`."""
        from sdn_exact.proofs.surveys import survey_proof

        with Work(**running).timed() as work:
            return survey_proof(self.survey, of, work)

    def save(self, path: PathLike) -> None:
        """Write all that is known, for `load_atlas` or as a checkpoint."""
        self.survey.save(path)

    def to_json(self) -> dict[str, Any]:
        edges = self.survey.known.edges
        per_class = (
            np.bincount(self.keys[:, -1], minlength=self.network.classes).tolist() if self.survey.has_classes else None
        )
        return provenance(self.network, self.domain) | {
            "complete": self.complete and not self.notes,
            "counts": {"regions": len(self) if self.complete else None, "edges": None if edges is None else len(edges)},
            "regions_found": len(self),
            "per_class": per_class,
            "method": self.method,
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        edges, noun = self.survey.known.edges, "region" if self.survey.has_classes else "activation pattern"
        head = "at least " * (not self.complete) + counted(len(self), noun)
        lines = [head if edges is None else f"{head}, {counted(len(edges), 'edge')}"]
        if self.survey.has_classes and self.network.classes <= 20:
            counts = np.bincount(self.keys[:, -1], minlength=self.network.classes).tolist()
            lines.append("By class: " + ", ".join(f"{self.network.class_name(c)}: {n:,}" for c, n in enumerate(counts)))
        return "\n".join([*lines, *self.notes, *setting_lines(self)])


def setting_lines(atlas: Atlas) -> list[str]:
    """Say what a result is about."""
    network, box = atlas.network, atlas.domain
    where = f"{network.name} on {box}"
    where += f" (a slice: {len(box.free)} of {len(box)} inputs are free)" * (len(box.free) < len(box))
    where += "; integer inputs are treated as real" * bool(box.integer or box.one_hot)
    return [f"{where}.", f"Decision: {network.decision_rule}. Sets without interior are ignored.", *network.caveats]
