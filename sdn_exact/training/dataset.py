"""Labelled samples, with the domain that they come from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from sdn_exact.errors import FileError, OptionError
from sdn_exact.formats.spelling import readings
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import folded, plain_word
from sdn_exact.model.numbers import exact, exact_text
from sdn_solvers.matrix import Array

MOST_CLASSES = 1000
_NO_LABEL = ("", "?", "-", "na", "n/a", "#n/a", "<na>", "nan", "null")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled samples, as `load_data` returns them.

    Parameters
    ----------
    inputs : array
        One sample a row.
    labels : array of int
        For each sample, an index into `class_names`.
    class_names : tuple of str
    domain : Domain
        What a network trained on these samples stores.
    name : str
    notes : tuple of str
        How the source was read.
    test : Dataset, optional
        Samples that are only scored.
    image_shape : tuple of int, optional
        The shape of one sample, if it is an image.

    Examples
    --------
    >>> sx.load_data("disc", samples=100)
    <Dataset disc: 100 samples, 2 inputs, 2 classes>
    """

    inputs: Array
    labels: Array
    class_names: tuple[str, ...]
    domain: Domain
    name: str = "data"
    notes: tuple[str, ...] = ()
    test: Dataset | None = None
    image_shape: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Array) -> Dataset:
        """Return some of the samples, with the same domain.

        Parameters
        ----------
        rows : array
            Indices, or a mask.
        """
        return replace(self, inputs=self.inputs[rows], labels=self.labels[rows])

    def split(self, share: float, seed: int = 0) -> tuple[Dataset, Dataset | None]:
        """Hold out a share of each class, rounded down, so that no class is lost.

        Parameters
        ----------
        share : float
        seed : int

        Returns
        -------
        rest : Dataset
        held : Dataset or None
            None if the share comes to no sample.
        """
        held = np.zeros(len(self), dtype=bool)
        order = np.random.default_rng(seed).permutation(len(self))
        for label in range(len(self.class_names)):
            rows = order[self.labels[order] == label]
            held[rows[: int(share * len(rows))]] = True
        return (self.take(~held), self.take(held)) if held.any() else (self, None)

    def with_classes(self, names: Sequence[str]) -> Dataset:
        """Number the classes in another order.

        Parameters
        ----------
        names : list of str
            It must hold every class of the samples.

        Returns
        -------
        Dataset
        """
        places = {plain_word(name): index for index, name in enumerate(names)}
        if unknown := [name for name in self.class_names if plain_word(name) not in places]:
            raise OptionError(
                f"{self.name} has the class {unknown[0]!r}, which is not among {', '.join(names):.200}. "
                "Use the same labels throughout."
            )
        labels = np.array([places[plain_word(name)] for name in self.class_names])[self.labels]
        return replace(self, labels=labels, class_names=tuple(names), test=self.test and self.test.with_classes(names))

    def pooled(self, side: int) -> Dataset:
        """Shrink each image by averaging blocks.

        Parameters
        ----------
        side : int
            The new height and width. It must divide the old ones.

        Returns
        -------
        Dataset
        """
        if self.image_shape is None or len(self.image_shape) != 2:
            raise OptionError(f"{self.name} does not hold grey images, so it cannot be pooled. Leave pool out.")
        height, width = self.image_shape
        if not isinstance(side, int) or side < 1 or height % side or width % side:
            raise OptionError(f"pool is {side!r}. Give a number that divides the images' sides, {height} and {width}.")
        blocks = self.inputs.reshape(len(self), side, height // side, side, width // side)
        domain = Domain(min(self.domain.lower), max(self.domain.upper)).fitted(side * side)
        inputs, test = blocks.mean((2, 4)).reshape(len(self), -1), self.test and self.test.pooled(side)
        return replace(self, inputs=inputs, domain=domain, test=test, image_shape=(side, side))

    def __repr__(self) -> str:
        return (
            f"<Dataset {self.name}: {len(self):,} samples, {len(self.domain)} inputs, {len(self.class_names)} classes>"
        )


def categories(
    cells: Sequence[str], where: Callable[[int], str], refused: Sequence[str] = ("",)
) -> tuple[Array, tuple[str, ...]]:
    """Return each cell's index among the distinct values, and those values: numbers by size, then words by alphabet.

    Letter case and width, a final full stop and the spelling of a number make no difference. `where` names a row.
    Any word but the `refused` ones is a category, even `?` or `NA`.
    """
    counts = Counter(cells)
    for cell in counts:
        if folded(cell) in refused:
            raise FileError(
                f"{where(cells.index(cell))} is {repr(cell) if cell else 'empty'}. Fill it in, or delete the row."
            )
    values = {cell: _value(cell) for cell in counts}
    names = {values[cell]: cell.strip() for cell, _ in reversed(counts.most_common())}
    order = sorted(names, key=lambda value: (isinstance(value, str), value))
    places = {value: index for index, value in enumerate(order)}
    indices = {cell: places[value] for cell, value in values.items()}
    texts = tuple(names[value] if isinstance(value, str) else exact_text(value) for value in order)
    return np.fromiter(map(indices.__getitem__, cells), np.int64, len(cells)), texts


def most_classes(samples: int) -> int:
    return min(MOST_CLASSES, max(10, samples // 2))


def class_labels(cells: Sequence[str], where: Callable[[int], str]) -> tuple[Array, tuple[str, ...]]:
    """Like `categories`, but refuse what looks like a measurement, an identifier or a slip of the hand."""
    labels, names = categories(cells, where, _NO_LABEL)
    counts, values = np.bincount(labels), [*map(_value, names)]
    words = [index for index, value in enumerate(values) if isinstance(value, str)]
    suspects = [index for index, value in enumerate(values) if not isinstance(value, str) and value.denominator > 1]
    if 2 * counts[words].sum() < len(cells):
        suspects += [index for index in words if counts[index] == 1]
    if suspects:
        row = int(np.flatnonzero(np.isin(labels, suspects))[0])
        raise FileError(
            f"{where(row)} is {cells[row]!r:.40}, which is not a class. The labels must be whole numbers or names: "
            "correct it, or choose their column with --label."
        )
    if len(names) > most_classes(len(cells)):
        raise FileError(
            f"{where(0)} starts {len(names):,} different labels in {len(cells):,} rows, too many to be classes. "
            "Choose the column of labels with --label, or call it label."
        )
    return labels, names


def _value(cell: str) -> Fraction | str:
    found = readings(cell.strip()) if any(map(str.isdigit, cell)) and "/" not in cell else {}
    return exact(next(iter(found.values())), "A label", FileError) if found else plain_word(cell)
