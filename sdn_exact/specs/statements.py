"""Specifications as users state them. `on` resolves one against a network and a domain."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from sdn_exact.encoding.at_record import AtRecord
from sdn_exact.encoding.expressions import Formula, Tape, all_of
from sdn_exact.encoding.program import ProgramClaim
from sdn_exact.encoding.properties import (
    FairClaim,
    LipschitzClaim,
    LocallyRobustClaim,
    MonotoneClaim,
    RobustClaim,
    RobustOrAbstainClaim,
)
from sdn_exact.encoding.query import Claim
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.names import Selection, index_of
from sdn_exact.model.network import Network
from sdn_exact.model.numbers import Number, Numbers, exact, exact_vector, length_or_share
from sdn_solvers.matrix import Array, Vector

if TYPE_CHECKING:
    from sdn_exact.runtime.work import Work
    from sdn_exact.specs.verdicts import Verdict

_MOST_VALUES = 32


class Specification(ABC):
    """A statement about every input of a domain, for `prove` to decide."""

    @abstractmethod
    def on(self, network: Network, domain: Domain | None) -> Claim:
        """Resolve the specification's names and numbers.

        Parameters
        ----------
        network : Network
        domain : Box or None
            None stands for the domain stored in the network.

        Returns
        -------
        Claim
            The statement about this network on this domain.
        """

    def answer(self, verdict: Verdict, logits: bool, work: Work) -> Verdict:
        """Return what a verdict in real arithmetic says of the specification. For most, that is the verdict itself.

        Parameters
        ----------
        verdict : Verdict
            The verdict on the claim that `on` gave.
        logits : bool
            As in `prove`.
        work : Work
            The settings for any further search.

        Returns
        -------
        Verdict
        """
        return verdict


def is_dropped(network: Network, name: object) -> bool:
    """Tell whether a name is that of a column which a pipeline takes, but does not read."""
    return any(column.name == name and not column.inputs for column in network.columns)


def norm_name(norm: float | str) -> str:
    """Return "1", "2" or "inf" for the usual spellings of those norms, and any other as text."""
    names: dict[float | str, str] = {math.inf: "inf", 1: "1", 2: "2", "∞": "inf", "infinity": "inf"}
    return names.get(norm, str(norm).strip().lower())


@dataclass(frozen=True)
class Monotone(Specification):
    """Raising one input, with the others unchanged, never lowers an output; or never raises it.

    Parameters
    ----------
    input : int or str
        The input that is raised, by index or name.
    output : int or str
    increasing : bool
        Whether the output must never fall. Otherwise it must never rise.
    versus : int or str, optional
        Another output. The claim is then about the lead over it, which is what decides between two classes.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Monotone(0, increasing=False)).verdict
    'violated'
    """

    input: int | str
    output: int | str = 0
    increasing: bool = True
    versus: int | str | None = None

    def on(self, network: Network, domain: Domain | None) -> MonotoneClaim:
        box, names = network.box(domain), network.class_names if network.outputs > 1 else None
        if (column := box.categorical(self.input)) and len(column.inputs) > 1:
            raise OptionError(
                f"{column.name} is a column of categories, which have no order to rise in. To compare them, ask "
                f"`prove fair --input {column.name}`; in Python, sx.Fair({column.name!r})."
            )
        moving = column.inputs[0] if column else index_of(self.input, box.names, len(box), "input")
        output = index_of(self.output, names, network.outputs, "output")
        versus = None if self.versus is None else index_of(self.versus, names, network.outputs, "output")
        return MonotoneClaim(network, box, moving, output, bool(self.increasing), versus)


@dataclass(frozen=True)
class Robust(Specification):
    """Inputs at most `delta` apart on every axis have outputs at most `epsilon` apart.

    Parameters
    ----------
    delta : number or str
        Text is an exact decimal, and `"4%"` is that share of each input's range.
    epsilon : number or str

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Robust("0.1", "0.2")).verdict
    'holds'
    """

    delta: Number
    epsilon: Number

    def on(self, network: Network, domain: Domain | None) -> RobustClaim:
        return RobustClaim(
            network, network.box(domain), *length_or_share(self.delta, "The delta"), exact(self.epsilon, "The epsilon")
        )


@dataclass(frozen=True)
class RobustOrAbstain(Specification):
    """Inputs at most `delta` apart on every axis have one class, unless either has the class `abstain`.

    Parameters
    ----------
    delta : number or str
        Text is an exact decimal, and `"4%"` is that share of each input's range.
    abstain : int or str, optional
        The class that means no answer. Default: none does.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> [sx.prove(double, sx.RobustOrAbstain("0.1", label)).verdict for label in (None, 0)]
    ['violated', 'holds']
    """

    delta: Number
    abstain: int | str | None = None

    def on(self, network: Network, domain: Domain | None) -> RobustOrAbstainClaim:
        label = None if self.abstain is None else index_of(self.abstain, network.class_names, network.classes, "class")
        return RobustOrAbstainClaim(network, network.box(domain), *length_or_share(self.delta, "The delta"), label)


@dataclass(frozen=True)
class LocallyRobust(Specification):
    """Every valid record within `radius` of a given one, on every axis, has its class.

    Ask it at one input, with `at`, or at each record of a table, with the `rows` of `prove`.

    Parameters
    ----------
    radius : number or str
        Text is an exact decimal, and `"4%"` is that share of each input's range. Two categories are 1 apart.
    free : int, str, slice or list, optional
        The inputs or columns that may change. Default: every number, and no category.
    at : array or record, optional

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> [sx.prove(double, sx.LocallyRobust(radius, at=["0.4"])).verdict for radius in ("0.1", "11%")]
    ['holds', 'violated']
    """

    radius: Number
    free: Selection | None = None
    at: Numbers | Mapping[str, Any] | None = None

    def on(self, network: Network, domain: Domain | None) -> LocallyRobustClaim | AtRecord:
        box, (radius, relative) = network.box(domain), length_or_share(self.radius, "The radius")
        if radius < 0:
            raise OptionError(f"The radius is {self.radius}. Give 0 or more.")
        numbers = [column.inputs[0] for column in box.columns if not column.categories]
        free = tuple(sorted(set(numbers if self.free is None else box.indices(self.free))))
        if not free:
            raise OptionError("No input is free. Name those that may change with --free (free=).")
        claim = LocallyRobustClaim(network, box, radius, relative, None, free)
        return claim if self.at is None else AtRecord(network, box, claim, network.replace(domain=box).point(self.at))


@dataclass(frozen=True)
class Lipschitz(Specification):
    """‖f(x) - f(x′)‖ <= constant · ‖x - x′‖ for all x and x′.

    Parameters
    ----------
    constant : number or str
    norm : {1, "inf"}
        For inputs and outputs alike.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Lipschitz(2, norm=1)).verdict
    'holds'
    """

    constant: Number
    norm: float | str = "inf"

    def on(self, network: Network, domain: Domain | None) -> LipschitzClaim:
        return LipschitzClaim(network, network.box(domain), exact(self.constant, "The constant"), norm_name(self.norm))


@dataclass(frozen=True)
class Fair(Specification):
    """The class is the same for each of the `values` of `input`, or whichever of the inputs `one_hot` is 1.

    Parameters
    ----------
    input : int or str, optional
        The sensitive input, or a column of categories.
    values : sequence of numbers or categories, optional
        The values to compare. Default: every category that the domain allows, or every value of a small integer.
    one_hot : sequence of int or str, optional
        In place of those two, the inputs that encode the attribute. Each in turn is 1, and the others are 0.
    ties : {"class", "share"}
        With "share" the runs need only have a largest output in common.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> [sx.prove(double, sx.Fair(0, [0, 1], ties=ties)).verdict for ties in ("class", "share")]
    ['violated', 'holds']
    """

    input: int | str | None = None
    values: Sequence[Number] | None = None
    one_hot: Sequence[int | str] | None = None
    ties: str = "class"

    def on(self, network: Network, domain: Domain | None) -> FairClaim:
        box = network.box(domain)
        if self.ties not in ("class", "share"):
            raise OptionError(f"ties is {self.ties!r:.40}. Give 'class' or 'share'.")
        if (self.input is None) == (self.one_hot is None) or (self.input is None and self.values is not None):
            raise OptionError(
                "Name the sensitive attribute one way: --input, perhaps with --values, or else --one-hot."
            )
        if is_dropped(network, self.input):
            raise OptionError(
                f"The pipeline drops the column {self.input!r:.80} before its model, so that column never changes the "
                "decision. There is nothing to prove: ask about another column."
            )
        column = box.categorical(self.input)
        if self.input is not None and not column and (pair := self._pair(box, self.input)):
            return Fair(one_hot=pair, ties=self.ties).on(network, box)
        if self.one_hot is not None or (column and len(column.inputs) > 1):
            sensitive = self._categories(box, column) if column else box.indices(self.one_hot or ())
            values: list[Vector] = [tuple(Fraction(index == hot) for index in sensitive) for hot in sensitive]
        else:
            sensitive = [column.inputs[0] if column else index_of(self.input or 0, box.names, len(box), "input")]
            values = [(value,) for value in dict.fromkeys(self._numbers(box, sensitive[0]))]
        return FairClaim(network, box, tuple(sensitive), tuple(values), self.ties == "share")

    def _pair(self, box: Domain, name: int | str) -> tuple[int, ...] | None:
        """Return the one-hot group of two that an input is in, if it is to be 0 and 1: the other is then 1 and 0."""
        index = index_of(name, box.names, len(box), "input")
        pair = next((group for group in box.one_hot if len(group) == 2 and index in group), None)
        is_both = pair and (self.values is None or {*exact_vector(self.values, "A sensitive value")} == {0, 1})
        return pair if is_both else None

    def _categories(self, box: Domain, column: Column) -> list[int]:
        allowed = box.options(column.inputs)
        values = [self.values] if isinstance(self.values, str) else self.values
        chosen = allowed if values is None else [*dict.fromkeys(column.inputs[column.place(one)] for one in values)]
        if len(chosen) < 2 or not {*chosen} <= {*allowed}:
            names = ", ".join(f"{name!r:.60}" for name, i in zip(column.categories, column.inputs) if i in allowed)
            raise OptionError(
                f"Fairness compares two categories or more, and the domain lets {column.name} be {names:.400}. "
                "Choose two of those, or widen the domain."
            )
        return chosen

    def _numbers(self, box: Domain, index: int) -> Vector:
        if self.values is not None:
            return exact_vector(self.values, "A sensitive value")
        least, greatest = math.ceil(box.lower[index]), math.floor(box.upper[index])
        if index not in box.integer or greatest - least >= _MOST_VALUES:
            raise OptionError(
                f"{box.input_names[index]} is no column of categories, and no integer of up to {_MOST_VALUES} "
                "values. Say which to compare with --values, as in --values 0,1."
            )
        return tuple(map(Fraction, range(least, greatest + 1)))


@dataclass(frozen=True)
class Never(Specification):
    """No input of the domain makes a formula hold. This is what VNN-LIB asks.

    Parameters
    ----------
    formula : callable
        Takes the inputs x and the outputs y, as numpy arrays of expressions, and gives a formula.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Never(lambda x, y: y[0] > 2)).verdict
    'holds'
    """

    formula: Callable[[Array, Array], Any]

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        box, tape = network.box(domain), Tape(network.inputs)
        violation = self.formula(tape.variables, tape.call(network, tape.variables, under_test=True))
        return ProgramClaim(network, box, box, tape.program(violation))


@dataclass(frozen=True)
class Always(Specification):
    """Every input of the domain makes a formula hold.

    Parameters
    ----------
    formula : callable
        Takes the inputs x and the outputs y, as numpy arrays of expressions, and gives a formula.

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [], domain=sx.Box(0, 1))
    >>> sx.prove(double, sx.Always(lambda x, y: (x[0] > 0).implies(y[0] > x[0]))).verdict
    'holds'
    """

    formula: Callable[[Array, Array], Any]

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        return Never(lambda x, y: ~all_of(self.formula(x, y))).on(network, domain)


@dataclass(frozen=True)
class Hyperproperty(Specification):
    """A neural-network-defined hyperproperty: Sat(x¹…xᵛ, f(x¹)…f(xᵛ)) >= 0 for every w in `box`, where x = In(w).

    Parameters
    ----------
    box : Box
        The box W.
    inputs : callable or Network
        In: a function from w to v input vectors, or a network whose outputs are those vectors in a row.
    sat : callable or Network
        A function of the arrays (v, inputs) and (v, outputs) that gives an expression or a formula; or a network
        with one output, which reads x¹…xᵛ and then f(x¹)…f(xᵛ).

    Examples
    --------
    >>> double = sx.Network.chain([[[2]]], [[0]], [])
    >>> odd = sx.Hyperproperty(sx.Box(0, 1), lambda w: [w, -w], lambda x, y: y[0][0] == -y[1][0])
    >>> sx.prove(double, odd).verdict
    'holds'
    """

    box: Domain
    inputs: Callable[[Array], Any] | Network
    sat: Callable[[Array, Array], Any] | Network

    def on(self, network: Network, domain: Domain | None) -> ProgramClaim:
        if domain is not None or not isinstance(self.box, Domain):
            raise DomainError(
                "A hyperproperty has its own Box W. Give that as its first argument, and no other domain."
            )
        for function in (self.inputs, self.sat):
            if isinstance(function, Network) and function.dropped:
                raise OptionError(
                    f"{function.name} ends in {function.dropped}. In and Sat must be piecewise-affine: remove it."
                )
        if isinstance(self.sat, Network) and self.sat.input_limits:
            raise OptionError(f"The file of {self.sat.name} clips its inputs. Give Sat as ONNX, or as a function.")
        space = self.inputs.box(self.box) if isinstance(self.inputs, Network) else self.box.fitted(len(self.box))
        space = space.fitted(len(space), space.names or [f"w{index}" for index in range(len(space))])
        tape = Tape(len(space))
        points = self._points(tape, network.inputs)
        outputs = np.array([tape.call(network, point, under_test=True) for point in points])
        reach = network.box(ProgramClaim(network, space, space, tape.program(False)).reach())
        return ProgramClaim(network, reach, space, tape.program(self._violation(tape, points, outputs)))

    def _points(self, tape: Tape, size: int) -> Array:
        w = tape.variables
        made = tape.call(self.inputs, w, under_test=False) if isinstance(self.inputs, Network) else self.inputs(w)
        points = np.array(made, dtype=object)
        if not points.size or points.size % size or (points.ndim > 1 and points.shape[1:] != (size,)):
            raise OptionError(f"In gives values of shape {points.shape}. Give whole vectors of {size} inputs each.")
        return points.reshape(-1, size)

    def _violation(self, tape: Tape, points: Array, outputs: Array) -> Formula:
        sat = self.sat
        value = (
            tape.call(sat, [points, outputs], under_test=False) if isinstance(sat, Network) else sat(points, outputs)
        )
        if np.size(value) != 1:
            raise OptionError(f"Sat gives {np.size(value)} values. Give one: join them with sx.minimum or sx.all_of.")
        [value] = np.array(value, dtype=object).flat
        return ~all_of(value) if isinstance(value, Formula | bool) else Formula(">", -tape.form(value))
