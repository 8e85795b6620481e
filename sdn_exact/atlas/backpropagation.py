"""Rule back-propagation: from a class, or a linear condition on the outputs, to alternative rules on the inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Unpack, overload

from sdn_exact.atlas.building import forms_on, regions
from sdn_exact.errors import OptionError, Stopped
from sdn_exact.model.activations import StatedPattern
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.names import index_of
from sdn_exact.model.network import Affine, Key, Layer, Network
from sdn_exact.model.numbers import Numbers, counted, exact
from sdn_exact.rules.conjunction import Conjunction, Rule
from sdn_exact.rules.text import on_inputs
from sdn_exact.runtime.work import Running, Work
from sdn_solvers.clause_search import ClauseSearch
from sdn_solvers.evidence import Point
from sdn_solvers.feasibility import FeasibilityProblem
from sdn_solvers.literals import Literal, Rules
from sdn_solvers.matrix import Matrix

if TYPE_CHECKING:
    import sympy

_SHOWN_TERMS = 3


@dataclass(frozen=True, repr=False)
class Disjunction(Sequence[Conjunction]):
    """The rules under which a condition holds: a sequence of `Conjunction` terms, which are built on demand.

    There is one term for each activation pattern under which the condition holds on a set with interior.

    Attributes
    ----------
    forms : Forms
        The network on its domain.
    keys : list of tuple
        For each term, the phase of every unit, and the class if that is the condition.
    condition : tuple of Rule
        The inequalities on the outputs, if those are the condition.
    """

    forms: Forms
    keys: list[Key]
    condition: tuple[Rule, ...]

    def __len__(self) -> int:
        return len(self.keys)

    @overload
    def __getitem__(self, index: int) -> Conjunction: ...

    @overload
    def __getitem__(self, index: slice) -> Disjunction: ...

    def __getitem__(self, index: int | slice) -> Conjunction | Disjunction:
        if isinstance(index, slice):
            return replace(self, keys=self.keys[index])
        return _term(self.forms, self.keys[index], self.condition)

    def steps(self, index: int) -> Iterator[Conjunction]:
        """Yield one term's rules on what each layer reads, from the last layer back to the inputs.

        Parameters
        ----------
        index : int
            Which term.
        """
        network = self.forms.network
        for stage in range(len(network.layers), 0, -1):
            yield _term(_from_stage(network, stage), self.keys[index][network.first_units[stage] :], self.condition)
        yield self[index]

    def holds(self, point: Numbers) -> bool:
        """Decide exactly whether an input meets some term.

        Parameters
        ----------
        point : array
        """
        return any(term.holds(point) for term in self)

    def to_sympy(self) -> sympy.Or:
        """Return all the terms as one exact sympy formula."""
        import sympy

        return sympy.Or(*(term.to_sympy() for term in self))

    def __repr__(self) -> str:
        terms = [
            f"Under {self.forms.network.key_text(key)}:\n{term!r}" for key, term in zip(self.keys[:_SHOWN_TERMS], self)
        ]
        if len(self) > _SHOWN_TERMS:
            terms.append("…")
        return "\n".join([f"A disjunction of {counted(len(self), 'term')}.", *terms])

    def _repr_latex_(self) -> str:
        terms = [rf"\left({term._repr_latex_().strip('$')}\right)" for term in self[:_SHOWN_TERMS]] or [r"\text{false}"]
        if len(self) > _SHOWN_TERMS:
            terms.append(rf"\text{{{len(self) - _SHOWN_TERMS} more}}")
        return r"$$\begin{array}{l}" + r"\\ \lor\;".join(terms) + r"\end{array}$$"


def backpropagate(
    network: Network,
    condition: int | str | sympy.Basic | Sequence[sympy.Rel],
    domain: Domain | None = None,
    pattern: Sequence[StatedPattern] | None = None,
    **running: Unpack[Running],
) -> Disjunction:
    """Return the rules on the inputs under which a condition on the outputs holds.

    Parameters
    ----------
    network : Network
    condition : int, str or sympy inequalities
        A class, by index or name; or linear inequalities in y0, y1, ...: one, a list or an `And`.
    domain : Domain, optional
        Default: the one stored in the network.
    pattern : sequence, optional
        An activation pattern. Its one term is returned whether or not it is empty, and no domain is needed.
    **running
        `workers`, `timeout`, `scheduler` and `progress`, as for `regions`.

    Returns
    -------
    Disjunction

    Raises
    ------
    Stopped
        If the regions could not all be listed.

    Examples
    --------
    >>> net = sx.Network.chain([[[1]], [[2]]], [[0], [-1]], [sx.Relu()], domain=sx.Box(-1, 1))
    >>> sx.backpropagate(net, 1)[0].explicit
    [x0 > 0, 2*x0 - 1 > 0]
    """
    forms = forms_on(network, domain or network.domain or (None if pattern is None else Domain(-1, 1)))
    label, rules = _class_or_rules(network, condition)
    if pattern is not None:
        return Disjunction(forms, [network.key(pattern, label)], rules)
    work = Work(timeout=running.get("timeout"))
    atlas = regions(network, forms.box, classes=label is not None, **running)
    if not atlas.complete:
        raise Stopped(atlas.notes[0])
    if label is not None:
        return Disjunction(forms, [*map(tuple, atlas.keys[atlas.keys[:, -1] == label].tolist())], rules)
    with work.timed():
        keys = [key for key in map(tuple, atlas.keys.tolist()) if _has_interior(forms, key, rules)]
    return Disjunction(forms, keys, rules)


def _class_or_rules(network: Network, condition: Any) -> tuple[int | None, tuple[Rule, ...]]:
    if isinstance(condition, list | tuple) or hasattr(condition, "free_symbols"):
        return None, _output_rules(network, condition)
    return index_of(condition, network.class_names, network.classes, "class"), ()


def _on_cube(forms: Forms, key: Key, condition: tuple[Rule, ...]) -> Matrix:
    rows, outputs = Matrix.of([rule.form for rule in condition]), forms.preactivations(key, len(forms.network.layers))
    return rows @ Matrix.join([outputs, Matrix.identity(forms.dimension + 1)[-1:]])


def _has_interior(forms: Forms, key: Key, condition: tuple[Rule, ...]) -> bool:
    hyperplanes, (rows, clauses) = forms.hyperplanes(key), forms.rules(key)
    added = tuple(Literal(len(hyperplanes) + i, 1, rule.strict) for i, rule in enumerate(condition))
    problem = FeasibilityProblem.inside(
        Matrix.join([hyperplanes, _on_cube(forms, key, condition)]), Rules(rows + added, clauses)
    )
    return isinstance(ClauseSearch(problem).decide(), Point)


def _term(forms: Forms, key: Key, condition: tuple[Rule, ...]) -> Conjunction:
    term = Conjunction.of(forms, key)
    rows = on_inputs(_on_cube(forms, key, condition), forms.box) if condition else []
    return replace(term, rows=term.rows + tuple(Rule(form, rule.strict) for form, rule in zip(rows, condition)))


def _from_stage(network: Network, first: int) -> Forms:
    """Return the later stages as a network whose inputs are all the signals before them."""
    stages = network.stages[first:]
    start = min(stage.affine.start for stage in stages)
    names = [*(network.input_names or (f"x{i}" for i in range(network.inputs)))]
    names += [f"h{n}_{i}" for n, layer in enumerate(network.layers[:first]) for i in range(layer.outputs)]
    *layers, last = (Layer(Affine(s.affine.matrix, s.affine.start - start), s.activation) for s in stages)
    tail = Network(len(names) - start, tuple(layers), last.affine, argmin=network.argmin)
    return Forms(tail, Domain(-1, 1, names[start:]))


def _output_rules(network: Network, condition: Any) -> tuple[Rule, ...]:
    import sympy

    if network.dropped:
        raise OptionError(
            f"The import dropped a final {network.dropped}, so the outputs are not the file's. Ask about a class; "
            "or, to mean the values before it, pass network.replace(dropped=None)."
        )
    inequalities = condition if isinstance(condition, list | tuple) else sympy.And.make_args(condition)
    names, rules = [f"y{i}" for i in range(network.outputs)], []
    for one in inequalities:
        terms = sympy.expand(one.gts - one.lts).as_coefficients_dict() if hasattr(one, "gts") else {None: 0}
        if not all(term == 1 or str(term) in names for term in terms):
            raise OptionError(f"{one} is not a linear inequality in y0 to {names[-1]}. Write it like y0 > 2*y1 + 1.")
        values = {str(term): exact(str(sympy.Rational(value))) for term, value in terms.items()}
        rules.append(Rule(tuple(values.get(name, Fraction(0)) for name in [*names, "1"]), one.rel_op in "<>"))
    return tuple(rules)
