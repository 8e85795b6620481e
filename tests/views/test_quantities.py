"""Tables, displays and pictures of ranges, shares and comparisons."""

from fractions import Fraction

import numpy as np
import pytest
from matplotlib.figure import Figure

import sdn_exact as sx
from sdn_exact.errors import OptionError
from tests.small_networks import chain
from tests.views.test_displays import shown

NAMES = ("$\\nosuch{$", "</script><b id='injected'>")
# Class 1 where x0 / 3 + x1 > 1 / 3: all but a triangle of area 1 / 6.
NET = chain(
    [[[0, 0, 0], [Fraction(1, 3), 1, Fraction(-1, 3)]]],
    [],
    sx.Box([0, 0], 1, NAMES),
    class_names=("_hidden & $x^$", "<img id=injected src=x>"),
    name="<i id=injected>$\\bad$",
)
SHIFTED = chain([[[0, 0, 0], [Fraction(1, 3), 2, Fraction(-1, 3)]]], [], sx.Box([0, 0], 1))


@pytest.fixture(scope="module")
def share():
    return sx.share(NET, 1, workers=1)


def sampled_pixels(figure):
    return np.asarray(figure.axes[0].images[0].get_array())


def test_ranges_are_a_table_whose_bounds_still_hold():
    ranges = sx.bounds(NET, workers=1)
    row = ranges.to_dataframe().iloc[1]
    assert Fraction(row.lower) < Fraction(-1, 3) and row.upper == 1 and row.complete
    assert (row.upper_status, row[f"upper_input_{NAMES[1]}"], row[f"lower_input_{NAMES[0]}"]) == ("attained", 1, 0)
    text, _ = shown(ranges)
    assert "Exact ranges" in text and "output 1 (<img id=injected src=x>) -1/3 1 attained at " in text


def test_ranges_that_were_stopped_at_once_still_show():
    ranges = sx.bounds(NET, timeout=1e-9)
    assert ranges.to_dataframe().upper.tolist() == [np.inf] * 2
    assert shown(ranges)[0].startswith("Proved bounds so far")


def test_a_share_has_its_bounds_its_history_and_boxes_that_tile_the_domain(share):
    row, history, boxes = (share.to_dataframe(table) for table in ("share", "history", "boxes"))
    assert row.lower[0] <= 5 / 6 <= row.upper[0] and row.complete[0]
    assert history.seconds.is_monotonic_increasing and history.lower.iloc[-1] == pytest.approx(row.lower[0])
    widths = [boxes[f"upper_{name}"] - boxes[f"lower_{name}"] for name in NAMES]
    assert (widths[0] * widths[1]).sum() == pytest.approx(1)


def test_a_share_shows_its_set_beside_its_bounds(share, tmp_path):
    text, [picture] = shown(share)
    assert text.startswith("SHARE") and NET.name in text and picture.width > picture.height
    figure = share.plot(tmp_path / "share.svg")
    assert [axes.get_ylabel() for axes in figure.axes] == [NAMES[1], "share", "gap"]
    pixels = sampled_pixels(figure)
    assert pixels.mean() == pytest.approx(5 / 6, abs=0.01)
    assert (pixels[0, 300], pixels[300, 0]) == (0, 1)  # The triangle lies along the first input.


def test_a_condition_integers_and_a_sensitive_input_are_drawn_as_they_count():
    network = chain([[[1, 1, 1, -3]]], [], sx.Box(0, [3, 3, 1], integer=[0, 1, 2]))
    unfair = sx.share(network, sx.Fair(2, [0, 1]), precision=0, workers=1).plot(show="set")
    assert unfair.axes[0].get_xlim() == (-0.5, 3.5) and sampled_pixels(unfair).mean() == 4 / 16
    line = sx.share(network, 1, network.box().fix(x1=1, x2=0), given=lambda x, y: x[0] >= 1, precision=0, workers=1)
    assert sampled_pixels(line.plot(ax=Figure().subplots()))[0, 50::100].tolist() == [2, 0, 0, 1]


def test_with_more_inputs_only_the_bounds_are_drawn():
    share = sx.share(chain([[[1, 1, 1, 0]]], []), 1, workers=1)
    assert [axes.get_ylabel() for axes in share.plot().axes] == ["share", "gap"]
    for settings, cause in (
        ({"show": "set"}, "Fix the others"),
        ({"show": 1}, "'bounds'"),
        ({"data": 1}, "no setting"),
    ):
        with pytest.raises(OptionError, match=cause):
            share.plot(**settings)


def test_every_result_of_a_comparison_is_a_table():
    difference = sx.compare(NET, SHIFTED, workers=1)
    row = difference.to_dataframe().iloc[0]
    assert (row.lower, row.upper, row[f"input_{NAMES[1]}"]) == (1, 1, 1)
    violated, holds = (sx.compare(NET, SHIFTED, epsilon=epsilon, workers=1) for epsilon in ("0.5", 1))
    for result in (difference, violated):
        runs = result.to_dataframe("runs")
        assert runs.network.tolist() == ["first", "second"] and runs.output_1[1] - runs.output_1[0] > 0.5
        assert "first network second network" in shown(result)[0]
    assert holds.to_dataframe().verdict.tolist() == ["holds"] and shown(holds)[0].startswith("HOLDS")
    assert any("first network" in text.get_text() for text in violated.plot().texts)


def test_a_lone_output_stands_beside_the_second_of_two():
    lone = chain([[[0, 0, 1]]], [], sx.Box([0, 0], 1))
    runs = sx.compare(NET, lone, same_class=True, workers=1).to_dataframe()
    assert np.isnan(runs.output_0[1]) and runs.output_1[1] == 1
