"""Inputs that are images, drawn as images."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Array, Vector

Captioned = tuple[str, Vector]

_SMALLEST_SIDES = {1: 4, 3: 8}  # by the number of channels
_PIXEL_NAME = re.compile(r"(x|px|pixel)?[\d_x ]+", re.IGNORECASE)
_RAISED, _LOWERED = np.array([196, 22, 28]), np.array([21, 96, 189])


@dataclass(frozen=True)
class ImageLayout:
    """How inputs make an image. `shape` is (height, width), with 3 channels before or after if it has colours."""

    shape: tuple[int, ...]
    black: float
    white: float

    @staticmethod
    def of(network: Network, domain: Domain, shape: Any = None) -> ImageLayout | None:
        """Take a user's shape, or False for none. Otherwise a square number of pixel-like inputs make one."""
        whole = network.domain or domain
        sides = _likely_shape(whole) if shape is None else shape and checked_shape(shape, network.inputs)
        ends = [*whole.lower, *domain.lower, *whole.upper, *domain.upper]
        return ImageLayout(sides, to_float(min(ends)), to_float(max(ends))) if sides else None

    def pictures(self, inputs: Sequence[Captioned]) -> list[tuple[str, Array]]:
        """Return an RGB array for each input, and after the second its difference from the first, amplified.

        In the difference red marks a rise, and blue a fall.
        """
        pictures = [(caption, self._pixels(point)) for caption, point in inputs]
        changes = [b - a for a, b in zip(inputs[0][1], inputs[1][1])] if len(inputs) > 1 else []
        if largest := max(map(abs, changes), default=0):
            shares = self._arranged([change / largest for change in changes])
            share = np.take_along_axis(shares, abs(shares).argmax(2)[..., None], 2)
            pixels = 255 + abs(share) * (np.where(share > 0, _RAISED, _LOWERED) - 255)
            pictures.insert(2, (f"difference, up to {to_float(largest):.2g}", pixels.astype("u1")))
        return pictures

    def _pixels(self, point: Vector) -> Array:
        levels = np.interp(self._arranged(point), (self.black, self.white), (0, 255))
        return np.broadcast_to(levels.round().astype("u1"), (*levels.shape[:2], 3))

    def _arranged(self, values: Sequence[Any]) -> Array:
        image = np.atleast_3d(np.reshape([*map(to_float, values)], self.shape))
        return image if image.shape[2] in (1, 3) else image.transpose(1, 2, 0)


def png(pixels: Array) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, "png")
    return file.getvalue()


def _likely_shape(domain: Domain) -> tuple[int, ...]:
    if domain.one_hot or not all(map(_PIXEL_NAME.fullmatch, domain.input_names)):
        return ()
    # Pixels share their range, though a range that data gave is narrower at an image's rim.
    if 2 * domain.lower.count(min(domain.lower)) < len(domain) and len(domain) < 28 * 28:
        return ()
    for channels, smallest in _SMALLEST_SIDES.items():
        side = math.isqrt(len(domain) // channels)
        if side >= smallest and channels * side * side == len(domain):
            return channels, side, side
    return ()


def checked_shape(shape: Any, inputs: int) -> tuple[int, ...]:
    sides = tuple(map(int, re.findall(r"\d+", str(shape))))
    is_image = len(sides) == 2 or (len(sides) == 3 and not {sides[0], sides[2]}.isdisjoint((1, 3)))
    if not is_image or math.prod(sides) != inputs:
        raise OptionError(
            f"The image shape {shape!s:.40} does not fit {inputs:,} inputs. "
            "Give height and width, as in 28x28, with any 3 channels first or last."
        )
    return sides
