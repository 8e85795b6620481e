"""Rays join regions only where they touch, and leave the region components and their proofs as they are."""

import pickle

import numpy as np
import pytest

import sdn_exact as sx
from polygon_oracle import Oracle
from sdn_exact.geometry import witnesses
from sdn_exact.geometry.lp import ray_search, tasks
from sdn_exact.geometry.lp.outcomes import SpanningForest
from sdn_exact.geometry.region_sets import Extent, RegionSet
from small_networks import QUIET, gaussian, lifted, random_network


def links_by_rays(atlas):
    keys, links = atlas.keys, set()
    search = pickle.loads(pickle.dumps(ray_search.RaySearch(atlas.region_complex.forms, keys.shape[1])))
    assert isinstance(search, ray_search.RaySearch)
    for source in range(len(keys)):
        forest = SpanningForest(np.full(len(keys), -1), np.zeros(len(keys), bool), (source + 1) % len(keys), len(keys))
        links |= {
            (min(a, b), max(a, b)) for a, _, b in search.walk(keys, np.array([source]), keys, forest=forest).contacts
        }
    return links


def test_every_link_is_an_edge_even_with_ties():
    found = 0
    for seed in range(24):
        network = random_network(seed, gates=seed >= 18)
        links = links_by_rays(sx.regions(lifted(network, 1 + seed % 3), method="lp", **QUIET))
        assert links <= set(Oracle(network).edges)
        found += len(links)
    assert found > 300


@pytest.mark.parametrize(
    "network",
    [gaussian([6, 9, 9, 3], sx.Door(3)), gaussian([5, 4, 4, 4, 2], sx.Door(2)), gaussian([20, 6, 4, 3], sx.Door(2))],
)
def test_the_region_components_and_their_proof_stand(network, monkeypatch):
    plain = sx.regions(network, method="lp", edges=True, **QUIET)
    links = links_by_rays(plain)
    assert len(links) > len(plain) / 2 and links <= set(map(tuple, plain.edges().tolist()))
    monkeypatch.setattr(tasks, "_FEWEST_REGIONS_FOR_RAYS", 0)
    monkeypatch.setattr(ray_search, "_SOLVES_AN_INPUT", 0)
    atlas = sx.regions(network, method="lp", **QUIET)
    assert [*map(len, atlas.region_components())] == [*map(len, plain.region_components())]
    assert np.array_equal(atlas.region_complex.known.roots, plain.region_complex.known.roots)
    assert atlas.proof("region_components").check()


def test_compiled_searches_give_true_witnesses_and_edges_of_the_domain(monkeypatch):
    monkeypatch.setattr(witnesses, "_MOST_EXACT_BRANCHES", 0)
    atlas, touching = sx.regions(gaussian([2, 8, 8, 3], sx.Door(2)), method="lp", **QUIET), set()
    box = atlas.region_complex.forms.box
    for index, region in enumerate(atlas):
        one, bounds = RegionSet(atlas.region_complex, np.array([index])), region.bounding_box()
        assert one.contains(witnesses.inner_ball(next(one.problems()), box, box.half_widths).center)
        touches = one.touches_edge(Extent((1,) * 4, (1,) * 4))
        assert touches == (-1 in bounds.lower or 1 in bounds.upper)
        touching.add(touches)
    assert touching == {False, True}
