"""The distance from one input to another class."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from polygon_oracle import Oracle, sides
from small_networks import diamond, random_network, stored


def test_distances_say_whether_they_are_attained():
    out, into = (sx.distance_to_other_class(diamond(), point) for point in ([0, 0], [0.5, 0]))
    assert (out.distance, out.attained, out.label, out.witness) == (Fraction(1, 16), True, 0, out.nearest)
    assert (into.distance, into.attained, into.nearest) == (Fraction(3, 8), False, (Fraction(1, 8), 0))
    assert diamond().classify_exact(into.witness) == 1
    assert sx.distance_to_other_class(diamond(), [0.125, 0]).distance == 0
    assert sx.distance_to_other_class(stored("hard/one_class"), [0, 0]).distance == float("inf")
    # The other class of `seam` is only a line, but its inputs are real.
    seam = sx.distance_to_other_class(stored("hard/seam"), [-0.5, 0])
    assert (seam.distance, seam.attained) == (Fraction(3, 4), True)


def distance_to_segment(point, p, q):
    """The L∞ distance is convex and piecewise linear along the segment, so it is least at an end or a kink."""
    (a, b), (c, d) = ((u - x, v - u) for x, u, v in zip(point, p, q))
    kinks = [top / bottom for top, bottom in ((c - a, b - d), (-c - a, b + d)) if bottom]
    return min(max(abs(a + b * t), abs(c + d * t)) for t in [0, 1, *kinks] if 0 <= t <= 1)


@pytest.mark.parametrize("seed", range(0, 30, 2))
def test_distances_agree_with_polygons(seed):
    network = random_network(seed)
    oracle, point = Oracle(network), [*map(Fraction, np.random.default_rng(seed).uniform(-1, 1, 2))]
    others = [one for one, key in zip(oracle.polygons, oracle.cell_keys) if key[-1] != network.classify_exact(point)]
    expected = min((distance_to_segment(point, *side) for one in others for side in sides(one)), default=float("inf"))
    assert sx.distance_to_other_class(network, point).distance == expected


def test_a_distance_is_printed_exactly_or_marked_as_rounded():
    def printed(weight):
        return repr(sx.distance_to_other_class(sx.Network.chain([[[weight]]], [[-1]], []), [1], sx.Box(0, 1)))

    assert "at distance 2/3, attained" in printed(3)
    assert "at distance ≈0.681690113816, attained" in printed(np.pi)
