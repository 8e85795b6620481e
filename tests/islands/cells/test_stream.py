"""The cell stream against exact polygon clipping, hand-worked networks and its own checker."""

from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

import sdn_exact as sx
from cell_streams import answered, checked, new_stream, proved_cells, question_about
from polygon_oracle import SQUARE, Oracle, clip, moments
from sdn_exact.errors import Stopped
from sdn_exact.geometry.problems import region_problem
from sdn_exact.obligations.patterns import PatternSystems
from sdn_exact.obligations.questions import Window
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.literals import sign_of
from small_networks import DATA, chain, diamond, gaussian, lifted, random_network, stored

HARD = sorted(path.stem for path in (DATA / "hard").iterdir() if not path.stem.endswith("_8d"))


def area(polygon, lines):
    polygon = reduce(lambda left, line: left and clip(left, line), lines, polygon)
    return moments(polygon)[0] if polygon else 0


def lines_of(cell, forms):
    """Return the cell's rows and the region's own, as lines that are positive inside."""
    system = cell.system(PatternSystems(forms))
    return [tuple(sign_of(code) * entry for entry in system.forms[code >> 1][0]) for code in system.rows]


def width(oracle, piece):
    corners = np.array([corner for i in piece for corner in oracle.polygons[i]])
    return max(corners.max(0) - corners.min(0))


def pieces_with(cells, oracle, forms):
    """Return the pieces that hold a cell. All of each cell must lie in one piece of its own region."""
    held = []
    for cell in cells:
        lines, keys = lines_of(cell, forms), oracle.cell_keys
        met = {i for i, polygon in enumerate(oracle.polygons) if keys[i] == cell.key and area(polygon, lines)}
        assert sum(area(oracle.polygons[i], lines) for i in met) == area(SQUARE, lines) > 0
        [piece] = [piece for piece in oracle.pieces if piece & met]
        held.append(piece)
    return held


def assert_narrow_pieces_hold_cells(network, radius, budget=None):
    oracle, question = Oracle(network), question_about(network, radius)
    held = pieces_with(proved_cells(question, budget), oracle, question.systems.forms)
    assert all(piece in held for piece in oracle.pieces if width(oracle, piece) < 2 * Fraction(radius))


def assert_islands_hold_cells(network, radius):
    """Return the number of islands."""
    question = question_about(network, radius)
    forms, report = question.systems.forms, sx.verify(network, radius=radius, ratio=0, progress=False)
    problems = (region_problem(forms, cell.key).assuming(cell.rows) for cell in proved_cells(question))
    points = [forms.box.from_cube(ClauseSearch(problem).decide().coordinates) for problem in problems]
    assert report.complete and all(any(map(island.contains, points)) for island in report.findings)
    return len(report.findings)


