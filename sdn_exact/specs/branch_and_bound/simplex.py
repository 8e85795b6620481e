"""The compiled relaxation of a branch, and a dual simplex method for it. It only proposes weights and points.

The rows are never listed: each is read from the hull when it is broken. A tight row of an ancestor stays valid, so a
child starts from its parent's optimum and needs a few pivots. The objective is the depth inside the goal.
"""

from __future__ import annotations

from sdn_exact.specs.branch_and_bound.flat_circuit import Wiring
from sdn_exact.specs.branch_and_bound.propagation import clear, copy
from sdn_exact.specs.branch_and_bound.workspace import TIED, Hull, Relaxations, Scratch, Stack
from sdn_solvers.compiled import inlined, subroutine
from sdn_solvers.matrix import Array
from sdn_solvers.vectors import add_multiple, dot

OPTIMAL, INFEASIBLE, STALLED = range(3)
_TOLERANCE = 1e-9
_NOISE = 1e-2  # times the tolerance and a node's size: a little above the allowance for rounding
_SMALLEST_PIVOT = 1e-9
_SLIMMEST_TIE = (
    1e-5  # A difference neuron this small beside its neurons would drown in the rounding of their difference.
)
_NO_NODE = -1  # A row without a node has the rate 0, so it adds no weight.


@inlined
def is_tied(wiring: Wiring, hull: Hull, k: int) -> bool:
    """Decide whether a node is a difference neuron that the relaxation should read from its link."""
    link = wiring.link[k]
    if link < k or hull.is_linear[k]:
        return False
    return (hull.greatest[k] - hull.least[k]) * abs(wiring.weights[link, k]) > _SLIMMEST_TIE * hull.size[link]


@subroutine
def rebase(
    wiring: Wiring, hull: Hull, scratch: Scratch, lp: Relaxations, lower: Array, upper: Array, level: int
) -> None:
    """Give a level the next base, whose variables are the inputs and the nodes that are neither linear nor tied."""
    base = lp.base[level] = lp.base[level] + 1
    column, middle, half, length = lp.column[base], lp.middle[base], lp.half[base], lp.length[base]
    count = 1
    for k in range(len(lower)):
        is_input, is_zero, link = k < len(wiring.steps), hull.least[k] == hull.greatest[k] == 0, wiring.link[k]
        middle[k], half[k] = (hull.greatest[k] + hull.least[k]) / 2, (hull.greatest[k] - hull.least[k]) / 2
        lp.reach[base, k, 0], lp.reach[base, k, 1] = upper[k], -lower[k]
        length[k], column[k] = -1, -1
        if 0 <= link < k and (column[link] == TIED or hull.is_linear[link]):
            continue  # The link's equation holds by construction.
        lp.center[base, k] = (lower[k] + upper[k]) / 2
        is_idle = is_input or (is_zero and (lower[k] > 0 or upper[k] < 0) and not hull.wanted[k])
        if is_tied(wiring, hull, k):
            column[k], is_idle = TIED, True
            lp.span[base, k] = _express(wiring, hull, scratch, lp, base, link, k, -1 / wiring.weights[link, k], count)
            for j in range(
                wiring.starts[link], k
            ):  # A difference neuron adds nothing once both of its neurons are linear.
                is_idle = is_idle and (wiring.weights[link, j] == 0 or hull.is_linear[j])
        if not is_idle:
            length[k] = _express(wiring, hull, scratch, lp, base, k, wiring.stops[k], 1.0, count)
        if half[k] > 0 and (is_input or not hull.is_linear[k]) and column[k] != TIED:
            column[k], count = count, count + 1
    lp.size[base] = count
    for j in range(count):
        # Unequal small costs break the ties that would make the method stall.
        lp.costs[level, j] = 1.0 if j == 0 else 1e-8 * (1 + (j * 0.6180339887) % 1)
        lp.point[level, j] = 1.0 if j == 0 else -1.0
        clear(lp.inverse[level, j, :count])
        lp.inverse[level, j, j], lp.row_node[level, j] = -lp.point[level, j], _NO_NODE
        lp.row_rate[level, j] = lp.row_lift[level, j] = 0.0
    for k in range(len(wiring.steps)):
        if column[k] >= 0:
            lp.row_node[level, column[k]] = k


