"""Inputs drawn as images."""

from fractions import Fraction

import numpy as np
import pytest

import sdn_exact as sx
from sdn_exact.views.images import ImageLayout


def layout(inputs, shape=None, names=None):
    network = sx.Network.chain([np.ones((1, inputs))], [[0]], [], domain=sx.Box(0, 1), input_names=names)
    return ImageLayout.of(network, network.box(), shape)


def test_only_a_square_of_pixels_is_taken_for_an_image():
    assert layout(784).shape == (1, 28, 28) and layout(192).shape == (3, 8, 8)
    assert layout(16, names=[f"pixel_{i}" for i in range(16)]).shape == (1, 4, 4)
    assert layout(9) is layout(20) is layout(16, False) is layout(16, names=[*"abcdefghijklmnop"]) is None
    with pytest.raises(sx.OptionError, match="does not fit 20 inputs"):
        layout(20, "4x4")


@pytest.mark.parametrize(("shape", "green"), [("3x2x2", 5), ((2, 2, 3), 4)])
def test_channels_may_come_first_or_last(shape, green):
    [(_, pixels)] = layout(12, shape).pictures([("one", [Fraction(i == green) for i in range(12)])])
    assert pixels.tolist() == [[[0, 0, 0], [0, 255, 0]], [[0, 0, 0], [0, 0, 0]]]


def test_a_difference_shows_however_small_it_is():
    half, step = Fraction(1, 2), Fraction(1, 2**100)
    *_, (caption, pixels) = layout(3, (1, 3)).pictures([("a", [half] * 3), ("b", [half + step, half, half - step])])
    assert "7.9e-31" in caption and pixels.tolist() == [[[196, 22, 28], [255, 255, 255], [21, 96, 189]]]


def test_a_plot_has_each_findings_images(spot):
    witness = [axes for axes in spot.plot().axes if axes.images][-1].images[0].get_array()
    assert witness[:, :, 0].ravel().tolist() == [round(255 * x) for x in spot.findings[0].witness]
    assert not any(axes.images for axes in spot.plot(image=False).axes)


def test_a_counterexamples_runs_are_drawn(diamonds):
    verdict = sx.prove(diamonds([[0.5] * 16], 4), sx.Monotone(input=3))
    assert sum(len(axes.images) for axes in verdict.plot().axes) == 3
