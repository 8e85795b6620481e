"""A compiled dual simplex method for many small, related LPs on the cube. It only proposes.

Rows are pushed on a stack and solved from a copy of the parent's state, so a child costs a few pivots. A row is
named by its `row_code`, and is held a little inside its boundary.

Each state has one column for each variable. Column j is variable j itself, resting at a bound, or else the slack of
a row that is held at its margin. In that case variable j is basic, and a line of the tableau expresses it in the
columns. A pivot therefore costs (held rows × variables), which suits 784 inputs as well as 2.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_solvers import literals
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.records import Record
from sdn_solvers.vectors import add_multiple, dot, set_multiple

FEASIBLE, INFEASIBLE, STALLED = 0, 1, 2
MARGIN = 2.0**-34
BOUND = 1 - MARGIN
AT_BOUND = -1
_LEAST_PIVOT = 1e-10
_INDEX_MASK = (1 << 62) - 1


row_code, sign_of = inlined(literals.row_code), inlined(literals.sign_of)


class SimplexScalars(Record):
    margin: float  # how far inside the rows are held, relative to their norms
    plane: int  # the hyperplane that the point must lie on, or -1
    steepest_axis: int  # the axis of that hyperplane's greatest slope
    entering: int  # the code of the row last pivoted in; or -1 - line, for the bound of a basic variable


class Simplex(NamedTuple):
    """`forms[h]` is within `errors[h]` of exact form h on the whole cube, the rounding of evaluating it included."""

    forms: Array  # (hyperplanes, variables + 1)
    errors: Array
    norms: Array  # the L1 norm of each form's slopes
    current: SimplexScalars
    rows: Array  # the stack of row codes
    # One state for each level:
    point: Array
    costs: Array  # the objective's rate along each column
    direction: Array  # the way each column may move, times its row's norm; 0 for an equality
    nonbasic: Array  # the row code in each column, or AT_BOUND
    lines: Array  # how many lines of the tableau are in use
    basic: Array  # the variable of each line
    tableau: Array
    # The entering row, over the columns. After INFEASIBLE its rates give the Farkas multipliers.
    rates: Array
    ratios: Array


def new_simplex(hyperplanes: int, variables: int, levels: int) -> Simplex:
    most_lines = min(variables, hyperplanes) + 1
    return Simplex(
        forms=np.zeros((hyperplanes, variables + 1)),
        errors=np.zeros(hyperplanes),
        norms=np.zeros(hyperplanes),
        current=SimplexScalars.new(margin=MARGIN, plane=-1),
        rows=np.zeros(hyperplanes + 1, np.int64),
        point=np.empty((levels, variables)),
        costs=np.empty((levels, variables)),
        direction=np.empty((levels, variables)),
        nonbasic=np.empty((levels, variables), np.int64),
        lines=np.empty(levels, np.int64),
        basic=np.empty((levels, most_lines), np.int64),
        tableau=np.empty((levels, most_lines, variables)),
        rates=np.zeros(variables),
        ratios=np.zeros(variables),
    )


@inlined
def hyperplane_of(code: int) -> int:
    """The mask changes no row code. It shows the compiler that the index is not negative, which spares a check."""
    return code >> 1 & _INDEX_MASK


@inlined
def value_at(forms: Array, code: int, point: Array) -> float:
    return (dot(point, forms[hyperplane_of(code)]) + forms[hyperplane_of(code), len(point)]) * sign_of(code)


@subroutine
def start(lp: Simplex, level: int, objective: int) -> None:
    """Begin with no rows, maximising the row `objective`; if that is negative, any point will do."""
    for j in range(len(lp.rates)):
        # Unequal small costs break the ties that would make the method stall.
        cost = (1 + (j * 0.6180339887) % 1) * (-1 if j % 2 else 1)
        if objective >= 0:
            cost = (
                cost * 1e-10
                + sign_of(objective) * lp.forms[hyperplane_of(objective), j] / lp.norms[hyperplane_of(objective)]
            )
        lp.costs[level, j] = cost
        lp.direction[level, j] = -1.0 if cost > 0 else 1.0
        lp.point[level, j] = -lp.direction[level, j] * BOUND
        lp.nonbasic[level, j] = AT_BOUND
    lp.lines[level] = 0


@inlined
def copy_state(lp: Simplex, source: int, target: int) -> None:
    set_multiple(lp.point[target], lp.point[source], 1.0)
    set_multiple(lp.costs[target], lp.costs[source], 1.0)
    set_multiple(lp.direction[target], lp.direction[source], 1.0)
    for j in range(len(lp.rates)):
        lp.nonbasic[target, j] = lp.nonbasic[source, j]
    lines = lp.lines[target] = lp.lines[source]
    for line in range(lines):
        lp.basic[target, line] = lp.basic[source, line]
        set_multiple(lp.tableau[target, line], lp.tableau[source, line], 1.0)


@inlined
def set_margin(lp: Simplex, level: int, margin: float) -> None:
    """Move the rows that a state holds to another margin. It must then be solved again, from the first row."""
    for column in range(len(lp.rates)):
        if lp.nonbasic[level, column] != AT_BOUND:
            step = (margin - lp.current.margin) * lp.direction[level, column]
            for line in range(lp.lines[level]):
                lp.point[level, lp.basic[level, line]] += step * lp.tableau[level, line, column]
    lp.current.margin = margin


@inlined
def choose_plane(lp: Simplex, plane: int) -> None:
    """Make `plane` the hyperplane that points must lie on, and find its first axis of greatest slope."""
    steepest = 0
    for j in range(len(lp.rates)):
        if abs(lp.forms[plane, j]) > abs(lp.forms[plane, steepest]):
            steepest = j
    lp.current.plane, lp.current.steepest_axis = plane, steepest
    # The margin leaves room to move a point onto the exact hyperplane.
    lp.current.margin = MARGIN + 4 * lp.errors[plane] / abs(lp.forms[plane, steepest])


@subroutine
def hold_equal(lp: Simplex, level: int, hyperplane: int) -> int:
    """Keep the point on a hyperplane from now on. Call this before any row is solved."""
    value = value_at(lp.forms, 2 * hyperplane, lp.point[level])
    code = row_code(hyperplane, -1 if value > 0 else 1)
    column = _pivot_in(lp, level, code, abs(value))
    if column < 0:
        return INFEASIBLE
    lp.direction[level, column] = 0.0
    return FEASIBLE


@subroutine
def solve(lp: Simplex, level: int, solved: int, count: int) -> int:
    """Make the state meet `rows[:count]`, given that it meets `rows[:solved]`."""
    point, basic, margin, size = lp.point[level], lp.basic[level], lp.current.margin, len(lp.rates)
    for _ in range(50 + 10 * (count + size)):
        worst, shortfall, entering = MARGIN / 8, 0.0, 0
        for i in range(solved, count):
            code = lp.rows[i]
            norm = lp.norms[hyperplane_of(code)]
            short = margin * norm + 2 * lp.errors[hyperplane_of(code)] - value_at(lp.forms, code, point)
            if short > worst * norm:
                worst, shortfall, entering = short / norm, short, code
        for line in range(lp.lines[level]):
            short = abs(point[basic[line]]) - BOUND
            if short > worst:
                worst, shortfall, entering = short, short, -1 - line
        if shortfall == 0:
            return FEASIBLE
        if _pivot_in(lp, level, entering, shortfall) < 0:
            return INFEASIBLE
        solved = 0
    return STALLED


@inlined
def _pivot_in(lp: Simplex, level: int, entering: int, shortfall: float) -> int:
    """Raise a row, or the bound of tableau line -1 - entering, by `shortfall`. Return its column, or -1 if stuck."""
    point, costs, direction, nonbasic = lp.point[level], lp.costs[level], lp.direction[level], lp.nonbasic[level]
    basic, tableau, rates = lp.basic[level], lp.tableau[level], lp.rates
    lines = lp.lines[level]
    lp.current.entering = entering
    if entering >= 0:
        form, sign = lp.forms[hyperplane_of(entering)], float(sign_of(entering))
        set_multiple(rates, form, sign)
        for line in range(lines):
            rates[basic[line]] = 0.0
        for line in range(lines):
            add_multiple(rates, tableau[line], sign * form[basic[line]])
    else:
        sign = -1.0 if point[basic[-1 - entering]] > 0 else 1.0
        set_multiple(rates, tableau[-1 - entering], sign)
    norm = lp.norms[hyperplane_of(entering)] if entering >= 0 else 1.0
    column = _ratio_test(lp, level, shortfall, _LEAST_PIVOT * norm)
    if column < 0:
        return -1

    if nonbasic[column] == AT_BOUND:  # That variable becomes basic.
        set_multiple(tableau[lines], rates, 0.0)
        tableau[lines, column], basic[lines] = 1.0, column
        lines += 1
    inverse = 1 / rates[column]
    for line in range(lines):
        factor = tableau[line, column] * inverse
        add_multiple(tableau[line], rates, -factor)
        tableau[line, column] = factor
    factor = costs[column] * inverse
    add_multiple(costs, rates, -factor)
    costs[column], nonbasic[column], direction[column] = factor, entering, norm

    if entering < 0:  # The variable goes back to its own column, at its bound.
        variable, lines = basic[-1 - entering], lines - 1
        basic[-1 - entering] = basic[lines]
        set_multiple(tableau[-1 - entering], tableau[lines], 1.0)
        for line in range(lines):
            moved, tableau[line, column] = tableau[line, column], tableau[line, variable]
            tableau[line, variable] = sign * moved
        costs[column], nonbasic[column], direction[column] = costs[variable], nonbasic[variable], direction[variable]
        costs[variable], nonbasic[variable], direction[variable] = sign * factor, AT_BOUND, sign
        point[variable] = -sign * BOUND
    lp.lines[level] = lines
    return column


@inlined
def _ratio_test(lp: Simplex, level: int, shortfall: float, least: float) -> int:
    """Move the cheapest columns, each from bound to bound, until one makes up the shortfall; return that one."""
    point, direction, nonbasic, basic = lp.point[level], lp.direction[level], lp.nonbasic[level], lp.basic[level]
    rates, ratios, costs, size = lp.rates, lp.ratios, lp.costs[level], len(lp.rates)
    tableau, lines = lp.tableau[level], lp.lines[level]
    for j in range(size):
        gain = rates[j] * direction[j]
        ratios[j] = gain / (abs(costs[j] * direction[j]) + 1e-30) if gain > least else 0.0
    while True:
        column, best = -1, 0.0
        for j in range(size):
            if ratios[j] > best:
                column, best = j, ratios[j]
        if column < 0:
            return -1
        step = shortfall / rates[column]
        flips = nonbasic[column] == AT_BOUND and abs(step) > 2 * BOUND
        if flips:
            step = 2 * BOUND * direction[column]
        if nonbasic[column] == AT_BOUND:
            point[column] += step
        for line in range(lines):
            point[basic[line]] += step * tableau[line, column]
        if not flips:
            return column
        shortfall -= step * rates[column]
        direction[column], ratios[column] = -direction[column], 0.0
