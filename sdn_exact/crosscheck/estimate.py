"""What the sampling verifier reports. Nothing here is proved."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Pattern
from sdn_exact.model.numbers import counted, json_number, short_text
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.runtime.display import Tabular
from sdn_solvers.arrays import hulls
from sdn_solvers.matrix import Array, Matrix, Vector

if TYPE_CHECKING:
    import networkx

_LISTED = 5


class Shapes(NamedTuple):
    """For each of some sets, in cube coordinates: its share of the domain's volume, its centre and its bounding box."""

    volumes: Array
    centers: Array
    lower: Array
    upper: Array

    def radii(self, scales: Vector) -> Array:
        return (np.maximum(self.upper - self.centers, self.centers - self.lower) * Matrix.of(scales).floats).max(1)

    def merged(self, labels: Array) -> Shapes:
        count, weights = int(labels.max()) + 1, self.volumes + 1e-300
        totals = np.bincount(labels, weights)
        centers = np.zeros((count, self.centers.shape[1]))
        np.add.at(centers, labels, self.centers * (weights / totals[labels])[:, None])
        return Shapes(np.bincount(labels, self.volumes), centers, *hulls(labels, count, self.lower, self.upper))


@dataclass(frozen=True, eq=False)
class EstimatedFinding:
    """By the paper's definitions: an island is a region component, and a protrusion a region with an unclipped ball.

    Attributes
    ----------
    kind : {"island", "protrusion"}
    label : int
        The index of its class.
    regions : tuple of int
        Indices into the estimate's `keys`.
    patterns : list
        The activation pattern of each of those regions.
    witness, center : tuple of float
        A sample inside it, and the mean of its samples.
    size : float
        Its radius, in the metric of the threshold.
    share : float or None
        For a protrusion, how much of its ball its class fills.
    share_bounds : (float, float) or None
        A 95% confidence interval of that share, which takes the ball as given.
    """

    kind: str
    label: int
    regions: tuple[int, ...]
    patterns: list[Pattern]
    witness: tuple[float, ...]
    center: tuple[float, ...]
    size: float
    share: float | None = None
    share_bounds: tuple[float, float] | None = None
    evidence = "estimated"

    def to_json(self) -> dict[str, Any]:
        """Return the finding as plain values."""
        shown = ("kind", "evidence", "patterns", "witness", "center", "size", "share", "share_bounds")
        return {"class": self.label} | {name: getattr(self, name) for name in shown}


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Tabular):
    """The regions that samples landed in, in an atlas's order, and the pairs of them that samples straddled.

    Attributes
    ----------
    forms : Forms
        The network on its domain.
    shapes : Shapes
        Each region's estimated volume, centre and extent.
    thresholds : Thresholds
    samples, spent : int
        The budget, and the forward passes made.
    seed : int
    keys : array of int
        A row for each region: the phase of every unit, then the class.
    edges : array of int
        Pairs of indices into `keys`.
    labels : array of int
        The region component of each region.
    findings : list of EstimatedFinding
    notes : tuple of str
        What the budget left out.
    """

    forms: Forms
    thresholds: Thresholds
    samples: int
    seed: int
    spent: int
    keys: Array
    edges: Array
    labels: Array
    shapes: Shapes
    findings: list[EstimatedFinding]
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> str:
        """`estimated_not_robust` if sampling suggests any finding, or else `estimated_robust`."""
        return "estimated_not_robust" if self.findings else "estimated_robust"

    @property
    def counts(self) -> dict[str, int]:
        """How many `regions`, `edges`, `region_components`, `islands` and `protrusions` were seen."""
        kinds = [finding.kind for finding in self.findings]
        sizes = {"regions": len(self.keys), "edges": len(self.edges), "region_components": int(self.labels.max()) + 1}
        return sizes | {f"{kind}s": kinds.count(kind) for kind in ("island", "protrusion")}

    @cached_property
    def regions(self) -> list[dict[str, Any]]:
        """Each region's `pattern`, `class`, `volume`, `center` and `radius`, in the inputs' units."""
        patterns = [{"pattern": self.forms.network.pattern(key), "class": key[-1]} for key in self.keys.tolist()]
        return [pattern | ball for pattern, ball in zip(patterns, self._balls(self.shapes))]

    @cached_property
    def components(self) -> list[dict[str, Any]]:
        """Each region component's `class`, `volume`, `center` and `radius`."""
        classes = self.keys[np.unique(self.labels, return_index=True)[1], -1].tolist()
        return [{"class": label} | ball for label, ball in zip(classes, self._balls(self.shapes.merged(self.labels)))]

    def graph(self) -> networkx.Graph:
        """Return the sampled classification graph. Node i has the entries of `regions[i]`."""
        import networkx

        graph = networkx.Graph(evidence="estimated")
        graph.add_nodes_from(enumerate(self.regions))
        graph.add_edges_from(self.edges.tolist())
        return graph

    def to_json(self) -> dict[str, Any]:
        """Return the estimate as plain values, which also serve as a claims file for `audit`."""
        return provenance(self.forms.network, self.forms.box) | {
            "evidence": "estimated",
            "definitions": "paper",
            "thresholds": self.thresholds.to_json(),
            **{name: getattr(self, name) for name in ("samples", "spent", "seed", "verdict", "counts", "notes")},
            "regions": self.regions,
            "edges": self.edges.tolist(),
            "components": self.components,
            "findings": [finding.to_json() for finding in self.findings],
        }

    def _balls(self, shapes: Shapes) -> list[dict[str, Any]]:
        box = self.forms.box
        volumes = shapes.volumes * np.prod(2 * Matrix.of(box.half_widths).floats)
        columns = (
            volumes.tolist(),
            box.from_cube_floats(shapes.centers).tolist(),
            shapes.radii(box.half_widths).tolist(),
        )
        return [{"volume": json_number(v), "center": center, "radius": radius} for v, center, radius in zip(*columns)]

    def __repr__(self) -> str:
        *sizes, islands, protrusions = (counted(n, name.replace("_", " ")[:-1]) for name, n in self.counts.items())
        lines = [f"ESTIMATE at {self.thresholds}, nothing proved: {islands}, {protrusions}"]
        lines += [
            f"  {number}. estimated {one.kind} of class {self.forms.network.class_name(one.label)} at "
            f"{short_text(one.witness)}: radius {self.thresholds.length_text(one.size)}"
            + ("" if one.share is None else f", share {one.share:.2g}")
            for number, one in enumerate(self.findings[:_LISTED], 1)
        ]
        if len(self.findings) > _LISTED:
            lines.append(f"  … and {len(self.findings) - _LISTED:,} more")
        lines.append(f"{', '.join(sizes)} seen by {self.spent:,} samples, seed {self.seed}")
        return "\n".join([*lines, *self.notes, *footer(self.forms.network, self.forms.box, of_regions=True)])