@pytest.mark.parametrize("seed", range(40))
def test_every_narrow_piece_holds_a_cell(seed):
    network = random_network(seed, gates=seed % 7 == 0)
    assert_narrow_pieces_hold_cells(network, ["0.1", "0.3", "0.7"][seed % 3], budget=[None, 2][seed // 2 % 2])


@pytest.mark.parametrize("group_size", [2, 3])
def test_every_narrow_piece_of_a_door_network_holds_a_cell(group_size):
    assert_narrow_pieces_hold_cells(gaussian([2, 12, 6, 3], sx.Door(group_size)), "0.15", budget=3)


@pytest.mark.parametrize("name", HARD)
def test_degenerate_networks(name):
    network = stored(f"hard/{name}")
    layers = [stage.affine.matrix.fractions() for stage in network.stages]
    layers[0] = network.box(None).on_cube(network.stages[0].affine.matrix).fractions()
    on_square = chain(layers, [layer.activation for layer in network.layers], argmin=network.argmin)
    assert_narrow_pieces_hold_cells(on_square, "0.3")
    proved_cells(question_about(stored(f"hard/{name}_8d"), "15%"))


@pytest.mark.parametrize("scale", [Fraction(1, 2**1100), Fraction(2**1100)])
def test_weights_beyond_floats(scale):
    layers = [stage.affine.matrix.fractions() * scale for stage in gaussian([2, 6, 2], sx.Door(2)).stages]
    assert_narrow_pieces_hold_cells(chain(layers, [sx.Door(2)]), "0.3")


def test_a_sliver_of_a_region_that_floats_cannot_see_is_returned():
    # Both doors are absent only where x and y are between 0 and 2^-70.
    thin = Fraction(1, 2**70)
    first = [[1, 0, 0], [1, 0, -thin], [0, 1, 0], [0, 1, -thin]]
    network = chain([first, [[0, 0, 0, 0, 1]]], [sx.Door(2)])
    assert [cell.key for cell in proved_cells(question_about(network, "0.01"))].count((2, 2, 1)) == 1
    assert_narrow_pieces_hold_cells(network, "0.01")


@pytest.mark.parametrize(("radius", "count"), [(0, 0), ("0.06", 0), ("0.063", 4), ("3.1%", 0), ("3.2%", 4)])
def test_the_quarters_of_a_diamond_are_narrow_above_half_their_width(radius, count):
    assert len(proved_cells(question_about(diamond(), radius, label=1))) == count


def test_an_absolute_radius_is_measured_in_the_inputs():
    domain = sx.Box([-1, -1, "0.0625"], [100, 1, "0.0625"])
    counts = [len(proved_cells(question_about(diamond(size=3), r, 1, domain=domain))) for r in ("0.03", "0.032")]
    assert counts == [0, 4]


def test_a_radius_beyond_the_domain_leaves_every_region():
    network = gaussian([3, 6, 6, 2], sx.Door(2))
    keys = {cell.key for cell in proved_cells(question_about(network, "1e400"))}
    assert len(keys) == len(sx.regions(network, progress=False))


@pytest.mark.parametrize("seed", range(16))
def test_a_window_keeps_the_narrow_pieces_that_meet_it(seed):
    network = random_network(seed) if seed % 4 else gaussian([2, 8, 5, 2], sx.Relu(), seed)
    lower = tuple(Fraction(int(n), 3) for n in np.random.default_rng(seed).integers(-3, 2, 2))
    upper = tuple(low + Fraction(2, 3) for low in lower)
    sides = [(1, 0, -lower[0]), (0, 1, -lower[1]), (-1, 0, upper[0]), (0, -1, upper[1])]
    oracle, question = Oracle(network), question_about(network, "0.5", seed % 2, Window(lower, upper))
    inside = {i for i, polygon in enumerate(oracle.polygons) if area(polygon, sides)}
    wanted = {i for i in inside if oracle.cell_keys[i][-1] == seed % 2}
    cells = proved_cells(question)
    held = pieces_with(cells, oracle, question.systems.forms)
    assert all(piece in held for piece in oracle.pieces if piece & wanted and width(oracle, piece) < 1)
    assert {cell.key for cell in cells} <= {oracle.cell_keys[i] for i in wanted}


def test_width_is_that_of_the_whole_cell_however_small_the_window():
    window = Window((Fraction(0), Fraction(0)), (Fraction(1, 2**80), Fraction(1, 2**80)))
    assert [len(proved_cells(question_about(diamond(), radius, 1, window))) for radius in ("0.06", "0.07")] == [0, 1]


def test_copies_of_each_input_make_every_thick_cell_wide():
    network = gaussian([2, 8, 6, 3], sx.Door(2))
    narrow, still_narrow = (len(proved_cells(question_about(one, "0.05"))) for one in (network, lifted(network, 4)))
    assert still_narrow < narrow / 4


@pytest.mark.parametrize("seed", range(12))
def test_every_island_that_listing_finds_holds_a_cell(seed):
    assert_islands_hold_cells(random_network(seed, 3) if seed % 3 else gaussian([3, 6, 6, 3], sx.Door(2), seed), "0.5")


def test_long_covers_are_packed():
    question = question_about(gaussian([7, 12, 2], sx.Door(3)), "4%")
    cells, records = answered(question)
    assert any(isinstance(entry["points"], dict) for record in records for entry in record.get("covers", []))
    assert checked(question, records) == cells


def test_workers_change_neither_the_cells_nor_the_proof():
    question = question_about(gaussian([4, 8, 8, 2], sx.Door(2)), "0.2")
    cells, records = answered(question, budget=16)
    assert answered(question, budget=16, workers=3) == (cells, records)
    assert cells and checked(question, records, workers=2) == cells


def test_a_cluster_gives_the_same_proof():
    distributed = pytest.importorskip("distributed")
    question = question_about(gaussian([3, 6, 6, 2], sx.Door(2)), "0.2")
    with distributed.Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        assert answered(question, budget=64, scheduler=client) == answered(question, budget=64)


def test_a_stopped_stream_can_go_on():
    question = question_about(gaussian([4, 8, 8, 2], sx.Door(2)), "0.2")
    cells, records = answered(question, budget=16)
    stream, shares = new_stream(question, budget=16), []
    with pytest.raises(Stopped):
        for _ in stream.run():
            shares.append(stream.cleared)
            if len(shares) == 60:
                stream._work.timeout = 1e-9
    assert shares == sorted(shares) and 0 < stream.cleared < 1
    stream._work.timeout = None
    [*stream.run()]
    assert stream.cells == cells and checked(question, [*stream.records()]) == checked(question, records)