@subroutine
def _express(
    wiring: Wiring,
    hull: Hull,
    scratch: Scratch,
    lp: Relaxations,
    base: int,
    k: int,
    stop: int,
    scale: float,
    count: int,
) -> int:
    """Write a multiple of a node's form, up to the value `stop`, in the variables. Return how many it reads."""
    column, middle, half, tests = lp.column[base], lp.middle[base], lp.half[base], lp.tests[base]
    row, center, length = tests[k], scale * wiring.bias[k], 0
    clear(row[:count])
    for j in range(wiring.starts[k], stop):
        weight = scale * wiring.weights[k, j]
        if weight == 0:
            continue
        if column[j] >= 0:
            row[column[j]] += weight * half[j]
            center, length = center + weight * middle[j], max(length, column[j] + 1)
        elif half[j] == 0:
            center += weight * middle[j]
        else:
            source, used = (wiring.link[j], lp.span[base, j]) if column[j] == TIED else (j, lp.length[base, j])
            weight *= 1.0 if column[j] == TIED else hull.lines[j, 0, 0]
            add_multiple(row[:used], tests[source], weight)
            center, length = center + weight * lp.center[base, source], max(length, used)
    lp.center[base, k], lp.norm[base, k] = center, dot(row[:length], row) ** 0.5
    scratch.work[0] += (stop - wiring.starts[k]) * (3 + 0.1 * count)
    return length


@subroutine
def duplicate(stack: Stack, lp: Relaxations, source: int) -> None:
    """Copy a branch, with the optimum of its relaxation, to the next level."""
    target = source + 1
    copy(stack.lower[target], stack.lower[source])
    copy(stack.upper[target], stack.upper[source])
    copy(stack.known[target], stack.known[source])
    stack.promise[target], lp.base[target] = stack.promise[source], lp.base[source]
    count = lp.size[lp.base[source]] if lp.base[source] >= 0 else 0
    for j in range(count):
        lp.point[target, j], lp.costs[target, j] = lp.point[source, j], lp.costs[source, j]
        lp.row_node[target, j], lp.row_rate[target, j] = lp.row_node[source, j], lp.row_rate[source, j]
        lp.row_lift[target, j] = lp.row_lift[source, j]
        copy(lp.inverse[target, j], lp.inverse[source, j, :count])


@subroutine
def solve(
    wiring: Wiring, hull: Hull, scratch: Scratch, lp: Relaxations, lower: Array, upper: Array, level: int, pivots: int
) -> int:
    """Leave the multipliers of the optimum, or of the contradiction, in `scratch.weight`."""
    base, count = lp.base[level], lp.size[lp.base[level]]
    status, multipliers, sign = STALLED, lp.costs[level], 1.0
    clear(scratch.weight)
    clear(scratch.lift)
    for _ in range(pivots):
        k, on_test, on_value, shortfall = _most_broken(wiring, hull, scratch, lp, lower, upper, level)
        scratch.work[0] += 0.5 * count * (count + 60)
        if shortfall == 0:
            status = OPTIMAL
            break
        column = _pivot(lp, lower, upper, level, len(wiring.steps), shortfall)
        if column < 0:
            status, multipliers, sign = INFEASIBLE, lp.rates, -1.0
            scratch.weight[k], scratch.lift[k] = on_test, -on_value
            break
        lp.row_node[level, column], lp.row_rate[level, column], lp.row_lift[level, column] = k, on_test, on_value
    for j in range(count):
        scratch.weight[lp.row_node[level, j]] += sign * multipliers[j] * lp.row_rate[level, j]
        scratch.lift[lp.row_node[level, j]] -= sign * multipliers[j] * lp.row_lift[level, j]
    for k in range(len(lower) if status == OPTIMAL else 0):
        scratch.tests[k], scratch.relaxed[k] = _read(wiring, lp, base, lp.point[level], k)
    return status


@inlined
def _read(wiring: Wiring, lp: Relaxations, base: int, point: Array, k: int) -> tuple[float, float]:
    """Return a node's test and, if it has a variable, its value."""
    value = lp.middle[base, k] + (lp.half[base, k] * point[lp.column[base, k]] if lp.column[base, k] >= 0 else 0.0)
    if k < len(wiring.steps):
        return value, value
    if lp.column[base, k] == TIED:
        value = lp.center[base, wiring.link[k]] + dot(lp.tests[base, wiring.link[k], : lp.span[base, k]], point)
    return lp.center[base, k] + dot(lp.tests[base, k, : max(lp.length[base, k], 0)], point), value


