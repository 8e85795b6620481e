import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

import sdn_exact as sx
from sdn_exact.cli.main import main
from sdn_exact.views.graphs import layout
from sdn_exact.views.style import class_color


def words(figure):
    return " ".join(text.get_text() for text in figure.findobj(Text))


def classes_shown(figure, points, classes=2, panel=0):
    """Read the picture's colours at points of a panel; -1 where a line or a label covers the class."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    across, up = figure.axes[panel].transData.transform(points).astype(int).T
    colors = np.asarray(canvas.buffer_rgba())[::-1][up, across, :3]
    errors = abs(colors[:, None] / 255 - [to_rgb(class_color(label)) for label in range(classes)]).max(2)
    return np.where(errors.min(1) < 0.01, errors.argmin(1), -1)


def assert_shows(figure, points, expected, classes=2):
    shown = classes_shown(figure, points, classes)
    assert len(set(expected)) > 1 and (shown >= 0).mean() > 0.7
    assert (shown == expected)[shown >= 0].mean() > 0.995


def test_the_colours_are_the_networks_classes_in_the_inputs_units(random_network):
    network, box = random_network(1, [2, 8, 8, 3], sx.Door(2)), sx.Box([-3, 0.5], [2, 4])
    points = np.random.default_rng(0).uniform([-3, 0.5], [2, 4], (2000, 2))
    assert_shows(network.plot(domain=box), points, network.classify(points), 3)
    assert_shows(network.plot(domain=box, inputs=(1, 0)), points[:, ::-1], network.classify(points), 3)


@pytest.mark.parametrize("timeout, said", [(None, "An exact two-input slice"), (1e-9, "an estimate from a grid")])
def test_a_slice_passes_through_the_given_input(random_network, timeout, said):
    network, through = random_network(2, [4, 8, 3], sx.Relu()), [0.5, 0, -0.25, 0]
    points = np.tile(through, (2000, 1))
    points[:, [3, 1]] = np.random.default_rng(0).uniform(-1, 1, (2000, 2))
    figure = network.plot(inputs=("x3", "x1"), through=through, timeout=timeout)
    assert_shows(figure, points[:, [3, 1]], network.classify(points), 3)
    assert said in words(figure) and "x2 = -0.25" in words(figure)


def test_a_report_has_its_verdict_and_a_close_up_of_each_finding(coast):
    figure = coast.plot()
    assert len(figure.axes) == 5
    for said in ("NOT ROBUST at R = 4%, r = 0.2: 3 islands, 1 protrusion", "radius 0.272%", "limiting ball"):
        assert said in words(figure)
    assert "slice" not in words(figure) and len(coast.plot(close_ups=0).axes) == 1


def test_a_needle_can_be_seen(hard):
    figure = sx.verify(hard("needle")).plot()
    inside = np.random.default_rng(0).uniform(-0.35, 0.35, (200, 2))
    assert set(classes_shown(figure, inside, panel=1)) - {-1} == {1}
    assert classes_shown(figure, [[0.6, 0.6]], panel=1) == [0]


def test_findings_off_the_top_findings_slice_get_their_own(diamonds):
    figure = sx.verify(diamonds([[0.25, 0.25, 0.25], [0.75, 0.75, 0.75]], 1 / 32)).plot()
    assert "slice through the witness of finding 1" in words(figure)
    assert words(figure).count("of its own slice") == 1


def test_with_one_input_the_outputs_are_drawn_too(diamonds):
    figure = sx.verify(diamonds([[0.25]], 1 / 32)).plot()
    across, up = figure.axes[1].lines[0].get_data()
    assert np.nanmax(up) == pytest.approx(1 / 32) and across[np.nanargmax(up)] == 0.25


def test_a_domain_with_fixed_inputs_is_said_to_be_a_slice():
    assert "a slice: east (across) varies, with north = 0.5" in words(
        sx.example().plot(domain=sx.Box([0, 0.5], [1, 0.5]))
    )


def test_an_unfinished_search_is_still_drawn():
    figure = sx.verify(sx.example(), timeout=1e-9).plot()
    assert "Islands undecided" in words(figure) and "did not finish" in words(figure)
    assert classes_shown(figure, [[0.1, 0.1], [0.2, 0.9]]).tolist() == [1, 0]


def test_an_atlas_by_lp_is_marked_like_one_by_vertices(hard):
    network = hard("hidden_island")
    assert "island of class 1" in words(sx.verify(network, method="lp").plot())


def test_data_may_be_an_array_a_frame_or_a_file(tmp_path):
    frame = pd.DataFrame({"North": [0.25, 0.5, 7], "Label": ["land", "SEA", "sea"], "east": [0.75, 0.125, 0.5]})
    frame.to_csv(tmp_path / "data.csv", sep=";", index=False)
    array = {"data": frame[["east", "North"]].to_numpy(), "labels": [1, 0, 0]}
    for settings in ({"data": frame}, {"data": tmp_path / "data.csv"}, array):
        figure = sx.example().plot(**settings)
        axes = figure.axes[0]
        drawn = [(line.get_transform() - axes.transData).transform(line.get_xydata()).tolist() for line in axes.lines]
        assert drawn == [[[0.125, 0.5]], [[0.75, 0.25]]] and "data: land" in words(figure)


def test_a_row_on_a_decimal_bound_is_inside(random_network):
    network = random_network(0, [3, 4, 2], sx.Relu()).replace(domain=sx.Box(0, "0.1", names="abc"))
    figure = network.plot(inputs="a,b", through=pd.Series({"label": "x", "C": 0.1, "b": 0.0, "a": 0.05}))
    assert "c = 0.1" in words(figure)


def test_the_graph_lies_on_a_map_or_stands_alone(coast, random_network):
    assert "edge between classes" in words(coast.atlas.plot(graph=True))
    atlas = sx.regions(random_network(0, [3, 5, 2], sx.Relu()))
    figure = atlas.plot(graph=True)
    assert sum(len(line.get_xdata()) for line in figure.axes[0].lines) == len(atlas)
    assert sum(len(patch.get_path().vertices) for patch in figure.axes[0].patches) == 2 * len(atlas.edges())


def test_a_large_graphs_layout_keeps_neighbours_near():
    grid = np.arange(900).reshape(30, 30)
    edges = np.vstack([np.column_stack([side[:-1].ravel(), side[1:].ravel()]) for side in (grid, grid.T)])
    places = layout(900, edges)
    assert np.linalg.norm(places[edges[:, 0]] - places[edges[:, 1]], axis=1).mean() < 0.1
    assert np.ptp(places, axis=0) == pytest.approx([2, 2])


def test_it_can_draw_on_the_users_axes(coast):
    figure = Figure()
    assert coast.plot(ax=figure.subplots(1, 2)[1]) is figure
    assert figure.axes[1].get_xlabel() == "east" and not figure.axes[0].patches


@pytest.mark.parametrize("suffix", [".svg", ".pdf", ".PNG", ".jpg"])
def test_names_stay_text(awkward, tmp_path, suffix):
    path = tmp_path / f"map{suffix}"
    figure = awkward.plot(path)
    named = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert "_hidden & $x^$" in words(figure.legends[0]) and not any(text.get_parse_math() for text in named)
    assert [*tmp_path.iterdir()] == [path]
    if suffix == ".svg":
        assert ElementTree.parse(path).find(".//*[@id='injected']") is None


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"inputs": (0, 0)}, "two different"),
        ({"inputs": ("east", "up")}, "no input 'up'"),
        ({"through": [2, 2]}, "outside the domain"),
        ({"through": [0.5]}, "1 coordinates"),
        ({"domain": sx.Box(0, 2)}, "reaches outside"),
        ({"domain": sx.Box(0.5, 0.5)}, "Every input is fixed"),
        ({"domain": sx.Box([0, 0], [1, 0]), "inputs": (0, 1)}, "north is fixed"),
        ({"data": np.zeros((3, 5))}, "2 columns"),
        ({"data": np.zeros((3, 2)), "labels": [0]}, "one label for each"),
        ({"data": np.zeros((1, 2)), "labels": ["ice"]}, "no class 'ice'"),
        ({"data": pd.DataFrame({"a": [1.0]})}, "no column called 'east'"),
        ({"close_ups": -1}, "whole number"),
        ({"timeout": -1}, "positive"),
        ({"colour": "red"}, "no setting 'colour'"),
        ({"path": "map.bmp"}, r"\.png"),
        ({"path": "no/such/folder/map.png"}, "folder"),
    ],
)
def test_bad_settings_name_their_cause(coast, settings, message):
    with pytest.raises(sx.InputError, match=message):
        coast.plot(**settings)


def test_the_command_refuses_a_bad_name_before_it_searches(tmp_path, capsys):
    assert main(["demo", "--plot", str(tmp_path / "map.txt")]) == 2
    assert not capsys.readouterr().out and not [*tmp_path.iterdir()]


def test_only_a_picture_loads_matplotlib_and_it_chooses_no_backend(tmp_path):
    script = """
import sys
from sdn_exact.cli.main import main
assert main(["demo", "--html", "page.html"]) == 0
assert not {"matplotlib", "pandas", "torch"} & sys.modules.keys()
import matplotlib
before = dict(dict.items(matplotlib.rcParams))
assert main(["demo", "--plot", "map.png"]) == 0
assert not {"matplotlib.pyplot", "pandas", "torch"} & sys.modules.keys()
assert dict(dict.items(matplotlib.rcParams)) == before
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, capture_output=True)
    assert Image.open(tmp_path / "map.png").width > 1000


# Linear RGB as seen without red, green or blue cones, in the model of Machado, Oliveira and Fernandes.
@pytest.mark.parametrize(
    "sight",
    [
        np.eye(3),
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ],
)
def test_colour_blind_readers_can_tell_ten_classes_apart(sight):
    linear = ((np.array([to_rgb(class_color(label)) for label in range(10)]) + 0.055) / 1.055) ** 2.4
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(to_xyz @ np.clip(sight @ linear.T, 0, 1))
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    distances = np.linalg.norm(lab[:, None] - lab, axis=2)
    assert distances[0, 1] > 40 and distances[np.triu_indices(10, 1)].min() > 12
