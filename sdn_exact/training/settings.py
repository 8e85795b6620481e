"""The settings of a training run, checked."""

from __future__ import annotations

import math
from dataclasses import dataclass

from sdn_exact.errors import OptionError
from sdn_exact.runtime.settings import number, whole

LOSSES = ("cross-entropy", "squared")
_DEFAULT_STEPS, _FEWEST_EPOCHS, _MOST_EPOCHS = 3000, 10, 1000


@dataclass(frozen=True)
class Settings:
    """AdamW on loss + `penalty` × the door penalty, with a rate that falls to 0 along a cosine.

    Attributes
    ----------
    epochs : int or None
        Default: about 3,000 steps, in 10 to 1,000 epochs.
    batch_size : int
    learning_rate, weight_decay, penalty : float
    door_reach : float
        How near a switch of doors a sample must be to move it. 0 gives the ordinary gradient.
    jitter : float
        The standard deviation of noise that is added to the standardised inputs.
    loss : {"cross-entropy", "squared"}
    validation : float
        The share of each class that is held out.
    seed : int
    """

    epochs: int | None = None
    batch_size: int = 256
    learning_rate: float = 0.01
    weight_decay: float = 0.02
    penalty: float = 0.01
    door_reach: float = 1.0
    jitter: float = 0.0
    loss: str = LOSSES[0]
    validation: float = 0.1
    seed: int = 0

    def __post_init__(self) -> None:
        if self.epochs is not None:
            whole("epochs", self.epochs, 1)
        whole("batch_size", self.batch_size, 1)
        whole("seed", self.seed, 0)
        number("validation", self.validation, 0, 0.9)
        for name in ("learning_rate", "weight_decay", "penalty", "door_reach", "jitter"):
            number(name, getattr(self, name), 0, 1e6)
        if self.loss not in LOSSES:
            raise OptionError(f"loss is {self.loss!r}. Choose {' or '.join(LOSSES)}.")

    def epochs_for(self, samples: int) -> int:
        """By default a small data set gets more epochs, since each has few steps."""
        steps = math.ceil(samples / self.batch_size)
        return self.epochs or min(max(_DEFAULT_STEPS // steps, _FEWEST_EPOCHS), _MOST_EPOCHS)