@subroutine
def _most_broken(
    wiring: Wiring, hull: Hull, scratch: Scratch, lp: Relaxations, lower: Array, upper: Array, level: int
) -> tuple[int, float, float, float]:
    """Put the most broken row, scaled, in `lp.row`. Return its node, its rates on test and value, and its shortfall."""
    base, point = lp.base[level], lp.point[level]
    worst, node, on_test, on_value, on_depth = max(_TOLERANCE, -point[0]), _NO_NODE, 0.0, 0.0, 1.0
    for k in range(len(lower)):
        has_value, has_sign = lp.column[base, k] != -1, lower[k] == 0 or upper[k] == 0 or hull.wanted[k] != 0
        if lp.column[base, k] < 0 and not ((has_value or has_sign) and lp.length[base, k] >= 0):
            continue
        test, value = _read(wiring, lp, base, point, k)
        half, norm, noise = lp.half[base, k], lp.norm[base, k], _NOISE * hull.size[k]
        if lp.column[base, k] == TIED:
            noise += _NOISE * hull.size[wiring.link[k]] / abs(wiring.weights[wiring.link[k], k])
        for side in (1.0, -1.0):
            if k < len(wiring.steps):
                short = value - upper[k] if side > 0 else lower[k] - value
                if short > worst * half:
                    worst, node, on_test, on_value, on_depth = short / half, k, 0.0, -side / half, 0.0
                continue
            if has_sign and (hull.wanted[k] == side or (lower[k] if side > 0 else upper[k]) == 0):
                depth = lp.reach[base, k, int(side < 0)] * (hull.wanted[k] == side and lower[k] < upper[k])
                short, scale = depth * point[0] - side * test, norm + depth + noise
                if short > worst * scale:
                    worst, node, on_test, on_value, on_depth = short / scale, k, side / scale, 0.0, -depth / scale
            for line in range(int(1 - side), int(3 - side) if has_value else 0):
                slope, offset = hull.lines[k, line, 0], hull.lines[k, line, 1]
                short, scale = side * (value - slope * test - offset), abs(slope) * norm + half + noise
                if short > worst * scale:
                    worst, node, on_test, on_value, on_depth = (
                        short / scale,
                        k,
                        side * slope / scale,
                        -side / scale,
                        0.0,
                    )
    clear(lp.row[: lp.size[base]])
    lp.row[0] = on_depth
    if on_test != 0:
        add_multiple(lp.row[: lp.length[base, node]], lp.tests[base, node], on_test)
    if on_value != 0 and lp.column[base, node] == TIED:
        add_multiple(lp.row[: lp.span[base, node]], lp.tests[base, wiring.link[node]], on_value)
    elif on_value != 0:
        lp.row[lp.column[base, node]] += on_value * lp.half[base, node]
    return node, on_test, on_value, worst if worst > _TOLERANCE else 0.0


@subroutine
def _pivot(lp: Relaxations, lower: Array, upper: Array, level: int, inputs: int, shortfall: float) -> int:
    """Make `lp.row` tight in place of the row that is cheapest to release. Return its place, or -1 if none helps."""
    count = lp.size[lp.base[level]]
    inverse, costs, point, rates = lp.inverse[level], lp.costs[level], lp.point[level], lp.rates[:count]
    clear(rates)
    for i in range(count):
        if lp.row[i] != 0:
            add_multiple(rates, inverse[i], lp.row[i])
    column, shortfall = _ratio_test(lp, lower, upper, level, inputs, shortfall)
    if column < 0:
        return -1
    reciprocal = 1 / rates[column]
    for i in range(count):
        factor = inverse[i, column] * reciprocal
        if factor != 0:
            add_multiple(inverse[i, :count], rates, -factor)
            inverse[i, column] = factor
            point[i] += factor * shortfall
    factor = costs[column] * reciprocal
    for j in range(count):
        costs[j] = max(costs[j] - factor * rates[j], 0.0)
    costs[column] = factor
    return column


@inlined
def _ratio_test(
    lp: Relaxations, lower: Array, upper: Array, level: int, inputs: int, shortfall: float
) -> tuple[int, float]:
    """Return the cheapest row to release, and the shortfall left after moving cheaper inputs from bound to bound."""
    base = lp.base[level]
    inverse, costs, point, rates = lp.inverse[level], lp.costs[level], lp.point[level], lp.rates[: lp.size[base]]
    while True:
        column, best = -1, 0.0
        for j in range(len(rates)):
            if rates[j] > _SMALLEST_PIVOT and rates[j] > best * (costs[j] + 1e-13):
                column, best = j, rates[j] / (costs[j] + 1e-13)
        k = lp.row_node[level, column] if column >= 0 else _NO_NODE
        if not 0 <= k < inputs:
            return column, shortfall
        variable = lp.column[base, k]
        far = upper[k] if inverse[variable, column] > 0 else lower[k]
        step = ((far - lp.middle[base, k]) / lp.half[base, k] - point[variable]) / inverse[variable, column]
        if not 0 < step * rates[column] < shortfall - _TOLERANCE:
            return column, shortfall
        for i in range(len(rates)):
            point[i] += step * inverse[i, column]
            inverse[i, column] = -inverse[i, column]
        shortfall -= step * rates[column]
        rates[column], costs[column] = -rates[column], -costs[column]
