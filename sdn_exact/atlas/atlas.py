"""All the regions of a network on a domain."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.atlas.region import OnBoundary, Region, locate
from sdn_exact.errors import InputError, OptionError
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import split
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Key, Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.runtime.files import PathLike, replacing
from sdn_exact.runtime.work import Work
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

    def __init__(self, region_complex: RegionComplex, notes: tuple[str, ...] = ()) -> None:
        self.region_complex, self.notes = region_complex, notes

    @property
    def network(self) -> Network:
        return self.region_complex.forms.network

    @property
    def domain(self) -> Domain:
        return self.region_complex.forms.box

    @property
    def complete(self) -> bool:
        """Whether these are proved to be all the regions."""
        return not self.region_complex.known.pending

    @property
    def method(self) -> str:
        return "vertices" if self.region_complex.by_vertices else "lp"

    @property
    def keys(self) -> Array:
        """One row a region: each door's group (the number of groups if absent) or neuron's state, then the class."""
        keys = self.region_complex.keys.view()
        keys.flags.writeable = False
        return keys

    def __len__(self) -> int:
        return len(self.region_complex.keys)

    def __iter__(self) -> Iterator[Region]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, where: Any) -> Region:
        """Look a region up by index, or by each layer's pattern and then the class: `atlas[[18, 1], [1, 15], 2]`."""
        if isinstance(where, int | np.integer):
            if not -len(self) <= where < len(self):
                raise NoSuchRegion(f"There is no region {where}. Give an index from 0 to {len(self) - 1}.")
            return Region(self.region_complex.forms, key_at(self.region_complex.keys, int(where)), self.region_complex)
        key = self._key(where)
        if not span(self.region_complex.keys, key):
            remedy = "sdn_exact.emptiness gives the proof" if self.complete else "the atlas is not complete"
            raise NoSuchRegion(f"No region has the pattern and class {where!r}: {remedy}.")
        return Region(self.region_complex.forms, key, self.region_complex)

    def __contains__(self, where: Any) -> bool:
        return bool(span(self.region_complex.keys, where.key if isinstance(where, Region) else self._key(where)))

    def _key(self, where: Any) -> Key:
        parts = list(where) if isinstance(where, tuple) else [where]
        return self.network.key(parts[:-1], parts[-1]) if self.region_complex.has_classes else self.network.key(parts)

    def at(self, point: Any) -> Region | OnBoundary:
        """Return the region that holds an input, or `OnBoundary` if none does."""
        return locate(self.region_complex.forms, point, self.region_complex.keys.shape[1], self.region_complex)

    def edges(self, **running: Any) -> Array:
        """Return the pairs of indices of regions with a common boundary, sorted."""
        with Work(**running).timed() as work:
            return self.region_complex.edges(work).copy()

    def graph(self, **running: Any) -> networkx.Graph:
        """Return the classification graph. Nodes are indices, with the attributes `pattern` (JSON text) and `class`."""
        import networkx

        edges, graph = (
            self.edges(**running),
            networkx.Graph(network=self.network.hash, domain=json.dumps(self.domain.to_json())),
        )
        for index, key in enumerate(self.region_complex.keys.tolist()):
            label = (
                {"class": key[-1], "class_name": self.network.class_name(key[-1])}
                if self.region_complex.has_classes
                else {}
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
        if not self.region_complex.has_classes:
            raise OptionError("This atlas has no classes, and so no components. List the regions with classes.")
        with Work(**running).timed() as work:
            return [
                part.regions
                for part in split(self.region_complex, self.region_complex.region_labels(work), of_cells=False)
            ]

    def proof(self, of: str = "regions", **running: Any) -> Proof:
        """Prove that these are all the `regions`; with them, the `edges`, `region_components` or `components`."""
        from sdn_exact.proofs.surveys import survey_proof

        with Work(**running).timed() as work:
            return survey_proof(self.region_complex, of, work)

    def save(self, path: PathLike) -> None:
        """Write all that is known, for `load_atlas` or as a checkpoint."""
        self.region_complex.save(path)

    def to_json(self) -> dict[str, Any]:
        edges = self.region_complex.known.edges
        per_class = (
            np.bincount(self.keys[:, -1], minlength=self.network.classes).tolist()
            if self.region_complex.has_classes
            else None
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
        edges, noun = (
            self.region_complex.known.edges,
            "region" if self.region_complex.has_classes else "activation pattern",
        )
        head = "at least " * (not self.complete) + counted(len(self), noun)
        lines = [head if edges is None else f"{head}, {counted(len(edges), 'edge')}"]
        if self.region_complex.has_classes and self.network.classes <= 20:
            counts = np.bincount(self.keys[:, -1], minlength=self.network.classes).tolist()
            lines.append("By class: " + ", ".join(f"{self.network.class_name(c)}: {n:,}" for c, n in enumerate(counts)))
        return "\n".join([*lines, *self.notes, *self.footer])

    @property
    def footer(self) -> list[str]:
        """The lines that say what a result about these regions is about."""
        return footer(self.network, self.domain, of_regions=True)
