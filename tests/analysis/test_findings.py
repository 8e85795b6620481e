"""Verdicts and findings, by hand."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from small_networks import QUIET, chain, diamond, stored


def test_an_island_needs_a_radius_strictly_below_the_threshold():
    assert sx.verify(diamond(), radius="0.125", ratio=0).verdict == "robust"
    [island] = sx.verify(diamond(), radius=Fraction(1, 8) + Fraction(1, 2**80), ratio=0).findings
    assert (island.kind, island.label, island.touches_domain_edge, len(island.regions)) == ("island", 1, False, 4)
    assert (island.ball.volume, island.ball.center, island.ball.radius) == (Fraction(1, 32), (0, 0), Fraction(1, 8))
    assert island.contains([0.06, 0.06]) and not island.contains([0.0625, 0.0625])
    assert sum(map(abs, island.witness)) + 2 * island.depth <= Fraction(1, 8) < 5 * island.depth
    assert 0 < island.pair.distance < 0.01
    assert (abs(island.sample(50)).sum(1) < 0.125).sum() == 50
    assert island.proof().check()


def test_a_protrusion_needs_a_share_strictly_below_the_threshold():
    strip = chain([[[1, 0, 0], [-1, 0, 0]], [[-1, -1, 0.125]]], [sx.Relu()])
    # Each half of the strip |x| < 1/8 has radius 1; its ball is clipped to a width of 31/16, of which 1/4 is the strip.
    assert sx.verify(strip, radius=0, ratio=Fraction(4, 31)).verdict == "robust"
    findings = sx.verify(strip, radius=0, ratio=Fraction(4, 31) + Fraction(1, 2**80)).findings
    assert [(one.kind, one.share, one.touches_domain_edge) for one in findings] == [
        ("protrusion", Fraction(4, 31), True)
    ] * 2
    assert findings[0].proof().check()


def test_a_percentage_scales_each_axis_to_its_width():
    network = chain(
        [[[1, 0, 0], [-1, 0, 0], [0, Fraction(1, 1000), 0], [0, Fraction(-1, 1000), 0]], [[-1] * 4 + [0.125]]],
        [sx.Relu()],
        sx.Box([-1, -1000], [1, 1000]),
    )
    assert [sx.verify(network, radius=radius, ratio=0).verdict for radius in ("6.25%", "6.26%", 100, 126)] == [
        "robust",
        "not_robust",
    ] * 2
    ball = sx.verify(network, radius="7%").findings[0].ball
    assert (ball.radius, ball.size) == (125, Fraction(1, 16))


def test_a_component_that_fills_the_domain_is_no_island():
    assert sx.verify(diamond(), sx.Box(-0.01, 0.01), radius=5).verdict == "robust"


def test_enclosed_islands_rank_first():
    cut = sx.verify(diamond(), sx.Box([0, -1], 1), radius="0.2", ratio=0).findings
    assert [one.touches_domain_edge for one in cut] == [True]
    edges = [
        one.touches_domain_edge for one in sx.verify(stored("hard/hidden_island"), radius="0.25", ratio=0).findings
    ]
    assert edges == sorted(edges) and len(set(edges)) == 2


def test_slices_keep_their_fixed_inputs():
    report = sx.verify(diamond(size=3), sx.Box([-1, "0.025", -1], [1, "0.025", 1]), radius="0.2")
    assert report.findings[0].ball.center == (0, Fraction(1, 40), 0) and report.findings[0].ball.radius == Fraction(
        1, 10
    )
    assert "a slice with 1 input fixed" in repr(report)


def test_rounding_that_changes_a_class_is_reported():
    [needle] = sx.verify(stored("hard/needle"), radius="0.1").findings
    assert needle.rounding_changes_class and "rounding" in repr(needle)
    assert needle.pair.distance < 4 * needle.ball.radius
    assert not sx.verify(diamond(), radius="0.2").findings[0].rounding_changes_class


@pytest.mark.parametrize("method", ["lp", "vertices"])
def test_many_inputs_give_proved_bounds_and_honest_verdicts(method):
    def run(radius, ratio=0):
        return sx.verify(diamond(size=5), None, radius, ratio, method=method, limits=sx.Limits(estimates=2), **QUIET)

    # The box is 1/4 wide, so the radius is known to lie in [1/8, 1/4].
    reports = [run("0.125"), run("0.2"), run("0.25"), run("0.2500001"), run("0.1", "0.2")]
    assert [report.verdict for report in reports] == ["robust", "undecided", "undecided", "not_robust", "undecided"]
    assert reports[0].proof().check() and reports[3].proof().check()
    ball = reports[3].findings[0].ball
    assert ball.radius is None and ball.radius_bounds[0] <= Fraction(1, 8) <= ball.radius_bounds[1]


def test_estimates_are_near_the_truth_and_labelled(monkeypatch):
    from sdn_exact.analysis.bounded_findings import estimate
    from sdn_exact.geometry.region_sets import RegionSet
    from sdn_exact.model.thresholds import Thresholds

    # Class 1 is the corner simplex Σx < 1 of [0, 1]^5, with its centre at 1/6 and a share of 1/120.
    atlas, thresholds = sx.regions(chain([[[-1] * 5 + [1]]], [], sx.Box(0, 1))), Thresholds.read(0, "0.2")
    region_set = RegionSet(atlas.region_complex, np.array([1]))
    ball, (low, high) = estimate(region_set, region_set.extent(atlas.domain.half_widths), thresholds)
    assert ball.basis == "estimated" and ball.center == pytest.approx([1 / 6] * 5, abs=2 * ball.center_error)
    assert low < 1 / 120 < high
    monkeypatch.setattr("sdn_exact.analysis.effort.Effort.takes", lambda *_: False)
    report = sx.verify(atlas, radius=0)
    assert ([one.evidence for one in report.findings], report.verdict) == (["estimated"], "undecided")


def test_stages_stop_where_asked():
    counts = [sx.verify(diamond(), stop_after=stage).counts for stage in ("regions", "region-components", "pieces")]
    assert [(one["regions"], one["region_components"], one["pieces"]) for one in counts] == [
        (8, None, None),
        (8, 2, None),
        (8, 2, 8),
    ]
    assert len(sx.verify(diamond(), radius="0.3", stop_after="region-components").islands) == 1


def test_the_example_has_an_enclosed_island():
    finding = sx.verify(sx.example()).findings[0]
    assert (finding.kind, finding.touches_domain_edge) == ("island", False)


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"radius": -1}, "radius"),
        ({"radius": "x%"}, "radius"),
        ({"ratio": 2}, "ratio"),
        ({"method": "magic"}, "method"),
        ({"stop_after": "tea"}, "stage"),
        ({"workers": 0}, "workers"),
        ({"timeout": -1}, "timeout"),
        ({"domain": sx.Box(0, 0)}, "fixed"),
        ({"domain": (0, 1)}, "Box"),
        ({"domain": sx.Box([0] * 3, 1)}, "inputs"),
    ],
)
def test_bad_settings_name_their_cause(settings, word):
    with pytest.raises(sx.InputError, match=word):
        sx.verify(diamond(), **settings)


def test_many_samples_fill_a_finding():
    [island] = sx.verify(diamond(), radius="0.2", ratio=0).findings
    distances = abs(island.sample(400)).sum(1)
    assert distances.max() < 0.125 and 0.15 < (distances < 0.0625).mean() < 0.35  # The inner diamond is a quarter.
