"""A network: a sequence of piecewise-affine layers, each reading the input and any earlier layers."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np

from sdn_exact.errors import DomainError, ModelError, OptionError
from sdn_exact.model.activations import Activation, LayerPattern, Max, Min, Relu, StatedPattern, Unit
from sdn_exact.model.columns import Column, input_names_of
from sdn_exact.model.domain import Domain
from sdn_exact.model.hashing import every_numerator, nonzero_numerators
from sdn_exact.model.names import index_of
from sdn_exact.model.numbers import Numbers, exact_text, exact_vector
from sdn_exact.model.raw_domains import with_categories
from sdn_exact.model.schema import Schema, is_plain
from sdn_exact.model.sparse import DENSE_WEIGHTS, Entries, SparseMatrix
from sdn_exact.model.wording import name_text
from sdn_exact.runtime.display import Drawable
from sdn_exact.runtime.float_mode import require_ieee_arithmetic
from sdn_solvers.matrix import Array, Matrix, Vector

Key = tuple[int, ...]
"""The phase of every unit, layer by layer, then the class. Sorted keys are in the order of the paper's Theorem 1."""
Pattern = tuple[LayerPattern, ...]

FLOAT_TYPES = ("float16", "float32", "float64")


@dataclass(frozen=True)
class Affine:
    """Exact affine forms of the *signals* from `start` on: weights, then the bias in the last column.

    The signals are the network's inputs followed by each layer's outputs, in order.
    """

    matrix: Matrix
    start: int = 0

    @property
    def width(self) -> int:
        return len(self.matrix)

    @property
    def stop(self) -> int:
        return self.start + self.matrix.shape[1] - 1

    def at(self, read: Array) -> Array:
        """Evaluate the forms at the signals that they read, a row a sample, in their type: floats or Fractions."""
        matrix = self.matrix
        if isinstance(matrix, SparseMatrix):
            columns = np.vstack([read.T, np.ones(len(read), read.dtype)])
            return ((matrix @ Matrix.of(columns)).fractions() if read.dtype == object else matrix.rounded @ columns).T
        if read.dtype == object:
            return (Matrix.of(read) @ matrix[:, :-1].T + matrix[:, -1]).fractions()
        rounded = matrix.floats.astype(read.dtype, copy=False)
        return read @ rounded[:, :-1].T + rounded[:, -1]


@dataclass(frozen=True)
class Layer:
    """An affine map of earlier signals, followed by an activation."""

    affine: Affine
    activation: Activation

    @property
    def outputs(self) -> int:
        return self.activation.outputs(self.affine.width)

    @property
    def unit_count(self) -> int:
        return self.activation.unit_count(self.affine.width)

    @cached_property
    def units(self) -> list[Unit]:
        return self.activation.units(self.affine.width)


class NetworkDetails(TypedDict, total=False):
    """The attributes of a `Network` other than its layers, as keywords."""

    domain: Domain | None
    argmin: bool
    input_names: Sequence[str] | None
    class_names: Sequence[str] | None
    dtype: str
    dropped: str | None
    caveats: tuple[str, ...]
    name: str
    input_limits: tuple[tuple[Fraction | None, ...], ...] | None
    source: Path | None
    columns: tuple[Column, ...]


class NetworkChanges(NetworkDetails, total=False):
    """The keywords of `Network.replace`."""

    inputs: int
    layers: tuple[Layer, ...]
    output: Affine


