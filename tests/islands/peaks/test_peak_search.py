"""The search over peaks, against the components that listing finds."""

import json
from collections import deque
from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.checker.peaks import check_low_peaks
from sdn_exact.checker.stream import RecordReader
from sdn_exact.errors import OverLimit
from sdn_exact.islands.peaks.forecast import estimated_seconds
from sdn_exact.islands.peaks.search import PeakSearch
from sdn_exact.model.forms import Forms
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.obligations.questions import LowPeaks
from sdn_exact.runtime.work import Work
from small_networks import QUIET, chain, diamond, gaussian, lifted, random_network

EVERY_PEAK = Thresholds.read("100%", 0)  # No component is 2R wide, so each must hold a site.


def searched(network, label, thresholds, workers=1, keeps_evidence=True):
    search = PeakSearch(Forms(network, network.box()), thresholds, label, Work(workers, **QUIET), keeps_evidence)
    deque(search.run(), maxlen=0)
    return search


def checked_sites(network, label, thresholds):
    search = searched(network, label, thresholds)
    reader = RecordReader(json.loads(json.dumps([*search.records()])))
    sites = check_low_peaks(LowPeaks(search.forms, thresholds, label), reader)
    assert reader.is_exhausted
    assert sites == search.sites
    return sites


def keys_at(network, sites, label):
    """Return the keys of the regions of a class that the sites lead to."""
    box, keys = network.box(), set(sites.regions)
    around = [[[u + Fraction(side, 2**40) for u in point] for side in (-1, 1)] for point in sites.points]
    for lower, upper in around + sites.windows:
        window = sx.Box(*(box.from_cube([min(max(u, -1), 1) for u in corner]) for corner in (lower, upper)))
        keys |= {region.key for region in sx.regions(network, window, **QUIET)}
    return {key for key in keys if key[-1] == label}


def assert_each_component_has_a_site(network):
    components = sx.verify(network, ratio=0, radius=0, method="lp", **QUIET).components
    for label in {component.label for component in components} if len(components) > 1 else ():
        keys = keys_at(network, checked_sites(network, label, EVERY_PEAK), label)
        for component in components:
            assert component.label != label or keys & {region.key for region in component.regions}


@pytest.mark.parametrize("seed", [seed for seed in range(120) if random_network(seed).continuous])
def test_every_component_of_a_random_network_holds_a_site(seed):
    assert_each_component_has_a_site(random_network(seed))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("widths", [(3, 7, 5, 3), (8, 4, 3, 3)])
def test_every_component_holds_a_site_where_gates_are_cut(widths, seed):
    assert_each_component_has_a_site(gaussian(widths, sx.Abs() if seed % 2 else sx.Relu(), seed))


def test_a_low_peak_is_a_site_and_a_high_one_is_not():
    thresholds = Thresholds.read("4%", 0)
    sites = checked_sites(diamond(0.125), 1, thresholds)
    assert len(keys_at(diamond(0.125), sites, 1)) >= 1
    # The slope is 1, so a peak above 2R = 0.16 has a long enough segment about it.
    assert not any(checked_sites(diamond(0.17), 1, thresholds))


def test_a_plateau_in_many_inputs_is_named_by_its_regions():
    plateau = lifted(chain([[[1, 1, -0.5], [-1, 1, -0.5]], [[-8, -8, 0.01]]], [sx.Relu()]), 5)
    sites = checked_sites(plateau, 1, Thresholds.read("4%", 0))
    assert sites.regions
    assert not sites.windows


def test_a_class_that_is_plainly_absent_or_everywhere_needs_no_search():
    tied = chain([[[1, 0]], [[1, 0], [1, 0]]], [sx.Relu()])
    assert [[*searched(tied, label, EVERY_PEAK).records()] for label in (0, 1)] == [[{"peaks": 0}], [{"peaks": 1}]]


def test_evidence_that_was_not_kept_is_made_again():
    network = gaussian((4, 24, 12, 3), sx.Relu())
    kept, lost = (searched(network, 0, EVERY_PEAK, keeps_evidence=keeps) for keeps in (True, False))
    assert [*lost.records()] == [*kept.records()]


def test_threads_give_a_proof_that_is_accepted():
    network, thresholds = gaussian((4, 24, 16, 2), sx.Relu()), Thresholds.read("4%", 0)
    search = searched(network, 0, thresholds, workers=2)
    assert check_low_peaks(LowPeaks(search.forms, thresholds, 0), RecordReader(search.records())) == search.sites


def test_the_cleared_share_rises_and_is_one_only_at_the_end():
    network = gaussian((5, 32, 16, 2), sx.Relu(), seed=1)
    search = PeakSearch(Forms(network, network.box()), Thresholds.read("4%", 0), 0, Work(1, **QUIET), False)
    shares = [search.cleared, *(search.cleared for _ in search.run())]
    assert len(shares) > 3
    assert shares == sorted(shares)
    assert (shares[0], shares.count(1.0), shares[-1]) == (0, 1, 1)


def test_a_network_beyond_the_limit_is_refused_and_has_no_forecast():
    network = chain([np.random.default_rng(0).normal(size=(4200, 3)), np.ones((1, 4201))], [sx.Relu()])
    with pytest.raises(OverLimit, match="4,096"):
        searched(network, 1, EVERY_PEAK)
    assert estimated_seconds(Forms(network, network.box()), EVERY_PEAK) is None


def test_the_forecast_tells_a_small_search_from_a_hopeless_one():
    small, large = (gaussian(widths, sx.Relu()) for widths in ((3, 16, 2), (14, 24, 24, 2)))
    seconds = [estimated_seconds(Forms(one, one.box()), Thresholds.read("4%", 0)) for one in (small, large)]
    assert seconds[0] < 0.1 < 100 < seconds[1]


def test_a_tree_that_is_wide_when_the_time_is_up_has_no_forecast(monkeypatch):
    monkeypatch.setattr("sdn_exact.islands.peaks.forecast._NANOSECONDS", 3e8)
    network = gaussian((14, 24, 24, 2), sx.Relu())
    monkeypatch.setattr("sdn_exact.islands.peaks.forecast._MOST_WAITING", 10)
    assert estimated_seconds(Forms(network, network.box()), Thresholds.read("4%", 0)) is None
