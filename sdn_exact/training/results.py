"""What training reports. Accuracies and sat-rates are measured in floating point, on samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from sdn_exact.model.activations import Door
from sdn_exact.model.network import Network
from sdn_exact.model.provenance import footer, provenance
from sdn_exact.runtime.display import Drawable, Tabular
from sdn_exact.training.dataset import Dataset
from sdn_exact.training.settings import Settings

_BATCH = 4096


@dataclass(frozen=True)
class Score:
    """How a network does on one set of samples.

    Attributes
    ----------
    samples : int
    accuracy : float
    sat_rate : float or None
        The share of (sample, door layer) pairs with both doors, or None with no door layer.
    """

    samples: int
    accuracy: float
    sat_rate: float | None

    def __str__(self) -> str:
        return f"accuracy {self.accuracy:.2%}" + ("" if self.sat_rate is None else f", sat-rate {self.sat_rate:.2%}")


def score(network: Network, data: Dataset) -> Score:
    keys = np.vstack([network.keys(data.inputs[at : at + _BATCH]) for at in range(0, len(data), _BATCH)])
    both_doors = [
        (keys[:, first : first + 2] < layer.activation.group_count(layer.affine.width)).all(1)
        for layer, first in zip(network.layers, network.first_units)
        if isinstance(layer.activation, Door)
    ]
    accuracy = float(np.mean(keys[:, -1] == data.labels))
    return Score(len(data), accuracy, float(np.mean(both_doors)) if both_doors else None)


@dataclass(frozen=True)
class Epoch:
    """One pass over the data, as the `callback` of `train` gets it.

    Attributes
    ----------
    number : int
        Counted from 1.
    loss, accuracy : float
        Running means over the pass. The loss includes the door penalty.
    validation : Score or None
    seconds : float
    """

    number: int
    loss: float
    accuracy: float
    validation: Score | None
    seconds: float
    snapshot: Callable[[], Network] = field(repr=False, compare=False)

    @property
    def network(self) -> Network:
        """The network as it was at the end of this epoch."""
        return self.snapshot()

    def __str__(self) -> str:
        return f"loss {self.loss:.4f}, " + (
            f"validation {self.validation}" if self.validation else f"accuracy {self.accuracy:.2%}"
        )


@dataclass(frozen=True, repr=False)
class Training(Tabular, Drawable):
    """What `train` returns.

    Attributes
    ----------
    network : Network
        The trained network, with its domain and names.
    data : Dataset
    settings : Settings
    scores : dict of Score
        For `training`, and for `validation` and `test` where there are such.
    history : list of dict
        Each epoch's loss, accuracies and seconds.
    interrupted : bool
        Whether Ctrl-C ended the training early.
    """

    network: Network
    data: Dataset
    settings: Settings
    scores: dict[str, Score]
    history: list[dict[str, Any]]
    interrupted: bool = False

    @property
    def accuracy(self) -> float:
        """On the test set, or else the validation set, or else the training set."""
        return [*self.scores.values()][-1].accuracy

    @property
    def sat_rate(self) -> float | None:
        """The share of (sample, door layer) pairs with both doors, on the same set; None with no door layer."""
        return [*self.scores.values()][-1].sat_rate

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact train --json` prints."""
        return provenance(self.network, self.network.box()) | {
            "data": {"name": self.data.name, "notes": list(self.data.notes)},
            "settings": asdict(self.settings),
            "interrupted": self.interrupted,
            "accuracy": self.accuracy,
            "sat_rate": self.sat_rate,
            "scores": {part: asdict(measured) for part, measured in self.scores.items()},
            "history": self.history,
        }

    def __repr__(self) -> str:
        scores = (f"  {name:<11}{found.samples:>8,} samples: {found}" for name, found in self.scores.items())
        return "\n".join([*summary_lines(self), *scores, *footer(self.network, self.network.box())])


def summary_lines(training: Training) -> list[str]:
    """Say what was trained, and on what."""
    names, data = training.network.box().names, training.data
    early = " (interrupted by Ctrl-C)" if training.interrupted else ""
    lines = [
        f"Trained {repr(training.network)[len('<Network ') : -1]}",
        f"on {data.name} for {len(training.history)} epochs{early}, seed {training.settings.seed}.",
        *data.notes,
    ]
    if names:
        lines.append(f"Inputs: {', '.join(names):.300}")
    return [*lines, f"Classes: {', '.join(data.class_names):.300}"]
