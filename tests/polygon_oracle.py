"""An independent method for two inputs on [-1, 1]²: cut polygons by every line in Fractions, and compare edges.

It shares no code with the product: no LP, no rules, no floats, and its own forward pass.
"""

from fractions import Fraction
from itertools import combinations, product

import networkx as nx
import numpy as np

SQUARE = [(Fraction(x), Fraction(y)) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
UNIT = np.array([0, 0, 1], dtype=object)


def sides(polygon):
    return zip(polygon, polygon[1:] + polygon[:1])


def clip(polygon, line):
    values = [line[0] * x + line[1] * y + line[2] for x, y in polygon]
    if not polygon or max(values) <= 0:
        return []
    kept = []
    for (p, a), (q, b) in sides(list(zip(polygon, values))):
        kept += [p] * (a >= 0)
        if a * b < 0:
            kept.append(tuple(u + (v - u) * a / (a - b) for u, v in zip(p, q)))
    return kept


def moments(polygon):
    """Return the area, and the integrals of x and y."""
    terms = [(p[0] * q[1] - q[0] * p[1], p, q) for p, q in sides(polygon)]
    return np.array(
        [sum(c / 2 for c, _, _ in terms), *(sum(c * (p[j] + q[j]) / 6 for c, p, q in terms) for j in (0, 1))]
    )


def lines(activation, z):
    if activation.kind in ("max", "min"):
        return [a - b for group in z.reshape(-1, activation.group_size, 3) for a, b in combinations(group, 2)]
    if activation.kind == "clip":
        return [row - bound * UNIT for row in z for bound in (activation.lower, activation.upper)]
    return list(z[::2] if activation.kind == "gate" else z)


def activate(activation, z, point):
    """Return the states at a point, and the outputs' forms there."""
    values, kind = list(z @ np.array([*point, 1])), activation.kind
    if kind == "clip":
        states = [(v > activation.lower) + (v >= activation.upper) for v in values]
        return states, [(activation.lower * UNIT, row, activation.upper * UNIT)[s] for s, row in zip(states, z)]
    if kind in ("relu", "leaky_relu", "abs"):
        return [int(v > 0) for v in values], [row if v > 0 else activation.slope * row for v, row in zip(values, z)]
    if kind == "gate":
        return [int(v > 0) for v in values[::2]], [row if v > 0 else 0 * row for v, row in zip(values[::2], z[1::2])]
    size = activation.group_size
    groups = [values[i : i + size] for i in range(0, len(values), size)]
    if kind in ("max", "min"):
        states = [group.index({"max": max, "min": min}[kind](group)) for group in groups]
        return states, [z[size * g + state] for g, state in enumerate(states)]
    active = next((g for g, group in enumerate(groups) if min(group) > 0), len(groups))
    inactive = next((g for g, group in enumerate(groups) if max(group) < 0), len(groups))
    return [active, inactive], [
        row * (activation.alpha if i // size == active else int(i // size != inactive)) for i, row in enumerate(z)
    ]


def cells(network):
    found = [(SQUARE, (), np.eye(2, 3, dtype=object))]
    for stage in network.stages:
        before, found = found, []
        for polygon, key, forms in before:
            z, parts = stage.affine.matrix.fractions() @ np.vstack([forms, UNIT]), [polygon]
            for line in filter(any, lines(stage.activation, z)):
                parts = [half for part in parts for half in (clip(part, line), clip(part, -line)) if half]
            for part in parts:
                states, outputs = activate(stage.activation, z, [sum(axis) / len(part) for axis in zip(*part)])
                found.append((part, (*key, *states), np.array(outputs)))
    return [(polygon, key) for polygon, key, _ in found]


def touching(polygons):
    """Yield the pairs whose sides overlap in more than a point."""
    on_line = {}
    for index, polygon in enumerate(polygons):
        for p, q in map(sorted, sides(polygon)):
            slope = (q[1] - p[1]) / (q[0] - p[0]) if p[0] != q[0] else None
            on_line.setdefault((slope, p[0] if slope is None else p[1] - slope * p[0]), []).append((index, p, q))
    for segments in on_line.values():
        yield from ((i, j) for (i, p, q), (j, r, s) in combinations(segments, 2) if max(p, r) < min(q, s))


class Oracle:
    def __init__(self, network):
        self.polygons, self.cell_keys = zip(*cells(network))
        self.keys, self.contacts = sorted(set(self.cell_keys)), list(touching(self.polygons))
        pairs = ((self.keys.index(self.cell_keys[i]), self.keys.index(self.cell_keys[j])) for i, j in self.contacts)
        self.edges = sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
        self.pieces, self.components = self.parts(lambda key: key), self.parts(lambda key: key[-1])
        graph = nx.Graph((a, b) for a, b in self.edges if self.keys[a][-1] == self.keys[b][-1])
        graph.add_nodes_from(range(len(self.keys)))
        self.counts = {
            "regions": len(self.keys),
            "region_components": nx.number_connected_components(graph),
            "pieces": len(self.pieces),
            "components": len(self.components),
        }

    def parts(self, colour):
        graph = nx.Graph((i, j) for i, j in self.contacts if colour(self.cell_keys[i]) == colour(self.cell_keys[j]))
        graph.add_nodes_from(range(len(self.polygons)))
        return list(nx.connected_components(graph))

    def ball(self, part):
        """Return the class, volume, centre and radius."""
        area, *integrals = sum(moments(self.polygons[i]) for i in part)
        center = tuple(integral / area for integral in integrals)
        radius = max(abs(u - c) for i in part for point in self.polygons[i] for u, c in zip(point, center))
        return self.cell_keys[min(part)][-1], area, center, radius

    def share(self, piece):
        label, _, center, radius = self.ball(piece)

        def area_in_ball(polygon):
            for j, sign in product((0, 1), (1, -1)):
                polygon = clip(polygon, (sign * (j == 0), sign * (j == 1), radius - sign * center[j]))
            return moments(polygon)[0]

        mine = (polygon for polygon, key in zip(self.polygons, self.cell_keys) if key[-1] == label)
        return sum(map(area_in_ball, mine)) / area_in_ball(SQUARE)

    def findings(self, radius, ratio):
        islands = [one for one in self.components if self.ball(one)[3] < radius and len(self.components) > 1]
        outside = (piece for piece in self.pieces if not any(piece <= island for island in islands))
        return islands, [piece for piece in outside if self.share(piece) < ratio]
