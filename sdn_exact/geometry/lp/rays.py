"""A quick search for some of a door region's neighbours: rays from near its centre, to the walls that they meet.

Few of a door region's many walls hold a contact, and ruling out each costs a clause search. Rays need one search, for
a point to start from. They only propose: a contact counts once `is_witness` accepts its point.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sdn_exact.geometry.flat_network import FlatNetwork
from sdn_exact.geometry.lp.composition import ADDED, add_phase
from sdn_exact.geometry.lp.enumeration import add_prefix, clear, compose_through, decide, report_region
from sdn_exact.geometry.lp.targets import has_grown_enough, is_sought, with_phase
from sdn_exact.geometry.lp.workspace import EnumerationState, is_spent
from sdn_solvers.compiled import inlined, kernel, subroutine
from sdn_solvers.filtered_checks import is_witness
from sdn_solvers.filtered_search import FOUND
from sdn_solvers.filtered_state import ClauseSolver, pop_rows
from sdn_solvers.matrix import Array
from sdn_solvers.simplex import choose_plane, hyperplane_of, sign_of, value_at
from sdn_solvers.vectors import add_multiple, dot, set_multiple

_CENTRING_STEPS, _AIMED_RAYS = 5, 12
_DAMPING = 0.6  # of the way to the wall
_RIDGE = 1e-14
_SOURCE_COST = 50  # The rays of one source take about as long as this many solves.


class Rays(NamedTuple):
    """The *cell* about the point has the best literal of each clause, and the centre is that of its log barrier."""

    point: Array
    direction: Array
    gradient: Array
    inverse: Array  # of the barrier's Hessian
    values: Array  # of each hyperplane at the point
    cell: Array  # the row code of each clause's best literal
    leverages: Array  # near 1 for a row that is sure to be a facet of the cell
    hits: Array  # where each ray left the region...
    walls: Array  # ...and the row that failed there, or -1 for the cube's surface


def new_rays(solver: ClauseSolver) -> Rays:
    size, clauses, count = len(solver.witness), len(solver.clause_starts), _CENTRING_STEPS + _AIMED_RAYS
    return Rays(
        point=np.zeros(size),
        direction=np.zeros(size),
        gradient=np.zeros(size),
        inverse=np.zeros((size, size)),
        values=np.zeros(len(solver.signs) // 2),
        cell=np.zeros(clauses, np.int64),
        leverages=np.zeros(clauses),
        hits=np.zeros((count, size)),
        walls=np.zeros(count, np.int64),
    )


@kernel
def shoot_rays(
    network: FlatNetwork,
    state: EnumerationState,
    rays: Rays,
    keys: Array,
    sources: Array,
    forest: Array,
    exhausted: Array,
) -> int:
    """Join `keys[sources]` to the neighbours that their rays meet. Return how many sources this call got through."""
    for done in range(len(sources)):
        if done and is_spent(state):
            return done
        source = state.task.source = sources[done]
        if exhausted[source] or has_grown_enough(state.task, forest):
            continue
        exhausted[source] = True
        if _enter_region(network, state, keys[source]):
            _shoot(state.solver, rays, network.stages[len(network.stages) - 2].first_hyperplane)
            _cross_at_hits(network, state, rays, keys, forest)
        state.solver.counts.solves += _SOURCE_COST
        state.solver.counts.trace_words = 0
    return len(sources)


@subroutine
def _enter_region(network: FlatNetwork, state: EnumerationState, key: Array) -> bool:
    """Find a witness of a region, and leave all its rules in the solver as clauses. False if floats cannot."""
    solver = state.solver
    clear(state, 0, -1)
    compose_through(network, state, 0, key, len(key) - 1)
    if add_prefix(network, state, key, len(key), 0) != ADDED or decide(state, 0, 0, state.hints[0], ADDED) != FOUND:
        return False
    for row in range(solver.counts.rows):
        end = solver.clause_starts[solver.counts.clauses]
        solver.counts.clauses += 1
        solver.literals[end], solver.clause_starts[solver.counts.clauses] = solver.lp.rows[row], end + 1
    return True


@subroutine
def _shoot(solver: ClauseSolver, rays: Rays, first_of_class: int) -> None:
    """Take Newton steps towards the centre, each of which is a ray too. Then aim at the likeliest facets."""
    forms, clauses = solver.lp.forms, solver.counts.clauses
    set_multiple(rays.point, solver.witness, 1.0)
    for ray in range(_CENTRING_STEPS):
        _fit_barrier(solver, rays)
        _steer(rays, rays.gradient, 1.0)
        add_multiple(rays.point, rays.direction, _DAMPING * _follow(solver, rays, ray))
    _fit_barrier(solver, rays)
    for clause in range(clauses):
        hyperplane, rays.leverages[clause] = hyperplane_of(rays.cell[clause]), 0.0
        if hyperplane < first_of_class:
            _steer(rays, forms[hyperplane], 1.0)
            rays.leverages[clause] = dot(rays.direction, forms[hyperplane]) / rays.values[hyperplane] ** 2
    for ray in range(_CENTRING_STEPS, len(rays.walls)):
        best, rays.walls[ray] = 0, -1
        for clause in range(clauses):
            if rays.leverages[clause] > rays.leverages[best]:
                best = clause
        if clauses and rays.leverages[best] > 0:
            rays.leverages[best] = 0.0
            _steer(rays, forms[hyperplane_of(rays.cell[best])], -float(sign_of(rays.cell[best])))
            _follow(solver, rays, ray)


@subroutine
def _fit_barrier(solver: ClauseSolver, rays: Rays) -> None:
    """Choose the cell about the point, and find the gradient and the inverse Hessian of its barrier."""
    lp, matrix, values, size, trace = solver.lp, rays.inverse, rays.values, len(rays.point), 0.0
    for j in range(size):
        above, below = 1 / (1 - rays.point[j]), 1 / (1 + rays.point[j])
        for k in range(size):
            matrix[j, k] = 0.0
        rays.gradient[j], matrix[j, j] = below - above, above * above + below * below
    for clause in range(solver.counts.clauses):
        best = -np.inf
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            values[hyperplane_of(code)] = value_at(lp.forms, code & ~1, rays.point)
            if not values[hyperplane_of(code)] * sign_of(code) <= best:
                best, rays.cell[clause] = values[hyperplane_of(code)] * sign_of(code), code
        form, weight = lp.forms[hyperplane_of(rays.cell[clause])], 1 / values[hyperplane_of(rays.cell[clause])]
        add_multiple(rays.gradient, form, weight)
        for j in range(size):
            add_multiple(matrix[j], form, weight * weight * form[j])
    for j in range(size):
        trace += matrix[j, j]
    for j in range(size):  # Gauss-Jordan elimination in place. The matrix is positive definite, so it needs no pivots.
        reciprocal, matrix[j, j] = 1 / (matrix[j, j] + _RIDGE * trace), 1.0
        set_multiple(matrix[j], matrix[j], reciprocal)
        for k in range(size):
            if k != j:
                factor, matrix[k, j] = matrix[k, j], 0.0
                add_multiple(matrix[k], matrix[j], -factor)


@inlined
def _steer(rays: Rays, slopes: Array, sign: float) -> None:
    """Head the way in which a form changes fastest, by the barrier's measure of length."""
    for j in range(len(rays.direction)):
        rays.direction[j] = sign * dot(rays.inverse[j], slopes)


