"""Figures that need no display, and leave matplotlib's backend and settings alone."""

from __future__ import annotations

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2D
from PIL import Image

from sdn_exact.runtime.files import PathLike, replacing
from sdn_exact.views.style import INK, MUTED, PAPER
from sdn_solvers.matrix import Array

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For every text that may hold a user's name, so that `$` and `\\` stay what they are."""

_MARGIN, _TITLE_LINE, _NOTE_LINE, _IMAGE_STEP = 0.22, 0.27, 0.19, 1.4  # inches
_LEGEND: dict[str, Any] = {
    "loc": "upper left",
    "frameon": False,
    "fontsize": 9,
    "columnspacing": 1.4,
    "handlelength": 1.4,
    "handletextpad": 0.5,
}


class ShownFigure(Figure):
    """A matplotlib figure that shows itself in a notebook, without pyplot."""

    def _repr_png_(self) -> bytes:
        """Few colours keep a stored notebook small."""
        full, small = io.BytesIO(), io.BytesIO()
        self.savefig(full, format="png", dpi=90, facecolor=PAPER)
        Image.open(full).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(small, "png")
        return small.getvalue()


class Picture(ShownFigure):
    """A figure with a title and notes. It is laid out in inches, from the top left of its body."""

    def __init__(self, width: float, height: float, title: str = "", notes: Sequence[str] = ()) -> None:
        titles = textwrap.wrap(printable(title, 200), int(9 * width))
        lines = [line for note in notes for line in textwrap.wrap(printable(note, 400), int(13.5 * width))]
        self._top = _MARGIN + _TITLE_LINE * len(titles) + _NOTE_LINE * len(lines)
        if titles or lines:
            self._top += 0.1
        super().__init__(figsize=(width, height + self._top), dpi=100, facecolor=PAPER)
        self.set_layout_engine("none")
        top = _MARGIN - self._top
        for row, line in enumerate(titles):
            self.write(_MARGIN, top + _TITLE_LINE * row, line, size=12.5, weight="bold", color=INK)
        for row, line in enumerate(lines):
            self.write(_MARGIN, top + _TITLE_LINE * len(titles) + _NOTE_LINE * row, line, size=9, color=MUTED)

    def at(self, left: float, top: float) -> tuple[float, float]:
        return left / self.get_figwidth(), 1 - (self._top + top) / self.get_figheight()

    def write(self, left: float, top: float, text: str, **style: Any) -> None:
        x, y = self.at(left, top)
        self.text(x, y, text, va="top", **PLAIN, **style)

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        size = width / self.get_figwidth(), height / self.get_figheight()
        axes = self.add_axes((*self.at(left, top + height), *size), facecolor=PAPER)
        axes.tick_params(labelsize=8.5, colors=MUTED, length=3)
        axes.grid(False)
        axes.spines[:].set(color=MUTED, linewidth=0.8)
        return axes

    def add_legend(self, entries: Sequence[tuple[Artist, str]]) -> None:
        """Add a legend below everything else, and make room for it."""
        labels, width = [printable(label, 24) for _, label in entries], self.get_figwidth() - 2 * _MARGIN
        sizes = [0.45 + 0.072 * len(label) for label in labels]
        columns = len(sizes) if sum(sizes) < width else int(width / max(sizes))
        height = 0.1 + _NOTE_LINE * math.ceil(len(sizes) / columns) + 0.1
        self._extend(height)
        corner = _MARGIN / self.get_figwidth(), height / self.get_figheight()
        # The texts go in afterwards, since matplotlib hides a label that starts with an underscore.
        legend = self.legend(
            [handle for handle, _ in entries], ["-"] * len(labels), bbox_to_anchor=corner, ncols=columns, **_LEGEND
        )
        for text, label in zip(legend.get_texts(), labels):
            text.set(text=label, color=INK, **PLAIN)

    def add_images(self, title: str, pictures: Sequence[tuple[str, Array]]) -> None:
        """Add a row of captioned images below everything else."""
        top, step = self.get_figheight() - self._top, min(_IMAGE_STEP, (self.get_figwidth() - _MARGIN) / len(pictures))
        self._extend(_TITLE_LINE + step + 2 * _NOTE_LINE)
        self.write(_MARGIN, top, printable(title, 80), size=9, color=INK)
        for place, (caption, pixels) in enumerate(pictures):
            left, side = _MARGIN + place * step, step - _MARGIN
            axes = self.panel(left, top + _TITLE_LINE, side, side)
            axes.imshow(pixels, interpolation="nearest")
            axes.set(xticks=[], yticks=[])
            lines = textwrap.fill(printable(caption), int(17 * side))
            self.write(left, top + _TITLE_LINE + side + 0.05, lines, size=7.5, color=MUTED)

    def _extend(self, inches: float) -> None:
        kept = self.get_figheight() / (self.get_figheight() + inches)
        self.set_figheight(self.get_figheight() + inches)
        squeeze = Affine2D().scale(1, kept).translate(0, 1 - kept)
        for axes in self.axes:
            axes.set_position(axes.get_position(original=True).transformed(squeeze))
        for text in self.texts:
            text.set_y(1 - kept * (1 - text.get_position()[1]))


def printable(text: str, most: int = 60) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def save(figure: Figure, path: PathLike) -> None:
    with replacing(path) as scratch:
        figure.savefig(scratch, format=Path(path).suffix[1:].lower(), dpi=150, facecolor=PAPER)
