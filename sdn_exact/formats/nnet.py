"""The `.nnet` text format of ACAS Xu: a ReLU chain, with bounds on its inputs and their normalisation."""

from __future__ import annotations

from decimal import Decimal, InvalidOperation
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np

from sdn_exact.errors import FileError
from sdn_exact.formats import limits
from sdn_exact.formats.text import read_text
from sdn_exact.formats.tracing import algebra
from sdn_exact.formats.tracing.endings import finish
from sdn_exact.formats.tracing.trace import Trace, Value
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.matrix import Array
from sdn_solvers.stopping import poll

_MAX_DIGITS = 400
_UNBOUNDED = Decimal("3.4e38")  # writers give the largest float32 for "no bound"


class _Lines:
    """The lines of numbers, one after another."""

    def __init__(self, text: str) -> None:
        contents = (line.partition("//")[0].replace(",", " ").split() for line in text.split("\n"))
        self.rest = ((number, words) for number, words in enumerate(contents, 1) if words)

    def numbers(self, what: str, *counts: int, finite: bool = True) -> Array:
        """Read a line with one of these counts of numbers, or with any if none is given."""
        poll()
        line, words = next(self.rest, (0, []))
        if not words:
            raise FileError(f"it ends before {what}. Copy or write it again.")
        if counts and len(words) not in counts:
            raise FileError(
                f"line {line} has {len(words)} numbers, but {what} should be {counts[0]}. Correct the file."
            )
        return np.array([_decimal(word, line, finite) for word in words], dtype=object)

    def sizes(self, what: str, count: int) -> list[int]:
        values = self.numbers(what, count)
        if any(value < 1 or value != int(value) for value in values):
            raise FileError(f"{what} are not all positive whole numbers. Correct the file.")
        return [int(value) for value in values]


def read_nnet(file: Path) -> Network:
    """Return the network from raw inputs to raw outputs: both normalisations are composed into it."""
    lines = _Lines(read_text(file))
    depth, inputs, outputs, _ = lines.sizes("the counts of layers, inputs, outputs and the widest layer", 4)
    limits.within(depth, limits.NODES, "layers")
    sizes = lines.sizes("the layer sizes", depth + 1)
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        raise FileError("its layer sizes disagree with its counts of inputs and outputs. Correct the first two lines.")
    lines.numbers("the unused flag")
    lower, upper = (lines.numbers(f"the {side} bounds", inputs, finite=False) for side in ("lower", "upper"))
    means, ranges = _scaling(lines, "mean", inputs, neutral=0), _scaling(lines, "range", inputs, neutral=1)

    trace = Trace([(inputs,)])
    x: Value = algebra.divide(algebra.subtract(trace.inputs[0], means[:inputs]), ranges[:inputs])
    for index, shape in enumerate(pairwise(sizes)):
        reads, width = limits.allowed_shape(shape)
        weights = np.stack([lines.numbers(f"the weights of a neuron in layer {index}", reads) for _ in range(width)])
        biases = np.concatenate([lines.numbers(f"a bias of layer {index}", 1) for _ in range(width)])
        x = algebra.dense(algebra.relu(x) if index else x, weights.T, biases)
    if extra := next(lines.rest, None):
        raise FileError(f"line {extra[0]} comes after the last layer. Correct the layer sizes, or delete it.")
    x = algebra.add(algebra.multiply(x, ranges[-1:]), means[-1:])

    bounded = all(abs(bound) < _UNBOUNDED for bound in (*lower, *upper))
    clipped = _input_limits(lower, upper)
    return finish(trace, [x], domain=Domain(lower, upper) if bounded else None, input_limits=clipped)


def _scaling(lines: _Lines, what: str, inputs: int, neutral: int) -> Array:
    """Read the means or the ranges. The last number is the outputs', even where it is also the last input's."""
    values = lines.numbers(f"the {what}s", inputs + 1, inputs)
    if len(values) == inputs and values[-1] != neutral:
        raise FileError(
            f"its {what}s lack the outputs' {what}, and the format's evaluator would use the last input's, "
            f"{values[-1]}. Add that number to the line of {what}s; or add {neutral} for outputs that are not scaled."
        )
    return values


def _input_limits(lower: Array, upper: Array) -> tuple[tuple[Fraction | None, Fraction | None], ...] | None:
    """The format's evaluator clips each input to its bounds, so the layers are the model only within them."""
    for index, (low, high) in enumerate(zip(lower, upper)):
        if low > high or (low == high and low.is_infinite()):
            raise FileError(f"the bounds of input {index}, {low} and {high}, hold no value. Correct them.")
    lows, highs = ([Fraction(bound) if bound.is_finite() else None for bound in side] for side in (lower, upper))
    return tuple(zip(lows, highs)) if any(bound is not None for bound in (*lows, *highs)) else None


def _decimal(word: str, line: int, finite: bool) -> Decimal:
    try:
        value = Decimal(word)
    except InvalidOperation:
        value = Decimal("NaN")
    if value.is_nan() or (finite and value.is_infinite()):
        raise FileError(f"line {line} has {word!r:.40}, not a finite number. Correct it, or start a comment with //.")
    if len(word) > _MAX_DIGITS or abs(value.adjusted()) > _MAX_DIGITS:
        raise FileError(f"line {line} has a number of more than {_MAX_DIGITS} digits. Write a shorter one.")
    return value