@subroutine
def _follow(solver: ClauseSolver, rays: Rays, ray: int) -> float:
    """Note where the ray first breaks a clause or leaves the cube, and return how far along it that is."""
    reach, wall = np.inf, -1
    for j in range(len(rays.point)):
        if abs(rays.direction[j]) * reach > 1 - np.sign(rays.direction[j]) * rays.point[j]:
            reach = (1 - np.sign(rays.direction[j]) * rays.point[j]) / abs(rays.direction[j])
    for clause in range(solver.counts.clauses):
        # The clause is false once its last true literal fails, unless a false one holds by then.
        fails, holds, last = 0.0, reach, -1
        for i in range(solver.clause_starts[clause], solver.clause_starts[clause + 1]):
            code = solver.literals[i]
            value = sign_of(code) * rays.values[hyperplane_of(code)]
            rate = sign_of(code) * dot(rays.direction, solver.lp.forms[hyperplane_of(code)])
            if value > 0 and value + rate * holds > 0:
                fails = np.inf
                break
            if value > 0 and -value / rate > fails:
                fails, last = -value / rate, code
            elif value <= 0 and value + rate * holds > 0:
                holds = -value / rate
        if fails < holds:
            reach, wall = fails, last
    set_multiple(rays.hits[ray], rays.point, 1.0)
    add_multiple(rays.hits[ray], rays.direction, reach)
    rays.walls[ray] = wall
    return reach


