"""The geometry behind every picture, against exact evaluation and the atlas's own edges."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.views.marks import finding_marks
from sdn_exact.views.polygons import OUTSIDE, from_grid
from sdn_exact.views.scene import Axis, chosen_inputs, scene_of


def whole_scene(network, inputs=(0, 1), atlas=None):
    return scene_of(network, network.domain, inputs, 60, atlas)


def assert_is_a_map(scene, edges):
    polygons = scene.polygons
    assert polygons.areas.min() > -1e-12 and polygons.areas.sum() == pytest.approx(4)
    for cell in np.flatnonzero(polygons.areas > 1e-6):
        point = scene.window.from_cube([Fraction(u) for u in polygons.centers[cell, np.argsort(scene.inputs)]])
        assert scene.network.key_exact(point) == tuple(scene.region_complex.keys[scene.owners[cell]])
    lengths = np.linalg.norm(np.diff(polygons.points[polygons.segments], axis=1)[:, 0], axis=1)
    for cell, corners in enumerate(np.split(polygons.points, polygons.starts[1:-1])):
        perimeter = np.linalg.norm(corners - np.roll(corners, 1, axis=0), axis=1).sum()
        assert lengths[(polygons.sides == cell).any(1)].sum() == pytest.approx(perimeter, abs=1e-9)
    drawn = np.sort(scene.owners[polygons.sides[polygons.borders(scene.owners) & (lengths > 1e-9)]], axis=1)
    assert {*map(tuple, drawn.tolist())} == {*map(tuple, edges.tolist())}


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("activation", [sx.Door(2), sx.Relu()], ids=str)
def test_cells_tile_the_window_and_borders_are_the_graphs_edges(random_network, activation, whole):
    for seed in range(12):
        network = random_network(seed, [2, 6, 4, 3], activation, whole)
        assert_is_a_map(whole_scene(network, (seed % 2, 1 - seed % 2)), sx.regions(network).edges())


@pytest.mark.parametrize("name", ["coincident_doors", "coincident_relu", "corner_touch", "hidden_island", "seam"])
def test_degenerate_networks_are_mapped_alike_from_a_saved_atlas(hard, name, tmp_path):
    atlas = sx.regions(hard(name), edges=True)
    atlas.save(tmp_path / "atlas")
    for source in (atlas, sx.load_atlas(tmp_path / "atlas", atlas.network)):
        assert_is_a_map(whole_scene(atlas.network, atlas=source), atlas.edges())


def test_cuts_within_a_region_are_not_borders(coast):
    scene = whole_scene(coast.atlas.network, atlas=coast.atlas)
    inner = (scene.polygons.sides != OUTSIDE).all(1)
    assert len(scene.polygons) > coast.pieces
    assert 0 < scene.polygons.borders(scene.owners).sum() < inner.sum()


def test_one_input_gives_bands(diamonds):
    scene = whole_scene(diamonds([[0.25]], 0.125), (0,))
    polygons = scene.polygons
    borders = polygons.points[polygons.segments[polygons.borders(scene.labels)]]
    assert sorted(borders[:, 0, 0]) == [-0.75, -0.25] and (abs(borders[:, :, 1]) == 1).all()
    assert polygons.areas[scene.labels == 1].sum() == 1


def test_a_grid_becomes_runs():
    polygons, labels = from_grid(np.array([[0, 0, 1, 1], [1, 1, 1, 0]]))
    assert labels.tolist() == [0, 1, 1, 0] and polygons.areas.tolist() == [1, 1, 1.5, 0.5]
    assert polygons.centers[3].tolist() == [0.75, 0.5]


@pytest.mark.parametrize("power", [6, 20, 60, 300])
def test_an_island_of_any_size_fills_its_close_up(diamonds, power):
    report = sx.verify(diamonds([[0.25, 0.5]], 2.0**-power))
    [mark], network = finding_marks(report.islands), report.atlas.network
    close = scene_of(network, mark.close_up(whole_scene(network)), (0, 1), 60)
    # The window is 5/4 of the ball's side, and a diamond fills half its ball.
    assert close.polygons.areas[mark.cells(close)].sum() / 4 == pytest.approx(0.32)
    assert set(mark.cells(close)) == set(np.flatnonzero(close.labels == 1))


def test_a_sliver_is_stretched_until_it_shows(hard):
    network = hard("hairline_gap")
    mark = finding_marks(sx.verify(network).findings)[0]
    close = scene_of(network, mark.close_up(whole_scene(network)), (0, 1), 60)
    assert close.polygons.areas[mark.cells(close)].sum() / 4 == pytest.approx(0.2, rel=0.05)


def test_a_slanting_sliver_is_shown_in_part():
    network = sx.Network.chain([[[1, -1]], [[-1]]], [[0], [2.0**-50]], [sx.Abs()], domain=sx.Box(0, 1))
    mark = finding_marks(sx.verify(network).findings)[0]
    close = scene_of(network, mark.close_up(whole_scene(network)), (0, 1), 60)
    assert 0.05 < close.polygons.areas[mark.cells(close)].sum() / 4 < 0.2


def test_only_the_findings_own_piece_of_a_region_is_marked(coast):
    pond, fresh = coast.findings[0], whole_scene(coast.atlas.network)
    cells = finding_marks([pond])[0].cells(fresh)
    assert fresh.polygons.areas[cells].sum() / 4 == pytest.approx(float(pond.ball.volume))
    assert (fresh.owners == pond.regions[0].index).sum() > len(cells)


def test_a_slice_takes_the_inputs_that_matter():
    network = sx.Network.chain([[[0, 1, 1e-3, 0, -1]]], [[0]], [], domain=sx.Box(-1, 1))
    assert chosen_inputs(network, network.domain, network.point([0, 0.2, 0.9, 0, 0])) == (1, 4)


def test_ticks_count_from_an_origin_only_where_digits_would_run_out():
    assert Axis("x", Fraction(3), Fraction(2)).ends == (1, 5)
    fine = Axis("x", Fraction(-1, 4), Fraction(1, 2**60))
    assert (fine.title, fine.ends) == ("x + 0.25", (-(2.0**-60), 2.0**-60))
    assert Axis("x", Fraction("0.25000000000000000001"), Fraction(1, 10**25)).title == "x − 0.25000000000000000001"
    beyond = Axis("x", Fraction(0), Fraction(1, 10**400))
    assert (beyond.title, beyond.ends) == ("(x) / 1e-400", (-1, 1))