@dataclass(frozen=True, repr=False)
class Network(Drawable):
    """The function that real arithmetic gives on the exact values of the weights.

    Make one with `load`, `from_torch`, `from_sklearn`, `train` or `Network.chain`. It never changes; `replace` copies.

    Attributes
    ----------
    inputs : int
        How many there are.
    layers : tuple of Layer
        The hidden layers. Each may read the inputs and any earlier layer.
    output : Affine
        The map to the outputs.
    domain : Domain or None
        The domain that a question is about if it is given none.
    argmin : bool
        Whether the smallest output wins, and not the largest.
    input_names, class_names : tuple of str or None
    dtype : str
        The float type that the model runs in. Counterexamples are replayed in it.
    dropped : str or None
        A final operator, such as Softmax, that an import left out. The classes are still the file's, but the output
        values are not.
    caveats : tuple of str
        What an import had to assume. Every result repeats them.
    name : str
    input_limits : tuple or None
        Each input's least and greatest value, or None, beyond which the model is another function. No domain may
        reach past them.
    source : Path or None
        The ONNX file that it was loaded from, in which a VNN-LIB 2.0 query finds its tensors.
    columns : tuple of Column
        The raw table of an imported pipeline that encodes categories or fills in missing cells; otherwise empty.

    Examples
    --------
    >>> net = sx.example()
    >>> net.inputs, net.class_names
    (2, ('sea', 'land'))
    >>> net.class_name(net.classify_exact(["0.7252", "0.753"]))
    'land'
    """

    inputs: int
    layers: tuple[Layer, ...]
    output: Affine
    domain: Domain | None = None
    argmin: bool = False
    input_names: tuple[str, ...] | None = None
    class_names: tuple[str, ...] | None = None
    dtype: str = "float64"
    dropped: str | None = None
    caveats: tuple[str, ...] = ()
    name: str = field(default="network", compare=False)
    input_limits: tuple[tuple[Fraction | None, Fraction | None], ...] | None = None
    source: Path | None = field(default=None, compare=False)
    columns: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        require_ieee_arithmetic()
        signals = self.inputs
        for index, layer in enumerate(self.stages):
            if not 0 <= layer.affine.start <= layer.affine.stop <= signals or not layer.affine.width:
                raise ModelError(f"Layer {index} is empty, or reads values that do not exist yet. Check its shape.")
            try:
                signals += layer.outputs
            except ModelError as error:
                raise ModelError(f"Layer {index}: {error}") from None
        object.__setattr__(self, "argmin", bool(self.argmin))
        if self.argmin and self.outputs == 1:
            raise OptionError("argmin needs two outputs or more: one output gives class 1 iff it is > 0. Drop argmin.")
        for what, names, count in (("input", self.input_names, self.inputs), ("class", self.class_names, self.classes)):
            if names is not None and not len(names) == len(set(names)) == count:
                raise OptionError(f"The network needs {count} distinct {what} names, not {list(names)!r:.200}.")
        if self.columns and input_names_of(self.columns) != self.input_names:  # The inputs were renamed or replaced.
            object.__setattr__(self, "columns", ())
        if self.domain is not None:
            domain = self._with_categories(self.domain) if self.columns else self.domain
            object.__setattr__(self, "domain", domain.fitted(self.inputs, self.input_names))

    @staticmethod
    def chain(
        weights: Sequence[Numbers],
        biases: Sequence[Numbers],
        activations: Sequence[Activation],
        **details: Unpack[NetworkDetails],
    ) -> Network:
        """Build a plain stack of layers.

        Parameters
        ----------
        weights : sequence of arrays (out, in)
            Floats are taken at their binary values; integers and Fractions are exact.
        biases : sequence of arrays (out,)
        activations : sequence of Activation
            One for each layer but the last.
        **details
            Other attributes of the network, such as `domain`, `argmin` or `class_names`.

        Returns
        -------
        Network

        Examples
        --------
        >>> sx.Network.chain([[[1], [-1]], [[1, 1]]], [[0, 0], [0]], [sx.Relu()], name="absolute")
        <Network absolute 1-2-1: relu>
        """
        if not len(weights) == len(biases) == len(activations) + 1:
            raise ModelError(
                f"Got {len(weights)} weight matrices, {len(biases)} biases and {len(activations)} activations. "
                "Give one bias for each matrix, and one activation for each but the last."
            )
        matrices = [layer_matrix(index, weight, bias) for index, (weight, bias) in enumerate(zip(weights, biases))]
        inputs = matrices[0].shape[1] - 1
        start, width, layers = 0, inputs, []
        for index, (matrix, activation) in enumerate(zip(matrices, [*activations, Relu()])):
            if matrix.shape[1] - 1 != width:
                raise ModelError(f"Layer {index} reads {matrix.shape[1] - 1} values but gets {width}. Use out × in.")
            layers.append(Layer(Affine(matrix, start), activation))
            try:
                start, width = start + width, layers[-1].outputs
            except ModelError as error:
                raise ModelError(f"Layer {index}: {error}") from None
        stored = str(getattr(weights[0], "dtype", None))
        details.setdefault("dtype", stored if stored in FLOAT_TYPES else "float64")
        return Network(inputs, tuple(layers[:-1]), layers[-1].affine, **_with_tuples(details))

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self.output.width

    @property
    def classes(self) -> int:
        """The number of classes: one for each output, or two if there is one output."""
        return max(self.outputs, 2)

    @property
    def continuous(self) -> bool:
        """Whether no activation has a jump. Every region is then convex."""
        return all(layer.activation.continuous for layer in self.layers)

    @property
    def decision_rule(self) -> str:
        """How the outputs give a class, in words."""
        if self.outputs == 1:
            return "class 1 iff the output is > 0"
        return f"the {'smallest' if self.argmin else 'largest'} output wins, the lowest index on a tie"

    @cached_property
    def stages(self) -> tuple[Layer, ...]:
        """The layers, then the decision as one more layer whose only unit is the class."""
        decision = Relu() if self.outputs == 1 else (Min if self.argmin else Max)(self.outputs)
        return (*self.layers, Layer(self.output, decision))

    @cached_property
    def first_units(self) -> tuple[int, ...]:
        """Where each stage's phases start in a key, and then the length of a key."""
        return tuple(accumulate((stage.unit_count for stage in self.stages), initial=0))

    @cached_property
    def first_signals(self) -> tuple[int, ...]:
        """Where each layer's outputs start among the signals, and then the number of signals."""
        return tuple(accumulate((layer.outputs for layer in self.layers), initial=self.inputs))

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the exact weights, the wiring and the activations. Names, domain and decision rule are apart."""
        digest = hashlib.sha256(f"inputs {self.inputs}\n".encode())
        kinds = [" ".join(map(str, [a.kind, *vars(a).values()])) for a in (layer.activation for layer in self.layers)]
        is_huge = sum(math.prod(stage.affine.matrix.shape) for stage in self.stages) > DENSE_WEIGHTS
        for stage, kind in zip(self.stages, [*kinds, "output"]):
            matrix = stage.affine.matrix.reduced()
            digest.update(f"{kind}\n{stage.affine.start} {matrix.denominator:x}\n".encode())
            for text in nonzero_numerators(matrix) if is_huge else every_numerator(matrix):
                digest.update(text)
        return digest.hexdigest()

    def replace(self, **changes: Unpack[NetworkChanges]) -> Network:
        """Return a copy with other details.

        Parameters
        ----------
        **changes
            New values of attributes, such as `domain`, `argmin` or `class_names`.

        Returns
        -------
        Network

        Examples
        --------
        >>> sx.example().replace(class_names=["wet", "dry"]).class_name(1)
        'dry'
        """
        if changes.keys() & {"inputs", "layers", "output", "dropped"}:  # It is no longer the file's function.
            changes.setdefault("source", None)
        return replace(self, **_with_tuples(changes))

    def box(self, domain: Domain | None = None) -> Domain:
        """Return the domain that a question is about, with a bound for every input.

        Parameters
        ----------
        domain : Domain, optional
            Default: the stored one.

        Raises
        ------
        DomainError
            If there is none, or it does not fit the network.
        """
        require_ieee_arithmetic()
        domain = self.domain if domain is None else domain
        if domain is None:
            raise DomainError(
                "The network stores no domain. Give one: --lower and --upper, or --domain FILE; in Python, Box(0, 1)."
            )
        if not isinstance(domain, Domain):
            raise DomainError(f"The domain is a {type(domain).__name__}. Give a Box, such as Box(0, 1).")
        names = self.input_names or (self.domain.names if self.domain else None)
        box = self._with_categories(domain).fitted(self.inputs, names)
        for name, low, high, (least, most) in zip(box.input_names, box.lower, box.upper, self.input_limits or ()):
            if least is not None and low < least:
                raise _beyond_limit(name, low, least)
            if most is not None and high > most:
                raise _beyond_limit(name, high, most)
        return box

    def _with_categories(self, domain: Domain) -> Domain:
        """A domain that bounds only the numbers of a raw table stands for all its categories too."""
        is_short = len(domain) != self.inputs and (self.columns or domain.names)
        return with_categories(domain, self._schema) if is_short and self._schema.is_raw else domain

    def schema(self, domain: Domain | None = None) -> Schema:
        """Return what is known of the raw table behind the inputs.

        Parameters
        ----------
        domain : Domain, optional
            Its names and one-hot groups count, where the network has no categories of its own.
        """
        return self._schema if domain is None or self._schema.is_raw else self.box(domain).schema

    @cached_property
    def _schema(self) -> Schema:
        if self.columns:
            return Schema(self.columns, input_names_of(self.columns))
        return (self.domain or Domain(0, 0).fitted(self.inputs, self.input_names)).schema

    def _encoded(self, points: Any) -> Any:
        return points if self._is_plain(points) else self._schema.floats(points)

    def _is_plain(self, values: Any) -> bool:
        return is_plain(values, self.inputs, bool(self.columns or (self.domain and self.domain.names)))

    def key_length(self, with_class: bool) -> int:
        """Return the number of entries in a key.

        Parameters
        ----------
        with_class : bool
            Whether the key ends in a class.
        """
        return self.first_units[-1] if with_class else self.first_units[-2]

    def point(self, values: Numbers | Mapping[str, Any]) -> Vector:
        """Read one input exactly, as a tuple of Fractions.

        Parameters
        ----------
        values : array or record
            One number, or text such as `"0.1"`, for each input; or a raw record, such as a dict or a DataFrame's row.
        """
        require_ieee_arithmetic()
        raw = None if self._is_plain(values) else self._schema.point(values)
        point = raw or exact_vector(values, "A coordinate")
        if len(point) != self.inputs:
            raise DomainError(f"The point has {len(point)} coordinates. Give one for each of the {self.inputs} inputs.")
        return point

    def outputs_reached(self, inputs: Iterable[int]) -> Array:
        """Return, for each output, False if no chain of nonzero weights leads to it from these inputs.

        Parameters
        ----------
        inputs : iterable of int
        """
        reached = np.isin(np.arange(self.inputs), list(inputs))
        for stage in self.stages:
            entries, read = Entries.of(stage.affine.matrix), reached[stage.affine.start : stage.affine.stop]
            neurons = np.isin(np.arange(stage.affine.width), entries.rows[np.append(read, False)[entries.columns]])
            is_elementwise = stage.unit_count == stage.outputs == len(neurons) and stage.activation.continuous
            reached = np.append(reached, neurons if is_elementwise else np.full(stage.outputs, neurons.any()))
        return neurons

    def class_name(self, label: int) -> str:
        """Return the name of a class, or its index as text if it has none.

        Parameters
        ----------
        label : int
        """
        return self.class_names[label] if self.class_names else str(label)

    def class_text(self, label: int) -> str:
        """Name a class in a claim. An unquoted numeral is always an index.

        Parameters
        ----------
        label : int
        """
        name = self.class_name(label)
        return name if name == str(label) else name_text(name)

    def pattern(self, key: Sequence[int]) -> Pattern:
        """Return each layer's activation pattern, as users see it.

        Parameters
        ----------
        key : sequence of int
            The phase of every unit. A class after them is ignored.
        """
        return tuple(
            layer.activation.pattern([*map(int, key[first:last])], layer.affine.width)
            for layer, first, last in zip(self.layers, self.first_units, self.first_units[1:])
        )

    def key_text(self, key: Sequence[int]) -> str:
        """Write a key as its patterns and its class.

        Parameters
        ----------
        key : sequence of int
            The phase of every unit, and optionally the class.
        """
        layers = " ".join(layer if isinstance(layer, str) else str(list(layer)) for layer in self.pattern(key))
        label = f"class {self.class_name(key[-1])}" if len(key) == self.first_units[-1] else ""
        return ", ".join(filter(None, [layers, label]))

    def key(self, pattern: Sequence[StatedPattern], label: int | str | None = None) -> Key:
        """Return the phase of every unit, and then the class if one is given; the inverse of `pattern`.

        Parameters
        ----------
        pattern : sequence
            One pattern for each layer.
        label : int or str, optional
            The class, by index or name.
        """
        stated, stages = list(pattern), self.layers
        if label is not None:
            stated.append([index_of(label, self.class_names, self.classes, "class")])
            stages = self.stages
        try:
            key = [
                range(len(unit)).index(phase)
                for stage, own in zip(stages, stated, strict=True)
                for unit, phase in zip(stage.units, stage.activation.phases(own, stage.affine.width), strict=True)
            ]
        except (TypeError, ValueError):
            example = [*self.pattern([0] * self.first_units[-1])]
            raise OptionError(f"{pattern!r:.200} is not a pattern of this network. Write it like {example}.") from None
        return tuple(key)

    def evaluate(self, points: Numbers, dtype: str = "float64") -> Array:
        """Return the outputs in floating point.

        Parameters
        ----------
        points : array (inputs,) or (samples, inputs), DataFrame or raw records
        dtype : str, default "float64"
            The float type to compute in.

        Returns
        -------
        ndarray (outputs,) or (samples, outputs)
        """
        points = self._encoded(points)
        *_, outputs = self.preactivations(self.batch(points, dtype))
        return outputs[0] if np.asarray(points).ndim == 1 else outputs

    def classify(self, points: Numbers, dtype: str = "float64") -> Array:
        """Return the classes in floating point. Near a boundary they can differ from `classify_exact`.

        Parameters
        ----------
        points : array (inputs,) or (samples, inputs), DataFrame or raw records
        dtype : str, default "float64"
            The float type to compute in.

        Returns
        -------
        int or ndarray (samples,)
        """
        points = self._encoded(points)
        labels = self.stages[-1].activation.choose(np.atleast_2d(self.evaluate(points, dtype)))[:, 0]
        return labels[0] if np.asarray(points).ndim == 1 else labels

    def keys(self, points: Numbers) -> Array:
        """Return one row for each sample, in floating point: the phase of every unit, then the class.

        Parameters
        ----------
        points : array (samples, inputs)
        """
        stages = zip(self.stages, self.preactivations(self.batch(points, "float64")))
        return np.hstack([stage.activation.choose(z) for stage, z in stages])

    def evaluate_exact(self, point: Numbers) -> Vector:
        """Return the outputs at one input, as Fractions.

        Parameters
        ----------
        point : array
            Text such as `"0.1"` is exact, and a float is its binary value.
        """
        return self._exact_answer(self.point(point))[0]

    def key_exact(self, point: Numbers) -> Key:
        """Return the phase of every unit at one input, then its class, in exact arithmetic.

        Parameters
        ----------
        point : array
        """
        return self._exact_answer(self.point(point))[1]

    def _exact_answer(self, point: Vector) -> tuple[Vector, Key]:
        """The latest is kept: a counterexample is confirmed, and then its outputs and its class are asked for."""
        latest, answer = vars(self).get("_latest", (None, None))
        if latest != point:
            stages = list(self.exact_pass(point))
            answer = tuple(stages[-1][0].fractions()), tuple(phase for _, phases in stages for phase in phases)
            vars(self)["_latest"] = point, answer
        return answer

    def classify_exact(self, point: Numbers) -> int:
        """Return the class of one input, in exact arithmetic.

        Parameters
        ----------
        point : array
        """
        return self.key_exact(point)[-1]

    def exact_pass(self, point: Numbers) -> Iterator[tuple[Matrix, list[int]]]:
        """Yield each stage's pre-activations and phases at one input, in exact arithmetic.

        Parameters
        ----------
        point : array
        """
        signals = Matrix.of(self.point(point))
        for stage in self.stages:
            read = signals[stage.affine.start : stage.affine.stop].reduced()
            z = stage.affine.matrix @ Matrix.join([read, Matrix.of([1])])
            # Numerators are far quicker to work on than Fractions.
            activation, numerators = stage.activation.magnified(z.denominator), z.numerators[None]
            yield z, activation.choose(numerators)[0].tolist()
            outputs = Matrix.of(activation.apply(numerators)[0])
            signals = Matrix.join([signals, Matrix(outputs.numerators, outputs.denominator * z.denominator)])

    def preactivations(self, points: Array) -> Iterator[Array]:
        """Yield every stage's pre-activations, of which the last are the outputs.

        Parameters
        ----------
        points : ndarray (samples, inputs)
            Floats, or Fractions. The results have the same type.
        """
        signals = np.empty((len(points), self.first_signals[-1]), dtype=points.dtype)
        signals[:, : self.inputs] = points
        for stage, first in zip(self.stages, self.first_signals):
            with np.errstate(all="ignore"):
                z = stage.affine.at(signals[:, stage.affine.start : stage.affine.stop])
                if stage is not self.stages[-1]:
                    signals[:, first : first + stage.outputs] = stage.activation.apply(z)
            yield z

    def batch(self, points: Numbers, dtype: str) -> Array:
        """Check some inputs, and return them as an array (samples, inputs).

        Parameters
        ----------
        points : array (inputs,) or (samples, inputs)
        dtype : str
        """
        points = self._encoded(points)
        try:
            batch = np.atleast_2d(np.asarray(points, dtype=dtype))
        except (TypeError, ValueError) as error:
            raise DomainError(f"The inputs are not an array of numbers ({error}). Give one row a sample.") from None
        if batch.shape[1:] != (self.inputs,):
            raise DomainError(f"The inputs have shape {batch.shape}. Give {self.inputs} columns, one row a sample.")
        return batch

    def __repr__(self) -> str:
        widths = "-".join(map(str, [self.inputs, *(stage.affine.width for stage in self.stages)]))
        kinds = dict.fromkeys(str(layer.activation) for layer in self.layers)
        return f"<Network {self.name} {widths}: {'; '.join(kinds) or 'affine'}>"


def _with_tuples(details: Mapping[str, Any]) -> dict[str, Any]:
    """Store names as tuples of text, so that networks compare and hash by value."""
    return {
        key: tuple(map(str, value)) if key.endswith("_names") and value is not None else value
        for key, value in details.items()
    }


def _beyond_limit(name: str, bound: Fraction, limit: Fraction) -> DomainError:
    return DomainError(
        f"The domain lets {name} reach {exact_text(bound)}, but the model's file clips it at {exact_text(limit)}. "
        "Keep the domain within the file's bounds: beyond them the model repeats its values on them."
    )


def layer_matrix(index: int, weight: Any, bias: Any) -> Matrix:
    """Return the weights, with the biases as a last column, exactly. `index` names the layer in errors."""
    try:
        weight, bias = np.asarray(weight), np.asarray(bias)
        if weight.ndim != 2 or bias.shape != weight.shape[:1] or not weight.size:
            raise ModelError(
                f"Layer {index} has weights {weight.shape} and biases {bias.shape}. Use out × in, and out."
            )
        if weight.dtype.kind == bias.dtype.kind == "f":
            return Matrix.from_floats(np.column_stack([weight, bias]))
        return Matrix.of(np.column_stack([weight.astype(object), bias.astype(object)]))
    except (ValueError, OverflowError, AttributeError):
        raise ModelError(
            f"Layer {index} has a weight or bias that is NaN, infinite or not a number. "
            "Training may have diverged: save the network again from a sound checkpoint."
        ) from None
