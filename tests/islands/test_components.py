"""The ledger of components, against polygon clipping, listing and hand-worked answers."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from ledgers import Settling, every_cell
from polygon_oracle import Oracle
from sdn_exact.analysis.walked_findings import island_finding
from sdn_exact.errors import Stopped
from sdn_exact.islands import components
from sdn_exact.islands.walks import closing
from sdn_exact.islands.walks.probe import Probe
from sdn_exact.islands.walks.shells import Shell
from sdn_exact.obligations.pieces import Subregion
from sdn_solvers.stopping import watching
from small_networks import QUIET, chain, diamond, gaussian, random_network, stored

HALF = Fraction(1, 2)


def findings_of(settling):
    return [island_finding(island, settling.thresholds) for island in settling.ledger.islands]


def balls_of(findings):
    return sorted((one.label, one.ball.volume, one.ball.center, one.ball.radius) for one in findings)


def agrees_with_polygons(network):
    """Try radii that are equal to, just above and far above those of the components."""
    oracle, cells = Oracle(network), every_cell(network)
    balls = [oracle.ball(component) for component in oracle.components]
    radii = sorted(ball[3] for ball in balls)
    for radius in (radii[0], radii[len(radii) // 2] * Fraction(101, 100), 3):
        settling = Settling(network, radius, cells)
        assert not settling.ledger.undecided
        assert balls_of(findings_of(settling)) == sorted(one for one in balls if one[3] < radius and len(balls) > 1)
        settling.check(settling.records())


@pytest.fixture
def shells_first(monkeypatch):
    monkeypatch.setattr(components, "_MOST_LISTED_CELLS", 1)
    monkeypatch.setattr(components, "_MOST_MEASURED_CELLS", 1)
    monkeypatch.setattr(components, "_CELLS_A_TASK", 0.01)


@pytest.mark.parametrize("seed", [*range(1, 12), 14])
def test_islands_are_those_of_polygon_clipping(seed):
    agrees_with_polygons(random_network(seed, gates=seed % 7 == 0))


@pytest.mark.parametrize("seed", [3, 7, 24])
def test_exact_arithmetic_alone_gives_the_same(seed, monkeypatch):
    monkeypatch.setattr(Probe, "_shape", lambda *_, **__: None)
    agrees_with_polygons(random_network(seed, gates=seed == 7))


@pytest.mark.parametrize(
    "name", ["corner_touch", "coincident_doors", "hidden_island", "needle", "tiny_weights", "hairline_gap", "full_tie"]
)
def test_hard_networks_have_the_islands_of_listing_in_the_same_order(name):
    network = stored(f"hard/{name}")
    settling, listed = Settling(network, "30%", every_cell(network)), sx.verify(network, None, "30%", 0, **QUIET)
    walked = sorted(findings_of(settling), key=lambda finding: finding.rank)
    for mine, theirs in zip(walked, listed.islands, strict=True):
        assert (mine.ball, mine.patterns) == (theirs.ball, theirs.patterns)
        assert mine.touches_domain_edge == theirs.touches_domain_edge
        assert mine.contains(theirs.witness) and theirs.contains(mine.witness)
        assert mine.to_json().keys() == theirs.to_json().keys()
    settling.check(settling.records())


def test_a_peak_on_many_kinks_is_one_island():
    settling = Settling(diamond(size=3), 0.3, points=[(Fraction(0),) * 3, (Fraction(1, 10), Fraction(0), Fraction(0))])
    [finding] = findings_of(settling)
    assert (len(finding.patterns), finding.ball.center, finding.ball.radius) == (8, (0, 0, 0), Fraction(1, 8))
    assert finding.ball.volume == Fraction(1, 4) ** 3 / 6
    assert finding.pair.labels == (1, 0) and all(map(finding.contains, finding.sample(5)))
    settling.check(settling.records())
    assert pickle.loads(pickle.dumps(finding)).proof().check(workers=1)


def corner(size, side):
    """Class 1 is the simplex with this side at the corner (1, …, 1). Its radius is side · size / (size + 1)."""
    return chain([[[1] * size + [side - size]]], [])


def tent(size):
    """Class 1 is a simplex with sides of 1/4 and a corner at the origin: its radius is (1 - 1 / (size + 1)) / 4."""
    below = [[-int(i == j) for i in range(size)] + [0] for j in range(size)]
    return chain([[*below, [1] * size + [Fraction(-1, 4)]], [[-1, 0]]], [sx.Max(size + 1)])


@pytest.mark.parametrize("is_island", [True, False])
def test_between_r_and_2r_the_centre_decides(is_island):
    radius = Fraction(6, 28) + Fraction(is_island, 10**400)
    settling = Settling(tent(6), radius, points=[(Fraction(1, 28),) * 6])
    assert [one.ball.center for one in findings_of(settling)] == ([(Fraction(1, 28),) * 6] if is_island else [])
    assert not settling.ledger.undecided
    settling.check(settling.records())


def test_a_centre_beyond_the_limits_is_undecided_but_not_after_a_mere_try(monkeypatch):
    monkeypatch.setattr(closing, "_MEASURING_STEPS", 0)
    ledger, point = Settling(tent(2), 0.2).ledger, (Fraction(1, 12),) * 2
    assert ledger.try_point(point, 1) is None and not ledger.undecided
    assert ledger.settle_point(point) is None and "too near R" in ledger.undecided[0]


def test_a_walk_beyond_the_limit_is_undecided(monkeypatch):
    monkeypatch.setattr(components, "_MOST_CELLS", 2)
    ledger = Settling(diamond(), 0.3, points=[(Fraction(0),) * 2]).ledger
    assert not ledger.islands and "2 cells" in ledger.undecided[0]


def test_a_convex_island_in_a_corner_of_many_inputs():
    settling = Settling(corner(13, HALF), 0.47, points=[(Fraction(1),) * 13])
    [finding] = findings_of(settling)
    assert finding.touches_domain_edge and finding.ball.radius == Fraction(13, 28)
    settling.check(settling.records())


def test_a_straight_path_settles_a_point_of_a_large_network():
    network = gaussian([6, 40, 40, 3], sx.Relu())
    points = [tuple(map(Fraction, row)) for row in np.random.default_rng(0).uniform(-1, 1, (5, 6))]
    settling = Settling(network, "4%", points=points)
    records = settling.records()
    assert not settling.ledger.islands and [(keys, len(ends)) for keys, ends in records[0]["paths"]] == [([], 2)] * 5
    settling.check(records)


def test_an_island_of_many_regions_is_enclosed():
    network, origin = diamond(1 / 64, size=9), (Fraction(0),) * 9
    settling = Settling(network, "4%")
    island = settling.ledger.try_point(origin, 1)
    assert isinstance(island.outline, Shell) and settling.ledger.try_point(origin, 1) is None
    finding = island_finding(island, settling.thresholds)
    assert finding.to_json()["regions"] is None and "regions not listed" in repr(finding)
    assert not finding.touches_domain_edge
    assert finding.ball.radius_bounds[0] <= Fraction(1, 64) <= finding.ball.radius_bounds[1]
    assert finding.contains([-0.01] + [0] * 8) and not finding.contains([-0.01] * 9)
    settling.points = [origin]
    assert settling.ledger.settle_point(origin) is None
    settling.check(settling.records())


def test_a_lone_class_of_many_regions_is_no_island():
    settling = Settling(diamond(20, size=12), 5, points=[(Fraction(0),) * 12])
    records = settling.records()
    assert not settling.ledger.islands and records[0] == {"others": [{"alone": True, "class": 1}]}
    settling.check(records)


def twin_peaks():
    """Class 1 where ||x| - 1/10| + |y| < 9/100: two diamonds, 1/50 apart."""
    return chain([[[1, 0, 0], [0, 1, 0]], [[1, 0, -0.1], [0, 1, 0]], [[-1, -1, 0.09]]], [sx.Abs(), sx.Abs()])


def test_a_shell_around_two_islands_gives_way_to_their_cells(shells_first, monkeypatch):
    monkeypatch.setattr("sdn_exact.islands.walks.shells._MARGINS", (2.0,))
    settling = Settling(twin_peaks(), 0.95, points=[(Fraction(1, 10), Fraction(0))])
    assert isinstance(settling.ledger.islands[0].outline, Shell)
    settling.points.append((Fraction(-1, 10), Fraction(0)))
    assert settling.ledger.settle_point(settling.points[1])
    assert sorted(one.ball.center[0] for one in findings_of(settling)) == [-0.1, 0.1]
    settling.check(settling.records())


def test_any_witness_of_an_island_can_be_stated():
    network = stored("hard/hidden_island")
    witnesses = [one.witness for one in sx.verify(network, None, "30%", 0, **QUIET).islands]
    settling = Settling(network, "30%", points=[*map(network.box().to_cube, witnesses)])
    for claim in ({"witnesses": witnesses[::-1]}, {"witnesses": witnesses[:1], "complete": False}):
        settling.check(settling.records(**claim), **claim)


def test_an_empty_cell_is_refuted():
    settling = Settling(diamond(), 0.3, [Subregion((1, 1, 0, 1, 1))])
    assert not settling.ledger.islands
    settling.check(settling.records())


@pytest.mark.parametrize("polls", [0, 5, 20, 60])
def test_a_stop_leaves_the_ledger_true(polls):
    network = twin_peaks()
    settling, left = Settling(network, 0.3), iter(range(polls))
    settling.cells = every_cell(network)

    def check():
        if next(left, None) is None:
            raise Stopped("Timed out.")

    with pytest.raises(Stopped), watching(check):
        for cell in settling.cells:
            settling.ledger.settle_cell(cell)
    for cell in settling.cells:
        settling.ledger.settle_cell(cell)
    assert len(settling.ledger.islands) == 2
    settling.check(settling.records())
