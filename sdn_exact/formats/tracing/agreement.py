"""Compare an imported network with the predictions of the object that it came from.

This can only refuse an import: no answer rests on its tolerances. The model computes in floats, so each comparison
allows for an estimate of their rounding, which near a jump includes the whole jump.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from sdn_exact.errors import ModelError
from sdn_exact.model.network import Network
from sdn_exact.model.sparse import Entries, SparseMatrix
from sdn_solvers.matrix import Array, Matrix

_SCALES = (1e-3, 0.1, 1, 1, 1, 10, 100, 1e4, 1e6)
_ULPS, _SAFETY = 4, 4
_KEPT_BITS = 800


@dataclass(frozen=True)
class Prediction:
    """One output of the model, with a row for each probe.

    `meaning` is as `endings.meaning` gives it. `spread` is how far the values were seen to move under other rounding.
    """

    meaning: str
    values: Array
    spread: Array | float = 0.0


def probes(inputs: int, largest: float = np.inf) -> Array:
    """Return the origin, corners of [0, 1]^n and [-1, 1]^n, and random inputs from small to large: one a row."""
    random = np.random.default_rng(0)
    bits = random.integers(0, 2, (2, inputs))
    points = np.array([scale * random.normal(size=inputs) for scale in _SCALES if scale**2 < largest])
    ones = np.ones((1, inputs))
    return np.vstack([0 * ones, ones, -ones, bits, 2 * bits - 1, points, -points, abs(points[-2:]), -abs(points[-2:])])


class AgreementCheck:
    """A network's outputs at some probes, and how far a model with these float `limits` may be from them."""

    def __init__(self, network: Network, points: Array, limits: Any) -> None:
        self.network, self.points, self.rounding = network, points, _ULPS * float(limits.eps)
        with np.errstate(all="ignore"):
            self.logits, self.slack = self._evaluate(float(limits.tiny), float(limits.max))

    def mismatches(self, predictions: Sequence[Prediction]) -> Array:
        """Return the probes at which rounding does not explain the difference. An overflow shows nothing."""
        with np.errstate(all="ignore"):
            return np.flatnonzero(np.any([self._differs(prediction) for prediction in predictions], axis=0))

    def refusal(self, probe: int, predictions: Sequence[Prediction], remedy: str) -> ModelError:
        theirs = " and ".join(_text(prediction.values[probe]) for prediction in predictions)
        return ModelError(
            f"The import does not reproduce the model: at the input {_text(self.points[probe])} the model gives "
            f"{theirs}, but the imported outputs are {_text(self.logits[probe])}. {remedy}"
        )

    def _evaluate(self, tiny: float, largest: float) -> tuple[Array, Array]:
        firsts = self.network.first_signals
        signals, noise = np.zeros((2, len(self.points), firsts[-1]))
        signals[:, : self.network.inputs] = self.points
        overflows = np.zeros(len(self.points), dtype=bool)
        for stage, first in zip(self.network.stages, firsts):
            matrix, read = _floats(stage.affine.matrix), slice(stage.affine.start, stage.affine.stop)
            ones, squares = np.ones(len(self.points)), cast(Array, matrix**2)
            values, errors = np.vstack([signals[:, read].T, ones]), np.vstack([noise[:, read].T, 0 * ones])
            z, size = (matrix @ values).T, (cast(Array, abs(matrix)) @ abs(values)).T
            error = np.sqrt(squares @ errors**2).T + self.rounding * (size + tiny)
            overflows |= ~(size < largest / _SAFETY).all(axis=1)
            if first < firsts[-1]:
                here, below, above = (stage.activation.apply(z + side * _SAFETY * error) for side in (0, -1, 1))
                written = slice(first, first + stage.outputs)
                signals[:, written] = here
                noise[:, written] = np.maximum(abs(below - here), abs(above - here)) / _SAFETY
                if not stage.activation.continuous:  # A jump is whole or absent, and several can add up.
                    jumps = noise[:, written] > _SAFETY * error.max(axis=1, keepdims=True)
                    noise[:, written] *= np.where(jumps, _SAFETY * np.sqrt(jumps.sum(axis=1, keepdims=True)), 1)
        return z, np.where(overflows[:, None], np.inf, _SAFETY * error)

    def _differs(self, prediction: Prediction) -> Array:
        ours, theirs, slack = self.logits, prediction.values.astype(np.float64), self.slack
        if prediction.meaning in ("class", "best score"):
            loses = self._loses(theirs[:, 0].astype(int), saturates=prediction.meaning == "best score")
            return loses & ~np.any(np.atleast_2d(prediction.spread), axis=1)
        if prediction.meaning == "Sigmoid":
            ours, slack = 1 / (1 + np.exp(-ours)), slack + self.rounding
            if ours.shape[1] == 1 and theirs.shape[1] == 2:
                ours = np.hstack([1 - ours, ours])
        elif prediction.meaning != "logits":
            ours, slack = _softmax(ours), 2 * slack.max(axis=1, keepdims=True) + _SAFETY * self.rounding
            # The model may return only some of its classes, and then they can all underflow.
            theirs = np.exp(theirs) if prediction.meaning == "LogSoftmax" else theirs
            total = theirs.sum(axis=1, keepdims=True)
            theirs, slack = theirs / total, slack / total
        if ours.shape != theirs.shape:
            return np.ones(len(ours), dtype=bool)
        too_far = abs(ours - theirs) > slack + _SAFETY * prediction.spread
        return np.asarray((too_far & np.isfinite(theirs)).any(axis=1))

    def _loses(self, labels: Array, saturates: bool) -> Array:
        """Tell for each probe whether another class is clearly ahead of the given one."""
        scores, slack = -self.logits if self.network.argmin else self.logits, self.slack.max(axis=1)
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        if labels.min() < 0 or labels.max() >= scores.shape[1]:
            return np.ones(len(labels), dtype=bool)
        chosen, best = scores[np.arange(len(labels)), labels], scores.max(axis=1)
        # The further logits are from 0, the more of them have probabilities that round to the same float.
        ties = _SAFETY * self.rounding * np.exp(abs(scores).max(axis=1)) if saturates else self.rounding
        return np.asarray(best - chosen > 2 * slack + ties)


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def _floats(matrix: Matrix) -> Array | Entries:
    """Round twice, which is many times quicker than `Matrix.floats` and near enough here."""
    if isinstance(matrix, SparseMatrix):
        return matrix.rounded
    spare = matrix.denominator.bit_length() - _KEPT_BITS  # A scaler's divisors multiply to thousands of bits.
    if spare > _KEPT_BITS:
        matrix = Matrix(matrix.numerators >> spare, matrix.denominator >> spare)
    try:
        return matrix.numerators.astype(np.float64) / float(matrix.denominator)
    except OverflowError:
        return matrix.floats


def _text(values: Array) -> str:
    return np.array2string(values, separator=", ", threshold=8, max_line_width=200, formatter={"all": "{:.6g}".format})
