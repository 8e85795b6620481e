"""Rules in the inputs' own units and names."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from sdn_exact.model.domain import Domain
from sdn_exact.model.forms import Forms
from sdn_exact.model.numbers import to_float
from sdn_solvers.matrix import Matrix, Vector

_SHOWN_TERMS = 6


def on_inputs(forms: Matrix, box: Domain) -> list[Vector]:
    """Rewrite forms of the cube coordinates as forms of all the inputs. Fixed inputs get a coefficient of zero."""
    slopes = forms[:, :-1] * Matrix.of([1 / half_width for half_width in box.half_widths])
    rows = np.full((len(forms), len(box) + 1), Fraction(0), dtype=object)
    rows[:, box.free] = slopes.fractions()
    rows[:, -1] = (forms[:, -1] - slopes @ Matrix.of([box.center[i] for i in box.free])).fractions()
    return list(map(tuple, rows))


def row_text(form: Vector, box: Domain, relation: str) -> str:
    """Write `form relation 0`, rounded, with its largest terms."""
    terms = [(to_float(value), name) for value, name in zip(form, box.input_names) if value]
    least = sorted((abs(value) for value, _ in terms), reverse=True)[:_SHOWN_TERMS][-1:]
    shown = [
        f"{value:+.4g}·{name}".replace("+1·", "+").replace("-1·", "-")
        for value, name in terms
        if abs(value) >= least[0]
    ][:_SHOWN_TERMS]
    if len(terms) > len(shown):
        shown.append("+…")
    if form[-1] or not terms:
        shown.append(f"{to_float(form[-1]):+.4g}")
    first, *others = shown
    return " ".join([first.lstrip("+"), *(f"{term[0]} {term[1:]}" for term in others), relation, "0"])


def origin_text(forms: Forms, hyperplane: int) -> str:
    """Say which neurons a hyperplane compares."""
    stage = forms.stage_of_hyperplane(hyperplane)
    plus, minus, _ = forms.stage_hyperplanes[stage][hyperplane - forms.first_hyperplanes[stage]]
    if stage == len(forms.network.layers):
        return "the output" if minus is None else f"output {plus} against output {minus}"
    return f"layer {stage}, neuron {plus}" + ("" if minus is None else f" against neuron {minus}")