@subroutine
def _cross_at_hits(network: FlatNetwork, state: EnumerationState, rays: Rays, keys: Array, forest: Array) -> None:
    """Cross the walls of late layers first, which leave least to compose, until the source's set has grown enough."""
    for stage in range(len(network.stages) - 3, -1, -1):
        for ray in range(len(rays.walls)):
            wall = state.task.wall = rays.walls[ray]
            if 2 * network.stages[stage].first_hyperplane <= wall < 2 * network.stages[stage + 1].first_hyperplane:
                target = _region_beyond(network, state, keys, forest, rays.hits[ray])
                if target >= 0 and _is_contact(network, state, keys[state.task.source], rays.hits[ray]):
                    report_region(state, forest, target)
        if has_grown_enough(state.task, forest):
            return


@subroutine
def _region_beyond(network: FlatNetwork, state: EnumerationState, keys: Array, forest: Array, point: Array) -> int:
    """Guess `state.key`, just beyond a point of the current wall. Return its index if it is sought, or else -1."""
    low, high, key, wall = 0, len(keys), keys[state.task.source], state.task.wall
    for unit in range(len(key)):
        stage, first = network.stages[network.units[unit].stage], network.units[unit].first_phase
        side, phase = _side_of(network, unit, wall), key[unit]
        if side == 1 and unit == stage.first_unit:
            compose_through(network, state, side, state.key, unit)
        if side == 1 or network.units[unit].hyperplane_stop > hyperplane_of(wall):
            phase = 0
            while first + phase + 1 < network.units[unit + 1].first_phase and not _seems_true(
                network, state, first + phase, side, point
            ):
                phase += 1
        state.key[unit] = phase
        low, high = with_phase(keys, low, high, unit, phase)
        if not is_sought(state.task, forest, low, high):
            return -1
    return low


@inlined
def _side_of(network: FlatNetwork, unit: int, wall: int) -> int:
    """Up to the wall's stage, the regions on its two sides share their hyperplanes."""
    return 1 if network.stages[network.units[unit].stage].first_hyperplane > hyperplane_of(wall) else 0


@inlined
def _seems_true(network: FlatNetwork, state: EnumerationState, phase: int, side: int, point: Array) -> bool:
    """Return whether a phase's rules hold in floats, just beyond a point of the current wall."""
    for rule in range(network.phases[phase].first_rule, network.phases[phase + 1].first_rule):
        holds = False
        for i in range(network.rule_starts[rule], network.rule_starts[rule + 1]):
            code = network.literals[i].code + 2 * side * len(network.hyperplanes)
            if code != state.task.wall and (
                code ^ 1 == state.task.wall or value_at(state.solver.lp.forms, code, point) > 0
            ):
                holds = True
                break
        if not holds:
            return False
    return True


@subroutine
def _is_contact(network: FlatNetwork, state: EnumerationState, key: Array, point: Array) -> bool:
    """Return whether a point of the wall certainly has `key` on one side, and `state.key` on the other."""
    solver, wall = state.solver, state.task.wall
    pop_rows(solver, 0)
    solver.counts.clauses = 0
    choose_plane(solver.lp, hyperplane_of(wall))
    if add_prefix(network, state, key, len(key), sign_of(wall)) != ADDED:
        return False
    for unit in range(len(key)):
        phase, side = network.units[unit].first_phase + state.key[unit], _side_of(network, unit, wall)
        if add_phase(network, solver, phase, side, -sign_of(wall), False) != ADDED:
            return False
    return is_witness(solver, point)
