"""A user's data, to be drawn on top of a map."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.errors import DomainError
from sdn_exact.formats.tables import read_table
from sdn_exact.model.frames import Frame
from sdn_exact.model.names import folded, index_of
from sdn_exact.model.numbers import to_float
from sdn_exact.training.arrays import label_texts
from sdn_exact.training.dataset import Dataset
from sdn_exact.views.scene import NO_CLASS, Scene
from sdn_solvers.matrix import Array


class Samples(NamedTuple):
    """`values` has a column for each axis of the map. A sample without a label has `NO_CLASS`."""

    values: Array
    labels: Array

    def on(self, scene: Scene) -> Samples:
        """Return those within a map's axes, in its square. With one axis, they are spread upwards at random."""
        centers, reaches = np.array([[to_float(axis.center), to_float(axis.half_width)] for axis in scene.axes]).T
        with np.errstate(all="ignore"):
            places = (self.values - centers) / reaches
        places = np.column_stack([places, np.random.default_rng(0).uniform(-0.8, 0.8, len(places))])[:, :2]
        inside = (abs(places) <= 1 + 1e-9).all(1)
        return Samples(places[inside], self.labels[inside])


def read_samples(data: Any, labels: Any, scene: Scene) -> Samples:
    """Read an array, a DataFrame, a table's file or a `Dataset`. `labels` are classes, or the name of their column."""
    network = scene.network
    if isinstance(data, Dataset):
        data, labels = data.inputs, np.array(data.class_names)[data.labels] if labels is None else labels
    if isinstance(data, str | os.PathLike) or hasattr(data, "columns"):
        values, labels = _from_table(Frame.of(data) if hasattr(data, "columns") else read_table(data), labels, scene)
    else:
        values = network.batch(data, "float64")[:, scene.inputs]
    if labels is None:
        return Samples(values, np.full(len(values), NO_CLASS))
    names, places = np.unique(label_texts(labels, len(values)), return_inverse=True)
    classes = [index_of(str(name), network.class_names, network.classes, "class") for name in names]
    return Samples(values, np.array(classes, int)[places])


def _from_table(table: Any, labels: Any, scene: Scene) -> tuple[Array, Any]:
    """Columns are found by the inputs' names, or else by their order."""
    places = {folded(name): column for column, name in enumerate(table.header or ())}
    if isinstance(labels, str):
        label: int | None = index_of(labels, table.header, table.width, "column")
    else:
        label = next((places[name] for name in ("label", "labels", "class", "target") if name in places), None)
    columns = [places.get(folded(axis.name)) for axis in scene.axes]
    if None in columns:
        numeric = [column for column in table.numeric if column != label]
        if len(numeric) != scene.network.inputs:
            raise DomainError(
                f"The data has no column called {scene.axes[columns.index(None)].name!r}, and {len(numeric)} numeric "
                f"columns for {scene.network.inputs} inputs. Name the columns as the inputs, or give just the inputs."
            )
        columns = [numeric[i] for i in scene.inputs]
    from_column = label is not None and (labels is None or isinstance(labels, str))
    return table.floats(columns), table.texts(label) if from_column else labels
