"""The whole classification graph, laid out by itself, for atlases that no map can show."""

from __future__ import annotations

import networkx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sdn_exact.atlas.atlas import Atlas
from sdn_exact.errors import OptionError
from sdn_exact.model.numbers import counted
from sdn_exact.views.painting import class_dot, paint_graph
from sdn_exact.views.picture import PLAIN, Picture, printable
from sdn_exact.views.scene import NO_CLASS
from sdn_exact.views.wording import class_title
from sdn_solvers.matrix import Array

_PIVOTS = 24
_MOST_SPRUNG = 499  # Above it networkx needs scipy.
_SIDE = 6.0


def draw_graph(atlas: Atlas, title: str | None, timeout: float | None, axes: Axes | None) -> Figure:
    if not atlas.complete:
        raise OptionError("The graph needs every region, and this search did not finish. Give inputs= for a slice's.")
    edges, network = atlas.edges(timeout=timeout), atlas.network
    labels = atlas.keys[:, -1] if atlas.region_complex.has_classes else np.full(len(atlas), NO_CLASS)
    classes = [label for label in np.unique(labels).tolist() if label != NO_CLASS][:12]
    if title is None:
        title = f"{network.name}: {counted(len(atlas), 'region')}, {counted(len(edges), 'edge')}"
    picture = None
    if axes is None:
        note = "The classification graph. A node's place shows its distances in the graph, not a place in the domain."
        picture = Picture(_SIDE + 0.44, _SIDE + 0.05, title, [note])
        axes = picture.panel(0.22, 0, _SIDE, _SIDE)
    else:
        axes.set_title(printable(title), size=10, **PLAIN)
    axes.set(xlim=(-1.04, 1.04), ylim=(-1.04, 1.04), xticks=[], yticks=[])
    legend = paint_graph(axes, layout(len(atlas), edges), labels, edges, axes.transData)
    if picture and (classes or legend):
        dots = [(class_dot(label), class_title(network, label)) for label in classes]
        picture.add_legend([*dots, *((line, name) for (*_, name), line in legend.items())])
    return axes.figure  # type: ignore[return-value]


def layout(count: int, edges: Array) -> Array:
    """Place the nodes of a connected graph in [-1, 1]², by scaling their distances from a few far-apart pivots."""
    graph = networkx.empty_graph(count)
    graph.add_edges_from(edges.tolist())
    distances, pivot = np.zeros((count, _PIVOTS)), 0
    for column in range(_PIVOTS):
        steps = networkx.single_source_shortest_path_length(graph, pivot)
        distances[list(steps), column] = list(steps.values())
        pivot = int(distances[:, : column + 1].min(1).argmax())
    squares = distances**2 - (distances**2).mean(0)
    squares -= squares.mean(1, keepdims=True)
    places = squares @ np.linalg.eigh(squares.T @ squares)[1][:, :-3:-1]
    # Nodes at the same distances from every pivot would hide each other.
    places = places / (abs(places).max() or 1) + np.random.default_rng(0).normal(0, 0.01, places.shape)
    if count <= _MOST_SPRUNG:
        places = np.array([*networkx.spring_layout(graph, pos=dict(enumerate(places)), seed=0).values()])
    places -= (places.min(0) + places.max(0)) / 2
    return places / np.maximum(places.max(0), 1e-9)
