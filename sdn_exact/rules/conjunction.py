"""One conjunction of rules on the inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from sdn_exact.errors import OptionError, require
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Pattern
from sdn_exact.model.numbers import Numbers, exact_vector, to_float
from sdn_exact.rules.latex import latex_block, latex_row
from sdn_exact.rules.text import on_inputs, row_text
from sdn_solvers.literals import Literal, Rules
from sdn_solvers.matrix import Array, Matrix, Vector

if TYPE_CHECKING:
    import cvxpy
    import sympy


class HalfSpaces(NamedTuple):
    """Exact inequalities. Row i is `coefficients[i] @ x + constants[i] > 0`, or `>= 0` unless `strict[i]`.

    Attributes
    ----------
    coefficients : ndarray (rows, inputs) of Fraction
    constants : ndarray (rows,) of Fraction
    strict : ndarray (rows,) of bool
    """

    coefficients: Array
    constants: Array
    strict: Array


class Rule(NamedTuple):
    """The half-space `form · (x, 1) > 0`, or `>= 0` unless `strict`."""

    form: Vector
    strict: bool

    def holds(self, point: Vector) -> bool:
        return Literal(0, 1, self.strict).holds(Matrix.of([self.form]).at(point)[0])


@dataclass(frozen=True, repr=False)
class Conjunction:
    """Rules on the inputs. An input meets them iff every explicit rule holds, and one half-space of each implicit rule.

    The formulas and matrices are exact; only printing rounds. `Region.rules` and `backpropagate` make these.

    Attributes
    ----------
    domain : Domain
    pattern : tuple
        The activation pattern that the rules describe.
    rows : tuple of Rule
        The explicit rules.
    clauses : tuple of tuples of Rule
        The implicit rules.

    Examples
    --------
    >>> net = sx.Network.chain([[[2]]], [[-1]], [], domain=sx.Box(0, 1))
    >>> rules = sx.region_at(net, [0.75]).rules()
    >>> rules.explicit, rules.holds([0.5])
    ([2*x0 - 1 > 0], False)
    """

    domain: Domain
    pattern: Pattern
    rows: tuple[Rule, ...]
    clauses: tuple[tuple[Rule, ...], ...] = ()

    @staticmethod
    def of(forms: Forms, key: Key, rules: Rules | None = None) -> Conjunction:
        """Write out the rules of a key.

        Parameters
        ----------
        forms : Forms
            The network on its domain.
        key : tuple of int
        rules : Rules, optional
            Other literals on the key's hyperplanes, to write in place of its own.
        """
        rows, clauses = rules or forms.rules(key)
        hyperplanes = forms.hyperplanes(key)

        def written(literals: Sequence[Literal]) -> tuple[Rule, ...]:
            signs = Matrix.of([one.sign for one in literals])[:, None]
            signed = hyperplanes[[one.hyperplane for one in literals]] * signs
            return tuple(Rule(form, one.strict) for form, one in zip(on_inputs(signed, forms.box), literals))

        return Conjunction(forms.box, forms.network.pattern(key), written(rows), tuple(map(written, clauses)))

    @property
    def symbols(self) -> list[sympy.Symbol]:
        """One sympy symbol for each input, with its name."""
        import sympy

        return [sympy.Symbol(name) for name in self.domain.input_names]

    @property
    def explicit(self) -> list[sympy.Rel]:
        """One sympy inequality for each explicit rule."""
        return [*map(self._formula, self.rows)]

    @property
    def implicit(self) -> list[sympy.Or]:
        """One sympy `Or` for each implicit rule."""
        import sympy

        return [sympy.Or(*map(self._formula, clause)) for clause in self.clauses]

    def to_sympy(self) -> sympy.And:
        """Return all the rules as one exact sympy formula."""
        import sympy

        return sympy.And(*self.explicit, *self.implicit)

    _sympy_ = to_sympy

    @property
    def explicit_matrix(self) -> HalfSpaces:
        """The explicit rules as exact arrays. Every row must hold."""
        return self._matrix(self.rows)

    @property
    def implicit_matrices(self) -> list[HalfSpaces]:
        """Each implicit rule as exact arrays. At least one row of each must hold."""
        return [*map(self._matrix, self.clauses)]

    def holds(self, point: Numbers) -> bool:
        """Decide exactly whether an input meets the rules, whether or not it lies in the domain.

        Parameters
        ----------
        point : array
        """
        exact = exact_vector(point, "A coordinate")
        meets_explicit = all(rule.holds(exact) for rule in self.rows)
        return meets_explicit and all(any(rule.holds(exact) for rule in clause) for clause in self.clauses)

    def constraints(self, x: cvxpy.Expression) -> list[cvxpy.Constraint]:
        """Return cvxpy constraints for the closure of a convex cell within the domain, in floats.

        Parameters
        ----------
        x : cvxpy.Expression
            A vector with one entry for each input.

        Raises
        ------
        OptionError
            If there are implicit rules. Take the constraints of each of `Region.cells` then.
        """
        require("cvxpy", "cvxpy")
        if self.clauses:
            raise OptionError("Implicit rules are not convex. Take the constraints of each of region.cells() in turn.")
        lower, upper = (np.array([*map(to_float, side)]) for side in (self.domain.lower, self.domain.upper))
        scaled = [[to_float(value / (max(map(abs, form)) or 1)) for value in form] for form, _ in self.rows]
        rows = np.array(scaled).reshape(-1, len(lower) + 1)
        return [x >= lower, x <= upper] + ([rows[:, :-1] @ x + rows[:, -1] >= 0] if len(rows) else [])

    def _matrix(self, rules: Sequence[Rule]) -> HalfSpaces:
        rows = np.array([rule.form for rule in rules], dtype=object).reshape(-1, len(self.domain) + 1)
        return HalfSpaces(rows[:, :-1], rows[:, -1], np.array([rule.strict for rule in rules], dtype=bool))

    def _formula(self, rule: Rule) -> sympy.Rel:
        import sympy

        terms = (
            sympy.Rational(*value.as_integer_ratio()) * symbol for value, symbol in zip(rule.form, [*self.symbols, 1])
        )
        # Only a constant rule can be true or false as it stands, and sympy takes long to find that out.
        relation = sympy.StrictGreaterThan if rule.strict else sympy.GreaterThan
        return relation(sympy.Add(*terms), 0, evaluate=not any(rule.form[:-1]))

    def _texts(self, rules: Sequence[Rule]) -> list[str]:
        return [row_text(form, self.domain, ">" if strict else ">=") for form, strict in rules]

    def __repr__(self) -> str:
        lines = ["Explicit rules (rounded):", *(f"  {text}" for text in self._texts(self.rows))]
        if self.clauses:
            lines.append("Implicit rules:")
            lines += [f"  {'  or  '.join(self._texts(clause))}" for clause in self.clauses]
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        def written(rule: Rule) -> str:
            return latex_row(rule.form, rule.strict, self.domain.input_names)

        lines = latex_block("explicit", [*map(written, self.rows)])
        lines += latex_block("implicit", [r" \;\lor\; ".join(map(written, clause)) for clause in self.clauses])
        return r"$$\begin{aligned}" + r"\\".join(lines) + r"\end{aligned}$$"
