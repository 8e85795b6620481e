"""One conjunction of rules on the inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from sdn_exact.errors import OptionError, require
from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.network import Key, Pattern
from sdn_exact.model.numbers import exact_vector, to_float
from sdn_exact.rules.text import on_inputs, row_text
from sdn_solvers.feasibility import Literal, Rules
from sdn_solvers.matrix import Array, Matrix, Vector


class HalfSpaces(NamedTuple):
    """Row i is `coefficients[i] @ x + constants[i] > 0`, or `>= 0` unless `strict[i]`. Entries are Fractions."""

    coefficients: Array
    constants: Array
    strict: Array


class Rule(NamedTuple):
    form: Vector
    strict: bool

    def holds(self, point: Vector) -> bool:
        return Literal(0, 1, self.strict).holds(Matrix.of([self.form]).at(point)[0])


@dataclass(frozen=True, repr=False)
class Conjunction:
    """An input of the domain meets these iff all the explicit rules hold, and one part of each implicit rule.

    The formulas and matrices are exact; only printing rounds.
    """

    domain: Domain
    pattern: Pattern
    rows: tuple[Rule, ...]
    clauses: tuple[tuple[Rule, ...], ...] = ()

    @staticmethod
    def of(forms: Forms, key: Key, rules: Rules | None = None) -> Conjunction:
        """Return a key's rules, or other rules on its tests."""
        rows, clauses = rules or forms.rules(key)
        hyperplanes = forms.hyperplanes(key)

        def written(literals: Sequence[Literal]) -> tuple[Rule, ...]:
            signed = (
                hyperplanes[[one.hyperplane for one in literals]] * Matrix.of([one.sign for one in literals])[:, None]
            )
            return tuple(Rule(form, one.strict) for form, one in zip(on_inputs(signed, forms.box), literals))

        return Conjunction(forms.box, forms.network.pattern(key), written(rows), tuple(map(written, clauses)))

    @property
    def symbols(self) -> list[Any]:
        import sympy

        return [sympy.Symbol(name) for name in self.domain.input_names]

    @property
    def explicit(self) -> list[Any]:
        """One sympy inequality for each explicit rule."""
        return [*map(self._formula, self.rows)]

    @property
    def implicit(self) -> list[Any]:
        """One sympy `Or` for each implicit rule."""
        import sympy

        return [sympy.Or(*map(self._formula, clause)) for clause in self.clauses]

    def to_sympy(self) -> Any:
        import sympy

        return sympy.And(*self.explicit, *self.implicit)

    _sympy_ = to_sympy

    @property
    def explicit_matrix(self) -> HalfSpaces:
        return self._matrix(self.rows)

    @property
    def implicit_matrices(self) -> list[HalfSpaces]:
        """At least one row of each must hold."""
        return [*map(self._matrix, self.clauses)]

    def holds(self, point: Any) -> bool:
        exact = exact_vector(point, "A coordinate")
        return all(any(rule.holds(exact) for rule in clause) for clause in (*zip(self.rows), *self.clauses))

    def constraints(self, x: Any) -> list[Any]:
        """Return cvxpy constraints on a vector of all the inputs: a cell's closure within the domain, in floats."""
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

    def _formula(self, rule: Rule) -> Any:
        import sympy

        terms = (
            sympy.Rational(*value.as_integer_ratio()) * symbol for value, symbol in zip(rule.form, [*self.symbols, 1])
        )
        return (sympy.StrictGreaterThan if rule.strict else sympy.GreaterThan)(sympy.Add(*terms), 0)

    def _texts(self, rules: Sequence[Rule]) -> list[str]:
        return [row_text(form, self.domain, ">" if strict else ">=") for form, strict in rules]

    def __repr__(self) -> str:
        lines = ["Explicit rules (rounded):", *(f"  {text}" for text in self._texts(self.rows))]
        lines += ["Implicit rules:"] * bool(self.clauses) + [
            f"  {'  or  '.join(self._texts(one))}" for one in self.clauses
        ]
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        import sympy

        names = {symbol: _latex_name(symbol.name) for symbol in self.symbols}

        def shown(rule: Rule) -> str:
            rounded = (value if value.denominator == 1 else to_float(value) for value in map(Fraction, rule.form))
            total = sympy.Add(
                *(
                    sympy.N(value, 4) * symbol if isinstance(value, float) else int(value) * symbol
                    for value, symbol in zip(rounded, [*names, 1])
                )
            )
            return sympy.latex(total, symbol_names=names) + (" > 0" if rule.strict else r" \geq 0")

        def block(title: str, lines: list[str]) -> list[str]:
            more = [rf"&\text{{and {len(lines) - 12} more}}"] * (len(lines) > 12)
            return [
                (rf"\text{{{title}}}\quad" if i == 0 else "") + f"&{line}" for i, line in enumerate(lines[:12])
            ] + more

        lines = block("explicit", [*map(shown, self.rows)])
        lines += block("implicit", [r" \;\lor\; ".join(map(shown, clause)) for clause in self.clauses])
        return r"$$\begin{aligned}" + r"\\".join(lines) + r"\end{aligned}$$"


def _latex_name(name: str) -> str:
    """A user's name stays text: every character that TeX or a page could act on is written by its code."""
    if name[:1].isalpha() and name.isascii() and name[1:].isdecimal():
        return f"{name[0]}_{{{name[1:]}}}"
    return "".join(rf"\text{{{c}}}" if c.isalnum() or c == " " else rf"\unicode{{{ord(c)}}}" for c in name).replace(
        r"}\text{", ""
    )
