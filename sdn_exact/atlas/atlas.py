"""All the regions of a network on a domain."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from sdn_exact.atlas.region import OnBoundary, Region, locate
from sdn_exact.errors import InputError, OptionError
from sdn_exact.geometry.keys import key_at, span
from sdn_exact.geometry.region_complex import RegionComplex
from sdn_exact.geometry.region_sets import split
from sdn_exact.model.activations import StatedPattern
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Key, Network
from sdn_exact.model.numbers import Numbers, counted
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.runtime.files import PathLike, replacing
from sdn_exact.runtime.work import Running, Work
from sdn_solvers.matrix import Array

if TYPE_CHECKING:
    import networkx

    from sdn_exact.proofs.proof import Proof

PatternsAndClass = StatedPattern | tuple[StatedPattern | int, ...]
"""Each layer's pattern and then, in an atlas with classes, the class by index or name."""

_SHOWN_CLASSES = 20


class NoSuchRegion(InputError, LookupError):
    """The atlas has no region with that index, or with that pattern and class."""


class Atlas(Tabular, Drawable):
    """The regions of a network on a domain, ordered by each layer's pattern and then by class.

    `regions` and `load_atlas` make one. It is a sequence of `Region` objects, which are made on demand. Methods that
    search further keep what they find, and raise `Stopped` if they cannot finish.

    Attributes
    ----------
    region_complex : RegionComplex
        All that the searches have proved, as arrays.
    notes : tuple of str
        Why the search ended early, if it did.

    Examples
    --------
    >>> atlas = sx.regions(sx.example())
    >>> len(atlas), len(atlas.edges())
    (89, 227)
    >>> region = atlas.at([0.3, 0.7])
    >>> atlas[region.index] == atlas[(*region.pattern, region.label)] == region
    True
    """

    def __init__(self, region_complex: RegionComplex, notes: tuple[str, ...] = ()) -> None:
        self.region_complex, self.notes = region_complex, notes

    @property
    def network(self) -> Network:
        """The network whose regions these are."""
        return self.region_complex.forms.network

    @property
    def domain(self) -> Domain:
        """The box that the regions divide."""
        return self.region_complex.forms.box

    @property
    def complete(self) -> bool:
        """Whether these are proved to be all the regions."""
        return not self.region_complex.known.pending

    @property
    def method(self) -> Literal["vertices", "lp"]:
        """The geometry that listed the regions: "vertices" or "lp"."""
        return self.region_complex.geometry

    @property
    def keys(self) -> Array:
        """A read-only array with one row a region: the phase of every unit, then the class.

        A door's phase is its group, or the number of groups if it is absent.
        """
        keys = self.region_complex.keys.view()
        keys.flags.writeable = False
        return keys

    def __len__(self) -> int:
        return len(self.region_complex.keys)

    def __iter__(self) -> Iterator[Region]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, where: int | np.integer | PatternsAndClass) -> Region:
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

    def __contains__(self, where: Region | PatternsAndClass) -> bool:
        return bool(span(self.region_complex.keys, where.key if isinstance(where, Region) else self._key(where)))

    def _key(self, where: PatternsAndClass) -> Key:
        items: list[Any] = list(where) if isinstance(where, tuple) else [where]
        return self.network.key(items[:-1], items[-1]) if self.region_complex.has_classes else self.network.key(items)

    def at(self, point: Numbers) -> Region | OnBoundary:
        """Return the region that holds an input, or `OnBoundary` if none does.

        Parameters
        ----------
        point : array
            Inside the domain. Text such as `"0.1"` is exact, and a float is its binary value.
        """
        return locate(self.region_complex.forms, point, self.region_complex.keys.shape[1], self.region_complex)

    def edges(self, **running: Unpack[Running]) -> Array:
        """Return the pairs of indices of regions with a common boundary, sorted.

        Parameters
        ----------
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.

        Returns
        -------
        ndarray (edges, 2)
        """
        with self._work(running).timed() as work:
            return self.region_complex.edges(work).copy()

    def graph(self, **running: Unpack[Running]) -> networkx.Graph:
        """Return the classification graph, which joins the regions that have a common boundary.

        Parameters
        ----------
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.

        Returns
        -------
        networkx.Graph
            Nodes are indices, with the attributes `pattern` (JSON text), `class` and `class_name`.
        """
        import networkx

        edges = self.edges(**running)
        graph = networkx.Graph(network=self.network.hash, domain=json.dumps(self.domain.to_json()))
        for index, key in enumerate(self.keys.tolist()):
            graph.add_node(index, pattern=json.dumps(self.network.pattern(key)))
            if self.region_complex.has_classes:
                graph.nodes[index].update({"class": key[-1], "class_name": self.network.class_name(key[-1])})
        graph.add_edges_from(edges.tolist())
        return graph

    def write_graphml(self, path: PathLike, **running: Unpack[Running]) -> None:
        """Write the classification graph as GraphML.

        Parameters
        ----------
        path : str or path
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.
        """
        import networkx

        with replacing(path) as scratch:
            networkx.write_graphml(self.graph(**running), scratch)

    def region_components(self, **running: Unpack[Running]) -> list[Array]:
        """Return the connected components of the graph that keeps only the edges within a class.

        Parameters
        ----------
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.

        Returns
        -------
        list of ndarray
            The indices of the regions in each.
        """
        if not self.region_complex.has_classes:
            raise OptionError("This atlas has no classes, and so no components. List the regions with classes.")
        with self._work(running).timed() as work:
            labels = self.region_complex.region_labels(work)
            return [component.regions for component in split(self.region_complex, labels, of_cells=False)]

    def proof(self, of: str = "regions", **running: Unpack[Running]) -> Proof:
        """Return a proof that these are all the regions, and optionally of how they are joined.

        Parameters
        ----------
        of : {"regions", "edges", "region_components", "components"}
        **running
            `workers`, `timeout`, `scheduler`, `progress` and `solver`, as for `regions`.

        Returns
        -------
        Proof
        """
        from sdn_exact.proofs.whole_domain import whole_domain_proof

        with self._work(running).timed() as work:
            return whole_domain_proof(self.region_complex, of, work)

    def save(self, path: PathLike) -> None:
        """Write all that is known, for `load_atlas` or as a checkpoint.

        Parameters
        ----------
        path : str or path
        """
        self.region_complex.save(path)

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact regions --json` prints."""
        edges = self.region_complex.known.edges
        return provenance(self.network, self.domain) | {
            "complete": self.complete and not self.notes,
            "counts": {"regions": len(self) if self.complete else None, "edges": None if edges is None else len(edges)},
            "regions_found": len(self),
            "per_class": self._per_class() if self.region_complex.has_classes else None,
            "method": self.method,
            "notes": self.notes,
        }

    def _work(self, running: Running) -> Work:
        return Work(**running | {"solver": running.get("solver") or self.region_complex.solver})

    def _per_class(self) -> list[int]:
        return np.bincount(self.keys[:, -1], minlength=self.network.classes).tolist()

    def __repr__(self) -> str:
        edges, has_classes = self.region_complex.known.edges, self.region_complex.has_classes
        count = counted(len(self), "region" if has_classes else "activation pattern")
        head = count if self.complete else f"at least {count}"
        lines = [head if edges is None else f"{head}, {counted(len(edges), 'edge')}"]
        if has_classes and self.network.classes <= _SHOWN_CLASSES:
            counts = (f"{self.network.class_name(label)}: {n:,}" for label, n in enumerate(self._per_class()))
            lines.append(f"By class: {', '.join(counts)}")
        return "\n".join([*lines, *self.notes, *self.footer])

    @property
    def footer(self) -> list[str]:
        """The lines that say what a result about these regions is about."""
        return footer(self.network, self.domain, of_regions=True)
